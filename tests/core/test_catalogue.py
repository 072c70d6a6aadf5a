import json

import numpy as np
import pandas as pd

from nextpick.core.catalogue import Catalogue, stored_catalogue

TABLE = pd.DataFrame(
    {
        "item": ["tea", "mug", "post"],
        "title": ["Green tea", "Mug", ""],
        "categories": [["Drink", "Green", "Drink"], ["Kitchen"], []],
        "year": pd.array([None, 1999, None], dtype="Int64"),
        "attribute:price": pd.array(["4.50", "7", None], dtype="str"),
        "attribute:tags": [["a", "b"], None, []],
    }
)


def described(catalogue):
    columns = {"categories": catalogue.categories, **catalogue.attributes}
    return {
        item: {"title": catalogue.titles[code]} | {n: c[code] for n, c in columns.items() if c[code]}
        for code, item in enumerate(catalogue.ids.ids)
    }


def test_given_ids_come_first_and_each_item_has_its_row():
    catalogue = Catalogue().extended(["mug", 7.0], TABLE)
    assert catalogue.ids.ids == ["mug", "7", "tea", "post"]
    assert described(catalogue) == {
        "mug": {"title": "Mug", "categories": ["Kitchen"], "year": ["1999"], "price": ["7"]},
        "7": {"title": ""},
        "tea": {
            "title": "Green tea",
            "categories": ["Drink", "Green"],
            "price": ["4.50"],
            "tags": ["a", "b"],
        },
        "post": {"title": ""},
    }
    assert catalogue.categories.padded(6).tolist() == [[3, 0], [0, 0], [1, 2], [0, 0]]
    assert catalogue.categories.padded(1).tolist() == [[3], [0], [1], [0]]
    assert pd.DataFrame(catalogue.columns(np.array([2]))).values.tolist() == [["tea", "Green tea"]]


def test_later_rows_replace_earlier_ones_and_keep_numbers_and_other_columns():
    first = Catalogue().extended(table=TABLE)
    before = described(first)
    stock = pd.DataFrame({"item": ["pot", "mug"], "title": "", "categories": [[], []]})
    second = first.extended(["cup"], stock.assign(**{"attribute:price": ["9", None]}))
    assert second.ids.ids == ["tea", "mug", "post", "cup", "pot"]
    assert described(second)["mug"] == {"title": "Mug", "categories": ["Kitchen"], "year": ["1999"]}
    assert described(second)["pot"] == {"title": "", "price": ["9"]}
    assert second.attributes["price"].names == ["4.50", "9"]
    third = second.extended(
        table=pd.DataFrame({"item": "tea", "title": ["X", "Tea"], "categories": [[], ["Hot"]]})
    )
    assert described(third)["tea"] == before["tea"] | {"title": "Tea", "categories": ["Hot"]}
    assert third.categories.names == [*first.categories.names, "Hot"]
    assert described(first) == before


def test_without_a_table_there_are_no_titles():
    catalogue = Catalogue().extended(["a"]).extended(["b"], TABLE[:0])
    assert catalogue.titles is None and list(catalogue.columns(np.array([1]))) == ["item"]
    assert catalogue.categories[1] == []


def test_the_stored_form_gives_the_same_catalogue():
    catalogue = Catalogue().extended(["x"], TABLE)
    details, arrays = catalogue.to_stored()
    assert described(Catalogue.from_stored(json.loads(json.dumps(details)), arrays)) == described(catalogue)


def test_a_migration_can_write_the_stored_form():
    stored = stored_catalogue(["a", "b"], ["A", ""], [["y", "z"], []], ["z"], {"year": [[], ["1999"]]})
    catalogue = Catalogue.from_stored(*stored)
    assert catalogue.categories.names == ["z", "y"]
    assert described(catalogue) == {
        "a": {"title": "A", "categories": ["y", "z"]},
        "b": {"title": "", "year": ["1999"]},
    }

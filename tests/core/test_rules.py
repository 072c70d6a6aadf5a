from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.core.catalogue import Catalogue
from nextpick.core.errors import NextpickError
from nextpick.core.options import Options
from nextpick.core.requests import NeverShow
from nextpick.core.rules import ListRules
from nextpick.core.top_k import top_k_rows

COLUMNS = {
    "In Stock": ["Yes", "no", "TRUE", None],
    "stock": ["3", "0", "-1", "12"],
    "price": ["5", "7.0", "£1,020.50", None],
    "preis": ["5,00 €", "7,5", "1.020,50", "auf Anfrage"],
    "code": ["007", "7", "19.90", "70"],
    "цвет": [["red", "blue"], ["red"], [], None],
    "genres": ["Tea|Gift", "Tea", "Mug", None],
}
SHOP = Catalogue().extended(
    table=pd.DataFrame(
        {"item": list("abcd"), "categories": [["Tea", "Gift"], ["Tea"], ["Mug"], []]}
        | {f"attribute:{name}": cells for name, cells in COLUMNS.items()}
    )
)


def shown(**request):
    return "".join(np.array(SHOP.ids.ids)[ListRules.of(SHOP, **request).allowed])


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"category": "Tea"}, "ab"),
        ({"Genres": ["gift", "Mug"]}, "ac"),
        ({"category": ("Gift", "Mug")}, "ac"),
        ({"category": []}, ""),
        ({"category": "Coffee"}, ""),
        ({"in_stock": True}, "ac"),
        ({"instock": False}, "b"),
        ({"stock": True}, "ad"),
        ({"stock": False}, "bc"),
        ({"stock": 1}, ""),
        ({"stock": 0}, "b"),
        ({"price": 7}, "b"),
        ({"price": "7"}, "b"),
        ({"price": [5.0, 20]}, "a"),
        ({"price": (5, 20)}, "ab"),
        ({"price": (None, 5)}, "a"),
        ({"price": {"min": 7}}, "bc"),
        ({"preis": {"min": 7.5, "max": 1020.5}}, "bc"),
        ({"code": 7.0}, "b"),
        ({"code": 19.9}, "c"),
        ({"Цвет": "blue"}, "a"),
        ({"category": "Tea", "in_stock": True}, "a"),
    ],
)
def test_where(where, expected):
    assert shown(where=where) == shown(where=where) == expected


def test_every_filter_must_be_passed():
    assert ListRules.of(SHOP, where={}).allowed is None
    assert shown(allow=["a", "b", "c", "new"], deny=["c"], never=["a", "gone"]) == "b"
    ListRules.of(SHOP, never=["a"]).allowed[:] = True
    assert shown(never=["a"]) == "bcd"


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"where": {"prise": 1}}, "Did you mean 'price'"),
        ({"where": {"zzz": 1}}, "It can use: category, In Stock"),
        ({"where": "price"}, "where must be like"),
        ({"where": {"price": {"below": 3}}}, "range like"),
        ({"where": {"price": {"min": "x"}}}, "range like"),
        ({"where": {"price": (9, 1)}}, "above its max"),
        ({"where": {"price": None}}, "needs text, a number"),
        ({"where": {"price": [[1]]}}, "needs text, a number"),
        ({"where": {"цвет": (1, 2)}}, "holds 'red', not numbers"),
        ({"where": {"цвет": True}}, "holds 'red', not yes, no"),
        ({"max_per_category": 0}, "max_per_category must be a whole number"),
    ],
)
def test_a_bad_request_is_explained(request_, message):
    with pytest.raises(NextpickError, match=message):
        ListRules.of(SHOP, **request_)


def test_rules_that_need_an_item_table_say_so():
    bare = Catalogue().extended("ab")
    with pytest.raises(NextpickError, match="needs an item table"):
        ListRules.of(bare, where={"category": "Tea"})
    with pytest.raises(NextpickError, match="needs categories"):
        ListRules.of(bare, max_per_category=1)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sets(st.sampled_from("xyz")), max_size=12), st.integers(1, 3), st.integers(1, 9))
def test_capped_lists_equal_a_greedy_pass_over_the_whole_ranking(others, most, k):
    groups = [["x"]] * 60 + [sorted(group) for group in others]
    catalogue = Catalogue().extended(table=pd.DataFrame({"item": range(len(groups)), "categories": groups}))
    scores = np.random.default_rng(k).random((3, len(groups)))
    scores[0, :60] += 1
    rules = ListRules.of(catalogue, deny=[0, 61], max_per_category=most)
    items, best = rules.top(lambda depth: top_k_rows(scores, depth, rules.allowed), k)
    for row, row_items, row_best in zip(scores, items, best, strict=True):
        expected, counts = [], Counter()
        for item in np.argsort(-row):
            if item not in (0, 61) and len(expected) < k and all(counts[g] < most for g in groups[item]):
                expected.append(item)
                counts.update(groups[item])
        assert row_items.tolist() == expected + [-1] * (k - len(expected))
        assert row_best[: len(expected)].tolist() == row[expected].tolist()


def test_a_list_that_cannot_fill_is_not_fetched_to_the_end():
    groups = [["x"], ["y"]] * 500 + [["z"]]
    catalogue = Catalogue().extended(table=pd.DataFrame({"item": range(1001), "categories": groups}))
    rules, depths = ListRules.of(catalogue, deny=[1000], max_per_category=2), []

    def rank(depth):
        depths.append(depth)
        return np.arange(depth), -np.arange(depth)

    assert rules.top_row(rank, 10)[0].tolist() == [0, 1, 2, 3]
    assert depths == [40]


class Settings(Options):
    never_show: NeverShow = ()


@pytest.mark.parametrize(
    ("typed", "ids"),
    [("A+B", ("A", "B")), (7, ("7",)), ([7.0, "7", "C++"], ("7", "C++")), (None, ()), ("", ())],
)
def test_never_show_takes_a_list_or_the_command_lines_form(typed, ids):
    assert Settings.parse({"never_show": typed}).never_show == ids


def test_never_show_refuses_what_is_no_id():
    with pytest.raises(NextpickError, match="never_show: it must hold ids"):
        Settings.parse({"never_show": [["A"]]})

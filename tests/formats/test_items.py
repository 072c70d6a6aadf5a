import json

import pandas as pd
import pytest

from nextpick.formats.items import read_items
from nextpick.formats.options import Columns
from nextpick.formats.requests import read_users

TITLES = ["Café, Le (1995)", "Time"]
LISTS = [["Action", "Comedy"], []]
EXPECTED = {"item": ["1", "2"], "title": TITLES, "categories": LISTS, "year": [1995, None]}
RECORDS = [{"id": 1, "name": TITLES[0], "tags": LISTS[0]}, {"id": 2, "name": "Time", "tags": []}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("movies.dat", "1::Café, Le (1995)::Action|Comedy\n2::Time::\n"),
        ("u.item", f"1|Café, Le (1995)||||0|1|0|0|0|1{'|0' * 13}\n2|Time||||1{'|0' * 18}\n"),
        (
            "movies.csv",
            'movieId,title,genres\n1,"Café, Le (1995)",Action|Comedy\n2,Time,(no genres listed)\n',
        ),
        ("commas.csv", "SKU;Product name;Category\n1;Café, Le (1995);Action, Comedy\n2;Time;\n"),
        ("long.csv", "item;title;genre\n1;Café, Le (1995);Action\n2;Time;\n1;;Comedy\n1;;Action\n"),
        ("ticks.csv", "id;title;Action;Comedy;price\n1;Café, Le (1995);1;TRUE;3\n2;Time;0;FALSE;1\n"),
        ("lists.csv", pd.DataFrame(RECORDS).to_csv(index=False)),
        ("lists.jsonl", "\n".join(map(json.dumps, RECORDS))),
        (
            "a.item",
            "item_id:token\ttitle:token_seq\tclass:token_seq\n1\tCafé, Le (1995)\tAction Comedy\n2\tTime\t\n",
        ),
    ],
)
def test_item_tables(write, name, text):
    table, provenance = read_items(
        write(text, name, "latin-1" if name in ("u.item", "movies.dat") else "utf-8")
    )
    assert table[list(EXPECTED)].to_dict("list") == EXPECTED
    assert provenance.rows - sum(provenance.removed.values()) == 2


def test_frames_with_lists_or_sets_and_a_table_read_twice():
    table, _ = read_items(pd.DataFrame(RECORDS))
    assert (
        table[list(EXPECTED)].to_dict("list")
        == read_items(table)[0][list(EXPECTED)].to_dict("list")
        == EXPECTED
    )
    mixed = pd.DataFrame({"item": [1, 2, 3], "genres": [{"War"}, "Toys, Games|War", None]})
    assert read_items(mixed)[0]["categories"].tolist() == [["War"], ["Toys, Games", "War"], []]


def test_netflix_titles_and_genres_are_joined(write, tmp_path):
    write('1,2001,Oui, Léa\n2,NULL,"Bang" Bang\n', "movie_titles.csv", "latin-1")
    write("movieId,genres\n2,War|Drama\n3,War\n", "netflix_genres.csv")
    assert read_items(tmp_path)[0][list(EXPECTED)].to_dict("list") == {
        "item": ["1", "2", "3"],
        "title": ["Oui, Léa", '"Bang" Bang', ""],
        "categories": [[], ["War", "Drama"], ["War"]],
        "year": [2001, None, None],
    }


def test_item_column_may_be_named_differently_from_the_logs():
    assert (
        read_items(pd.DataFrame(RECORDS), Columns(item="Artikel"))[0][list(EXPECTED)].to_dict("list")
        == EXPECTED
    )


def test_other_columns_are_attributes():
    assert read_items(pd.DataFrame({"item": [1], "Gattung": ["War"]}))[0]["attribute:Gattung"].tolist() == [
        "War"
    ]


@pytest.mark.parametrize(
    ("folder", "items", "genres"),
    [("ml-100k", 1682, 18), ("ml-1m-half", 3883, 18), ("netflix", 17_770, None)],
)
def test_public_item_tables(real_data, folder, items, genres):
    table, _ = read_items(real_data / folder)
    assert len(table) == items
    assert genres in (None, table["categories"].explode().nunique())
    assert table["year"].notna().mean() > 0.99
    assert not table["title"].str.contains("Ã©").any()


@pytest.mark.parametrize(
    "text",
    [
        "007\n12\n\nann\n12\n",
        "User ID\n007\n12\nann",
        "id\n007\n12\nann",
        "town;customer\na;007\nb;12\nc;\nd;ann",
    ],
)
def test_users_from_a_list_or_a_table(write, text):
    assert read_users(write(text, "users.txt")) == ["007", "12", "ann"]


@pytest.mark.parametrize(
    "cell",
    [
        """["Toys, Games", "Kids' Room"]""",
        """['Toys, Games', "Kids' Room"]""",
        """['Toys, Games' "Kids' Room"]""",
        """'Toys, Games', "Kids' Room\"""",
        """[['Toys, Games', "Kids' Room"], ['Toys, Games']]""",
        """{"Toys, Games","Kids' Room"}""",
        """[{'id': 1, 'name': 'Toys, Games'}, {'id': 2, 'name': "Kids' Room"}]""",
        [{"id": 1, "name": "Toys, Games"}, {"id": 2, "name": "Kids' Room"}],
        [["Toys, Games"], ["Kids' Room"]],
    ],
)
def test_categories_however_a_list_is_written(cell):
    table, _ = read_items(pd.DataFrame({"item": [1], "categories": [cell]}))
    assert table["categories"].tolist() == [["Toys, Games", "Kids' Room"]]


def test_attributes_keep_the_users_names_and_survive_a_second_reading():
    shop = pd.DataFrame(
        {
            "SKU": ["a", "b", "a"],
            "Category": ["Tea|Gifts", None, "Sale"],
            "in_stock": [True, False, False],
            "on sale": [0, 1, 1],
            "Price": [None, 2.0, 19.5],
            "sizes": [["S", "M"], [], None],
        }
    )
    table, _ = read_items(shop)
    assert table.iloc[:, 4:].to_dict("list") == {
        "attribute:Category": [["Tea", "Gifts", "Sale"], []],
        "attribute:in_stock": ["true", "false"],
        "attribute:on sale": ["0", "1"],
        "attribute:Price": ["19.5", "2"],
        "attribute:sizes": [["S", "M"], []],
    }
    pd.testing.assert_frame_equal(read_items(table)[0], table)
    flags, _ = read_items(shop[["SKU", "in_stock", "on sale", "Price"]][:2])
    assert (flags["categories"].tolist(), flags["attribute:Price"].isna().tolist()) == (
        [[], []],
        [True, False],
    )

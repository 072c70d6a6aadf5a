import pandas as pd
import pytest

from nextpick import NextpickError
from nextpick.formats.shown import read_shown_lists

SAME_LISTS = {
    "long.csv": "item,recommended\nA,007\nA,C\nB,A\n",
    "ranked.csv": "Product ID;Position;Related Product ID;Related title\nA;2;C;x\nB;1;A;y\nA;1;007;z\n",
    "scored.tsv": "source\ttarget\tscore\nA\tC\t0.2\nA\t007\t0.9\nA\t007\t0.1\nB\tA\t0.5\n",
    "wide.csv": "sku,rec_10,rec_2\nA,C,007\nB,,A\n",
    "cells.csv": 'sku,related_skus\nA,"007,C"\nB,A\nC,\n',
    "lists.jsonl": '{"item": "A", "similar": ["007", "C"]}\n{"item": "B", "similar": ["A"]}\n',
}


def read(tmp_path, text, name="lists.csv"):
    (tmp_path / name).write_text(text)
    return read_shown_lists(tmp_path / name).fillna("").to_numpy().tolist()


@pytest.mark.parametrize("name", SAME_LISTS)
def test_every_layout_gives_the_same_lists(tmp_path, name):
    assert read(tmp_path, SAME_LISTS[name], name) == [
        ["A", "", "007", 0],
        ["A", "", "C", 1],
        ["B", "", "A", 0],
    ]


def test_lists_may_be_for_users_or_for_everyone(tmp_path):
    assert read(tmp_path, "user,rank,item,title\nu,2,A,x\nu,1,B,y\n,1,C,z\n") == [
        ["", "u", "B", 0],
        ["", "u", "A", 1],
        ["", "", "C", 0],
    ]
    assert read_shown_lists(pd.DataFrame({"item": [7.0, 3.0]}))["item"].tolist() == ["7", "3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n1,3\n", "It has no header"),
        ("item,product\nA,B\n", "Could not tell which column holds the listed items"),
        ("key,recommended\nA,B\nC,D\n", "whether 'key' holds items or users"),
        ("user,item,recommended\nu,A,B\n", "both an item's page and a user"),
        ("item,recommended,rank\nA,B,1\nA,C,2\nA,D,top\n", "'top' in data row 3, which is not a number"),
        ("item,rank\nA,1\nA,2\nB,1\n", "does not say whose each is"),
        ("item,recommended\n", "It lists no items"),
    ],
)
def test_a_table_that_could_be_read_two_ways_is_refused(tmp_path, text, message):
    with pytest.raises(NextpickError, match=message):
        read(tmp_path, text)

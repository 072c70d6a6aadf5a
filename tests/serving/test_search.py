"""Finding items by id or title."""

import pandas as pd
import pytest

import nextpick
from nextpick.core.catalogue import Catalogue
from nextpick.serving import search
from nextpick.serving.search import ItemIndex

TITLES = {
    "150": "Swingers (1996)",
    "9": "Attack of the 50 Foot Woman (1958)",
    "187": "Godfather: Part II, The (1974)",
    "127": "Godfather, The (1972)",
    "50": "Star Wars (1977)",
    "543": "Misérables, Les (1995)",
    "7": "RED  RETROSPOT\xa0MUG ",
    "8": "Shredder",
    "318": "Schindler's List (1993)",
    "423": "E.T. the Extra-Terrestrial (1982)",
    "x1": "The Big Smørrebrød Straße",
    "10": "C++ [100%]",
    "11": "千と千尋の神隠し",
    "12": "AB-1 case",
    "AB-1": "A title that is longer than the other",
    "#": "",
}


def catalogue_of(titles):
    return Catalogue().extended(table=pd.DataFrame({"item": list(titles), "title": list(titles.values())}))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(search, "BLOCK_ITEMS", 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("50", ["50", "9", "150"]),
        (" 50 ", ["50", "9", "150"]),
        ("The Godfather", ["127", "187"]),
        ("godfather,the", ["127", "187"]),
        ("les MISERABLES", ["543"]),
        ("Mise\u0301rables", ["543"]),
        ("red retrospot   mug", ["7"]),
        ("red", ["7", "8"]),
        ("schindlers", ["318"]),
        ("Schindler\u2019s", ["318"]),
        ("ET extra", ["423"]),
        ("smorrebrod strasse", ["x1"]),
        ("c++ [", ["10"]),
        ("千尋", ["11"]),
        ("ab-1", ["AB-1", "12", "543"]),
        ("#", ["#"]),
        (".*", []),
        ("godfather wars", []),
        ("", list(TITLES)),
    ],
)
def test_what_people_type_finds_the_item(text, expected):
    assert ItemIndex().find(catalogue_of(TITLES), text) == expected


def test_an_exact_id_leads_however_many_others_match():
    ids = [f"{number}50" for number in range(1, 40)] + ["50"]
    assert ItemIndex().find(Catalogue().extended(ids), "50") == ["50", *ids[:19]]


def test_a_change_folds_only_its_own_block_again(monkeypatch):
    index, before, texts, folded = ItemIndex(), catalogue_of(TITLES), [], search.folded
    assert index.find(before, "wars") == ["50"]
    monkeypatch.setattr(search, "folded", lambda given: texts.extend(given) or folded(given))
    after = before.extended(table=pd.DataFrame({"item": ["50"], "title": ["A New Hope"]}))
    assert (index.find(after, "wars"), index.find(after, "hope")) == ([], ["50"])
    assert set(texts) & TITLES.keys() == {"127", "50", "543"}


@pytest.mark.parametrize("folder", ["piagnn_folder", "larc_folder"])
def test_search_sees_items_as_they_were_last_put(serve, request, folder):
    client = serve(nextpick.load(request.getfixturevalue(folder)))

    def found(text):
        return client.get("/items", params={"search": text}).json()

    assert found("oolong") == []
    client.put("/items", json=[{"item": "N1", "title": "Oolong"}])
    assert found("oolong") == [{"item": "N1", "title": "Oolong"}]
    client.put("/items", json=[{"item": "N1", "title": "Sencha"}])
    assert (found("oolong"), found("sencha")) == ([], [{"item": "N1", "title": "Sencha"}])

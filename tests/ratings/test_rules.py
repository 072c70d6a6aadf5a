"""The shop's rules, identity and the stored description of the input, through LARC's public calls."""

import json
from collections import Counter
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import nextpick
from nextpick import LARC, NextpickError
from nextpick.ratings import workflow
from nextpick.ratings.evaluation.comparison import settings_of

RELEASED = Path(__file__).parents[1] / "stored/format_1"


def test_where_reads_the_item_tables_own_columns_after_saving(films, tmp_path):
    items = films[1].assign(Price=[3, 8.5, 20, 21, None], in_stock=["yes", "yes", "no", "yes", "yes"])
    LARC().fit(films[0], items).save(tmp_path)
    model = nextpick.load(tmp_path)

    def picks(**where):
        return sorted(model.recommend(["new"], where=where)["item"])

    assert picks(price=(5, 20)) == ["b", "c"]
    assert picks(price={"min": 5}, in_stock=True) == ["b", "d"]
    assert picks(year={"min": 1990}, genre="Comedy") == ["a"]


def test_never_show_is_a_setting_that_can_be_replaced_and_saved(films, tmp_path):
    model = LARC(never_show="a+b").fit(*films)
    assert sorted(model.recommend(["new"], allow=list("abc"))["item"]) == ["c"]
    assert sorted(model.similar_items("a")["item"]) == ["c", "d", "e"]
    model.never_show(["c", "not stocked yet"])
    model.save(tmp_path)
    assert sorted(nextpick.load(tmp_path).recommend(["new"])["item"]) == list("abde")
    with pytest.raises(NextpickError, match="must be a list"):
        model.never_show("c")


def test_a_released_model_obeys_the_rules_by_its_genres_and_years(tmp_path):
    model = nextpick.load(RELEASED / "larc_default")
    dramas = [item for item in model.items.ids if "Drama" in model.explain(1, item)["genre"].tolist()]
    assert 0 < len(dramas) < len(model.items)
    expected = model.recommend([1], allow=dramas)
    assert_frame_equal(model.recommend([1], where={"genre": "Drama", "year": (1900, 2100)}), expected)
    assert (model.input_summary, model.trained_until, model.identity.simulated) == (None, None, True)
    model.save(tmp_path)
    assert nextpick.load(tmp_path).model_id == model.model_id


def test_a_model_knows_what_it_is_and_what_it_read(films, tmp_path):
    days = [f"2024-03-{day}" for day in (11, 19, 13, 14, 15, 16)]
    ratings = films[0].assign(time=days, user="Zoë " + films[0]["user"]).rename(columns={"user": "who"})
    ratings.to_csv(path := tmp_path / "ratings.csv", index=False)
    model = LARC().fit(path, films[1], columns={"user": "who"})
    model.save(tmp_path)
    loaded = nextpick.load(tmp_path)
    assert loaded.identity == model.identity and not loaded.identity.simulated
    assert loaded.trained_until == "2024-03-19T00:00:00"
    assert loaded.input_options["reading"]["first_log"]["columns"]["user"] == ["who"]
    assert [loaded.input_summary[key] for key in ("rows", "users", "items")] == [6, 3, 4]
    assert "Zoë" not in json.dumps(loaded.input_summary, ensure_ascii=False)
    assert model.fit(*films).model_id != loaded.model_id
    assert model.trained_until is None


def test_the_simulated_ratings_make_a_simulated_model():
    model = LARC(model="popularity")
    frame, table, provenance = workflow.simulate(0)
    data, _ = workflow.clean_ratings(frame, table, model.settings, provenance)
    assert model.fit_cleaned(data).identity.simulated
    assert Counter(title.split()[0] for title in model.titles) == {"Simulated": 500}


@pytest.mark.parametrize("setting", [{"scorer": "means"}, {"automaton": False}])
def test_a_baseline_refuses_larcs_parts_and_a_comparison_withholds_them(setting):
    with pytest.raises(NextpickError, match=f"EASE has no {min(setting)}"):
        LARC(model="ease", **setting)
    assert LARC(**settings_of("EASE", setting)).settings == LARC(model="ease").settings

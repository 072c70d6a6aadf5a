"""Ratings that arrive late, twice or out of order, ratings taken back, and users who ask to be forgotten."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nextpick
from nextpick import LARC, NextpickError
from nextpick.core.forgotten import Forgotten

STORED = Path(__file__).parents[1] / "stored"
HOUR = 3_600_000_000


def microseconds(moment):
    return pd.Timestamp(moment).value // 1000


@settings(max_examples=25, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from([1, 5, None])), max_size=12), st.randoms())
def test_only_the_standing_ratings_count_however_they_arrived(stored, changes, random):
    standing, late, plain = {}, LARC.from_file(stored), LARC.from_file(stored)
    for item, rating in changes:
        standing.pop(str(item), None)
        standing |= {} if rating is None else {str(item): rating}
    for when, (item, rating) in random.sample(2 * list(enumerate(changes)), 2 * len(changes)):
        late.remove_rating("u", item, when) if rating is None else late.observe("u", item, rating, when)
    late = LARC.from_file(late.to_file())
    plain.replay(["u"] * len(standing), list(standing), list(standing.values()))
    assert list(late.ratings("u").items()) == list(standing.items())
    assert late.interests("u").equals(plain.interests("u"))
    assert late.recommend(["u"])["item"].equals(plain.recommend(["u"])["item"])


def test_a_fitted_rating_gives_way_only_to_a_newer_one(model, tables):
    user, item, rating, moment = tables[0].iloc[5]
    when, interests = microseconds(moment), model.interests(user)
    model.replay([user] * 2, [item] * 2, [1.5, 1.5], [when - 1, when])
    model.remove_rating(user, item, when)
    assert model.ratings(user)[str(item)] == rating
    assert model.interests(user).equals(interests)
    model.observe(user, item, 1.5, when + 1)
    assert list(model.ratings(user).items())[5] == (str(item), 1.5)
    model.remove_rating(user, item)
    assert str(item) not in model.ratings(user)


def test_a_rating_with_no_time_replaces_even_one_dated_in_the_future(model):
    model.observe("u", 1, 5, microseconds("2200-01-01"))
    model.observe("u", 1, 2)
    assert model.ratings("u") == {"1": 2}


def test_a_released_model_dates_its_ratings_by_trained_until():
    model = nextpick.load(STORED / "format_2/larc_default")
    until, held = microseconds(model.trained_until), model.ratings(1)
    item = next(iter(held))
    model.observe(1, item, 1.5, until)
    assert model.ratings(1) == held
    model.observe(1, item, 1.5, until + HOUR)
    assert model.ratings(1)[item] == 1.5
    assert model.rating_steps == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("name", ["dticf", "scor"])
def test_a_released_baseline_forgets_a_user_too(name):
    model = nextpick.load(STORED / f"format_1/larc_{name}")
    before, ratings = model.to_file().arrays, len(model.ratings(2))
    model.forget(2)
    key, lost = ("baseline.links", ratings) if name == "dticf" else ("baseline.user_points", 1)
    assert len(model.to_file().arrays[key]) == len(before[key]) - lost


def test_a_forgotten_user_stays_forgotten_and_may_start_afresh(tables, tmp_path):
    ratings = tables[0].assign(user="person-" + tables[0]["user"].astype(str) + "-x")
    model, user = LARC("paper").fit(ratings, tables[1]), "person-7-x"
    model.forget(user)
    model.save(tmp_path)
    assert user.encode() not in (tmp_path / "model.npz").read_bytes()

    model, now = nextpick.load(tmp_path), time.time_ns() // 1000
    model.observe(user, 1, 5, now - HOUR)
    model.replay([user, "other"], [2, 2], [5, 5])
    model.replay([user] * 2, [3, 4], [5, 4], [now - HOUR, now + HOUR])
    assert (model.ratings(user), model.ratings("other")) == ({"4": 4}, {"2": 5})
    assert model.fit(ratings, tables[1]).ratings(user) == {}


def test_forget_all_keeps_what_was_rated_after_asking(model, tables):
    own = tables[0][tables[0]["user"] == 7]
    model.forget_all(Forgotten.of(7, microseconds(own["time"].iloc[-3])) | Forgotten.of(8))
    assert list(model.ratings(7)) == own["item"].astype(str).tolist()[-2:]
    assert "8" not in model.to_file().details["users"]
    assert model.forgotten.covers(8)


def test_only_a_liked_genre_is_a_reason(model, tables):
    *rated, other = tables[1].loc[tables[1]["genres"] == "Horror", "item"][:4]
    model.replay(
        ["hater"] * 3 + ["fan"] * 3 + ["turned"] * 2, [*rated * 2, *[rated[0]] * 2], [1] * 3 + [5] * 4 + [1]
    )
    weights = {
        user: model.explain(user, other)["weight"].sum() for user in ("fan", "hater", "turned", "nobody")
    }
    assert weights == {"fan": 1, "hater": 0, "turned": 0, "nobody": 0}
    assert model.interests("turned")["Horror"] < model.interests("nobody")["Horror"]


@pytest.mark.parametrize(
    ("values", "steps"),
    [(np.arange(1, 11) / 2, None), (range(1, 11), None), ([0.1, 0.7], None), (range(101), range(0, 101, 10))],
)
def test_rating_steps_are_the_datas_own(values, steps):
    ratings = pd.DataFrame({"user": "u", "item": [f"i{n}" for n in range(len(values))], "rating": values})
    assert LARC("paper", rating_low=0).fit(ratings).rating_steps == list(steps or values)


@pytest.mark.parametrize("times", [[1.5], ["2024-01-01"], [None], [1, 2]])
def test_a_bad_time_is_refused(model, times):
    with pytest.raises(NextpickError, match="time"):
        model.replay(["u"], [1], [5], times)
    assert model.ratings("u") == {}

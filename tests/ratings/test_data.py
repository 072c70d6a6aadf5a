import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick import LARC, NextpickError
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import leading_counts, split_in_time
from nextpick.ratings.data.scale import Scale
from nextpick.ratings.scoring.validation import validation_split
from nextpick.ratings.settings import LARCSettings


def table(rows):
    return pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"])


def history(data, user, log=None):
    return list(data.catalogue.ids.decode((log or data.log).of(data.users.code(user))[0]))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9), st.integers(0, 4)), min_size=1, max_size=80))
def test_the_log_is_a_stable_sort_that_keeps_last_ratings(rows):
    frame = pd.DataFrame(rows, columns=["user", "item", "time"]).assign(rating=range(len(rows)))
    users, items = (frame[name].to_numpy(np.int32) for name in ("user", "item"))
    log = RatingLog.from_rows(users, items, frame["rating"].to_numpy(np.float32), frame["time"].to_numpy(), 4)
    log = log.latest_only()
    expected = frame.sort_values(["user", "time", "rating"]).drop_duplicates(["user", "item"], keep="last")
    assert log.column(log.ratings).tolist() == expected["rating"].tolist()
    assert log.counts.tolist() == np.bincount(expected["user"], minlength=4).tolist()


def test_seconds_survive_and_file_order_breaks_ties(cleaned):
    start = 1_700_000_000
    rows = [("u", "c", 3, start + 1), ("u", "z", 3, start), ("u", "a", 3, start), ("u", "b", 3, start + 2)]
    assert history(cleaned(table(rows))[0], "u") == ["z", "a", "c", "b"]


def test_every_dropped_row_is_counted(cleaned):
    values = [("a", 4), ("b", np.nan), ("c", 99), ("a", 2), ("d", 5)]
    rows = [("u", item, rating, 1_700_000_000 + n) for n, (item, rating) in enumerate(values)]
    data, provenance = cleaned(table(rows), rating_high=5)
    assert data.log.of(0)[1].tolist() == [2, 5]
    assert (provenance.rows, sorted(provenance.removed.values())) == (5, [1, 1, 1])


def test_when_nothing_is_left_the_message_names_the_rule(cleaned, films):
    with pytest.raises(NextpickError, match=r"larc\.rating_high: 6"):
        cleaned(films[0], rating_low=10, rating_high=20)
    with pytest.raises(NextpickError, match=r"0 ratings to train on.*larc\.train_share"):
        split_in_time(cleaned(films[0].drop_duplicates("user"))[0], LARCSettings())
    with pytest.raises(NextpickError, match="needs a time column"):
        split_in_time(cleaned(films[0])[0], LARCSettings(split="global"))


def test_an_item_table_about_other_items_is_refused(films):
    with pytest.raises(NextpickError, match="item table holds none"):
        LARC().fit(films[0], films[1].assign(item=list("vwxyz")))


def test_a_missing_column_is_named_with_the_option_that_maps_it(films):
    ratings = films[0].rename(columns={"user": "who"})
    with pytest.raises(NextpickError, match=r"(?s)who.*columns\.user"):
        LARC().fit(ratings)
    assert not LARC().fit(ratings, columns={"user": "who"}).recommend(["ann"])["fallback"].any()


def test_the_training_share_is_rounded_down_exactly():
    counts = np.arange(2000)
    assert (leading_counts(counts, 0.8) == counts * 4 // 5).all()
    assert (leading_counts(counts, 0.7) == counts * 7 // 10).all()


@pytest.mark.parametrize("split", ["user", "global"])
def test_rating_an_item_again_in_the_test_period_leaves_training_alone(cleaned, split):
    def split_with(last_item):
        rated = zip(
            ["a", "b", "a", "c", "d", "e", "f", "g", "h", last_item], [1, 5, 2, *[4] * 7], strict=True
        )
        data = cleaned(table([("u", *pair, 1_700_000_000 + n) for n, pair in enumerate(rated)]))[0]
        train, test = split_in_time(data, LARCSettings(split=split))
        return history(train, "u"), train.log.of(0)[1].tolist(), history(train, "u", test)

    assert split_with("i") == (list("bacdefg"), [5, 2, 4, 4, 4, 4, 4], ["h", "i"])
    assert split_with("b") == (list("bacdefg"), [5, 2, 4, 4, 4, 4, 4], ["h"])


def test_a_global_split_also_validates_at_one_moment(cleaned, tables):
    log = cleaned(*tables)[0].log
    earlier, later, users = validation_split(log, "global", 1000, seed=0)
    assert earlier.column(log.times).max() < later.column(log.times).min()
    assert users.tolist() == np.flatnonzero(earlier.counts * later.counts).tolist()


def test_a_global_split_puts_all_training_before_all_testing(cleaned, tables):
    data = cleaned(*tables)[0]
    train, test = split_in_time(data, LARCSettings(split="global"))
    assert train.log.column(data.log.times).max() < test.column(data.log.times).min()
    assert len(train.log) / len(data.log) == pytest.approx(0.8, abs=0.002)


@pytest.mark.parametrize(
    ("ratings", "scale"),
    [
        ([2, 5], (1, 5, 3)),
        ([0.5, 4.5], (0.5, 5, 2.75)),
        ([0, 9], (0, 10, 5)),
        ([12, 97], (0, 100, 50)),
        ([1, 1], (0, 1, 0.5)),
        ([1, 3], (1, 3, 2)),
        ([-10, 10], (-10, 10, 0)),
    ],
)
def test_the_scale_is_inferred(ratings, scale):
    assert Scale.of(np.array(ratings, np.float32), LARCSettings()) == scale


def test_a_stray_value_does_not_turn_every_rating_into_a_dislike():
    with pytest.raises(NextpickError, match=r"Under 1% .* reach 50.*counts.*clicks=.*larc\.rating_high"):
        Scale.of(np.array([3, 4, 5] * 50 + [99], np.float32), LARCSettings())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "best"}, "Unknown recipe"),
        ({"level": 2}, "did you mean 'levels'"),
        ({"a": 1.5}, r"larc\.a"),
        ({"rating_low": 5, "rating_high": 1}, "must be below"),
        ({"like_threshold": 7}, "outside the scale 1 to 5"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_settings_are_refused(films, options, message):
    with pytest.raises(NextpickError, match=message):
        LARC(**options).fit(*films)

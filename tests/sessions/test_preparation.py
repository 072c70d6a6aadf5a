"""Cleaning, splitting and prefix augmentation."""

import numpy as np
import pandas as pd
import pytest

from nextpick import NextpickError
from nextpick.sessions.data.log import make_pairs
from nextpick.sessions.data.simulator import simulate_clicks
from tests.sessions.helpers import as_lists, periods_of, sessions_of

EPOCH = 1_700_000_000


def test_clicks_one_second_apart_keep_their_order():
    sessions, _ = sessions_of({"session": "s", "item": list("cab"), "time": [EPOCH + 2, EPOCH, EPOCH + 1]})
    assert as_lists(sessions) == [list("abc")]


def test_file_order_decides_between_equal_times():
    sessions, _ = sessions_of(
        {"session": list("ttsst"), "item": list("zybax"), "time": [EPOCH] * 4 + [EPOCH - 1]}
    )
    assert as_lists(sessions) == [list("xzy"), list("ba")]


def test_an_order_column_decides_within_a_day():
    sessions, _ = sessions_of({"session": "s", "item": list("cab"), "order": [3, 1, 2], "date": "2024-05-01"})
    assert as_lists(sessions) == [list("abc")]


def test_shuffled_rows_give_the_same_sessions(shop):
    clicks = shop[0].drop_duplicates("time")
    assert as_lists(sessions_of(clicks.sample(frac=1, random_state=0))[0]) == as_lists(sessions_of(clicks)[0])


def test_users_without_session_ids_are_cut_at_a_gap():
    minutes = np.array([0, 5, 30, 61, 62, 7, 200])
    sessions, provenance = sessions_of(
        {"user": list("uvuuuvv"), "item": list("axbcdyz"), "time": EPOCH + 60 * minutes}
    )
    assert as_lists(sessions) == [list("ab"), list("xy"), list("cd"), ["z"]]
    assert sessions["trainable"].tolist() == [True] * 6 + [False]
    assert "1 clicks (sessions of one click)" in provenance.notes[-1]


def test_a_robot_session_keeps_only_its_latest_clicks():
    sessions, provenance = sessions_of({"session": "robot", "item": np.arange(100_000)})
    assert sessions["item"].tolist() == [str(item) for item in range(98_000, 100_000)]
    assert sum(provenance.removed.values()) == 98_000


def test_every_prefix_predicts_its_next_click():
    pairs = make_pairs(pd.DataFrame({"session": [0, 0, 0, 1, 2, 2]}))
    assert pairs.to_numpy().tolist() == [[0, 1], [0, 2], [4, 5]]


@pytest.mark.parametrize("resolution", ["s", "D"])
def test_periods_follow_each_other_and_every_row_is_accounted_for(shop, resolution):
    clicks = shop[0].assign(time=shop[0]["time"].dt.floor(resolution))
    (train, _), (validation, _), (test, _), provenance = periods_of(clicks)
    assert train["time"].max() <= validation["time"].min() <= validation["time"].max() <= test["time"].min()
    assert len(train) + len(validation) + len(test) == len(clicks) - sum(provenance.removed.values())
    assert len(test) == pytest.approx(len(clicks) / 10, rel=0.15)


def test_sessions_that_span_the_whole_log_leak_nothing_into_training():
    rng = np.random.default_rng(0)
    clicks = {
        "session": rng.integers(20, size=2_000),
        "item": rng.integers(30, size=2_000),
        "time": EPOCH + 600 * np.arange(2_000),
    }
    (train, _), _, (test, pairs), _ = periods_of(clicks)
    assert train["time"].max() < test["time"].min()
    assert (len(test), len(pairs)) == (200, 180)


def test_test_clicks_do_not_count_towards_the_five(shop):
    times = [shop[0]["time"].min()] * 4 + [shop[0]["time"].max()] * 30
    times = pd.Series(times) + pd.to_timedelta(range(34), unit="ms")
    extra = pd.DataFrame({"session": ["early"] * 4 + ["late"] * 30, "item": "rare", "time": times})
    (train, _), (validation, _), (test, _), _ = periods_of(pd.concat([shop[0], extra]))
    assert "rare" not in {*train["item"][train["trainable"]], *validation["item"][validation["trainable"]]}
    assert (test["item"] == "rare").sum() == 30


def test_a_log_with_no_times_is_split_in_file_order(shop):
    (train, _), _, (test, _), _ = periods_of(shop[0][["session", "item"]], min_item_clicks=1)
    whole = as_lists(shop[0].assign(session=shop[0]["session"].cat.codes))
    assert as_lists(train) == whole[: train["session"].nunique()]
    assert as_lists(test) == whole[-test["session"].nunique() :]


@pytest.mark.parametrize(
    ("clicks", "rules", "message"),
    [
        ({"session": range(9), "item": "a"}, {}, r"sessions of one click: 9\. Check that columns\.session"),
        (
            {"session": np.arange(40) // 2, "item": range(40)},
            {},
            r"under 5 clicks.*: 36\. Lower sessions\.min_item_clicks",
        ),
        (
            {"session": "s", "item": "a", "time": [EPOCH, EPOCH + 1]},
            {"test_days": 3},
            r"sessions\.test_days=3 leaves nothing",
        ),
    ],
)
def test_an_empty_result_names_the_rule_and_the_parameter(clicks, rules, message):
    with pytest.raises(NextpickError, match=message):
        periods_of(clicks, **rules)


def literal_yoochoose(clicks, share):
    """The published steps, on lists. Returns the training and the test pairs."""
    sessions = {}
    for session, item, time in clicks[["session", "item", "time"]].itertuples(index=False):
        sessions[session] = ([*sessions.get(session, [[]])[0], item], time.floor("s"))
    dated = [(items, date) for items, date in sessions.values() if len(items) > 1]
    counts = pd.Series([item for items, _ in dated for item in items]).value_counts()
    dated = [
        (kept, date)
        for items, date in dated
        if len(kept := [item for item in items if counts[item] >= 5]) > 1
    ]
    cut = max(date for _, date in dated) - pd.Timedelta(days=1)
    dated.sort(key=lambda entry: entry[1])
    train = [items for items, date in dated if date < cut]
    seen = {item for items in train for item in items}
    test = [[item for item in items if item in seen] for items, date in dated if date > cut]
    train, test = (
        [(*items[:-n], items[-n]) for items in part for n in range(1, len(items))] for part in (train, test)
    )
    return train[-int(len(train) * share) :], test


@pytest.mark.parametrize(("protocol", "share"), [("yoochoose", 1), ("yoochoose1_64", 1 / 64)])
def test_the_yoochoose_protocols_give_the_published_pairs(protocol, share):
    clicks = simulate_clicks(sessions=2_000, items=1_200)[0]
    train, validation, test = (
        [tuple(period["item"].iloc[first : target + 1]) for first, target in pairs.to_numpy()]
        for period, pairs in periods_of(clicks, protocol)[:3]
    )
    assert [sorted(train + validation), sorted(test)] == [
        sorted(part) for part in literal_yoochoose(clicks, share)
    ]


@pytest.mark.parametrize(
    ("path", "protocol", "counts"),
    [
        ("diginetica-raw/sample_train-item-views.csv", "diginetica", (1_205, 99, 309)),
        ("diginetica", "default", (719_470, 60_858, 43_097)),
        ("yoochoose1_64", "default", (369_859, 55_898, 17_376)),
    ],
)
def test_real_data_gives_the_published_counts(real_data, path, protocol, counts):
    train, validation, test, _ = periods_of(real_data / path, protocol)
    items = len({*train[0]["item"].unique(), *validation[0]["item"].unique()})
    assert (len(train[1]) + len(validation[1]), len(test[1]), items) == counts

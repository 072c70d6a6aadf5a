"""An update learns each event once, and reads its log as the first one was read."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nextpick
from nextpick import PIAGNN, NextpickError
from nextpick.sessions import workflow
from nextpick.sessions.data.updates import LEARNED
from tests.sessions.helpers import as_lists, periods_of

START = pd.Timestamp("2025-03-01")


def counter():
    """A model that only counts, so that fitting takes no time."""
    return PIAGNN(model="pop")


def events_of(model):
    log = model.state.log
    return sorted(zip(log.times.tolist(), model.items.decode(log.items), strict=True))


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    minutes = np.repeat(np.sort(rng.choice(3 * 1440, 200, replace=False)), 3) + np.tile([0, 1, 2], 200)
    return pd.DataFrame(
        {
            "session": np.arange(600) // 3,
            "item": rng.integers(8, size=600),
            "time": START + pd.to_timedelta(minutes, "m"),
        }
    )


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(0, 599), st.integers(1, 200)), max_size=4), st.integers(0, 9))
def test_any_overlapping_and_late_exports_add_up_to_the_log(log, exports, late):
    on_time = log[log.index % 10 != late]
    model = counter().fit(on_time[:300])
    for export in [*(on_time[first : first + size] for first, size in exports), log]:
        try:
            model.update(export)
        except NextpickError as error:
            assert export.empty or LEARNED in str(error)
    assert events_of(model) == events_of(counter().fit(log))
    assert np.diff(model.state.log.starts).tolist() == [3] * 200


def test_where_times_are_days_a_half_learned_day_is_finished():
    def export(*rows):
        return pd.DataFrame(
            [(session, item, f"2025-01-0{day}") for session, items, day in rows for item in items],
            columns=["session", "item", "time"],
        )

    learned = [*((n, "abc", 1) for n in range(9)), (9, "ab", 2), (10, "ca", 2)]
    state = PIAGNN(model="pop", remembered_clicks=4).fit(export(*learned, (11, "bc", 2))).state
    later = export(*learned, (11, "bcb", 2), (12, "ab", 2), (14, "ba", 3))
    raw, _, provenance = workflow.read(later, None, how := workflow.InputOptions().over(state.input_options))
    assert as_lists(workflow.new_sessions(state, raw, provenance, how.sessions)[0]) == [
        ["b"],
        list("ab"),
        list("ba"),
    ]


def test_events_from_before_the_window_are_counted_and_not_learned_again(log):
    later = [
        log.assign(time=log["time"] + pd.Timedelta(days=3 * n), session=log["session"] + 999 * n)
        for n in range(12)
    ]
    with pytest.raises(NextpickError, match=r"too old to tell.*: 600"):
        counter().fit(pd.concat(later)).update(log)


@pytest.mark.parametrize("whole_session", [False, True])
def test_a_stray_date_moves_neither_the_split_nor_the_trends_nor_trained_until(log, whole_session):
    strayed = log.copy()
    strayed.loc[[30, 31, 32] if whole_session else [32], "time"] += pd.Timedelta(days=400)
    clean, model = counter().fit(log), counter().fit(strayed)
    assert model.trained_until == clean.trained_until == log["time"].max().isoformat()
    cuts = [periods_of(table, test_days=1)[2][0]["time"].min() for table in (log, strayed)]
    assert cuts[0] == cuts[1]
    np.testing.assert_allclose(
        *(np.sort(each.recommend([[]])["score"]) for each in (clean, model)), atol=0.04 * whole_session + 1e-6
    )
    model.update(log.assign(time=log["time"] + pd.Timedelta(days=3)))
    assert len(model.state.log.items) == 1200


def test_a_misdated_export_blocks_no_later_one(log):
    model = counter().fit(log).update(log[:300].assign(time=log["time"] + pd.Timedelta(days=365)))
    later = log.assign(time=log["time"] + pd.Timedelta(days=3))
    assert model.update(later).trained_until == later["time"].max().isoformat()
    assert len(model.state.log.items) == 1500


def test_a_few_real_events_after_a_pause_in_a_cumulative_export_are_no_strays(log):
    later = log[-6:].assign(time=log["time"] + pd.Timedelta(days=3), session=999)
    assert counter().fit(log).update(pd.concat([log, later])).trained_until == later["time"].max().isoformat()


def test_an_export_with_fewer_columns_is_not_learned_again(log):
    events = log.assign(user=log["session"] % 7, event=np.where(log.index % 3 == 2, "cart", "view"))
    model = counter().fit(events)
    with pytest.raises(NextpickError, match=r"learned already: 600"):
        model.update(events.drop(columns="event"))
    with pytest.raises(NextpickError, match="Only one of this log and the model's first has session ids"):
        model.update(events.drop(columns="session"))
    bought = (
        counter()
        .fit(log.assign(event="purchase"))
        .update(log.assign(time=log["time"] + pd.Timedelta(days=3)))
    )
    assert set(bought.state.log.kinds) == {2}


def test_returns_in_later_updates_add_up_and_reach_the_archive(log):
    lines = log.rename(columns={"session": "invoice"}).assign(
        user="many", quantity=1, time=START + pd.to_timedelta(log["session"], "h")
    )
    lines.loc[0, ["user", "item", "quantity"]], lines.loc[1:2, "user"] = ["once", 99, 2], "once"
    model, left = PIAGNN(epochs=1, dimensions=8, second_stage=False, remembered_clicks=60).fit(lines), []
    for day in (20, 21):
        model.update(lines[:1].assign(invoice=day * 100, quantity=-1, time=START + pd.Timedelta(days=day)))
        left.append("99" in model.recommend([[]], users=["once"], exclude_history=True)["item"].tolist())
    assert left == [False, True]
    assert model.trained_until == (START + pd.Timedelta(days=21)).isoformat()


def test_stock_and_new_products_change_without_new_events(log):
    model = counter().fit(log, pd.DataFrame({"item": range(8), "title": "old", "stock": 1}))
    model.update(items=pd.DataFrame({"item": [3], "stock": [0]})).update(
        items=pd.DataFrame({"item": [8], "title": "new", "stock": 4})
    )
    lists = model.recommend([[]], where={"stock": True})
    assert dict(zip(lists["item"], lists["title"], strict=True)) == dict.fromkeys("0124567", "old") | {
        "8": "new"
    }
    with pytest.raises(NextpickError, match="holds none"):
        model.update(items=pd.DataFrame({"item": range(100, 150), "title": "of another shop"}))


def test_an_update_keeps_the_first_logs_columns_and_gap(tmp_path):
    def day(number):
        times = START + pd.to_timedelta(np.tile([0, 60, 120], 20) + np.arange(60) // 3 + 1440 * number, "m")
        return pd.DataFrame({"wer": np.arange(60) // 3, "was": list("abc") * 20, "time": times})

    counter().fit(day(0), columns={"user": "wer", "item": "was"}, sessions={"gap_minutes": 240}).save(
        tmp_path
    )
    model = nextpick.load(tmp_path)
    first_id = model.model_id
    assert np.diff(model.update(day(1)).state.log.starts)[-20:].tolist() == [3] * 20
    assert model.model_id != first_id


def test_eight_days_of_news_with_overlaps_and_late_rows_lose_no_click(real_data):
    days = [pd.read_parquet(file) for file in sorted((real_data / "globo").glob("*.parquet"))]
    late = [day[::50] for day in days]
    model = counter().fit(days[0].drop(late[0].index))
    assert model.trained_until < "2017-10-02T12"
    for number in range(1, 8):
        on_time = days[number].drop(late[number].index) if number < 7 else days[number]
        model.update(
            pd.concat([days[number - 1].drop(late[number - 1].index)[-20_000:], late[number - 1], on_time])
        )
        assert f"2017-10-0{number + 1}" < model.trained_until < f"2017-10-0{number + 2}T18"
    assert len(model.state.log.items) == len(pd.concat(days).drop_duplicates())

"""A backtest of a shop whose range changes, so that the right figures are known."""

import numpy as np
import pandas as pd
import pytest

from nextpick import NextpickError
from nextpick.sessions.evaluation.backtest import plan_periods
from nextpick.sessions.settings import BacktestRules
from tests.projects import metrics, refusal, run, runs

PIPELINE, CHANGE = "--pipeline=piagnn_backtest", pd.Timestamp("2025-01-10")


@pytest.fixture(scope="module")
def log():
    """Twelve days of visits to three neighbouring items of 60. On the tenth, all 60 are replaced."""
    rng = np.random.default_rng(0)
    starts = pd.Timestamp("2025-01-01 08:00") + pd.to_timedelta(np.arange(1_800) // 150, "D")
    rows = [
        (
            n,
            f"u{n % 50}",
            f"{'ab'[int(start > CHANGE)]}{(first + step) % 60}",
            start + pd.Timedelta(minutes=n % 150, seconds=step),
        )
        for n, (start, first) in enumerate(zip(starts, rng.integers(60, size=1_800), strict=True))
        for step in range(3)
    ]
    return pd.DataFrame(rows, columns=["session", "user", "item", "time"])


@pytest.fixture(scope="module")
def folder(log, tmp_path_factory):
    """The shop's lists are right for the even items of the first range, in second place."""
    folder = tmp_path_factory.mktemp("backtest")
    log.to_csv(folder / "clicks.csv", index=False)
    pages = [(f"a{n}", None, item) for n in range(0, 60, 2) for item in ("gone", f"a{n + 1}")]
    homes = [(None, f"u{n}", "b7") for n in range(25)]
    pd.DataFrame(pages + homes, columns=["sku", "user", "related"]).to_csv(folder / "today.csv", index=False)
    quick = "piagnn.dimensions=16,piagnn.second_stage=false,epochs=3"
    done = run(folder, f"clicks=clicks.csv,shown_lists=today.csv,backtest.days=1,{quick}", PIPELINE)
    (folder / "stdout").write_text(done.stdout)
    return folder


@pytest.fixture(scope="module")
def table(folder):
    return pd.read_csv(folder / "data/08_reporting/piagnn_backtest/periods.csv", index_col=["job", "start"])


def test_no_period_is_learned_before_it_is_scored_and_only_the_updated_model_recovers(folder, table):
    new = table.loc["new"]
    assert new.index.tolist() == ["2025-01-09", "2025-01-10", "2025-01-11", "2025-01-12"]
    assert new["lists"].tolist() == [300] * 4
    assert new["stale"].round(1).tolist() == [1, 0, 0, 0]
    assert new["rule"].round(1).tolist() == [1, 0, 1, 1]
    assert new["updated"].iloc[1] == 0 < 0.8 < new["updated"].iloc[2:].min()
    scores = metrics(folder / "data", "piagnn_backtest")
    assert (scores["new_stale_after_days"], scores["new_updated"]) == (
        2,
        pytest.approx(new["updated"].mean()),
    )
    assert "once it has missed 2 days" in (folder / "stdout").read_text()
    assert runs(folder, "piagnn_backtest")[0].data.metrics["new_update_gain_low"] > 0.4
    assert not (folder / "data/06_models/piagnn").exists()


def test_todays_lists_are_scored_at_their_own_length(folder, table, log):
    day = log[log["time"].dt.day == 9]
    from_even = day["item"][day["session"].duplicated(keep="last")].str[1:].astype(int) % 2 == 0
    new = table.loc["new"]
    assert new["shown"].tolist() == new["has_shown_list"].tolist() == [from_even.mean(), 0, 0, 0]
    assert (new["shown_length"] == 2).all()

    day = log[log["time"].dt.day == 12]
    first_visits = day[day["session"].isin(day.drop_duplicates("user")["session"])]
    hits = (first_visits["item"] == "b7") & (first_visits["user"].str[1:].astype(int) < 25)
    assert table.loc["home", "shown"].iloc[-1] == hits.sum() / 50 > 0
    page = (folder / "data/08_reporting/piagnn_backtest/report.html").read_text()
    assert (page.count("<svg"), page.count("Your own lists have")) == (6, 3)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ("backtest.days=3", "4 periods of 3 day(s) leave nothing to train on"),
        ("columns.time=none", "needs the time of each event"),
        ("shown_lists=other.csv", "None of the items in shown_lists, such as 'z'"),
    ],
)
def test_what_cannot_be_tested_is_refused(folder, params, message):
    (folder / "other.csv").write_text("item,recommended\na1,z\n")
    assert message in refusal(folder, f"clicks=clicks.csv,out=refused,{params}", PIPELINE)


def test_periods_follow_the_log_and_ignore_a_thin_tail_and_a_misdated_event(log):
    tail = log.tail(40).assign(time=pd.Timestamp("2025-01-13 00:05"))
    stray = log.tail(1).assign(time=pd.Timestamp("2031-01-01"))
    periods = plan_periods(pd.concat([log, tail, stray]), BacktestRules(periods=3))
    assert periods["start"].dt.day.tolist() == [10, 11, 12]
    with pytest.raises(NextpickError, match="leave nothing to train on"):
        plan_periods(log.assign(time=CHANGE), BacktestRules())

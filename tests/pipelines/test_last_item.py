"""`protocol=last_item`, from a benchmark's text file to its figures."""

import numpy as np
import pandas as pd
import pytest

import nextpick
from nextpick import NextpickError
from nextpick.formats.clicks import read_clicks
from nextpick.sessions.settings import PIAGNNSettings
from nextpick.sessions.training.fitting import train
from tests.projects import metrics, run
from tests.sessions.helpers import as_lists, periods_of


def test_the_last_item_is_the_test_and_the_one_before_validates():
    log = {
        "user": ["a"] * 5 + ["b"] * 2 + ["c"],
        "item": list("EABCD") + list("YX") + ["Z"],
        "time": pd.to_datetime([f"2024-0{month}-01" for month in (5, 1, 2, 3, 3, 1, 1, 1)]),
    }
    *periods, provenance = periods_of(log, "last_item")
    assert [sorted(map("".join, as_lists(clicks))) for clicks, _ in periods] == [
        ["ABC", "Y"],
        ["ABCD", "Y"],
        ["ABCDE", "YX"],
    ]
    assert [sorted(clicks["item"][pairs["target"]]) for clicks, pairs in periods] == [
        ["B", "C"],
        ["D"],
        ["E", "X"],
    ]
    assert provenance.removed == {"histories of one item": 1}


@pytest.mark.parametrize(
    "text", ["1 7 8 9\n2 8 9\n5 9 7 8 6\n", "\ufeff1  7 8 9 \r\n\r\n2 8 9\r\n5 9 7 8 6\r\n"]
)
def test_a_line_may_be_a_user_and_then_their_items(tmp_path, text):
    (tmp_path / "log.txt").write_bytes(text.encode())
    histories = read_clicks(tmp_path / "log.txt")[0].groupby("user")["item"].agg("".join)
    assert histories.to_dict() == {"1": "789", "2": "89", "5": "9786"}


def test_lines_of_items_alone_are_not_taken_for_users(tmp_path):
    (tmp_path / "log.txt").write_text("7 8 9\n8 9\n6 7 8 9\n")
    with pytest.raises(NextpickError, match="Found no item column"):
        read_clicks(tmp_path / "log.txt")


@pytest.mark.parametrize(
    ("length", "given", "window"), [(9, {}, 20), (67, {}, 30), (400, {}, 50), (400, {"window": 7}, 7)]
)
def test_the_window_follows_the_histories(length, given, window):
    """Of 67 items, one is the test and six validate, so the median target has 30 before it."""
    log = {"user": np.arange(3 * length) // length, "item": np.arange(3 * length) % 500}
    settings = PIAGNNSettings(model="pop", **given)
    assert train(*periods_of(log, "last_item")[:2], None, settings, 0)[0].settings.window == window


def test_the_command_scores_what_recommend_gives_and_never_learns_a_last_item(tmp_path):
    rng = np.random.default_rng(0)
    histories = [
        (rng.integers(90) + rng.integers(1, 4, rng.integers(4, 14)).cumsum()) % 90 for _ in range(400)
    ]
    lines = (" ".join(map(str, [user, *items])) for user, items in enumerate(histories))
    (tmp_path / "log.txt").write_text("\n".join(lines))
    done = run(tmp_path, "clicks=log.txt,protocol=last_item,piagnn.dimensions=16,epochs=2")

    model, scores = nextpick.load(tmp_path / "data/06_models/piagnn"), metrics(tmp_path / "data")
    assert (
        len(model.state.log.items) == model.state.clicks.sum() == sum(len(items) - 1 for items in histories)
    )
    lists = model.recommend([items[:-1].tolist() for items in histories], k=10)
    ranks = lists["rank"][
        lists["item"] == np.array([str(items[-1]) for items in histories])[lists["session"]]
    ]
    assert scores["hr_at_10"] == scores["recall_at_10"] == pytest.approx(len(ranks) / 400)
    assert scores["ndcg_at_10"] == pytest.approx((1 / np.log2(1 + ranks)).sum() / 400)
    assert scores["hr_at_10"] > 0.5
    assert f"HR@10 {scores['hr_at_10']:.2%}" in done.stdout
    assert (
        f"<b>{scores['ndcg_at_10']:.1%}</b>"
        in (tmp_path / "data/08_reporting/piagnn/report.html").read_text()
    )

"""Models of simulated data in each released format, with the lists that they gave. Never regenerate them."""

from pathlib import Path

import pandas as pd
import pytest

import nextpick

SESSIONS, USERS = [["P0003"], ["P0004", "P0016", "P0004"], ["P0001", "P0002"], []], ["u1", None, "u2", None]


@pytest.mark.parametrize(
    "folder",
    sorted(Path(__file__).parent.glob("format_*/*")),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_a_released_model_gives_the_lists_that_it_gave_when_saved(folder):
    model, expected = (
        nextpick.load(folder),
        pd.read_csv(folder / "lists.csv", dtype={"user": "str", "item": "str"}),
    )
    if model.kind == "larc":
        lists = model.recommend(expected["user"].unique(), k=3)
    else:
        lists = model.recommend(SESSIONS, k=3, users=USERS, exclude_seen=False)
    pd.testing.assert_frame_equal(lists, expected, atol=1e-3)


def lists_of_each_job(model):
    sessions, asked = [["P0003", "P0016"], []], {"k": 3, "users": ["u1", "u2"], "reasons": True}
    events = {"events": [["cart", "click"], []], "exclude_seen": False}
    jobs = {
        "new": model.recommend(sessions, **asked),
        "unbought": model.recommend(sessions, exclude_history=True, where={"in_stock": True}, **asked),
        "cart": model.recommend(sessions, goal="cart", **events, **asked),
        "purchase": model.recommend(sessions, goal="purchase", **events, **asked),
        "basket": model.complete(sessions, **asked),
    }
    return pd.concat(jobs, names=["job", None]).reset_index(level="job").reset_index(drop=True)


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parent.glob("format_*/*/jobs.csv")), ids=lambda path: path.parent.name
)
def test_a_released_model_does_each_job_as_it_did_when_saved(file):
    expected = pd.read_csv(file, keep_default_na=False)
    pd.testing.assert_frame_equal(lists_of_each_job(nextpick.load(file.parent)), expected, atol=1e-3)

"""Attributing events to lists, and comparing two models, with simulated visitors."""

from contextlib import closing

import numpy as np
import pytest

import nextpick
from nextpick.core.forgotten import digest_of
from nextpick.journal.records import DAY, Entry, ShownList
from nextpick.journal.store import Journal
from nextpick.serving.outcomes import read_outcomes
from tests.commands import ROOT
from tests.projects import nextpick_in


def shown(list_id, time, session, items, user=None, is_challenger=0, trial="trial"):
    person = user and digest_of(user)
    return ShownList(list_id, time, session, person, "recommend", "m", trial, is_challenger, items)


def written(path, lists, entries):
    with closing(Journal.open(path)) as journal:
        journal.add_lists(lists)
        journal.append([entries])
    return path


def test_attribution_equals_a_hand_count(tmp_path):
    lists = [
        shown("before the trial", 1, "a", '["x"]', trial=None),
        shown("clicked by id", 10, "a", '["x"]'),
        shown("bought", 20, "a", '["x", "y"]'),
        shown("too late for the purchase", 40, "a", '["y"]'),
        shown("clicked in another session", 10, "b", '["x"]', "bé", 1),
        shown("clicked days later", 10, "c", '["x"]', None, 1),
        shown("no visitor", 10, None, '["x"]'),
    ]
    entries = [
        *[Entry("click", 25, 25, "a", None, "x", None, "clicked by id")] * 2,
        Entry("purchase", 30, 30, "a", None, "y"),
        Entry("click", 30, 30, "a", None, "not shown"),
        Entry("click", 30, 30, "b2", "bé", "x"),
        Entry("click", 2 * DAY, 2 * DAY, "c", None, "x"),
    ]
    arms = read_outcomes(written(tmp_path / "j", lists, entries)).arms
    assert {
        name: (arm.visitors, arm.lists, arm.rates["click"].mean, arm.rates["purchase"].mean)
        for name, arm in arms.items()
    } == {"champion": (1, 3, 1 / 3, 1 / 3), "challenger": (2, 2, 1 / 2, 0)}


def test_equal_models_seldom_differ_though_visitors_do(tmp_path):
    """Some visitors click almost every list, so an interval over lists would be far too narrow."""
    random, trials = np.random.default_rng(0), 20
    for trial in range(trials):
        lists, entries = [], []
        for visitor, eagerness in enumerate(random.beta(0.3, 0.7, 100)):
            for turn in range(10):
                lists.append(shown(f"{visitor}-{turn}", 1, str(visitor), "[]", is_challenger=visitor % 2))
                if random.random() < eagerness:
                    entries.append(Entry("click", 2, 2, str(visitor), None, "x", None, lists[-1].list_id))
        written(tmp_path / str(trial), lists, entries)
    assert sum(not read_outcomes(tmp_path / str(n)).differences["click"].is_tie for n in range(trials)) <= 3


@pytest.mark.parametrize(
    ("name", "verdict"), [("pop", "the champion is better"), (None, "no clear difference")]
)
def test_simulated_visitors_tell_a_worse_model_from_an_equal_one(
    serve, shop, piagnn_folder, tmp_path, name, verdict
):
    challenger = tmp_path / "challenger"
    (nextpick.PIAGNN(model=name).fit(*shop) if name else nextpick.load(piagnn_folder)).save(challenger)
    client = serve(piagnn_folder, challenger=challenger, share=0.4)
    sessions = [
        items
        for items in shop[0].astype({"item": str}).groupby("session")["item"].agg(list)
        if len(set(items[:2])) > 1
    ]
    clicks, models = [], []
    for number, (first, wanted, *_) in enumerate(sessions[:400]):
        body = {"session_id": f"s{number}", "session": [first], "k": 5}
        answer = client.post("/recommend", json=body).json()
        models.append(answer["model_id"])
        if wanted in [row["item"] for row in answer["items"]]:
            clicks.append({"session_id": f"s{number}", "item": wanted, "list_id": answer["list_id"]})
    client.post("/events", json={"events": clicks})
    other = serve(piagnn_folder, journal=None, challenger=challenger, share=0.4)
    assert [
        other.post("/recommend", json={"session_id": f"s{n}"}).json()["model_id"] for n in range(20)
    ] == models[:20]
    client.app.service.close()
    arms = read_outcomes(tmp_path / "journal.sqlite").arms
    assert 130 < arms["challenger"].visitors < 190
    assert sum(arm.rates["click"].mean * arm.lists for arm in arms.values()) == pytest.approx(len(clicks))
    printed = nextpick_in(tmp_path, "outcomes", piagnn_folder, "--journal", "journal.sqlite").stdout
    assert f"Click rate: {verdict}" in printed


def test_a_challenger_of_ratings_keeps_its_users_and_must_be_of_one_family(
    serve, larc_folder, piagnn_folder, tmp_path
):
    client = serve(larc_folder, challenger=ROOT / "tests/stored/format_1/larc_ease", share=1)
    answer = client.post("/recommend", json={"user": "new"}).json()
    assert answer["model_id"] == client.get("/health").json()["challenger"]
    client.post("/feedback", json={"user": "new", "item": answer["items"][0]["item"], "rating": 5})
    assert not client.post("/recommend", json={"user": "new"}).json()["fallback"]
    client.app.service.close()
    assert read_outcomes(tmp_path / "journal.sqlite").arms["challenger"].rates["rating"].mean == 0.5
    with pytest.raises(nextpick.NextpickError, match="must be a larc model"):
        serve(larc_folder, journal=None, challenger=piagnn_folder)

"""What the gate lets through and what it holds back, on simulated data."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick import LARC, PIAGNN
from nextpick.core import gate
from nextpick.core.gate import Sequences
from nextpick.core.vocabulary import Vocabulary
from nextpick.pipelines.piagnn_update import open_model
from nextpick.ratings import workflow as ratings_workflow
from nextpick.ratings.data.simulator import simulated_ratings
from nextpick.ratings.evaluation.gate import judge
from nextpick.sessions import workflow
from nextpick.sessions.evaluation.gate import judge_retrained, judge_updated
from nextpick.sessions.settings import SessionRules, piagnn_settings

RULES = SessionRules()
NETWORK = {"dimensions": 16, "batch_size": 256, "epochs": 3, "second_stage": False}


def retrained(clicks, current=None, leads=None, **settings):
    log, items, provenance = workflow.read(clicks, None, workflow.InputOptions())
    split = workflow.split_by_time(*workflow.form_sessions(log, provenance, RULES), RULES)
    *earlier, test = (
        (part, workflow.make_pairs(part)) for part in workflow.drop_rare_items(*split, RULES)[:3]
    )
    chosen = piagnn_settings("default", settings or NETWORK)
    evaluated = workflow.fit_before_test(*earlier, items, RULES, chosen, 0)[0]
    new = PIAGNN.of(workflow.finish(evaluated, test, provenance, RULES))
    return new, judge_retrained(new, current, leads or {}, PIAGNN.of(evaluated), *test)


def updated(current, clicks, **settings):
    before = open_model(None, SimpleNamespace(required=lambda: current), settings)
    log, items, provenance = workflow.read(clicks, None, workflow.InputOptions())
    sessions, provenance = workflow.new_sessions(before.state, log, provenance, RULES)
    new = PIAGNN.of(workflow.learn_update(before.state, sessions, items, provenance))
    return judge_updated(new, current, {}, before, sessions, None).objection


def renamed(table, seed=0):
    """Each item gets another's id."""
    ids = table["item"].astype(str).unique()
    return table.assign(
        item=table["item"]
        .astype(str)
        .map(dict(zip(ids, np.random.default_rng(seed).permutation(ids), strict=True)))
    )


def shuffled(table, column="item"):
    return table.assign(**{column: np.random.default_rng(0).permutation(table[column])})


@pytest.fixture(scope="module")
def history(shop):
    """The whole log, its first 1,900 sessions, and the rest."""
    clicks = shop[0]
    is_early = pd.factorize(clicks["session"])[0] < 1_900
    return clicks, clicks[is_early], clicks[~is_early]


@pytest.fixture(scope="module")
def current(history):
    model, verdict = retrained(history[1])
    return model, verdict.leads


@given(st.lists(st.lists(st.integers(0, 5), max_size=3), max_size=6))
def test_data_of_any_size_has_enough_in_common_with_itself(sessions):
    items = np.array([item for session in sessions for item in session], np.int32)
    data = Sequences(
        Vocabulary(range(6)), items, np.repeat(np.arange(len(sessions)), np.array([*map(len, sessions)], int))
    )
    assert gate.lacks_the_current_items(data, data, "clicks") is None
    assert gate.is_on_unknown_items(data, data, "clicks") is None
    assert gate.follows_other_patterns(data, data) is None


@pytest.mark.parametrize("rows", [slice(None), slice(0, 8_700), slice(3_000, 11_000)], ids=str)
def test_an_ordinary_retrain_passes(history, current, rows):
    assert retrained(history[0][rows], *current)[1].objection is None


@pytest.mark.parametrize(
    ("part", "has_record", "evidence"),
    [(0, True, "that neither has learned"), (1, True, "its lead over"), (1, False, "its lead over")],
)
def test_popularity_is_held_back(history, current, part, has_record, evidence):
    verdict = retrained(history[part], current[0], current[1] if has_record else {}, model="pop")[1]
    assert evidence in verdict.objection


def test_the_same_model_passes_where_the_current_one_has_no_record(history, current):
    assert retrained(history[1], current[0])[1].objection is None


@pytest.mark.parametrize(
    ("spoil", "evidence"),
    [
        (renamed, "as if the ids had changed"),
        (shuffled, "as if the ids had changed"),
        (
            lambda clicks: clicks.assign(item="x" + clicks["item"].astype(str)),
            "only 0% of that model's latest",
        ),
        (lambda clicks: clicks.tail(1_500), "too few to show"),
    ],
)
def test_a_retrain_on_the_wrong_data_is_held_back(history, current, spoil, evidence):
    assert evidence in retrained(spoil(history[0]), *current, model="sequential-rules")[1].objection


def test_ordinary_updates_pass_however_small(history, current):
    later, sessions = history[2], pd.factorize(history[2]["session"])[0]
    parts = [
        later[(sessions >= first) & (sessions < first + size)]
        for first, size in [(20, 4), (30, 15), (50, 40), (100, 150)]
    ]
    assert [updated(current[0], part) for part in (*parts, later)] == [None] * 5


@pytest.mark.parametrize("rows", [600, None])
def test_bad_updates_are_held_back(history, current, rows):
    later = history[2][:rows]
    assert "as if the ids had changed" in updated(current[0], renamed(later))
    assert "100% of its clicks are on items" in updated(
        current[0], later.assign(item="x" + later["item"].astype(str))
    )
    assert "against the current model's" in updated(current[0], later, learning_rate=0.5, embedding_rate=5)


def refitted(ratings, items, current=None, leads=None, **settings):
    evaluated = LARC(**settings)
    frame, table, provenance = ratings_workflow.read(ratings, items, None, None, evaluated.settings)
    data = ratings_workflow.clean_ratings(frame, table, evaluated.settings, provenance)[0]
    train, test = ratings_workflow.split_in_time(data, evaluated.settings)
    new = LARC(**settings).fit_cleaned(data)
    return new, judge(new, current, leads or {}, evaluated.fit_cleaned(train), train, test)


def test_the_gate_for_ratings():
    ratings, items = simulated_ratings(n_users=300, n_items=240, per_user=45)
    earlier = ratings[ratings.groupby("user").cumcount(ascending=False) >= 4]
    current, verdict = refitted(earlier, items)

    def objection(table, leads=verdict.leads, **settings):
        return refitted(table, items, current, leads, **settings)[1].objection

    lists = current.recommend(range(1, 50))
    assert objection(ratings) is None
    assert current.recommend(range(1, 50)).equals(lists)
    assert objection(earlier, seed=1) is None
    assert "neither has learned" in objection(ratings, model="popularity")
    assert "its lead over the most rated" in objection(earlier, model="popularity")
    assert "its lead over the most rated" in objection(earlier, {}, model="popularity")
    assert "explained variance" in objection(shuffled(earlier, "rating"))
    assert "little in common" in objection(renamed(earlier), model="ease")
    assert "little in common" in objection(earlier.head(5), model="ease")

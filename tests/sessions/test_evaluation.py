import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from nextpick.sessions.data.log import make_pairs
from nextpick.sessions.data.simulator import simulate_clicks
from nextpick.sessions.evaluation.metrics import accuracy, evaluate, ranks_of, target_ranks
from nextpick.sessions.ranking.lists import Lists
from nextpick.sessions.ranking.path import Ranker
from nextpick.sessions.ranking.shortlist import Shortlister
from tests.sessions.helpers import prefixes_of, sessions_of


def pairs_of(sessions):
    whole = prefixes_of(sessions)
    return replace(whole, stop=whole.stop - 1)


@pytest.fixture(scope="module")
def later():
    clicks = sessions_of(simulate_clicks(sessions=60, items=372, seed=1)[0])[0]
    return clicks, make_pairs(clicks)


def test_metrics_by_hand():
    scores = accuracy(np.array([1, 3, 7, np.inf]))
    assert (scores["recall_at_5"], scores["recall_at_10"]) == (0.5, 0.75)
    assert scores["mrr_at_20"] == pytest.approx((1 + 1 / 3 + 1 / 7) / 4)
    assert scores["ndcg_at_10"] == pytest.approx((1 + 1 / 2 + 1 / 3) / 4)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (-np.arange(30.0), [1, 2, 20, np.inf]),
        (-(np.arange(30.0) // 3), [3, 3, np.inf, np.inf]),
        (np.zeros(30), [np.inf] * 4),
        (np.full(30, np.nan), [np.inf] * 4),
    ],
    ids=["distinct", "tied", "constant", "nan"],
)
def test_ties_nan_and_unknown_targets_count_against_the_model(scores, expected):
    lists = Lists(np.tile(np.arange(21), (4, 1)), np.tile(scores[:21], (4, 1)))
    assert ranks_of(lists, np.array([0, 1, 19, -1]), 20).tolist() == expected


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_network_with_constant_or_nan_scores_earns_no_hits(piagnn, later, value):
    state = piagnn.state
    weights = state.weights.from_arrays(
        state.settings, {name: np.full_like(array, value) for name, array in state.weights.arrays().items()}
    )
    pairs = state.unseen_pairs(*later)
    ranker = Ranker(replace(state, weights=weights, rankers={}))
    ranks, _ = target_ranks(ranker, pairs[pairs.known_clicks(state.has_vector) > 0])
    assert np.isinf(ranks).all()


def test_the_metrics_are_those_of_the_lists_that_recommend_gives(piagnn, later):
    clicks, pairs = later
    sessions = [clicks["item"][first:target].tolist() for first, target in pairs.to_numpy()]
    lists = piagnn.recommend(sessions, exclude_seen=False, users=clicks["user"][pairs["first"]])
    hits = lists[lists["item"] == clicks["item"][pairs["target"]].to_numpy()[lists["session"]]]
    metrics = evaluate(piagnn.state, clicks, pairs)[1]
    assert metrics["recall_at_20"] == pytest.approx(len(hits) / len(pairs))
    assert metrics["mrr_at_20"] == pytest.approx((1 / hits["rank"]).sum() / len(pairs))
    assert metrics["coverage_at_20"] == pytest.approx(lists["item"].nunique() / 360)
    assert metrics["unknown_target_share"] == pytest.approx(
        (clicks["item"][pairs["target"]].astype(str) >= "P0360").mean()
    )


def test_memory_does_not_grow_with_pairs_times_items(piagnn, monkeypatch):
    items, state = 300_000, piagnn.state
    catalogue, titles = state.catalogue.extended(range(items - 360)), state.titles.grown(items)
    weights = state.weights.grown(items, len(state.users), len(catalogue.categories.names), titles)
    weights.items.normal_()
    state = replace(
        state, weights=weights, catalogue=catalogue, titles=titles, clicks=np.ones(items, int), links={}
    )
    ranker, largest = Ranker(state), []
    products = Shortlister._products
    monkeypatch.setattr(
        Shortlister, "_products", lambda *given: largest.append(len(given[1])) or products(*given)
    )
    target_ranks(ranker, pairs_of([[1, 2]]))
    tracemalloc.start()
    target_ranks(ranker, pairs_of([[n, n + 1] for n in range(1_000)]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # torch's allocations are not traced, so they are bounded through the largest table of scores.
    assert peak < 50e6
    assert max(largest) * items * 4 < 50e6

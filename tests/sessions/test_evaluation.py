import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nextpick import PIAGNN
from nextpick.formats.clicks import read_clicks
from nextpick.reporting.piagnn import write_update_report
from nextpick.sessions.data.log import make_pairs
from nextpick.sessions.data.simulator import simulate_clicks
from nextpick.sessions.evaluation.jobs import choose_rules, evaluate_jobs
from nextpick.sessions.evaluation.metrics import accuracy, evaluate, ranks_of, target_ranks
from nextpick.sessions.ranking.lists import Lists
from nextpick.sessions.ranking.path import Ranker
from tests.sessions.helpers import SOURCE, as_lists, prefixes_of, sessions_of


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


def test_sharing_the_networks_pass_changes_no_figure(piagnn, later):
    table, _ = evaluate(piagnn.state, *later)
    alone, _ = evaluate(replace(piagnn.state, rankers={}), *later)
    assert table["network_rank"].tolist() == alone["rank"].tolist() != table["rank"].tolist()


def test_repeats_are_told_apart_and_one_long_session_widens_the_interval(piagnn, later):
    robot = pd.DataFrame({"session": "robot", "item": ["P0003", "P0015"] * 100})
    clicks = sessions_of(pd.concat([later[0][["session", "item"]].astype(str), robot]))[0]
    (_, usual), (table, skewed) = (
        evaluate(piagnn.state, *later),
        evaluate(piagnn.state, clicks, make_pairs(clicks)),
    )
    repeats = sum(len(items) - len(set(items)) for items in as_lists(clicks))
    assert skewed["repeat_share"] == pytest.approx(repeats / len(table))
    assert skewed["repeat_share_of_mrr"] * skewed["mrr_at_20"] == pytest.approx(
        skewed["repeat_share"] * skewed["repeat_mrr_at_20"]
    )
    assert skewed["largest_sessions_share"] > 199 / len(table) > usual["largest_sessions_share"]
    widths = [scores["recall_at_20_high"] - scores["recall_at_20_low"] for scores in (usual, skewed)]
    assert widths[1] > 1.5 * widths[0]  # though it has twice the clicks
    update = {"new_items": 0, "new_users": 0, "update_seconds": 1}
    assert "A few sessions supply much of the test" in write_update_report(piagnn, SOURCE, skewed | update)


def test_the_strongest_rule_is_chosen_and_the_lead_is_over_it():
    """Everyone clicks item n and then n + 1."""
    steps = [(f"s{n}", item) for n in range(600) for item in (n % 40, (n + 1) % 40)]
    state = PIAGNN(model="pop").fit(pd.DataFrame(steps, columns=["session", "item"])).state
    as_before = sessions_of(pd.DataFrame(steps[:200], columns=["session", "item"]))[0]
    assert choose_rules(state, as_before)["new"] == "follows"
    metrics = evaluate_jobs(state, as_before, {"new": "follows"})
    assert metrics["rule_new_recall_at_20"] == 1
    assert metrics["new_lead_low"] < metrics["new_recall_at_20"] - 1 < metrics["new_lead_high"] < 0

    backwards = sessions_of(pd.DataFrame(steps[:200][::-1], columns=["session", "item"]))[0]
    assert choose_rules(state, backwards)["new"] == "alongside"


def test_it_reaches_its_accuracy_on_a_real_shop(real_data):
    """The last 1,500 of the e-shop's first 7,500 sessions are the test. It measures 70.6% and 25.5%."""
    clicks = read_clicks(real_data / "eshop")[0]
    number = clicks["session"].cat.codes
    model = PIAGNN(dimensions=32, epochs=3).fit(clicks[number < 6_000])
    test = sessions_of(clicks[number.between(6_000, 7_499)])[0]
    metrics = evaluate(model.state, test, make_pairs(test))[1]
    assert metrics["recall_at_20"] > 0.69 > metrics["transition_recall_at_20"] + 0.04
    assert metrics["mrr_at_20"] > 0.248
    assert metrics["network_mrr_at_20"] > 0.238


def test_memory_does_not_grow_with_pairs_times_items(piagnn):
    items, state = 300_000, piagnn.state
    catalogue, titles = state.catalogue.extended(range(items - 360)), state.titles.grown(items)
    weights = state.weights.grown(items, len(state.users), len(catalogue.categories.names), titles)
    weights.items[:] = np.random.default_rng(0).standard_normal(weights.items.shape, np.float32)
    state = replace(
        state, weights=weights, catalogue=catalogue, titles=titles, clicks=np.ones(items, int), links={}
    )
    ranker = Ranker(state)
    target_ranks(ranker, pairs_of([[1, 2]]))
    tracemalloc.start()
    target_ranks(ranker, pairs_of([[n, n + 1] for n in range(1_000)]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6

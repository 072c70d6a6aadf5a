"""The second stage's counts against hand calculations."""

import numpy as np
import pytest
import torch
from scipy import sparse

from nextpick.core.catalogue import Catalogue
from nextpick.sessions.network.weights import Weights
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.evidence import actions, habits, step_columns
from nextpick.sessions.ranking.evidence.links import (
    as_bags,
    cosine_links,
    ease_links,
    link_strengths,
    strongest,
)
from nextpick.sessions.ranking.evidence.memory import Memory
from nextpick.sessions.ranking.reranker import PRIOR, Plan
from nextpick.sessions.settings import PIAGNNSettings
from nextpick.sessions.state import State
from nextpick.sessions.training.reranker import TrainableReranker
from tests.sessions.helpers import log_of, prefixes_of

# The asker owns the first session.
LOG = [[0, 1, 2, 3], [4, 1, 0, 3], [1, 1], [0, 2]]
SESSION = [1, 2, 0, -1, 1]


@pytest.fixture(scope="module")
def counts():
    settings, catalogue = PIAGNNSettings(), Catalogue().extended(range(5))
    state = State(settings, 0, Weights(settings), catalogue=catalogue, log=log_of(LOG, [0, -1, -1, -1]))
    # An unrelated session goes first, to show that nothing carries over.
    return Memory(state).steps(
        prefixes_of([[3, 4], SESSION], earlier=[-1, 0]), np.tile(np.arange(5), (2, 1))
    )[1]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("REPEATS", [1, 2, 1, 0, 0]),
        ("RECENCY", [1 / 2, 1, 1 / 3, 0, 0]),
        ("OWN_FOLLOWED", [0, 0, 1, 0, 0]),
        ("STAY_RATE", [5 * 20 / 12 / 23, 5 * (1 + 20 / 12) / 24, 5 * 20 / 12 / 22, 0, 0]),
        ("FOLLOWED", [1, 1, 1, 0, 0]),
        ("SAME_PATH", [0, 0, 1, 0, 0]),
        ("SIMILAR_PATH", [0, 0, 1 / 1.3, 0, 0]),
        ("NEXT_UNSEEN", [0, 0, 0, 2, 0]),
        ("FOLLOWED_PREVIOUS", [0, 1, 1, 1, 0]),
        ("PRECEDED", [1, 1, 0, 0, 1]),
        ("NEAR_LAST", [2, 2, 1, 1, 1]),
        ("USER_CLICKS", [1, 1, 1, 1, 0]),
        ("USER_AFTER", [0, 0, 1, 1 / 2, 0]),
        ("USER_BEFORE", [1, 0, 0, 0, 0]),
    ],
)
def test_a_column(counts, column, expected):
    np.testing.assert_allclose(counts[:, getattr(step_columns, column)], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("CLICKS", [2, 1, 1, 0, 0]),
        ("CARTS", [1, 1, 0, 1, 0]),
        ("PURCHASES", [0, 1, 0, 0, 0]),
        ("NEWNESS", [1, 1 / 3, 1 / 4, 1 / 2, 0]),
        ("RECENCY", [1, 1 / 3, 1 / 4, 1 / 2, 0]),
        ("IS_OPEN", [1, 0, 0, 1, 0]),
        ("OPEN_NEWNESS", [1 / 2, 0, 0, 1, 0]),
        ("OPEN_OLDNESS", [1, 0, 0, 1 / 2, 0]),
        ("CART_RECENCY", [1 / 7, 0, 0, 1 / 2, 0]),
        ("LOOKED_AGAIN", [1, 0, 0, 0, 0]),
        ("PASSED_OVER", [0, 1, 2, 0, 0]),
        ("LEFT_BEHIND", [1, 0, 0, 0, 0]),
        ("ALL_OPEN", [2] * 5),
    ],
)
def test_a_column_of_the_sessions_actions(column, expected):
    asked = prefixes_of([[4], [0, 0, 1, 1, 2, 1, 3, 0]], kinds=[[1], [0, 1, 0, 1, 0, 2, 1, 0]])
    counts = actions.count_actions(
        asked.seen, asked.kinds, asked.first, asked.stop, np.tile(np.arange(5), (2, 1))
    )
    np.testing.assert_allclose(counts[1, :, getattr(actions, column)], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("SESSIONS", [2, 1, 1, 0]),
        ("LATEST_SESSIONS", [1.25, 0.25, 0.5, 0]),
        ("FORTNIGHT", [0.5 + 0.125, 0.125, 0.25, 0]),
        ("SHARE", [20 / 3, 10 / 3, 10 / 3, 0]),
        ("SHARE_SINCE_FIRST", [20 / 3, 10 / 3, 5, 0]),
        ("NEWNESS", [1, 1 / 3, 1 / 2, 0]),
        ("DAYS_SINCE", [14, 42, 28, 0]),
        ("DAYS_KNOWN", [42, 42, 28, 0]),
        ("PURCHASES", [1, 1, 0, 0]),
        ("FOCUS", [10, 5, 10, 0]),
        ("DAYS_AWAY", [14] * 4),
        ("LOYALTY", [4] * 4),
    ],
)
def test_a_column_of_the_users_habits(column, expected):
    log = log_of([[0, 1], [2], [0, 0], [3]], [1, 1, 1, 0], [[2, 2], [0], [0, 1], [0]], days=[0, 14, 28, 42])
    counts = habits.Histories.of(log, 2, 4, log.times.max())[np.array([0, 1, -1])].count(
        np.tile(np.arange(4), (3, 1))
    )
    np.testing.assert_allclose(counts[1, :, getattr(habits, column)], expected, rtol=1e-6)
    assert not counts[2].any()


def test_links_are_the_cosine_and_one_ridge_regression_for_each_item():
    held = (np.random.default_rng(0).random((80, 7)) < 0.5).astype(np.float32)
    held = held[held.sum(axis=1) > 1]
    weights = held.sum(axis=1) ** -0.5
    shared = held.T @ (held * weights[:, None])
    sizes = np.diag(shared).clip(min=12 * weights.mean())
    np.testing.assert_allclose(
        cosine_links(sparse.csr_array(held)).toarray(),
        shared / np.sqrt(np.outer(sizes, sizes)) * (1 - np.eye(7)),
        atol=1e-5,
    )
    others, penalty = held[:, 1:], 4 * held.sum(axis=0).mean()
    ridge = np.linalg.solve(others.T @ others + penalty * np.eye(6), others.T @ held[:, 0])
    np.testing.assert_allclose(ease_links(sparse.csr_array(held)).toarray()[1:, 0], ridge, atol=1e-5)


def test_a_bags_links_are_summed_and_the_strongest_open_items_proposed():
    links = as_bags(sparse.csr_array(np.array([[0, 1, 2, 5], [4, 0, 1, 0], [0] * 4, [0] * 4], float)))
    bag = as_bags(sparse.csr_array(np.array([[1, 0.5, 0, 0]])))
    sums, _, origins = link_strengths(bag, links, np.array([[0, 2, -1]]), 4)
    assert (sums.tolist(), origins.tolist()) == ([[2, 2.5, 0]], [[1, 0, -1]])
    barred = Bags.of_ranges(np.array([0], np.int32), np.array([0]), np.array([1]))
    assert strongest(bag, links, 5, np.arange(4) != 3, barred).items.tolist() == [2, 1]


def test_a_plan_decides_how_far_the_odds_of_an_item_with_no_events_move():
    torch.manual_seed(0)
    learner, evidence = TrainableReranker(Plan([], [], cold_trust=0.5), 9), torch.randn(3, 6, 9).numpy()
    torch.nn.init.normal_(learner.out.weight)
    reranker = learner.fitted()
    real, cold = np.ones((3, 6), bool), np.tile(np.arange(6) == 1, (3, 1))
    usual, halved = reranker.rescore(evidence, real, ~real), reranker.rescore(evidence, real, cold)
    before, full, half = (
        torch.tensor(part).softmax(1)[:, 1].logit() for part in (evidence[..., PRIOR], usual, halved)
    )
    torch.testing.assert_close(half, (before + full) / 2)
    np.testing.assert_array_equal(halved[~cold], usual[~cold])
    assert not torch.allclose(before, full, atol=0.01)

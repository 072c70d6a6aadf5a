"""The parts under the automaton, each against a slow and plain statement of what it computes."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from nextpick import LARC
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.simulator import simulated_ratings
from nextpick.ratings.scoring import ease, factors, neighbours, trends
from nextpick.ratings.scoring.predictor import FactorPredictor
from nextpick.ratings.scoring.reranker import Reranker, Schedule


def test_eq_4_by_hand(films):
    model = LARC("paper").fit(*films)
    expected = {
        ("ann", "b"): 0.6 * 4.5 + 0.4 * 5,  # only a shares a genre with b
        ("ann", "d"): 0.6 * 1 + 0.4 * 3.5,  # ann rated no drama: her mean
        ("ann", "e"): 0.6 * 3.5 + 0.4 * 3.5,  # nobody rated e: her mean
        ("ann", "a"): 0.6 * 3 + 0.4 * 5,  # the item's mean leaves out her own rating
        ("new", "b"): 0.6 * 4.5 + 0.4 * 20 / 6,
    }
    assert model.predict(*zip(*expected, strict=True)) == pytest.approx(list(expected.values()))


def test_the_filter_equals_gaussian_process_regression():
    rng = np.random.default_rng(0)
    parts = rng.normal(3, 1, 12), rng.normal(0, 0.4, (12, 5)), rng.uniform(0.3, 0.8, 12), [0.7, 0.9]
    predictor = FactorPredictor(*(np.array(part, np.float32) for part in parts))
    items, ratings = np.arange(12, dtype=np.int32), rng.normal(3, 1, 11).astype(np.float32)
    fading = np.array([0.7, 0.9, 1, 1, 1]) ** np.abs(items[:, None] - items)[..., None]
    kernel = np.einsum("if,jf,ijf->ij", parts[1], parts[1], fading)
    weights = np.linalg.solve(kernel[:11, :11] + np.diag(parts[2][:11]), ratings - parts[0][:11])
    expected = parts[0][11] + kernel[11, :11] @ weights
    assert predictor.predict(items[:11], ratings, items[11:]) == pytest.approx([expected], abs=1e-5)


def test_links_equal_a_dense_count_cut_to_the_strongest():
    rng, n = np.random.default_rng(0), neighbours.NEIGHBOURS + 50
    sequences = np.array([rng.permutation(n)[:80] for _ in range(60)], np.int32)
    wide, close = np.zeros((2, n, n))
    for gap in range(1, neighbours.WINDOW + 1):
        np.add.at(wide, (sequences[:, :-gap], sequences[:, gap:]), np.exp(-gap / 20))
        np.add.at(close, (sequences[:, :-gap], sequences[:, gap:]), np.exp(-gap / 4))
    counts = np.bincount(sequences.ravel(), minlength=n).astype(float)
    dense = np.stack([wide, wide.T, close + close.T], axis=2)
    dense *= np.outer((counts + 10) ** -0.7, (counts + 10) ** -0.4)[..., None]

    log = RatingLog.packed(np.full(60, 80), sequences.ravel(), np.ones(4800, np.float32))
    table = neighbours.Neighbours.fit(log, counts)
    blend, rows = [1, neighbours.BEFORE_WEIGHT, 0], np.repeat(np.arange(n), np.diff(table.offsets))
    np.testing.assert_allclose(table.strengths, dense[rows, table.items], atol=1e-6)
    strongest = np.sort(dense @ blend)[:, -neighbours.NEIGHBOURS :].sum(axis=1)
    np.testing.assert_allclose(np.bincount(rows, table.strengths @ blend), strongest, atol=1e-5)


def test_past_the_budget_the_least_rated_items_keep_fewer_links(cleaned, tables, monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_LINKS", 30_000)
    log = cleaned(*tables)[0].log
    counts = log.item_totals(240, 3.0)[0]
    kept = np.diff(neighbours.Neighbours.fit(log, counts).offsets)
    assert 20_000 < kept.sum() <= 30_000
    assert kept[counts.argmax()] > 3 * kept[counts.argmin()] > 0


def test_ease_equals_a_ridge_regression_of_each_item_on_the_others(cleaned, tables):
    log = cleaned(*tables)[0].log
    model, rated = ease.Ease.fit(log, log.item_totals(240, 3.0)[0], 0), np.zeros((log.n_users, 240))
    rated[log.owners, log.column(log.items)] = 1
    others = rated[:, 1:]
    weights = np.linalg.solve(others.T @ others + ease.PENALTY * np.eye(239), others.T @ rated[:, 0])
    scores = ease.ease_scores(model, log.starts, log.ends, log.items, np.zeros((log.n_users, 1), np.int32), 8)
    assert scores[:, 0, 0] == pytest.approx(others @ weights, abs=1e-5)
    history = log.of(5)[0]
    assert scores[5, 1, 0] == pytest.approx(
        np.r_[0, weights][history[::-1]] @ np.exp(-np.arange(len(history)) / 8), abs=1e-5
    )


def test_a_newcomer_gets_what_is_liked_lately():
    liked = [("old", 5)] * 60 + [("disliked", 1)] * 70 + [("new", 5)] * 30
    ratings = pd.DataFrame(liked, columns=["item", "rating"]).assign(user=lambda rows: rows.index + 1)
    dated = ratings.assign(time=pd.date_range("2024-01-01", periods=len(ratings)))
    assert LARC().fit(dated).recommend(["x"])["item"].tolist() == ["new", "old", "disliked"]
    assert LARC().fit(ratings).recommend(["x"])["item"].tolist() == ["old", "new", "disliked"]


def test_visits_end_at_a_long_pause():
    times = np.array([0, 1, 2 + trends.BREAK, 3 + trends.BREAK, 4 + trends.BREAK, 9, 10])
    assert trends.visits(np.array([0, 5]), np.array([5, 7]), times).tolist() == [[2, 3], [1, 2]]


def test_the_reranker_learns_an_interaction_and_ignores_padding():
    features = np.random.default_rng(0).normal(size=(400, 20, 3)).astype(np.float32)
    real = np.broadcast_to(np.arange(20) < 15, (400, 20))
    liked = (features[..., 0] * features[..., 1] > 0.5) & real
    features[..., 2] = np.where(real, 7, 1e6)
    features = features.transpose(0, 2, 1).copy()
    reranker = Reranker.fit(features[:300], liked[:300], real[:300].copy(), Schedule(1, 600, 1e-3), 0)
    scores = reranker.score(features[300:, :, :15])
    assert liked[np.arange(300, 400), scores.argmax(axis=1)].mean() > 0.85


def test_warming_up_on_a_sample_gives_nearly_the_same_predictions(tables, monkeypatch):
    pairs = tables[0]["user"], tables[0]["item"].sample(frac=1, random_state=0)
    whole = LARC(validation_users=1).fit(*tables).predict(*pairs)
    monkeypatch.setattr(factors, "WARM_UP_RATINGS", len(tables[0]) // 4)
    assert 0 < np.abs(LARC(validation_users=1).fit(*tables).predict(*pairs) - whole).mean() < 0.1


def test_items_beyond_the_most_rated_are_predicted_from_their_traits(tables, monkeypatch):
    monkeypatch.setattr(factors, "MOST_ITEMS", 120)
    ratings = tables[0]
    predicted = LARC(validation_users=1).fit(*tables).predict(ratings["user"], ratings["item"])
    assert np.corrcoef(predicted, ratings["rating"])[0, 1] > 0.5


def test_an_unrated_item_costs_little_memory():
    ratings, items = simulated_ratings(n_users=150)[0], simulated_ratings(n_users=1, n_items=30_000)[1]
    LARC().fit(ratings.head(50))  # compiles outside the measurement
    tracemalloc.start()
    LARC(validation_users=1).fit(ratings, items).recommend([1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000 * len(items)

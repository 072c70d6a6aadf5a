"""The parts under the automaton, each against a slow and plain statement of what it computes."""

import tracemalloc

import numpy as np
import pytest

from nextpick import LARC
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.simulator import simulated_ratings
from nextpick.ratings.scoring import factors, neighbours
from nextpick.ratings.scoring.predictor import FactorPredictor
from nextpick.ratings.scoring.reranker import Reranker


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
    blend = [1, neighbours.BEFORE_WEIGHT, 0]
    strongest = np.sort(dense @ blend)[:, -neighbours.NEIGHBOURS :]
    np.testing.assert_allclose(np.sort(table.strengths @ blend), strongest, atol=1e-6)
    rows, slots = np.nonzero(table.strengths.any(axis=2))
    np.testing.assert_allclose(table.strengths[rows, slots], dense[rows, table.items[rows, slots]], atol=1e-6)


def test_the_reranker_learns_an_interaction_and_ignores_padding():
    features = np.random.default_rng(0).normal(size=(400, 20, 3)).astype(np.float32)
    real = np.broadcast_to(np.arange(20) < 15, (400, 20))
    liked = (features[..., 0] * features[..., 1] > 0.5) & real
    features[..., 2] = np.where(real, 7, 1e6)
    scores = Reranker.fit(features[:300], liked[:300], real[:300], 0).score(features[300:, :15])
    assert liked[np.arange(300, 400), scores.argmax(axis=1)].mean() > 0.85


def test_warming_up_on_a_sample_gives_nearly_the_same_predictions(tables, monkeypatch):
    pairs = tables[0]["user"], tables[0]["item"].sample(frac=1, random_state=0)
    whole = LARC(validation_users=1).fit(*tables).predict(*pairs)
    monkeypatch.setattr(factors, "WARM_UP_RATINGS", len(tables[0]) // 4)
    assert 0 < np.abs(LARC(validation_users=1).fit(*tables).predict(*pairs) - whole).mean() < 0.1


def test_memory_does_not_grow_with_the_square_of_the_items():
    ratings, items = simulated_ratings(n_users=300, n_items=20_000)
    LARC().fit(ratings.head(50))  # compiles outside the measurement
    tracemalloc.start()
    LARC(validation_users=1).fit(ratings, items).recommend([1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2  # one byte a pair

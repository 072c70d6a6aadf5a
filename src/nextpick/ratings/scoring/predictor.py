"""The default rating predictor: fixed item factors, and a Kalman filter over each user's ratings.

The filter's state is the user's taste, their bias, and two moods that fade at different speeds. It is
computed from the history on demand, so a new rating or a new user needs no refit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from nextpick.ratings.data.facts import ItemFacts
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.scoring.factors import fit_factors

LEVEL_VARIANCES = (0.035, 0.04, 0.1)  # passing mood, slow drift, lasting bias
PERSISTENCE = (0.7, 0.985)  # of the first two, from one rating to the next
BIAS_SENSITIVITY = 0.2  # users differ in how far they follow the crowd
TASTE_SPREAD = 1.1
NOISE = 0.5


@dataclass(frozen=True)
class FactorPredictor:
    """An item's rating is `baselines + loadings @ state`, give or take `noise`. States start as N(0, I)."""

    baselines: np.ndarray
    loadings: np.ndarray
    noise: np.ndarray
    persistence: np.ndarray

    @classmethod
    def fit(cls, log: RatingLog, facts: ItemFacts, counts: np.ndarray, seed: int) -> Self:
        ratings = log.column(log.ratings)
        mean, spread = float(ratings.mean(dtype=float)), float(ratings.std()) or 1.0
        del ratings
        vectors, doubt = fit_factors(log, facts, counts, mean, spread, seed)
        levels = np.tile(np.sqrt(LEVEL_VARIANCES), (len(counts), 1))
        loadings = spread * np.c_[levels, BIAS_SENSITIVITY * vectors[:, 0], TASTE_SPREAD * vectors[:, 1:]]
        parts = mean + spread * vectors[:, 0], loadings, spread**2 * (NOISE + doubt), PERSISTENCE
        return cls(*(np.array(part, np.float32) for part in parts))

    def follow(self, items: np.ndarray, ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The state after these ratings, and the prediction that was made just before each of them."""
        return _filter(self.baselines, self.loadings, self.noise, self.persistence, items, ratings)

    def predict(self, items: np.ndarray, ratings: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.baselines[targets] + self.loadings[targets] @ self.follow(items, ratings)[0]

    def predict_rows(self, log: RatingLog, targets: np.ndarray) -> np.ndarray:
        """`predict` for each user of `log` and their row of `targets`."""
        parts = self.baselines, self.loadings, self.noise, self.persistence
        return _predict_rows(parts, log.starts, log.ends, log.items, log.ratings, targets)


@njit(cache=True, nogil=True)
def _predict_rows(
    parts: tuple,
    starts: np.ndarray,
    ends: np.ndarray,
    items: np.ndarray,
    ratings: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    baselines, loadings, noise, persistence = parts
    predicted = np.empty(targets.shape, np.float32)
    for user in range(len(targets)):
        rows = slice(starts[user], ends[user])
        state = _filter(baselines, loadings, noise, persistence, items[rows], ratings[rows])[0]
        for place, item in enumerate(targets[user]):
            total = float(baselines[item])
            for i in range(len(state)):
                total += loadings[item, i] * state[i]
            predicted[user, place] = total
    return predicted


@njit(cache=True, fastmath=True)
def _filter(
    baselines: np.ndarray,
    loadings: np.ndarray,
    noise: np.ndarray,
    persistence: np.ndarray,
    items: np.ndarray,
    ratings: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    width = loadings.shape[1]
    state, covariance, gain = np.zeros(width), np.eye(width), np.zeros(width)
    expected = np.empty(len(items))
    for step, item in enumerate(items):
        prediction, variance = float(baselines[item]), float(noise[item])
        for i in range(width):
            total = 0.0
            for j in range(width):
                total += covariance[i, j] * loadings[item, j]
            gain[i] = total
            prediction += loadings[item, i] * state[i]
            variance += loadings[item, i] * total
        expected[step] = prediction
        for i in range(width):
            share = gain[i] / variance
            state[i] += share * (ratings[step] - prediction)
            for j in range(width):
                covariance[i, j] -= share * gain[j]
        for i, kept in enumerate(persistence):
            state[i] *= kept
            for j in range(width):
                covariance[i, j] *= kept
                covariance[j, i] *= kept
            covariance[i, i] += 1 - kept * kept
    return state, expected

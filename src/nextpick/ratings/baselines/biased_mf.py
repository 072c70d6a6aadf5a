"""Biased matrix factorisation (Koren, Bell and Volinsky, 2009), by alternating least squares.

    rating = mean + spread * (user bias + item bias + user factors . item factors)

Ratings are standardised, so one grid of penalties suits any scale. A user is solved from their history
against the fixed items, which is the method's own user step.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import ClassVar, Self

import numpy as np

from nextpick.ratings.baselines.base import Baseline, Choice, Grid, Training
from nextpick.ratings.query import UserState

FACTORS, SWEEPS = 30, 10


@dataclass(frozen=True)
class BiasedMF(Baseline):
    vectors: np.ndarray  # per item: its bias, then its factors
    penalties: np.ndarray  # on each of those, for users and items alike
    mean: float
    spread: float

    grid: ClassVar[Grid] = {"penalty": (8, 12, 16, 24), "bias_penalty": (1, 4)}

    @classmethod
    def trials(cls, training: Training, grid: Grid) -> Iterator[tuple[Choice, Self]]:
        users, items, ratings = training.rows
        mean, spread = float(ratings.mean(dtype=float)), float(ratings.std()) or 1.0
        standard = (ratings - mean) / spread
        by_user = _grouped(users, items, standard, training.log.n_users)
        by_item = _grouped(items, users, standard, len(training.facts))
        for penalty, bias_penalty in product(grid["penalty"], grid["bias_penalty"]):
            penalties = np.r_[bias_penalty, np.full(FACTORS, float(penalty))]
            vectors = np.random.default_rng(training.seed).normal(0, 0.1, (len(by_item), 1 + FACTORS))
            for side in (by_user, by_item) * SWEEPS:
                vectors = np.array([_solved(vectors[others], values, penalties) for others, values in side])
            yield {"penalty": penalty, "bias_penalty": bias_penalty}, cls(vectors, penalties, mean, spread)

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        own = _solved(self.vectors[user.items], (user.ratings - self.mean) / self.spread, self.penalties)
        bias, own[0] = own[0], 1
        return self.mean + self.spread * (bias + self.vectors[targets] @ own)


def _grouped(owners: np.ndarray, others: np.ndarray, values: np.ndarray, n: int) -> list[tuple]:
    order, bounds = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=n).cumsum()[:-1]
    return list(zip(np.split(others[order], bounds), np.split(values[order], bounds), strict=True))


def _solved(partners: np.ndarray, values: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """One bias and its factors by ridge regression. It overwrites the biases of `partners`."""
    residuals = values - partners[:, 0]
    partners[:, 0] = 1
    return np.linalg.solve(partners.T @ partners + np.diag(penalties), residuals @ partners)

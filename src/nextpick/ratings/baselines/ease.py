"""EASE (Steck, 2019) alone. Its equations are in `scoring.ease`.

X marks who rated what, whatever the rating, so it predicts no ratings of its own. B is dense, so only the
`most_items` most rated items take part, and the others end each list.

One addition, as LARC also favours recent ratings: validation may let a user's row fade with a half-life,
counted in ratings, when it is scored. A half-life of 0 is no fading, the method as published.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from nextpick.ratings.baselines.base import Baseline, Choice, Grid, Training
from nextpick.ratings.data.log import LEFT_OUT
from nextpick.ratings.query import UserState
from nextpick.ratings.scoring.ease import ease_weights


@dataclass(frozen=True)
class EASE(Baseline):
    places: np.ndarray
    weights: np.ndarray
    half_life: int

    grid: ClassVar[Grid] = {"penalty": (20, 80, 320, 1280, 5120), "half_life": (0, 30, 10, 3, 1)}
    chosen_by = "precision"
    most_items: ClassVar[int] = 6_000

    @classmethod
    def trials(cls, training: Training, grid: Grid) -> Iterator[tuple[Choice, Self]]:
        (users, items, _), places = training.rows, training.places(cls.most_items)
        kept = places[items] != LEFT_OUT
        rated = sparse.csr_array((np.ones(kept.sum(), np.float32), (users[kept], places[items[kept]])))
        gram = (rated.T @ rated).toarray()
        for penalty in grid["penalty"]:
            weights = ease_weights(gram, penalty)
            for half_life in grid["half_life"]:
                yield {"penalty": penalty, "half_life": half_life}, cls(places, weights, half_life)

    def scores(self, user: UserState) -> np.ndarray:
        rows = self.places[user.items]
        rows = rows[rows != LEFT_OUT]
        fading = 0.5 ** (np.arange(len(rows))[::-1] / (self.half_life or np.inf))
        felt = fading > 1e-6
        scores = fading[felt].astype(np.float32) @ self.weights[rows[felt]]
        return np.where(self.places == LEFT_OUT, scores.min() - 1, scores[self.places])

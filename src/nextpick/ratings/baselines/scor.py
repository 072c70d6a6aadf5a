"""SCoR (Papadakis, Panagiotakis and Fragopoulou, 2017): users and items as points, and ratings as springs.

A spring is shorter for a higher rating, and each end moves along it by a share of its error, as in Vivaldi.
The distance between two points then predicts the rating. Written from the summary in LARC's paper and the
authors' abstract. Assumed:

- There are 40 dimensions, and points start near the origin.
- A spring's length runs from `shortest`, for the top rating, to `shortest` + 1.
- An epoch relaxes every spring once, in random order. Validation picks `shortest` and the epochs.
- A user with ratings that the fit did not see settles among the fixed items.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numba import njit

from nextpick.ratings.baselines.base import Baseline, Choice, Grid, Training
from nextpick.ratings.query import UserState

DIMENSIONS, START_SPREAD, STEP = 40, 0.01, 0.02
SETTLING_PASSES, NEWCOMER_STEPS = 3, 1000  # a user with no place yet gets about that many more steps


@dataclass(frozen=True)
class SCoR(Baseline):
    user_points: np.ndarray  # NaN for a user, or an item, with no springs
    item_points: np.ndarray
    centre: np.ndarray
    high: float
    span: float
    shortest: float
    epochs: int

    grid: ClassVar[Grid] = {"shortest": (0.1, 0.3), "epochs": (10, 20, 40, 80, 160, 320)}

    @classmethod
    def trials(cls, training: Training, grid: Grid) -> Iterator[tuple[Choice, Self]]:
        (users, items, ratings), scale = training.rows, training.scale
        for shortest in grid["shortest"]:
            rng = np.random.default_rng(training.seed)
            user_points, item_points = (
                START_SPREAD * rng.standard_normal((len(counts), DIMENSIONS), np.float32)
                for counts in (training.log.counts, training.item_counts)
            )
            user_points[training.log.counts == 0] = item_points[training.item_counts == 0] = np.nan
            lengths = _lengths(ratings, scale.high, scale.span, shortest)
            for epoch in range(1, max(grid["epochs"]) + 1):
                order = rng.permutation(len(users))
                relax(user_points, item_points, users[order], items[order], lengths[order], STEP, 1)
                if epoch in grid["epochs"]:
                    points = user_points.copy(), item_points.copy(), np.nanmean(user_points, axis=0)
                    model = cls(*points, scale.high, scale.span, shortest, epoch)
                    yield {"shortest": shortest, "epochs": epoch}, model

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        distances = np.linalg.norm(self.item_points[targets] - self._point(user), axis=1)
        return self.high - self.span * (distances.astype(float) - self.shortest)

    def only(self, users: np.ndarray) -> Self:
        return replace(self, user_points=self.user_points[users])

    def _point(self, user: UserState) -> np.ndarray:
        placed = user.number < len(self.user_points) and not np.isnan(self.user_points[user.number, 0])
        start = self.user_points[user.number] if placed else self.centre
        if placed and all(map(np.array_equal, (user.items, user.ratings), user.fitted)):
            return start
        point, owner = start[None].copy(), np.zeros(len(user.items), np.int32)
        lengths = _lengths(user.ratings, self.high, self.span, self.shortest)
        passes = SETTLING_PASSES + (0 if placed else min(self.epochs, NEWCOMER_STEPS // len(lengths)))
        relax(point, self.item_points, owner, user.items, lengths, 0.0, passes)
        return point[0]


def _lengths(ratings: np.ndarray, high: float, span: float, shortest: float) -> np.ndarray:
    return shortest + (high - ratings) / span


@njit(cache=True, fastmath={"reassoc", "contract"})
def relax(
    user_points: np.ndarray,
    item_points: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    lengths: np.ndarray,
    item_step: float,
    passes: int,
) -> None:
    """Move both ends of each spring in turn, in place. An `item_step` of 0 holds the items still."""
    for _ in range(passes):
        for spring in range(len(users)):
            user, item = user_points[users[spring]], item_points[items[spring]]
            squares = np.float32(0)
            for axis in range(len(user)):
                squares += (user[axis] - item[axis]) ** 2
            if squares > 0:  # false for an item with no place
                stretch = lengths[spring] / np.sqrt(squares) - 1
                user_share, item_share = np.float32(STEP * stretch), np.float32(item_step * stretch)
                for axis in range(len(user)):
                    gap = user[axis] - item[axis]
                    user[axis] += user_share * gap
                    item[axis] -= item_share * gap

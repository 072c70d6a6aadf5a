"""EASE (Steck, 2019): a ridge regression of who rated each item on who rated all the others.

P = (X'X + penalty I)^-1,    B[i, j] = -P[i, j] / P[j, j],    B[j, j] = 0
"""

from typing import NamedTuple, Self

import numpy as np
from numba import njit
from scipy.linalg import blas, lapack

from nextpick.ratings.data.log import LEFT_OUT, RatingLog, places_of_most_rated
from nextpick.ratings.data.preparation import sample_users

PENALTY = 300
MOST_ITEMS, MOST_USERS = 2_500, 20_000
_USERS_AT_ONCE = 2_000


class Ease(NamedTuple):
    """B over the most rated items. `places` holds each item's row and column in it, or LEFT_OUT."""

    places: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, log: RatingLog, counts: np.ndarray, seed: int) -> Self:
        """B is dense, so its size follows the log's: about ten entries for each rating."""
        places = places_of_most_rated(counts, min(int((10 * len(log)) ** 0.5), MOST_ITEMS))
        users, size = sample_users(log.counts > 0, MOST_USERS, seed), places.max() + 1
        gram = np.zeros((size, size), np.float32, order="F")
        for first in range(0, len(users), _USERS_AT_ONCE):
            part = log.only(users[first : first + _USERS_AT_ONCE])
            rated = np.zeros((size + 1, part.n_users), np.float32)  # the last row takes those left out
            rated[places[part.column(part.items)], part.owners] = 1
            gram = blas.ssyrk(1, rated[:-1].T, 1, gram, trans=True, overwrite_c=True)
        return cls(places, ease_weights(gram, PENALTY))

    def grown(self, n_items: int) -> Self:
        return self._replace(
            places=np.pad(self.places, (0, n_items - len(self.places)), constant_values=LEFT_OUT)
        )


def ease_weights(gram: np.ndarray, penalty: float) -> np.ndarray:
    """B from the upper triangle of X'X."""
    ridge = np.array(gram, np.float32, order="F")
    ridge[np.diag_indices(len(ridge))] += penalty
    upper = lapack.spotri(lapack.spotrf(ridge, overwrite_a=True)[0], overwrite_c=True)[0]
    weights = np.add(upper, upper.T, order="C")
    weights /= -upper.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


@njit(cache=True, nogil=True)
def ease_scores(
    ease: Ease, starts: np.ndarray, ends: np.ndarray, items: np.ndarray, targets: np.ndarray, memory: float
) -> np.ndarray:
    """(users, 2, targets): scores from each whole history, and from one that fades over `memory` ratings."""
    scores = np.zeros((len(targets), 2, targets.shape[1]), np.float32)
    kept = np.float32(np.exp(-1 / memory))
    for user in range(len(targets)):
        places = ease.places[targets[user]]
        columns, whole, faded = np.maximum(places, 0).astype(np.uint32), scores[user, 0], scores[user, 1]
        for row in ease.places[items[starts[user] : ends[user]]]:
            if row != LEFT_OUT:
                for target in range(len(columns)):
                    weight = ease.weights[np.uint32(row), columns[target]]
                    whole[target] += weight
                    faded[target] = kept * faded[target] + weight
        for target in range(len(columns)):
            if places[target] == LEFT_OUT:
                whole[target] = faded[target] = 0
    return scores

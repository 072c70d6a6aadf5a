"""The paper's rating predictor, eq. 4."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numba import njit

from nextpick.ratings.data.log import RatingLog

ITEM_WEIGHT = 0.6
USER_WEIGHT = 0.4


@dataclass(frozen=True)
class MeansPredictor:
    genres: np.ndarray
    item_counts: np.ndarray
    item_sums: np.ndarray

    @classmethod
    def fit(cls, log: RatingLog, genres: np.ndarray) -> Self:
        counts, sums, _, _ = log.item_totals(len(genres), 0.0)
        return cls(genres, counts, sums)

    def with_items(self, genres: np.ndarray) -> Self:
        unrated = 0, len(genres) - len(self.genres)
        return type(self)(genres, np.pad(self.item_counts, unrated), np.pad(self.item_sums, unrated))

    def predict(
        self,
        items: np.ndarray,
        ratings: np.ndarray,
        targets: np.ndarray,
        counted: tuple[np.ndarray, np.ndarray],
    ) -> np.ndarray:
        """Eq. 4 for one user with this history. `counted` is the part of it that the item means include."""
        user_mean = ratings.mean(dtype=float) if len(ratings) else self._global_mean
        counts, sums = self.item_counts.copy(), self.item_sums.copy()
        counts[counted[0]] -= 1
        sums[counted[0]] -= counted[1]
        others = np.divide(sums, counts, out=np.full(len(counts), user_mean), where=counts > 0)[targets]

        genre_sets, set_of_item = self._genre_sets
        alike = _means_by_set(genre_sets, set_of_item[items], ratings, set_of_item[targets], user_mean)
        return ITEM_WEIGHT * others + USER_WEIGHT * alike  # eq. 4

    @cached_property
    def _global_mean(self) -> float:
        return float(self.item_sums.sum() / self.item_counts.sum())

    @cached_property
    def _genre_sets(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct sets of genres as bit masks, and each item's set. Sets are far fewer than items."""
        padded = np.pad(self.genres, ((0, 0), (0, 64 - self.genres.shape[1] % 64)))
        return np.unique(np.packbits(padded, axis=1).view(np.uint64), axis=0, return_inverse=True)


@njit(cache=True)
def _means_by_set(
    masks: np.ndarray, rated_sets: np.ndarray, ratings: np.ndarray, target_sets: np.ndarray, fallback: float
) -> np.ndarray:
    """For each target, the mean of the ratings of items that share a genre with it."""
    means = np.full(len(masks), np.nan)
    for target in target_sets:
        if np.isnan(means[target]):
            total, count = 0.0, 0
            for row in range(len(ratings)):
                shared = False
                for word in range(masks.shape[1]):
                    shared |= (masks[target, word] & masks[rated_sets[row], word]) != 0
                total += ratings[row] * shared
                count += shared
            means[target] = total / count if count else fallback
    return means[target_sets]

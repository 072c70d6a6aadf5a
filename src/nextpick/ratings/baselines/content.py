"""CB-Cosine, CB-Jaccard and CB-Ed: items whose genres are like those of the items that the user liked.

LARC's paper names only the three measures. Assumed:

- An item's score is its mean similarity to the user's latest likes. Validation picks how many, 0 being all.
- A Euclidean distance d becomes the similarity 1 / (1 + d).
- A predicted rating is the user's mean rating, weighted by each rated item's similarity to the target.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from nextpick.ratings.baselines.base import Baseline, Choice, Grid, Training
from nextpick.ratings.query import UserState


@dataclass(frozen=True)
class ContentBased(Baseline):
    genre_sets: np.ndarray  # the distinct rows of the genre matrix, which are far fewer than the items
    set_of_item: np.ndarray
    like_threshold: float
    latest_likes: int

    grid: ClassVar[Grid] = {"latest_likes": (0, 30, 10, 3, 1)}
    chosen_by = "precision"
    needs_genres = True

    @staticmethod
    @abstractmethod
    def measure(shared: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The similarity of two items that have `left` and `right` genres, `shared` of them in common."""

    @classmethod
    def trials(cls, training: Training, grid: Grid) -> Iterator[tuple[Choice, Self]]:
        sets, set_of_item = np.unique(training.facts.genres, axis=0, return_inverse=True)
        for latest in grid["latest_likes"]:
            model = cls(sets.astype(float), set_of_item, training.scale.like_threshold, latest)
            yield {"latest_likes": latest}, model

    def scores(self, user: UserState) -> np.ndarray:
        liked = user.items[user.ratings >= self.like_threshold][-self.latest_likes :]
        means = self._similarities(self.genre_sets, liked).sum(axis=1) / max(len(liked), 1)
        return means.round(9)[self.set_of_item]  # rounded, so that equal sums tie in any order

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        sets, set_of_target = np.unique(self.set_of_item[targets], return_inverse=True)
        # With nothing alike, the trace leaves the user's plain mean.
        weights = self._similarities(self.genre_sets[sets], user.items) + 1e-12
        return (weights @ user.ratings / weights.sum(axis=1))[set_of_target]

    def _similarities(self, sets: np.ndarray, items: np.ndarray) -> np.ndarray:
        others = self.genre_sets[self.set_of_item[items]]
        return self.measure(sets @ others.T, sets.sum(axis=1, keepdims=True), others.sum(axis=1))


class Cosine(ContentBased):
    @staticmethod
    def measure(shared: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return shared / np.sqrt(np.maximum(left * right, 1))


class Jaccard(ContentBased):
    @staticmethod
    def measure(shared: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return shared / np.maximum(left + right - shared, 1)


class Euclidean(ContentBased):
    @staticmethod
    def measure(shared: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.sqrt(left + right - 2 * shared))

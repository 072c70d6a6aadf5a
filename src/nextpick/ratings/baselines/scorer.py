"""What turns any baseline into lists and ratings: filters, ties, and answers where it has no opinion."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from nextpick.core.top_k import top_k
from nextpick.ratings.baselines.base import Baseline, Choice, Training
from nextpick.ratings.query import Request, UserState
from nextpick.ratings.scoring.scorers import genre_overlap, predict_in_turn

ITEM_SHRINKAGE, USER_SHRINKAGE = 2, 5  # in ratings


@dataclass(frozen=True)
class Crowd:
    """Each item's number of ratings, and its mean shrunk towards the mean of all."""

    counts: np.ndarray
    means: np.ndarray

    @classmethod
    def fit(cls, training: Training) -> Self:
        counts, sums, _, _ = training.log.item_totals(len(training.facts), 0.0)
        return cls(counts, (sums + ITEM_SHRINKAGE * sums.sum() / counts.sum()) / (counts + ITEM_SHRINKAGE))

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        """The items' means, plus the user's shrunk offset from such means."""
        offset = (user.ratings - self.means[user.items]).sum() / (len(user.items) + USER_SHRINKAGE)
        return self.means[targets] + offset

    @cached_property
    def most_rated_first(self) -> np.ndarray:
        return np.argsort(-self.counts, kind="stable").astype(np.int32)


@dataclass(frozen=True)
class BaselineScorer:
    """`chosen` holds the settings that validation picked, and `notes` the limits that the data met."""

    method: Baseline
    crowd: Crowd
    genres: np.ndarray
    chosen: Choice = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        if not len(user.items):
            return self.crowd.predict(user, targets)
        own = self.method.predict(user, targets)
        missing = np.isnan(own)
        return np.where(missing, self.crowd.predict(user, targets), own) if missing.any() else own

    def predict_online(self, user: UserState, items: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        return predict_in_turn(self.predict, user, items, ratings)

    def rank(self, user: UserState, request: Request) -> tuple[np.ndarray, np.ndarray]:
        """Ties go to the item with more ratings, and a user with no history gets the most rated items."""
        order = self.crowd.most_rated_first
        scores = self.method.scores(user) if len(user.items) else self.crowd.counts
        if scores is None:
            scores = self.predict(user, np.arange(len(order), dtype=np.int32))
        chosen = order[top_k(scores[order], request.k, request.leaves(user, len(order))[order])]
        return chosen, scores[chosen]

    def similarity(self, item: int) -> np.ndarray:
        return genre_overlap(self.genres, self.crowd.counts, item)

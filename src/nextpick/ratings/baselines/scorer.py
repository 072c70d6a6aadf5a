"""What turns any baseline into lists and ratings: filters, ties, and answers where it has no opinion."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from nextpick.core.top_k import top_k
from nextpick.ratings.automaton.learning import Automaton
from nextpick.ratings.baselines.base import Baseline, Choice, Training
from nextpick.ratings.query import Listed, Ranker, Request, UserState
from nextpick.ratings.scoring.published import genre_overlap, predict_in_turn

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

    def grown(self, n_items: int) -> Self:
        new = np.ones(n_items - len(self.counts))
        mean = np.average(self.means, weights=self.counts)
        return type(self)(np.r_[self.counts, 0 * new], np.r_[self.means, mean * new])

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        """The items' means, plus the user's shrunk offset from such means."""
        offset = (user.ratings - self.means[user.items]).sum() / (len(user.items) + USER_SHRINKAGE)
        return self.means[targets] + offset

    @cached_property
    def most_rated_first(self) -> np.ndarray:
        return np.argsort(-self.counts, kind="stable").astype(np.int32)


@dataclass(frozen=True)
class BaselineScorer(Ranker):
    """`chosen` holds the settings that validation picked, and `notes` the limits that the data met."""

    method: Baseline
    crowd: Crowd
    genres: np.ndarray
    fitted_items: int
    chosen: Choice = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def with_items(self, automaton: Automaton) -> Self:
        """The method goes on knowing only the items that it was fitted with. New ones end each list."""
        return replace(self, crowd=self.crowd.grown(len(automaton.genres)), genres=automaton.genres)

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        predicted, known = self.crowd.predict(user, targets), self._as_fitted(user)
        if len(known.items) and (is_fitted := targets < self.fitted_items).any():
            own = self.method.predict(known, targets[is_fitted])
            predicted[is_fitted] = np.where(np.isnan(own), predicted[is_fitted], own)
        return predicted

    def predict_online(self, user: UserState, items: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        return predict_in_turn(self.predict, user, items, ratings)

    def rank(self, user: UserState, request: Request) -> Listed:
        """Ties go to the item with more ratings, and a user with no history gets the most rated items."""
        order, known = self.crowd.most_rated_first, self._as_fitted(user)
        scores = self.method.scores(known) if len(known.items) else self.crowd.counts
        if scores is None:
            scores = self.predict(user, np.arange(self.fitted_items, dtype=np.int32))
        scores = np.append(scores, np.full(len(order) - len(scores), scores.min() - 1))
        chosen = order[top_k(scores[order], request.k, request.leaves(user, len(order))[order])]
        return chosen, scores[chosen]

    def similarity(self, item: int) -> np.ndarray:
        return genre_overlap(self.genres, self.crowd.counts, item)

    def _as_fitted(self, user: UserState) -> UserState:
        is_fitted = user.items < self.fitted_items
        return user._replace(items=user.items[is_fitted], ratings=user.ratings[is_fitted])

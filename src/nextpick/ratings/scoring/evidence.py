"""What other users' ratings say about a user's next items: a shortlist, and the features that order it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nextpick.core.top_k import top_k
from nextpick.ratings.data.facts import ItemFacts
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.scale import Scale
from nextpick.ratings.scoring.neighbours import Neighbours
from nextpick.ratings.scoring.predictor import FactorPredictor

# A stored re-ranker reads these features by position. Changing them needs a new format version.
SHORTLIST = 100
RECENT = 100
MEMORIES = (8, 2, 40)  # how many ratings back the history fades; the first picks the shortlist
AFFINITY, PREDICTION = 0, 1
LINKS = slice(2, 14)  # three kinds of link, each under the three memories and from recent likes alone
TRAITS = slice(14, 18)
AGE_GAP = 18  # from the age of the user's recent items
OF_THE_USER = slice(19, 24)  # the same for all items of a list
N_FEATURES = 24
POPULARITY, BASELINE, AGE, LATENESS = range(4)  # the columns of `Evidence.traits`
PREDICTION_WEIGHT = 3  # against log affinity, where no trained re-ranker applies

_RECENCY = np.exp(-np.arange(RECENT)[::-1, None] / np.array(MEMORIES)).astype(np.float32)


class Shortlist(NamedTuple):
    items: np.ndarray
    features: np.ndarray
    affinity: np.ndarray  # of every item; -inf for those excluded


@dataclass(frozen=True)
class Evidence:
    neighbours: Neighbours
    predictor: FactorPredictor
    traits: np.ndarray  # per item: log ratings, baseline, log age, how late in a history it tends to come
    like_shares: np.ndarray
    scale: Scale

    @classmethod
    def fit(cls, log: RatingLog, facts: ItemFacts, scale: Scale, seed: int) -> Self:
        counts, _, likes, positions = log.item_totals(len(facts), scale.like_threshold)
        predictor = FactorPredictor.fit(log, facts, counts, seed)
        lateness = (positions + 5 * positions.sum() / counts.sum()) / (counts + 5)
        traits = np.c_[np.log1p(counts), predictor.baselines / scale.span, facts.log_ages, lateness]
        like_shares = ((likes + 0.01) / (likes.max() + 0.01)).astype(np.float32)
        return cls(Neighbours.fit(log, counts), predictor, traits.astype(np.float32), like_shares, scale)

    def grown(self, n_items: int) -> Self:
        """A copy with room for new items. Each has no ratings or links, and is like a seldom rated item."""
        counts = np.expm1(self.traits[:, POPULARITY])
        seldom = (counts > 0) / np.maximum(counts, 1) ** 2

        def extended(rows: np.ndarray, typical: bool = True) -> np.ndarray:
            new = np.zeros((n_items - len(rows), *rows.shape[1:]), rows.dtype)
            new[:] = np.average(rows, axis=0, weights=seldom) if typical else 0
            return np.concatenate([rows, new])

        old, traits = self.predictor, extended(self.traits)
        traits[len(counts) :, POPULARITY] = 0
        return type(self)(
            Neighbours(extended(self.neighbours.items, False), extended(self.neighbours.strengths, False)),
            FactorPredictor(
                extended(old.baselines), extended(old.loadings), extended(old.noise), old.persistence
            ),
            traits,
            np.pad(self.like_shares, (0, n_items - len(counts)), constant_values=self.like_shares.min()),
            self.scale,
        )

    def shortlist(self, items: np.ndarray, ratings: np.ndarray, exclude_seen: bool = True) -> Shortlist:
        """For a user with at least one rating."""
        recent = items[-RECENT:]
        weights = np.empty((len(recent), 4), np.float32)
        weights[:, :3] = _RECENCY[-len(recent) :] / _RECENCY[-len(recent) :].sum(axis=0)
        weights[:, 3] = weights[:, 0] * (ratings[-RECENT:] >= self.scale.like_threshold)
        # A trace of popularity orders the items that nothing links to.
        affinity = self.neighbours.affinity(recent, weights[:, 0].copy()) + 1e-6 * self.like_shares
        if exclude_seen:
            affinity[items] = -np.inf
        chosen = top_k(affinity, SHORTLIST)
        features = np.empty((len(chosen), N_FEATURES), np.float32)
        if len(chosen):
            level = affinity[chosen].mean()
            links = self.neighbours.links(recent, weights, chosen).reshape(len(chosen), -1)
            usual = weights[:, 0] @ self.traits[recent]
            features[:, AFFINITY] = np.log(affinity[chosen] / level)
            features[:, PREDICTION] = self.predictor.predict(items, ratings, chosen) / self.scale.span
            features[:, LINKS] = np.log(links / level + 0.05)
            features[:, TRAITS] = self.traits[chosen]
            features[:, AGE_GAP] = np.abs(self.traits[chosen, AGE] - usual[AGE])
            liking = weights[:, 3].sum()
            features[:, OF_THE_USER] = (
                usual[POPULARITY],
                usual[BASELINE],
                np.log(level),
                np.log(len(items)),
                liking,
            )
        return Shortlist(chosen, features, affinity)

"""What other users' ratings say about a user's next items: a shortlist, and the features that order it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.ratings.data.facts import ItemFacts
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.scale import Scale
from nextpick.ratings.scoring.candidates import TRACE, Orders, Quota, pick_candidates
from nextpick.ratings.scoring.ease import Ease, ease_scores
from nextpick.ratings.scoring.neighbours import Neighbours, add_affinity, link_sums
from nextpick.ratings.scoring.predictor import FactorPredictor
from nextpick.ratings.scoring.trends import SLOW, Trends, visits

# A stored re-ranker reads these features by position. Changing them needs a new format version.
RECENT = 100
MEMORIES = (8, 2, 40)  # how many ratings back the history fades; the first picks the shortlist
AFFINITY, PREDICTION = 0, 1
LINKS = slice(2, 14)  # three kinds of link, each under the three memories and from recent likes alone
TRAITS = slice(14, 18)
AGE_GAP = 18  # from the age of the user's recent items
OF_THE_USER = slice(19, 26)  # the same for all items of a list
TRENDS = slice(26, 30)
EASE = slice(30, 32)
N_FEATURES = 32
POPULARITY, BASELINE, AGE, LATENESS = range(4)  # the columns of `Evidence.traits`
PREDICTION_WEIGHT = 3  # against log affinity, where no trained re-ranker applies

_STEPS_BACK = np.arange(RECENT)[::-1]
_RECENCY = np.exp(-_STEPS_BACK / np.array([*MEMORIES, MEMORIES[0]])[:, None]).astype(np.float32)


class Shortlists(NamedTuple):
    items: np.ndarray  # (users, places), padded with UNKNOWN
    features: np.ndarray  # (users, N_FEATURES, places)


@dataclass(frozen=True)
class Evidence:
    neighbours: Neighbours
    predictor: FactorPredictor
    ease: Ease
    trends: Trends
    traits: np.ndarray  # per item: log ratings, baseline, log age, how late in a history it tends to come
    like_shares: np.ndarray
    scale: Scale
    quota: Quota

    @classmethod
    def fit(cls, log: RatingLog, facts: ItemFacts, scale: Scale, seed: int) -> Self:
        counts, _, likes, positions = log.item_totals(len(facts), scale.like_threshold)
        predictor = FactorPredictor.fit(log, facts, counts, seed)
        lateness = (positions + 5 * positions.sum() / counts.sum()) / (counts + 5)
        traits = np.c_[np.log1p(counts), predictor.baselines / scale.span, facts.log_ages, lateness]
        return cls(
            Neighbours.fit(log, counts),
            predictor,
            Ease.fit(log, counts, seed),
            Trends.fit(log, len(facts), scale.like_threshold),
            traits.astype(np.float32),
            ((likes + 0.01) / (likes.max() + 0.01)).astype(np.float32),
            scale,
            Quota(),
        )

    def grown(self, n_items: int) -> Self:
        """A copy with room for new items. Each has no ratings or links, and is like a seldom rated item."""
        counts = np.expm1(self.traits[:, POPULARITY])
        seldom = (counts > 0) / np.maximum(counts, 1) ** 2

        def typical(rows: np.ndarray) -> np.ndarray:
            return extended(rows, np.average(rows, axis=0, weights=seldom))

        def lowest(rows: np.ndarray) -> np.ndarray:
            return extended(rows, rows.min(axis=0))

        def extended(rows: np.ndarray, new: np.ndarray) -> np.ndarray:
            return np.concatenate([rows, np.full((n_items - len(rows), *rows.shape[1:]), new, rows.dtype)])

        if n_items == len(counts):
            return self
        old, traits = self.predictor, typical(self.traits)
        traits[len(counts) :, POPULARITY] = 0
        return replace(
            self,
            neighbours=self.neighbours.grown(n_items),
            predictor=replace(
                old,
                baselines=typical(old.baselines),
                loadings=typical(old.loadings),
                noise=typical(old.noise),
            ),
            ease=self.ease.grown(n_items),
            trends=Trends(*map(lowest, self.trends)),
            traits=traits,
            like_shares=lowest(self.like_shares),
        )

    def shortlists(self, log: RatingLog, exclude_seen: bool = True) -> Shortlists:
        """For users with at least one rating each."""
        recent, weights = self._recent(log)
        seen = log.starts, log.ends if exclude_seen else log.starts, log.items
        chosen, affinity = pick_candidates(
            self.neighbours, self.like_shares, self._orders, self.quota, recent, weights[:, 0].copy(), *seen
        )
        linked = affinity[:, : self.quota.linked]
        level = np.maximum(
            linked.sum(axis=1) / np.maximum((linked > 0).sum(axis=1, dtype=np.float32), 1), 1e-30
        )
        links = link_sums(self.neighbours, recent, weights, chosen).transpose(0, 2, 1)
        usual, traits = (
            (weights[:, :1] @ self.traits.take(recent, axis=0))[:, 0],
            self.traits.take(chosen, axis=0),
        )
        ease = ease_scores(self.ease, log.starts, log.ends, log.items, chosen, MEMORIES[0])

        features = np.empty((len(chosen), N_FEATURES, chosen.shape[1]), np.float32)
        features[:, AFFINITY] = np.log(np.maximum(affinity / level[:, None] + self.quota.floor, 1e-30))
        features[:, PREDICTION] = self.predictor.predict_rows(log, chosen) / self.scale.span
        features[:, LINKS] = np.log(links / level[:, None, None] + 0.05)
        features[:, TRAITS] = traits.transpose(0, 2, 1)
        features[:, AGE_GAP] = np.abs(traits[:, :, AGE] - usual[:, AGE, None])
        of_the_user = (
            usual[:, POPULARITY],
            usual[:, BASELINE],
            np.log(level),
            np.log(log.counts),
            weights[:, 3].sum(axis=1),
            *np.log(visits(log.starts, log.ends, log.times)).T,
        )
        features[:, OF_THE_USER] = np.array(of_the_user).T[:, :, None]
        features[:, TRENDS] = self.trends.signs.take(chosen, axis=0).transpose(0, 2, 1)
        features[:, EASE] = np.log(np.maximum(ease, 0) + 0.03)
        return Shortlists(chosen, features)

    def affinity(self, log: RatingLog) -> np.ndarray:
        """Of every item, for the one user in `log`."""
        (recent, weights), affinity = self._recent(log), np.zeros(len(self.traits), np.float32)
        add_affinity(
            self.neighbours, recent[0], weights[0, 0], affinity, np.empty(len(affinity) + 1, np.uint32)
        )
        return affinity + TRACE * self.like_shares

    def _recent(self, log: RatingLog) -> tuple[np.ndarray, np.ndarray]:
        """Each user's latest items, padded in front, and their weights under each memory and as likes."""
        rows = log.ends[:, None] - 1 - _STEPS_BACK
        is_real, rows = rows >= log.starts[:, None], np.maximum(rows, 0)
        weights = _RECENCY * is_real[:, None]
        weights /= weights.sum(axis=2, keepdims=True)
        weights[:, 3] *= log.ratings[rows] >= self.scale.like_threshold
        return np.where(is_real, log.items[rows], UNKNOWN), weights

    @cached_property
    def _orders(self) -> Orders:
        return Orders.by(self.like_shares, self.trends.signs[:, SLOW])

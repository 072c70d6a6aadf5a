"""The two ways to predict ratings and fill a list: as published, and over collaborative evidence."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextpick.core.top_k import top_k
from nextpick.ratings.automaton.learning import Automaton
from nextpick.ratings.automaton.rounds import NO_ITEM, contenders, run_rounds
from nextpick.ratings.query import Request, UserState
from nextpick.ratings.scoring.evidence import PREDICTION_WEIGHT, Evidence
from nextpick.ratings.scoring.means import MeansPredictor
from nextpick.ratings.scoring.reranker import Reranker
from nextpick.ratings.scoring.tuning import tilt


@dataclass(frozen=True)
class PublishedScorer:
    """Eq. 4 and the loop of rounds. Without `steered`, items come in the order of eq. 4 alone."""

    means: MeansPredictor
    automaton: Automaton
    steered: bool
    seed: int

    def with_items(self, automaton: Automaton) -> Self:
        return replace(self, means=self.means.with_items(automaton.genres), automaton=automaton)

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        return self.means.predict(user.items, user.ratings, targets, user.fitted)

    def predict_online(self, user: UserState, items: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        return predict_in_turn(self.predict, user, items, ratings)

    def candidates(self, user: UserState, request: Request) -> tuple[np.ndarray, np.ndarray]:
        """The items that the request leaves, and their predictions."""
        items = np.flatnonzero(request.leaves(user, len(self.means.genres))).astype(np.int32)
        return items, self.predict(user, items)

    def rank(self, user: UserState, request: Request) -> tuple[np.ndarray, np.ndarray]:
        items, predictions = self.candidates(user, request)
        if not self.steered:
            places = top_k(predictions, request.k)
            return items[places], predictions[places]
        k = min(request.k, len(items))
        ranked = contenders(self.automaton, items, predictions, k)
        # Seeded by the history, so a user's list changes only when they rate.
        chances = np.random.default_rng([self.seed, zlib.crc32(user.items.tobytes())]).random((1, k, 2))
        places = run_rounds(self.automaton, user.profile, ranked, np.full(len(ranked), np.nan), chances)[0]
        chosen = ranked[places[places != NO_ITEM]]
        return chosen, predictions[np.searchsorted(items, chosen)]

    def similarity(self, item: int) -> np.ndarray:
        return genre_overlap(self.means.genres, self.means.item_counts, item)


@dataclass(frozen=True)
class CollaborativeScorer:
    """A shortlist from co-occurrence, ordered by the re-ranker plus `steering` times the automaton's tilt."""

    evidence: Evidence
    reranker: Reranker
    automaton: Automaton
    steering: float

    def with_items(self, automaton: Automaton) -> Self:
        return replace(self, evidence=self.evidence.grown(len(automaton.genres)), automaton=automaton)

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        return self.evidence.predictor.predict(user.items, user.ratings, targets)

    def predict_online(self, user: UserState, items: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        """Each of the next ratings, predicted from the history and those before it."""
        expected = self.evidence.predictor.follow(np.r_[user.items, items], np.r_[user.ratings, ratings])[1]
        return expected[len(user.items) :]

    def rank(self, user: UserState, request: Request) -> tuple[np.ndarray, np.ndarray]:
        """Filters remove items from one fixed order: the shortlist, then the rest by a plain blend."""
        k, allowed, exclude_seen = request
        if not len(user.items):
            return _best_allowed(self.evidence.like_shares, k, allowed)
        shortlist, features, affinity = self.evidence.shortlist(user.items, user.ratings, exclude_seen)
        scores = self.reranker.score(features) + self.boost(user, shortlist)
        places, top_scores = _best_allowed(scores, k, None if allowed is None else allowed[shortlist])
        if len(places) == k or not len(shortlist):
            return shortlist[places], top_scores

        floor = 0.1 * affinity[shortlist].mean()
        affinity[shortlist] = -np.inf
        rest = np.flatnonzero(affinity > -np.inf).astype(np.int32)
        rest_scores = np.log(affinity[rest] + floor) + self.boost(user, rest)
        rest_scores += PREDICTION_WEIGHT * self.predict(user, rest) / self.evidence.scale.span
        rest_scores += scores.min() - 1 - rest_scores.max(initial=-np.inf)
        more, more_scores = _best_allowed(
            rest_scores, k - len(places), None if allowed is None else allowed[rest]
        )
        return np.r_[shortlist[places], rest[more]], np.r_[top_scores, more_scores]

    def boost(self, user: UserState, items: np.ndarray) -> np.ndarray:
        """The automaton's part of these items' scores."""
        return self.steering * tilt(self.automaton, user.profile[None], items[None])[0]

    def similarity(self, item: int) -> np.ndarray:
        return self.evidence.neighbours.similarity(item)


def predict_in_turn(
    predict: Callable[[UserState, np.ndarray], np.ndarray],
    user: UserState,
    items: np.ndarray,
    ratings: np.ndarray,
) -> np.ndarray:
    """Each of the next ratings, predicted from the history and those before it."""
    items, ratings = np.r_[user.items, items], np.r_[user.ratings, ratings]
    steps = range(len(user.items), len(items))
    return np.hstack(
        [predict(user._replace(items=items[:n], ratings=ratings[:n]), items[n : n + 1]) for n in steps]
    )


def genre_overlap(genres: np.ndarray, counts: np.ndarray, item: int) -> np.ndarray:
    """The Jaccard index of each item's genres with this one's. Ties go to the item with more ratings."""
    jaccard = (genres & genres[item]).sum(axis=1) / np.maximum((genres | genres[item]).sum(axis=1), 1)
    return jaccard * (1 - 1e-6 / (1 + counts))


def _best_allowed(scores: np.ndarray, k: int, allowed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    places = top_k(scores, k, allowed)
    return places, scores[places]

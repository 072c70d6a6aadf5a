"""The paper's way to predict ratings and fill a list."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextpick.core.top_k import top_k
from nextpick.ratings.automaton.learning import Automaton
from nextpick.ratings.automaton.rounds import NO_ITEM, contenders, run_rounds
from nextpick.ratings.query import Listed, Ranker, Request, UserState
from nextpick.ratings.scoring.means import MeansPredictor


@dataclass(frozen=True)
class PublishedScorer(Ranker):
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

    def rank(self, user: UserState, request: Request) -> Listed:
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

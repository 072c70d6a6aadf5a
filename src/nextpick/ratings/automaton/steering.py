"""How a profile shapes a list: it favours its genres, holds back disliked ones, and sets the mix."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from nextpick.core.vocabulary import UNKNOWN
from nextpick.ratings.automaton.learning import Automaton, matches
from nextpick.ratings.data.log import RatingLog

TILT_WEIGHT, AVERSION_WEIGHT, MIX_WEIGHT = 0.3, 5.0, 6.5  # in the re-ranker's units, which are log odds
MATCH_FLOOR = 0.5
PAGE = 10
HEAD_START = 0.3  # each genre counts as this much shown already, which bounds the first pick's gain
LIKE_OUTWEIGHS, PATIENCE = 3, 0.1


class Steering(NamedTuple):
    """The weight of each of the three. All are 0 with the automaton off."""

    tilt: float = 0.0
    aversion: float = 0.0
    mix: float = 0.0

    @classmethod
    def usual(cls, levels: int) -> Self:
        """The mix already favours the profile's genres, so the tilt is needed only for its decades."""
        return cls(TILT_WEIGHT if levels == 2 else 0.0, AVERSION_WEIGHT, MIX_WEIGHT)

    def boost(
        self, automaton: Automaton, log: RatingLog, profiles: np.ndarray, items: np.ndarray
    ) -> np.ndarray:
        """What the first two add to the scores of each user's row of `items`."""
        boost = -self.aversion * _aversions(automaton, log.starts, log.ends, log.items, log.ratings, items)
        if self.tilt:
            boost += self.tilt * np.log(
                (matches(automaton, profiles, items) + MATCH_FLOOR) / (1 + MATCH_FLOOR)
            )
        return boost


@njit(cache=True, nogil=True)
def _aversions(
    automaton: Automaton,
    starts: np.ndarray,
    ends: np.ndarray,
    items: np.ndarray,
    ratings: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    """From 0 to 1, for an item's worst genre: its dislikes that no likes offset, against all ratings."""
    genres, found = automaton.genres, np.zeros(targets.shape, np.float32)
    for user in range(len(starts)):
        excess = np.zeros(genres.shape[1], np.float32)
        for row in range(starts[user], ends[user]):
            vote = np.float32(-LIKE_OUTWEIGHS if ratings[row] >= automaton.like_threshold else 1)
            for genre in range(len(excess)):
                excess[genre] += vote * genres[items[row], genre]
        for disliked in np.flatnonzero(excess > 0):
            aversion = excess[disliked] / (excess[disliked] + PATIENCE * (ends[user] - starts[user]))
            for place, item in enumerate(targets[user]):
                found[user, place] = max(found[user, place], aversion * genres[item, disliked])
    return found


@njit(cache=True, nogil=True)
def mixed(
    genres: np.ndarray,
    profiles: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    allowed: np.ndarray,
    weights: np.ndarray,
    k: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `k` allowed items of each row and their scores, padded with UNKNOWN and -inf.

    This is Steck's calibration (2018). Each pick has the best score plus the row's weight times its gain in
    sum(interest * log(shown)), which is greatest when the genres shown are in the profile's proportions.
    Each PAGE of picks is then put in the order of their own scores, so the likeliest come first.
    Items that are not allowed take their turn unseen, so a filter only removes items from one order.
    """
    r = genres.shape[1]
    lists, values = np.full((len(items), k), UNKNOWN, np.int32), np.full((len(items), k), -np.inf)
    shares, page, worths = np.empty((items.shape[1], r)), np.empty(PAGE, np.int64), np.empty(PAGE)
    for user in range(len(items)):
        interests, shown, weight = profiles[user, :r], np.full(r, HEAD_START), weights[user]
        bounds = np.full(items.shape[1], -np.inf)  # gains only fall, so an earlier value bounds a later one
        for place, item in enumerate(items[user]):
            if item != UNKNOWN:
                marked = genres[item].sum()
                for genre in range(r):  # an item with no genre is neutral
                    shares[place, genre] = genres[item, genre] / marked if marked else interests[genre]
                bounds[place] = scores[user, place] + weight * _gain(interests, shown, shares[place])
        filled, n_picked = 0, PAGE
        while filled < k and n_picked == PAGE:
            n_picked = 0
            while n_picked < PAGE and bounds.max() > -np.inf:
                place = int(bounds.argmax())
                value = scores[user, place] + weight * _gain(interests, shown, shares[place])
                if value < bounds[place]:
                    bounds[place] = value
                    continue
                page[n_picked], worths[n_picked], bounds[place] = place, value, -np.inf
                shown += shares[place]
                n_picked += 1
            # Places keep their values, so scores still fall with rank.
            for turn, pick in enumerate(np.argsort(-scores[user][page[:n_picked]], kind="mergesort")):
                if filled < k and allowed[user, page[pick]]:
                    lists[user, filled], values[user, filled] = items[user, page[pick]], worths[turn]
                    filled += 1
    return lists, values


@njit(inline="always")
def _gain(interests: np.ndarray, shown: np.ndarray, shares: np.ndarray) -> float:
    gain = 0.0
    for genre in range(len(shares)):
        if shares[genre]:
            gain += interests[genre] * np.log(1 + shares[genre] / shown[genre])
    return gain

"""The learning automaton: a probability vector over genres that each rating moves.

A profile is one row: `r` genre probabilities, then, with two levels, a vector over decades for each genre.
"""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from nextpick.core.errors import NextpickError
from nextpick.ratings.data.facts import ItemFacts
from nextpick.ratings.data.log import RatingLog

PULL = 0.25  # the part of an anchored reward that goes to everyone's mix


class Automaton(NamedTuple):
    """The rules that all users' automata share. `decades` is one-hot, and has no columns with one level.

    Every profile begins as `start`. The paper's is uniform. An `anchored` one is everyone's mix of genres,
    and follows `_learn_anchored`.
    """

    genres: np.ndarray
    decades: np.ndarray
    a: float
    b: float
    like_threshold: float
    start: np.ndarray
    anchored: bool

    @classmethod
    def over(
        cls,
        facts: ItemFacts,
        levels: int,
        a: float,
        b: float,
        like_threshold: float,
        mix: np.ndarray | None = None,
    ) -> Self:
        """Anchored if everyone's `mix` is given."""
        decades = np.zeros((len(facts), 0), np.uint8)
        if levels == 2:
            if np.isnan(facts.years).all():
                raise NextpickError("larc.levels=2 needs an item table with years.")
            names, codes = facts.decades
            decades = np.eye(len(names), dtype=np.uint8)[codes]
        r, d = facts.genres.shape[1], decades.shape[1]
        start = np.r_[np.ones(r) / max(r, 1) if mix is None else mix, np.ones(r * d) / max(d, 1)]
        return cls(facts.genres, decades, float(a), float(b), float(like_threshold), start, mix is not None)

    @property
    def mix(self) -> np.ndarray | None:
        return self.start[: self.genres.shape[1]] if self.anchored else None

    def with_items(self, facts: ItemFacts) -> Self:
        return self.over(
            facts, 2 if self.decades.shape[1] else 1, self.a, self.b, self.like_threshold, self.mix
        )

    def profile(self, items: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        """One user's profile after these ratings."""
        profile = self.start.copy()
        _advance(self, profile, items, ratings)
        return profile

    def trained(self, log: RatingLog) -> np.ndarray:
        """Each user's profile after their ratings in `log`."""
        profiles = np.tile(self.start, (log.n_users, 1))
        _advance_all(self, profiles, log.starts, log.ends, log.items, log.ratings)
        return profiles

    def trajectory(self, items: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        """One user's genre probabilities after each of these ratings."""
        return _trajectory(self, self.start.copy(), items, ratings)


def everyones_mix(log: RatingLog, genres: np.ndarray, like_threshold: float) -> np.ndarray:
    """The genre mix of all likes. Each genre starts with one like, so that none is impossible."""
    likes = log.item_totals(len(genres), like_threshold)[2]
    items, marked = np.nonzero(genres)
    totals = 1.0 + np.bincount(marked, likes[items] / np.bincount(items)[items], genres.shape[1])
    return totals / (totals.sum() or 1)


@njit(cache=True, inline="always")
def reinforce(p: np.ndarray, f: np.ndarray, rewarded: bool, a: float, b: float) -> None:
    """Update `p` in place for the actions marked in `f`."""
    marked = 0
    for action in range(len(p)):
        marked += f[action]
    if marked == 0 or (marked == len(p) and not rewarded):
        return
    if rewarded:
        kept, to_marked, to_others = 1 - a, a / marked, 0.0  # eq. 1
    else:
        kept, to_marked, to_others = 1 - b, 0.0, b / (len(p) - marked)  # eq. 2
    for action in range(len(p)):
        p[action] = kept * p[action] + (to_marked if f[action] else to_others)


@njit(cache=True, inline="always")
def learn(automaton: Automaton, profile: np.ndarray, item: int, rating: float) -> None:
    """Update one profile in place with one rating, by the paper's rules."""
    genres, decades, a, b, like_threshold = automaton[:5]
    r, d = genres.shape[1], decades.shape[1]
    reinforce(profile[:r], genres[item], rating >= like_threshold, a, b)
    for genre in range(r if d else 0):
        if genres[item, genre]:
            first = r + genre * d
            reinforce(profile[first : first + d], decades[item], rating >= like_threshold, a, b)


@njit(cache=True, fastmath={"reassoc", "contract"})
def _learn_anchored(automaton: Automaton, p: np.ndarray, items: np.ndarray, ratings: np.ndarray) -> None:
    """A reward pulls a little towards everyone's mix, and a penalty keeps the other genres' proportions."""
    genres, _, a, b, like_threshold, mix, _ = automaton
    for row, item in enumerate(items):
        marked, held = 0, 0.0
        for genre in range(len(p)):
            marked += genres[item, genre]
            held += genres[item, genre] * p[genre]
        if marked and ratings[row] >= like_threshold:
            to_marked = a * (1 - PULL) / marked
            for genre in range(len(p)):
                p[genre] = (1 - a) * p[genre] + to_marked * genres[item, genre] + a * PULL * mix[genre]
        elif marked and b * held < 1 - 1e-6:
            rescale = 1 / (1 - b * held)
            for genre in range(len(p)):
                p[genre] *= (1 - b * genres[item, genre]) * rescale


@njit(cache=True)
def _advance(automaton: Automaton, profile: np.ndarray, items: np.ndarray, ratings: np.ndarray) -> None:
    """Update one profile in place. The decades always follow the paper's rules."""
    r = automaton.genres.shape[1]
    interests = profile[:r].copy()
    if not automaton.anchored or len(profile) > r:
        for row in range(len(items)):
            learn(automaton, profile, items[row], ratings[row])
    if automaton.anchored:
        _learn_anchored(automaton, interests, items, ratings)
        for genre in range(r):
            profile[genre] = interests[genre]


@njit(cache=True)
def _advance_all(
    automaton: Automaton,
    profiles: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    items: np.ndarray,
    ratings: np.ndarray,
) -> None:
    for user in range(len(starts)):
        rows = slice(starts[user], ends[user])
        _advance(automaton, profiles[user], items[rows], ratings[rows])


@njit(cache=True)
def _trajectory(
    automaton: Automaton, profile: np.ndarray, items: np.ndarray, ratings: np.ndarray
) -> np.ndarray:
    path = np.empty((len(items), automaton.genres.shape[1]))
    for step in range(len(items)):
        _advance(automaton, profile, items[step : step + 1], ratings[step : step + 1])
        for genre in range(path.shape[1]):
            path[step, genre] = profile[genre]
    return path


@njit(cache=True, nogil=True, fastmath=True)
def matches(automaton: Automaton, profiles: np.ndarray, items: np.ndarray) -> np.ndarray:
    """How each profile favours its row of `items`: an item's genres' probability, over that at the start.

    It is 1 for a new user and for an item with no genre. A second level multiplies in the decade's.
    """
    genres, decades = automaton.genres, automaton.decades
    r, d = genres.shape[1], decades.shape[1]
    result = np.ones(items.shape, np.float32)
    for user in range(items.shape[0]):
        for place in range(items.shape[1]):
            item, total, usual = items[user, place], 0.0, 0.0
            decade = np.argmax(decades[item]) if d else 0
            for genre in range(r):
                within_genre = d * profiles[user, r + genre * d + decade] if d else 1.0
                total += genres[item, genre] * profiles[user, genre] * within_genre
                usual += genres[item, genre] * automaton.start[genre]
            if usual:
                result[user, place] = total / usual
    return result

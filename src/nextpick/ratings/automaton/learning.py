"""The learning automaton: a probability vector over genres that each rating moves.

A profile is one row: `r` genre probabilities, then, with two levels, a vector over decades for each genre.
"""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from nextpick.core.errors import NextpickError
from nextpick.ratings.data.facts import ItemFacts
from nextpick.ratings.data.log import RatingLog

RATES = tuple(round(0.04 * step, 2) for step in range(1, 11))


class Automaton(NamedTuple):
    """The rules that all users' automata share. `decades` is one-hot, and has no columns with one level."""

    genres: np.ndarray
    decades: np.ndarray
    a: float
    b: float
    like_threshold: float

    @classmethod
    def over(cls, facts: ItemFacts, levels: int, a: float, b: float, like_threshold: float) -> Self:
        decades = np.zeros((len(facts), 0), np.uint8)
        if levels == 2:
            if np.isnan(facts.years).all():
                raise NextpickError("larc.levels=2 needs an item table with years.")
            names, codes = facts.decades
            decades = np.eye(len(names), dtype=np.uint8)[codes]
        return cls(facts.genres, decades, float(a), float(b), float(like_threshold))

    def with_items(self, facts: ItemFacts) -> Self:
        return self.over(facts, 2 if self.decades.shape[1] else 1, self.a, self.b, self.like_threshold)

    def uniform(self, n_users: int) -> np.ndarray:
        r, d = self.genres.shape[1], self.decades.shape[1]
        return np.tile(np.r_[np.ones(r) / max(r, 1), np.ones(r * d) / max(d, 1)], (n_users, 1))

    def profile(self, items: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        """One user's profile after these ratings."""
        return self.trained(RatingLog.packed(np.array([len(items)]), items, ratings))[0]

    def trained(self, log: RatingLog) -> np.ndarray:
        """Each user's profile after their ratings in `log`."""
        profiles = self.uniform(log.n_users)
        _learn_histories(self, profiles, log.starts, log.ends, log.items, log.ratings)
        return profiles

    def trajectory(self, items: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        """One user's genre probabilities after each of these ratings."""
        return _trajectory(self, self.uniform(1)[0], items, ratings)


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
    """Update one profile in place with one rating."""
    genres, decades, a, b, like_threshold = automaton
    r, d = genres.shape[1], decades.shape[1]
    reinforce(profile[:r], genres[item], rating >= like_threshold, a, b)
    for genre in range(r if d else 0):
        if genres[item, genre]:
            first = r + genre * d
            reinforce(profile[first : first + d], decades[item], rating >= like_threshold, a, b)


@njit(cache=True)
def _learn_histories(
    automaton: Automaton,
    profiles: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    items: np.ndarray,
    ratings: np.ndarray,
) -> None:
    for user in range(len(starts)):
        for row in range(starts[user], ends[user]):
            learn(automaton, profiles[user], items[row], ratings[row])


@njit(cache=True)
def _trajectory(
    automaton: Automaton, profile: np.ndarray, items: np.ndarray, ratings: np.ndarray
) -> np.ndarray:
    path = np.empty((len(items), automaton.genres.shape[1]))
    for step in range(len(items)):
        learn(automaton, profile, items[step], ratings[step])
        for genre in range(path.shape[1]):
            path[step, genre] = profile[genre]
    return path


@njit(cache=True, fastmath=True)
def matches(automaton: Automaton, profiles: np.ndarray, items: np.ndarray) -> np.ndarray:
    """How each profile favours its row of `items`: the mean probability of an item's genres over uniform.

    It is 1 for a uniform profile and for an item with no genre. A second level multiplies in the decade's.
    """
    genres, decades = automaton.genres, automaton.decades
    r, d = genres.shape[1], decades.shape[1]
    result = np.ones(items.shape, np.float32)
    for user in range(items.shape[0]):
        for place in range(items.shape[1]):
            item, total, marked = items[user, place], 0.0, 0
            decade = np.argmax(decades[item]) if d else 0
            for genre in range(r):
                within_genre = d * profiles[user, r + genre * d + decade] if d else 1.0
                total += genres[item, genre] * profiles[user, genre] * within_genre
                marked += genres[item, genre]
            if marked:
                result[user, place] = r * total / marked
    return result

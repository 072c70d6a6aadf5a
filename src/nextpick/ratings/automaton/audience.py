"""The part of a model that changes online: who the users are, what they rated, and their profiles."""

import numpy as np
from numba import njit

from nextpick.core.vocabulary import UNKNOWN, Vocabulary
from nextpick.ratings.automaton.learning import Automaton, learn_stream
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.query import UserState

_NONE = -1
_NO_ITEMS: np.ndarray = np.zeros(0, np.int32)
_NO_RATINGS: np.ndarray = np.zeros(0, np.float32)
_NO_HISTORY = _NO_ITEMS, _NO_RATINGS


class Audience:
    """Ratings observed after fitting are appended to one stream, each linked to its user's previous one."""

    def __init__(
        self, users: Vocabulary, fitted: RatingLog, automaton: Automaton, profiles: np.ndarray
    ) -> None:
        self.users = users
        self.fitted = fitted
        self.automaton = automaton
        self._profiles = profiles
        self._uniform = automaton.uniform(1)[0]
        self._latest = np.full(len(profiles), _NONE, np.int64)
        self._n_observed = 0
        self._raters: np.ndarray = np.zeros(0, np.int32)
        self._previous: np.ndarray = np.zeros(0, np.int64)
        self._items, self._ratings = _NO_HISTORY

    @property
    def profiles(self) -> np.ndarray:
        return self._profiles[: len(self.users)]

    @property
    def observed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The users, items and ratings observed since fitting, in order."""
        n = self._n_observed
        return self._raters[:n], self._items[:n], self._ratings[:n]

    def state(self, user: int) -> UserState:
        if user == UNKNOWN:
            return UserState(_NO_ITEMS, _NO_RATINGS, _NO_HISTORY, self._uniform, user)
        history = fitted = self.fitted.of(user) if user < self.fitted.n_users else _NO_HISTORY
        if self._latest[user] != _NONE:
            rows = _chain(self._latest[user], self._previous)
            items, ratings = (
                np.append(fitted[0], self._items[rows]),
                np.append(fitted[1], self._ratings[rows]),
            )
            # An item rated again keeps only its last rating, in its new place.
            last = np.sort(len(items) - 1 - np.unique(items[::-1], return_index=True)[1])
            history = items[last], ratings[last]
        return UserState(*history, fitted, self._profiles[user], user)

    def join(self, user_id: str) -> int:
        """The user's number. A new user starts with a uniform profile."""
        if len(self.users) == len(self._profiles) and self.users.code(user_id) == UNKNOWN:
            room = len(self.users) // 4 + 16
            self._profiles = np.r_[self._profiles, self.automaton.uniform(room)]
            self._latest = np.r_[self._latest, np.full(room, _NONE)]
        return self.users.add(user_id)

    def learn(self, users: np.ndarray, items: np.ndarray, ratings: np.ndarray) -> None:
        self.remember(users, items, ratings)
        learn_stream(self.automaton, self._profiles, users, items, ratings)

    def remember(self, users: np.ndarray, items: np.ndarray, ratings: np.ndarray) -> None:
        """Add ratings to the histories alone."""
        first, end = self._n_observed, self._n_observed + len(users)
        if end > len(self._items):
            self._raters, self._items, self._ratings, self._previous = (
                np.concatenate([column[:first], np.empty(end + 1024, column.dtype)])
                for column in (self._raters, self._items, self._ratings, self._previous)
            )
        self._raters[first:end], self._items[first:end], self._ratings[first:end] = users, items, ratings
        _link(users, first, self._latest, self._previous)
        self._n_observed = end


@njit(cache=True)
def _link(users: np.ndarray, first: int, latest: np.ndarray, previous: np.ndarray) -> None:
    for offset, user in enumerate(users):
        previous[first + offset] = latest[user]
        latest[user] = first + offset


@njit(cache=True)
def _chain(row: int, previous: np.ndarray) -> np.ndarray:
    rows = []
    while row != _NONE:
        rows.append(row)
        row = previous[row]
    return np.array(rows)[::-1]

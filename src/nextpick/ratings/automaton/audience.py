"""The part of a model that changes online: who the users are, and what they rated when."""

import time
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from nextpick.core.vocabulary import UNKNOWN, Vocabulary
from nextpick.ratings.automaton.learning import Automaton
from nextpick.ratings.data.log import UNDATED, RatingLog
from nextpick.ratings.query import UserState

REMOVED = np.nan  # the rating that takes back the one before it
_NONE = -1


class Rows(NamedTuple):
    """Ratings side by side. Times are microseconds since 1970."""

    items: np.ndarray
    ratings: np.ndarray
    times: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.items[rows], self.ratings[rows], self.times[rows])


NO_ROWS = Rows(np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros(0, np.int64))


class Audience:
    """Ratings observed after fitting are appended to one stream, each linked to its user's previous one.

    Which of them stand, and the profile that they give, is worked out when a user is asked about. So the
    result does not depend on when or how often a rating arrived.

    A fitted rating with no time of its own is known to be no later than `undated_until`.
    """

    def __init__(
        self, users: Vocabulary, fitted: RatingLog, automaton: Automaton, undated_until: int = UNDATED
    ) -> None:
        self.users = users
        self.fitted = fitted
        self.automaton = automaton
        self.undated_until = undated_until
        self._latest_row = np.full(len(users), _NONE, np.int64)
        self._latest_time = np.full(len(users), undated_until, np.int64)
        if fitted.times is not None:
            active = np.flatnonzero(fitted.counts)
            self._latest_time[active] = fitted.times[fitted.ends[active] - 1]
        self._n_observed = 0
        self._stream = NO_ROWS
        self._raters: np.ndarray = np.zeros(0, np.int32)
        self._previous: np.ndarray = np.zeros(0, np.int64)

    @property
    def observed(self) -> tuple[np.ndarray, Rows]:
        """The users and their ratings since fitting, in the order of arrival."""
        return self._raters[: self._n_observed], self._stream.take(slice(self._n_observed))

    def state(self, user: int) -> UserState:
        fitted = self._fitted_rows(user)
        items, ratings, times = self.standing(user) if self._has_observed(user) else fitted
        return UserState(items, ratings, fitted[:2], self.automaton.profile(items, ratings), user, times)

    def standing(self, user: int) -> Rows:
        """The user's newest rating of each item, oldest first. Of two with one time, the first stands."""
        if not self._has_observed(user):
            return self._fitted_rows(user)
        rows = self.everything(user)
        no_later_than = np.where(rows.times == UNDATED, self.undated_until, rows.times)
        newest_first = np.argsort(~no_later_than, kind="stable")
        kept = np.sort(newest_first[np.unique(rows.items[newest_first], return_index=True)[1]])
        kept = kept[~np.isnan(rows.ratings[kept])]
        return rows.take(kept[np.argsort(rows.times[kept], kind="stable")])

    def everything(self, user: int) -> Rows:
        """All that is held of a user, replaced and removed ratings included, in the order of arrival."""
        observed = self._stream.take(_chain(self._latest_row[user], self._previous))
        return Rows(*map(np.concatenate, zip(self._fitted_rows(user), observed, strict=True)))

    def join(self, user_id: str) -> int:
        """The user's number, which is the next free one for a new user."""
        if len(self.users) == len(self._latest_row) and self.users.code(user_id) == UNKNOWN:
            room = len(self.users) // 4 + 16
            self._latest_row = np.r_[self._latest_row, np.full(room, _NONE)]
            self._latest_time = np.r_[self._latest_time, np.full(room, UNDATED)]
        return self.users.add(user_id)

    def learn(
        self, users: np.ndarray, items: ArrayLike, ratings: ArrayLike, times: np.ndarray | None
    ) -> None:
        """With no `times`, each rating is given now, and after all else that its user has rated."""
        first, end = self._n_observed, self._n_observed + len(users)
        if end > len(self._raters):
            self._raters, self._previous, *stream = (
                np.concatenate([column[:first], np.empty(end + 1024, column.dtype)])
                for column in (self._raters, self._previous, *self._stream)
            )
            self._stream = Rows(*stream)
        new = self._stream.take(slice(first, end))
        self._raters[first:end], new.items[:], new.ratings[:] = users, items, ratings
        new.times[:] = time.time_ns() // 1000 if times is None else times
        _link(users, new.times, times is None, first, self._latest_row, self._latest_time, self._previous)
        self._n_observed = end

    def only(self, kept: np.ndarray) -> Self:
        """A copy with the users of this mask, numbered afresh."""
        users = Vocabulary(compress(self.users.ids, kept))
        fitted = self.fitted.only(np.flatnonzero(kept[: self.fitted.n_users]))
        copy = type(self)(users, fitted, self.automaton, self.undated_until)
        raters, rows = self.observed
        copy.learn((kept.cumsum(dtype=np.int32) - 1)[raters[kept[raters]]], *rows.take(kept[raters]))
        return copy

    def _has_observed(self, user: int) -> bool:
        return user != UNKNOWN and self._latest_row[user] != _NONE

    def _fitted_rows(self, user: int) -> Rows:
        log = self.fitted
        if not 0 <= user < log.n_users:
            return NO_ROWS
        rows = slice(log.starts[user], log.ends[user])
        times = np.full(rows.stop - rows.start, UNDATED) if log.times is None else log.times[rows]
        return Rows(log.items[rows], log.ratings[rows], times)


@njit(cache=True)
def _link(
    users: np.ndarray,
    times: np.ndarray,
    come_last: bool,
    first: int,
    latest_row: np.ndarray,
    latest_time: np.ndarray,
    previous: np.ndarray,
) -> None:
    for offset, user in enumerate(users):
        previous[first + offset] = latest_row[user]
        latest_row[user] = first + offset
        if come_last:
            times[offset] = max(times[offset], latest_time[user] + 1)
        latest_time[user] = max(latest_time[user], times[offset])


@njit(cache=True)
def _chain(row: int, previous: np.ndarray) -> np.ndarray:
    rows = []
    while row != _NONE:
        rows.append(row)
        row = previous[row]
    return np.array(rows, np.int64)[::-1]

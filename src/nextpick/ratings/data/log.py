"""Every user's ratings in time order, as flat arrays."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numba import njit

UNDATED = int(np.iinfo(np.int64).min)  # the time of a rating that has none


@dataclass(frozen=True)
class RatingLog:
    """User `u` owns rows `starts[u]:ends[u]`. Splits and samples move those bounds and copy no rating."""

    starts: np.ndarray
    ends: np.ndarray
    items: np.ndarray
    ratings: np.ndarray
    times: np.ndarray | None = None

    @classmethod
    def packed(
        cls, counts: np.ndarray, items: np.ndarray, ratings: np.ndarray, times: np.ndarray | None = None
    ) -> Self:
        """The log whose users' rows follow each other without gaps."""
        ends = np.cumsum(counts, dtype=np.int64)
        return cls(ends - counts, ends, items, ratings, times)

    @classmethod
    def from_rows(
        cls, users: np.ndarray, items: np.ndarray, ratings: np.ndarray, times: np.ndarray | None, n_users: int
    ) -> Self:
        """Sort rows by user, then time, then given order, keeping a user's last rating of each item.

        Rows whose user is negative are left out.
        """
        return cls(*_sort_rows(users, items, ratings, times, n_users, int(items.max(initial=0)) + 1))

    @property
    def counts(self) -> np.ndarray:
        return self.ends - self.starts

    @property
    def n_users(self) -> int:
        return len(self.starts)

    def __len__(self) -> int:
        return int(self.counts.sum())

    def of(self, user: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(self.starts[user], self.ends[user])
        return self.items[rows], self.ratings[rows]

    def only(self, users: np.ndarray) -> Self:
        """These users, numbered from zero."""
        return replace(self, starts=self.starts[users], ends=self.ends[users])

    def cut(self, counts: np.ndarray) -> tuple[Self, Self]:
        """Each user's first `counts` ratings, and the rest."""
        return replace(self, ends=self.starts + counts), replace(self, starts=self.starts + counts)

    def compact(self) -> Self:
        """A copy that shares no array, and so cannot reach the rows outside its bounds."""
        times = None if self.times is None else self.column(self.times)
        return self.packed(self.counts, self.column(self.items), self.column(self.ratings), times)

    def column(self, values: np.ndarray) -> np.ndarray:
        """The entries of `values` (this log's items, ratings or times) that lie within the bounds."""
        return _gather(self.starts, self.ends, values)

    def item_totals(self, n_items: int, like_threshold: float) -> np.ndarray:
        """Per item: ratings, their sum, likes, and the sum of log(1 + position in the rater's history)."""
        return _item_totals(self.starts, self.ends, self.items, self.ratings, n_items, like_threshold)


@njit(cache=True)
def _gather(starts: np.ndarray, ends: np.ndarray, values: np.ndarray) -> np.ndarray:
    gathered = np.empty((ends - starts).sum(), values.dtype)
    filled = 0
    for user in range(len(starts)):
        for row in range(starts[user], ends[user]):
            gathered[filled] = values[row]
            filled += 1
    return gathered


@njit(cache=True)
def _item_totals(
    starts: np.ndarray, ends: np.ndarray, items: np.ndarray, ratings: np.ndarray, n_items: int, liked: float
) -> np.ndarray:
    totals = np.zeros((n_items, 4))
    for user in range(len(starts)):
        for row in range(starts[user], ends[user]):
            totals[items[row], 0] += 1
            totals[items[row], 1] += ratings[row]
            totals[items[row], 2] += ratings[row] >= liked
            totals[items[row], 3] += np.log(1.0 + row - starts[user])
    return totals.T


@njit(cache=True)
def _sort_rows(
    users: np.ndarray,
    items: np.ndarray,
    ratings: np.ndarray,
    times: np.ndarray | None,
    n_users: int,
    n_items: int,
) -> tuple:
    # A counting sort: a general one would need several times the memory at 100 million rows.
    bounds = np.zeros(n_users + 1, np.int64)
    for user in users:
        if user >= 0:
            bounds[user + 1] += 1
    bounds = np.cumsum(bounds)
    ends = bounds[:-1].copy()
    order = np.zeros(bounds[-1], np.uint32)
    for row in range(len(users)):
        if users[row] >= 0:
            order[ends[users[row]]] = row
            ends[users[row]] += 1

    starts = ends.copy()
    last_rater = np.full(n_items, -1, np.int64)
    for user in range(n_users):
        rows = order[bounds[user] : ends[user]].copy()
        if times is not None:
            rows = rows[np.argsort(times[rows], kind="mergesort")]
        for row in rows[::-1]:
            if last_rater[items[row]] != user:
                last_rater[items[row]] = user
                starts[user] -= 1
                order[starts[user]] = row
    return starts, ends, items[order], ratings[order], None if times is None else times[order]

"""Every user's ratings in time order, as flat arrays."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numba import njit

UNDATED = int(np.iinfo(np.int64).min)  # the time of a rating that has none
LEFT_OUT = -1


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
        """Sort rows by user, then time, then given order. Rows whose user is negative are left out."""
        return cls(*_sort_rows(users, items, ratings, times, n_users))

    @property
    def counts(self) -> np.ndarray:
        return self.ends - self.starts

    @property
    def n_users(self) -> int:
        return len(self.starts)

    @property
    def owners(self) -> np.ndarray:
        """The user of each entry of a `column`."""
        return np.repeat(np.arange(self.n_users), self.counts)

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

    def latest_only(self, but_for: "RatingLog | None" = None) -> Self:
        """Each user's last rating of each item, less the items that they rate in `but_for`."""
        other = self.cut(np.zeros(self.n_users, int))[0] if but_for is None else but_for
        n_items = int(max(self.items.max(initial=0), other.items.max(initial=0))) + 1
        kept, counts = _latest(
            self.starts, self.ends, self.items, other.starts, other.ends, other.items, n_items
        )
        if counts.sum() == len(self):
            return self
        times = None if self.times is None else self.times[kept]
        return self.packed(counts, self.items[kept], self.ratings[kept], times)

    def compact(self) -> Self:
        """The same ratings with no gaps, so that no row outside the bounds can be reached."""
        if len(self) == len(self.items) and np.array_equal(self.ends, self.counts.cumsum()):
            return self
        times = None if self.times is None else self.column(self.times)
        return self.packed(self.counts, self.column(self.items), self.column(self.ratings), times)

    def column(self, values: np.ndarray) -> np.ndarray:
        """The entries of `values` (this log's items, ratings or times) that lie within the bounds."""
        return _gather(self.starts, self.ends, values)

    def item_totals(self, n_items: int, like_threshold: float) -> np.ndarray:
        """Per item: ratings, their sum, likes, and the sum of log(1 + position in the rater's history)."""
        return _item_totals(self.starts, self.ends, self.items, self.ratings, n_items, like_threshold)


def places_of_most_rated(counts: np.ndarray, most_items: int) -> np.ndarray:
    """Each item's number among the `most_items` most rated ones. Others and the unrated are LEFT_OUT."""
    kept = np.argsort(-counts, kind="stable")[:most_items]
    kept = np.sort(kept[counts[kept] > 0])
    places = np.full(len(counts), LEFT_OUT, np.int32)
    places[kept] = np.arange(len(kept))
    return places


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

    if times is not None:
        for user in range(n_users):
            rows = order[bounds[user] : ends[user]]
            rows[:] = rows[np.argsort(times[rows], kind="mergesort")]
    return bounds[:-1], ends, items[order], ratings[order], None if times is None else times[order]


@njit(cache=True)
def _latest(
    starts: np.ndarray,
    ends: np.ndarray,
    items: np.ndarray,
    other_starts: np.ndarray,
    other_ends: np.ndarray,
    other_items: np.ndarray,
    n_items: int,
) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the rows to keep, and each user's number of them."""
    kept, counts = np.zeros(len(items), np.bool_), np.zeros(len(starts), np.int64)
    last_rater = np.full(n_items, -1, np.int64)
    for user in range(len(starts)):
        for row in range(other_starts[user], other_ends[user]):
            last_rater[other_items[row]] = user
        for row in range(ends[user] - 1, starts[user] - 1, -1):
            kept[row], last_rater[items[row]] = last_rater[items[row]] != user, user
            counts[user] += kept[row]
    return kept, counts

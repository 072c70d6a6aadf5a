"""A few weighted items for each request of a batch."""

from typing import NamedTuple, Self

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.prefixes import spread_ranges
from nextpick.sessions.network.kernels.common import F32, serial


class Bags(NamedTuple):
    """Request r has `items[offsets[r]:offsets[r + 1]]`."""

    offsets: np.ndarray
    items: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_ranges(cls, items: np.ndarray, first: np.ndarray, stop: np.ndarray) -> Self:
        offsets, places = spread_ranges(first, stop)
        return cls(offsets, items[places], np.ones(len(places), F32))

    @classmethod
    def of_latest(
        cls, items: np.ndarray, first: np.ndarray, stop: np.ndarray, most: int, fading: float
    ) -> Self:
        """Each range's `most` latest distinct items, latest first. The nth weighs 1 / (1 + n `fading`)."""
        return cls(*_latest(items, first, stop, most, fading))

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.offsets) - 1), self.sizes)

    def beside(self, other: "Bags") -> Self:
        order = np.argsort(np.append(self.owners, other.owners), kind="stable")
        return type(self)(
            self.offsets + other.offsets,
            np.append(self.items, other.items)[order],
            np.append(self.weights, other.weights)[order],
        )

    def padded(self) -> np.ndarray:
        """[requests, the largest size] items, padded with UNKNOWN."""
        sizes = self.sizes
        rows = np.full((len(sizes), sizes.max(initial=0)), UNKNOWN)
        rows[np.arange(rows.shape[1]) < sizes[:, None]] = self.items
        return rows


_MOST_READ = 10  # events for each item that is wanted


@serial
def _latest(items: np.ndarray, first: np.ndarray, stop: np.ndarray, most: int, fading: float) -> tuple:
    room = np.minimum(stop - first, most).sum()
    offsets, found, weights, count = (
        np.zeros(len(first) + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room, F32),
        0,
    )
    for row in range(len(first)):
        for place in range(stop[row] - 1, max(first[row], stop[row] - _MOST_READ * most) - 1, -1):
            earlier = offsets[row]
            while earlier < count and found[earlier] != items[place]:
                earlier += 1
            if earlier == count and items[place] != UNKNOWN and count - offsets[row] < most:
                found[count], weights[count] = items[place], 1 / (1 + fading * (count - offsets[row]))
                count += 1
        offsets[row + 1] = count
    return offsets, found[:count], weights[:count]


@serial
def admitted(items: np.ndarray, allowed: np.ndarray, barred: Bags) -> np.ndarray:
    """A mask of the first appearance in its row of each item that is allowed, and not barred for that row."""
    kept, closed_for = np.zeros(items.shape, np.bool_), np.zeros(len(allowed), np.int32)
    for row in range(len(items)):
        for item in barred.items[barred.offsets[row] : barred.offsets[row + 1]]:
            if item != UNKNOWN:
                closed_for[item] = row + 1
        for place, item in enumerate(items[row]):
            if item != UNKNOWN and allowed[item] and closed_for[item] != row + 1:
                kept[row, place], closed_for[item] = True, row + 1
    return kept


def packed(items: np.ndarray, kept: np.ndarray, padding: float = UNKNOWN) -> np.ndarray:
    """Each row's kept entries, moved to its start."""
    sizes = kept.sum(axis=1)
    rows = np.full((len(items), max(sizes.max(initial=0), 1)), padding, items.dtype)
    rows[np.arange(rows.shape[1]) < sizes[:, None]] = items[kept]
    return rows


def taken(rows: np.ndarray, places: np.ndarray, padding: float = UNKNOWN) -> np.ndarray:
    """Each row's entries at its `places`, with `padding` where a place is UNKNOWN."""
    return np.take_along_axis(np.hstack([rows, np.full((len(rows), 1), padding, rows.dtype)]), places, 1)

"""A few weighted items for each request of a batch."""

from typing import NamedTuple, Self

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.prefixes import spread_ranges
from nextpick.sessions.network.kernels.common import F32, inline, serial
from nextpick.sessions.ranking.scratch import scratch


class Bags(NamedTuple):
    """Request r has `items[offsets[r]:offsets[r + 1]]`."""

    offsets: np.ndarray
    items: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_ranges(cls, items: np.ndarray, first: np.ndarray, stop: np.ndarray) -> Self:
        offsets, places = spread_ranges(first, stop)
        weights = np.empty(len(places), F32)
        weights.fill(1)
        return cls(offsets, items[places], weights)

    @classmethod
    def of_latest(
        cls, items: np.ndarray, first: np.ndarray, stop: np.ndarray, most: int, fading: float
    ) -> Self:
        """Each range's `most` latest distinct items, latest first. The nth weighs 1 / (1 + n `fading`)."""
        return cls(*_latest(items, first, stop, most, fading))

    @property
    def sizes(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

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
        return _padded(self.offsets, self.items)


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
def _padded(offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
    width = 0
    for row in range(len(offsets) - 1):
        width = max(width, offsets[row + 1] - offsets[row])
    rows = np.empty((len(offsets) - 1, width), np.int64)
    for row in range(len(rows)):
        for place in range(width):
            entry = offsets[row] + place
            rows[row, place] = items[entry] if entry < offsets[row + 1] else UNKNOWN
    return rows


def admitted(items: np.ndarray, allowed: np.ndarray, barred: Bags) -> np.ndarray:
    """A mask of the first appearance in its row of each item that is allowed, and not barred for that row."""
    return _admit(items, allowed, barred.offsets, barred.items, items.shape[1], scratch(len(allowed)))[0]


def first_admitted(items: np.ndarray, allowed: np.ndarray, barred: Bags, most: int) -> np.ndarray:
    """Each row's first `most` admitted items, moved to its start. One row of `items` may serve for all."""
    return _admit(items, allowed, barred.offsets, barred.items, most, scratch(len(allowed)))[1]


@serial
def _admit(
    items: np.ndarray,
    allowed: np.ndarray,
    offsets: np.ndarray,
    barred: np.ndarray,
    most: int,
    closed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    rows, is_cut, width = len(offsets) - 1, most < items.shape[1], 1
    kept = np.zeros((rows, 0 if is_cut else items.shape[1]), np.bool_)
    found = np.full((rows, max(min(most, items.shape[1]), 1)), UNKNOWN)
    for row in range(rows):
        mark(barred[offsets[row] : offsets[row + 1]], closed, 1)
        count = 0
        for place, item in enumerate(items[min(row, len(items) - 1)]):
            if count == most:
                break
            if item != UNKNOWN and allowed[item] and not closed[item]:
                found[row, count], closed[item], count = item, 1, count + 1
                if not is_cut:
                    kept[row, place] = True
        mark(barred[offsets[row] : offsets[row + 1]], closed, 0)
        mark(found[row, :count], closed, 0)
        width = max(width, count)
    return kept, found[:, :width].copy()


@inline
def mark(items: np.ndarray, table: np.ndarray, value: int) -> None:
    for item in items:
        if item != UNKNOWN:
            table[item] = value


def taken(rows: np.ndarray, places: np.ndarray, padding: float = UNKNOWN) -> np.ndarray:
    """Each row's entries at its `places`, with `padding` where a place is UNKNOWN."""
    if rows.shape[1] == 0:
        return np.full(places.shape, padding, rows.dtype)
    entries = rows[np.arange(len(rows))[:, None], places]
    entries[places == UNKNOWN] = padding
    return entries

"""Which items are rated shortly after and shortly before each item, kept as a short list per item."""

import heapq
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from nextpick.ratings.data.log import RatingLog

NEIGHBOURS = 250
WINDOW = 60
WIDE_DECAY, CLOSE_DECAY = 20.0, 4.0  # in ratings
AFTER, BEFORE, CLOSE = range(3)
BEFORE_WEIGHT = 0.3


@dataclass(frozen=True)
class Neighbours:
    """`strengths[i, n]` holds the AFTER, BEFORE and CLOSE links from item i to `items[i, n]`, or zeros."""

    items: np.ndarray
    strengths: np.ndarray

    @classmethod
    def fit(cls, log: RatingLog, counts: np.ndarray) -> Self:
        gaps = np.arange(WINDOW + 1)
        decays = np.exp(-gaps / np.array([[WIDE_DECAY], [CLOSE_DECAY]])).astype(np.float32)
        occurrences = _occurrences(log.starts, log.ends, log.items, counts.astype(np.int64))
        # Damping by popularity keeps best-sellers from being every item's neighbours.
        items, strengths = _strongest_links(log.items, *occurrences, decays, (counts + 10) ** -0.4)
        strengths *= ((counts + 10) ** -0.7).astype(np.float32)[:, None, None]
        return cls(items, strengths)

    def similarity(self, item: int) -> np.ndarray:
        """How strongly every item is linked to this one, in either direction."""
        both_ways = self.strengths[item, :, AFTER] + self.strengths[item, :, BEFORE]
        return np.bincount(self.items[item], both_ways, len(self.items))

    def affinity(self, history: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For every item, the weighted sum of the links that lead to it from `history`."""
        return _affinity(self.items, self.strengths, history, weights)

    def links(self, history: np.ndarray, weights: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Like `affinity`, by kind of link and for each column of `weights`: (targets, 3, columns)."""
        return _links(self.items, self.strengths, history, weights, targets)


@njit(cache=True)
def _occurrences(
    starts: np.ndarray, ends: np.ndarray, items: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log's rows grouped by item, each with how far the window reaches before and after it."""
    filled = np.cumsum(counts) - counts
    rows, reach = np.empty(counts.sum(), np.uint32), np.empty((counts.sum(), 2), np.uint8)
    for user in range(len(starts)):
        for row in range(starts[user], ends[user]):
            place = filled[items[row]]
            rows[place] = row
            reach[place, 0], reach[place, 1] = (
                min(row - starts[user], WINDOW),
                min(ends[user] - row - 1, WINDOW),
            )
            filled[items[row]] += 1
    return filled, rows, reach


@njit(cache=True)
def _strongest_links(
    items: np.ndarray,
    group_ends: np.ndarray,
    rows: np.ndarray,
    reach: np.ndarray,
    decays: np.ndarray,
    damping: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Sum one item's links at a time, so that memory grows with the items and not with their square."""
    n_items = len(group_ends)
    width = min(NEIGHBOURS, n_items)
    neighbours, strengths = np.zeros((n_items, width), np.int32), np.zeros((n_items, width, 3), np.float32)
    sums = np.zeros((n_items, 3), np.float32)
    met, n_met = np.empty(n_items + 1, np.int64), 0
    for item in range(n_items):
        for place in range(group_ends[item - 1] if item else 0, group_ends[item]):
            for side, kind, direction in ((0, BEFORE, -1), (1, AFTER, 1)):
                for gap in range(1, reach[place, side] + 1):
                    # Unsigned indexes skip the test for negative ones, and no branch guards `met`.
                    linked = np.uint32(items[np.uint32(rows[place] + direction * gap)])
                    met[np.uint32(n_met)] = linked
                    n_met += sums[linked, CLOSE] == 0
                    sums[linked, kind] += decays[0, gap]
                    sums[linked, CLOSE] += decays[1, gap]

        strongest = [(-1.0, 0)] * width  # a heap, because sorting every link costs more than counting them
        for other in met[:n_met]:
            strength = (sums[other, AFTER] + BEFORE_WEIGHT * sums[other, BEFORE]) * damping[other]
            if strength > strongest[0][0]:
                heapq.heapreplace(strongest, (strength, other))
        for slot, (strength, other) in enumerate(strongest):
            neighbours[item, slot] = other
            for kind in range(3 if strength > 0 else 0):
                strengths[item, slot, kind] = sums[other, kind] * damping[other]
        for other in met[:n_met]:
            sums[other, AFTER] = sums[other, BEFORE] = sums[other, CLOSE] = 0
        n_met = 0
    return neighbours, strengths


@njit(cache=True, fastmath=True)
def _affinity(
    neighbours: np.ndarray, strengths: np.ndarray, history: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    affinity = np.zeros(len(neighbours), np.float32)
    for step, item in enumerate(history):
        for n in range(neighbours.shape[1]):
            strength = strengths[item, n, AFTER] + BEFORE_WEIGHT * strengths[item, n, BEFORE]
            affinity[neighbours[item, n]] += weights[step] * strength
    return affinity


@njit(cache=True, fastmath=True)
def _links(
    neighbours: np.ndarray,
    strengths: np.ndarray,
    history: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    places = np.full(len(neighbours), -1, np.int32)
    for place, target in enumerate(targets):
        places[target] = place
    links = np.zeros((len(targets), 3, weights.shape[1]), np.float32)
    for step, item in enumerate(history):
        for n in range(neighbours.shape[1]):
            place = places[neighbours[item, n]]
            if place >= 0:
                for kind in range(3):
                    for column in range(weights.shape[1]):
                        links[place, kind, column] += strengths[item, n, kind] * weights[step, column]
    return links

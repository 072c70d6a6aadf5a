"""Which items are rated shortly after and shortly before each item, kept as a short list per item."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from nextpick.core.top_k import fill_top
from nextpick.core.vocabulary import UNKNOWN
from nextpick.ratings.data.log import RatingLog

NEIGHBOURS = 250
MOST_LINKS = 30_000_000  # beyond this, the least rated items keep fewer neighbours
WINDOW = 60
WIDE_DECAY, CLOSE_DECAY = 20.0, 4.0  # in ratings
AFTER, BEFORE, CLOSE = range(3)
BEFORE_WEIGHT = np.float32(0.3)


class Neighbours(NamedTuple):
    """Item i owns entries `offsets[i]:offsets[i + 1]`: other items, and its three kinds of link to each."""

    offsets: np.ndarray
    items: np.ndarray
    strengths: np.ndarray

    @classmethod
    def fit(cls, log: RatingLog, counts: np.ndarray) -> Self:
        gaps = np.arange(WINDOW + 1)
        decays = np.exp(-gaps / np.array([[WIDE_DECAY], [CLOSE_DECAY]])).astype(np.float32)
        counts = counts.astype(np.int64)
        occurrences = _occurrences(log.starts, log.ends, log.items, counts)
        # Damping by popularity keeps best-sellers from being every item's neighbours.
        damping = ((counts + 10.0) ** np.array([[-0.7], [-0.4]])).astype(np.float32)
        return cls(*_strongest_links(log.items, *occurrences, decays, damping, _widths(counts)))

    def grown(self, n_items: int) -> Self:
        return self._replace(offsets=np.pad(self.offsets, (0, n_items + 1 - len(self.offsets)), "edge"))

    def similarity(self, item: int) -> np.ndarray:
        """How strongly every item is linked to this one, in either direction."""
        own = slice(*self.offsets[item : item + 2])
        both_ways = self.strengths[own, AFTER] + self.strengths[own, BEFORE]
        return np.bincount(self.items[own], both_ways, len(self.offsets) - 1).astype(float)


def _widths(counts: np.ndarray) -> np.ndarray:
    """The most neighbours that each item may keep."""
    per_rating = 2 * WINDOW
    while np.minimum(per_rating * counts, NEIGHBOURS).sum() > MOST_LINKS and per_rating > 1:
        per_rating = 3 * per_rating // 4
    return np.minimum(per_rating * counts, NEIGHBOURS)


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
    widths: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sum one item's links at a time, so that memory grows with the items and not with their square."""
    n_items = len(group_ends)
    offsets = np.zeros(n_items + 1, np.int64)
    neighbours, strengths = np.empty(widths.sum(), np.int32), np.empty((widths.sum(), 3), np.float32)
    sums, blends = np.zeros((n_items, 3), np.float32), np.empty(n_items, np.float32)
    met, best = np.empty(n_items + 1, np.uint32), np.empty(NEIGHBOURS, np.int32)
    for item in range(n_items):
        n_met = 0
        for place in range(group_ends[item - 1] if item else 0, group_ends[item]):
            for side, kind, direction in ((0, BEFORE, -1), (1, AFTER, 1)):
                for gap in range(1, reach[place, side] + 1):
                    # Unsigned indexes skip the test for negative ones, and no branch guards `met`.
                    linked = np.uint32(items[np.uint32(rows[place] + direction * gap)])
                    met[np.uint32(n_met)] = linked
                    n_met += sums[linked, CLOSE] == 0
                    sums[linked, kind] += decays[0, gap]
                    sums[linked, CLOSE] += decays[1, gap]

        for slot, other in enumerate(met[:n_met]):
            blends[slot] = (sums[other, AFTER] + BEFORE_WEIGHT * sums[other, BEFORE]) * damping[1, other]
        kept = fill_top(blends[:n_met], best[: widths[item]])
        offsets[item + 1] = offsets[item] + kept
        for slot in range(kept):
            other = neighbours[offsets[item] + slot] = met[best[slot]]
            for kind in range(3):
                strengths[offsets[item] + slot, kind] = (
                    sums[other, kind] * damping[0, item] * damping[1, other]
                )
        for other in met[:n_met]:
            sums[other, AFTER] = sums[other, BEFORE] = sums[other, CLOSE] = 0
    return offsets, neighbours[: offsets[-1]], strengths[: offsets[-1]]


@njit(cache=True, nogil=True, fastmath={"contract"})
def add_affinity(
    links: Neighbours, history: np.ndarray, weights: np.ndarray, affinity: np.ndarray, met: np.ndarray
) -> int:
    """Add up the weighted links that lead from `history`, in which UNKNOWN is padding.

    `affinity` starts as zeros. The items that it reaches are listed in `met`, and their count is returned.
    """
    offsets, items, strengths = links
    n_met = 0
    for step, item in enumerate(history):
        if item != UNKNOWN:
            weight = weights[step]
            for entry in range(np.uint64(offsets[item]), np.uint64(offsets[item + 1])):
                other = met[np.uint32(n_met)] = np.uint32(items[entry])
                n_met += affinity[other] == 0
                affinity[other] += weight * (
                    strengths[entry, AFTER] + BEFORE_WEIGHT * strengths[entry, BEFORE]
                )
    return n_met


@njit(cache=True, nogil=True, fastmath={"contract"})
def link_sums(
    links: Neighbours, histories: np.ndarray, weights: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """(users, targets, 3 * 4): links to each user's targets, by kind and for each of 4 rows of weights."""
    offsets, items, strengths = links
    sums = np.zeros((*targets.shape, 12), np.float32)
    places = np.zeros(len(offsets), np.uint8)  # counted from 1. The spare last entry takes the padding
    hits = np.empty(NEIGHBOURS + 1, np.uint64)
    for user in range(len(targets)):
        for place, target in enumerate(targets[user]):
            places[target] = place + 1
        for step, item in enumerate(histories[user]):
            if item == UNKNOWN:
                continue
            n_hits = 0  # listed first, as a branch on each link would often be mispredicted
            for entry in range(np.uint64(offsets[item]), np.uint64(offsets[item + 1])):
                hits[np.uint32(n_hits)] = entry
                n_hits += places[np.uint32(items[entry])] > 0
            own = (
                weights[user, 0, step],
                weights[user, 1, step],
                weights[user, 2, step],
                weights[user, 3, step],
            )
            for entry in hits[:n_hits]:
                slot = np.uint32(places[np.uint32(items[entry])] - 1)
                for kind in range(3):
                    strength = strengths[entry, kind]
                    for row in range(4):
                        sums[user, slot, 4 * kind + row] += strength * own[row]
        for target in targets[user]:
            places[target] = 0
    return sums

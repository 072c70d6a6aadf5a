"""What goes with what: each item's strongest links, and their sum over the items of a request."""

import numpy as np
from scipy import linalg, sparse

from nextpick.core.top_k import fill_top
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.network.kernels.common import F32, inline, serial
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.scratch import scratch

_LINKS = 200  # kept for each item
_SETS_READ, _LARGEST_SET = 2_000, 400
_FEWEST_SETS = 12
_EASE_ITEMS, _EASE_SETS, _EASE_PENALTY = 3_000, 5, 4.0


def as_bags(matrix: sparse.csr_array) -> Bags:
    return Bags(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(F32))


def memberships(sets: np.ndarray, items: np.ndarray, item_count: int) -> sparse.csr_array:
    """[sets, items], with 1 where a set holds an item. Single items and huge sets are left out."""
    held = sparse.csr_array((np.ones(len(items), F32), (sets, items)), (sets.max(initial=0) + 1, item_count))
    sizes = np.diff(held.indptr)
    return held[(sizes > 1) & (sizes <= _LARGEST_SET)].sign()


def cosine_links(held: sparse.csr_array) -> sparse.csr_array:
    """The cosine between the sets that hold each of two items. A large set says less of each pair.

    An item counts as being in at least `_FEWEST_SETS`, so that being very rare strengthens no link.
    """
    count, weights = held.shape[1], np.diff(held.indptr).astype(F32) ** -0.5
    by_item = held.multiply(weights[:, None]).T.tocsr()
    scales = by_item.sum(axis=1).clip(min=_FEWEST_SETS * weights.mean() if len(weights) else 1) ** -0.5
    sets = Bags.of_ranges(
        np.arange(by_item.nnz),
        np.maximum(by_item.indptr[:-1], by_item.indptr[1:] - _SETS_READ),
        by_item.indptr[1:],
    )
    sets = Bags(
        sets.offsets,
        by_item.indices[sets.items].astype(np.int32),
        (by_item.data[sets.items] * scales[sets.owners]).astype(F32),
    )
    itself = Bags.of_ranges(np.arange(count, dtype=np.int32), np.arange(count), np.arange(count) + 1)
    best = strongest(
        sets,
        as_bags(held.multiply(scales).tocsr()),
        _LINKS,
        np.ones(count, bool),
        itself,
    )
    return sparse.csr_array((best.weights, best.items, best.offsets), (count, count))


def ease_links(held: sparse.csr_array) -> sparse.csr_array:
    """Steck's EASE, a ridge regression of each item on all the others, among the most frequent items."""
    counts = held.sum(axis=0)
    chosen = np.argsort(-counts, kind="stable")[: min(_EASE_ITEMS, (counts >= _EASE_SETS).sum())]
    if len(chosen) < 2:
        return sparse.csr_array((len(counts), len(counts)), dtype=F32)
    part = held[:, chosen]
    gram = (part.T @ part).toarray()
    gram[np.diag_indices_from(gram)] += _EASE_PENALTY * counts[chosen].mean()
    inverse = linalg.inv(gram, overwrite_a=True, check_finite=False)
    weights = inverse / -np.diag(inverse)
    np.fill_diagonal(weights, 0)
    kept = np.argpartition(-np.abs(weights), min(_LINKS, len(chosen)) - 1, axis=1)[:, :_LINKS]
    places = np.repeat(chosen, kept.shape[1]), chosen[kept].ravel()
    return sparse.csr_array(
        (np.take_along_axis(weights, kept, 1).ravel(), places), (len(counts), len(counts))
    )


def strongest(bags: Bags, links: Bags, most: int, allowed: np.ndarray, barred: Bags) -> Bags:
    """For each bag, the `most` open items with the largest sums of links from its items, if above zero."""
    return Bags(
        *_strongest(*bags, *links, most, allowed, barred.offsets, barred.items, scratch(len(allowed)))
    )


@serial
def _strongest(
    bag_offsets: np.ndarray,
    bag_items: np.ndarray,
    bag_weights: np.ndarray,
    link_offsets: np.ndarray,
    link_items: np.ndarray,
    link_weights: np.ndarray,
    most: int,
    allowed: np.ndarray,
    barred_offsets: np.ndarray,
    barred: np.ndarray,
    slots: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, room, widest = len(bag_offsets) - 1, 0, 0
    for row in range(rows):
        reach = 0
        for origin in bag_items[bag_offsets[row] : bag_offsets[row + 1]]:
            reach += link_offsets[origin + 1] - link_offsets[origin]
        room, widest = room + min(reach, most), max(widest, min(reach, len(allowed)))
    offsets, items, sums = np.zeros(rows + 1, np.int64), np.empty(room, np.int32), np.empty(room, F32)
    met, totals, places = np.empty(widest, np.int32), np.empty(widest, F32), np.empty(most, np.int32)
    for row in range(rows):
        count = 0
        for entry in range(bag_offsets[row], bag_offsets[row + 1]):
            for link in range(link_offsets[bag_items[entry]], link_offsets[bag_items[entry] + 1]):
                item = link_items[link]
                if slots[item] == 0:
                    met[count], totals[count], slots[item], count = item, 0, count + 1, count + 1
                totals[slots[item] - 1] += bag_weights[entry] * link_weights[link]
        for item in barred[barred_offsets[row] : barred_offsets[row + 1]]:
            if item != UNKNOWN and slots[item]:
                totals[slots[item] - 1] = 0
        for place, item in enumerate(met[:count]):
            slots[item] = 0
            if not (allowed[item] and totals[place] > 0):
                totals[place] = -np.inf
        offsets[row + 1] = offsets[row]
        for place in places[: fill_top(totals[:count], places)]:
            items[offsets[row + 1]], sums[offsets[row + 1]] = met[place], totals[place]
            offsets[row + 1] += 1
    return offsets, items[: offsets[-1]], sums[: offsets[-1]]


@inline
def give_slots(candidates: np.ndarray, slots: np.ndarray) -> None:
    """Number the candidates from 1. Slot 0 soaks up every other item."""
    for place, item in enumerate(candidates):
        if item != UNKNOWN:
            slots[item] = place + 1


def link_strengths(bags: Bags, links: Bags, candidates: np.ndarray, item_count: int) -> tuple:
    """Each [bags, candidates]: the weighted sum of links from the bag, the largest, and its origin."""
    return _link_strengths(bags, links, candidates, scratch(item_count))


@serial
def _link_strengths(bags: Bags, links: Bags, candidates: np.ndarray, slots: np.ndarray) -> tuple:
    shape = len(candidates), candidates.shape[1] + 1
    sums, peaks, origins = np.zeros(shape, F32), np.zeros(shape, F32), np.full(shape, UNKNOWN, np.int32)
    for row in range(len(candidates)):
        give_slots(candidates[row], slots)
        for entry in range(bags.offsets[row], bags.offsets[row + 1]):
            origin = bags.items[entry]
            for link in range(links.offsets[origin], links.offsets[origin + 1]):
                slot = slots[links.items[link]]
                if slot:
                    strength = bags.weights[entry] * links.weights[link]
                    sums[row, slot] += strength
                    if strength > peaks[row, slot]:
                        peaks[row, slot], origins[row, slot] = strength, origin
        for item in candidates[row]:
            slots[item] = 0
    return sums[:, 1:], peaks[:, 1:], origins[:, 1:]

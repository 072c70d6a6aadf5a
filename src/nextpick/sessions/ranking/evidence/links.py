"""What goes with what: each item's strongest links, and their sum over the items of a request."""

import numpy as np
from scipy import linalg, sparse

from nextpick.core.top_k import fill_top
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.network.kernels.common import F32, inline, serial
from nextpick.sessions.ranking.bags import Bags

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


@serial
def strongest(bags: Bags, links: Bags, most: int, allowed: np.ndarray, barred: Bags) -> Bags:
    """For each bag, the `most` open items with the largest sums of links from its items, if above zero."""
    rows = len(bags.offsets) - 1
    offsets, items, sums = np.zeros(rows + 1, np.int64), [np.int32(0)][:0], [F32(0)][:0]
    totals, met_by = np.zeros(len(allowed), F32), np.zeros(len(allowed), np.int32)
    met, scores, places = (
        np.empty(len(allowed), np.int32),
        np.empty(len(allowed), F32),
        np.empty(most, np.int32),
    )
    for row in range(rows):
        count = 0
        for entry in range(bags.offsets[row], bags.offsets[row + 1]):
            for link in range(links.offsets[bags.items[entry]], links.offsets[bags.items[entry] + 1]):
                item = links.items[link]
                if met_by[item] != row + 1:
                    met_by[item], met[count], totals[item] = row + 1, item, 0
                    count += 1
                totals[item] += bags.weights[entry] * links.weights[link]
        for item in barred.items[barred.offsets[row] : barred.offsets[row + 1]]:
            if item != UNKNOWN:
                totals[item] = 0
        for place, item in enumerate(met[:count]):
            scores[place] = totals[item] if allowed[item] and totals[item] > 0 else -np.inf
        for place in places[: fill_top(scores[:count], places)]:
            items.append(met[place])
            sums.append(scores[place])
        offsets[row + 1] = len(items)
    return Bags(offsets, np.array(items), np.array(sums))


@inline
def give_slots(candidates: np.ndarray, slots: np.ndarray) -> None:
    """Number the candidates from 1. Slot 0 soaks up every other item."""
    for place, item in enumerate(candidates):
        if item != UNKNOWN:
            slots[item] = place + 1


@serial
def link_strengths(bags: Bags, links: Bags, candidates: np.ndarray, item_count: int) -> tuple:
    """Each [bags, candidates]: the weighted sum of links from the bag, the largest, and its origin."""
    shape, slots = (len(candidates), candidates.shape[1] + 1), np.zeros(item_count, np.int32)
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

"""Each session's own items and its best others, from rough scores for the whole catalogue."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from nextpick.sessions.network.intent import Intent
from nextpick.sessions.network.kernels.common import F32, inline, parallel, use_threads
from nextpick.sessions.ranking.bags import Bags

_BARRED = -(2**30)
_LIMIT, _RESOLUTION = 1e9, 1024  # scores become integers, whose maxima vectorise
_BLOCK = 32
_MOST_SCORES = 1 << 22  # at once, so that they stay in the cache


class Shortlister:
    """Where the interest term `is_bounded`, by cosine scores or by being off, a linear guess is close."""

    def __init__(self, table: Tensor, is_bounded: bool, low_precision: bool) -> None:
        self._table, self._is_bounded = table, is_bounded
        # Without this instruction, torch multiplies int8 more slowly than float32.
        if low_precision and torch.cpu.get_capabilities().get("avx512_vnni"):
            self._table = (table * (127 / table.abs().max())).round_().to(torch.int8)

    def picks(self, intent: Intent, size: int, allowed: np.ndarray, barred: Bags) -> Tensor:
        """[graphs, graphs.width + size] item numbers: own items, then the others in no order. -1 is none.

        Items outside `allowed`, and those in a graph's bag in `barred`, are left out.
        """
        graphs, table = intent.graphs, self._table
        own, offsets = graphs.items.numpy(), graphs.offsets.numpy()
        picks = np.full((len(offsets) - 1, graphs.width + size), -1)
        clicks, first, stop = barred.items, barred.offsets[:-1], barred.offsets[1:]
        queries = intent.linear_query() if self._is_bounded else None
        step = len(picks) if queries is None else max(_MOST_SCORES // len(table), 4)
        for start in range(0, len(picks), step):
            rough = (
                intent.all_scores(table, graphs.items)
                if queries is None
                else self._products(queries[start : start + step])
            )
            resolution = F32(_RESOLUTION if rough.is_floating_point() else 1)
            _shortlist(
                rough.numpy(), resolution, own, offsets[start:], graphs.width,
                allowed, clicks, first[start:], stop[start:], picks[start:], use_threads(len(picks)),
            )  # fmt: skip
        return torch.from_numpy(picks)

    def _products(self, queries: Tensor) -> Tensor:
        is_float = self._table.is_floating_point()
        # numpy asks for huge pages. With torch's own memory, page faults take longer than the product.
        out = torch.from_numpy(np.empty((len(queries), len(self._table)), F32 if is_float else np.int32))
        if is_float:
            return torch.mm(queries, self._table.T, out=out)
        scaled = queries * (127 / queries.abs().amax(dim=1, keepdim=True))
        return torch._int_mm(scaled.round_().to(torch.int8), self._table.T, out=out)


@inline
def _count_from(keys: np.ndarray, threshold: np.int32) -> np.int32:
    count = np.int32(0)
    for index in range(len(keys)):
        count += np.int32(keys[index] >= threshold)
    return count


@inline
def _kth_largest(keys: np.ndarray, k: int) -> np.int32:
    """By bisection, which vectorises. With under k keys that are not barred, a bound below them all."""
    low, high = _BARRED + 1, -_BARRED
    while high - low > 1:
        middle = (low + high) // 2
        if _count_from(keys, np.int32(middle)) >= k:
            low = middle
        else:
            high = middle
    return np.int32(low)


@inline
def _take_best(keys: np.ndarray, found: np.ndarray, picks: np.ndarray) -> None:
    # The k-th largest of a few groups' maxima is a floor that few keys reach.
    lanes = np.full(4 * len(picks), _BARRED, np.int32)
    for start in range(0, len(keys), len(lanes)):
        group = keys[start : start + len(lanes)]
        for lane in range(len(group)):
            lanes[lane] = max(lanes[lane], group[lane])
    floor, count = _kth_largest(lanes, len(picks)), 0
    for start in range(0, len(keys), _BLOCK):
        block = keys[start : start + _BLOCK]
        if _count_from(block, floor):
            for place in range(len(block)):
                found[count] = start + place
                count += block[place] >= floor
    kept = np.empty(count, np.int32)
    for index in range(count):
        kept[index] = keys[found[index]]
    floor, taken = _kth_largest(kept, len(picks)), 0
    ties = len(picks) - _count_from(kept, np.int32(floor + 1))
    for index in range(count):
        if kept[index] > floor or (kept[index] == floor and ties > 0):
            ties -= kept[index] == floor
            picks[taken] = found[index]
            taken += 1


@parallel
def _shortlist(
    rough: np.ndarray,
    resolution: np.float32,
    own: np.ndarray,
    offsets: np.ndarray,
    width: int,
    allowed: np.ndarray,
    clicks: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    picks: np.ndarray,
    threads: int,
) -> None:
    for thread in prange(threads):
        keys, found = np.empty(len(allowed), np.int32), np.empty(len(allowed) + 1, np.int32)
        for g in range(np.int64(thread), len(rough), threads):
            row = rough[g]
            for item in range(len(keys)):
                score = F32(row[item]) * resolution
                score = score if score > F32(-_LIMIT) else F32(-_LIMIT)  # NaN too
                score = score if score < F32(_LIMIT) else F32(_LIMIT)
                keys[item] = np.int32(score) if allowed[item] else np.int32(_BARRED)
            for item in clicks[first[g] : stop[g]]:
                if item >= 0:
                    keys[item] = _BARRED
            for place, item in enumerate(own[offsets[g] : offsets[g + 1]]):
                if keys[item] != _BARRED:
                    picks[g, place], keys[item] = item, _BARRED
            _take_best(keys, found, picks[g, width:])

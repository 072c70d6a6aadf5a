"""The highest scores, highest first. Ties go to the earlier place, and -inf and NaN are left out."""

import numba
import numpy as np

from nextpick.core.vocabulary import UNKNOWN

_compiled = numba.njit(cache=True, nogil=True)
_MOST_COUNTED = 512


def top_k(scores: np.ndarray, k: int, allowed: np.ndarray | None = None) -> np.ndarray:
    """The places of up to `k` scores in one row, among those that the mask allows."""
    places = np.empty(min(k, len(scores)), np.int32)
    return places[: fill_top(_open(scores, allowed), places)]


def top_k_rows(
    scores: np.ndarray, k: int, allowed: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Places and their scores, each [rows, k]. A row that runs out ends in UNKNOWN and -inf.

    The mask is for every row, or has a row for each.
    """
    scores = _open(scores, allowed)
    places = np.full((len(scores), k), UNKNOWN, np.int32)
    best = np.full(places.shape, -np.inf, scores.dtype)
    _fill_rows(scores, places, best)
    return places, best


def _open(scores: np.ndarray, allowed: np.ndarray | None) -> np.ndarray:
    scores = np.ascontiguousarray(scores, np.float32 if scores.dtype == np.float32 else float)
    return scores if allowed is None else np.where(allowed, scores, -np.inf)


@_compiled
def fill_top(scores: np.ndarray, places: np.ndarray) -> int:
    """The form for numba kernels: write the best places at the start of `places`, and return how many."""
    if len(scores) <= min(_MOST_COUNTED, 8 * len(places)):
        return _fill_by_counting(scores, places)
    count, start = 0, 0
    while count < len(places) and start < len(scores):
        if scores[start] > -np.inf:
            places[count] = start
            count += 1
        start += 1
    if not count:
        return 0
    # A heap with the worst of the best so far at its root.
    for node in range(count // 2 - 1, -1, -1):
        _sink(scores, places, node, count, places[node])
    floor = scores[places[0]]
    for place in range(start, len(scores)):
        if scores[place] > floor:
            _sink(scores, places, 0, count, place)
            floor = scores[places[0]]
    for end in range(count - 1, 0, -1):
        last, places[end] = places[end], places[0]
        _sink(scores, places, 0, end, last)
    return count


@numba.njit(forceinline=True)
def _fill_by_counting(scores: np.ndarray, places: np.ndarray) -> int:
    """A score's rank is how many are higher. That vectorises, and so beats a heap on a short row."""
    count = 0
    for rank in range(len(places)):
        places[rank] = UNKNOWN
    for place in range(len(scores)):
        score, higher = scores[place], np.int32(0)
        for other in range(len(scores)):
            higher = np.int32(higher + (scores[other] > score))
        rank = int(higher) if score > -np.inf else len(places)
        while rank < len(places) and places[rank] != UNKNOWN:
            rank += 1
        if rank < len(places):
            places[rank], count = place, count + 1
    return count


@numba.njit(forceinline=True)
def _sink(scores: np.ndarray, heap: np.ndarray, node: int, size: int, place: int) -> None:
    """Put `place` at `node` of the heap, or as far below it as it belongs."""
    while 2 * node + 1 < size:
        child = 2 * node + 1
        if child + 1 < size:
            child += _is_worse(scores, heap[child + 1], heap[child])
        if not _is_worse(scores, heap[child], place):
            break
        heap[node], node = heap[child], child
    heap[node] = place


@numba.njit(forceinline=True)
def _is_worse(scores: np.ndarray, one: int, other: int) -> bool:
    return (scores[one] < scores[other]) | ((scores[one] == scores[other]) & (one > other))


@_compiled
def _fill_rows(scores: np.ndarray, places: np.ndarray, best: np.ndarray) -> None:
    for row in range(len(scores)):
        for rank in range(fill_top(scores[row], places[row])):
            best[row, rank] = scores[row, places[row, rank]]

"""Each session's best items: a shortlist by rough scores, and then its exact scores."""

import numpy as np

from nextpick.core.threads import in_threads
from nextpick.core.top_k import fill_top
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.kernels.common import F32, serial, within
from nextpick.sessions.network.kernels.lanes import (
    LANES,
    above,
    bit_count,
    filled,
    highest,
    load_whole,
    lowest_bit,
    maximum,
    prefetch,
)
from nextpick.sessions.network.kernels.rows import add_scaled, aligned, dot, set_scaled, softmax_in_place
from nextpick.sessions.network.program import HEAD, QUERY, VALUES
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.exact import PRIOR, score_items, work_space
from nextpick.sessions.ranking.lists import Lists
from nextpick.sessions.ranking.rough import BLOCKS, QUERY_WORDS, TILE, encode_query, scan_tile, tiled

LARGE_CATALOGUE = 150_000  # past this many items, reading a byte for each number takes too long
_MARGIN = 100
_SIGN_FACTOR = 16  # signs are so rough that they must propose this many times the shortlist
_MOST_SCORES, _MOST_QUERIES = 1 << 19, 8  # at once, so that they stay in the cache
_AHEAD = 12  # how many items before their turn to ask for their vectors
_NONE = F32(-np.inf)


class Shortlister:
    """Where the interest term `is_bounded`, by cosine scores or by being off, a linear guess is close.

    Otherwise every item is scored in full. A session's list never depends on the rest of its batch.
    """

    def __init__(self, table: np.ndarray, has_interest: bool, is_bounded: bool) -> None:
        self._table, self._has_interest, self._is_bounded = table, has_interest, is_bounded
        self._as_signs = len(table) > LARGE_CATALOGUE
        self._codes, self._scales = tiled(table, self._as_signs)

    def best(self, graphs: Graphs, reading: np.ndarray, k: int, allowed: np.ndarray, barred: Bags) -> Lists:
        """Items outside `allowed`, and those in a graph's bag in `barred`, are left out."""
        shape, size = (len(graphs.offsets) - 1, k), k + k // 4 + _MARGIN if self._is_bounded else len(allowed)
        items, scores = np.empty(shape, np.int64), np.empty(shape, F32)
        closed = barred.items.astype(np.int32, copy=False)
        in_threads(
            lambda part: _best(
                reading, graphs.offsets, graphs.items, graphs.width, self._has_interest, self._table,
                self._codes, self._scales, self._as_signs, size, allowed, barred.offsets, closed,
                part.start, part.stop, items, scores,
            ),
            len(items),
        )  # fmt: skip
        return Lists(items, scores)


@within
def _guess(reading: np.ndarray, graph: int, first: int, weights: np.ndarray, guess: np.ndarray) -> None:
    """The query plus the interest term of a candidate that favours no node."""
    for node in range(len(weights)):
        weights[node] = reading[HEAD, first + node, PRIOR]
    softmax_in_place(weights)
    set_scaled(guess, F32(1), reading[QUERY, graph])
    for node in range(len(weights)):
        add_scaled(guess, weights[node], reading[VALUES, first + node])


@within
def _close(item: int, rough: np.ndarray, peaks: np.ndarray) -> None:
    tile, lane, peak = item // TILE, item % LANES, _NONE
    rough[item] = _NONE
    for block in range(BLOCKS):
        peak = max(peak, rough[tile * TILE + block * LANES + lane])
    peaks[tile * LANES + lane] = peak


@within
def _floor(values: np.ndarray, count: int) -> np.float32:
    """A floor that `count` of the values, or a few more, are above. Their number is a multiple of LANES."""
    tops = filled(_NONE)
    for at in range(0, len(values), LANES):
        tops = maximum(tops, load_whole(values, at))
    # Bisection vectorises. It steps down from the top until it has a floor to rise from.
    low, high = _NONE, highest(tops)
    step = abs(high) / F32(2) + F32(1e-3)
    for _ in range(24 if count < len(values) and high > _NONE else 0):
        middle, passed = high - step if low == _NONE else (low + high) / F32(2), 0
        for at in range(0, len(values), LANES):
            passed += bit_count(above(load_whole(values, at), middle))
        if passed < count:
            high, step = middle, step * F32(4)
        else:
            low = middle
            if passed <= count + count // 16:
                break
    return low


@within
def _collect(rough: np.ndarray, peaks: np.ndarray, size: int, found: np.ndarray) -> int:
    """Write out the best `size` items, or a few more, and return how many."""
    floor, count = _floor(peaks, size), 0
    for tile in range(len(peaks) // LANES):
        lanes = above(load_whole(peaks, tile * LANES), floor)
        while lanes:
            for block in range(BLOCKS):
                item = tile * TILE + block * LANES + lowest_bit(lanes)
                found[count] = item
                count += rough[item] > floor
            lanes &= lanes - 1
    return count


@within
def _narrow(table: np.ndarray, guess: np.ndarray, size: int, found: np.ndarray, scores: np.ndarray) -> int:
    """Keep about `size` of the items found, by their true products with the guess."""
    for place in range(len(found)):
        later = found[min(place + _AHEAD, len(found) - 1)]
        for at in range(0, len(guess), LANES):
            prefetch(table, (later, at))
        scores[place] = dot(table[found[place]], guess)
    padded, count = len(found) + -len(found) % LANES, 0
    for place in range(len(found), padded):
        scores[place] = _NONE
    floor = _floor(scores[:padded], size)
    for place in range(len(found)):
        found[count] = found[place]
        count += not scores[place] <= floor
    return count


@serial
def _best(
    reading: np.ndarray,
    offsets: np.ndarray,
    nodes: np.ndarray,
    most_nodes: int,
    has_interest: bool,
    table: np.ndarray,
    codes: np.ndarray,
    scales: np.ndarray,
    as_signs: bool,
    size: int,
    allowed: np.ndarray,
    barred_offsets: np.ndarray,
    barred: np.ndarray,
    begin: int,
    end: int,
    best: np.ndarray,
    best_scores: np.ndarray,
) -> None:
    together = max(min(_MOST_SCORES // len(scales), _MOST_QUERIES, end - begin), 1)
    rough = aligned(together * len(scales)).reshape(together, len(scales))
    peaks = aligned(together * len(codes) * LANES).reshape(together, len(codes) * LANES)
    guesses, starts = np.empty((together, table.shape[1]), F32), np.empty(together, np.int64)
    words = np.empty((together, codes.shape[1], QUERY_WORDS), np.uint32)
    found, places = np.empty(len(scales) + 1, np.int32), np.empty(best.shape[1], np.int32)
    work, weights = work_space(most_nodes), np.empty(most_nodes, F32)
    last_allowed, last = np.zeros(TILE, np.bool_), len(codes) - 1
    for place in range(len(table) - last * TILE):
        last_allowed[place] = allowed[last * TILE + place]
    for first in range(begin, end, together):
        queries = min(together, end - first)
        for row in range(queries):
            low, high = offsets[first + row], offsets[first + row + 1]
            _guess(reading, first + row, low, weights[: high - low], guesses[row])
            starts[row] = encode_query(guesses[row], as_signs, words[row])
        _scan(codes, scales, as_signs, allowed, last_allowed, words[:queries], starts, rough, peaks)
        for row in range(queries):
            graph, count = first + row, 0
            own, scores = nodes[offsets[graph] : offsets[graph + 1]], rough[row]
            for item in barred[barred_offsets[graph] : barred_offsets[graph + 1]]:
                if 0 <= item < len(table):
                    _close(item, scores, peaks[row])
            # The guess lacks the bonus of the session's own items, so those are always scored.
            for item in own:
                if scores[item] > _NONE:
                    found[count], count = item, count + 1
                    _close(item, scores, peaks[row])
            others = _collect(scores, peaks[row], size * _SIGN_FACTOR if as_signs else size, found[count:])
            if as_signs:
                others = _narrow(table, guesses[row], size, found[count : count + others], scores)
            picks, scores = found[: count + others], scores[: count + others]
            score_items(reading, graph, offsets[graph], own, has_interest, table, picks, work, scores)
            count = fill_top(scores, places)
            for rank in range(len(places)):
                best[graph, rank] = picks[places[rank]] if rank < count else UNKNOWN
                best_scores[graph, rank] = scores[places[rank]] if rank < count else _NONE


@within
def _scan(
    codes: np.ndarray,
    scales: np.ndarray,
    as_signs: bool,
    allowed: np.ndarray,
    last_allowed: np.ndarray,
    words: np.ndarray,
    starts: np.ndarray,
    rough: np.ndarray,
    peaks: np.ndarray,
) -> None:
    for tile in range(len(codes)):
        at = tile * TILE
        mask = allowed[at:] if tile < len(codes) - 1 else last_allowed
        for row in range(len(words)):
            scores, tops = rough[row, at:], peaks[row, tile * LANES :]
            if as_signs:
                scan_tile(True, codes[tile], words[row], starts[row], scales[at:], mask, scores, tops)
            else:
                scan_tile(False, codes[tile], words[row], starts[row], scales[at:], mask, scores, tops)

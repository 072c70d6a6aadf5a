"""Rough scores for a whole catalogue: from a byte for each number of an item's vector, or from just its sign.

Items are laid out in tiles, so that one instruction serves sixteen of them.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from nextpick.sessions.network.kernels.common import F32, serial, within
from nextpick.sessions.network.kernels.lanes import (
    FLOATS,
    I8,
    I16,
    I32,
    INTEGERS,
    LANES,
    call,
    intrinsic,
    larger,
    repeated,
)
from nextpick.sessions.network.kernels.rows import aligned_copy, dot

BLOCKS = 8
TILE = BLOCKS * LANES
_PLANES = 3  # bits for the size of each number of a query that meets signs
_BYTES = ir.VectorType(I8, 4 * LANES)


def tiled(table: np.ndarray, as_signs: bool) -> tuple[np.ndarray, np.ndarray]:
    """[tiles, words, TILE] codes, and the scale that turns each item's sums into scores."""
    tiles, words = -(-len(table) // TILE), -(-table.shape[1] // (32 if as_signs else 4))
    codes = aligned_copy(np.zeros((tiles, words, TILE), F32)).view(np.uint32)
    scales = aligned_copy(np.zeros(tiles * TILE, F32))
    # What all items share changes no order, and would waste the signs.
    centre = table[:: len(table) // 10_000 + 1].mean(axis=0) if as_signs else np.zeros(table.shape[1], F32)
    _encode(table, centre, as_signs, codes, scales)
    return codes, scales


@serial
def _encode(
    table: np.ndarray, centre: np.ndarray, as_signs: bool, codes: np.ndarray, scales: np.ndarray
) -> None:
    row = np.empty(table.shape[1], F32)
    for item in range(len(table)):
        size = F32(0)
        for column in range(len(row)):
            row[column] = table[item, column] - centre[column]
            size = size + abs(row[column]) if as_signs else max(size, abs(row[column]))
        if not 0 < size < np.inf:
            continue
        scales[item] = dot(row, row) / size if as_signs else size / 127
        tile, place, steps = item // TILE, item % TILE, F32(127) / size
        for column in range(len(row)):
            if as_signs:
                codes[tile, column >> 5, place] |= (row[column] < 0) << (column & 31)
            else:
                codes[tile, column >> 2, place] |= int(row[column] * steps + F32(128.5)) << 8 * (column & 3)


@within
def encode_query(query: np.ndarray, as_signs: bool, words: np.ndarray) -> int:
    """Fill [words, 1 + planes] with what `scan_tile` reads, and return the sum that it starts from."""
    top, start = F32(1e-30), 0
    for column in range(len(query)):
        top = max(top, abs(query[column]))
    for word in range(len(words)):
        for plane in range(_PLANES + 1):
            words[word, plane] = 0
    for column in range(len(query)):
        share = query[column] / top
        level = int(abs(share) * (2**_PLANES - 1 if as_signs else 127) + 0.5) if abs(share) <= 1 else 0
        if as_signs:
            words[column >> 5, 0] |= (share < 0) << (column & 31)
            for plane in range(_PLANES):
                words[column >> 5, 1 + plane] |= (level >> plane & 1) << (column & 31)
            start += level
        else:
            level = -level if share < 0 else level
            words[column >> 2, 0] |= (level & 255) << 8 * (column & 3)
            start -= 128 * level  # the items' bytes are stored 128 too high
    return start


QUERY_WORDS = _PLANES + 1


def _add_byte_products(builder: Any, has_vnni: bool, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Each lane gains the products of its four pairs of bytes."""
    if has_vnni:
        pair = builder.bitcast(unsigned, _BYTES), builder.bitcast(signed, _BYTES)
        return call(builder, "x86.avx512.vpdpbusd.512", INTEGERS, sums, *pair)
    halves, wide = ir.VectorType(I16, 2 * LANES), ir.VectorType(I32, 2 * LANES)
    left, right = builder.bitcast(unsigned, halves), builder.bitcast(signed, halves)
    for shift in (halves(8), halves(0)):
        products = builder.mul(
            builder.sext(builder.lshr(builder.shl(left, shift), halves(8)), wide),
            builder.sext(builder.ashr(builder.shl(right, shift), halves(8)), wide),
        )
        even, odd = (
            builder.shuffle_vector(products, products, INTEGERS(list(range(side, 2 * LANES, 2))))
            for side in (0, 1)
        )
        sums = builder.add(sums, builder.add(even, odd))
    return sums


def _take_disagreements(builder: Any, sums: Any, signs: Any, query: list[Any]) -> Any:
    """Each lane loses twice the size of the query's numbers whose signs differ from the item's."""
    differing = builder.xor(signs, query[0])
    for plane, sizes in enumerate(query[1:], start=1):
        counts = call(builder, "ctpop.v16i32", INTEGERS, builder.and_(differing, sizes))
        sums = builder.sub(sums, builder.shl(counts, INTEGERS(plane)))
    return sums


@intrinsic(prefer_literal=True)
def scan_tile(
    _: Any,
    as_signs: Any,
    tile: Any,
    query: Any,
    start: Any,
    scales: Any,
    allowed: Any,
    rough: Any,
    peaks: Any,
) -> Any:
    """Write a tile's `rough` scores, -inf where not `allowed`, and in `peaks` the highest in each lane."""
    if not isinstance(as_signs, numba.types.BooleanLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        codes, words, scale, mask, scores, highest = (
            context.make_array(signature.args[at])(context, builder, values[at]) for at in (1, 2, 4, 5, 6, 7)
        )

        def address(array: Any, index: Any, kind: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [index]), kind.as_pointer())

        def read(array: Any, index: Any, kind: Any) -> Any:
            return builder.load(address(array, index, kind), align=1, typ=kind)

        has_vnni, number = "+avx512vnni" in context.codegen().magic_tuple()[2], cgutils.intp_t
        first = repeated(builder, builder.trunc(values[3], I32))
        sums = [cgutils.alloca_once_value(builder, first) for _ in range(BLOCKS)]
        with cgutils.for_range(builder, builder.extract_value(codes.shape, 0)) as loop:
            row, asked = builder.mul(loop.index, number(TILE)), builder.mul(loop.index, number(QUERY_WORDS))
            parts = [
                repeated(builder, read(words, builder.add(asked, number(part)), I32))
                for part in range(QUERY_WORDS)
            ]
            for block, slot in enumerate(sums):
                items, before = (
                    read(codes, builder.add(row, number(block * LANES)), INTEGERS),
                    builder.load(slot),
                )
                if as_signs.literal_value:
                    builder.store(_take_disagreements(builder, before, items, parts), slot)
                else:
                    builder.store(_add_byte_products(builder, has_vnni, before, items, parts[0]), slot)
        peak = closed = FLOATS(-np.inf)
        for block, slot in enumerate(sums):
            at, flags = number(block * LANES), ir.VectorType(I8, LANES)
            score = builder.fmul(builder.sitofp(builder.load(slot), FLOATS), read(scale, at, FLOATS))
            score = builder.select(
                builder.icmp_unsigned("!=", read(mask, at, flags), flags(None)), score, closed
            )
            builder.store(score, address(scores, at, FLOATS), align=1)
            peak = larger(builder, peak, score)
        builder.store(peak, address(highest, number(0), FLOATS), align=1)

    return numba.void(as_signs, tile, query, numba.int64, scales, allowed, rough, peaks), emit

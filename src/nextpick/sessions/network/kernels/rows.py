"""Arithmetic on rows, for other kernels to call. Each sum has one order, whatever else is in the batch."""

import numpy as np
from numba.extending import register_jitable

from nextpick.sessions.network.kernels.common import F32, inline_within, within
from nextpick.sessions.network.kernels.lanes import (
    LANES,
    exp,
    filled,
    four_totals,
    load,
    load_whole,
    maximum,
    multiply_add,
    store,
    total,
)

PANEL = 2 * LANES
TINY = 1e-12  # added to a squared length, so that a row of zeros stays so


@register_jitable
def aligned(count: int) -> np.ndarray:
    """Room for this many float32 at the start of a cache line. Elsewhere, each load of lanes reads two."""
    room = np.empty(count + LANES, F32)
    skipped = -(np.int64(room.ctypes.data) // 4) % LANES
    return room[skipped : skipped + count]


def aligned_copy(array: np.ndarray) -> np.ndarray:
    copy = aligned(array.size).reshape(array.shape)
    copy[:] = array
    return copy


@inline_within
def dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    sums = filled(0)
    for at in range(0, len(left), LANES):
        sums = multiply_add(load(left, at), load(right, at), sums)
    return total(sums)


@inline_within
def add_scaled(target: np.ndarray, weight: np.float32, row: np.ndarray) -> None:
    for at in range(0, len(row), LANES):
        store(target, at, multiply_add(weight, load(row, at), load(target, at)))


@inline_within
def set_scaled(target: np.ndarray, weight: np.float32, row: np.ndarray) -> None:
    for at in range(0, len(row), LANES):
        store(target, at, load(row, at) * weight)


@inline_within
def clear(row: np.ndarray) -> None:
    for at in range(0, len(row), LANES):
        store(row, at, filled(0))


@inline_within
def softmax_in_place(values: np.ndarray) -> None:
    top, sums = values[0], filled(0)
    for index in range(len(values)):
        top = max(top, values[index])
    for at in range(0, len(values), LANES):
        store(values, at, exp(load(values, at) - top))
        sums += load(values, at)
    set_scaled(values, F32(1) / total(sums), values)


@within
def dots(vector: np.ndarray, table: np.ndarray, rows: np.ndarray, result: np.ndarray) -> None:
    """The vector's product with each of these rows of the table."""
    last, whole = len(rows) - 1, len(vector) - len(vector) % LANES
    # Four rows at a time. Past the end, the last row is done again.
    for first in range(0, len(rows), 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        row_a, row_b, row_c, row_d = rows[first], rows[second], rows[third], rows[fourth]
        a = b = c = d = filled(0)
        for at in range(0, whole, LANES):
            x = load_whole(vector, at)
            a = multiply_add(x, load_whole(table, (row_a, at)), a)
            b = multiply_add(x, load_whole(table, (row_b, at)), b)
            c = multiply_add(x, load_whole(table, (row_c, at)), c)
            d = multiply_add(x, load_whole(table, (row_d, at)), d)
        if whole < len(vector):
            x, width = load(vector, whole), len(vector)
            a = multiply_add(x, load(table[row_a, :width], whole), a)
            b = multiply_add(x, load(table[row_b, :width], whole), b)
            c = multiply_add(x, load(table[row_c, :width], whole), c)
            d = multiply_add(x, load(table[row_d, :width], whole), d)
        result[first], result[second], result[third], result[fourth] = four_totals(a, b, c, d)


@within
def add_mixture(target: np.ndarray, weights: np.ndarray, table: np.ndarray, rows: np.ndarray) -> None:
    """Add these rows of the table, each times its weight."""
    whole = len(target) - len(target) % (3 * LANES)
    for at in range(0, whole, 3 * LANES):
        a, b, c = load_whole(target, at), load_whole(target, at + LANES), load_whole(target, at + 2 * LANES)
        for place in range(len(rows)):
            weight, row = weights[place], rows[place]
            a = multiply_add(weight, load_whole(table, (row, at)), a)
            b = multiply_add(weight, load_whole(table, (row, at + LANES)), b)
            c = multiply_add(weight, load_whole(table, (row, at + 2 * LANES)), c)
        store(target, at, a)
        store(target, at + LANES, b)
        store(target, at + 2 * LANES, c)
    for at in range(whole, len(target), LANES):
        a = load(target, at)
        for place in range(len(rows)):
            a = multiply_add(weights[place], load(table, (rows[place], at)), a)
        store(target, at, a)


@within
def attend_to(
    query: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    result: np.ndarray,
) -> None:
    """Scaled dot-product attention (eq. 14) to these rows. It leaves a weight for each in `weights`."""
    dots(query, keys, rows, weights)
    set_scaled(weights, F32(1) / np.sqrt(F32(len(query))), weights)
    softmax_in_place(weights)
    clear(result)
    add_mixture(result, weights, values, rows)


@within
def mix_interest(logits: np.ndarray, matches: np.ndarray, interest: np.ndarray) -> None:
    """Eq. 12-13 for [nodes, candidates] numbers. `logits` become the weights."""
    for at in range(0, len(interest), LANES):
        top, shares, mixed = load(logits, (0, at)), filled(0), filled(0)
        for node in range(1, len(logits)):
            top = maximum(top, load(logits, (node, at)))
        for node in range(len(logits)):
            share = exp(load(logits, (node, at)) - top)
            shares, mixed = shares + share, multiply_add(share, load(matches, (node, at)), mixed)
            store(logits, (node, at), share)
        inverse = 1 / shares
        for node in range(len(logits)):
            store(logits, (node, at), load(logits, (node, at)) * inverse)
        store(interest, at, mixed * inverse)


@inline_within
def add_number(row: np.ndarray, number: np.float32) -> None:
    for at in range(0, len(row), LANES):
        store(row, at, load(row, at) + number)


def as_panels(weight: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
    """A linear map's [outputs, inputs] weights as `multiply` reads them: rows of `PANEL` outputs each."""
    outputs, inputs = weight.shape
    padded = np.zeros((outputs + -outputs % PANEL, inputs + 1), F32)
    padded[:outputs, 0], padded[:outputs, 1:] = 0 if bias is None else bias, weight
    return aligned_copy(padded.reshape(-1, PANEL, inputs + 1).transpose(0, 2, 1)).reshape(-1, PANEL)


@within
def multiply(rows: np.ndarray, inputs: int, panels: np.ndarray, result: np.ndarray) -> None:
    """Apply a linear map to the first `inputs` columns of the rows. BLAS would round by the batch's size."""
    last = len(rows) - 1
    for panel in range(len(panels) // (inputs + 1)):
        start = panel * (inputs + 1)
        # Four rows at a time keep eight sums in registers. Past the end, the last row is done again.
        for first in range(0, len(rows), 4):
            second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
            a, b, c, d = rows[first], rows[second], rows[third], rows[fourth]
            a_low = b_low = c_low = d_low = load_whole(panels, (start, 0))
            a_high = b_high = c_high = d_high = load_whole(panels, (start, LANES))
            for column in range(inputs):
                low = load_whole(panels, (start + 1 + column, 0))
                high = load_whole(panels, (start + 1 + column, LANES))
                a_low, a_high = multiply_add(a[column], low, a_low), multiply_add(a[column], high, a_high)
                b_low, b_high = multiply_add(b[column], low, b_low), multiply_add(b[column], high, b_high)
                c_low, c_high = multiply_add(c[column], low, c_low), multiply_add(c[column], high, c_high)
                d_low, d_high = multiply_add(d[column], low, d_low), multiply_add(d[column], high, d_high)
            for row, low, high in (
                (first, a_low, a_high),
                (second, b_low, b_high),
                (third, c_low, c_high),
                (fourth, d_low, d_high),
            ):
                store(result, (row, panel * PANEL), low)
                store(result, (row, panel * PANEL + LANES), high)

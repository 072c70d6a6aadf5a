"""Arithmetic on rows, for other kernels to call. Each sum has one order, whatever else is in the batch."""

import numpy as np

from nextpick.sessions.network.kernels.common import F32, inline, within
from nextpick.sessions.network.kernels.lanes import (
    LANES,
    exp,
    filled,
    load,
    load_whole,
    multiply_add,
    store,
    total,
)

PANEL = 2 * LANES
TINY = 1e-12  # added to a squared length, so that a row of zeros stays so


@inline
def dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    sums = filled(0)
    for at in range(0, len(left), LANES):
        sums = multiply_add(load(left, at), load(right, at), sums)
    return total(sums)


@inline
def add_scaled(target: np.ndarray, weight: np.float32, row: np.ndarray) -> None:
    for at in range(0, len(row), LANES):
        store(target, at, multiply_add(weight, load(row, at), load(target, at)))


@inline
def set_scaled(target: np.ndarray, weight: np.float32, row: np.ndarray) -> None:
    for at in range(0, len(row), LANES):
        store(target, at, load(row, at) * weight)


@inline
def clear(row: np.ndarray) -> None:
    for at in range(0, len(row), LANES):
        store(row, at, filled(0))


@inline
def softmax_in_place(values: np.ndarray) -> None:
    top, sums = values[0], filled(0)
    for index in range(len(values)):
        top = max(top, values[index])
    for at in range(0, len(values), LANES):
        store(values, at, exp(load(values, at) - top))
        sums += load(values, at)
    set_scaled(values, F32(1) / total(sums), values)


def as_panels(weight: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
    """A linear map's [outputs, inputs] weights as `multiply` reads them: rows of `PANEL` outputs each."""
    outputs, inputs = weight.shape
    padded = np.zeros((outputs + -outputs % PANEL, inputs + 1), F32)
    padded[:outputs, 0], padded[:outputs, 1:] = 0 if bias is None else bias, weight
    return padded.reshape(-1, PANEL, inputs + 1).transpose(0, 2, 1).reshape(-1, PANEL).copy()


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

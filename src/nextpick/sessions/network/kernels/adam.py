"""Adam on just the rows of a table that a batch touched."""

import numpy as np
from numba import prange
from torch import Tensor

from nextpick.sessions.network.kernels.common import F32, floats, is_fused, parallel

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8


def adam_rows(
    table: Tensor, moments: Tensor, rows: Tensor, gradient: Tensor, rate: float, l2: float, step: int
) -> None:
    """Update the distinct `rows` of `table` in place. `moments` is [len(table), 2, d]; steps count from 1."""
    correction = (1 - _BETA2**step) ** 0.5
    size, epsilon = rate * correction / (1 - _BETA1**step), _EPSILON * correction
    if is_fused(table):
        _update(
            table.numpy(), moments.numpy(), rows.numpy(), floats(gradient), F32(size), F32(epsilon), F32(l2)
        )
        return
    gradient = gradient + l2 * table[rows]
    moments[rows, 0] = mean = _BETA1 * moments[rows, 0] + (1 - _BETA1) * gradient
    moments[rows, 1] = square = _BETA2 * moments[rows, 1] + (1 - _BETA2) * gradient**2
    table[rows] -= size * mean / (square.sqrt() + epsilon)


@parallel
def _update(
    table: np.ndarray,
    moments: np.ndarray,
    rows: np.ndarray,
    gradient: np.ndarray,
    size: np.float32,
    epsilon: np.float32,
    l2: np.float32,
) -> None:
    for index in prange(len(rows)):
        row, mean, square = table[rows[index]], moments[rows[index], 0], moments[rows[index], 1]
        for column in range(len(row)):
            slope = gradient[index, column] + l2 * row[column]
            mean[column] = F32(_BETA1) * mean[column] + F32(1 - _BETA1) * slope
            square[column] = F32(_BETA2) * square[column] + F32(1 - _BETA2) * slope * slope
            row[column] -= size * mean[column] / (np.sqrt(square[column]) + epsilon)

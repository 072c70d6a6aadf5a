"""Adam on just the rows of a table that a batch touched."""

import numpy as np
from numba import prange
from torch import Tensor

from nextpick.core.adam import BETA1, BETA2, AdamStep, adam_update
from nextpick.sessions.network.kernels.common import parallel
from nextpick.sessions.network.kernels.fused import floats, is_fused


def adam_rows(
    table: Tensor, moments: Tensor, rows: Tensor, gradient: Tensor, rate: float, l2: float, step: int
) -> None:
    """Update the distinct `rows` of `table` in place. `moments` is [len(table), 2, d]; steps count from 1."""
    numbers = AdamStep.at(step, rate, l2)
    if is_fused(table):
        _update(table.numpy(), moments.numpy(), rows.numpy(), floats(gradient), *numbers)
        return
    gradient = gradient + l2 * table[rows]
    moments[rows, 0] = mean = BETA1 * moments[rows, 0] + (1 - BETA1) * gradient
    moments[rows, 1] = square = BETA2 * moments[rows, 1] + (1 - BETA2) * gradient**2
    table[rows] -= float(numbers.size) * mean / (square.sqrt() + float(numbers.epsilon))


@parallel
def _update(
    table: np.ndarray,
    moments: np.ndarray,
    rows: np.ndarray,
    gradient: np.ndarray,
    size: np.float32,
    epsilon: np.float32,
    l2: np.float32,
    renewal: np.float32,
) -> None:
    for index in prange(len(rows)):
        row, step = rows[index], AdamStep(size, epsilon, l2, renewal)
        adam_update(table[row], gradient[index], moments[row, 0], moments[row, 1], step)

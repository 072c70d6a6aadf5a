"""One step of Adam (Kingma and Ba, 2015), for the weights that are trained without torch's optimiser."""

from typing import Any, NamedTuple, Self

import numba
import numpy as np

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
# No licence to reorder: numba optimises a function again wherever it is linked, and the copies would round
# differently, so the run that compiles would not repeat. NaN and infinity must stay detectable too.
FAST_MATH = {"contract", "nsz"}
_OPTIONS: Any = {"cache": True, "nogil": True, "forceinline": True, "error_model": "numpy"}


class AdamStep(NamedTuple):
    """The numbers of one step, with the corrections for bias folded into `size` and `epsilon`."""

    size: np.float32
    epsilon: np.float32
    l2: np.float32
    renewal: np.float32  # 1 - beta2

    @classmethod
    def at(cls, step: int, rate: float, l2: float = 0.0, beta2: float = BETA2) -> Self:
        """Steps count from 1. `l2` times the weights is added to their gradient."""
        correction = (1 - beta2**step) ** 0.5
        numbers = rate * correction / (1 - BETA1**step), EPSILON * correction, l2, 1 - beta2
        return cls(*map(np.float32, numbers))


@numba.njit(fastmath=FAST_MATH, **_OPTIONS)
def adam_update(
    weights: np.ndarray, gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, step: AdamStep
) -> None:
    """Change flat float32 `weights` and their two moments in place. Kernels may call it too."""
    size, epsilon, l2, renewal = step
    for at in range(len(weights)):
        slope = gradient[at] + l2 * weights[at]
        mean[at] = np.float32(BETA1) * mean[at] + np.float32(1 - BETA1) * slope
        square[at] = (np.float32(1) - renewal) * square[at] + renewal * slope * slope
        weights[at] -= size * mean[at] / (np.sqrt(square[at]) + epsilon)

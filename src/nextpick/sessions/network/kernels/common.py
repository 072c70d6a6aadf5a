"""How kernels are compiled. This imports no torch, as serving needs none."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
import numpy as np
from numba.core.cpu_options import ParallelOptions

from nextpick.core.adam import FAST_MATH

F32 = np.float32
_OPTIONS: Any = {"nogil": True, "fastmath": FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
serial: Any = numba.njit(cache=True, **_OPTIONS)
# These are for other kernels to call. The last two cannot make arrays, as they count no references, which
# would take longer than the arithmetic on a row.
_CALLED: Any = _OPTIONS | {"no_cpython_wrapper": True}
inline: Any = numba.njit(forceinline=True, **_CALLED)
within: Any = numba.njit(**(_CALLED | {"_nrt": False}))
inline_within: Any = numba.njit(forceinline=True, **(_CALLED | {"_nrt": False}))

# Only `prange` loops are threaded. Threading every array expression too takes far longer to compile.
_ONLY_PRANGE: Any = ParallelOptions(False)
_ONLY_PRANGE.enabled = _ONLY_PRANGE.prange = True
_POOL = threading.Lock()


def parallel(function: Callable[..., Any]) -> Any:
    """A kernel with `prange` loops. They run one at a time, or numba's `workqueue` layer would abort."""
    kernel = numba.njit(cache=True, parallel=_ONLY_PRANGE, **_OPTIONS)(function)

    @wraps(function)
    def alone(*arguments: Any) -> Any:
        with _POOL:
            return kernel(*arguments)

    return alone

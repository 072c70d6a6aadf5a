"""What the kernels share: the choice of form, compiler settings and scalar arithmetic that vectorises."""

import sys
from functools import cache
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
import torch
from numba.core.cpu_options import ParallelOptions
from torch import Tensor

# Every fast-math licence except those that assume away NaN and infinity, which must stay detectable.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
serial = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
# Only `prange` loops are threaded. Threading every array expression too takes far longer to compile.
_ONLY_PRANGE: Any = ParallelOptions(False)
_ONLY_PRANGE.enabled = _ONLY_PRANGE.prange = True
parallel: Any = numba.njit(
    cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy", parallel=_ONLY_PRANGE
)
_INLINED: Any = {
    "forceinline": True,
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
inline = numba.njit(**(_INLINED | {"no_cpython_wrapper": True}))

F32 = np.float32
FUSED_DEVICES = {"cpu"}


def is_fused(tensor: Tensor) -> bool:
    return tensor.device.type in FUSED_DEVICES


class Fused(torch.autograd.Function):
    """The base of every fused form."""

    @classmethod
    def run(cls, *inputs: Any) -> Any:
        """For one session, autograd's bookkeeping would cost more than the kernel."""
        return cls.apply(*inputs) if torch.is_grad_enabled() else cls.forward(SimpleNamespace(), *inputs)


def use_threads(most: int = sys.maxsize) -> int:
    """Let this thread's kernels use as many threads as torch may, and at most `most`."""
    allowed = torch.get_num_threads()
    threads = min(most, allowed, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    numba.set_num_threads(threads)
    if torch.get_num_threads() != allowed:  # starting numba's pool resets the OpenMP limit that they share
        torch.set_num_threads(allowed)
    return threads


use_threads()  # before any kernel starts the pool


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 natively. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def floats(tensor: Tensor) -> np.ndarray:
    """The tensor as a contiguous float32 array, shared where it already is one."""
    return tensor.detach().float().contiguous().numpy()


def stored(tensor: Tensor) -> np.ndarray:
    """The tensor's own memory. numpy has no bfloat16, so that arrives as uint16: see `load`, `store`."""
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def load(row: np.ndarray, column: int) -> np.float32:
    """One float32 from a row of a `stored` array."""
    raise NotImplementedError("compiled code only")


def store(row: np.ndarray, column: int, value: np.float32) -> None:
    """Put one float32 in a row of a `stored` array."""
    raise NotImplementedError("compiled code only")


@numba.extending.overload(load, jit_options=_INLINED)
def _load(row, column):  # type: ignore[no-untyped-def]
    if row.dtype == numba.uint16:
        return lambda row, column: np.uint32(np.uint32(row[column]) << 16).view(np.float32)
    return lambda row, column: row[column]


@numba.extending.overload(store, jit_options=_INLINED)
def _store(row, column, value):  # type: ignore[no-untyped-def]
    def rounded(row, column, value):  # type: ignore[no-untyped-def]
        row[column] = np.uint32(np.float32(value).view(np.uint32) + 0x8000) >> 16

    def exact(row, column, value):  # type: ignore[no-untyped-def]
        row[column] = value

    return rounded if row.dtype == numba.uint16 else exact


@inline
def exp(x: np.float32) -> np.float32:
    """e^x to six digits for x in [-80, 80], clamped outside. libm's exp would stop a loop vectorising."""
    x = F32(-80) if x < F32(-80) else x
    x = F32(80) if x > F32(80) else x
    power = x * F32(1.44269504)
    whole = np.floor(power + F32(0.5))
    t = (power - whole) * F32(0.69314718)
    series = F32(1 / 24) + t * (F32(1 / 120) + t * F32(1 / 720))
    series = F32(1) + t * (F32(1) + t * (F32(0.5) + t * (F32(1 / 6) + t * series)))
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@inline
def dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = F32(0)
    for column in range(len(left)):
        total += load(left, column) * load(right, column)
    return total


@inline
def add_scaled(target: np.ndarray, weight: np.float32, row: np.ndarray) -> None:
    for column in range(len(row)):
        target[column] += weight * load(row, column)


@inline
def softmax_in_place(values: np.ndarray) -> None:
    top, total = values[0], F32(0)
    for value in values:
        top = max(top, value)
    for index in range(len(values)):
        values[index] = exp(values[index] - top)
        total += values[index]
    for index in range(len(values)):
        values[index] /= total

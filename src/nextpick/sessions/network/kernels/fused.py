"""What the kernels of training share: the choice of form, and tensors as arrays."""

from functools import cache
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

FUSED_DEVICES = {"cpu"}


def is_fused(tensor: Tensor) -> bool:
    return tensor.device.type in FUSED_DEVICES


class Fused(torch.autograd.Function):
    """The base of every fused form."""

    @classmethod
    def run(cls, *inputs: Any) -> Any:
        """For one session, autograd's bookkeeping would cost more than the kernel."""
        return cls.apply(*inputs) if torch.is_grad_enabled() else cls.forward(SimpleNamespace(), *inputs)


def use_threads() -> int:
    """Let this thread's kernels use as many threads as torch may."""
    allowed = torch.get_num_threads()
    threads = min(allowed, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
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
    """The tensor's own memory. numpy has no bfloat16, so that arrives as uint16, which `lanes` reads."""
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()

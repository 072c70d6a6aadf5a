"""Rows scaled to one length, which turns dot products into cosines."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from nextpick.sessions.network.kernels.common import F32, parallel
from nextpick.sessions.network.kernels.fused import Fused, is_fused, stored
from nextpick.sessions.network.kernels.lanes import LANES, load, store
from nextpick.sessions.network.kernels.rows import TINY, dot, set_scaled


def with_length(rows: Tensor, length: float) -> Tensor:
    """Each row at this length, in float32. A row of zeros stays so."""
    if is_fused(rows):
        return _Unit.run(rows, length)
    rows = rows.float()
    return rows * length * (rows.square().sum(dim=1, keepdim=True) + TINY).rsqrt()


class _Unit(Fused):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, length: float) -> Tensor:
        ctx.inputs, ctx.dtype = (stored(rows), F32(length)), rows.dtype
        return torch.from_numpy(_forward(*ctx.inputs))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(_backward(*ctx.inputs, stored(gradients[0]))).view(ctx.dtype), None


@parallel
def _forward(rows: np.ndarray, length: np.float32) -> np.ndarray:
    scaled = np.empty(rows.shape, F32)
    for index in prange(len(rows)):
        row = rows[index]
        scale = length / np.sqrt(dot(row, row) + F32(TINY))
        set_scaled(scaled[index], scale, row)
    return scaled


@parallel
def _backward(rows: np.ndarray, length: np.float32, d_scaled: np.ndarray) -> np.ndarray:
    d_rows = np.empty_like(rows)
    for index in prange(len(rows)):
        row, slope, result = rows[index], d_scaled[index], d_rows[index]
        square = dot(row, row) + F32(TINY)
        scale, along = length / np.sqrt(square), dot(row, slope) / square
        for at in range(0, len(row), LANES):
            store(result, at, scale * (load(slope, at) - along * load(row, at)))
    return d_rows

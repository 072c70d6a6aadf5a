"""Rows scaled to one length, which turns dot products into cosines."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from nextpick.sessions.network.kernels.common import F32, Fused, dot, is_fused, load, parallel, store, stored

_TINY = 1e-12


def with_length(rows: Tensor, length: float) -> Tensor:
    """Each row at this length, in float32. A row of zeros stays so."""
    if is_fused(rows):
        return _Unit.run(rows, length)
    rows = rows.float()
    return rows * length * (rows.square().sum(dim=1, keepdim=True) + _TINY).rsqrt()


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
        scale = length / np.sqrt(dot(row, row) + F32(_TINY))
        for column in range(len(row)):
            scaled[index, column] = scale * load(row, column)
    return scaled


@parallel
def _backward(rows: np.ndarray, length: np.float32, d_scaled: np.ndarray) -> np.ndarray:
    d_rows = np.empty_like(rows)
    for index in prange(len(rows)):
        row, slope, result = rows[index], d_scaled[index], d_rows[index]
        square = dot(row, row) + F32(_TINY)
        scale, along = length / np.sqrt(square), dot(row, slope) / square
        for column in range(len(row)):
            store(result, column, scale * (slope[column] - along * load(row, column)))
    return d_rows

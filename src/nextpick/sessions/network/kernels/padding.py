"""Packed rows laid out one graph to a row, for the plain torch forms."""

import torch
from torch import Tensor


def padded_rows(offsets: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """Row numbers [graphs, width] that are safe to index with, and which of them are real."""
    rows = offsets[:-1, None] + torch.arange(width, device=offsets.device)
    real = rows < offsets[1:, None]
    return rows * real, real

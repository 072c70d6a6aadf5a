"""Interest attention (eq. 12-13) for every candidate at once, as the paper's full softmax needs."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn.functional import pad

from nextpick.sessions.network.kernels.common import F32, parallel
from nextpick.sessions.network.kernels.fused import Fused, floats, is_fused, stored
from nextpick.sessions.network.kernels.lanes import LANES, exp, filled, load, maximum, store, total
from nextpick.sessions.network.kernels.padding import padded_rows


def mix_matches(logits: Tensor, matches: Tensor, prior: Tensor, offsets: Tensor, width: int) -> Tensor:
    """sum_i softmax_i(logits + prior) matches over each graph's rows: [rows, items] to [graphs, items].

    Each graph has one more row, which is not given and is all zeros.
    """
    if is_fused(logits):
        return _Mix.run(logits, matches, prior, offsets)
    rows, real = padded_rows(offsets, width)
    logits = (logits + prior[:, None])[rows].masked_fill(~real[..., None], -torch.inf)
    return (pad(logits, (0, 0, 1, 0)).softmax(dim=1)[:, 1:] * matches[rows]).sum(dim=1)


class _Mix(Fused):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, matches: Tensor, prior: Tensor, offsets: Tensor) -> Tensor:
        ctx.inputs, ctx.dtype = (
            (stored(logits), stored(matches), floats(prior), offsets.numpy()),
            logits.dtype,
        )
        # Large arrays come from numpy, which asks for huge pages. numba's own would cost more in page faults.
        ctx.saved = np.zeros((3, len(offsets) - 1, logits.shape[1]), F32)
        _forward(*ctx.inputs, *ctx.saved)
        return torch.from_numpy(ctx.saved[0].view())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        results = [np.empty_like(part) for part in ctx.inputs[:3]]
        _backward(*ctx.inputs, *ctx.saved, floats(gradients[0]), *results)
        logits, matches, prior = map(torch.from_numpy, results)
        return logits.view(ctx.dtype), matches.view(ctx.dtype), prior, None


@parallel
def _forward(
    logits: np.ndarray,
    matches: np.ndarray,
    prior: np.ndarray,
    offsets: np.ndarray,
    mixed: np.ndarray,
    tops: np.ndarray,
    totals: np.ndarray,
) -> None:
    for g in prange(len(mixed)):
        for c in range(0, mixed.shape[1], LANES):
            top, mix = filled(0), filled(0)
            for node in range(offsets[g], offsets[g + 1]):
                top = maximum(top, load(logits, (node, c)) + prior[node])
            shares = exp(0 - top)
            for node in range(offsets[g], offsets[g + 1]):
                weight = exp(load(logits, (node, c)) + prior[node] - top)
                shares, mix = shares + weight, mix + weight * load(matches, (node, c))
            store(mixed, (g, c), mix / shares)
            store(tops, (g, c), top)
            store(totals, (g, c), shares)


@parallel
def _backward(
    logits: np.ndarray,
    matches: np.ndarray,
    prior: np.ndarray,
    offsets: np.ndarray,
    mixed: np.ndarray,
    tops: np.ndarray,
    totals: np.ndarray,
    d_mixed: np.ndarray,
    d_logits: np.ndarray,
    d_matches: np.ndarray,
    d_prior: np.ndarray,
) -> None:
    d_logits[offsets[-1] :], d_matches[offsets[-1] :], d_prior[offsets[-1] :] = 0, 0, 0
    for g in prange(len(mixed)):
        for node in range(offsets[g], offsets[g + 1]):
            d_shift = filled(0)
            for c in range(0, mixed.shape[1], LANES):
                share = exp(load(logits, (node, c)) + prior[node] - load(tops, (g, c)))
                # No true total is under 1. Past the end of the row they are 0.
                weighted = load(d_mixed, (g, c)) * share / maximum(load(totals, (g, c)), 1)
                change = weighted * (load(matches, (node, c)) - load(mixed, (g, c)))
                store(d_matches, (node, c), weighted)
                store(d_logits, (node, c), change)
                d_shift += change
            d_prior[node] = total(d_shift)

"""Interest attention (eq. 12-13) for every candidate at once, as the paper's full softmax needs."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn.functional import pad

from nextpick.sessions.network.kernels.common import (
    F32,
    Fused,
    exp,
    floats,
    is_fused,
    load,
    parallel,
    store,
    stored,
)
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
    shape = mixed.shape
    for g in prange(shape[0]):
        mix, top, total = mixed[g], tops[g], totals[g]
        for node in range(offsets[g], offsets[g + 1]):
            logit, shift = logits[node], prior[node]
            for c in range(shape[1]):
                value = load(logit, c) + shift
                top[c] = value if value > top[c] else top[c]
        for node in range(offsets[g], offsets[g + 1]):
            logit, match, shift = logits[node], matches[node], prior[node]
            for c in range(shape[1]):
                weight = exp(load(logit, c) + shift - top[c])
                total[c] += weight
                mix[c] += weight * load(match, c)
        for c in range(shape[1]):
            total[c] += exp(-top[c])
            mix[c] /= total[c]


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
        mix, top, total, slope = mixed[g], tops[g], totals[g], d_mixed[g]
        for node in range(offsets[g], offsets[g + 1]):
            logit, match, shift, d_shift = logits[node], matches[node], prior[node], F32(0)
            d_logit, d_match = d_logits[node], d_matches[node]
            for c in range(len(mix)):
                weighted = slope[c] * exp(load(logit, c) + shift - top[c]) / total[c]
                change = weighted * (load(match, c) - mix[c])
                store(d_match, c, weighted)
                store(d_logit, c, change)
                d_shift += change
            d_prior[node] = d_shift

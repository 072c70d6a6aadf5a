"""Interest attention (eq. 12-13) for a short list of candidates per graph.

Eq. 18-19 are linear, so a candidate v scores v . query + sum_i softmax_i(v . key_i + prior_i) (v . value_i).
That is exact, and never builds the graphs x candidates x d tensor of interest vectors.
"""

from typing import Any

import numpy as np
import torch
from numba import get_num_threads, prange
from torch import Tensor

from nextpick.sessions.network.kernels.common import F32, parallel
from nextpick.sessions.network.kernels.fused import Fused, floats, is_fused
from nextpick.sessions.network.kernels.padding import padded_rows
from nextpick.sessions.network.kernels.rows import add_scaled, dot, softmax_in_place


def score_picks(
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    prior: Tensor,
    table: Tensor,
    picks: Tensor,
    offsets: Tensor,
    width: int,
) -> tuple[Tensor, Tensor]:
    """Both terms, each [graphs, picks], for the rows `picks` of `table`. A pick of -1 gets zeros."""
    if is_fused(query):
        return _Picks.run(query, keys, values, prior, table, picks, offsets, width)
    rows, real = padded_rows(offsets, width)
    picked = table[picks] * (picks >= 0)[..., None]
    logits = picked @ keys[rows].mT + prior[rows][:, None]
    weights = logits.masked_fill(~real[:, None], -torch.inf).softmax(dim=2)  # eq. 12
    return (picked @ query[..., None])[..., 0], (weights * (picked @ values[rows].mT)).sum(dim=2)  # eq. 13


class _Picks(Fused):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor]:
        query, keys, values, prior, table = map(floats, inputs[:5])
        picks, offsets, width = inputs[5:]
        ctx.inputs = query, keys, values, table, picks.numpy(), offsets.numpy()
        ctx.saved = np.empty((2, *picks.shape, width), F32)
        base, interest = _forward(*ctx.inputs, *ctx.saved, prior)
        return torch.from_numpy(base), torch.from_numpy(interest)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        results = _backward(*ctx.inputs, *ctx.saved, *map(floats, gradients), get_num_threads())
        return *map(torch.from_numpy, results), None, None, None


@parallel
def _forward(
    query: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    picks: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    matches: np.ndarray,
    prior: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    base, interest = np.zeros(picks.shape, F32), np.zeros(picks.shape, F32)
    for g in prange(len(picks)):
        first, count = offsets[g], offsets[g + 1] - offsets[g]
        for k in range(picks.shape[1]):
            if picks[g, k] < 0:
                continue
            candidate = table[picks[g, k]]
            base[g, k] = dot(candidate, query[g])
            for n in range(count):
                weights[g, k, n] = prior[first + n] + dot(candidate, keys[first + n])
                matches[g, k, n] = dot(candidate, values[first + n])
            softmax_in_place(weights[g, k, :count])
            for n in range(count):
                interest[g, k] += weights[g, k, n] * matches[g, k, n]
    return base, interest


@parallel
def _backward(
    query: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    picks: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    matches: np.ndarray,
    d_base: np.ndarray,
    d_interest: np.ndarray,
    threads: int,
) -> tuple[np.ndarray, ...]:
    d_query, d_keys, d_values = (
        np.zeros(query.shape, F32),
        np.zeros(keys.shape, F32),
        np.zeros(keys.shape, F32),
    )
    d_prior, d_table = np.zeros(len(keys), F32), np.zeros(table.shape, F32)
    d_logits = np.empty_like(weights)
    for g in prange(len(picks)):
        first, count = offsets[g], offsets[g + 1] - offsets[g]
        for k in range(picks.shape[1]):
            if picks[g, k] < 0:
                continue
            candidate, interest = table[picks[g, k]], F32(0)
            add_scaled(d_query[g], d_base[g, k], candidate)
            for n in range(count):
                interest += weights[g, k, n] * matches[g, k, n]
            for n in range(count):
                d_match = d_interest[g, k] * weights[g, k, n]
                d_logits[g, k, n] = d_match * (matches[g, k, n] - interest)
                d_prior[first + n] += d_logits[g, k, n]
                add_scaled(d_keys[first + n], d_logits[g, k, n], candidate)
                add_scaled(d_values[first + n], d_match, candidate)
    # Graphs share candidates, so each thread owns some rows of the table: no race, and a fixed order of sums.
    for thread in prange(threads):
        for g in range(len(picks)):
            for k in range(picks.shape[1]):
                if picks[g, k] < 0 or picks[g, k] % threads != thread:
                    continue
                d_candidate = d_table[picks[g, k]]
                add_scaled(d_candidate, d_base[g, k], query[g])
                for n in range(offsets[g + 1] - offsets[g]):
                    add_scaled(d_candidate, d_logits[g, k, n], keys[offsets[g] + n])
                    add_scaled(d_candidate, d_interest[g, k] * weights[g, k, n], values[offsets[g] + n])
    return d_query, d_keys, d_values, d_prior, d_table

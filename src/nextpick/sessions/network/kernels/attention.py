"""Scaled dot-product attention inside each graph (eq. 14)."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from nextpick.sessions.network.kernels.common import F32, parallel
from nextpick.sessions.network.kernels.fused import Fused, is_fused, stored
from nextpick.sessions.network.kernels.lanes import LANES, load, store
from nextpick.sessions.network.kernels.padding import padded_rows
from nextpick.sessions.network.kernels.rows import add_mixture, attend_to, clear, dot, dots


def attend(
    queries: Tensor, owner: Tensor, keys: Tensor, values: Tensor, offsets: Tensor, width: int
) -> Tensor:
    """Query q attends to the nodes of graph `owner[q]`. Owners ascend; no graph has over `width` nodes."""
    if is_fused(queries):
        return _Attention.run(queries, owner, keys, values, offsets, width)
    rows, real = (part[owner] for part in padded_rows(offsets, width))
    logits = torch.einsum("qd,qnd->qn", queries, keys[rows]).float() / queries.shape[1] ** 0.5
    weights = logits.masked_fill(~real, -torch.inf).softmax(dim=1)
    return torch.einsum("qn,qnd->qd", weights.to(values.dtype), values[rows])


class _Attention(Fused):
    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, owner: Tensor, keys: Tensor, values: Tensor, offsets: Tensor, width: int
    ) -> Tensor:
        ctx.dtype = values.dtype
        rows = [stored(part.to(ctx.dtype)) for part in (queries, keys, values)]
        ctx.inputs = *rows, offsets.numpy(), np.arange(max(len(queries), len(keys)))
        ctx.weights, ctx.owner = np.empty((len(queries), width), F32), owner.numpy()
        mixed = np.empty_like(rows[0])
        _forward(*ctx.inputs, ctx.owner, ctx.weights, mixed)
        return torch.from_numpy(mixed).view(ctx.dtype)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        results = [np.empty_like(part) for part in ctx.inputs[:3]]
        query_offsets = np.searchsorted(ctx.owner, np.arange(len(ctx.inputs[3])))
        for result in results[1:]:
            result[ctx.inputs[3][-1] :] = 0  # filler
        d_logits = np.empty_like(ctx.weights)
        _backward(*ctx.inputs, query_offsets, ctx.weights, stored(gradients[0]), d_logits, *results)
        queries, keys, values = (torch.from_numpy(result).view(ctx.dtype) for result in results)
        return queries, None, keys, values, None, None


@parallel
def _forward(
    queries: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
    numbers: np.ndarray,
    owner: np.ndarray,
    weights: np.ndarray,
    mixed: np.ndarray,
) -> None:
    for q in prange(len(queries)):
        nodes = numbers[offsets[owner[q]] : offsets[owner[q] + 1]]
        attend_to(queries[q], keys, values, nodes, weights[q, : len(nodes)], mixed[q])


@parallel
def _backward(
    queries: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
    numbers: np.ndarray,
    query_offsets: np.ndarray,
    weights: np.ndarray,
    d_mixed: np.ndarray,
    d_logits: np.ndarray,
    d_queries: np.ndarray,
    d_keys: np.ndarray,
    d_values: np.ndarray,
) -> None:
    scale = F32(1) / np.sqrt(F32(queries.shape[1]))
    for g in prange(len(offsets) - 1):
        first, stop = query_offsets[g], query_offsets[g + 1]
        nodes, askers = numbers[offsets[g] : offsets[g + 1]], numbers[first:stop]
        for q in range(first, stop):
            slopes = d_logits[q, : len(nodes)]
            dots(d_mixed[q], values, nodes, slopes)
            mean = dot(slopes, weights[q, : len(nodes)])
            for at in range(0, len(nodes), LANES):
                store(slopes, at, scale * load(weights, (q, at)) * (load(slopes, at) - mean))
            clear(d_queries[q])
            add_mixture(d_queries[q], slopes, keys, nodes)
        for n in range(len(nodes)):
            clear(d_keys[nodes[n]])
            add_mixture(d_keys[nodes[n]], d_logits[first:stop, n], queries, askers)
            clear(d_values[nodes[n]])
            add_mixture(d_values[nodes[n]], weights[first:stop, n], d_mixed, askers)

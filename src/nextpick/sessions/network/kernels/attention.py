"""Scaled dot-product attention inside each graph (eq. 14)."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from nextpick.sessions.network.kernels.common import F32, parallel
from nextpick.sessions.network.kernels.fused import Fused, is_fused, stored
from nextpick.sessions.network.kernels.padding import padded_rows
from nextpick.sessions.network.kernels.rows import add_scaled, clear, dot, softmax_in_place


def attend(
    queries: Tensor, owner: Tensor, keys: Tensor, values: Tensor, offsets: Tensor, width: int
) -> Tensor:
    """Query q attends to the nodes of graph `owner[q]`. Owners ascend; no graph has over `width` nodes."""
    if is_fused(queries):
        return _Attention.run(queries, owner, keys, values, offsets, width)
    rows, real = (part[owner] for part in padded_rows(offsets, width))
    logits = torch.einsum("qd,qnd->qn", queries, keys[rows]).float() / queries.shape[1] ** 0.5
    weights = logits.masked_fill(~real, -torch.inf).softmax(dim=1)
    return torch.einsum("qn,qnd->qd", weights.to(values.dtype), values[rows]).float()


class _Attention(Fused):
    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, owner: Tensor, keys: Tensor, values: Tensor, offsets: Tensor, width: int
    ) -> Tensor:
        ctx.inputs = stored(queries), owner.numpy(), stored(keys), stored(values), offsets.numpy()
        ctx.weights = np.empty((len(queries), width), F32)
        return torch.from_numpy(_forward(*ctx.inputs, ctx.weights))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        queries, keys, values = map(
            torch.from_numpy, _backward(*ctx.inputs, ctx.weights, stored(gradients[0]))
        )
        return queries, None, keys, values, None, None


@parallel
def _forward(
    queries: np.ndarray,
    owner: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    mixed = np.empty(queries.shape, F32)
    scale = F32(queries.shape[1] ** -0.5)
    for q in prange(len(queries)):
        first, stop = offsets[owner[q]], offsets[owner[q] + 1]
        for node in range(first, stop):
            weights[q, node - first] = scale * dot(queries[q], keys[node])
        softmax_in_place(weights[q, : stop - first])
        clear(mixed[q])
        for node in range(first, stop):
            add_scaled(mixed[q], weights[q, node - first], values[node])
    return mixed


@parallel
def _backward(
    queries: np.ndarray,
    owner: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    d_mixed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    d_queries, d_keys, d_values = (
        np.zeros(queries.shape, F32),
        np.zeros(keys.shape, F32),
        np.zeros(keys.shape, F32),
    )
    d_weights = np.empty_like(weights)
    query_offsets = np.searchsorted(owner, np.arange(len(offsets)))
    scale = F32(queries.shape[1] ** -0.5)
    for g in prange(len(offsets) - 1):
        first, count = offsets[g], offsets[g + 1] - offsets[g]
        for q in range(query_offsets[g], query_offsets[g + 1]):
            for n in range(count):
                d_weights[q, n] = dot(d_mixed[q], values[first + n])
            mean = dot(weights[q, :count], d_weights[q, :count])
            for n in range(count):
                d_logit = scale * weights[q, n] * (d_weights[q, n] - mean)
                add_scaled(d_queries[q], d_logit, keys[first + n])
                add_scaled(d_keys[first + n], d_logit, queries[q])
                add_scaled(d_values[first + n], weights[q, n], d_mixed[q])
    return d_queries, d_keys, d_values

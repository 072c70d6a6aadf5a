"""The softmax denominator over a batch's shared candidates, and draws from that softmax."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn.functional import pad

from nextpick.sessions.network.kernels.common import F32, parallel, within
from nextpick.sessions.network.kernels.fused import Fused, floats, is_fused, stored
from nextpick.sessions.network.kernels.lanes import (
    LANES,
    exp,
    filled,
    highest,
    load_whole,
    maximum,
    store,
    total,
)

_BLOCK = 64
_SHAPE_STEP = 2 * _BLOCK  # bfloat16 products are compiled anew for every new shape
_ABSENT = -1e4
_NEGLIGIBLE = 1e-13  # a smaller share becomes 0, as products with it would be slow


def mass_and_draws(
    query: Tensor, table: Tensor, log_weights: Tensor, skipped: Tensor, quantiles: Tensor, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """log sum_c exp(query . table_c + log_weights_c) for each query, and the c at each of its `quantiles`.

    Each query leaves out its row of `skipped`, where -1 is padding. Quantiles ascend within a row.
    """
    if is_fused(query):
        return _Mass.run(query, table, log_weights, skipped, quantiles, dtype)
    logits = (query.to(dtype) @ table.to(dtype).T).float() + log_weights
    logits = pad(logits, (1, 0)).scatter(1, skipped + 1, _ABSENT)[:, 1:]
    cumulative = logits.detach().softmax(dim=1).cumsum(dim=1)
    draws = torch.searchsorted(cumulative, quantiles * cumulative[:, -1:])
    return logits.logsumexp(dim=1), draws


class _Mass(Fused):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor]:
        query, table, log_weights, skipped, quantiles, dtype = inputs
        ctx.rows, ctx.query, filler = len(table), query, -len(table) % _SHAPE_STEP
        ctx.table = pad(table.to(dtype), (0, 0, 0, filler))
        ctx.shares = query.to(dtype) @ ctx.table.T
        # Below even the skipped rows, so that filler is never drawn when every real row is skipped.
        log_weights = pad(log_weights, (0, filler), value=2 * _ABSENT)
        results = _forward(stored(ctx.shares), floats(log_weights), skipped.numpy(), floats(quantiles))
        log_mass, ctx.totals, draws = map(torch.from_numpy, results)
        return log_mass, draws

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        scale = (gradients[0] / ctx.totals)[:, None]
        d_table = ((ctx.query * scale).to(ctx.table.dtype).T @ ctx.shares).T
        return (ctx.shares @ ctx.table) * scale, d_table[: ctx.rows].float(), None, None, None, None


@parallel
def _forward(
    logits: np.ndarray, log_weights: np.ndarray, skipped: np.ndarray, quantiles: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Overwrites `logits` with their unnormalised softmax, which is all that the gradient needs."""
    log_mass, totals = np.empty(len(logits), F32), np.empty(len(logits), F32)
    draws = np.empty(quantiles.shape, np.int64)
    for g in prange(len(logits)):
        row, shares = logits[g], np.empty(logits.shape[1], F32)
        sums = np.empty(len(row) // _BLOCK, F32)
        for c in range(0, len(row), LANES):
            store(shares, c, load_whole(row, c) + load_whole(log_weights, c))
        for c in skipped[g]:
            if c >= 0:
                shares[c] = _ABSENT
        tops = filled(-np.inf)
        for c in range(0, len(row), LANES):
            tops = maximum(tops, load_whole(shares, c))
        top, whole = highest(tops), F32(0)
        for c in range(0, len(row), _BLOCK):
            block = filled(0)
            for at in range(c, c + _BLOCK, LANES):
                share = maximum(exp(load_whole(shares, at) - top) - _NEGLIGIBLE, 0)
                store(shares, at, share)
                store(row, at, share)
                block += share
            whole += total(block)
            sums[c // _BLOCK] = whole
        log_mass[g], totals[g] = top + np.log(whole), whole
        _draw(shares, sums, quantiles[g], draws[g])
    return log_mass, totals, draws


@within
def _draw(shares: np.ndarray, sums: np.ndarray, quantiles: np.ndarray, draws: np.ndarray) -> None:
    """`sums` runs up to the end of each block of the shares."""
    block = 0
    for k in range(len(quantiles)):
        goal = max(quantiles[k] * sums[-1], F32(_NEGLIGIBLE))
        while block < len(sums) - 1 and sums[block] < goal:
            block += 1
        passed, draws[k] = sums[block - 1] if block else F32(0), 0
        for c in range(block * _BLOCK, (block + 1) * _BLOCK):
            if shares[c] > 0:
                draws[k], passed = c, passed + shares[c]
                if passed >= goal:
                    break

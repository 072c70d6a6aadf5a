"""The softmax denominator over a batch's shared candidates, and draws from that softmax."""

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

_BLOCK = 64
_SHAPE_STEP = 2 * _BLOCK  # bfloat16 products are compiled anew for every new shape
_ABSENT = -1e4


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
        for c in range(len(row)):
            shares[c] = load(row, c) + log_weights[c]
        for c in skipped[g]:
            if c >= 0:
                shares[c] = _ABSENT
        # A float maximum does not vectorise. These integers are ordered as the floats are.
        highest = np.int32(-(2**31))
        for c in range(len(row)):
            highest = max(highest, np.int32(shares[c] * F32(16)))
        top, total = F32(highest / 16), F32(0)
        for c in range(len(row)):
            shares[c] = exp(shares[c] - top) if shares[c] > top - F32(30) else F32(0)
            store(row, c, shares[c])
            total += shares[c]
        log_mass[g], totals[g] = top + np.log(total), total
        c, passed, last = 0, F32(0), 0
        for k in range(quantiles.shape[1]):
            goal = quantiles[g, k] * total
            while c < len(row):
                if c % _BLOCK == 0:
                    block = F32(0)
                    for share in shares[c : c + _BLOCK]:
                        block += share
                    if passed + block < goal * F32(0.9999):
                        c, passed = c + _BLOCK, passed + block
                        continue
                if shares[c] > 0:
                    last = c
                    if passed + shares[c] >= goal:
                        break
                c, passed = c + 1, passed + shares[c]
            draws[g, k] = last
    return log_mass, totals, draws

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
from nextpick.sessions.network.kernels.lanes import LANES, filled, load, store, total
from nextpick.sessions.network.kernels.padding import padded_rows
from nextpick.sessions.network.kernels.rows import add_mixture, add_number, add_scaled, dots, mix_interest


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
    """Each graph's real picks are moved to the start of its row, which `places` records."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor]:
        query, keys, values, prior, table = map(floats, inputs[:5])
        picks, offsets = (part.numpy() for part in inputs[5:7])
        rows, places = np.empty((2, *picks.shape), np.int64)
        weights, matches = np.empty((2, len(keys), picks.shape[1]), F32)
        counts, packed = np.empty(len(picks), np.int64), np.empty((2, *picks.shape), F32)
        ctx.saved = query, keys, values, table, offsets, rows, places, counts, weights, matches, packed
        terms = np.zeros_like(packed)
        _forward(*ctx.saved, picks, prior, terms)
        return torch.from_numpy(terms[0]), torch.from_numpy(terms[1])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        query, keys, values, table = ctx.saved[:4]
        results = [np.zeros_like(part) for part in (query, keys, values, keys[:, 0], table)]
        slopes = np.empty_like(ctx.saved[-1]), *np.empty((2, *ctx.saved[-2].shape), F32)
        _backward(
            *ctx.saved, *map(floats, gradients), *slopes, *results, np.arange(len(keys)), get_num_threads()
        )
        return *map(torch.from_numpy, results), None, None, None


@parallel
def _forward(
    query: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    matches: np.ndarray,
    packed: np.ndarray,
    picks: np.ndarray,
    prior: np.ndarray,
    terms: np.ndarray,
) -> None:
    for g in prange(len(picks)):
        first, stop, count = offsets[g], offsets[g + 1], 0
        for k in range(picks.shape[1]):
            rows[g, count], places[g, count] = picks[g, k], k
            count += picks[g, k] >= 0
        counts[g], chosen = count, rows[g, :count]
        dots(query[g], table, chosen, packed[0, g])
        for node in range(first, stop):
            dots(keys[node], table, chosen, weights[node])
            add_number(weights[node, :count], prior[node])
            dots(values[node], table, chosen, matches[node])
        mix_interest(weights[first:stop], matches[first:stop], packed[1, g, :count])
        for k in range(count):
            terms[0, g, places[g, k]], terms[1, g, places[g, k]] = packed[0, g, k], packed[1, g, k]


@parallel
def _backward(
    query: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    matches: np.ndarray,
    packed: np.ndarray,
    d_base: np.ndarray,
    d_interest: np.ndarray,
    d_packed: np.ndarray,
    d_logits: np.ndarray,
    d_matches: np.ndarray,
    d_query: np.ndarray,
    d_keys: np.ndarray,
    d_values: np.ndarray,
    d_prior: np.ndarray,
    d_table: np.ndarray,
    numbers: np.ndarray,
    threads: int,
) -> None:
    for g in prange(len(rows)):
        count = counts[g]
        for k in range(count):
            d_packed[0, g, k], d_packed[1, g, k] = d_base[g, places[g, k]], d_interest[g, places[g, k]]
        chosen, slopes, interest = rows[g, :count], d_packed[1, g, :count], packed[1, g, :count]
        add_mixture(d_query[g], d_packed[0, g], table, chosen)
        for node in range(offsets[g], offsets[g + 1]):
            sums = filled(0)
            for at in range(0, count, LANES):
                d_match = load(slopes, at) * load(weights[node, :count], at)
                d_logit = d_match * (load(matches[node, :count], at) - load(interest, at))
                store(d_matches, (node, at), d_match)
                store(d_logits, (node, at), d_logit)
                sums += d_logit
            d_prior[node] = total(sums)
            add_mixture(d_keys[node], d_logits[node], table, chosen)
            add_mixture(d_values[node], d_matches[node], table, chosen)
    # Graphs share candidates, so each thread owns some rows of the table: no race, and a fixed order of sums.
    for thread in prange(threads):
        for g in range(len(rows)):
            first, stop = offsets[g], offsets[g + 1]
            for k in range(counts[g]):
                if rows[g, k] % threads == thread:
                    d_candidate = d_table[rows[g, k]]
                    add_scaled(d_candidate, d_packed[0, g, k], query[g])
                    add_mixture(d_candidate, d_logits[first:stop, k], keys, numbers[first:stop])
                    add_mixture(d_candidate, d_matches[first:stop, k], values, numbers[first:stop])

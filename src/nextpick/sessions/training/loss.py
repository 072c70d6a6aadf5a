"""Softmax cross-entropy (eq. 20-21), in full or estimated from samples, and two baselines' pairwise loss."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

from nextpick.sessions.network.intent import Intent
from nextpick.sessions.network.kernels.mass import mass_and_draws
from nextpick.sessions.network.kernels.padding import padded_rows

DRAWS = 16
_BPR_NEGATIVES = 512


def full_loss(intent: Intent, table: Tensor, own: Tensor, targets: Tensor) -> Tensor:
    """`own` and `targets` are the rows of `table` for each node and for each graph's next click."""
    return cross_entropy(intent.all_scores(table, own), targets)


def sampled_loss(
    intent: Intent,
    table: Tensor,
    log_weights: Tensor,
    own: Tensor,
    targets: Tensor,
    dtype: torch.dtype,
    draws: int = DRAWS,
) -> Tensor:
    """The same loss, from an unbiased estimate of the softmax's denominator.

    The target and the session's own items are scored in full. The other rows of `table` stand in for the
    catalogue, each `exp(log_weights)` times. Their query term is summed exactly; their interest term,
    which costs far more, is averaged over a few rows drawn in proportion to that query term.
    """
    rows, real = padded_rows(intent.graphs.offsets, intent.graphs.width)
    own = torch.where(real, own[rows], -1)
    is_repeat = (own == targets[:, None]).any(dim=1)
    exact = torch.cat([own, torch.where(is_repeat, -1, targets)[:, None]], dim=1)
    quantiles = (torch.arange(draws, device=own.device) + torch.rand(len(own), 1, device=own.device)) / draws
    log_mass, drawn = mass_and_draws(intent.query, table, log_weights, exact, quantiles, dtype)

    base, rest = intent.terms(table, torch.cat([exact, drawn], dim=1))
    exact_scores = (base + rest)[:, :-draws].masked_fill(exact < 0, -torch.inf)
    # Zero in value. Its gradient accounts for the draws' dependence on the query term.
    tilt = base[:, -draws:] - base[:, -draws:].detach()
    others = (
        log_mass
        + (rest[:, -draws:] + tilt - tilt.mean(dim=1, keepdim=True)).logsumexp(dim=1)
        - math.log(draws)
    )
    labels = (exact == targets[:, None]).byte().argmax(dim=1)
    return cross_entropy(torch.cat([exact_scores, others[:, None]], dim=1), labels)


def bpr_loss(intent: Intent, table: Tensor, log_weights: Tensor, targets: Tensor) -> Tensor:
    """-log sigmoid(the target's score less another item's), over items drawn evenly from the catalogue."""
    drawn = torch.multinomial(log_weights.exp(), _BPR_NEGATIVES, replacement=True)
    own = (intent.query * table.index_select(0, targets)).sum(dim=1, keepdim=True)
    return softplus(intent.query @ table.index_select(0, drawn).T - own).mean()

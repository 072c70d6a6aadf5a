"""Fitting the second stage on the validation period, which neither the network nor the counts have seen."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from nextpick.sessions.data.log import Prefixes
from nextpick.sessions.evaluation.metrics import accuracy, gains, target_ranks
from nextpick.sessions.ranking.rankers import NetworkRanker
from nextpick.sessions.ranking.reranker import DEPTH, Reranker
from nextpick.sessions.settings import SessionRules
from nextpick.sessions.state import State
from nextpick.sessions.training.trainer import seeded

_PUBLISHED_MIN_CLICKS = 5
_FEWEST_PAIRS, _MOST_PAIRS = 500, 40_000
_HELD_OUT_EVERY = 4
_BATCH, _EPOCHS, _FEWEST_STEPS, _RATE = 256, 12, 100, 0.01


def add_second_stage(
    state: State, clicks: pd.DataFrame, pairs: pd.DataFrame, rules: SessionRules
) -> tuple[State, dict[str, Any]]:
    """The model with a second stage if that helps on held-out sessions, and the record of that trial."""
    if not state.settings.second_stage:
        return state, {"kept": False, "reason": "it is switched off"}
    # A rarer item was kept only because of its later clicks, and that must not be learned.
    established = np.append(
        state.catalogue.clicks >= max(rules.min_item_clicks, _PUBLISHED_MIN_CLICKS), False
    )
    prefixes = state.unseen_pairs(clicks, pairs)
    prefixes = prefixes[established[prefixes.targets] & (prefixes.known_clicks() > 0)]
    prefixes = prefixes[:: math.ceil(len(prefixes) / _MOST_PAIRS) or 1]
    is_held_out = np.unique(prefixes.first, return_inverse=True)[1] % _HELD_OUT_EVERY == 0
    ranker = NetworkRanker(state)
    evidence, usable, labels = _examples(ranker, prefixes[~is_held_out], established)
    if len(labels) < _FEWEST_PAIRS:
        return state, {"kept": False, "reason": "the validation period is too small to fit it"}
    with seeded(state.seed):
        staged = replace(state, reranker=_fit(evidence, usable, labels))

    held_out = prefixes[is_held_out]
    before, after = (target_ranks(rank, held_out)[0] for rank in (ranker.rank, NetworkRanker(staged).rank))
    change = gains(after) - gains(before)
    kept = bool(change.mean() > change.std() / math.sqrt(len(change)))
    trial = {
        "kept": kept,
        "reason": f"it {'helped' if kept else 'gave no clear gain'} on held-out validation sessions",
        "held_out_pairs": len(held_out),
        "without": accuracy(before),
        "with": accuracy(after),
    }
    return staged if kept else state, trial


def _examples(
    ranker: NetworkRanker, prefixes: Prefixes, established: np.ndarray
) -> tuple[Tensor, Tensor, Tensor]:
    """Where the target is a candidate: the evidence, which candidates count, and the target's place."""
    lists = ranker.rank(prefixes, DEPTH)
    is_target = lists.items == prefixes.targets[:, None]
    found = is_target.any(axis=1)
    items, scores = lists.items[found], torch.from_numpy(lists.scores[found]).float()
    evidence = ranker.evidence.gather(prefixes[found], torch.from_numpy(items), scores)
    return evidence, torch.from_numpy(established[items]), torch.from_numpy(is_target[found].argmax(axis=1))


def _fit(evidence: Tensor, usable: Tensor, labels: Tensor) -> Reranker:
    reranker = Reranker()
    reranker.standardise_for(evidence[:: math.ceil(len(evidence) / 2_000)])
    steps = max(_FEWEST_STEPS, _EPOCHS * len(labels) // _BATCH)
    optimiser = torch.optim.AdamW(reranker.parameters(), _RATE, weight_decay=0.05)
    for step in range(steps):
        batch = torch.randint(len(labels), (_BATCH,))
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
        optimiser.zero_grad()
        cross_entropy(
            reranker(evidence[batch]).masked_fill(~usable[batch], -torch.inf), labels[batch]
        ).backward()
        optimiser.step()
        reranker.trend.data.clamp_(min=0)
    return reranker

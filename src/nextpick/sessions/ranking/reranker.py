"""The small network that turns evidence into a change of score."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

PRIOR, TRENDS = 0, slice(1, 4)  # the columns that all evidence starts with
_HIDDEN = 64


class Plan(NamedTuple):
    """What a job's lists are made from. A model stores it, so each name must keep its meaning."""

    sources: Sequence[str]  # of candidates, beside the first ranker's best
    evidence: Sequence[str]  # groups of columns: a first score, "trends", and any others
    cold_trust: float = 1.0  # the share of its change of score that an item with no events takes
    cold_lift: float = 0.0  # added to such an item's score
    ceilings: Sequence[float] = ()  # of the live ranker's columns: it has learned nothing about larger values


class Reranker(nn.Module):
    centre: Tensor
    scale: Tensor

    def __init__(self, plan: Plan, columns: int) -> None:
        super().__init__()
        self.plan = plan
        self.register_buffer("centre", torch.zeros(columns))
        self.register_buffer("scale", torch.ones(columns))
        self.hidden, self.out = nn.Linear(columns, _HIDDEN), nn.Linear(_HIDDEN, 1, bias=False)
        self.trend = nn.Parameter(torch.zeros(TRENDS.stop - TRENDS.start))
        nn.init.zeros_(self.out.weight)

    @classmethod
    def from_arrays(cls, plan: Plan, arrays: dict[str, np.ndarray]) -> Self:
        with torch.random.fork_rng(devices=[]):
            reranker = cls(plan, len(arrays["centre"]))
        reranker.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
        return reranker

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.numpy() for name, tensor in self.state_dict().items()}

    def standardise_for(self, evidence: Tensor) -> None:
        """From [candidates, columns]."""
        spread, self.centre = torch.std_mean(evidence, dim=0)
        self.scale = torch.where(spread > 1e-3, 1 / spread.clamp(min=0.1), 0)
        # Click counts bypass the hidden layer and have weights of at least zero: rarity never raises a score.
        self.scale[TRENDS] = 0

    def forward(self, evidence: Tensor) -> Tensor:
        """New scores, [sessions, candidates]."""
        weights = self.hidden.weight * self.scale  # standardising the weights spares a pass over the evidence
        hidden = nn.functional.linear(evidence, weights, self.hidden.bias - weights @ self.centre)
        return evidence[..., PRIOR] + self.out(hidden.relu_())[..., 0] + evidence[..., TRENDS] @ self.trend

    @torch.inference_mode()
    def rescore(self, evidence: np.ndarray, real: np.ndarray, cold: np.ndarray) -> np.ndarray:
        """Scores of the `real` candidates, and -inf for padding. `cold` marks the items with no events."""
        new = np.where(real, self(torch.from_numpy(evidence)).numpy(), -np.inf)
        if cold.any():
            old = np.where(real, evidence[..., PRIOR], -np.inf)
            before, after = (
                np.logaddexp.reduce(np.where(cold, -np.inf, part), 1, keepdims=True) for part in (old, new)
            )
            unmoved = evidence[..., PRIOR] + np.where(np.isfinite(before), after - before.clip(min=-1e9), 0)
            trust = self.plan.cold_trust
            new[cold] = trust * new[cold] + (1 - trust) * unmoved[cold] + self.plan.cold_lift
        return new

"""A job's ranker as a torch module, while it is fitted."""

import torch
from torch import Tensor, nn

from nextpick.sessions.ranking.reranker import PRIOR, TRENDS, Plan, Reranker

_HIDDEN = 64


class TrainableReranker(nn.Module):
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

    def fitted(self) -> Reranker:
        """A copy that needs no torch."""
        return Reranker(
            self.plan, {name: tensor.numpy().copy() for name, tensor in self.state_dict().items()}
        )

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

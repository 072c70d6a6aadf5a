"""The small network that turns evidence into a change of score."""

import torch
from torch import Tensor, nn

from nextpick.sessions.ranking.columns import COLUMNS, SCORE, TRENDS

DEPTH = 100  # how many of the network's best candidates it sees
_HIDDEN = 64


class Reranker(nn.Module):
    centre: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(COLUMNS))
        self.register_buffer("scale", torch.ones(COLUMNS))
        self.hidden, self.out = nn.Linear(COLUMNS, _HIDDEN), nn.Linear(_HIDDEN, 1, bias=False)
        self.trend = nn.Parameter(torch.zeros(TRENDS.stop - TRENDS.start))
        nn.init.zeros_(self.out.weight)

    def standardise_for(self, evidence: Tensor) -> None:
        spread, self.centre = torch.std_mean(evidence.flatten(0, 1), dim=0)
        self.scale = torch.where(spread > 1e-3, 1 / spread.clamp(min=0.1), 0)
        # Click counts bypass the hidden layer and have weights of at least zero: rarity never raises a score.
        self.scale[TRENDS] = 0

    def forward(self, evidence: Tensor) -> Tensor:
        """New scores, [sessions, candidates]."""
        change = self.out(self.hidden((evidence - self.centre) * self.scale).relu_())[..., 0]
        return evidence[..., SCORE] + change + evidence[..., TRENDS] @ self.trend

    def rescore(self, evidence: Tensor, scores: Tensor, unclicked: Tensor | None = None) -> Tensor:
        """`scores`, best first, with the first DEPTH replaced. The rest stay below, in their order.

        `unclicked` marks those of the first DEPTH that have no clicks. Such an item may be dead stock, where
        a lack of evidence should count in full, or new, where it says nothing. So it counts half.
        """
        head, tail = scores[:, :DEPTH], scores[:, DEPTH:]
        new = torch.where(head.isfinite(), self(evidence), head)
        if unclicked is not None:
            before, after = (
                part.masked_fill(unclicked, -torch.inf).logsumexp(1, True) for part in (head, new)
            )
            new = torch.where(unclicked, (new + head + (after - before).nan_to_num(0)) / 2, new)
        if tail.shape[1] == 0:
            return new
        lowering = (new.min(dim=1, keepdim=True).values - head[:, -1:]).nan_to_num(0)
        return torch.cat([new, tail + lowering - 1e-3], dim=1)

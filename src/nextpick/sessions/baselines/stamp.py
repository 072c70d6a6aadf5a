"""STAMP (Liu et al. 2018)."""

import torch
from torch import Tensor, nn

from nextpick.sessions.baselines.encoder import Encoder, mean_over_clicks, sum_over_clicks
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.layers import at_last_click, for_nodes
from nextpick.sessions.settings import PIAGNNSettings


class STAMP(Encoder):
    """Attention over the clicks, guided by their mean and the last one, then a trilinear score.

    Assumed: no sigmoid comes before the softmax, as it would hold every score between 0 and 1.
    """

    def __init__(self, settings: PIAGNNSettings) -> None:
        super().__init__(settings)
        d = settings.dimensions
        self.from_each, self.from_last_and_mean = nn.Linear(d, d), nn.Linear(2 * d, d, bias=False)
        self.weight, self.general, self.current = (
            nn.Linear(d, 1, bias=False),
            nn.Linear(d, d),
            nn.Linear(d, d),
        )

    def encode(self, graphs: Graphs, items: Tensor, users: Tensor | None) -> Tensor:
        last = at_last_click(items, graphs)
        guide = self.from_last_and_mean(torch.cat([last.float(), mean_over_clicks(items, graphs)], dim=1))
        weights = self.weight((self.from_each(items) + for_nodes(guide, graphs)).sigmoid())
        return self.general(sum_over_clicks(weights * items, graphs)).tanh() * self.current(last).tanh()

"""SR-GNN (Wu et al. 2019)."""

import torch
from torch import Tensor, nn

from nextpick.sessions.baselines.encoder import Encoder, sum_over_clicks
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.layers import GatedGraph, at_last_click, for_nodes
from nextpick.sessions.settings import PIAGNNSettings


class SRGNN(Encoder):
    """A gated graph layer, then the last click joined to a soft-attention sum of all clicks.

    Assumed: an edge weighs its count over its node's degree, as in that paper's text and in PIA-GNN.
    """

    def __init__(self, settings: PIAGNNSettings) -> None:
        super().__init__(settings)
        d = settings.dimensions
        self.graph = GatedGraph(d)
        self.from_last, self.from_each = nn.Linear(d, d), nn.Linear(d, d, bias=False)
        self.weight, self.hybrid = nn.Linear(d, 1, bias=False), nn.Linear(2 * d, d, bias=False)

    def encode(self, graphs: Graphs, items: Tensor, users: Tensor | None) -> Tensor:
        for _ in range(self.settings.graph_steps):
            items = self.graph(items, None, graphs)
        last = at_last_click(items, graphs)
        weights = self.weight((for_nodes(self.from_last(last), graphs) + self.from_each(items)).sigmoid())
        return self.hybrid(torch.cat([last.float(), sum_over_clicks(weights * items, graphs)], dim=1))

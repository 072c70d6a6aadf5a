"""NARM (Li et al. 2017)."""

import torch
from torch import Tensor, nn

from nextpick.sessions.baselines.encoder import Encoder, read_in_order
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.settings import PIAGNNSettings


class NARM(Encoder):
    """A GRU's last state, joined to an attention-weighted sum of all its states, and a bilinear decoder.

    Assumed: the global and the local encoder share one GRU, and both dropout layers have one rate.
    """

    def __init__(self, settings: PIAGNNSettings) -> None:
        super().__init__(settings)
        d = settings.dimensions
        self.gru = nn.GRU(d, d)
        self.from_last, self.from_each = nn.Linear(d, d, bias=False), nn.Linear(d, d, bias=False)
        self.weight, self.decoder = nn.Linear(d, 1, bias=False), nn.Linear(2 * d, d, bias=False)

    def encode(self, graphs: Graphs, items: Tensor, users: Tensor | None) -> Tensor:
        last, states, owners = read_in_order(self.gru, items, graphs)
        weights = self.weight(
            (self.from_last(last).index_select(0, owners) + self.from_each(states)).sigmoid()
        )
        local = torch.zeros_like(last).index_add(0, owners, weights * states)
        return self.decoder(self.dropout(torch.cat([last, local], dim=1)))

"""GRU4Rec (Hidasi et al. 2016), in the later form of Hidasi and Karatzoglou (2018)."""

from torch import Tensor, nn

from nextpick.sessions.baselines.encoder import Encoder, read_in_order
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.settings import PIAGNNSettings


class GRU4Rec(Encoder):
    """One GRU layer, one item table for input and output, and a sampled cross-entropy.

    Assumed: each prefix is read from its start, in place of session-parallel batches, and items have no bias.
    """

    def __init__(self, settings: PIAGNNSettings) -> None:
        super().__init__(settings)
        self.gru = nn.GRU(settings.dimensions, settings.dimensions)

    def encode(self, graphs: Graphs, items: Tensor, users: Tensor | None) -> Tensor:
        return self.dropout(read_in_order(self.gru, items, graphs)[0])

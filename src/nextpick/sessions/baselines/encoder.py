"""What the neural baselines have in common: a session becomes one vector, and scores are dot products."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from nextpick.sessions.network.dropout import dropout
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.intent import Intent
from nextpick.sessions.network.kernels.unit import with_length
from nextpick.sessions.settings import PIAGNNSettings


class Encoder(nn.Module, ABC):
    def __init__(self, settings: PIAGNNSettings) -> None:
        super().__init__()
        self.settings = settings

    def forward(self, graphs: Graphs, items: Tensor, users: Tensor | None) -> Intent:
        query = self.encode(graphs, self.dropout(items), users).float()
        if scale := self.settings.cosine_scale:
            query = with_length(query, scale)
        nothing = query.new_zeros(items.shape)
        return Intent(graphs, query, nothing, nothing, nothing[:, 0], nothing[:, 0])

    @abstractmethod
    def encode(self, graphs: Graphs, items: Tensor, users: Tensor | None) -> Tensor:
        """[graphs, d], from each node's item vector and each graph's user vector, if there are any."""

    def dropout(self, values: Tensor) -> Tensor:
        return dropout(values, self.settings.dropout * self.training)


def sum_over_clicks(nodes: Tensor, graphs: Graphs) -> Tensor:
    """[graphs, d]: a node counts once for each click on its item, so filler not at all."""
    weighted = nodes.float() * graphs.repeats[:, None]
    return weighted.new_zeros(len(graphs.offsets) - 1, nodes.shape[1]).index_add(0, graphs.graph, weighted)


def mean_over_clicks(nodes: Tensor, graphs: Graphs) -> Tensor:
    return sum_over_clicks(nodes, graphs) / sum_over_clicks(torch.ones_like(nodes[:, :1]), graphs)


def read_in_order(gru: nn.GRU, nodes: Tensor, graphs: Graphs) -> tuple[Tensor, Tensor, Tensor]:
    """The GRU's last state for each graph, its state after every click, and the graph of each such click."""
    # A graph's transitions are listed newest first, so their sources spell out all clicks but the last.
    lengths, order = (graphs.edge_offsets.diff() + 1).sort(descending=True, stable=True)
    running = torch.arange(int(lengths[0]), device=nodes.device)[:, None] < lengths
    step, place = running.nonzero(as_tuple=True)
    owners, age = order[place], lengths[place] - 1 - step
    sources = nn.functional.pad(graphs.edges[:, 0], (1, 0))
    clicks = torch.where(age > 0, sources[graphs.edge_offsets[owners] + age], graphs.offsets[owners])
    packed = PackedSequence(nodes.index_select(0, clicks).float(), running.sum(dim=1).cpu(), order)
    with torch.autocast(nodes.device.type, enabled=False):
        states, last = gru(packed)
    return last[0], states.data, owners

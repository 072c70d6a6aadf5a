"""PIA-GNN in torch: its weights, how they start, and its definition run on tensors."""

import torch
from torch import Tensor, nn

from nextpick.sessions.data.kinds import UNDO
from nextpick.sessions.network import definition
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.intent import Intent
from nextpick.sessions.network.layers import GatedGraph, NodeHead, SelfAttention, TensorOperations
from nextpick.sessions.network.weights import PAPER_STD
from nextpick.sessions.settings import PIAGNNSettings

_MOST_REPEATS = 5


class Network(nn.Module):
    def __init__(self, settings: PIAGNNSettings) -> None:
        super().__init__()
        self.settings, d, most_nodes = settings, settings.dimensions, settings.window + settings.history
        self.anonymous = nn.Parameter(torch.randn(1, d) * PAPER_STD)
        self.graph = GatedGraph(d)
        self.attention = nn.ModuleList(SelfAttention(d) for _ in range(settings.attention_layers))
        self.interest_key = nn.Linear(d, d, bias=False)  # W of eq. 12
        self.fuse_interest, self.fuse_local, self.fuse_global = (
            nn.Linear(d, d, bias=False) for _ in range(3)
        )  # W3
        if settings.click_features:
            self.age = nn.Parameter(torch.randn(most_nodes, d) * PAPER_STD)
            self.repeats = nn.Parameter(torch.randn(_MOST_REPEATS + 1, d) * PAPER_STD)
            self.head = NodeHead(d, most_nodes)
        if settings.event_kinds:
            self.kinds = nn.Parameter(torch.zeros(UNDO, d))
        self._initialise()

    @torch.no_grad()
    def _initialise(self) -> None:
        if not self.settings.shortcuts:
            for parameter in self.parameters():
                parameter.normal_(0, PAPER_STD)
            return
        # Start as "more of what was just clicked": update gates nearly shut, maps that pass items through.
        self.graph.gates_from_messages.bias[: self.settings.dimensions] = -2
        for layer in (self.interest_key, self.fuse_interest, self.fuse_global):
            nn.init.eye_(layer.weight)

    def forward(self, graphs: Graphs, items: Tensor, users: Tensor | None) -> Intent:
        """`items` is each node's vector; `users` is each graph's offset from the anonymous vector, if any."""
        operations = TensorOperations(graphs, items.dtype, self.settings.dropout * self.training)
        query, keys, values, head = definition.read(self, self.settings, operations, items, users)
        keys, values, head = (
            query.new_zeros(len(items), width, dtype=torch.float32) if part is None else part.float()
            for part, width in ((keys, items.shape[1]), (values, items.shape[1]), (head, 2))
        )
        return Intent(graphs, query.float(), keys, values, *head.unbind(dim=1))

"""PIA-GNN: from session graphs and item vectors to an `Intent`."""

import torch
from torch import Tensor, nn

from nextpick.sessions.data.kinds import UNDO
from nextpick.sessions.network.dropout import dropout
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.intent import Intent
from nextpick.sessions.network.kernels.unit import with_length
from nextpick.sessions.network.layers import GatedGraph, SelfAttention, at_last_click, for_nodes
from nextpick.sessions.settings import PIAGNNSettings

PAPER_STD = 0.1
_MOST_REPEATS = 5
_HEAD_SIZE = 32
# Left unbounded, the interest term overfits.
_KEY_LENGTH, _VALUE_SHARE = 8.0, 0.25


class NodeHead(nn.Module):
    """For each node: a prior for its interest weight, and a bonus for clicking that item again."""

    def __init__(self, d: int, most_nodes: int) -> None:
        super().__init__()
        self.node, self.session = nn.Linear(d, _HEAD_SIZE), nn.Linear(d, _HEAD_SIZE, bias=False)
        self.size = nn.Parameter(torch.zeros(most_nodes + 1, _HEAD_SIZE))
        self.out = nn.Linear(_HEAD_SIZE, 2)

    def forward(self, nodes: Tensor, session: Tensor, graphs: Graphs) -> tuple[Tensor, ...]:
        context = self.session(session) + self.size.index_select(0, graphs.offsets.diff())
        return self.out((self.node(nodes) + for_nodes(context, graphs)).relu()).float().unbind(dim=1)


class Network(nn.Module):
    def __init__(self, settings: PIAGNNSettings) -> None:
        super().__init__()
        self.settings, d, most_nodes = settings, settings.dimensions, settings.window + settings.history
        self.anonymous = nn.Parameter(torch.randn(1, d) * PAPER_STD)
        self.graph = GatedGraph(d)
        self.attention = nn.ModuleList(
            SelfAttention(d, settings.shortcuts, settings.dropout) for _ in range(settings.attention_layers)
        )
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
        settings, scale = self.settings, self.settings.cosine_scale
        user = None
        if settings.personalised:
            user = self.anonymous if users is None else self.anonymous + users
        nodes = dropout(items, settings.dropout * self.training)
        if scale:
            nodes = nodes * settings.dimensions**0.5
        if settings.click_features:
            repeats = graphs.repeats.clamp(max=_MOST_REPEATS)
            nodes = nodes + (self.age.index_select(0, graphs.age) + self.repeats.index_select(0, repeats)).to(
                nodes.dtype
            )
        if settings.event_kinds:
            nodes = nodes + self.kinds.index_select(0, graphs.kinds).to(nodes.dtype)

        for _ in range(settings.graph_steps):
            nodes = self.graph(nodes, user, graphs)
        session = at_last_click(nodes, graphs)
        query = self.fuse_local(session)  # eq. 18, here and in the next lines
        if settings.attention_layers:
            session = nodes
            for depth, layer in enumerate(self.attention, start=1):  # eq. 17
                session = layer(session, graphs, last_only=depth == settings.attention_layers)
            query = query + self.fuse_global(session)
        if settings.shortcuts and user is not None:
            query = query + user
        query = with_length(query, scale) if scale else query.float()

        prior = bonus = query.new_zeros(len(nodes))
        if settings.click_features:
            prior, bonus = self.head(nodes, session, graphs)
        keys = values = query.new_zeros(nodes.shape)
        if settings.interest:
            keys, values = self.interest_key(nodes), self.fuse_interest(nodes)
            if scale:
                keys, values = (
                    with_length(keys, _KEY_LENGTH),
                    with_length(values, scale * _VALUE_SHARE),
                )
        return Intent(graphs, query, keys.float(), values.float(), prior, bonus)

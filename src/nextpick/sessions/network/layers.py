"""The personalised gated graph layer (section 3.3) and the self-attention layer (section 3.5)."""

import torch
from torch import Tensor, nn

from nextpick.sessions.network.dropout import dropout
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.kernels.attention import attend
from nextpick.sessions.network.kernels.messages import gather_messages


class GatedGraph(nn.Module):
    def __init__(self, d: int) -> None:
        super().__init__()
        # [v | e_u] W of eq. 5-6 is v W' + e_u W'', each giving the outgoing then the incoming message.
        self.item_message = nn.Linear(d, 2 * d, bias=False)
        self.user_message = nn.Linear(d, 2 * d, bias=False)
        self.gates_from_messages = nn.Linear(2 * d, 2 * d)  # W_z, W_r
        self.gates_from_state = nn.Linear(d, 2 * d, bias=False)  # U_z, U_r
        self.proposal_from_messages = nn.Linear(2 * d, d, bias=False)  # W_o
        self.proposal_from_state = nn.Linear(d, d, bias=False)  # U_o

    def forward(self, state: Tensor, users: Tensor | None, graphs: Graphs) -> Tensor:
        """`state` is [nodes, d]; `users` is [graphs, d], or [1, d] where all share the anonymous vector."""
        messages = self.item_message(state)
        if users is not None:
            messages = messages + for_nodes(self.user_message(users), graphs)
        gathered = gather_messages(messages, graphs)  # eq. 5-7
        gates = self.gates_from_messages(gathered) + self.gates_from_state(state)
        update, reset = gates.sigmoid().chunk(2, dim=1)  # eq. 8-9
        proposal = (
            self.proposal_from_messages(gathered) + self.proposal_from_state(reset * state)
        ).tanh()  # eq. 10
        return state + update * (proposal - state)  # eq. 11


class SelfAttention(nn.Module):
    def __init__(self, d: int, shortcut: bool, dropout_rate: float) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(d, d, bias=False) for _ in range(3))
        self.inner, self.outer = nn.Linear(d, d), nn.Linear(d, d)
        self.shortcut, self.dropout_rate = shortcut, dropout_rate

    def forward(self, nodes: Tensor, graphs: Graphs, last_only: bool) -> Tensor:
        """Every node's new state, or with `last_only` just that of each graph's last click."""
        if last_only:
            # With one query a graph, the key and value maps move to the query's side, with fewer rows.
            askers, owner = (
                at_last_click(nodes, graphs),
                torch.arange(len(graphs.offsets) - 1, device=nodes.device),
            )
            mixed = self.value(
                attend(
                    self.query(askers) @ self.key.weight, owner, nodes, nodes, graphs.offsets, graphs.width
                )
            )
        else:
            askers = nodes
            mixed = attend(
                self.query(nodes),
                graphs.graph,
                self.key(nodes),
                self.value(nodes),
                graphs.offsets,
                graphs.width,
            )  # eq. 14
        mixed = mixed.to(nodes.dtype)
        if self.shortcut:
            mixed = mixed + askers
        return mixed + dropout(
            self.outer(self.inner(mixed).relu()), self.dropout_rate * self.training
        )  # eq. 15


def at_last_click(nodes: Tensor, graphs: Graphs) -> Tensor:
    """[graphs, d]. In a set every item is as late as any other, so their mean stands in."""
    if graphs.ordered:
        return nodes.index_select(0, graphs.offsets[:-1])
    own = ((graphs.age == 0) & (graphs.repeats > 0))[:, None].float()
    sums = own.new_zeros(len(graphs.offsets) - 1, nodes.shape[1] + 1)
    sums = sums.index_add(0, graphs.graph, torch.cat([nodes * own, own], dim=1))
    return (sums[:, :-1] / sums[:, -1:]).to(nodes.dtype)


def for_nodes(per_graph: Tensor, graphs: Graphs) -> Tensor:
    """Each node's copy of its graph's row. A single row is left to broadcast."""
    return per_graph if len(per_graph) == 1 else per_graph.index_select(0, graphs.graph)

"""The definition's operations on tensors, and the weights of its layers."""

import torch
from torch import Tensor, nn

from nextpick.sessions.network.definition import gated_graph
from nextpick.sessions.network.dropout import dropout
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.kernels.attention import attend
from nextpick.sessions.network.kernels.messages import gather_messages
from nextpick.sessions.network.kernels.unit import with_length

_HEAD_SIZE = 32


class TensorOperations:
    """`definition.Operations` for one batch, whose nodes are held as `dtype`."""

    def __init__(self, graphs: Graphs, dtype: torch.dtype, dropout_rate: float = 0.0) -> None:
        self._graphs, self._dtype, self._dropout_rate = graphs, dtype, dropout_rate

    def dropout(self, rows: Tensor) -> Tensor:
        return dropout(rows, self._dropout_rate)

    def embed(self, table: Tensor, feature: str) -> Tensor:
        return table.index_select(0, getattr(self._graphs, feature).clamp(max=len(table) - 1)).to(self._dtype)

    def for_nodes(self, per_graph: Tensor) -> Tensor:
        return for_nodes(per_graph, self._graphs)

    def at_last_click(self, nodes: Tensor) -> Tensor:
        return at_last_click(nodes, self._graphs)

    def gather_messages(self, messages: Tensor) -> Tensor:
        return gather_messages(messages, self._graphs)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        graphs = self._graphs
        owner = graphs.graph if len(queries) == len(keys) else torch.arange(len(queries), device=keys.device)
        return attend(queries, owner, keys, values, graphs.offsets, graphs.width)

    def with_length(self, rows: Tensor, length: float) -> Tensor:
        return with_length(rows, length)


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
        return gated_graph(self, TensorOperations(graphs, state.dtype), state, users)


class SelfAttention(nn.Module):
    def __init__(self, d: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(d, d, bias=False) for _ in range(3))
        self.inner, self.outer = nn.Linear(d, d), nn.Linear(d, d)


class NodeHead(nn.Module):
    def __init__(self, d: int, most_nodes: int) -> None:
        super().__init__()
        self.node, self.session = nn.Linear(d, _HEAD_SIZE), nn.Linear(d, _HEAD_SIZE, bias=False)
        self.size = nn.Parameter(torch.zeros(most_nodes + 1, _HEAD_SIZE))
        self.out = nn.Linear(_HEAD_SIZE, 2)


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

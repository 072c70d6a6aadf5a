"""The weighted sums over each node's outgoing and incoming edges (the A of eq. 5-7)."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.kernels.common import parallel
from nextpick.sessions.network.kernels.fused import Fused, is_fused, stored
from nextpick.sessions.network.kernels.rows import add_scaled


def gather_messages(messages: Tensor, graphs: Graphs) -> Tensor:
    """[A_out m_out | A_in m_in] for `messages` = [m_out | m_in], of shape [nodes, 2d]."""
    if is_fused(messages):
        return _Messages.run(messages, graphs)
    sums = []
    for side, half in enumerate(messages.float().chunk(2, dim=1)):
        sent = half[graphs.edges[:, 1 - side]] * graphs.weights[:, side, None]
        sums.append(torch.zeros_like(half).index_add(0, graphs.edges[:, side], sent))
    return torch.cat(sums, dim=1)


class _Messages(Fused):
    @staticmethod
    def forward(ctx: Any, messages: Tensor, graphs: Graphs) -> Tensor:
        ctx.edges = graphs.edge_offsets.numpy(), graphs.edges.numpy(), graphs.weights.numpy()
        return torch.from_numpy(_spread(stored(messages), *ctx.edges, 0)).view(messages.dtype)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(_spread(stored(gradients[0]), *ctx.edges, 1)).view(gradients[0].dtype), None


@parallel
def _spread(
    rows: np.ndarray, edge_offsets: np.ndarray, edges: np.ndarray, weights: np.ndarray, transposed: int
) -> np.ndarray:
    sums, d = np.zeros(rows.shape, rows.dtype), rows.shape[1] // 2
    for g in prange(len(edge_offsets) - 1):
        for edge in range(edge_offsets[g], edge_offsets[g + 1]):
            for side in range(2):
                receiver = sums[edges[edge, side ^ transposed], side * d : (side + 1) * d]
                sender = rows[edges[edge, (1 - side) ^ transposed], side * d : (side + 1) * d]
                add_scaled(receiver, weights[edge, side], sender)
    return sums

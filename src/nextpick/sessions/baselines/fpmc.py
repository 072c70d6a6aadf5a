"""FPMC (Rendle et al. 2010)."""

import torch
from torch import Tensor

from nextpick.sessions.baselines.encoder import Encoder
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.layers import at_last_click


class FPMC(Encoder):
    """A factorised first-order Markov chain plus a user-item factorisation, under the BPR loss.

    An item's row holds its three factors end to end: as the last click, as the next, and towards users.
    A basket is one click. An anonymous session has no user term.
    """

    def encode(self, graphs: Graphs, items: Tensor, users: Tensor | None) -> Tensor:
        size, last = items.shape[1] // 3, at_last_click(items, graphs).float()
        user = torch.zeros_like(last) if users is None else users
        return torch.cat([torch.zeros_like(last[:, :size]), last[:, :size], user[:, 2 * size :]], dim=1)

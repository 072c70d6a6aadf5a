"""What the network makes of a batch of sessions, and how that scores candidates (eq. 12-13, 18-19)."""

from typing import NamedTuple

import torch
from torch import Tensor

from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.kernels.interest import score_picks
from nextpick.sessions.network.kernels.interest_all import mix_matches
from nextpick.sessions.network.kernels.padding import padded_rows


class Intent(NamedTuple):
    """With W3 = [Wa | Wl | Wg] and node states h, a candidate v scores

        v . query  +  sum_i softmax_i(v . keys_i + prior_i) (v . values_i)  +  bonus_i if v is node i's item

    which is eq. 19 exactly, since eq. 18 is linear. `prior` and `bonus` are zero in the paper.
    """

    graphs: Graphs
    query: Tensor  # [graphs, d] Wl s_local + Wg s_global
    keys: Tensor  # [nodes, d] W h
    values: Tensor  # [nodes, d] Wa h
    prior: Tensor  # [nodes]
    bonus: Tensor  # [nodes]

    def terms(self, table: Tensor, picks: Tensor) -> tuple[Tensor, Tensor]:
        """The query's term and the rest, for the rows `picks` of `table`, where -1 is padding.

        Each graph's first `graphs.width` picks stand for its own nodes, in their order.
        """
        offsets, width = self.graphs.offsets, self.graphs.width
        base, interest = score_picks(
            self.query, self.keys, self.values, self.prior, table, picks, offsets, width
        )
        bonus = self.bonus[padded_rows(offsets, width)[0]]
        return base, interest + torch.nn.functional.pad(bonus, (0, picks.shape[1] - width))

    def scores(self, table: Tensor, picks: Tensor) -> Tensor:
        """The whole scores of any rows of `table`."""
        offsets, width = self.graphs.offsets, self.graphs.width
        base, interest = score_picks(
            self.query, self.keys, self.values, self.prior, table, picks, offsets, width
        )
        rows, real = padded_rows(offsets, width)
        is_own = picks[:, :, None] == self.graphs.items[rows][:, None]
        return base + interest + (is_own * (self.bonus[rows] * real)[:, None]).sum(dim=2)

    def all_scores(self, table: Tensor, own: Tensor) -> Tensor:
        """[graphs, rows of `table`], with products in the table's precision. `own` is each node's row."""
        return self.with_bonus(self.without_bonus(table), own)

    def without_bonus(self, table: Tensor) -> Tensor:
        graphs, firsts = self.graphs, self.graphs.offsets[:-1]
        scores = ((self.query + self.values[firsts]).to(table.dtype) @ table.T).float()
        if graphs.width > 1:
            # Measured from each graph's first node, which then needs no products of its own.
            offsets = graphs.offsets - torch.arange(len(firsts) + 1, device=table.device)
            rows = torch.arange(len(self.keys) - len(firsts), device=table.device)
            owners = torch.searchsorted(offsets[1:-1], rows, right=True)
            keys, values, prior = (
                part[rows + owners + 1] - part[firsts[owners]]
                for part in (self.keys, self.values, self.prior)
            )
            logits, matches = (part.to(table.dtype) @ table.T for part in (keys, values))
            scores += mix_matches(logits, matches, prior, offsets, graphs.width - 1)
        return scores

    def with_bonus(self, scores: Tensor, own: Tensor) -> Tensor:
        real = torch.arange(len(own), device=own.device) < self.graphs.offsets[-1]
        return scores.index_put_((self.graphs.graph, own), self.bonus * real, accumulate=True)

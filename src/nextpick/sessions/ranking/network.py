"""Ranking with a network: a shortlist, and then its exact scores."""

from functools import cached_property

import numpy as np
import torch

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.network.intent import Intent
from nextpick.sessions.network.kernels.common import use_threads
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.lists import FirstRanker, Lists, Opinion
from nextpick.sessions.ranking.shortlist import Shortlister
from nextpick.sessions.state import State

_SHORTLIST_MARGIN = 100


class NetworkRanker(FirstRanker):
    """Items are `vectors` as clicks, and `table` as candidates."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        settings, self.known = state.settings, state.has_vector
        with torch.no_grad():
            self.table = self.vectors = state.weights.item_vectors(state.weights.items, state.content)
        scale, lookalikes = settings.cosine_scale, _lookalikes(state)
        if scale and (lookalikes > 1).any():
            # They would tie, and flood a list. Shorter vectors split one item's chance among them.
            lengths = torch.from_numpy(1 - np.log(lookalikes) / scale).float().clamp(min=0.1)
            self.table = self.table * lengths[:, None]
        is_bounded = bool(scale) or not settings.interest
        self.shortlister = Shortlister(self.table, is_bounded, bool(scale) and settings.bfloat16)
        # An unbounded interest term is computed for every node and item, which takes memory.
        self.scores_each = 0 if is_bounded else 8 * len(self.table)

    @torch.inference_mode()
    def intent(self, prefixes: Prefixes) -> Intent:
        """In float32, so that a session's scores do not depend on its batch."""
        state = self.state
        use_threads(len(prefixes))
        graphs, known, users = state.graphs(prefixes, self.known), prefixes.users != UNKNOWN, None
        if known.any():
            users = torch.from_numpy(state.weights.users.numpy()[prefixes.users] * known[:, None])
        return state.weights.network(graphs, self.vectors.index_select(0, graphs.items), users)

    def read(self, prefixes: Prefixes) -> Opinion:
        return _NetworkOpinion(self, self.intent(prefixes))

    def likeness(self, sources: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The cosines of the learned vectors."""
        return (self._directions[items] @ self._directions[sources][..., None])[..., 0]

    @cached_property
    def _directions(self) -> np.ndarray:
        return torch.nn.functional.normalize(self.vectors).numpy() * self.known[:, None]


class _NetworkOpinion(Opinion):
    def __init__(self, ranker: NetworkRanker, intent: Intent) -> None:
        self._ranker, self._intent = ranker, intent

    @torch.inference_mode()
    def best(self, k: int, allowed: np.ndarray, barred: Bags) -> Lists:
        size = min(k + k // 4 + _SHORTLIST_MARGIN, len(allowed))
        picks = self._ranker.shortlister.picks(self._intent, size, allowed, barred)
        base, rest = self._intent.terms(self._ranker.table, picks)
        scores, places = (base + rest).masked_fill_(picks < 0, -torch.inf).topk(k)
        return Lists(picks.gather(1, places).numpy(), scores.numpy())

    @torch.inference_mode()
    def scores(self, items: np.ndarray) -> np.ndarray:
        return self._intent.scores(self._ranker.table, torch.from_numpy(items)).numpy()


def _lookalikes(state: State) -> np.ndarray:
    """For each item, how many the network cannot tell it from: those unclicked, with the same content."""
    counts, unclicked = np.ones(len(state.clicks)), (state.clicks == 0) & state.has_vector
    if unclicked.any():
        categories, words, _, meanings = (part.numpy()[unclicked] for part in state.content)
        rows = np.hstack([np.sort(categories), np.sort(words), meanings[:, :8]])
        _, kind, sizes = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
        counts[unclicked] = sizes[kind]
    return counts

"""Ranking with a network. Arrays go in and come out, and PIA-GNN on a CPU needs no torch."""

import os
from functools import cached_property
from typing import Any

import numpy as np

from nextpick.core.threads import in_threads
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.kernels.rows import aligned_copy
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.exact import score_rows
from nextpick.sessions.ranking.lists import FirstRanker, Lists, Opinion
from nextpick.sessions.ranking.shortlist import Shortlister
from nextpick.sessions.state import State

DEVICE_VARIABLE = "NEXTPICK_DEVICE"
_FEWEST_FOR_A_DEVICE = 64  # sessions, as fewer are answered sooner than a GPU's kernels start


class NetworkRanker(FirstRanker):
    """Items are `vectors` as clicks, and `table` as candidates."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        settings, self.known = state.settings, state.has_vector
        self.table = self.vectors = state.weights.item_vectors(state.content)
        scale, lookalikes = settings.cosine_scale, _lookalikes(state)
        if scale and (lookalikes > 1).any():
            # They would tie, and flood a list. Shorter vectors split one item's chance among them.
            lengths = (1 - np.log(lookalikes) / scale).clip(min=0.1).astype(np.float32)
            self.table = aligned_copy(self.table * lengths[:, None])
        is_bounded = bool(scale) or not settings.interest
        self.shortlister = Shortlister(self.table, settings.interest, is_bounded)
        self._network: Any = state.weights.program() if settings.entry.family == "piagnn" else self._on("cpu")
        self._device: Any = None
        # With no bound, every item is scored in full, and torch's matrix products do that far sooner.
        self._batch_device = os.environ.get(DEVICE_VARIABLE) or (None if is_bounded else "cpu")
        if self._batch_device:
            # A GPU has room for far more scores than a cache.
            self.scores_each = len(self.table) // 8 if is_bounded else len(self.table)

    def reading(self, prefixes: Prefixes) -> tuple[Graphs, np.ndarray]:
        """The prefixes' graphs, and what `Program.read` makes of them."""
        graphs, users = self.state.graphs(prefixes, self.known), prefixes.users.astype(np.int32)
        return graphs, self._network.read(graphs, self.vectors, users, self.state.weights.users)

    def read(self, prefixes: Prefixes) -> Opinion:
        if self._batch_device and len(prefixes) >= _FEWEST_FOR_A_DEVICE:
            self._device = self._device or self._on(self._batch_device)
            return self._device.opinion(self.state.graphs(prefixes, self.known), prefixes.users)
        return _NetworkOpinion(self, *self.reading(prefixes))

    def likeness(self, sources: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The cosines of the learned vectors."""
        return (self._directions[items] @ self._directions[sources][..., None])[..., 0]

    @cached_property
    def _directions(self) -> np.ndarray:
        lengths = np.linalg.norm(self.vectors, axis=1).clip(min=1e-12)
        return self.vectors * (self.known / lengths)[:, None]

    def _on(self, device: str) -> Any:
        from nextpick.sessions.ranking.on_torch import TorchNetwork

        return TorchNetwork(self.state.weights, self.vectors, self.table, device)


class _NetworkOpinion(Opinion):
    def __init__(self, ranker: NetworkRanker, graphs: Graphs, reading: np.ndarray) -> None:
        self._ranker, self._graphs, self._reading = ranker, graphs, reading

    def best(self, k: int, allowed: np.ndarray, barred: Bags) -> Lists:
        return self._ranker.shortlister.best(self._graphs, self._reading, k, allowed, barred)

    def scores(self, items: np.ndarray) -> np.ndarray:
        graphs, ranker = self._graphs, self._ranker
        # The loop checks no bounds, so UNKNOWN stands for any real item.
        items = np.ascontiguousarray(items % len(ranker.table), np.int32)
        scores = np.empty(items.shape, np.float32)
        in_threads(
            lambda part: score_rows(
                self._reading, graphs.offsets, graphs.items, graphs.width, ranker.state.settings.interest,
                ranker.table, items, part.start, part.stop, scores,
            ),
            len(items),
        )  # fmt: skip
        return scores


def _lookalikes(state: State) -> np.ndarray:
    """For each item, how many the network cannot tell it from: those unclicked, with the same content."""
    counts, unclicked = np.ones(len(state.clicks)), (state.clicks == 0) & state.has_vector
    if unclicked.any():
        categories, words, _, meanings = state.content.take(unclicked)
        rows = np.hstack([np.sort(categories), np.sort(words), meanings[:, :8]])
        _, kind, sizes = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
        counts[unclicked] = sizes[kind]
    return counts

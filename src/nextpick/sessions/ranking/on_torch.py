"""The network in torch behind the same arrays: for the neural baselines, and for batches on a GPU."""

import numpy as np
import torch
from torch import Tensor

from nextpick.core.errors import NextpickError
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.intent import Intent
from nextpick.sessions.network.kernels.fused import use_threads
from nextpick.sessions.network.trainable import graphs_on
from nextpick.sessions.network.weights import Weights
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.lists import Lists, Opinion

_MOST_SCORES = 1 << 27  # for nodes and items at once


class TorchNetwork:
    """Items are `vectors` as clicks, and `table` as candidates."""

    def __init__(self, weights: Weights, vectors: np.ndarray, table: np.ndarray, device: str) -> None:
        if device != "cpu" and not (device == "cuda" and torch.cuda.is_available()):
            raise NextpickError(f"NEXTPICK_DEVICE={device}, but it must be cuda, and torch must find a GPU.")
        self._device, self._offsets = torch.device(device), weights.users
        self._network = weights.trainable().network.to(self._device)
        self._vectors, self.table = self.tensor(vectors), self.tensor(table)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    @torch.inference_mode()
    def intent(self, graphs: Graphs, users: np.ndarray) -> Intent:
        use_threads()
        graphs, known = graphs_on(self._device, graphs), users != UNKNOWN
        offsets = self.tensor(self._offsets[users] * known[:, None]) if known.any() else None
        return self._network(graphs, self._vectors.index_select(0, graphs.items), offsets)

    def read(self, graphs: Graphs, vectors: np.ndarray, users: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """As `Program.read`."""
        intent = self.intent(graphs, users)
        parts = intent.query, intent.keys, intent.values, torch.stack([intent.prior, intent.bonus], dim=1)
        reading = np.zeros((len(parts), *intent.keys.shape), np.float32)
        for target, part in zip(reading, parts, strict=True):
            target[: len(part), : part.shape[1]] = part.numpy(force=True)
        return reading

    def opinion(self, graphs: Graphs, users: np.ndarray) -> Opinion:
        return _TorchOpinion(self, self.intent(graphs, users))


class _TorchOpinion(Opinion):
    """It scores every item in full, with no shortlist."""

    def __init__(self, network: TorchNetwork, intent: Intent) -> None:
        self._network, self._intent = network, intent

    @torch.inference_mode()
    def best(self, k: int, allowed: np.ndarray, barred: Bags) -> Lists:
        tensor, own, parts = self._network.tensor, self._intent.graphs.items, []
        for table in self._network.table.split(max(_MOST_SCORES // len(own), 1)):
            parts.append(self._intent.without_bonus(table))
        scores = self._intent.with_bonus(torch.cat(parts, dim=1), own).masked_fill_(
            ~tensor(allowed), -torch.inf
        )
        real = barred.items != UNKNOWN
        scores[tensor(barred.owners[real]), tensor(barred.items[real].astype(np.int64))] = -torch.inf
        best, items = (part.numpy(force=True) for part in scores.topk(k))
        return Lists(np.where(best == -np.inf, UNKNOWN, items), best)

    @torch.inference_mode()
    def scores(self, items: np.ndarray) -> np.ndarray:
        picks = self._network.tensor(items.astype(np.int64))
        return self._intent.scores(self._network.table, picks).numpy(force=True)

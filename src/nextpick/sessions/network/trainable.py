"""The weights as a torch module, for training, for the neural baselines and for a GPU."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from nextpick.sessions.network.content import Content
from nextpick.sessions.network.graphs import Graphs
from nextpick.sessions.network.kernels.unit import with_length
from nextpick.sessions.network.weights import TABLES, Weights, with_content
from nextpick.sessions.settings import PIAGNNSettings


class TrainableWeights(nn.Module):
    """The item and user tables are buffers, as a step updates only the rows that it touched."""

    items: Tensor
    users: Tensor

    def __init__(self, settings: PIAGNNSettings) -> None:
        super().__init__()
        # A rule learns nothing, so its tables have no columns.
        self.settings, d = settings, 0 if settings.is_rule else settings.dimensions
        self.network = nn.Module() if settings.is_rule else settings.entry.load()(settings)
        self.register_buffer("items", torch.zeros(0, d))
        self.register_buffer("users", torch.zeros(0, d))
        self.categories = nn.Parameter(torch.zeros(1, d))  # row 0 is "none", here and in `words`
        self.words = nn.Parameter(torch.zeros(1, d))
        self.meanings = nn.Parameter(torch.zeros(0, d))  # from a sentence encoder's space to the items'

    @classmethod
    def of(cls, weights: Weights) -> Self:
        with torch.random.fork_rng(devices=[]):
            module = cls(weights.settings)
        tensors = {name: torch.from_numpy(array) for name, array in weights.arrays().items()}
        module.items, module.users = tensors["items"], tensors["users"]
        for name in TABLES[2:]:
            setattr(module, name, nn.Parameter(tensors[name]))
        module.load_state_dict(tensors)
        return module.eval()

    def arrays(self) -> dict[str, np.ndarray]:
        """Views of the weights where those are on the CPU."""
        return {name: tensor.numpy(force=True) for name, tensor in self.state_dict().items()}

    def item_vectors(self, own: Tensor, content: Content) -> Tensor:
        """As `Weights.item_vectors`, for some items' `own` rows and their `content`."""
        tables = [getattr(self, name) for name in TABLES[2:]]
        own = with_content(own, content._replace(meanings=content.meanings.float()), tables, _weighted_sums)
        return with_length(own, 1.0) if self.settings.cosine_scale else own


def graphs_on(device: torch.device, graphs: Graphs) -> Graphs:
    """The graphs with tensors in place of their arrays."""
    return Graphs._make(
        torch.from_numpy(part).to(device, non_blocking=True) if isinstance(part, np.ndarray) else part
        for part in graphs
    )


def _weighted_sums(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(rows, table, mode="sum", per_sample_weights=weights, padding_idx=0)

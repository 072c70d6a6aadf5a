"""Everything that gradient descent learns: the network, and the item, category and user vectors."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from nextpick.sessions.network.kernels.unit import with_length
from nextpick.sessions.network.piagnn import PAPER_STD
from nextpick.sessions.settings import PIAGNNSettings

_COSINE_STD = 0.03  # only the direction counts, and a short vector turns sooner


class Weights(nn.Module):
    """The item and user tables are buffers, as a step updates only the rows that it touched."""

    items: Tensor
    users: Tensor

    def __init__(self, settings: PIAGNNSettings, items: int = 0, users: int = 0, categories: int = 0) -> None:
        super().__init__()
        # A rule learns nothing, so its tables have no columns.
        self.settings, d = settings, 0 if settings.is_rule else settings.dimensions
        self.network = nn.Module() if settings.is_rule else settings.entry.load()(settings)
        self.register_buffer("items", torch.zeros(items, d))
        self.register_buffer("users", torch.zeros(users, d))
        self.categories = nn.Parameter(torch.zeros(categories + 1, d))  # row 0 is "none"

    @classmethod
    def from_arrays(cls, settings: PIAGNNSettings, arrays: dict[str, np.ndarray]) -> Self:
        with torch.random.fork_rng(devices=[]):
            weights = cls(settings)
        weights.items, weights.users = torch.from_numpy(arrays["items"]), torch.from_numpy(arrays["users"])
        weights.categories = nn.Parameter(torch.from_numpy(arrays["categories"]))
        weights.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
        return weights.eval()

    def arrays(self) -> dict[str, np.ndarray]:
        """Views of the weights where those are on the CPU: copy them before training goes on."""
        return {name: tensor.numpy(force=True) for name, tensor in self.state_dict().items()}

    def grown(self, items: int, users: int, categories: int) -> "Weights":
        """A copy with room for this many of each. New rows are zero."""
        sizes = {"items": items, "users": users, "categories": categories + 1}
        arrays = {
            name: np.pad(array, [(0, sizes[name] - len(array)), (0, 0)]) if name in sizes else array.copy()
            for name, array in self.arrays().items()
        }
        return self.from_arrays(self.settings, arrays)

    def randomise(self, rows: Tensor) -> None:
        std = _COSINE_STD if self.settings.cosine_scale else PAPER_STD
        self.items[rows] += torch.randn(len(rows), self.items.shape[1]) * std

    def item_vectors(self, own: Tensor, categories: Tensor) -> Tensor:
        """The vectors that the network sees, from items' own rows and their [items, n] category numbers."""
        if categories.shape[1]:
            present = (categories > 0)[..., None]
            rows = self.categories.index_select(0, categories.flatten()).view(*categories.shape, -1)
            own = own + (rows * present).sum(dim=1) / present.sum(dim=1).clamp(min=1)
        return with_length(own, 1.0) if self.settings.cosine_scale else own

"""What gradient descent learns: the network, and the vectors of items, categories, words and users."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from nextpick.sessions.network.content import Content, TitleFeatures
from nextpick.sessions.network.kernels.unit import with_length
from nextpick.sessions.network.piagnn import PAPER_STD
from nextpick.sessions.settings import PIAGNNSettings

_COSINE_STD = 0.03  # only the direction counts, and a short vector turns sooner
_TITLE_SCALE = 5.0  # words learn at the network's rate, which is lower than that of the items


class Weights(nn.Module):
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
    def from_arrays(cls, settings: PIAGNNSettings, arrays: dict[str, np.ndarray]) -> Self:
        with torch.random.fork_rng(devices=[]):
            weights = cls(settings)
        weights.items, weights.users = torch.from_numpy(arrays["items"]), torch.from_numpy(arrays["users"])
        for name in ("categories", "words", "meanings"):
            setattr(weights, name, nn.Parameter(torch.from_numpy(arrays[name])))
        weights.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
        return weights.eval()

    def arrays(self) -> dict[str, np.ndarray]:
        """Views of the weights where those are on the CPU: copy them before training goes on."""
        return {name: tensor.numpy(force=True) for name, tensor in self.state_dict().items()}

    def grown(self, items: int, users: int, categories: int, titles: TitleFeatures) -> "Weights":
        """A copy with room for this many of each. New rows are zero, but for those that read titles."""
        sizes = {"items": items, "users": users, "categories": categories + 1}
        sizes |= {"words": len(titles.vocabulary) + 1, "meanings": titles.meanings.shape[1]}
        arrays = {
            name: np.pad(array, [(0, sizes[name] - len(array)), (0, 0)]) if name in sizes else array.copy()
            for name, array in self.arrays().items()
        }
        for name in ("words", "meanings"):
            # A random projection keeps like titles alike from the first step.
            new = arrays[name][len(getattr(self, name)) :]
            new[:] = torch.randn(new.shape) * _COSINE_STD
        return self.from_arrays(self.settings, arrays)

    def randomise(self, rows: Tensor) -> None:
        std = _COSINE_STD if self.settings.cosine_scale else PAPER_STD
        self.items[rows] += torch.randn(len(rows), self.items.shape[1]) * std

    def item_vectors(self, own: Tensor, content: Content) -> Tensor:
        """The vectors that the network sees: the sum of items' own rows, categories and titles."""
        categories, words, word_weights, meanings = content
        if words.shape[1]:
            own = own + embedding_bag(
                words, self.words, mode="sum", per_sample_weights=word_weights * _TITLE_SCALE, padding_idx=0
            )
        if meanings.shape[1]:
            own = own + meanings.float() @ self.meanings * _TITLE_SCALE
        if categories.shape[1]:
            present = (categories > 0)[..., None]
            rows = self.categories.index_select(0, categories.flatten()).view(*categories.shape, -1)
            own = own + (rows * present).sum(dim=1) / present.sum(dim=1).clamp(min=1)
        return with_length(own, 1.0) if self.settings.cosine_scale else own

"""What gradient descent learns, as plain arrays: the network, and the vectors of items, words and users."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from nextpick.sessions.network.content import Content, TitleFeatures
from nextpick.sessions.network.kernels.rows import TINY, aligned
from nextpick.sessions.network.program import Program
from nextpick.sessions.network.tracing import traced
from nextpick.sessions.settings import PIAGNNSettings

PAPER_STD = 0.1
TABLES = ("items", "users", "categories", "words", "meanings")
_COSINE_STD = 0.03  # only the direction counts, and a short vector turns sooner
_TITLE_SCALE = 5.0  # words learn at the network's rate, which is lower than that of the items
_ROWS_AT_ONCE = 4096


class Weights:
    """With no `arrays`, a network that has learned nothing, which takes torch to make."""

    def __init__(self, settings: PIAGNNSettings, arrays: dict[str, np.ndarray] | None = None) -> None:
        if arrays is None:
            from nextpick.sessions.network.trainable import TrainableWeights

            arrays = TrainableWeights(settings).arrays()
        self.settings, self._arrays = settings, arrays
        self.items, self.users = arrays["items"], arrays["users"]

    @classmethod
    def from_arrays(cls, settings: PIAGNNSettings, arrays: dict[str, np.ndarray]) -> Self:
        """Raises KeyError, TypeError or RuntimeError if they do not fit the settings."""
        weights = cls(
            settings, {name: np.ascontiguousarray(part, np.float32) for name, part in arrays.items()}
        )
        if any(
            arrays[name].shape[1:] != (0 if settings.is_rule else settings.dimensions,) for name in TABLES
        ):
            raise TypeError("its vectors do not have the size that its settings give")
        if settings.entry.family == "piagnn":
            weights.program()
        elif not settings.is_rule:
            weights.trainable()
        return weights

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights themselves: copy them before training goes on."""
        return dict(self._arrays)

    def program(self) -> Program:
        """PIA-GNN with the weights as they are now, ready to run without torch."""
        return traced(self.settings, self._arrays)

    def trainable(self) -> Any:
        """The same weights as a torch module, which shares the tables of items and users."""
        from nextpick.sessions.network.trainable import TrainableWeights

        return TrainableWeights.of(self)

    def grown(
        self, items: int, users: int, categories: int, titles: TitleFeatures, seed: int = 0
    ) -> "Weights":
        """A copy with room for this many of each. New rows are zero, but for those that read titles."""
        sizes = {"items": items, "users": users, "categories": categories + 1}
        sizes |= {"words": len(titles.vocabulary) + 1, "meanings": titles.meanings.shape[1]}
        arrays = {
            name: np.pad(array, [(0, sizes[name] - len(array)), (0, 0)]) if name in sizes else array.copy()
            for name, array in self._arrays.items()
        }
        rng = np.random.default_rng([seed, len(self._arrays["words"])])
        for name in ("words", "meanings"):
            # A random projection keeps like titles alike from the first step.
            new = arrays[name][len(self._arrays[name]) :]
            new[:] = rng.normal(0, _COSINE_STD, new.shape)
        return Weights(self.settings, arrays)

    def randomise(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        std = _COSINE_STD if self.settings.cosine_scale else PAPER_STD
        self.items[rows] += rng.standard_normal((len(rows), self.items.shape[1]), np.float32) * std

    def item_vectors(self, content: Content) -> np.ndarray:
        """The vectors that the network sees."""
        vectors, tables = (
            aligned(self.items.size).reshape(self.items.shape),
            [self._arrays[name] for name in TABLES[2:]],
        )
        for start in range(0, len(vectors), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            vectors[rows] = with_content(self.items[rows], content.take(rows), tables, _weighted_sums)
        if self.settings.cosine_scale:
            vectors /= np.sqrt(np.einsum("id,id->i", vectors, vectors) + TINY)[:, None]
        return vectors


def with_content(own: Any, content: Content, tables: list[Any], weighted_sums: Callable[..., Any]) -> Any:
    """The sum of items' own rows, titles and categories, for arrays and tensors alike.

    `tables` are the vectors of categories, words and meanings.
    """
    categories, words, word_weights, meanings = content
    if words.shape[1]:
        own = own + weighted_sums(tables[1], words, word_weights * _TITLE_SCALE)
    if meanings.shape[1]:
        own = own + meanings @ tables[2] * _TITLE_SCALE
    if categories.shape[1]:
        present = categories > 0
        own = own + weighted_sums(tables[0], categories, present / present.sum(1).clip(min=1)[:, None])
    return own


def _weighted_sums(table: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("in,ind->id", weights.astype(np.float32), table[rows])

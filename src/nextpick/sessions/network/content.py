"""What the item table says about each item, in the form that joins the item's vector."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextpick.core.catalogue import Column
from nextpick.core.errors import NextpickError

MOST_CATEGORIES = 6
_MOST_WORDS, _LARGEST_VOCABULARY = 20, 20_000


class Content(NamedTuple):
    """Each part has a row for each item. Categories and words count from 1, and 0 is padding.

    The parts are arrays, or in training tensors.
    """

    categories: Any
    words: Any
    word_weights: Any
    meanings: Any  # from a sentence encoder; it has no columns without one

    def take(self, rows: Any) -> "Content":
        return Content._make(part[rows] for part in self)

    def described(self) -> Any:
        """Which items have any content."""
        categories, words, meanings = (
            (part != 0).any(1) for part in (self.categories[:, :1], self.words[:, :1], self.meanings)
        )
        return categories | words | meanings


@dataclass(frozen=True)
class TitleFeatures:
    """Each title as TF-IDF weights of unit length, over the words that two or more titles share."""

    vocabulary: list[str] = field(default_factory=list)
    words: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int32))
    weights: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    meanings: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float16))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"words": self.words, "weights": self.weights, "meanings": self.meanings}

    def grown(self, items: int) -> Self:
        padded = {
            name: np.pad(rows, [(0, items - len(rows)), (0, 0)]) for name, rows in self.arrays().items()
        }
        return type(self)(self.vocabulary, **padded)

    def of_titles(self, titles: list[str], changed: np.ndarray, encoder: str | None) -> Self:
        """A copy for these titles, in which every word keeps its number. Only `changed` ones are encoded."""
        spaced = pc.replace_substring_regex(pc.utf8_lower(pa.array(titles)), r"[^\pL\pM\pN]+", " ")
        lists = pc.utf8_split_whitespace(spaced)
        uses = pd.DataFrame({"item": pc.list_parent_indices(lists), "word": pd.array(lists.flatten(), "str")})
        uses = uses[uses["word"] != ""].drop_duplicates()
        counts = uses["word"].value_counts()
        shared = counts.index[(counts > 1) & (counts < len(titles))]
        vocabulary = list(dict.fromkeys([*self.vocabulary, *shared]))[:_LARGEST_VOCABULARY]
        codes = pd.Index(vocabulary, dtype="str").get_indexer(uses["word"])
        offsets = np.searchsorted(uses["item"][codes >= 0], np.arange(len(titles) + 1))
        words = Column(vocabulary, offsets, codes[codes >= 0]).padded(_MOST_WORDS).astype(np.int32)
        rarity = np.append(0, np.log((1 + len(titles)) / counts.reindex(vocabulary, fill_value=1)))
        weights = rarity.astype(np.float32)[words]
        weights /= np.linalg.norm(weights, axis=1, keepdims=True).clip(min=1e-9)
        meanings = self.grown(len(titles)).meanings
        if encoder and len(changed):
            vectors = _encoded(encoder, [titles[item] for item in changed])
            meanings = (
                meanings if meanings.shape[1] else np.zeros((len(titles), vectors.shape[1]), np.float16)
            )
            meanings[changed] = vectors
        return type(self)(vocabulary, words, weights, meanings)


def _encoded(encoder: str, titles: list[str]) -> np.ndarray:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise NextpickError('piagnn.text_encoder needs an extra: pip install ".[text]".') from error
    try:
        # An update takes the name from a model file, which must not be able to run code.
        model = SentenceTransformer(encoder, trust_remote_code=False, model_kwargs={"use_safetensors": True})
    except (OSError, ValueError) as error:
        raise NextpickError(
            f"Cannot load piagnn.text_encoder={encoder}: {str(error).splitlines()[0]}"
        ) from error
    return model.encode(titles, normalize_embeddings=True) * np.array(list(map(bool, titles)))[:, None]

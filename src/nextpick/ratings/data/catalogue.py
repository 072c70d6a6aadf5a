"""The items that can be recommended, with their titles, genres and years."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from nextpick.core.vocabulary import Vocabulary

# Each user holds a probability per genre, so free-form tags would exhaust memory.
MAX_GENRES = 256


@dataclass(frozen=True)
class Catalogue:
    items: Vocabulary
    titles: list[str] | None
    genre_names: list[str]
    genres: np.ndarray  # (items, genres) of 0 and 1: eq. 3
    years: np.ndarray  # NaN where unknown

    @classmethod
    def build(cls, rated_ids: Iterable[str], table: pd.DataFrame | None) -> Self:
        """The rated items and those of `table`, in an order that does not depend on the rows' order."""
        if table is None:
            items = Vocabulary(sorted(rated_ids))
            return cls(items, None, [], np.zeros((len(items), 0), np.uint8), np.full(len(items), np.nan))
        items = Vocabulary(sorted(set(table["item"]))).extended(sorted(rated_ids))
        codes = items.encode(table["item"])

        usage = Counter(name for names in table["categories"] for name in set(names))
        genre_names = sorted(sorted(usage, key=lambda name: (-usage[name], name))[:MAX_GENRES])
        columns = {name: column for column, name in enumerate(genre_names)}
        genres = np.zeros((len(items), len(genre_names)), np.uint8)
        for code, names in zip(codes, table["categories"], strict=True):
            genres[code, [columns[name] for name in names if name in columns]] = 1

        years = np.full(len(items), np.nan)
        years[codes] = table["year"].astype("Float64").to_numpy(float, na_value=np.nan)
        titled = {
            code: text for code, text in zip(codes, table["title"], strict=True) if pd.notna(text) and text
        }
        titles = [titled.get(code, name) for code, name in enumerate(items.ids)] if titled else None
        return cls(items, titles, genre_names, genres, years)

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def decades(self) -> tuple[list[str], np.ndarray]:
        """The decades' names, and each item's number among them."""
        decades, codes = np.unique(self.years // 10 * 10, return_inverse=True)
        return ["unknown" if np.isnan(d) else f"{d:.0f}s" for d in decades], codes.astype(np.int32)

    @cached_property
    def log_ages(self) -> np.ndarray:
        """Years before the newest item, on a log scale. An unknown year counts as the median."""
        known = self.years[~np.isnan(self.years)]
        if not len(known):
            return np.zeros(len(self))
        return np.log(known.max() + 3 - np.nan_to_num(self.years, nan=float(np.median(known))))

    def describe(self, codes: np.ndarray, scores: np.ndarray) -> dict[str, object]:
        """The item, score and title columns of a result."""
        columns: dict[str, object] = {"item": self.items.decode(codes), "score": scores.astype(float)}
        return columns if self.titles is None else columns | {"title": self._title_array.take(codes)}

    @cached_property
    def _title_array(self) -> pd.api.extensions.ExtensionArray:
        return pd.array(self.titles, dtype="str")

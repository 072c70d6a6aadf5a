"""What LARC learns from in the item table: each item's genres and year."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from nextpick.core.catalogue import Catalogue

# Each user holds a probability per genre, so free-form tags would exhaust memory.
MAX_GENRES = 256


@dataclass(frozen=True)
class ItemFacts:
    genre_names: list[str]
    genres: np.ndarray  # (items, genres) of 0 and 1: eq. 3
    years: np.ndarray  # NaN where unknown

    @classmethod
    def of(cls, catalogue: Catalogue, table: pd.DataFrame | None) -> Self:
        """`table` is the one that the catalogue was made from."""
        categories = catalogue.categories
        usage = np.bincount(categories.codes, minlength=len(categories.names)).tolist()
        most_used = sorted(range(len(usage)), key=lambda code: (-usage[code], categories.names[code]))
        names = sorted(categories.names[code] for code in most_used[:MAX_GENRES])
        return cls(names, np.zeros((0, len(names)), np.uint8), np.zeros(0)).updated(catalogue, table)

    def updated(self, catalogue: Catalogue, table: pd.DataFrame | None) -> Self:
        """A copy for a catalogue that has taken in `table`. The automaton's genres stay the same ones."""
        categories = catalogue.categories
        columns = pd.Index(self.genre_names).get_indexer(categories.names)[categories.codes]
        genres = np.zeros((len(catalogue), len(self.genre_names)), np.uint8)
        genres[categories.owners[columns >= 0], columns[columns >= 0]] = 1

        years = np.r_[self.years, np.full(len(catalogue) - len(self), np.nan)]
        if table is not None and table["year"].notna().any():
            years[catalogue.ids.encode(table["item"])] = table["year"].to_numpy(float, na_value=np.nan)
        return type(self)(self.genre_names, genres, years)

    def __len__(self) -> int:
        return len(self.years)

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

"""The items that a model knows: their ids, click counts, titles and categories."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from nextpick.core.vocabulary import Vocabulary

_MOST_CATEGORIES = 6


def ids_in(column: pd.Series) -> list[str]:
    """The distinct ids in order of first appearance, which does not depend on how a file was read."""
    return column.dropna().drop_duplicates().tolist()


@dataclass(frozen=True)
class Catalogue:
    ids: Vocabulary = field(default_factory=Vocabulary)
    clicks: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    titles: dict[str, str] = field(default_factory=dict)  # by id, for items still to come as well
    category_names: Vocabulary = field(default_factory=Vocabulary)
    categories: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int64))  # from 1; 0 is padding

    def __len__(self) -> int:
        return len(self.ids)

    def extended(self, clicked: pd.Series, table: pd.DataFrame | None) -> Self:
        """A copy that adds these clicks and an item table. An item with a category needs no click to join."""
        described = {} if table is None else dict(zip(table["item"], table["categories"], strict=True))
        described = {item: list(names[:_MOST_CATEGORIES]) for item, names in described.items() if len(names)}
        ids = self.ids.extended([*ids_in(clicked), *described])
        clicks = np.bincount(ids.encode(clicked), minlength=len(ids))
        clicks[: len(self)] += self.clicks

        names = self.category_names.extended(name for names in described.values() for name in names)
        categories = np.zeros(
            (len(ids), max([self.categories.shape[1], *map(len, described.values())])), np.int64
        )
        categories[: len(self), : self.categories.shape[1]] = self.categories
        for item, own in described.items():
            categories[ids.code(item)] = [names.code(name) + 1 for name in own] + [0] * (
                categories.shape[1] - len(own)
            )
        titles = {} if table is None else dict(zip(table["item"], table["title"], strict=True))
        return type(self)(
            ids,
            clicks,
            self.titles | {item: title for item, title in titles.items() if title},
            names,
            categories,
        )

    def lookalikes(self) -> np.ndarray:
        """For each item, how many a model cannot tell it from: those unclicked, with the same categories."""
        counts, unclicked = np.ones(len(self)), self.clicks == 0
        if unclicked.any():
            _, kind, sizes = np.unique(
                np.sort(self.categories[unclicked]), axis=0, return_inverse=True, return_counts=True
            )
            counts[unclicked] = sizes[kind]
        return counts

    def columns(self, codes: np.ndarray) -> dict[str, pd.api.extensions.ExtensionArray]:
        """`item`, and `title` if an item table was given."""
        return {"item": self.ids.decode(codes)} | ({"title": self._titles.take(codes)} if self.titles else {})

    @cached_property
    def _titles(self) -> pd.api.extensions.ExtensionArray:
        return pd.array([self.titles.get(item, "") for item in self.ids.ids], dtype="str")

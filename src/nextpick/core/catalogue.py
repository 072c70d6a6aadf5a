"""The items that a model knows: their ids, titles, categories and the item table's other columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextpick.core.vocabulary import UNKNOWN, Vocabulary

ATTRIBUTE = "attribute:"  # how an item table marks the user's own columns
Stored = tuple[dict[str, Any], dict[str, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Column:
    """Any number of texts for each item. Those of item `i` are `codes[offsets[i] : offsets[i + 1]]`.

    Until it is `pruned`, a name keeps its code in every later copy, even when no item has it any more.
    """

    names: list[str] = field(default_factory=list)
    offsets: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    codes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))

    def __getitem__(self, item: int) -> list[str]:
        return [self.names[code] for code in self.codes[self.offsets[item] : self.offsets[item + 1]]]

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> np.ndarray:
        """The item that each of `codes` belongs to."""
        return np.repeat(np.arange(len(self.offsets) - 1), self.counts)

    def padded(self, most: int) -> np.ndarray:
        """[items, up to `most`] each item's first codes, counted from 1, with 0 as padding."""
        places = np.arange(len(self.codes)) - self.offsets[self.owners]
        rows = np.zeros((len(self.offsets) - 1, min(self.counts.max(initial=0), most)), np.int64)
        kept = places < most
        rows[self.owners[kept], places[kept]] = self.codes[kept] + 1
        return rows

    def grown(self, size: int) -> Self:
        """A copy for `size` items, of which the new ones have no value."""
        return type(self)(
            self.names, np.pad(self.offsets, (0, size + 1 - len(self.offsets)), "edge"), self.codes
        )

    def replaced(self, items: np.ndarray, cells: pd.Series) -> Self:
        """A copy in which the distinct `items` have these cells, each a text, a list of texts or missing."""
        rows, texts = _flattened(cells)
        encoded = pa.concat_arrays([pa.array(self.names, texts.type), texts]).dictionary_encode()
        pairs = pd.DataFrame({"item": items[rows], "code": encoded.indices.to_numpy()[len(self.names) :]})
        pairs, kept = pairs.drop_duplicates(), ~np.isin(self.owners, items)
        owners = np.concatenate([self.owners[kept], pairs["item"]])
        codes = np.concatenate([self.codes[kept], pairs["code"]])[np.argsort(owners, kind="stable")]
        offsets = np.append(0, np.bincount(owners, minlength=len(self.offsets) - 1).cumsum())
        return type(self)(encoded.dictionary.to_pylist(), offsets, codes)

    def pruned(self) -> Self:
        """A copy without the names that no item has, such as last week's prices."""
        used = np.bincount(self.codes, minlength=len(self.names)) > 0
        renumbered = (used.cumsum() - 1).astype(np.int32)
        return type(self)(list(compress(self.names, used)), self.offsets, renumbered[self.codes])


@dataclass(frozen=True, eq=False)
class Catalogue:
    ids: Vocabulary = field(default_factory=Vocabulary)
    titles: list[str] | None = None  # "" for an item with none, and None where no item has one
    categories: Column = field(default_factory=Column)
    attributes: Mapping[str, Column] = field(default_factory=dict)  # by the names in the user's table

    def __len__(self) -> int:
        return len(self.ids)

    def extended(self, ids: Iterable[Any] = (), table: pd.DataFrame | None = None) -> Self:
        """A copy in which every item keeps its number. New `ids` follow, and then the table's new items.

        The table's rows replace what was known of their items. A column that it lacks stays as it was, so a
        table of stock levels erases no title.
        """
        listed = [] if table is None else table["item"].tolist()
        named = list(chain(ids, listed))
        known = self.ids.extended(named) if UNKNOWN in map(self.ids.code, named) else self.ids
        titles = self.titles and self.titles + [""] * (len(known) - len(self))
        categories = self.categories.grown(len(known))
        attributes = {name: column.grown(len(known)) for name, column in self.attributes.items()}
        if table is None:
            return type(self)(known, titles, categories, attributes)

        items = known.encode(listed)
        latest = ~pd.Index(items).duplicated(keep="last")
        items, table = items[latest], table[latest]
        # The readers give every table these three columns, and leave blank those that the file lacks.
        if "title" in table and any(given := table["title"].fillna("").tolist()):
            renamed = np.array(titles or [""] * len(known), object)
            renamed[items] = given
            titles = renamed.tolist()
        if "categories" in table and len(_flattened(table["categories"])[0]):
            categories = categories.replaced(items, table["categories"])
        cells = {"year": table["year"]} if "year" in table and table["year"].notna().any() else {}
        cells |= {name.removeprefix(ATTRIBUTE): table[name] for name in table if name.startswith(ATTRIBUTE)}
        for name, column in cells.items():
            before = attributes.get(name, Column().grown(len(known)))
            attributes[name] = before.replaced(items, column).pruned()
        return type(self)(known, titles, categories, attributes)

    def columns(self, codes: np.ndarray) -> dict[str, pd.api.extensions.ExtensionArray]:
        """The `item` column of a result, and `title` if any item has one."""
        return {"item": self.ids.decode(codes)} | ({"title": self._titles.take(codes)} if self.titles else {})

    def to_stored(self) -> Stored:
        """Entries for a model file's details and for its arrays. All their names start with "catalogue"."""
        columns = [self.categories, *self.attributes.values()]
        details = {
            "ids": self.ids.ids,
            "titles": self.titles,
            "categories": self.categories.names,
            "attributes": {name: column.names for name, column in self.attributes.items()},
        }
        arrays = {f"catalogue/{at}/offsets": column.offsets for at, column in enumerate(columns)}
        arrays |= {f"catalogue/{at}/codes": column.codes for at, column in enumerate(columns)}
        return {"catalogue": details}, arrays

    @classmethod
    def from_stored(cls, details: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """From a model file's whole details and arrays."""
        own = details["catalogue"]
        categories, *others = (
            Column(names, arrays[f"catalogue/{at}/offsets"], arrays[f"catalogue/{at}/codes"])
            for at, names in enumerate([own["categories"], *own["attributes"].values()])
        )
        attributes = dict(zip(own["attributes"], others, strict=True))
        return cls(Vocabulary(own["ids"]), own["titles"], categories, attributes)

    @cached_property
    def _titles(self) -> pd.api.extensions.ExtensionArray:
        return pd.array(self.titles, dtype="str")


def stored_catalogue(
    ids: list[str],
    titles: list[str] | None,
    categories: Sequence[Sequence[str]],
    category_names: Iterable[str] = (),
    attributes: Mapping[str, Sequence[Sequence[str]]] | None = None,
) -> Stored:
    """Format 2's form of a catalogue, for migrations. `category_names` take the first codes, in order."""
    attributes = attributes or {}
    names, arrays = [], {}
    for at, lists in enumerate([categories, *attributes.values()]):
        texts = list(chain.from_iterable(lists))
        names.append(list(dict.fromkeys(chain(() if at else category_names, texts))))
        codes = {name: code for code, name in enumerate(names[-1])}
        arrays[f"catalogue/{at}/offsets"] = np.cumsum([0, *map(len, lists)], dtype=np.int64)
        arrays[f"catalogue/{at}/codes"] = np.array([codes[text] for text in texts], np.int32)
    others = dict(zip(attributes, names[1:], strict=True))
    return {"catalogue": {"ids": ids, "titles": titles, "categories": names[0], "attributes": others}}, arrays


def _flattened(cells: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """Every text in the cells that is not blank, and the row that it is in."""
    values, rows = pa.table({"cells": cells})["cells"].combine_chunks(), np.arange(len(cells))
    if values.type.num_fields:
        values, rows = values.flatten(), pc.list_parent_indices(values).to_numpy()
    texts = values.cast(pa.large_string()).fill_null("")
    present = pc.not_equal(texts, "")
    return rows[present.to_numpy(zero_copy_only=False)], texts.filter(present)

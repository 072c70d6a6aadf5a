"""Tables of items: titles, categories, years, and whatever else the shop knows of them."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.core.provenance import Provenance
from nextpick.formats.cells import Cells, encoded_text, readable
from nextpick.formats.item_columns import ATTRIBUTE, merged_by_item, ticked_categories, typed_columns
from nextpick.formats.item_key import Logged, matching_key, named_keys, refuse_poor_match
from nextpick.formats.lists import list_text
from nextpick.formats.names import position_of, proposed, required_position
from nextpick.formats.options import USUAL_COLUMNS, USUAL_READING, Columns, Reading, is_left_out
from nextpick.formats.rows import Rows
from nextpick.formats.sample import Sample
from nextpick.formats.sources import NamedFrame, Source, workspace_for
from nextpick.formats.table import Table
from nextpick.formats.tables import Schema, missing_column, read_tables

_ML_100K_GENRES = (
    "unknown|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|Film-Noir|Horror|"
    "Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)


def _layout(first_row: list[str]) -> tuple[str, list[str]] | None:
    if not first_row[0].isdigit():
        return None
    if len(first_row) == 24:
        return "MovieLens", ["item", "title", "released", "on video", "address", *_ML_100K_GENRES.split("|")]
    if len(first_row) == 3:
        is_netflix = re.fullmatch(r"\d{4}|NULL", first_row[1])
        return (
            ("Netflix Prize", ["item", "year", "title"])
            if is_netflix
            else ("MovieLens", ["item", "title", "genres"])
        )
    return None


_ITEMS = Schema(
    roles=("item", "title", "categories", "year"),
    required=(("item",),),
    published_names=(r"u\.item", r"movie_titles\.\w+|.*genres.*\.csv", r".*\.item"),
    usual_name="movies?|items|products",
    layout=_layout,
    id_role="item",
)


class ItemRows(NamedFrame):
    """Cells of text or of lists of text, under the names that `read_items` gives. Nothing is guessed."""

    def typed(self) -> pd.DataFrame:
        columns = {
            name: Cells.join(name, [_text(pa.array(column.astype(object), from_pandas=True))])
            for name, column in self.frame.items()
        }
        return merged_by_item(typed_columns(columns))


def read_items(
    source: Source,
    columns: Columns = USUAL_COLUMNS,
    reading: Reading = USUAL_READING,
    *,
    logged: Logged | None = None,
) -> tuple[pd.DataFrame, Provenance]:
    """One row for each item: `item`, `title`, `categories`, `year`, and `attribute:NAME` for each column.

    Rows and files about the same item are merged. Given the items of a log, the ids are those of the column
    that matches them.
    """
    if isinstance(source, ItemRows):
        return source.typed(), Provenance(
            source=source.name, format="rows", fingerprint="", rows=len(source.frame)
        )
    reader = _Reader(columns, reading.first_log.item_table if reading.first_log else {}, logged)
    rows = reader.rows
    with workspace_for(source, columns, reading) as workspace:
        notes = read_tables(source, _ITEMS, workspace, reader.judge, reader.consume)
        if not reader.parts:
            raise NextpickError("It has no rows.")
        table = merged_by_item(pd.concat(reader.parts, ignore_index=True))
        if logged:
            is_update = reading.first_log is not None or len(logged.learned) > 0
            refuse_poor_match(table["item"], rows.columns["item"][0], logged, is_update)
    rows.notes[:0] = notes
    if merged := rows.count - rows.removed.total() - len(table):
        rows.removed["further rows about the same item, merged into its first"] = merged
    return table, rows.provenance(source, table, columns, reading)


Positions = dict[str, int | None]  # None for a role that is left out, or that the whole table must decide


@dataclass
class _Reader:
    columns: Columns
    earlier: dict[str, str]  # the columns of a model's first item table
    logged: Logged | None
    rows: Rows = field(default_factory=Rows)
    parts: list[pd.DataFrame] = field(default_factory=list)

    def judge(self, table: Table, sample: Sample) -> Positions:
        names, found = table.names, Positions()
        for role, option in (("item", "item_key"), ("title", "title"), ("categories", "categories")):
            if given := getattr(self.columns, option):
                found[role] = None if is_left_out(given) else required_position(option, given, names)
            elif role in self.earlier and (at := position_of(self.earlier[role], names)) is not None:
                found[role] = at
        if found.get("item") is None:
            found["item"] = self._named_key(table, sample)
        for role in (role for role in _ITEMS.roles if role not in found):
            free = [at for at in range(len(names)) if at not in found.values()]
            if best := _best_for(role, sample, free):
                found[role] = best[0]
        is_log = proposed(names, "user") or proposed(names, "session")
        if table.is_optional and (is_log or "title" not in found or not named_keys(names, self.logged)):
            raise missing_column(table, ("title",))
        return found

    def _named_key(self, table: Table, sample: Sample) -> int | None:
        if self.logged and table.has_header:
            return None
        # The same `columns.item` serves the log and this table, which may well call it something else.
        shared = self.columns.item
        if shared and not (shared.isdigit() and (table.has_header or "item" in table.names)):
            at = position_of(shared, table.names)
            if at is not None:
                return at
        for at in named_keys(table.names, self.logged):
            if not sample.is_nested(at):
                return at
        if self.logged and (self.columns.title or self.columns.categories):
            return None
        raise missing_column(table, ("item",))

    def consume(self, table: Table, found: Positions) -> None:
        names, batches = table.names, list(table.batches)
        self.rows.count_table(table, sum(map(len, batches)))
        cells = [
            Cells.join(name, [_text(batch.column(at)) for batch in batches]) for at, name in enumerate(names)
        ]
        key = found["item"]
        if key is None and self.logged:
            single = {at: cells[at] for at, column in enumerate(batches[0]) if not column.type.num_fields}
            key = matching_key(single, names, self.logged)
        if key is None:
            raise missing_column(table, ("item_key",))
        taken = {role: at for role, at in (found | {"item": key}).items() if at is not None}
        self.rows.columns = {role: [names[at]] for role, at in taken.items()} | self.rows.columns
        part = Rows(cells={role: cells[at] for role, at in taken.items()}, removed=self.rows.removed)
        is_own = any(name.startswith(ATTRIBUTE) for name in names)  # a table that was read once already
        for at, name in enumerate(names):
            if name and at != key and not (is_own and at in taken.values()):
                part.cells.setdefault(ATTRIBUTE + name.removeprefix(ATTRIBUTE), cells[at])
        others = [column for at, column in enumerate(cells) if at not in taken.values()]
        if "categories" not in found and (ticked := ticked_categories(others)):
            part.cells["categories"] = ticked
            self.rows.notes.append(f"Took the 0/1 columns as categories: {ticked.name}.")
        if len(part.cells) == 1:
            raise NextpickError(f"It says nothing about its items but their ids. {table.names_seen}")
        part.remove_blanks()
        part.remove_lacking("item")
        ids = part.cells["item"]
        if re.fullmatch(r"(?i)(grand )?totals?:?|[-=`*]+", ids.values[int(ids.codes[-1])].as_py()):
            part.remove("a total or a rule below the table", np.arange(len(ids.codes)) == len(ids.codes) - 1)
        self.parts.append(typed_columns(part.cells))


def _best_for(role: str, sample: Sample, free: list[int]) -> list[int]:
    """Names serve better than their ids, and anything better than an empty column."""
    own = [at for at in free if not sample.names[at].startswith(ATTRIBUTE)]
    candidates = [
        at for at in proposed(sample.names, role, own) if role == "categories" or not sample.is_nested(at)
    ]

    def faults(at: int) -> tuple[bool, bool]:
        return not (sample.filled(at) or sample.is_nested(at)), role != "year" and sample.is_numbers(at)

    return sorted(candidates, key=faults)[:1]


def _text(array: pa.Array) -> pa.DictionaryArray:
    return list_text(array) if pa.types.is_nested(array.type) else encoded_text(readable(array))

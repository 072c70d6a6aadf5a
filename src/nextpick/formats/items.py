"""Tables of items: titles, categories and years."""

import re
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.core.provenance import Provenance
from nextpick.formats.cells import Cells, encoded_text
from nextpick.formats.names import columns_found, plain
from nextpick.formats.options import USUAL_COLUMNS, USUAL_READING, Columns, Reading
from nextpick.formats.rows import Rows, Schema, find_columns, peek, tables_in
from nextpick.formats.sources import Source, explaining, source_name, workspace_for
from nextpick.formats.table import Table

_ML_100K_GENRES = (
    "unknown|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|Film-Noir|Horror|"
    "Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)
_NO_CATEGORY = {"", "(no genres listed)", "unknown", "na", "n/a", "nan", "null", "none", "\\n"}
_YES, _NO = {"1", "1.0", "true"}, {"0", "0.0", "false", ""}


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
    published_names=(
        r"u\.item",
        r"movies\.dat",
        r"movies?\.csv",
        r"movie_titles\.\w+|.*genres.*\.csv",
        r".*\.item",
    ),
    layout=_layout,
    id_role="item",
)


@dataclass
class _Item:
    title: str = ""
    year: int | None = None
    attributes: dict[str, str] = field(default_factory=dict)
    categories: dict[str, None] = field(default_factory=dict)


def read_items(
    source: Source,
    columns: Columns = USUAL_COLUMNS,
    reading: Reading = USUAL_READING,
    *,
    logged: pd.Series | None = None,
) -> tuple[pd.DataFrame, Provenance]:
    """One row for each item: `item`, `title`, `categories` and `year`.

    Rows and files about the same item are merged: its first title and year, and all of its categories.
    """
    items: dict[str, _Item] = {}
    total = Rows()
    with workspace_for(source, columns, reading) as workspace:
        for name, table in tables_in(source, _ITEMS, workspace):
            with explaining(name):
                if (first_row := peek(table)) is not None:
                    rows = _item_rows(table, first_row, columns)
                    _merge(rows, items)
                    total = Rows(
                        table.format,
                        total.count + rows.count,
                        {},
                        total.removed + rows.removed,
                        total.notes + rows.notes,
                        rows.found,
                    )
        if not items:
            raise NextpickError("It has no rows.")
    if merged := total.count - total.removed.total() - len(items):
        total.removed["further rows about the same item, merged into its first"] = merged
    frame = pd.DataFrame(
        {
            "item": pd.array(list(items), dtype="str"),
            "title": pd.array([item.title for item in items.values()], dtype="str"),
            "categories": [list(item.categories) for item in items.values()],
            "year": pd.array(
                [item.year or _year_in_title(item.title) for item in items.values()], dtype="Int64"
            ),
        }
    )
    for name in dict.fromkeys(name for item in items.values() for name in item.attributes):
        is_listed = name == f"attribute:{total.found['columns'].get('categories')}"
        values = [item.attributes.get(name) or None for item in items.values()]
        frame[name] = frame["categories"] if is_listed else pd.array(values, dtype="str")
    if logged is not None and not logged.isin(frame["item"]).any():
        raise NextpickError(f"{source_name(source)}: The item table holds none of the log's items.")
    return frame, total.provenance(source, frame)


def _item_rows(table: Table, first_row: list[str], columns: Columns) -> Rows:
    # The same `columns.item` serves the log and this table, which may well call it something else.
    names = [plain(name) for name in table.names]
    if columns.item and not columns.item.isdigit() and plain(columns.item) not in names:
        columns = columns.model_copy(update={"item": None})
    found = {role: at for role, (at,) in find_columns(table, first_row, _ITEMS, columns).items()}
    batches = list(table.batches)

    def cells(position: int) -> Cells:
        if batches[0].column(position).type.num_fields and position != found.get("categories"):
            raise NextpickError(
                f"Column '{table.names[position]}' holds lists or records, not single values."
            )
        return Cells.join(table.names[position], [encoded_text(batch.column(position)) for batch in batches])

    rows = Rows(table.format, sum(map(len, batches)), {role: cells(at) for role, at in found.items()})
    rows.notes = table.notes
    if "categories" not in found and columns.categories is None:
        others = [
            at
            for at, column in enumerate(batches[0])
            if at not in found.values() and not column.type.num_fields
        ]
        if ticked := _ticked_categories([cells(at) for at in others]):
            rows.cells["categories"] = ticked
            rows.notes.append(f"Took the 0/1 columns as categories: {ticked.name}.")
    rows.found["columns"] = {role: table.names[at] for role, at in found.items()}
    for at, name in enumerate(table.names):
        if at != found["item"] and (
            at == found.get("categories") or not batches[0].column(at).type.num_fields
        ):
            rows.cells[f"attribute:{name.removeprefix('attribute:')}"] = cells(at)
    if rows.cells.keys() == {"item"}:
        raise NextpickError(
            f"Found no title or categories column. {columns_found(table.names)} "
            "Name one with columns.title=NAME or columns.categories=NAME."
        )
    rows.remove_blanks()
    rows.remove_lacking("item")
    return rows


def _ticked_categories(columns: list[Cells]) -> Cells | None:
    """The names of each row's 0/1 columns that hold a 1. A lone such column is a flag, like "in stock"."""
    ticks = {}
    for cells in columns:
        values = [value.lower() for value in cells.values.to_pylist()]
        if cells.name and any(values) and set(values) <= _YES | _NO:
            ticks[cells.name] = np.array([value in _YES for value in values])[cells.codes]
    if len(ticks) < 2:
        return None
    joined = ["|".join(compress(ticks, row)) + "|" for row in zip(*ticks.values(), strict=True)]
    return Cells.join(", ".join(ticks), [encoded_text(pa.array(joined))])


def _merge(rows: Rows, items: dict[str, _Item]) -> None:
    ids = rows.cells["item"].ids().tolist()
    titles, years, categories = (
        rows.cells[role].texts() if role in rows.cells else [""] * len(ids)
        for role in ("title", "year", "categories")
    )
    is_recbole = "categories" in rows.cells and rows.cells["categories"].name.endswith(":token_seq")
    # Where pipes separate categories, a comma is part of a name such as "Toys, Games".
    separator = next(
        (mark for mark in "|;," if any(mark in text for text in categories)), " " if is_recbole else "|"
    )
    for name in (name for name in rows.cells if name.startswith("attribute:")):
        for item_id, text in zip(ids, rows.cells[name].texts(), strict=True):
            items.setdefault(item_id, _Item()).attributes.setdefault(name, text)
    for item_id, title, year, listed in zip(ids, titles, years, categories, strict=True):
        item = items.setdefault(item_id, _Item())
        item.title = item.title or title
        if item.year is None and (digits := re.match(r"\d{4}\b", year)):
            item.year = int(digits[0])
        item.categories |= dict.fromkeys(_split(listed, separator))


def _split(listed: str, separator: str) -> list[str]:
    if listed.startswith("[") and listed.endswith("]"):  # a list that was written out as text
        quoted = re.findall(r"""(['"])(.*?)\1(?=\s*[,\]]|\s+['"])""", listed)
        names = [name for _, name in quoted] or listed[1:-1].split(",")
    else:
        names = listed.split(separator)
    return [name.strip() for name in names if name.strip().lower() not in _NO_CATEGORY]


def _year_in_title(title: str) -> int | None:
    years = re.findall(r"\(((?:18|19|20)\d\d)(?:[-\u2013]\d*)?\)", title)
    return int(years[-1]) if years else None

"""Rows of the item table as `PUT /items` takes them, and as a model does."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from nextpick.core.catalogue import ATTRIBUTE
from nextpick.core.errors import NextpickError
from nextpick.core.vocabulary import as_id
from nextpick.formats.cells import MISSING
from nextpick.formats.items import ItemRows
from nextpick.journal.records import Cell, ItemChange

_USUAL_NAMES = {
    "item": ("item", "item_id", "id"),
    "title": ("title",),
    "categories": ("categories", "category", "genres", "genre"),
    "year": ("year",),
}
_MOST_COLUMNS = 200
_NO_IDS = set(MISSING.to_pylist())


def cells_by_item(rows: list[dict[str, Any]], own_names: Mapping[str, str]) -> dict[str, dict[str, Cell]]:
    """`own_names` are the columns that played each role in the model's item table."""
    if len({name for row in rows for name in row}) > _MOST_COLUMNS:
        raise NextpickError(f"The rows may have at most {_MOST_COLUMNS} different columns.")
    cells: dict[str, dict[str, Cell]] = defaultdict(dict)
    roles = _roles(own_names)
    for row in rows:
        key = next((name for name in _names_of("item", own_names) if name in row), None)
        item = row[key] if key else None
        if not (isinstance(item, str) and 0 < len(item.strip()) <= 500):
            raise NextpickError('Each row needs its id as "item", such as {"item": "A", "in_stock": false}.')
        if item.strip() in _NO_IDS:
            raise NextpickError(f"{item!r} stands for a missing value, so it cannot be an item's id.")
        if len(row) == 1:
            raise NextpickError(f"The row of {item!r} says nothing but its id.")
        for name, value in row.items():
            if isinstance(value, list) and roles.get(name) in ("title", "year"):
                raise NextpickError(f"The {name} of {item!r} must be one value, not a list.")
            # A model keeps a title, categories or a year until it is given others.
            if name != key and (value or name not in roles):
                cells[as_id(item)][name] = str(value).lower() if isinstance(value, bool) else value
    return cells


def tables_of(changes: Iterable[ItemChange], own_names: Mapping[str, str]) -> Iterator[ItemRows]:
    """One table for each set of columns, because a row must leave alone the columns that it lacks."""
    rows: dict[str, dict[str, Cell]] = defaultdict(dict)
    roles = _roles(own_names)
    for item, column, value, _ in changes:
        if role := roles.get(column):
            rows[item][role] = value
        if not role or column == own_names.get(role):
            rows[item][ATTRIBUTE + column] = value
    alike = defaultdict(list)
    for item, row in rows.items():
        alike[frozenset((name, isinstance(value, list)) for name, value in row.items())].append(
            {"item": item} | row
        )
    return (ItemRows("PUT /items", pd.DataFrame(part)) for part in alike.values())


def _roles(own_names: Mapping[str, str]) -> dict[str, str]:
    return {name: role for role in ("title", "categories", "year") for name in _names_of(role, own_names)}


def _names_of(role: str, own_names: Mapping[str, str]) -> tuple[str, ...]:
    return (own_names.get(role, role), *_USUAL_NAMES[role])

"""An item table's cells as typed columns, with one row for each item."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextpick.formats.cells import MISSING, Cells, are_among, matches, one_array
from nextpick.formats.lists import JOINT, WRITTEN_LIST, split_lists
from nextpick.formats.names import has_word, rank

ATTRIBUTE = "attribute:"
_FLAG_WORDS = "is|has|stock|instock|available|active|enabled|visible|published|sale|featured|taxable|deleted"


def ticked_categories(columns: list[Cells]) -> Cells | None:
    """The names of each row's 0/1 columns that hold a 1. A lone such column is a flag, as "in stock" is."""
    ticks = {
        cells.name: matches(cells.values, r"(?i)^(1|1\.0|true)$")[cells.codes]
        for cells in columns
        if cells.name
        and not has_word(cells.name, _FLAG_WORDS)
        and matches(cells.values, r"(?i)^([01](\.0)?|true|false|)$").all()
        and matches(cells.values, ".").any()
    }
    if len(ticks) < 2:
        return None
    packed = np.packbits(np.column_stack(list(ticks.values())), axis=1)
    patterns, codes = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)
    names = (compress(ticks, np.unpackbits(np.frombuffer(bits, np.uint8))) for bits in patterns)
    return Cells(", ".join(ticks), pa.array([JOINT.join(ticked) + JOINT for ticked in names]), codes)


def typed_columns(columns: dict[str, Cells]) -> pd.DataFrame:
    """Text, missing where empty, or lists of text."""
    table: dict[str, Any] = {"item": pd.array(columns["item"].ids(), dtype="str")}
    lists: dict[str, np.ndarray] = {}
    for name, cells in ((name, cells) for name, cells in columns.items() if name != "item"):
        is_categories = "categories" in columns and cells.name == columns["categories"].name
        if is_categories or (name.startswith(ATTRIBUTE) and _holds_lists(cells)):
            if cells.name not in lists:
                lists[cells.name] = np.fromiter(split_lists(cells), object, len(cells.values))[cells.codes]
            table[name] = lists[cells.name]
        else:
            # "None" and "NA" may be titles.
            is_blank = are_among(cells.values, pa.array([""]) if name == "title" else MISSING)
            table[name] = pd.array(pc.if_else(is_blank, None, cells.values).take(cells.codes), dtype="str")
    return pd.DataFrame(table)


def _holds_lists(cells: Cells) -> bool:
    filled = cells.values.filter(~are_among(cells.values, MISSING))[:1000]
    if len(filled) and matches(filled, f"{WRITTEN_LIST}|{JOINT}").all():
        return rank(cells.name, "title") is None
    return rank(cells.name, "categories") is not None and bool(matches(filled, "[|;,]").any())


def merged_by_item(rows: pd.DataFrame) -> pd.DataFrame:
    """The first of each item's values, and all the names in its lists."""
    codes, ids = pd.factorize(rows["item"])
    columns = {
        name: (_all_names if rows[name].dtype == object else _first_values)(rows[name], codes, len(ids))
        for name in rows.columns.drop("item")
    }
    blank = pd.Series("", range(len(ids)), "str")
    title, year = (pd.Series(columns.pop(name, blank)).fillna("") for name in ("title", "year"))
    categories = columns.pop("categories") if "categories" in columns else [[] for _ in range(len(ids))]
    return pd.DataFrame(
        {"item": ids, "title": title, "categories": categories, "year": _years(year, title)} | columns
    )


def _first_values(column: pd.Series, codes: np.ndarray, count: int) -> Any:
    if count == len(column):
        return column.array
    filled, first = np.flatnonzero(column.notna())[::-1], np.full(count, -1)
    first[codes[filled]] = filled
    return column.array.take(first, allow_fill=True)


def _all_names(column: pd.Series, codes: np.ndarray, count: int) -> np.ndarray:
    merged: list[list[str]] = [[]] * count
    for code, names in zip(codes.tolist(), column.tolist(), strict=True):
        names = [names] if isinstance(names, str) else names  # another file holds single values
        if isinstance(names, list) and names is not merged[code]:
            merged[code] = list(dict.fromkeys(merged[code] + names)) if merged[code] else names
    return np.fromiter(merged, object, count)


def _years(years: pd.Series, titles: pd.Series) -> pd.Series:
    def found(texts: pd.Series, pattern: str) -> pa.Array:
        return pc.extract_regex(one_array(texts), pattern).flatten()[0].cast(pa.int64())

    in_title = found(titles, r"^.*\((?P<year>(?:18|19|20)\d\d)(?:[-\x{2013}]\d*)?\)")
    either = pc.coalesce(found(years, r"^(?P<year>\d{4})\b"), in_title)
    return either.to_pandas(types_mapper=lambda _: pd.Int64Dtype())

"""Rows that are the same in every column, as when an export is appended to itself."""

import zlib

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from nextpick.formats.names import plain
from nextpick.formats.times import is_whole_days

DETAILS = "details"
DOUBLED = "copies of an earlier row"
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hash_details(columns: dict[str, pa.Array], rows: int, database: duckdb.DuckDBPyConnection) -> np.ndarray:
    """A number for what each row holds in these columns, whatever their order. An empty cell adds nothing."""
    total = np.zeros(rows, np.uint32)
    for name, column in columns.items():
        column = column.storage if isinstance(column, pa.ExtensionArray) else column
        column = column.cast(pa.float32()) if pa.types.is_float16(column.type) else column
        hashed = database.from_arrow(pa.table({"cell": column})).project(
            "if(coalesce(cell::VARCHAR, '') = '', 0, hash(cell::VARCHAR) >> 32)::UINTEGER AS hashed"
        )
        total += hashed.fetchnumpy()["hashed"] * np.uint32(zlib.crc32(plain(name).encode()) | 1)
    return total


def without_doubles(table: pd.DataFrame, details: np.ndarray) -> pd.DataFrame:
    """Where times are whole days, the same click twice is two clicks."""
    if "time" not in table or is_whole_days(times := table["time"].to_numpy().view(np.int64)):
        return table
    ids = [table[role].array.codes for role in ("session", "user", "item") if role in table]
    # Sorting one number for each row finds the few rows that need comparing.
    key = times.astype(np.uint64)
    for part in (*ids, details):
        key *= _ODD_MULTIPLIER
        np.add(key, part, out=key, casting="unsafe", dtype=np.uint64)
    ordered = np.sort(key)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    del ordered
    if not len(repeated):
        return table
    suspects = np.flatnonzero(pd.Series(key, copy=False).isin(repeated))
    compared = pd.DataFrame({number: part[suspects] for number, part in enumerate((times, *ids, details))})
    kept = np.ones(len(table), bool)
    kept[suspects[compared.duplicated()]] = False
    return table[kept].reset_index(drop=True)

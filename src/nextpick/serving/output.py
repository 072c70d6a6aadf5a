"""Writing lists as CSV or Parquet."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nextpick.core.atomic import replacing
from nextpick.core.errors import NextpickError


def write_lists(chunks: Iterator[pd.DataFrame], output: Path | None) -> None:
    """With no `output`, CSV goes to standard output."""
    suffix = output.suffix.lower() if output else ".csv"
    if suffix not in (".csv", ".parquet"):
        raise NextpickError(f"The output must end in .csv or .parquet, got {output}.")
    tables = (pa.Table.from_pandas(chunk, preserve_index=False) for chunk in chunks)
    first = next(tables)
    if output is None:
        _write_csv(chain([first], tables), sys.stdout.buffer)
        return
    from pyarrow import parquet

    with replacing(output) as scratch, scratch.open("wb") as file:
        if suffix == ".csv":
            _write_csv(chain([first], tables), file)
            return
        with parquet.ParquetWriter(file, first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table)


def _write_csv(tables: Iterator[pa.Table], file: IO[bytes]) -> None:
    for number, table in enumerate(tables):
        if number == 0:
            file.write(f"{','.join(table.column_names)}\n".encode())
        inert = pa.table([_as_text(column) for column in table.columns], table.column_names)
        buffer = pa.BufferOutputStream()
        csv.write_csv(inert, buffer, csv.WriteOptions(include_header=False))
        file.write(buffer.getvalue())


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A spreadsheet runs a cell that starts like a formula. An apostrophe keeps it text."""
    if not pa.types.is_large_string(column.type):
        return column
    is_formula = pc.match_substring_regex(column, r"^[=+\-@\t\r]")
    if not pc.any(is_formula).as_py():
        return column
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(column, r"^[+-]\d+(\.\d+)?$"))
    return pc.if_else(is_formula, pc.utf8_replace_slice(column, 0, 0, "'"), column)

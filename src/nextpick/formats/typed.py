"""Sources whose values carry types: Parquet, spreadsheets and DataFrames."""

import json
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.core.vocabulary import as_id
from nextpick.formats.cells import LARGEST_EXACT_FLOAT
from nextpick.formats.files import check_zip
from nextpick.formats.names import HEADER_SEARCH_ROWS, filled, find_start
from nextpick.formats.table import BATCH_ROWS, Table, Workspace, skipped_above_table


def read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    return Table("Parquet", file.schema_arrow.names, file.iter_batches(BATCH_ROWS))


def read_frame(frame: pd.DataFrame) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = [str(name) for name in frame.columns]
    arrays = [_arrow_column(frame.iloc[:, position]) for position in range(len(names))]
    return Table("DataFrame", names, pa.table(arrays, names=names).to_batches(BATCH_ROWS))


def _arrow_column(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.PeriodDtype):
        return pa.array(column.dt.to_timestamp())
    with suppress(pa.ArrowException, OverflowError, TypeError):
        array = pa.array(column, from_pandas=True)
        # Arrow would force objects of mixed kinds into the first one's, cutting times down to dates.
        if column.dtype != object or not pa.types.is_temporal(array.type):
            return array
    return _texts(column.astype(object).where(column.notna(), ""))


def _texts(values: Iterable[Any]) -> pa.Array:
    return pa.array([_text(value) for value in values], pa.string())


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | set | np.ndarray):
        return json.dumps([as_id(element) for element in value], ensure_ascii=False)
    if isinstance(value, float) and abs(value) >= LARGEST_EXACT_FLOAT:
        return f"{value:.16e}"  # in this form it is refused as an id, having lost digits
    return as_id(value)


def _unmerged(sheet: Any, has_merges: bool) -> list[list[Any]]:
    """The sheet's rows. A cell that is merged down several of them, such as a session id, is in each."""
    rows = sheet.to_python()
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if rows and has_merges else ():
        first, column = top - sheet.start[0], left - sheet.start[1]
        if first >= 0 and 0 <= column < sheet.width:
            for row in rows[first + 1 : first + 1 + bottom - top]:
                row[column] = rows[first][column]
    return rows


def read_spreadsheet(path: Path, workspace: Workspace) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    wanted = workspace.reading.sheet
    if zipfile.is_zipfile(path):
        check_zip(path, workspace)
    try:
        with CalamineWorkbook.from_path(path) as book:
            titles = book.sheet_names
            chosen = [title for title in titles if wanted is None or title.casefold() == wanted.casefold()]
            chosen = chosen or (titles if workspace.reading.first_log else [])
            has_merges = path.suffix.lower() != ".ods"
            sheets = {
                title: _unmerged(book.get_sheet_by_name(title, load_merged_cells=has_merges), has_merges)
                for title in chosen
            }
    except CalamineError as error:
        raise NextpickError(f"It is damaged or is not a spreadsheet ({error}).") from error
    if not sheets:
        raise NextpickError(f"reading.sheet names '{wanted}', but its sheets are: {', '.join(titles)}.")
    heads = {
        title: [[_text(cell) for cell in row] for row in rows[:HEADER_SEARCH_ROWS]]
        for title, rows in sheets.items()
        if rows
    }
    if not heads:
        return Table("spreadsheet", [], [])
    starts = {title: find_start(head, workspace.expected_names) for title, head in heads.items()}
    title, *others = [title for title, (_, has_header) in starts.items() if has_header] or list(starts)
    if others:
        listed = ", ".join([title, *others])
        raise NextpickError(
            f"It has tables on several sheets ({listed}). Choose one with reading.sheet=NAME."
        )
    start, has_header = starts[title]
    names = heads[title][start] if has_header else max(heads[title], key=filled)
    arrays = [_texts(column) for column in zip(*sheets[title][start + has_header :], strict=True)]
    notes = [f"Read the sheet '{title}'."] * (len(titles) > 1) + skipped_above_table(start)
    batches = [pa.record_batch(arrays, names=names)] if arrays else []
    return Table("spreadsheet", names, batches, has_header, notes)

"""What every file format is reduced to: column names and batches of rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from tempfile import mkdtemp

import duckdb
import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.formats.options import Columns, Reading, several

BATCH_ROWS = 1_000_000


def are_few(bad: int, rows: int) -> bool:
    """Whether so many broken rows are accidents to leave out, rather than a sign of a misread file."""
    return bad <= max(rows / 20, min(5, rows / 4))


@dataclass
class Broken:
    """The lines that could not be made into rows. The count grows as the table is read."""

    count: int = 0
    first: str = ""

    def add(self, description: str, count: int = 1) -> None:
        self.count, self.first = self.count + count, self.first or description

    def refuse_many(self, good_rows: int) -> None:
        if not are_few(self.count, self.count + good_rows):
            raise NextpickError(f"{self.count:,} of {self.count + good_rows:,} rows are broken. {self.first}")


@dataclass
class Table:
    """Without a header, `names` holds the values of the first full row, which is also in `batches`."""

    format: str
    names: list[str]
    batches: Iterable[pa.RecordBatch]
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    broken: Broken = field(default_factory=Broken)
    encoding: str | None = None
    decoded: str | None = None  # a value that shows whether the encoding is right
    partitions: dict[str, str] = field(default_factory=dict)  # columns that its folders' names give
    is_optional: bool = False  # it lies in a folder, and need not be of the wanted kind
    names_seen: str = ""  # a sentence for messages, on its header or first row

    def peek(self) -> pa.RecordBatch | None:
        """The first batch that has rows, if any. It can still be read."""
        batches = (batch for batch in self.batches if batch.num_rows)
        first = next(batches, None)
        self.batches = [] if first is None else chain([first], batches)
        return first


@dataclass
class Workspace:
    """One read's settings, and a folder that is deleted when the read ends."""

    columns: Columns
    reading: Reading
    scratch: Path
    database: duckdb.DuckDBPyConnection
    unzipped: dict[Path, Path] = field(default_factory=dict)
    downloaded: Path | None = None
    packed_bytes: int = 0
    expanded_bytes: int = 0
    sequences: int = 0  # the lists of items read so far, each of which is numbered

    def new_folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    @property
    def expected_names(self) -> list[str]:
        """The column names that the user or a model's first log gave, by which a header can be told."""
        names = [name for _, value in self.columns if value for name in [*several(value), str(value)]]
        if first_log := self.reading.first_log:
            names += chain(*first_log.columns.values(), first_log.item_table.values())
        return [name for name in names if not name.isdigit() and name.lower() != "none"]


def quiet(connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    # In a notebook without ipywidgets the bar is off, and DuckDB refuses to set it even to that.
    if connection.sql("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
        connection.execute("SET enable_progress_bar = false")
    return connection


def skipped_above_table(count: int) -> list[str]:
    return [f"Skipped {count} line(s) above the table."] if count else []

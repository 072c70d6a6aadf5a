"""Gathering the columns that a reader wants from a source, and accounting for every row."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextpick.core.errors import NextpickError
from nextpick.core.progress import progress_bar
from nextpick.core.provenance import Provenance
from nextpick.formats.cells import Cells, role_text
from nextpick.formats.files import choose_files, files_at
from nextpick.formats.names import columns_found, match_roles, plain
from nextpick.formats.options import Columns
from nextpick.formats.sources import NamedFrame, Source, explaining, local_path, open_table, source_name
from nextpick.formats.table import Table, Workspace
from nextpick.formats.typed import read_frame


@dataclass(frozen=True)
class Schema:
    """What a reader looks for. Of each group in `required`, one role must be found."""

    roles: tuple[str, ...]
    required: tuple[tuple[str, ...], ...]
    # Patterns for this kind of file in the folder of a public data set, best first.
    published_names: tuple[str, ...]
    # The name and the columns of a published format that has no header, told from its first row.
    layout: Callable[[list[str]], tuple[str, list[str]] | None]
    # The role of a column that is called just "id".
    id_role: str | None = None


@dataclass
class Rows:
    """The wanted columns by role, with what has been inferred and removed so far."""

    format: str = ""
    count: int = 0
    cells: dict[str, Cells] = field(default_factory=dict)
    removed: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    found: dict[str, Any] = field(default_factory=dict)

    def remove(self, rule: str, unwanted: np.ndarray) -> None:
        if unwanted.any():
            self.removed[rule] += int(unwanted.sum())
            if unwanted.all():
                reasons = "; ".join(f"{reason}: {count:,}" for reason, count in self.removed.items())
                raise NextpickError(f"No usable row is left ({reasons}). {' '.join(self.notes)}")
            positions = np.flatnonzero(unwanted)
            for role, cells in self.cells.items():
                self.cells[role] = cells.without(positions)

    def remove_blanks(self, *optional_roles: str) -> None:
        """Remove the rows that hold no data, and the columns of these roles if they hold none."""
        for role in optional_roles:
            if role in self.cells and self.cells[role].missing().all():
                self.notes.append(f"Left out '{self.cells.pop(role).name}', which is empty.")
        self.remove("empty rows", np.all([cells.missing() for cells in self.cells.values()], axis=0))
        named = [cells.among(pa.array([cells.name])) for role, cells in self.cells.items() if role != "time"]
        if len(named) > 1:
            self.remove("repeats of the header", np.all(named, axis=0))

    def remove_lacking(self, *roles: str) -> None:
        for role in (role for role in roles if role in self.cells):
            self.remove(f"rows with no {role}", self.cells[role].missing())

    def provenance(self, source: Source, table: pd.DataFrame) -> Provenance:
        return Provenance(
            source=source_name(source),
            format=self.format,
            fingerprint=_fingerprint(table),
            rows=self.count,
            removed=dict(self.removed),
            notes=list(dict.fromkeys(self.notes)),
            found=self.found,
        )


def _fingerprint(table: pd.DataFrame) -> str:
    """A hash of the table, so the same data has the same fingerprint however it was saved."""
    digest = hashlib.sha256()
    for name, column in table.items():
        digest.update(str(name).encode())
        if isinstance(column.dtype, pd.CategoricalDtype):
            categories = pa.chunked_array(pa.array(column.cat.categories, pa.large_string())).combine_chunks()
            digest.update(pc.binary_length(categories).to_numpy())
            digest.update(categories.buffers()[2] or b"")
            digest.update(np.ascontiguousarray(column.array.codes).data)
        elif isinstance(column.dtype, np.dtype) and column.dtype != object:
            digest.update(np.ascontiguousarray(column).view(np.uint8).data)
        else:
            digest.update(repr(column.tolist()).encode())
    return digest.hexdigest()[:16]


def tables_in(source: Source, schema: Schema, workspace: Workspace) -> Iterator[tuple[str, Table]]:
    """Each table of the source with its name. Read one to its end before asking for the next."""
    if isinstance(source, pd.DataFrame | NamedFrame):
        yield source_name(source), read_frame(source.frame if isinstance(source, NamedFrame) else source)
        return
    everything = files_at(local_path(source, workspace), workspace)
    files = choose_files(everything, schema.published_names, workspace)
    if not files:
        raise NextpickError("It holds no CSV, TSV, Parquet, JSON Lines or spreadsheet file.")
    shown = ", ".join(file.name for file in files[:5]) + (" and others" if len(files) > 5 else "")
    remaining = iter(files)
    for file in remaining:
        with explaining(file.name):
            table = open_table(file, remaining, workspace)
        if len(everything) > 1:
            table.notes.insert(0, f"Read {len(files):,} of the {len(everything):,} files: {shown}.")
        yield file.name, table


def peek(table: Table) -> list[str] | None:
    """The first value of each column, or None if the table has no rows. The rows can still be read."""
    batches = (batch for batch in table.batches if batch.num_rows)
    first = next(batches, None)
    if first is None:
        return None
    table.batches = chain([first], batches)
    starts = [
        (str(value).strip() for value in column[:50].to_pylist() if value is not None) for column in first
    ]
    return [next(filter(None, values), "") for values in starts]


def find_columns(
    table: Table, first_row: list[str], schema: Schema, columns: Columns
) -> dict[str, list[int]]:
    """Where each role is in `table`, whose names, format and notes are brought up to date."""
    seen = columns_found(table.names)
    if not table.has_header:
        # A separator at the end of each line makes a last column that is empty throughout.
        example = table.names if first_row[-1] else table.names[:-1] or table.names
        unknown = (table.format, [f"column {number + 1}" for number in range(len(table.names))])
        table.format, table.names = schema.layout(example) or unknown
        table.notes.append(f"The file has no header. Its columns were taken as: {', '.join(table.names)}.")
    found = match_roles(table.names, first_row, schema.roles, columns)
    ids = [position for position, name in enumerate(table.names) if plain(name) == "id"]
    if schema.id_role and ids:
        found.setdefault(schema.id_role, ids[:1])
    for group in schema.required:
        if not any(role in found for role in group):
            options = " or ".join(f"columns.{role}=NAME" for role in group)
            numbers = (
                "" if table.has_header else " If that row is not a header, give each column's number, from 1."
            )
            raise NextpickError(
                f"Found no {' or '.join(group)} column. {seen} Name it with {options}.{numbers}"
            )
    if table.has_header:
        taken = ", ".join(f"'{column_name(table, found[role])}' as the {role}" for role in found)
        table.notes.append(f"Took {taken}.")
    return found


def column_name(table: Table, positions: list[int]) -> str:
    return " + ".join(table.names[position] for position in positions)


def gather(source: Source, schema: Schema, workspace: Workspace) -> Rows:
    """The rows of all the source's tables, one after another."""
    rows = Rows()
    names: dict[str, str] = {}
    pieces: dict[str, list[pa.DictionaryArray]] = defaultdict(list)
    with progress_bar(f"Reading {source_name(source)}", None, "rows") as bar:
        for name, table in tables_in(source, schema, workspace):
            with explaining(name):
                if (first_row := peek(table)) is None:
                    continue
                found = find_columns(table, first_row, schema, workspace.columns)
                if differing := names and sorted(names.keys() ^ found.keys()):
                    raise NextpickError(
                        f"Only some of the files have a column for the {differing[0]}. "
                        f"Leave it out with columns.{differing[0]}=none, or move the odd files away."
                    )
                names = {role: column_name(table, positions) for role, positions in found.items()}
                for batch in table.batches:
                    for role, positions in found.items():
                        pieces[role].append(role_text(role, [batch.column(at) for at in positions]))
                    rows.count += batch.num_rows
                    bar.update(batch.num_rows)
                rows.format = table.format
                rows.notes += table.notes
    if not rows.count:
        raise NextpickError("It has no rows.")
    rows.found["columns"] = names
    for role, name in names.items():
        rows.cells[role] = Cells.join(name, pieces.pop(role))
        pa.default_memory_pool().release_unused()
    return rows

"""Each table of a source, opened and ready for its columns to be judged."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.formats.folders import choose_files, partitions
from nextpick.formats.names import columns_found, leaf, plain, position_of, proposed
from nextpick.formats.nested import open_nested
from nextpick.formats.sample import Sample
from nextpick.formats.sources import Source, explaining, files_in, frame_in, open_table
from nextpick.formats.table import Table, Workspace
from nextpick.formats.typed import read_frame

Judgement = TypeVar("Judgement")


@dataclass(frozen=True)
class Schema:
    """What a reader looks for. Of each group in `required`, one role must be found."""

    roles: tuple[str, ...]  # in the order in which they are chosen
    required: tuple[tuple[str, ...], ...]
    # Patterns for this kind of file in the folder of a public data set, best first.
    published_names: tuple[str, ...]
    # A pattern for what such a file is usually called, without its suffix.
    usual_name: str
    # The name and the columns of a published format that has no header, told from its first row.
    layout: Callable[[list[str]], tuple[str, list[str]] | None]
    # The role of a column that is called just "id".
    id_role: str | None = None


def read_tables(
    source: Source,
    schema: Schema,
    workspace: Workspace,
    judge: Callable[[Table, Sample], Judgement],
    consume: Callable[[Table, Judgement], None],
) -> list[str]:
    """Judge the columns of each table that has rows, then consume it. Returns notes on the files.

    A file that only may be of the wanted kind is passed over if it cannot be opened or judged.
    """
    if (frame := frame_in(source)) is not None:
        table = read_frame(frame)
        if sample := _prepared(table, schema, workspace):
            consume(table, judge(table, sample))
        return []
    everything = files_in(source, workspace)
    files = choose_files(everything, schema.published_names, schema.usual_name, workspace)
    if not files:
        raise NextpickError("It holds no CSV, TSV, Parquet, JSON Lines or spreadsheet file.")
    remaining, strangers = iter(files), []
    for file in remaining:
        with ExitStack() as cleanup:
            try:
                with explaining(_shown(file, everything, workspace)):
                    table = cleanup.enter_context(open_table(file, remaining, workspace))
                    table.partitions = partitions(file)
                    sample = _prepared(table, schema, workspace)
                    table.is_optional = not files[file]
                    judgement = sample and judge(table, sample)
            except NextpickError:
                if files[file]:
                    raise
                strangers.append(file)
                continue
            if judgement:
                with explaining(_shown(file, everything, workspace)):
                    consume(table, judgement)
    read = [file for file in files if file not in strangers]
    others = [file for file in everything if file not in read and file.suffix.lower() != ".zip"]
    notes = [f"Read {len(read):,} file(s): {_listed(read)}."] if len(read) + len(others) > 1 else []
    return notes + ([f"Passed over {len(others):,} of another kind: {_listed(others)}."] if others else [])


def _shown(file: Path, everything: list[Path], workspace: Workspace) -> str:
    """The file's name, where that adds to the source's."""
    return "" if workspace.downloaded and len(everything) == 1 else file.name


def _listed(files: list[Path]) -> str:
    return ", ".join(file.name for file in files[:5]) + (" and others" if len(files) > 5 else "")


def _prepared(table: Table, schema: Schema, workspace: Workspace) -> Sample | None:
    """Open the table's nested columns, name them if it has no header, and add those of its folders."""
    open_nested(table, partial(_wanted, schema, workspace), schema.id_role is None, workspace)
    if (first := table.peek()) is None:
        table.broken.refuse_many(0)
        return None
    table.names_seen = columns_found(table.names)
    if not table.has_header:
        # A separator at the end of each line makes a last column that is empty throughout.
        example = (
            table.names if Sample(table.names, first).first_row()[-1] else table.names[:-1] or table.names
        )
        numbered = [f"column {number + 1}" for number in range(len(table.names))]
        table.format, names = schema.layout(example) or (table.format, numbered)
        table.names = names + numbered[len(names) :]
        table.notes.append(f"The file has no header. Its columns were taken as: {', '.join(names)}.")
    table.partitions = {name: value for name, value in table.partitions.items() if name not in table.names}
    if table.partitions:
        table.names = [*table.names, *table.partitions]
        table.batches = map(partial(_with_partitions, table.partitions), table.batches)
        first = _with_partitions(table.partitions, first)
    return Sample(table.names, first)


def _with_partitions(values: dict[str, str], batch: pa.RecordBatch) -> pa.RecordBatch:
    for name, value in values.items():
        batch = batch.append_column(name, pa.repeat(value, batch.num_rows))
    return batch


def _wanted(schema: Schema, workspace: Workspace, names: list[str]) -> list[str]:
    role, first_log = schema.id_role or "item", workspace.reading.first_log
    given = getattr(workspace.columns, role)
    for name in [given] if given else first_log.columns.get(role, []) if first_log else []:
        if not name.isdigit() and (at := position_of(name, names)) is not None:
            return [names[at]]
    if given and not schema.id_role:
        return []
    ids = [name for name in names if schema.id_role and plain(leaf(name)) == "id"]
    return [names[at] for at in proposed(names, role)] + ids


def missing_column(table: Table, roles: tuple[str, ...]) -> NextpickError:
    options = " or ".join(f"columns.{role}=NAME" for role in roles)
    numbers = "" if table.has_header else " If that row is not a header, give each column's number, from 1."
    return NextpickError(
        f"Found no {' or '.join(roles)} column. {table.names_seen} Name it with {options}.{numbers}"
    )

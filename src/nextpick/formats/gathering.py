"""Gathering the columns that a log's reader wants from all of a source's tables."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.core.progress import progress_bar
from nextpick.formats.cells import Cells, encoded_text, role_text
from nextpick.formats.doubles import DETAILS, hash_details
from nextpick.formats.names import has_word, plain
from nextpick.formats.options import FirstLog
from nextpick.formats.roles import Choice, choose_roles
from nextpick.formats.rows import Rows
from nextpick.formats.sample import Sample
from nextpick.formats.sources import Source, source_name
from nextpick.formats.table import Table, Workspace
from nextpick.formats.tables import Schema, missing_column, read_tables

COUNTS_ADVICE = "Give the table as clicks=, which learns from who chose what"
_MAY_DIFFER = ("visitor", "price", "quantity", "status")


def gather(source: Source, schema: Schema, workspace: Workspace) -> Rows:
    """The rows of all the source's tables, one after another."""
    gatherer = _Gatherer(schema, workspace, source_name(source))
    with gatherer.bar:
        notes = read_tables(source, schema, workspace, gatherer.judge, gatherer.consume)
    rows = gatherer.rows
    if not gatherer.details:
        raise NextpickError("It has no rows.")
    rows.notes[:0] = notes
    rows.arrays[DETAILS] = np.concatenate(gatherer.details)
    gatherer.details.clear()
    for role, names in rows.columns.items():
        rows.cells[role] = Cells.join(" + ".join(names), gatherer.pieces.pop(role))
        pa.default_memory_pool().release_unused()
    return rows


class _Gatherer:
    """The first table's choice of columns holds for the others, wherever they have those columns."""

    def __init__(self, schema: Schema, workspace: Workspace, name: str) -> None:
        self.schema, self.workspace, self.rows = schema, workspace, Rows()
        self.earlier = workspace.reading.first_log
        self.pieces: dict[str, list[pa.DictionaryArray]] = defaultdict(list)
        self.details: list[np.ndarray] = []
        self.bar = progress_bar(f"Reading {name}", None, "rows")

    def judge(self, table: Table, sample: Sample) -> Choice:
        choice = choose_roles(sample, self.schema.roles, self.workspace.columns, self.earlier)
        ids = [at for at, name in enumerate(table.names) if plain(name) == "id"]
        if self.schema.id_role and ids:
            choice.found.setdefault(self.schema.id_role, ids[:1])
        for group in self.schema.required:
            if not any(role in choice.found for role in group):
                counts = [name for name in table.names if has_word(name, r"\w*counts?|plays|weight|quantity")]
                hint = (
                    f" '{counts[0]}' may hold counts. {COUNTS_ADVICE}."
                    if counts and "rating" in group
                    else ""
                )
                raise NextpickError(f"{missing_column(table, group)}{hint}")
        return choice

    def consume(self, table: Table, choice: Choice) -> None:
        rows, names = self.rows, choice.names()
        if not self.details:
            rows.settled = choice.settled
            rows.learned = {"unused": choice.unused(), "is_orders": choice.is_orders}
            self.earlier = FirstLog(columns=names, unused=choice.unused())
        elif differing := sorted((rows.columns.keys() ^ names.keys()).difference(_MAY_DIFFER)):
            raise NextpickError(
                f"Only some of the files have a column for the {differing[0]}. "
                f"Leave it out with columns.{differing[0]}=none, or move the odd files away."
            )
        for role in (role for role in names if role not in rows.columns):
            rows.columns[role] = names[role]
            self.pieces[role] = [encoded_text(pa.nulls(len(part))) for part in self.details]
        keys = {at for role in ("session", "user", "item", "time") for at in choice.found.get(role, [])}
        details = [
            at for at, name in enumerate(table.names) if at not in keys and name not in table.partitions
        ]
        count = 0
        for batch in table.batches:
            for role, taken in rows.columns.items():
                arrays = [batch.column(at) for at in choice.found.get(role, [])] or [pa.nulls(len(batch))]
                self.pieces[role].append(role_text(role, taken[0], arrays))
            columns = {table.names[at]: batch.column(at) for at in details if "time" in names}
            self.details.append(hash_details(columns, len(batch), self.workspace.database))
            count += len(batch)
            self.bar.update(len(batch))
        rows.count_table(table, count)
        rows.notes += choice.notes

"""A source's wanted columns, with an account of every row that is left out."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextpick.core.errors import NoRowsError
from nextpick.core.provenance import Provenance
from nextpick.formats.cells import Cells, one_array
from nextpick.formats.options import Columns, FirstLog, Reading, options_to_store
from nextpick.formats.sources import Source, source_name
from nextpick.formats.table import Table, are_few


@dataclass
class Rows:
    """The wanted columns by role, with what has been inferred and removed so far."""

    format: str = ""
    count: int = 0
    cells: dict[str, Cells] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # what has been worked out for each row
    columns: dict[str, list[str]] = field(default_factory=dict)  # the names of those taken
    settled: set[str] = field(default_factory=set)  # the roles that the user or a first log gave
    removed: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    found: dict[str, Any] = field(default_factory=dict)  # for `inspect`
    learned: dict[str, Any] = field(default_factory=dict)  # for a later file, as fields of `FirstLog`

    def count_table(self, table: Table, rows: int) -> None:
        """Take note of a table that has been read to its end."""
        table.broken.refuse_many(rows)
        self.format, self.count = table.format, self.count + rows + table.broken.count
        self.notes += table.notes
        if table.broken.count:
            self.removed["broken rows"] += table.broken.count
            self.notes.append(f"Left out {table.broken.count:,} broken row(s). {table.broken.first}")
        # Of several files, the one whose encoding most needs a look.
        if table.encoding and (
            self.found.get("encoding", "utf-8") == "utf-8" and (table.decoded or not self.found)
        ):
            self.found |= {"encoding": table.encoding, "decoded": table.decoded}

    def remove(self, rule: str, unwanted: np.ndarray) -> None:
        if unwanted.any():
            self.removed[rule] += int(unwanted.sum())
            if unwanted.all():
                reasons = "; ".join(f"{reason}: {count:,}" for reason, count in self.removed.items())
                raise NoRowsError(f"No usable row is left ({reasons}). {' '.join(self.notes)}")
            positions = np.flatnonzero(unwanted)
            for role, cells in self.cells.items():
                self.cells[role] = cells.without(positions)
            for name, array in self.arrays.items():
                self.arrays[name] = array[~unwanted]

    def remove_unreadable(self, role: str, bad_values: np.ndarray, problem: str) -> None:
        """Leave out the rows that hold these values if they are few, and otherwise stop."""
        if bad_values.any():
            cells = self.cells[role]
            unwanted = bad_values[cells.codes]
            if not are_few(int(unwanted.sum()), len(unwanted)):
                cells.refuse(bad_values, problem)
            self.notes.append(f"{cells.first_of(bad_values)}, which is no {role}.")
            self.remove(f"rows with an unreadable {role}", unwanted)

    def drop(self, role: str, note: str | None = None) -> None:
        """Do without a column after all."""
        cells, _ = self.cells.pop(role), self.columns.pop(role)
        if not cells.missing().all():
            self.learned["unused"] = [*self.learned.get("unused", []), cells.name]
        self.notes += [note] if note else []

    def reassign(self, role: str, new_role: str) -> None:
        self.cells[new_role], self.columns[new_role] = self.cells.pop(role), self.columns.pop(role)

    def remove_blanks(self, *optional_roles: str) -> None:
        """Remove the rows that hold no data, and the columns of these roles if they hold none."""
        missing = {role: cells.missing() for role, cells in self.cells.items()}
        for role in (role for role in optional_roles if role in missing and missing[role].all()):
            self.drop(role, f"Left out '{self.cells[role].name}', which is empty.")
        self.remove("empty rows", np.all(list(missing.values()), axis=0))
        ids = [cells for role, cells in self.cells.items() if role != "time"][:3]
        if len(ids) > 1:
            self.remove("repeats of the header", np.all([c.among(pa.array([c.name])) for c in ids], axis=0))

    def remove_lacking(self, *roles: str) -> None:
        for role in (role for role in roles if role in self.cells):
            self.remove(f"rows with no {role}", self.cells[role].missing())

    def provenance(
        self, source: Source, table: pd.DataFrame, columns: Columns, reading: Reading
    ) -> Provenance:
        ids_first = sorted(self.columns, key=lambda role: role != "session")
        taken = {role: " + ".join(self.columns[role]) for role in ids_first}
        took = ", ".join(f"'{name}' as the {role}" for role, name in taken.items())
        return Provenance(
            source=source_name(source),
            format=self.format,
            fingerprint=fingerprint(table),
            rows=self.count,
            removed=dict(self.removed),
            notes=list(dict.fromkeys([*([f"Took {took}."] if took else []), *self.notes])),
            options=options_to_store(columns, reading, FirstLog(columns=self.columns, **self.learned)),
            found=self.found | {"columns": taken},
        )


def fingerprint(table: pd.DataFrame) -> str:
    """A hash of the table, so the same data has the same fingerprint however it was saved."""
    digest = hashlib.sha256()

    def add_texts(texts: pa.Array) -> None:
        texts = texts.cast(pa.large_string()).fill_null("")
        digest.update(pc.binary_length(texts).to_numpy())
        digest.update(
            pc.binary_join(pa.LargeListArray.from_arrays([0, len(texts)], texts), pa.scalar("", texts.type))[
                0
            ].as_buffer()
        )

    for name, column in table.items():
        digest.update(str(name).encode())
        if isinstance(column.dtype, pd.CategoricalDtype):
            add_texts(one_array(column.cat.categories))
            digest.update(np.ascontiguousarray(column.array.codes).data)
        elif column.dtype == object:
            add_texts(pc.binary_join(pa.array(column, pa.list_(pa.string())), "\n"))
        elif isinstance(column.dtype, np.dtype):
            digest.update(np.ascontiguousarray(column).view(np.uint8).data)
        else:
            add_texts(one_array(column))
    return digest.hexdigest()[:16]

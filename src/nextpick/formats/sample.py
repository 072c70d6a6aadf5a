"""A table's first rows, from which its columns' roles are judged."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextpick.formats.cells import MISSING, Cells, flags, matches, readable

SAMPLE_ROWS = 20_000
_NUMBER = (
    r"^[-+(\x{2212}]?\p{Sc}? ?\d[\d.,' \x{a0}\x{202f}\x{2019}]*"
    r"([eE][-+]?\d+)?\)?-? ?(\p{Sc}|[A-Z]{3})?$|^[-+]?\.\d+$"
)


class Sample:
    """Columns are given by position. One of lists or records counts as empty."""

    def __init__(self, names: list[str], batch: pa.RecordBatch) -> None:
        self.names, self.batch = names, batch[:SAMPLE_ROWS]
        self.cells, self.codes = cache(self._cells), cache(self._codes)

    def __len__(self) -> int:
        return self.batch.num_rows

    def is_nested(self, at: int) -> bool:
        return pa.types.is_nested(self.batch.column(at).type)

    def _cells(self, at: int) -> Cells:
        column = self.batch.column(at)
        cells = Cells.of(self.names[at], pa.nulls(len(column)) if self.is_nested(at) else readable(column))
        return cells.blanked(flags(pc.is_in(cells.values, MISSING)))

    def _codes(self, at: int) -> np.ndarray:
        """A number for each row's value, and -1 where it has none."""
        cells = self.cells(at)
        distinct = pc.dictionary_encode(pc.if_else(pc.equal(cells.values, ""), None, cells.values))
        return distinct.indices.fill_null(-1).to_numpy()[cells.codes]

    def filled(self, at: int) -> int:
        return int((self.codes(at) >= 0).sum())

    def distinct(self, at: int) -> int:
        return int(self.codes(at).max()) + 1

    def share(self, at: int, pattern: str) -> float:
        """The share of the rows with a value whose value matches."""
        cells = self.cells(at)
        return float(matches(cells.values, pattern)[cells.codes].sum() / max(self.filled(at), 1))

    def is_numbers(self, at: int) -> bool:
        return self.share(at, _NUMBER) > 0.5

    def is_flags(self, at: int) -> bool:
        return self.share(at, r"(?i)^(true|false|yes|no)$") > 0.9

    def never_repeats(self, at: int) -> bool:
        return self.distinct(at) == self.filled(at)

    def determines(self, key: int, other: int) -> bool:
        """Whether rows that share `key` nearly always share `other`."""
        pairs = pd.DataFrame({"key": self.codes(key), "other": self.codes(other)})
        pairs = pairs[(pairs >= 0).all(axis=1)].drop_duplicates()
        return len(pairs) <= 1.02 * pairs["key"].nunique()

    def first_row(self) -> list[str]:
        """The first value of each column."""
        return [
            next(filter(None, self.cells(at).values[:50].to_pylist()), "") for at in range(len(self.names))
        ]

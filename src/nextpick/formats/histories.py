"""The text files of sequential benchmarks, in which each line is a user's number and then their items."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from nextpick.formats.table import Table

OPENING_CHARACTERS = 200_000  # one history can run to many thousands
_LINE = re.compile(r"\d{1,18}( +\d+)+")


def opens_histories(opening: str) -> bool:
    """The users' numbers rise, which a list of items alone would not, and the lines differ in length."""
    lines = opening.lstrip("\ufeff").split("\n")[:-1][:100]
    rows = [line.split() for line in lines if _LINE.fullmatch(line.strip())]
    return (
        len(rows) == sum(bool(line.strip()) for line in lines)
        and len(set(map(len, rows))) > 2
        and all(int(row[0]) < int(following[0]) for row, following in pairwise(rows))
    )


def read_histories(blocks: Iterable[str]) -> Table:
    def batches() -> Iterator[pa.RecordBatch]:
        for block in blocks:
            lines = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(pa.array(block.split("\n"))))
            items = pc.list_slice(lines, 1)
            users = pc.list_element(lines, 0).take(pc.list_parent_indices(items))
            yield pa.record_batch({"user": users, "item": items.flatten()})

    note = "Each line was taken as a user and then their items, oldest first."
    return Table("histories", ["user", "item"], batches(), notes=[note])

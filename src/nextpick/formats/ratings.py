"""Tables of ratings."""

from typing import Any

import numpy as np
import pandas as pd

from nextpick.core.provenance import Provenance
from nextpick.formats.doubles import DETAILS, DOUBLED, without_doubles
from nextpick.formats.gathering import gather
from nextpick.formats.journals import Log, read_log
from nextpick.formats.names import NUMBER
from nextpick.formats.options import USUAL_COLUMNS, USUAL_READING, Columns, Reading
from nextpick.formats.people import forget_placeholders, prefer_fuller_id
from nextpick.formats.rating_values import refuse_counts, refuse_times, unrated_codes
from nextpick.formats.rows import Rows
from nextpick.formats.sources import Source, workspace_for
from nextpick.formats.tables import Schema
from nextpick.formats.timing import take_times

_MOVIELENS = ["user", "item", "rating", "time"]


def _layout(first_row: list[str]) -> tuple[str, list[str]] | None:
    is_movielens = len(first_row) in (3, 4) and all(NUMBER.fullmatch(cell) for cell in first_row[:3])
    return ("MovieLens", _MOVIELENS[: len(first_row)]) if is_movielens else None


_RATINGS = Schema(
    roles=("user", "visitor", "item", "rating", "time"),
    required=(("user",), ("item",), ("rating",)),
    published_names=(r"u\.data", r"combined_data_\d+\.txt", r"mv_\d+\.txt", r".*\.inter"),
    usual_name="ratings?",
    layout=_layout,
)


def read_ratings(
    source: Source,
    columns: Columns = USUAL_COLUMNS,
    reading: Reading = USUAL_READING,
    *,
    rating_low: float | None = None,
    like_threshold: float | None = None,
) -> tuple[pd.DataFrame, Provenance]:
    """The ratings in file order: `user`, `item`, `rating` on any scale, and `time` if the table has one.

    With `rating_low`, no value is taken to mean "not rated". With `like_threshold`, counts are accepted.
    """
    scale = rating_low, like_threshold
    return read_log(
        source, columns, reading, lambda log: _read_files(log, columns, reading, *scale), of_ratings=True
    )


def _read_files(
    source: Source, columns: Columns, reading: Reading, rating_low: float | None, like_threshold: float | None
) -> Log:
    with workspace_for(source, columns, reading) as workspace:
        rows = gather(source, _RATINGS, workspace)
        forget_placeholders(rows, reading.first_log)
        rows.remove_blanks("time")
        prefer_fuller_id(rows)
        rows.remove_lacking("user", "item", "rating")
        _take_ratings(rows, reading, rating_low, like_threshold)
        reading = take_times(rows, reading)
        parsed: dict[str, Any] = {role: rows.cells.pop(role).ids() for role in ("user", "item")}
    details = rows.arrays.pop(DETAILS)
    whole = pd.DataFrame(parsed | rows.arrays, copy=False)
    table = without_doubles(whole, details)
    rows.removed += {DOUBLED: len(whole) - len(table)}
    return table, rows.provenance(source, table, columns, reading)


def _take_ratings(
    rows: Rows, reading: Reading, rating_low: float | None, like_threshold: float | None
) -> None:
    cells = rows.cells["rating"]
    refuse_times(cells)
    numbers, bad = cells.numbers(reading.decimal)
    bad = bad | (np.abs(numbers) > np.finfo(np.float32).max)
    rows.arrays["rating"] = np.where(bad, 0, numbers).astype(np.float32)[cells.codes]
    counts = pd.Series(cells.row_counts()[~bad]).groupby(numbers[~bad]).sum()
    rows.remove_unreadable("rating", bad, "which is not a number that a rating could be.")
    if reading.first_log:
        codes = reading.first_log.unrated
    else:
        if like_threshold is None:
            refuse_counts(cells.name, counts)
        codes = unrated_codes(cells.name, counts) if rating_low is None else []
    rows.learned["unrated"] = codes
    for code in codes:
        rows.notes.append(
            f"Took {code:g} in '{cells.name}' to mean not rated. Setting larc.rating_low keeps it."
        )
        rows.remove(f"rows marked as not rated ({code:g})", rows.arrays["rating"] == code)

"""Columns that count 1, 2, 3 within something else, under a name that suggests an id."""

import numpy as np
import pandas as pd

from nextpick.formats.names import has_word, plain
from nextpick.formats.sample import Sample


def counts_lines(sample: Sample, at: int, session: int | None, has_rival: bool) -> bool:
    """Whether the column runs 1, 2, 3 or 10, 20, 30 within each session, whatever the order of the rows."""
    numbers = _small_numbers(sample, at)
    if numbers is None:
        return False
    start, step = numbers.min(), np.diff(np.unique(numbers)).min(initial=10**6)
    if start not in (0, step):
        return False
    places = (numbers - start) // step
    # Where no column names the orders, each one is a run of rows that starts the count again.
    groups = (places == 0).cumsum() if session is None else sample.codes(session)[places.index]
    lines = places.groupby(groups).agg(["size", "nunique", "min", "max"])
    longer = lines[lines["size"] > 1]
    if len(longer) < 2 or (longer["size"] == longer["nunique"]).mean() < 0.9:
        return False
    judged = longer if session is None else lines
    is_whole = (judged["size"] == judged["max"] + 1).mean() >= 0.9
    # An export may have lost lines, such as those for postage.
    steps = np.sign(places.groupby(groups).diff().dropna())
    is_gapped = session is not None and abs(steps.mean()) > 0.9 and (lines["min"] == 0).mean() > 0.5
    if not is_whole and not (is_gapped and places.max() < 2 * lines["size"].max()):
        return False
    # With no other column to turn to, a few sessions of the items 1, 2 and 3 may be just that.
    is_plain = plain(sample.names[at]) in ("item", "itemid") and "#" not in sample.names[at]
    return has_rival or (len(longer) >= 10 and (lines["size"].nunique() > 2 or not is_plain))


def counts_visits(sample: Sample, at: int) -> bool:
    """Whether a "visit number" is 1 for every first visit, rather than for the log's first."""
    numbers = _small_numbers(sample, at)
    if (
        numbers is None
        or len(numbers) < 100
        or not has_word(sample.names[at], r"(visit|session) (no|nr|num\w*)")
    ):
        return False
    return bool((numbers == 1).mean() > 0.15)


def _small_numbers(sample: Sample, at: int) -> pd.Series | None:
    """By row, for the rows that have a value."""
    if not sample.filled(at) or sample.share(at, r"^\d{1,6}(\.0)?$") < 0.98:
        return None
    cells = sample.cells(at)
    numbers, bad = cells.numbers("point")
    return pd.Series(numbers[cells.codes])[~bad[cells.codes]]

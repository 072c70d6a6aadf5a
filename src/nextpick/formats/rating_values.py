"""Numbers in a rating column that are no ratings: times, counts, and codes for "not rated".

`counts` holds the number of rows for each value, lowest value first.
"""

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.formats.cells import Cells, matches
from nextpick.formats.gathering import COUNTS_ADVICE
from nextpick.formats.names import has_word


def refuse_times(cells: Cells) -> None:
    is_time = matches(cells.values, r"^\d{8,19}(\.\d+)?$|^\d{1,4}[-/.]\d\d?[-/.]\d{2,4}\b")
    if is_time.any() and is_time[cells.codes].mean() > 0.5:
        cells.refuse(
            is_time,
            "which is a time or an id, not a rating. Name the rating's column with columns.rating, "
            "or give a table without ratings as clicks=.",
        )


def refuse_counts(name: str, counts: pd.Series) -> None:
    if not _are_counts(name, counts):
        return
    raise NextpickError(
        f"Column '{name}' holds counts or amounts, from {counts.index[0]:g} to {counts.index[-1]:g} and "
        f"mostly small, rather than ratings. {COUNTS_ADVICE}, or turn them into a scale such as 1 to 5, "
        "or set larc.like_threshold to the count that means a like."
    )


def _are_counts(name: str, counts: pd.Series) -> bool:
    """Ratings fill a short scale, with perhaps a few strays. Counts thin out over a long one."""
    values, share = counts.index.to_numpy(float), (counts.cumsum() / counts.sum()).to_numpy()
    if not len(values) or values[0] < 0 or values[-1] <= 10:
        return False
    median = values[np.searchsorted(share, 0.5)]
    beyond = values > max(3 * median, 10)
    is_named = has_word(name, r"\w*counts?|plays|listens|views|clicks|quantity|qty|times|frequency|hours")
    has_tail = beyond.sum() >= 5 and counts[beyond].sum() > counts.sum() / 100 and values[-1] > 5 * median
    return bool(has_tail or (is_named and values[-1] > 3 * median))


def unrated_codes(name: str, counts: pd.Series) -> list[float]:
    """Values that lie off the scale that the others form, or far outnumber its low end."""
    codes = []
    lowest, highest = counts.index[0], counts.index[-1]
    if (
        len(counts) > 3
        and highest in (99, 999)
        and counts.index[-2] <= 20
        and counts.iloc[-1] > counts.sum() / 100
    ):
        codes, counts = [float(highest)], counts.iloc[:-1]
    if len(counts) > 3 and lowest in (-1, -9, -99, -999) and counts.index[1] >= 0 and counts.index[-1] >= 3:
        codes, counts = [*codes, float(lowest)], counts.iloc[1:]
    if len(counts) > 3 and counts.index[0] == 0 and counts.index[-1] >= 4 and not _are_counts(name, counts):
        zeros, rest = counts.iloc[0], counts.iloc[1:]
        is_next_step = rest.index[0] < 2.5 * np.median(np.diff(rest.index))
        low_end = rest[rest.index <= max(rest.index[-1] / 5, rest.index[0] if is_next_step else 0)].sum()
        # Chance alone can put a few more zeros than ones in a small table.
        excess = zeros - 3 * np.sqrt(zeros + low_end)
        if excess > 3 * low_end:
            codes.append(0.0)
        elif excess > 1.2 * low_end:
            raise NextpickError(
                f"{zeros:,} of the ratings in '{name}' are 0, which may be the worst rating or mean not "
                "rated. Set larc.rating_low=0 to keep them, "
                f"or larc.rating_low={rest.index[0]:g} to leave them out."
            )
    return codes

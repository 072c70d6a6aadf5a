"""Reading the input as a run would, without training."""

from collections.abc import Mapping
from typing import Any

from nextpick.core.errors import NextpickError
from nextpick.formats.inputs import read_click_input, read_rating_input
from nextpick.formats.items import read_items
from nextpick.formats.options import Columns, Reading
from nextpick.formats.ordering import USUAL_GAP_MINUTES
from nextpick.formats.sources import Source
from nextpick.formats.summary import Found, describe, summarize_items

__all__ = ["describe", "inspect"]


def inspect(
    clicks: Source | None = None,
    ratings: Source | None = None,
    items: Source | None = None,
    columns: Columns | Mapping[str, Any] | None = None,
    reading: Reading | Mapping[str, Any] | None = None,
    *,
    gap_minutes: float = USUAL_GAP_MINUTES,
) -> Found:
    """The columns that a run would take, its counts and period, and what it would leave out."""
    how = (
        columns if isinstance(columns, Columns) else Columns.parse(columns or {}, "columns"),
        reading if isinstance(reading, Reading) else Reading.parse(reading or {}, "reading"),
    )
    if clicks is not None and ratings is not None:
        raise NextpickError("Inspect clicks or ratings, one at a time.")
    if clicks is not None:
        return read_click_input(clicks, items, *how, gap_minutes=gap_minutes, announce=False)[2].found
    if ratings is not None:
        return read_rating_input(ratings, items, *how, announce=False)[2].found
    if items is None:
        raise NextpickError("There is nothing to inspect. Give clicks, ratings or items.")
    return summarize_items(*read_items(items, *how))

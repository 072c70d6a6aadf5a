"""A log and its item table, read together. Every fit, update and pipeline reads through these."""

import hashlib
import logging
from collections.abc import Sequence

import pandas as pd

from nextpick.core.catalogue import Catalogue
from nextpick.core.provenance import Provenance
from nextpick.formats.clicks import read_clicks
from nextpick.formats.item_key import Logged
from nextpick.formats.items import ItemRows, read_items
from nextpick.formats.options import Columns, Reading
from nextpick.formats.ordering import USUAL_GAP_MINUTES
from nextpick.formats.ratings import read_ratings
from nextpick.formats.sources import Source
from nextpick.formats.summary import short_form, summarize, summarize_items

logger = logging.getLogger(__name__)

Input = tuple[pd.DataFrame, pd.DataFrame | None, Provenance]  # the log, any items, and how they were read


def read_click_input(
    clicks: Source,
    items: Source | None,
    columns: Columns,
    reading: Reading,
    *,
    gap_minutes: float = USUAL_GAP_MINUTES,
    keep_doubled: bool = False,
    learned: Sequence[str] = (),
    announce: bool = True,
) -> Input:
    """`gap_minutes` only affects the count of sessions. The published protocols need `keep_doubled`.

    In an update, `learned` are the model's items.
    """
    log, provenance = read_clicks(clicks, columns, reading, keep_doubled=keep_doubled)
    return _completed(log, provenance, items, columns, reading, gap_minutes, announce, learned)


def read_rating_input(
    ratings: Source,
    items: Source | None,
    columns: Columns,
    reading: Reading,
    *,
    rating_low: float | None = None,
    like_threshold: float | None = None,
    announce: bool = True,
) -> Input:
    """The two settings of the scale, where the user gave them, say which numbers are ratings."""
    log, provenance = read_ratings(
        ratings, columns, reading, rating_low=rating_low, like_threshold=like_threshold
    )
    return _completed(log, provenance, items, columns, reading, USUAL_GAP_MINUTES, announce)


def read_later_items(
    items: Source, catalogue: Catalogue, columns: Columns, reading: Reading, takes_any: bool = False
) -> pd.DataFrame:
    """An item table that comes with no log, for a model that has this catalogue."""
    ids = catalogue.ids.ids
    if isinstance(items, ItemRows):
        return items.typed()
    logged = Logged(pd.Series(ids, dtype="category"), learned=ids, takes_any=takes_any)
    return read_items(items, columns, reading, logged=logged)[0]


def _completed(
    log: pd.DataFrame,
    provenance: Provenance,
    items: Source | None,
    columns: Columns,
    reading: Reading,
    gap_minutes: float,
    announce: bool,
    learned: Sequence[str] = (),
) -> Input:
    table, provenance = None, provenance.model_copy(update={"found": summarize(log, provenance, gap_minutes)})
    if items is not None:
        table, of_table = read_items(
            items,
            columns,
            reading,
            logged=Logged(log["item"], provenance.found["columns"].get("item", ""), learned),
        )
        provenance = _joined(provenance, of_table, table, log["item"].cat.categories)
    if announce:
        logger.info(short_form(provenance.found))
    return log, table, provenance


def _joined(of_log: Provenance, of_table: Provenance, table: pd.DataFrame, logged: pd.Index) -> Provenance:
    """The log's provenance, with the item table in its notes, findings and fingerprint."""
    about, matched = summarize_items(table, of_table), table["item"].isin(logged)
    removed = "; ".join(f"{rule}: {count:,}" for rule, count in of_table.removed.items())
    notes = [
        *of_log.notes,
        f"{of_table.source} holds {matched.sum():,} of the log's {len(logged):,} items, "
        f"and {(~matched).sum():,} others.",
        *(f"{of_table.source}: {note}" for note in of_table.notes),
        *([f"{of_table.source}: Left out {removed}."] if removed else []),
    ]
    shown = ("source", "format", "encoding", "decoded", "columns", "rows", "removed")
    found = of_log.found | {
        "titled_items": int((matched & (table["title"] != "")).sum()),
        "first_item": about["first_item"],
        "item_table": {key: about[key] for key in shown} | {"matched_items": int(matched.sum())},
        "notes": notes,
    }
    fingerprint = hashlib.sha256(f"{of_log.fingerprint} {of_table.fingerprint}".encode()).hexdigest()[:16]
    reading = of_log.options["reading"]
    first_log = reading["first_log"] | {"item_table": about["columns"]}
    options = of_log.options | {"reading": reading | {"first_log": first_log}}
    return of_log.model_copy(
        update={"fingerprint": fingerprint, "notes": notes, "found": found, "options": options}
    )

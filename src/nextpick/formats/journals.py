"""The service's journal as a log of clicks or ratings, alone or after another log."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from nextpick.core.errors import NextpickError
from nextpick.core.forgotten import Forgotten
from nextpick.core.provenance import Provenance
from nextpick.formats.events import KINDS
from nextpick.formats.options import Columns, Reading, is_left_out
from nextpick.formats.ordering import microseconds, owner_codes
from nextpick.formats.rows import Rows, fingerprint
from nextpick.formats.sources import Amended, Remote, Source, database_advice, source_name
from nextpick.journal.database import is_postgresql
from nextpick.journal.records import EVENT_KINDS, RATING, UNRATING, Entry
from nextpick.journal.store import Journal, holds_journal

Log = tuple[pd.DataFrame, Provenance]
FORGOTTEN = "rows of users who asked to be forgotten"
_IDS = ("session", "user", "item")


class _Contents(NamedTuple):
    rows: pd.DataFrame  # in a log's columns, with `kind`
    forgotten: Forgotten


def read_log(
    source: Source, columns: Columns, reading: Reading, read: Callable[[Source], Log], of_ratings: bool
) -> Log:
    """`read` reads any source but a journal. Whatever the source, no forgotten user's rows come out."""
    source, later, forgotten = (source if isinstance(source, Amended) else Amended(source)).parts()
    if (address := _journal_address(source)) is None:
        log, provenance = read(source)
    else:
        contents = _read_journal(address, of_ratings)
        log, provenance = _as_log(contents.rows, source, columns, reading, of_ratings)
        forgotten |= contents.forgotten
    if later is not None:
        contents = _read_journal(later, of_ratings)
        log, provenance = _followed_by(log, provenance, contents.rows, source_name(later))
        forgotten |= contents.forgotten
    if (gone := forgotten_rows(log, forgotten)).any():
        log = _renumbered(log[~gone])
        provenance = provenance.after({FORGOTTEN: gone.sum()}).model_copy(
            update={"fingerprint": fingerprint(log)}
        )
    if log.empty:
        raise NextpickError(
            f"{provenance.source} holds no {'ratings' if of_ratings else 'events'} to learn from."
        )
    return log, provenance


def forgotten_rows(log: pd.DataFrame, forgotten: Forgotten) -> np.ndarray:
    """In a log of sessions, whole ones, with the clicks from before their user logged in."""
    if not forgotten or "user" not in log:
        return np.zeros(len(log), bool)
    rows = forgotten.rows(log["user"], microseconds(log))
    return np.isin(owner_codes(log), owner_codes(log)[rows]) if "session" in log else rows


def _journal_address(source: Source) -> str | Path | None:
    address = source.url if isinstance(source, Remote) else source
    if not isinstance(address, str | Path):
        return None
    if is_postgresql(address):
        return address
    with suppress(OSError, ValueError):
        if (path := Path(address).expanduser()).is_file() and holds_journal(path):
            return path
    return None


def _read_journal(address: str | Path, of_ratings: bool) -> _Contents:
    kinds = {RATING, UNRATING} if of_ratings else set(EVENT_KINDS)
    types = dict.fromkeys(("kind", *_IDS), pa.string()) | {"rating": pa.float32(), "time": pa.timestamp("us")}
    schema, places = pa.schema(types.items()), [Entry._fields.index(name) for name in types]
    tables = [schema.empty_table()]
    try:
        with closing(Journal.existing(address)) as journal:
            for page in journal.entry_pages():
                rows = [row for row in page if row[0] in kinds]
                tables.append(pa.table([[row[at] for row in rows] for at in places], schema=schema))
            forgotten = journal.forgotten()
    except NextpickError as error:
        advice = f" For a table of your own: {database_advice(source_name(address))}" * is_postgresql(address)
        raise NextpickError(f"{error}{advice}") from None
    return _Contents(pa.concat_tables(tables).to_pandas(), forgotten)


def _as_log(rows: pd.DataFrame, source: Source, columns: Columns, reading: Reading, of_ratings: bool) -> Log:
    """For an update, it takes the shape of the model's first log."""
    first = reading.first_log.columns if reading.first_log else {}
    if of_ratings:
        log = _not_taken_back(rows)[["user", "item", "rating", "time"]]
    else:
        log = _events(rows, has_sessions=not first or "session" in first)
        is_impersonal = "session" in log and (is_left_out(columns.user) or log["user"].isna().all())
        log = log.drop(columns="user") if is_impersonal else log
    log = _renumbered(log)
    read = Rows(columns={role: [role] for role in log}, count=len(rows), format="nextpick's journal")
    read.removed += {"ratings that were taken back, or given twice": len(rows) - len(log)}
    return log, read.provenance(source, log, columns, reading)


def _followed_by(log: pd.DataFrame, provenance: Provenance, rows: pd.DataFrame, name: str) -> Log:
    count = len(log) + len(rows)
    if "rating" in log:
        both = _not_taken_back(pd.concat([log.assign(kind=RATING), rows], ignore_index=True))[log.columns]
        reason = "ratings that were taken back, or given twice"
    else:
        if "time" not in log:
            raise NextpickError(
                f"{provenance.source} has no times, so the journal's events cannot follow it."
            )
        events = _events(rows, has_sessions="session" in log)
        key = ["session" if "session" in log else "user", "item", "time"]
        clicks = log if "event" in log else log.assign(event=pd.Categorical(["click"] * len(log), KINDS))
        if "event" in log or (events["event"] == "click").any():  # else the log's rows may be of any kind
            key.append("event")
        is_logged = pd.MultiIndex.from_frame(events[key]).isin(pd.MultiIndex.from_frame(clicks[key]))
        both = pd.concat([clicks, events[~is_logged]], ignore_index=True)
        if "order" in both:
            both["order"] = both["order"].fillna(0)
        if "quantity" in both:
            both["quantity"] = both["quantity"].fillna(1)
        reason = "events of the journal that the log holds too"
    both = _renumbered(both)
    changes: dict[str, Any] = {"source": f"{provenance.source} and {name}", "fingerprint": fingerprint(both)}
    changes |= {"rows": provenance.rows + len(rows)}
    removed = {reason: count - len(both)} if count > len(both) else {}
    return both, provenance.model_copy(update=changes).after(
        removed, f"Added the {len(rows):,} rows of {name}."
    )


def _events(rows: pd.DataFrame, has_sessions: bool) -> pd.DataFrame:
    """In a log with no session ids, a visitor who has not logged in counts as a user."""
    events = rows[[*_IDS, "time"]].assign(event=pd.Categorical(rows["kind"], KINDS))
    return (
        events
        if has_sessions
        else events.assign(user=rows["user"].fillna(rows["session"])).drop(columns="session")
    )


def _not_taken_back(rows: pd.DataFrame) -> pd.DataFrame:
    """A row with no time is the oldest. Replaced ratings stay, as a split in time must not look ahead."""
    newest_first = rows.sort_values("time", kind="stable", na_position="first")[::-1]
    is_removal = newest_first["kind"] != RATING
    is_gone = is_removal.groupby([newest_first["user"], newest_first["item"]], dropna=False).cummax()
    return newest_first[~is_gone].drop_duplicates(["user", "item", "rating", "time"]).sort_index()


def _renumbered(log: pd.DataFrame) -> pd.DataFrame:
    """As the readers give it: ids are categories in order of first appearance, and none is unused."""

    def numbered(ids: pd.Series) -> pd.Categorical:
        codes, distinct = pd.factorize(ids)
        return pd.Categorical.from_codes(codes, pd.Index(np.asarray(distinct, object), dtype="str"))

    return log.reset_index(drop=True).assign(**{role: numbered(log[role]) for role in _IDS if role in log})

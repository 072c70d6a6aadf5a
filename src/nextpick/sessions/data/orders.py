"""Logs of orders, in which the lines of a session are a set and their order in the file means nothing."""

import numpy as np
import pandas as pd

from nextpick.formats.ordering import microseconds
from nextpick.sessions.data.kinds import KINDS, PURCHASE, UNDO, kinds_of, main_kind_of
from nextpick.sessions.data.log import DAY, session_starts

_SAMPLE = 200_000
_AT_ONE_TIME, _MOST_REPEATS = 0.8, 0.05


def holds_orders(events: pd.DataFrame, rows: np.ndarray, sessions: np.ndarray) -> bool:
    """Whether most sessions are bought at one moment. `rows` are those of `events`, grouped by session."""
    bought = main_kind_of(kinds_of(events)) == PURCHASE
    sample, sessions = events.take(rows[-_SAMPLE:]), sessions[-_SAMPLE:]
    starts, times = session_starts(sessions), microseconds(sample)
    at_one_time = (times[starts[:-1]] == times[starts[1:] - 1])[np.diff(starts) > 1]
    if at_one_time.sum() < max(_AT_ONE_TIME * len(at_one_time), 1):
        return False
    if "event" in events:
        return bought
    # A click log may stamp each row with its session's start or day. Its visitors return to items, though.
    lines = pd.DataFrame({"session": sessions, "item": sample["item"].array})
    is_stamped = "order" not in events and bool((times % DAY).any())
    return "quantity" in events or (is_stamped and lines.duplicated().mean() < _MOST_REPEATS)


def as_sets(table: pd.DataFrame) -> pd.DataFrame:
    """A table of sessions with one row for each item of an order, in an order that depends on no file."""
    sessions = table["session"].to_numpy()
    kinds = kinds_of(table) if "event" in table else np.full(len(table), PURCHASE, np.int8)
    ids = pd.util.hash_pandas_object(table["item"], index=False).to_numpy()
    draws = pd.util.hash_array(ids + sessions.astype(np.uint64))
    order = np.lexsort((draws, kinds, sessions))
    table = table.assign(event=pd.Categorical.from_codes(kinds, KINDS))
    if "time" in table:
        table["time"] = table.groupby("session")["time"].transform("min")
    table = table.take(order)
    opens = (np.diff(draws[order], prepend=~draws[order[:1]]) != 0) | (
        np.diff(kinds[order], prepend=UNDO + 1) != 0
    )
    merged = table[opens].reset_index(drop=True)
    if "quantity" in table:
        firsts = np.flatnonzero(opens)
        merged["quantity"] = np.add.reduceat(table["quantity"].to_numpy(), firsts)
        if "price" in table:
            merged["price"] = (
                np.add.reduceat((table["price"] * table["quantity"]).to_numpy(), firsts) / merged["quantity"]
            )
    return merged

"""A table of new events, read as the model's own log was."""

import logging
from itertools import repeat

import numpy as np
import pandas as pd

from nextpick.core.errors import NoRowsError
from nextpick.core.events import Event
from nextpick.formats.clicks import read_clicks
from nextpick.formats.journals import forgotten_rows
from nextpick.formats.ordering import microseconds, sorted_rows
from nextpick.formats.sources import Source
from nextpick.sessions.data.kinds import KINDS
from nextpick.sessions.data.ledger import NO_KEY, keys_of, with_keys
from nextpick.sessions.input_options import InputOptions
from nextpick.sessions.state import State

logger = logging.getLogger(__name__)


def new_events(state: State, source: Source, how: InputOptions) -> tuple[list[Event], list[int]]:
    """In time order and with their keys, less those that the model has learned or observed."""
    try:
        clicks = read_clicks(source, how.columns, how.reading)[0]
    except NoRowsError as error:
        logger.warning("Nothing was observed. %s", error)
        return [], []
    if "event" not in clicks:
        clicks["event"] = pd.Categorical.from_codes(np.full(len(clicks), state.main_kind), KINDS)
    times, is_new = microseconds(clicks), ~forgotten_rows(clicks, state.forgotten)
    keys = keys_of(with_keys(clicks)) if "time" in clicks else np.full(len(clicks), NO_KEY, np.uint64)
    if "time" in clicks:
        is_new &= times > state.ledger.horizon
        if times.min() <= state.ledger.times.max(initial=0):
            is_new &= ~state.ledger.holds(keys)
        if "order" in clicks:  # it tells apart the repeats of one day, even when they arrive one by one
            keys = keys ^ pd.util.hash_array(clicks["order"].to_numpy(float))
        is_new &= ~state.observed.holds(keys, times)
    rows = sorted_rows(times, *([clicks["order"].to_numpy()] if "order" in clicks else []))
    rows = rows[is_new[rows]]
    return as_events(clicks.take(rows)), keys[rows].tolist()


def as_events(clicks: pd.DataFrame) -> list[Event]:
    """A log with no session ids names each session after its user."""

    def texts(column: str) -> list:
        return clicks[column].astype("str").to_numpy(object, na_value=None).tolist()

    users = texts("user") if "user" in clicks else repeat(None)
    sessions = texts("session" if "session" in clicks else "user")
    kinds = texts("event") if "event" in clicks else repeat("click")
    return list(map(Event, sessions, texts("item"), users, kinds, microseconds(clicks).tolist()))

"""Which events a model has already learned, so that exports may overlap and rows may arrive late."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from nextpick.formats.ordering import microseconds
from nextpick.sessions.data.kinds import kinds_of
from nextpick.sessions.data.log import DAY

WINDOW_DAYS, MOST_EVENTS = 30, 5_000_000
NO_KEY = 0
_DAWN = int(np.iinfo(np.int64).min)


def with_keys(events: pd.DataFrame) -> pd.DataFrame:
    """Adds `name`, a hash of the session's id (or the user's), and `key`, which tells the event from others.

    A key is a hash of the name, the item, the time and how many such rows came before. Only the newest
    MOST_EVENTS get either.
    """
    times, (keys, names) = microseconds(events), np.full((2, len(events)), NO_KEY, np.uint64)
    cut = np.partition(times, -MOST_EVENTS)[-MOST_EVENTS] if len(times) > MOST_EVENTS else _DAWN
    rows = np.flatnonzero(times >= cut)

    def hashed(column: str) -> np.ndarray:
        codes, used = pd.factorize(events[column].cat.codes.to_numpy()[rows])
        return hashed_ids(events[column].cat.categories[used])[codes]

    names[rows] = hashed("session" if "session" in events else "user")
    keys[rows] = hashed_events(times[rows], names[rows], hashed("item"), kinds_of(events)[rows])
    return events.assign(key=keys, name=names)


def hashed_ids(ids: Sequence[str] | pd.Index | np.ndarray) -> np.ndarray:
    return pd.util.hash_array(np.asarray(ids, object), categorize=False)


def hashed_events(times: np.ndarray, names: np.ndarray, items: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """`names` and `items` are hashes of ids."""
    hashed = pd.util.hash_array(pd.util.hash_array(pd.util.hash_array(times) ^ names) ^ items)
    alike = hashed ^ kinds.astype(np.uint64)
    repeats = np.flatnonzero(pd.Series(alike).duplicated())
    turns = pd.Series(repeats).groupby(alike[repeats]).cumcount().to_numpy() + 1
    hashed[repeats] ^= pd.util.hash_array(turns)
    return hashed


def keys_of(sessions: pd.DataFrame) -> np.ndarray:
    """The kind joins a key only now, as an order's lines may turn out to be purchases after reading."""
    keys = sessions["key"].to_numpy()
    return np.where(keys == NO_KEY, keys, keys ^ kinds_of(sessions).astype(np.uint64))


@dataclass(frozen=True)
class Ledger:
    """The keys and times of the learned events after `horizon`. Nothing is known of those up to it."""

    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    times: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    horizon: int = _DAWN

    def holds(self, keys: np.ndarray) -> np.ndarray:
        return pd.Series(keys).isin(self.keys).to_numpy()

    def without(self, keys: np.ndarray) -> Self:
        kept = ~pd.Series(self.keys).isin(keys).to_numpy()
        return type(self)(self.keys[kept], self.times[kept], self.horizon)

    def extended(self, events: pd.DataFrame) -> Self:
        if "key" not in events or events.empty:
            return self
        keys, times = np.append(self.keys, keys_of(events)), np.append(self.times, microseconds(events))
        # Only days with events count, so that one misdated export cannot push the window past the present.
        days = np.sort(pd.unique(times // DAY))
        limits = [
            self.horizon,
            days[-WINDOW_DAYS] * DAY - 1 if len(days) > WINDOW_DAYS else _DAWN,
            times[keys == NO_KEY].max(initial=_DAWN),
        ]
        if len(times) > MOST_EVENTS:
            limits.append(np.partition(times, -MOST_EVENTS)[-MOST_EVENTS] - 1)
        kept = times > max(limits)
        return type(self)(keys[kept], times[kept], int(max(limits)))

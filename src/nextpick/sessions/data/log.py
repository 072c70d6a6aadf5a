"""Sessions as flat arrays."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numba
import numpy as np
import pandas as pd
from scipy import sparse

from nextpick.core.vocabulary import UNKNOWN, Vocabulary
from nextpick.formats.ordering import microseconds
from nextpick.sessions.data.kinds import kinds_of
from nextpick.sessions.data.prefixes import NONE, Prefixes, spread_ranges
from nextpick.sessions.data.undo import standing

DAY = 86_400_000_000
_ALL = slice(None)
_PER_EVENT = ("items", "kinds", "times", "quantities")


def session_starts(sessions: np.ndarray) -> np.ndarray:
    """Where each run of equal session numbers starts, followed by the total length."""
    if len(sessions) == 0:
        return np.zeros(1, np.int64)
    return np.concatenate([[0], np.flatnonzero(sessions[1:] != sessions[:-1]) + 1, [len(sessions)]])


def trainable(events: pd.DataFrame) -> np.ndarray:
    """The rows that the network learns from. The others only count as evidence."""
    return events["trainable"].to_numpy() if "trainable" in events else np.ones(len(events), bool)


def make_pairs(clicks: pd.DataFrame) -> pd.DataFrame:
    """Eq. 22: every prefix predicts its next click. `first` and `target` are row numbers in `clicks`."""
    starts, usable = session_starts(clicks["session"].to_numpy()), trainable(clicks)
    first, before = np.repeat(starts[:-1], np.diff(starts)), np.cumsum(usable, dtype=np.int32) - usable
    is_target = usable & (before > before[first])
    if "target" in clicks:
        is_target &= clicks["target"].to_numpy()
    return pd.DataFrame({"first": first[is_target], "target": np.flatnonzero(is_target)})


@dataclass(frozen=True)
class SessionLog:
    """Sessions, oldest first. Session s is the events `starts[s]:starts[s + 1]`, of `users[s]`."""

    items: np.ndarray
    kinds: np.ndarray
    times: np.ndarray  # in microseconds; zeros in a log without times
    quantities: np.ndarray  # NaN where the log gives none
    starts: np.ndarray
    users: np.ndarray
    names: np.ndarray  # a hash of each session's id, by which a later export continues it; 0 for none

    @classmethod
    def empty(cls) -> Self:
        return cls.encode(pd.DataFrame({"session": [], "item": []}), Vocabulary(), Vocabulary())

    @classmethod
    def encode(cls, clicks: pd.DataFrame, items: Vocabulary, users: Vocabulary) -> Self:
        """From a table that `form_sessions` has put in order."""
        starts = session_starts(clicks["session"].to_numpy())
        owners = np.full(len(starts) - 1, UNKNOWN, np.int32)
        if "user" in clicks:
            # A visitor may log in part-way through.
            named = users.encode(clicks["user"])
            rows = np.flatnonzero(named != UNKNOWN)
            owned, first = np.unique(np.searchsorted(starts, rows, side="right") - 1, return_index=True)
            owners[owned] = named[rows[first]]
        quantities = np.array(clicks.get("quantity", np.full(len(clicks), np.nan, np.float32)), np.float32)
        times = microseconds(clicks).copy()
        names = (
            clicks["name"].to_numpy()[starts[1:] - 1]
            if "name" in clicks
            else np.zeros(len(owners), np.uint64)
        )
        return cls(items.encode(clicks["item"]), kinds_of(clicks), times, quantities, starts, owners, names)

    def __len__(self) -> int:
        return len(self.users)

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def then(self, later: "SessionLog") -> Self:
        joined = {name: np.append(array, getattr(later, name)) for name, array in self.arrays().items()}
        return type(self)(**joined | {"starts": np.append(self.starts, later.starts[1:] + len(self.items))})

    def only(self, kept: np.ndarray) -> Self:
        """The events that the mask `kept` marks. Sessions keep their numbers, so some may be empty."""
        if kept.all():
            return self
        return self._of_events(kept, np.append(0, np.cumsum(kept))[self.starts])

    def take(self, sessions: np.ndarray) -> Self:
        """These sessions, in this order."""
        starts, events = spread_ranges(self.starts[sessions], self.starts[sessions + 1])
        return self._of_events(events, starts, sessions)

    def shuffled(self, rng: np.random.Generator) -> Self:
        """Each session's events in a random order."""
        order = np.argsort(self.session_of_click + rng.random(len(self.items)))
        return self._of_events(order, self.starts)

    def in_time_order(self) -> Self:
        """Without empty sessions, and with any that arrived late in their place."""
        filled = np.flatnonzero(np.diff(self.starts))
        return self.take(filled[np.argsort(self.times[self.starts[filled]], kind="stable")])

    def rejoined(self, longest_pause: float) -> Self:
        """From a log in time order. A session that arrived in pieces becomes one again."""
        named = np.flatnonzero(self.names)
        named = named[pd.Series(self.names[named]).duplicated(keep=False).to_numpy()]
        named = named[np.argsort(self.names[named], kind="stable")]
        before, after = named[:-1], named[1:]
        ends = (
            pd.Series(self.times[self.starts[named + 1] - 1]).groupby(self.names[named]).cummax().to_numpy()
        )
        goes_on = (self.names[before] == self.names[after]) & (self.users[before] == self.users[after])
        goes_on &= self.times[self.starts[after]] - ends[:-1] <= longest_pause
        if not goes_on.any():
            return self
        whole = np.arange(len(self))
        whole[named] = named[
            np.maximum.accumulate(np.where(np.append(False, goes_on), 0, np.arange(len(named))))
        ]
        owners = whole[self.session_of_click]
        events = np.lexsort((self.times, owners))
        return self._of_events(events, session_starts(owners[events]), np.unique(whole))

    def standing(self) -> tuple[np.ndarray, np.ndarray]:
        """A mask of the events that no undo of their user or session cancels, and the quantities left."""
        sessions = np.where(self.names != 0, pd.factorize(self.names)[0], len(self) + np.arange(len(self)))
        owners = np.where(self.users == UNKNOWN, -1 - sessions, self.users)
        return standing(owners[self.session_of_click], self.items, self.kinds, self.quantities)

    def _of_events(self, events: np.ndarray, starts: np.ndarray, sessions: np.ndarray | slice = _ALL) -> Self:
        chosen = {name: getattr(self, name)[events] for name in _PER_EVENT}
        return replace(self, starts=starts, users=self.users[sessions], names=self.names[sessions], **chosen)

    @cached_property
    def session_of_click(self) -> np.ndarray:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    @cached_property
    def earlier(self) -> np.ndarray:
        """For each session, its user's latest session that had ended before it began, or NONE."""
        return _link_sessions(self.users, self.starts, self.times)

    def latest_sessions(self, user_count: int) -> np.ndarray:
        """Each user's latest session, and a last entry of NONE that UNKNOWN indexes."""
        latest = np.full(user_count + 1, NONE)
        np.maximum.at(latest, self.users, np.arange(len(self)))
        latest[UNKNOWN] = NONE
        return latest

    def holders(self, item_count: int) -> sparse.csr_array:
        """[items, sessions] clicks, with each item's sessions oldest first."""
        places = self.items, self.session_of_click
        return sparse.csr_array((np.ones(len(self.items)), places), (item_count, len(self)))

    def recent_clicks(self, item_count: int, half_life: float) -> np.ndarray:
        """Each item's clicks, where a click counts half once this share of the log has followed it."""
        age = np.linspace(1, 0, len(self.items))
        return np.bincount(self.items, 0.5 ** (age / half_life), minlength=item_count).astype(np.float32)

    def prefixes(self, targets: np.ndarray) -> Prefixes:
        """The pairs whose targets are these clicks."""
        session = self.session_of_click[targets]
        users, earlier = self.users[session], self.earlier[session]
        return Prefixes(self.items, self.starts[session], targets, users, earlier, self.kinds, self.items)


@numba.njit(cache=True)
def _link_sessions(users: np.ndarray, starts: np.ndarray, times: np.ndarray) -> np.ndarray:
    earlier = np.full(len(users), NONE, np.int64)
    latest = np.full(users.max() + 1 if len(users) else 0, NONE, np.int64)
    for session, user in enumerate(users):
        if user == UNKNOWN:
            continue
        previous = earlier[session] = latest[user]
        if starts[session] == starts[session + 1]:
            continue
        # A session still open in another tab holds clicks from this one's future.
        while previous != NONE and times[starts[previous + 1] - 1] > times[starts[session]]:
            previous = earlier[previous]
        earlier[session], latest[user] = previous, session
    return earlier

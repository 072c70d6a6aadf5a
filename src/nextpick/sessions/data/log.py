"""Sessions and their prefixes as flat integer arrays."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numba
import numpy as np
import pandas as pd
from scipy import sparse

from nextpick.core.vocabulary import UNKNOWN, Vocabulary

NONE = -1


def session_starts(sessions: np.ndarray) -> np.ndarray:
    """Where each run of equal session numbers starts, followed by the total length."""
    if len(sessions) == 0:
        return np.zeros(1, np.int64)
    return np.concatenate([[0], np.flatnonzero(sessions[1:] != sessions[:-1]) + 1, [len(sessions)]])


def make_pairs(clicks: pd.DataFrame) -> pd.DataFrame:
    """Eq. 22: every prefix predicts its next click. `first` and `target` are row numbers in `clicks`."""
    starts = session_starts(clicks["session"].to_numpy())
    first = np.repeat(starts[:-1], np.diff(starts))
    is_target = np.arange(len(clicks)) > first
    if "target" in clicks:
        is_target &= clicks["target"].to_numpy()
    return pd.DataFrame({"first": first[is_target], "target": np.flatnonzero(is_target)})


@dataclass(frozen=True)
class Prefixes:
    """Prefix p is `items[first[p]:stop[p]]`. In a training or test pair, `items[stop[p]]` is its target."""

    items: np.ndarray
    first: np.ndarray
    stop: np.ndarray
    users: np.ndarray
    earlier: np.ndarray  # the user's latest earlier session in the model's log, or NONE

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, chosen: slice | np.ndarray) -> Self:
        return type(self)(
            self.items, self.first[chosen], self.stop[chosen], self.users[chosen], self.earlier[chosen]
        )

    @property
    def targets(self) -> np.ndarray:
        return self.items[self.stop]

    def known_clicks(self) -> np.ndarray:
        return _count_known(self.items, self.first, self.stop)

    def latest_clicks(self, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Offsets, and each prefix's known clicks end to end: all of them, or its last `most`."""
        known = self.first.min() + np.flatnonzero(self.items[self.first.min() : self.stop.max()] != UNKNOWN)
        first, stop = np.searchsorted(known, [self.first, self.stop])
        counts = (stop - first).clip(max=most)
        offsets = np.append(0, counts.cumsum())
        return offsets, self.items[known[np.arange(offsets[-1]) + np.repeat(stop - offsets[1:], counts)]]

    def anonymised(self, chosen: np.ndarray) -> Self:
        return replace(
            self, users=np.where(chosen, UNKNOWN, self.users), earlier=np.where(chosen, NONE, self.earlier)
        )


@dataclass(frozen=True)
class SessionLog:
    """Sessions, oldest first. Session s is `items[starts[s]:starts[s + 1]]`."""

    items: np.ndarray
    starts: np.ndarray
    users: np.ndarray
    spans: np.ndarray  # [sessions, 2] first and last click in microseconds; zeros in a log without times

    @classmethod
    def empty(cls) -> Self:
        return cls(
            np.zeros(0, np.int32), np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros((0, 2), np.int64)
        )

    @classmethod
    def encode(cls, clicks: pd.DataFrame, items: Vocabulary, users: Vocabulary) -> Self:
        """From a table that `form_sessions` has put in order."""
        starts = session_starts(clicks["session"].to_numpy())
        owners = np.full(len(starts) - 1, UNKNOWN, np.int32)
        spans = np.zeros((len(owners), 2), np.int64)
        if "user" in clicks:
            # A visitor may log in part-way through.
            named = users.encode(clicks["user"])
            rows = np.flatnonzero(named != UNKNOWN)
            owned, first = np.unique(np.searchsorted(starts, rows, side="right") - 1, return_index=True)
            owners[owned] = named[rows[first]]
        if "time" in clicks:
            times = clicks["time"].to_numpy("datetime64[us]").view(np.int64)
            spans = np.stack([times[starts[:-1]], times[starts[1:] - 1]], axis=1)
        return cls(items.encode(clicks["item"]), starts, owners, spans)

    def __len__(self) -> int:
        return len(self.users)

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def then(self, later: "SessionLog") -> Self:
        return type(self)(
            np.concatenate([self.items, later.items]),
            np.concatenate([self.starts, later.starts[1:] + len(self.items)]),
            np.concatenate([self.users, later.users]),
            np.concatenate([self.spans, later.spans]),
        )

    def newest(self, clicks: int) -> Self:
        """The latest whole sessions that hold at most this many clicks."""
        cut = int(np.searchsorted(self.starts, len(self.items) - clicks))
        offset = self.starts[cut]
        return type(self)(
            self.items[offset:].copy(), self.starts[cut:] - offset, self.users[cut:], self.spans[cut:]
        )

    @cached_property
    def session_of_click(self) -> np.ndarray:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    @cached_property
    def earlier(self) -> np.ndarray:
        """For each session, its user's latest session that had ended before it began, or NONE."""
        return _link_sessions(self.users, self.spans)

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
        return Prefixes(self.items, self.starts[session], targets, self.users[session], self.earlier[session])


@numba.njit(cache=True)
def _link_sessions(users: np.ndarray, spans: np.ndarray) -> np.ndarray:
    earlier = np.full(len(users), NONE, np.int64)
    latest = np.full(users.max() + 1 if len(users) else 0, NONE, np.int64)
    for session, user in enumerate(users):
        if user == UNKNOWN:
            continue
        previous = latest[user]
        # A session still open in another tab holds clicks from this one's future.
        while previous != NONE and spans[previous, 1] > spans[session, 0]:
            previous = earlier[previous]
        earlier[session], latest[user] = previous, session
    return earlier


@numba.njit(cache=True)
def _count_known(items: np.ndarray, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(first), np.int64)
    for prefix in range(len(first)):
        for item in items[first[prefix] : stop[prefix]]:
            counts[prefix] += item != UNKNOWN
    return counts

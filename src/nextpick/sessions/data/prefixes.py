"""The starts of sessions that a model is asked about."""

from dataclasses import dataclass, replace
from typing import Self

import numba
import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.kinds import UNDO
from nextpick.sessions.data.undo import standing

NONE = -1


def spread_ranges(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Offsets, and the numbers of every range `first[n]:stop[n]`, end to end."""
    return _spread(np.ascontiguousarray(first, np.int64), np.ascontiguousarray(stop, np.int64))


@numba.njit(cache=True, nogil=True)
def _spread(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.zeros(len(first) + 1, np.int64)
    for row in range(len(first)):
        offsets[row + 1] = offsets[row] + max(stop[row] - first[row], 0)
    numbers = np.empty(offsets[-1], np.int64)
    for row in range(len(first)):
        for number in range(first[row], stop[row]):
            numbers[offsets[row] + number - first[row]] = number
    return offsets, numbers


@dataclass(frozen=True)
class Prefixes:
    """Prefix p is `items[first[p]:stop[p]]`. In a training or test pair, `items[stop[p]]` is its target."""

    items: np.ndarray  # UNKNOWN where the item is not in the catalogue, or the event was undone
    first: np.ndarray
    stop: np.ndarray
    users: np.ndarray
    earlier: np.ndarray  # the user's latest earlier session in the model's log, or NONE
    kinds: np.ndarray
    seen: np.ndarray  # every event's item. Those outside the catalogue have numbers past its end.
    visitors: np.ndarray | None = None  # the users in the numbers of the observed events, if any is there

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, chosen: slice | np.ndarray) -> Self:
        first, stop, users, earlier = (
            self.first[chosen],
            self.stop[chosen],
            self.users[chosen],
            self.earlier[chosen],
        )
        visitors = None if self.visitors is None else self.visitors[chosen]
        return type(self)(self.items, first, stop, users, earlier, self.kinds, self.seen, visitors)

    def among(self, rows: np.ndarray) -> Self:
        """These prefixes, where `rows` rises."""
        return self if len(rows) == len(self.first) else self[rows]

    @property
    def targets(self) -> np.ndarray:
        return self.items[self.stop]

    def known_clicks(self, known: np.ndarray) -> np.ndarray:
        """How many events of each prefix are on items that the mask `known` marks."""
        return _count_known(self.items, self.first, self.stop, known)

    def latest_clicks(self, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Offsets, and each prefix's known clicks end to end: all of them, or its last `most`."""
        known = self.first.min() + np.flatnonzero(self.items[self.first.min() : self.stop.max()] != UNKNOWN)
        first, stop = np.searchsorted(known, [self.first, self.stop])
        offsets, places = spread_ranges(stop - (stop - first).clip(max=most), stop)
        return offsets, self.items[known[places]]

    def anonymised(self, chosen: np.ndarray) -> Self:
        users, earlier = np.where(chosen, UNKNOWN, self.users), np.where(chosen, NONE, self.earlier)
        visitors = None if self.visitors is None else np.where(chosen, UNKNOWN, self.visitors)
        return replace(self, users=users, earlier=earlier, visitors=visitors)

    def after_undos(self) -> Self:
        """A copy in which each prefix's undone events are undos too, and have no item.

        A later undo must not reach back into a shorter prefix, so those that hold one get their own events.
        """
        if not np.count_nonzero(self.kinds == UNDO):
            return self
        undos = np.append(0, np.cumsum(self.kinds == UNDO))
        changed = np.flatnonzero(undos[self.stop] > undos[self.first])
        offsets, places = spread_ranges(self.first[changed], self.stop[changed] + 1)
        places = places.clip(max=len(self.items) - 1)  # a request's last prefix has no target after it
        owners = np.repeat(changed, np.diff(offsets))
        owners[offsets[1:] - 1] = -1 - changed  # the targets stay apart
        stands = standing(owners, self.seen[places], self.kinds[places], np.full(len(places), np.nan))[0]
        first, stop = self.first.copy(), self.stop.copy()
        first[changed], stop[changed] = len(self.items) + offsets[:-1], len(self.items) + offsets[1:] - 1
        return replace(
            self,
            items=np.append(self.items, np.where(stands, self.items[places], UNKNOWN)),
            kinds=np.append(self.kinds, np.where(stands, self.kinds[places], UNDO)),
            seen=np.append(self.seen, self.seen[places]),
            first=first,
            stop=stop,
        )


@numba.njit(cache=True, nogil=True)
def _count_known(items: np.ndarray, first: np.ndarray, stop: np.ndarray, known: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(first), np.int64)
    for prefix in range(len(first)):
        for item in items[first[prefix] : stop[prefix]]:
            counts[prefix] += item != UNKNOWN and known[item]
    return counts

"""What a model has observed since it last trained: events, and changes to the item table."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from nextpick.core.catalogue import Catalogue
from nextpick.core.errors import NextpickError
from nextpick.core.events import Event, Visit
from nextpick.core.forgotten import Forgotten
from nextpick.core.vocabulary import UNKNOWN, Vocabulary
from nextpick.sessions.data.kinds import KINDS
from nextpick.sessions.data.ledger import NO_KEY
from nextpick.sessions.data.log import SessionLog, session_starts
from nextpick.sessions.data.prefixes import NONE, Prefixes
from nextpick.sessions.live import LIVE_EVENTS
from nextpick.sessions.live import trail as at
from nextpick.sessions.live.trail import Trail, earlier_events, events_of_session, link, with_room

_KIND_CODES = {kind: code for code, kind in enumerate(KINDS)}
_LONGEST_VISIT = 2_000


class Observed:
    """The one part of a model that changes in place.

    `catalogue` goes on from the trained one with any rows that were added since. Items that are in neither
    are `strangers`, numbered on from its end.
    """

    def __init__(self, catalogue: Catalogue, most: int = LIVE_EVENTS) -> None:
        self.catalogue, self._most, self._limit = catalogue, most, most + most // 4
        self.strangers, self.users = Vocabulary(), Vocabulary()
        self.trail, self.size, self.counted = Trail.empty(), 0, 0
        self.times, self._keys = np.zeros(0, np.int64), np.zeros(0, np.uint64)
        self._names: list[str] = []  # of each session
        self._sessions: dict[str, tuple[int, int, int]] = {}  # a name's latest session, its user and its end

    @property
    def item_count(self) -> int:
        return len(self.catalogue) + len(self.strangers)

    @property
    def is_counting(self) -> bool:
        return bool(self.trail.total_heat[-1] > 0)

    def item_code(self, item: Any) -> int:
        code = self.catalogue.ids.code(item)
        if code == UNKNOWN and (code := self.strangers.code(item)) != UNKNOWN:
            code += len(self.catalogue)
        return code

    def item_id(self, code: int) -> str:
        listed = self.catalogue.ids.ids
        return listed[code] if code < len(listed) else self.strangers.ids[code - len(listed)]

    def add(
        self,
        events: Iterable[Event],
        counted: bool = True,
        pause: float = np.inf,
        keys: Iterable[int] | None = None,
    ) -> None:
        """A session ends after a `pause` of this many microseconds, or when another user takes it over."""
        events, keys = iter(events), iter(() if keys is None else keys)
        while chunk := list(islice(events, self._limit - self.size)):
            for kind in {event.kind for event in chunk} - _KIND_CODES.keys():
                raise NextpickError(f"An event must be one of {', '.join(KINDS)}, got {kind!r}.")
            given = [(*self._numbered(event, pause), counted) for event in chunk]
            self._append(given, [event.time for event in chunk], [next(keys, NO_KEY) for _ in chunk])
            if self.size == self._limit:
                self._keep(np.arange(self.size - self._most, self.size))

    def visit(self, name: str) -> Visit:
        if name not in self._sessions:
            return Visit([], [], None)
        session, owner, _ = self._sessions[name]
        events, last = self.trail.events, int(self.trail.sessions[session, at.LAST_EVENT])
        items, kinds = events[events_of_session(events, last, _LONGEST_VISIT), : at.KIND + 1].T.tolist()
        return Visit(
            [self.item_id(item) for item in items],
            [KINDS[kind] for kind in kinds],
            None if owner == UNKNOWN else self.users.ids[owner],
        )

    def has_seen(self, items: np.ndarray) -> np.ndarray:
        """Which of these items have an observed event that counts."""
        newest = self.trail.items[:, at.NEWEST]
        return (items != UNKNOWN) & (items < len(newest)) & (newest.take(items, mode="clip") != NONE)

    def earlier_sessions(self, prefixes: Prefixes) -> SessionLog:
        """The other sessions of each request's user, oldest first. Their `users` are the requests' places."""
        assert prefixes.visitors is not None
        found = earlier_events(
            self.trail, prefixes.visitors, prefixes.seen, prefixes.first, prefixes.stop, _LONGEST_VISIT
        )
        requests, rows = found[::-1].T
        events = self.trail.events[rows]
        starts = session_starts((requests << 32) + events[:, at.SESSION])
        return SessionLog(
            events[:, at.ITEM].copy(),
            events[:, at.KIND].astype(np.int8),
            self.times[rows],
            np.full(len(rows), np.nan, np.float32),
            starts,
            requests[starts[:-1]].astype(np.int32),
            np.zeros(len(starts) - 1, np.uint64),
        )

    def holds(self, keys: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Which of these events, with the ledger's keys, have been observed already."""
        own = self._keys[: self.size][self.times[: self.size] >= times.min(initial=np.iinfo(np.int64).max)]
        return pd.Series(keys).isin(own[own != NO_KEY]).to_numpy()

    def relist(self, catalogue: Catalogue) -> None:
        """Take a later catalogue, in which every item of the present one keeps its number."""
        if len(catalogue) > len(self.catalogue) and len(self.strangers):
            self._keep(np.arange(self.size), catalogue)
        self.catalogue = catalogue

    def forget(self, forgotten: Forgotten) -> None:
        """Whole sessions go, with the clicks from before their user logged in."""
        events = self.trail.events[: self.size]
        users = pd.Series(pd.Categorical.from_codes(events[:, at.USER], pd.Index(self.users.ids, "str")))
        if (covered := forgotten.rows(users, self.times[: self.size])).any():
            self._keep(np.flatnonzero(~np.isin(events[:, at.SESSION], events[covered, at.SESSION])))

    def after_training(self, catalogue: Catalogue, until: int | None) -> Self:
        """A copy for a model that has now trained on everything up to this time, if on anything."""
        details, arrays = self.to_stored()
        if until is not None:
            arrays["events"][arrays["times"] <= until, at.COUNTED] = 0
        copy = self.from_stored(self.catalogue, details, arrays)
        copy.relist(catalogue)
        return copy

    def to_stored(self, rows: np.ndarray | None = None) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """All events, or those in `rows`, with only the ids that they use."""
        rows = np.arange(self.size) if rows is None else rows
        events, listed = self.trail.events[rows, : at.GIVEN], len(self.catalogue)
        details = {
            "strangers": _renumber(events[:, at.ITEM], self.strangers.ids, listed),
            "sessions": _renumber(events[:, at.SESSION], self._names),
            "users": _renumber(events[:, at.USER], self.users.ids),
        }
        return details, {"events": events, "times": self.times[rows], "keys": self._keys[rows]}

    @classmethod
    def from_stored(
        cls, catalogue: Catalogue, details: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> Self:
        observed, events = cls(catalogue), arrays["events"]
        # The kernels check no bounds.
        sizes = (
            len(catalogue) + len(details["strangers"]),
            len(KINDS),
            len(details["sessions"]),
            len(details["users"]),
            2,
        )
        if len(events) >= observed._limit or ((events < [0, 0, 0, UNKNOWN, 0]) | (events >= sizes)).any():
            raise TypeError("its observed events do not fit its ids")
        observed._restore(details, arrays)
        return observed

    def _numbered(self, event: Event, pause: float) -> tuple[int, int, int, int]:
        user = UNKNOWN if event.user is None else self.users.add(event.user)
        if (item := self.item_code(event.item)) == UNKNOWN:
            item = len(self.catalogue) + self.strangers.add(event.item)
        session, owner, time = self._sessions.get(event.session, (NONE, UNKNOWN, 0))
        if session == NONE or (owner != user and UNKNOWN not in (owner, user)) or event.time - time > pause:
            session, owner = len(self._names), UNKNOWN
            self._names.append(event.session)
        self._sessions[event.session] = session, max(owner, user), event.time
        return item, _KIND_CODES[event.kind], session, user

    def _append(self, given: Any, times: Any, keys: Any) -> None:
        start, stop = self.size, self.size + len(given)
        self.trail = self.trail.with_room(stop, len(self._names), len(self.users), self.item_count)
        self.times, self._keys = with_room(self.times, stop, 0), with_room(self._keys, stop, NO_KEY)
        self.trail.events[start:stop, : at.GIVEN] = given
        self.times[start:stop], self._keys[start:stop], self.size = times, keys, stop
        self.counted += int(self.trail.events[start:stop, at.COUNTED].sum())
        link(self.trail, start, stop)

    def _keep(self, rows: np.ndarray, catalogue: Catalogue | None = None) -> None:
        """Start again from these events, so that nothing of the others is left in any count."""
        details, arrays = self.to_stored(rows)
        if catalogue is not None:
            codes = catalogue.ids.encode(details["strangers"])
            unlisted = np.flatnonzero(codes == UNKNOWN)
            codes[unlisted] = len(catalogue) + np.arange(len(unlisted))
            details["strangers"] = [details["strangers"][place] for place in unlisted]
            items = arrays["events"][:, at.ITEM]
            items[:] = np.append(np.arange(len(self.catalogue)), codes)[items]
            self.catalogue = catalogue
        self._restore(details, arrays)

    def _restore(self, details: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        self.strangers, self.users = Vocabulary(details["strangers"]), Vocabulary(details["users"])
        self._names, self._sessions = list(details["sessions"]), {}
        self.trail, self.size, self.counted = Trail.empty(), 0, 0
        self.times, self._keys = np.zeros(0, np.int64), np.zeros(0, np.uint64)
        if len(arrays["events"]):
            self._append(arrays["events"], arrays["times"], arrays["keys"])
            last, _, owners, _ = self.trail.sessions[: len(self._names)].T
            ends = zip(range(len(last)), owners.tolist(), self.times[last].tolist(), strict=True)
            self._sessions = dict(zip(self._names, ends, strict=True))


def _renumber(codes: np.ndarray, ids: Sequence[str], start: int = 0) -> list[str]:
    """Close the gaps among the codes from `start` on, in place, and give the ids that are left."""
    chosen = codes >= start
    used = np.bincount(codes[chosen] - start, minlength=len(ids)) > 0
    codes[chosen] = start + (used.cumsum() - 1)[codes[chosen] - start]
    return [ids[code] for code in np.flatnonzero(used).tolist()]

"""Observed events as chains, so that adding one takes a few steps and changes no other.

A session's first event on each item is an *entry*. Only entries count towards trends and towards what follows
what, so one visitor cannot move a list by reloading a page.
"""

from typing import NamedTuple, Self

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.kinds import CLICK, UNDO
from nextpick.sessions.data.prefixes import NONE
from nextpick.sessions.network.kernels.common import F32, serial

# The columns of `events`. The first five are given, and `link` fills the rest.
(
    ITEM,
    KIND,
    SESSION,
    USER,
    COUNTED,  # 0 for an event that the model has learned, which only restores its session
    PREVIOUS,  # the session's event before it
    BEFORE,  # the session's entries on either side of this one
    AFTER,
    OLDER,  # the entry before it on the same item
    BOUGHT,  # 1 while the session has carted or bought the entry's item
) = range(10)
GIVEN = COUNTED + 1
# Of `sessions`: its last event and entry, its user, and that user's session before it.
LAST_EVENT, LAST_ENTRY, OWNER, EARLIER = range(4)
# Of `items`: its entries at either end.
NEWEST, OLDEST = range(2)

# In events. Unlike minutes, these suit any traffic, and no clock can spoil them.
HALF_LIVES = np.array([128, 512, 2_048, 8_192, 32_768], F32)
_ENTRIES_SEARCHED = 200


class Trail(NamedTuple):
    """Each array may have spare rows. NONE marks a missing link."""

    events: np.ndarray
    sessions: np.ndarray
    latest_sessions: np.ndarray  # by user
    items: np.ndarray
    heat: np.ndarray  # [items, half-lives] fading counts of entries, as of the item's newest
    total_heat: np.ndarray  # [half-lives] those of all items, as of the last event

    @classmethod
    def empty(cls) -> Self:
        events, sessions, items = (np.zeros((0, last + 1), np.int32) for last in (BOUGHT, EARLIER, OLDEST))
        heat = np.zeros((0, len(HALF_LIVES)), F32)
        return cls(events, sessions, np.zeros(0, np.int32), items, heat, np.zeros(len(HALF_LIVES)))

    def with_room(self, events: int, sessions: int, users: int, items: int) -> Self:
        return type(self)(
            with_room(self.events, events),
            with_room(self.sessions, sessions),
            with_room(self.latest_sessions, users),
            with_room(self.items, items),
            with_room(self.heat, items, 0),
            self.total_heat,
        )


def with_room(rows: np.ndarray, needed: int, blank: int = NONE) -> np.ndarray:
    if len(rows) >= needed:
        return rows
    grown = np.full((needed + needed // 4 + 64, *rows.shape[1:]), blank, rows.dtype)
    grown[: len(rows)] = rows
    return grown


@serial
def link(trail: Trail, start: int, stop: int) -> None:
    """Take in the events `start:stop`, whose given columns are filled."""
    events, total, fading = trail.events, trail.total_heat, 0.5 ** (1 / HALF_LIVES.astype(np.float64))
    for number in range(start, stop):
        event, session = events[number], trail.sessions[events[number, SESSION]]
        item, kind, user = event[ITEM], event[KIND], event[USER]
        event[PREVIOUS], session[LAST_EVENT] = session[LAST_EVENT], number
        if user != UNKNOWN and session[OWNER] == UNKNOWN:
            session[OWNER], session[EARLIER] = user, trail.latest_sessions[user]
            trail.latest_sessions[user] = event[SESSION]
        entry, searched = session[LAST_ENTRY], 0
        while entry != NONE and events[entry, ITEM] != item and searched < _ENTRIES_SEARCHED:
            entry, searched = events[entry, BEFORE], searched + 1
        # A session with more items than are searched is a robot's, and counts no further.
        is_entry = entry == NONE and event[COUNTED] and kind != UNDO
        for life in range(len(total)):
            total[life] = total[life] * fading[life] + is_entry
        if entry != NONE and events[entry, ITEM] == item and kind != CLICK:
            events[entry, BOUGHT] = kind != UNDO
        if not is_entry:
            continue
        event[BEFORE], event[OLDER], event[BOUGHT] = (
            session[LAST_ENTRY],
            trail.items[item, NEWEST],
            kind != CLICK,
        )
        if event[BEFORE] != NONE:
            events[event[BEFORE], AFTER] = number
        if event[OLDER] == NONE:
            trail.items[item, OLDEST] = number
        session[LAST_ENTRY] = trail.items[item, NEWEST] = number
        for life in range(len(total)):
            trail.heat[item, life] = 1 + trail.heat[item, life] * fading[life] ** float(number - event[OLDER])


@serial
def events_of_session(events: np.ndarray, last: int, most: int) -> np.ndarray:
    """The numbers of a session's latest events, oldest first."""
    found, free = np.empty(most, np.int64), most
    while last != NONE and free:
        free -= 1
        found[free], last = last, events[last, PREVIOUS]
    return found[free:]


@serial
def earlier_events(
    trail: Trail, users: np.ndarray, seen: np.ndarray, first: np.ndarray, stop: np.ndarray, most: int
) -> np.ndarray:
    """[events, 2] a request and an event of its user's other sessions. Each request's are newest first.

    A request names no session, so the user's latest is taken for its own if the request holds all its items.
    """
    events, found = trail.events, [(0, np.int64(0))][:0]
    for row, user in enumerate(users):
        session, start = NONE if user == UNKNOWN else trail.latest_sessions[user], len(found)
        while session != NONE and len(found) - start < most:
            event, mark = trail.sessions[session, LAST_EVENT], len(found)
            is_own = session == trail.latest_sessions[user]
            while event != NONE and len(found) - start < most:
                if events[event, COUNTED]:
                    found.append((row, np.int64(event)))
                is_own = is_own and events[event, ITEM] in seen[first[row] : stop[row]]
                event = events[event, PREVIOUS]
            if is_own:
                del found[mark:]
            session = trail.sessions[session, EARLIER]
    pairs = np.empty((len(found), 2), np.int64)
    for place, (row, event) in enumerate(found):
        pairs[place, 0], pairs[place, 1] = row, event
    return pairs

"""What the user did with each candidate in earlier sessions. Stored models depend on the columns."""

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.kinds import CART, PURCHASE
from nextpick.sessions.data.log import DAY, SessionLog
from nextpick.sessions.data.prefixes import NONE
from nextpick.sessions.network.kernels.common import F32, serial
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.evidence.links import give_slots

(
    SESSIONS,  # that hold it
    LATEST_SESSIONS,  # the same, fading by 0.5 with each later session of the user
    LATE_SESSIONS,  # by 0.85
    FORTNIGHT,  # the same, with a half-life in days
    SEASON,
    SHARE,  # of the user's sessions, in tenths
    SHARE_SINCE_FIRST,  # of those since it first appeared
    NEWNESS,  # 1 / sessions since its last
    DAYS_SINCE,  # its last
    DAYS_KNOWN,  # since its first
    CARTS,
    PURCHASES,
    QUANTITY,
    FOCUS,  # as SESSIONS, but a session of n events counts 10 / n
    # The same for every candidate
    ALL_SESSIONS,
    ALL_EVENTS,
    DAYS_AWAY,
    LOYALTY,  # the share of the user's events on an item of an earlier session, in tenths
) = range(18)
COLUMNS = LOYALTY + 1
_EVENTS_READ = 3_000


class Histories:
    """Every known user's events, oldest first. Those of user `u` are the rows `first[u]:stop[u]` of `log`."""

    def __init__(self, log: SessionLog, user_count: int, item_count: int) -> None:
        owned = np.flatnonzero(log.users != UNKNOWN)
        self.log = mine = log.take(owned[np.argsort(log.users[owned], kind="stable")])
        self.owners = mine.users[mine.session_of_click]
        # UNKNOWN indexes the last range, which is empty.
        bounds = np.searchsorted(self.owners, np.arange(user_count + 2))
        self.first, self.stop = bounds[:-1], bounds[1:]
        self._days = ((log.times.max(initial=0) - mine.times) / DAY).astype(F32)
        self._is_again = _returns(mine.items, mine.session_of_click, self.owners, item_count)
        self._item_count = item_count

    def return_rates(self) -> np.ndarray:
        """For each item, the shrunk share of its events in which a user came back to it."""
        items, usual = self.log.items, (self._is_again.sum() + 1) / (len(self._is_again) + 2)
        again, events = (np.bincount(items, weights, self._item_count) for weights in (self._is_again, None))
        return ((again + 10 * usual) / (events + 10)).astype(F32)

    def all_items(self, users: np.ndarray) -> Bags:
        return Bags.of_ranges(self.log.items, self.first[users], self.stop[users])

    def latest_items(self, users: np.ndarray, most: int, fading: float) -> Bags:
        return Bags.of_latest(self.log.items, self.first[users], self.stop[users], most, fading)

    def count(self, users: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """[users, candidates, COLUMNS]"""
        log = self.log
        return _count_habits(
            self.first[users], self.stop[users], candidates, log.items, log.kinds, log.quantities,
            log.session_of_click, log.starts, self._days, self._is_again, self._item_count,
        )[:, 1:]  # fmt: skip


@serial
def _returns(items: np.ndarray, sessions: np.ndarray, owners: np.ndarray, item_count: int) -> np.ndarray:
    is_again, first_event = np.zeros(len(items), np.bool_), np.full(item_count, NONE)
    for event, item in enumerate(items):
        if first_event[item] == NONE or owners[first_event[item]] != owners[event]:
            first_event[item] = event
        is_again[event] = sessions[first_event[item]] != sessions[event]
    return is_again


@serial
def _count_habits(
    first: np.ndarray,
    stop: np.ndarray,
    candidates: np.ndarray,
    items: np.ndarray,
    kinds: np.ndarray,
    quantities: np.ndarray,
    sessions: np.ndarray,
    starts: np.ndarray,
    days: np.ndarray,
    is_again: np.ndarray,
    item_count: int,
) -> np.ndarray:
    counts = np.zeros((len(candidates), candidates.shape[1] + 1, COLUMNS), F32)
    slots = np.zeros(item_count, np.int32)
    for row in range(len(candidates)):
        start, last = max(first[row], stop[row] - _EVENTS_READ), stop[row] - 1
        if start > last:
            continue
        give_slots(candidates[row], slots)
        visits, counted_in = sessions[last] - sessions[start] + 1, np.full(counts.shape[1], NONE)
        for event in range(last, start - 1, -1):
            slot, session = slots[items[event]], sessions[event]
            if slot == 0:
                continue
            own, age = counts[row, slot], sessions[last] - session
            own[CARTS] += kinds[event] == CART
            own[PURCHASES] += kinds[event] == PURCHASE
            own[QUANTITY] += quantities[event] if quantities[event] > 0 else 0
            if counted_in[slot] == NONE:
                own[NEWNESS], own[DAYS_SINCE] = 1 / (age + 1), days[event]
            if counted_in[slot] != session:
                counted_in[slot] = session
                own[SESSIONS] += 1
                own[LATEST_SESSIONS] += 0.5**age
                own[LATE_SESSIONS] += 0.85**age
                own[FORTNIGHT] += 0.5 ** (days[event] / 14)
                own[SEASON] += 0.5 ** (days[event] / 90)
                own[FOCUS] += 10 / (starts[session + 1] - starts[session])
                own[SHARE], own[SHARE_SINCE_FIRST] = (
                    10 * own[SESSIONS] / visits,
                    10 * own[SESSIONS] / (age + 1),
                )
                own[DAYS_KNOWN] = days[event]
        counts[row, :, ALL_SESSIONS], counts[row, :, ALL_EVENTS] = visits, last + 1 - start
        counts[row, :, DAYS_AWAY], counts[row, :, LOYALTY] = (
            days[last],
            10 * is_again[start : last + 1].mean(),
        )
        for item in candidates[row]:
            slots[item] = 0
    return counts

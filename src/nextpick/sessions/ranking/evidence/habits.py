"""What the user did with each candidate in earlier sessions. Stored models depend on the columns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.kinds import CART, PURCHASE
from nextpick.sessions.data.log import DAY, SessionLog
from nextpick.sessions.data.prefixes import NONE, spread_ranges
from nextpick.sessions.network.kernels.common import F32, serial
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.evidence.links import give_slots
from nextpick.sessions.ranking.scratch import scratch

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


@dataclass(frozen=True)
class Histories:
    """Some users' events, oldest first. Those of the nth user are the rows `first[n]:stop[n]` of `log`."""

    log: SessionLog
    first: np.ndarray
    stop: np.ndarray
    days: np.ndarray  # before the end of the trained events
    is_again: np.ndarray
    trained_items: np.ndarray  # those of `log`, with UNKNOWN for any that are only observed
    item_count: int

    @classmethod
    def of(cls, log: SessionLog, user_count: int, item_count: int, end: int) -> Self:
        """Every user's, and then an empty one that UNKNOWN indexes. `end` is when training ends."""
        owned = np.flatnonzero(log.users != UNKNOWN)
        mine = log.take(owned[np.argsort(log.users[owned], kind="stable")])
        owners = mine.users[mine.session_of_click]
        bounds = np.searchsorted(owners, np.arange(user_count + 2))
        days = ((end - mine.times.clip(max=end)) / DAY).astype(F32)
        size = max(item_count, mine.items.max(initial=0) + 1)
        is_again = _returns(mine.items, mine.session_of_click, owners, scratch(size))
        trained = mine.items if size == item_count else np.where(mine.items < item_count, mine.items, UNKNOWN)
        return cls(mine, bounds[:-1], bounds[1:], days, is_again, trained, size)

    def __getitem__(self, users: np.ndarray | slice) -> Self:
        first, stop = self.first[users], self.stop[users]
        return type(self)(
            self.log, first, stop, self.days, self.is_again, self.trained_items, self.item_count
        )

    @property
    def owners(self) -> np.ndarray:
        return self.log.users[self.log.session_of_click]

    def as_log(self) -> SessionLog:
        """These users' sessions, with each user's place among them as the user's number."""
        first, stop = np.searchsorted(self.log.starts, [self.first, self.stop])
        owners = np.repeat(np.arange(len(first), dtype=np.int32), stop - first)
        return replace(self.log.take(spread_ranges(first, stop)[1]), users=owners)

    def return_rates(self) -> np.ndarray:
        """For each item, the shrunk share of its events in which a user came back to it."""
        items, usual = self.log.items, (self.is_again.sum() + 1) / (len(self.is_again) + 2)
        again, events = (np.bincount(items, weights, self.item_count) for weights in (self.is_again, None))
        return ((again + 10 * usual) / (events + 10)).astype(F32)

    def all_items(self) -> Bags:
        return Bags.of_ranges(self.log.items, self.first, self.stop)

    def latest_items(self, most: int, fading: float) -> Bags:
        return Bags.of_latest(self.trained_items, self.first, self.stop, most, fading)

    def count(self, candidates: np.ndarray) -> np.ndarray:
        """[users, candidates, COLUMNS]"""
        log, inside = self.log, np.where(candidates < self.item_count, candidates, UNKNOWN)
        return _count_habits(
            self.first, self.stop, inside, log.items, log.kinds, log.quantities,
            log.session_of_click, log.starts, self.days, self.is_again, scratch(self.item_count),
        )[:, 1:]  # fmt: skip


@serial
def _returns(
    items: np.ndarray, sessions: np.ndarray, owners: np.ndarray, after_first: np.ndarray
) -> np.ndarray:
    is_again = np.zeros(len(items), np.bool_)
    for event, item in enumerate(items):
        if after_first[item] == 0 or owners[after_first[item] - 1] != owners[event]:
            after_first[item] = event + 1
        is_again[event] = sessions[after_first[item] - 1] != sessions[event]
    for item in items:
        after_first[item] = 0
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
    slots: np.ndarray,
) -> np.ndarray:
    counts = np.zeros((len(candidates), candidates.shape[1] + 1, COLUMNS), F32)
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

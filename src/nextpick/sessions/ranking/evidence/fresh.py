"""What observed events say of each candidate. Stored models depend on the columns' order and meaning."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpick.core.top_k import fill_top
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.prefixes import NONE, Prefixes
from nextpick.sessions.live import trail as at
from nextpick.sessions.live.observed import Observed
from nextpick.sessions.live.trail import HALF_LIVES, Trail
from nextpick.sessions.network.kernels.common import F32, inline, serial
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.evidence.habits import Histories
from nextpick.sessions.ranking.evidence.links import give_slots, strongest
from nextpick.sessions.ranking.scratch import scratch

# From the other sessions that hold one of the request's items. A number is a half-life in events.
(
    FOLLOWED,  # times that it came straight after the last item; for a set, its share of the sets met
    FOLLOWED_512,
    FOLLOWED_2048,
    FOLLOWED_8192,
    PRECEDED,
    NEAR_LAST,  # times within a few steps of the last item, nearer ones counting more
    NEAR_LAST_2048,
    NEAR_EARLIER,  # the same for the request's earlier items
    AFTER_EARLIER_2048,
    SIMILAR,  # the same for all of them, weighted by how many more of them that session holds
    NEAR_HISTORY,  # the same for the user's latest items in other sessions
    NEAR_HISTORY_2048,
) = range(12)
LINK_COLUMNS = NEAR_HISTORY_2048 + 1
# From the item's own entries: its observed heat at each half-life, and the events since either end.
SINCE_NEWEST, SINCE_OLDEST = len(HALF_LIVES), len(HALF_LIVES) + 1

_SESSION_ITEMS, _BASKET_ITEMS, _HISTORY_ITEMS = 4, 12, 4
_STEPS, _BASKET_STEPS = 3, 12
# The parts that an item can have in a request, and how many of its latest entries are read for each.
_LAST, _EARLIER, _HISTORY = range(3)
_ENTRIES_READ = (500, 150, 150)
_FOLLOWERS, _RISING, _RISING_EVENTS = 40, 100, 2_000


@dataclass(frozen=True)
class Fresh:
    """`met` are the items of those sessions, weighted by their promise. `links` has a row for each."""

    observed: Observed
    own: Bags
    met: Bags
    links: np.ndarray
    totals: np.ndarray  # [requests, LINK_COLUMNS] over all the items met

    @classmethod
    def of(
        cls, observed: Observed, prefixes: Prefixes, histories: Histories, as_sets: bool, has_sales: bool
    ) -> Self:
        most = _BASKET_ITEMS if as_sets else _SESSION_ITEMS
        own = Bags.of_latest(prefixes.seen, prefixes.first, prefixes.stop, most, 0.0 if as_sets else 0.3)
        earlier = Bags.of_latest(histories.log.items, histories.first, histories.stop, _HISTORY_ITEMS, 0.3)
        only_bought, slots = as_sets and has_sales, scratch(len(observed.trail.items))
        return cls(
            observed, own, *_walk(observed.trail, observed.size, own, earlier, as_sets, only_bought, slots)
        )

    def followers(self, allowed: np.ndarray, barred: Bags) -> np.ndarray:
        rows = np.arange(len(self.own.offsets))
        each = Bags(rows, rows[:-1].astype(np.int32), np.ones(len(rows) - 1, F32))
        return strongest(each, self.met, _FOLLOWERS, allowed, barred).padded()

    def rising(self, allowed: np.ndarray) -> np.ndarray:
        """The allowed items among the latest entries, the busiest first."""
        observed = self.observed
        return _rising(observed.trail, observed.size, allowed)

    def counts(self, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[requests, candidates, columns] the links, and the columns of the items' own entries."""
        observed = self.observed
        inside = np.where(candidates < len(observed.trail.items), candidates, UNKNOWN)
        slots = scratch(len(observed.trail.items))
        return _counts(observed.trail, observed.size, self.met, self.links, inside, slots)


@serial
def _walk(
    trail: Trail, now: int, own: Bags, earlier: Bags, as_sets: bool, only_bought: bool, slots: np.ndarray
) -> tuple[Bags, np.ndarray, np.ndarray]:
    rows, steps = len(own.offsets) - 1, _BASKET_STEPS if as_sets else _STEPS
    offsets, totals = np.zeros(rows + 1, np.int64), np.zeros((rows, LINK_COLUMNS), F32)
    met, links, count = np.empty(512, np.int32), np.empty((512, LINK_COLUMNS), F32), 0
    near, distances = np.empty(2 * steps, np.int32), np.empty(2 * steps, np.int32)
    for row in range(rows):
        mine = own.items[own.offsets[row] : own.offsets[row + 1]]
        for place in range(len(mine) + earlier.offsets[row + 1] - earlier.offsets[row]):
            part = _HISTORY if place >= len(mine) else _EARLIER if place or as_sets else _LAST
            bags, first = (
                (earlier, earlier.offsets[row] - len(mine)) if part == _HISTORY else (own, own.offsets[row])
            )
            item, weight = bags.items[first + place], bags.weights[first + place]
            entry, read = trail.items[item, at.NEWEST] if item < len(trail.items) else NONE, 0
            while entry != NONE and read < _ENTRIES_READ[part]:
                found, shared = _beside(trail.events, entry, mine, only_bought, near, distances)
                if count + found > len(met):
                    met, links = np.concatenate((met, met)), np.concatenate((links, links))
                left = F32(0.5) ** (F32(now - entry) / HALF_LIVES[-1])
                for n in range(found):
                    if slots[near[n]] == 0:
                        met[count], links[count], slots[near[n]] = near[n], 0, count + 1
                        count += 1
                    share = weight / F32(found if as_sets else abs(distances[n]))
                    _count_link(links[slots[near[n]] - 1], part, as_sets, distances[n], share, shared, left)
                entry, read = trail.events[entry, at.OLDER], read + 1
        offsets[row + 1] = count
        for index in range(offsets[row], count):
            slots[met[index]] = 0
            for column in range(LINK_COLUMNS):
                totals[row, column] += links[index, column]
    promise = np.empty(count, F32)
    for index, link in enumerate(links[:count]):
        beside = link[NEAR_LAST] + link[NEAR_EARLIER] + link[NEAR_HISTORY] + 3 * link[NEAR_LAST_2048]
        promise[index] = link[FOLLOWED] + 3 * link[FOLLOWED_2048] + F32(0.3) * beside
    return Bags(offsets, met[:count], promise), links[:count], totals


@inline
def _beside(
    events: np.ndarray,
    entry: int,
    mine: np.ndarray,
    only_bought: bool,
    near: np.ndarray,
    distances: np.ndarray,
) -> tuple[int, int]:
    """Fills in the items on either side of an entry. Gives their number, and that of the request's own."""
    found, shared = 0, 0
    if only_bought and not events[entry, at.BOUGHT]:
        return found, shared
    for direction, sign in ((at.AFTER, 1), (at.BEFORE, -1)):
        other = events[entry, direction]
        for step in range(len(near) // 2):
            if other == NONE:
                break
            if events[other, at.ITEM] in mine:
                shared += 1
            elif events[other, at.BOUGHT] or not only_bought:
                near[found], distances[found] = events[other, at.ITEM], sign * (step + 1)
                found += 1
            other = events[other, direction]
    return found, shared


@inline
def _count_link(
    link: np.ndarray, part: int, as_sets: bool, distance: int, share: float, shared: int, left: float
) -> None:
    """`left` is how much of the entry remains at the longest half-life."""
    slow = left**4
    quick = slow**4
    link[SIMILAR] += share * shared * left
    if part == _HISTORY:
        link[NEAR_HISTORY] += share * left
        link[NEAR_HISTORY_2048] += share * quick
        return
    if part == _LAST:
        link[NEAR_LAST] += share * left
        link[NEAR_LAST_2048] += share * quick
        link[PRECEDED] += left * (distance == -1)
    else:
        link[NEAR_EARLIER] += share * left
        link[AFTER_EARLIER_2048] += share * quick * (as_sets or distance > 0)
    if as_sets or (part == _LAST and distance == 1):
        link[FOLLOWED] += share * left
        link[FOLLOWED_512] += share * quick**4
        link[FOLLOWED_2048] += share * quick
        link[FOLLOWED_8192] += share * slow


@serial
def _rising(trail: Trail, now: int, allowed: np.ndarray) -> np.ndarray:
    items, heat, count = np.empty(_RISING_EVENTS, np.int64), np.empty(_RISING_EVENTS, F32), 0
    for entry in range(now - 1, max(now - _RISING_EVENTS, 0) - 1, -1):
        item = trail.events[entry, at.ITEM]
        if trail.items[item, at.NEWEST] == entry and allowed[item]:
            # A straight line stands in for the fading, which would cost more than the rest of the loop.
            left = 1 - F32(now - entry) / (2 * _RISING_EVENTS)
            items[count], heat[count] = item, (trail.heat[item, 1] + trail.heat[item, 2] / 4) * left
            count += 1
    places = np.empty(_RISING, np.int32)
    return items[places[: fill_top(heat[:count], places)]]


@serial
def _counts(
    trail: Trail, now: int, met: Bags, links: np.ndarray, candidates: np.ndarray, slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    rows, width = len(candidates), candidates.shape[1]
    linked, own = np.zeros((rows, width, LINK_COLUMNS), F32), np.zeros((rows, width, SINCE_OLDEST + 1), F32)
    for row in range(rows):
        give_slots(candidates[row], slots)
        for index in range(met.offsets[row], met.offsets[row + 1]):
            slot = slots[met.items[index]]
            if slot:
                for column in range(LINK_COLUMNS):
                    linked[row, slot - 1, column] = links[index, column]
        for place, item in enumerate(candidates[row]):
            slots[item] = 0
            if item != UNKNOWN and trail.items[item, at.NEWEST] != NONE:
                newest, oldest = now - trail.items[item, at.NEWEST], now - trail.items[item, at.OLDEST]
                own[row, place, SINCE_NEWEST], own[row, place, SINCE_OLDEST] = newest, oldest
                left = F32(0.5) ** (F32(newest - 1) / HALF_LIVES[-1])
                for life in range(len(HALF_LIVES) - 1, -1, -1):  # each is a quarter of the next
                    own[row, place, life] = trail.heat[item, life] * left
                    left = left**4 if left > 0.01 else F32(0)
    return linked, own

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
from nextpick.sessions.network.kernels.common import F32, serial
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
_ENTRIES_READ, _STEPS, _BASKET_STEPS = 500, 3, 12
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
    events, rows, steps = trail.events, len(own.offsets) - 1, _BASKET_STEPS if as_sets else _STEPS
    offsets, totals = np.zeros(rows + 1, np.int64), np.zeros((rows, LINK_COLUMNS), F32)
    met, links, count = np.empty(256, np.int32), np.empty((256, LINK_COLUMNS), F32), 0
    near, distances = np.empty(2 * steps, np.int32), np.empty(2 * steps, np.int32)
    for row in range(rows):
        mine, start = own.items[own.offsets[row] : own.offsets[row + 1]], earlier.offsets[row]
        for place in range(len(mine) + earlier.offsets[row + 1] - start):
            is_own, is_last = place < len(mine), place == 0 and len(mine) > 0 and not as_sets
            source, index = (
                (own, own.offsets[row] + place) if is_own else (earlier, start + place - len(mine))
            )
            item, weight = source.items[index], source.weights[index]
            entry = trail.items[item, at.NEWEST] if item < len(trail.items) else NONE
            for _ in range(_ENTRIES_READ if is_last else _ENTRIES_READ // 3):
                if entry == NONE:
                    break
                found, shared = 0, 0
                for direction, sign in ((at.AFTER, 1), (at.BEFORE, -1)):
                    other = entry
                    for step in range(steps if events[entry, at.BOUGHT] or not only_bought else 0):
                        other = events[other, direction]
                        if other == NONE:
                            break
                        if events[other, at.ITEM] in mine:
                            shared += 1
                        elif events[other, at.BOUGHT] or not only_bought:
                            near[found], distances[found] = events[other, at.ITEM], sign * (step + 1)
                            found += 1
                slowest = F32(0.5) ** (F32(now - entry) / F32(32_768))
                slow = slowest**4
                quick = slow**4
                if count + found > len(met):
                    met, links = np.concatenate((met, met)), np.concatenate((links, links))
                for other in range(found):
                    if slots[near[other]] == 0:
                        met[count], links[count], slots[near[other]] = near[other], 0, count + 1
                        count += 1
                    link, distance = links[slots[near[other]] - 1], distances[other]
                    share = weight / F32(found if as_sets else abs(distance))
                    link[SIMILAR] += share * shared * slowest
                    if not is_own:
                        link[NEAR_HISTORY] += share * slowest
                        link[NEAR_HISTORY_2048] += share * quick
                    elif is_last:
                        link[NEAR_LAST] += share * slowest
                        link[NEAR_LAST_2048] += share * quick
                        link[PRECEDED] += slowest * (distance == -1)
                    else:
                        link[NEAR_EARLIER] += share * slowest
                        link[AFTER_EARLIER_2048] += share * quick * (as_sets or distance > 0)
                    if is_own and (as_sets or (is_last and distance == 1)):
                        link[FOLLOWED] += share * slowest
                        link[FOLLOWED_512] += share * quick**4
                        link[FOLLOWED_2048] += share * quick
                        link[FOLLOWED_8192] += share * slow
                entry = events[entry, at.OLDER]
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

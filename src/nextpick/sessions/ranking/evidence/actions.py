"""What the session itself did with each candidate. Stored models depend on the columns' order and meaning."""

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.kinds import CART, PURCHASE, UNDO
from nextpick.sessions.network.kernels.common import F32, serial

(
    # Events of each kind on it
    CLICKS,
    CARTS,
    PURCHASES,
    UNDOS,
    NEWNESS,  # 1 / its place among the session's items, newest first
    RECENCY,  # 1 / events since its last
    IS_OPEN,  # it is in the cart, and not bought since
    OPEN_NEWNESS,  # 1 / its place among those, newest first
    OPEN_OLDNESS,  # the same, oldest first
    CART_RECENCY,  # 1 / events since it was carted
    LOOKED_AGAIN,  # clicks on it since then
    PASSED_OVER,  # later carts and purchases of other items, since its last event
    LEFT_BEHIND,  # purchases of other items since it was carted
    # The same for every candidate
    LAST_WAS_CART,
    LAST_WAS_PURCHASE,
    ALL_OPEN,
    ALL_PURCHASES,
    ALL_ITEMS,
) = range(18)
COLUMNS = ALL_ITEMS + 1
EVENTS_READ = 200


@serial
def count_actions(
    seen: np.ndarray, kinds: np.ndarray, first: np.ndarray, stop: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """[sessions, candidates, COLUMNS]. Candidates may lie outside the catalogue."""
    counts = np.zeros((*candidates.shape, COLUMNS), F32)
    own, items = np.zeros((EVENTS_READ, COLUMNS), F32), np.empty(EVENTS_READ, np.int64)
    for row in range(len(candidates)):
        distinct = standing = opened = purchases = acts = 0
        for age in range(min(stop[row] - first[row], EVENTS_READ)):
            item, kind, place = seen[stop[row] - 1 - age], kinds[stop[row] - 1 - age], 0
            if item == UNKNOWN:
                continue
            while place < distinct and items[place] != item:
                place += 1
            if place == distinct:
                items[place], own[place], distinct = item, 0, distinct + 1
            of_item = own[place]
            if kind != UNDO and of_item[NEWNESS] == 0:
                standing += 1
                of_item[NEWNESS], of_item[RECENCY], of_item[PASSED_OVER] = 1 / standing, 1 / (age + 1), acts
            if kind == CART and of_item[CARTS] + of_item[PURCHASES] == 0:
                opened += 1
                of_item[IS_OPEN], of_item[OPEN_NEWNESS], of_item[CART_RECENCY] = 1, 1 / opened, 1 / (age + 1)
                of_item[LOOKED_AGAIN], of_item[LEFT_BEHIND] = of_item[CLICKS], purchases
            of_item[kind] += 1
            purchases, acts = purchases + (kind == PURCHASE), acts + (CART <= kind <= PURCHASE)
        for place in range(distinct):
            if own[place, IS_OPEN]:
                own[place, OPEN_OLDNESS] = 1 / (opened + 1 - np.rint(1 / own[place, OPEN_NEWNESS]))
            for slot, candidate in enumerate(candidates[row]):
                if candidate == items[place]:
                    counts[row, slot] = own[place]
        if distinct:
            last = kinds[stop[row] - 1]
            counts[row, :, LAST_WAS_CART], counts[row, :, LAST_WAS_PURCHASE] = last == CART, last == PURCHASE
        counts[row, :, ALL_OPEN], counts[row, :, ALL_PURCHASES], counts[row, :, ALL_ITEMS] = (
            opened,
            purchases,
            standing,
        )
    return counts

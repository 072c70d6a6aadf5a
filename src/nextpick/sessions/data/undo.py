"""Which events still stand after removals, returns and cancellations."""

import numba
import numpy as np

from nextpick.sessions.data.kinds import CART, CLICK, PURCHASE, UNDO


def standing(
    owners: np.ndarray, items: np.ndarray, kinds: np.ndarray, quantities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the events that stand, and what is left of each one's quantity. Events are oldest first.

    An undo takes from its owner's latest carts and purchases of the item. Without quantities, it takes one.
    A cart that led to a cancelled purchase goes with it.
    """
    stands, left = kinds != UNDO, np.abs(quantities)
    if not stands.all():
        rows = np.flatnonzero((kinds != CLICK) & np.isin(owners, owners[~stands]))
        rows = rows[np.lexsort((items[rows], owners[rows]))]
        stands[rows], left[rows] = _after_undos(owners[rows], items[rows], kinds[rows], left[rows])
    return stands, left


@numba.njit(cache=True)
def _after_undos(owners: np.ndarray, items: np.ndarray, kinds: np.ndarray, left: np.ndarray) -> tuple:
    stands, first = kinds != UNDO, 0
    for event in range(len(items)):
        if owners[event] != owners[first] or items[event] != items[first]:
            first = event
        if kinds[event] != UNDO:
            continue
        owed = left[event]
        for earlier in range(event - 1, first - 1, -1):
            if stands[earlier]:
                stands[earlier] = left[earlier] > owed  # false where either is NaN
                left[earlier], owed = left[earlier] - owed, owed - left[earlier]
                if not stands[earlier] and kinds[earlier] == PURCHASE and earlier > first:
                    stands[earlier - 1] &= kinds[earlier - 1] != CART
                if not owed > 0:
                    break
    return stands, left

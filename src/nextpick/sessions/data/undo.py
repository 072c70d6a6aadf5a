"""Which events still stand after removals, returns and cancellations."""

import numba
import numpy as np

from nextpick.sessions.data.kinds import CLICK, UNDO


def standing(owners: np.ndarray, items: np.ndarray, kinds: np.ndarray, quantities: np.ndarray) -> np.ndarray:
    """False for each undo, and for each cart or purchase that undos have used up. Events are oldest first.

    An undo takes from its owner's latest carts and purchases of the item. Without quantities, it takes one.
    """
    stands = kinds != UNDO
    if not stands.all():
        rows = np.flatnonzero((kinds != CLICK) & np.isin(owners, owners[~stands]))
        rows = rows[np.lexsort((items[rows], owners[rows]))]
        stands[rows] = _after_undos(owners[rows], items[rows], kinds[rows], np.abs(quantities[rows]))
    return stands


@numba.njit(cache=True)
def _after_undos(owners: np.ndarray, items: np.ndarray, kinds: np.ndarray, left: np.ndarray) -> np.ndarray:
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
                if not owed > 0:
                    break
    return stands

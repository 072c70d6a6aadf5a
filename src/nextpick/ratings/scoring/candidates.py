"""The items that are worth scoring for a user: those linked to their latest ones, and those in fashion."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from nextpick.core.top_k import fill_top
from nextpick.core.vocabulary import UNKNOWN
from nextpick.ratings.scoring.neighbours import Neighbours, add_affinity

TRACE = np.float32(1e-6)  # of popularity, which orders the items that nothing links to


class Quota(NamedTuple):
    """How many items of each kind a shortlist holds. `floor` stands in for the affinity that some lack."""

    linked: int = 88
    trending: int = 40
    floor: float = 0.05


class Orders(NamedTuple):
    """All items, best first."""

    most_liked: np.ndarray
    trending: np.ndarray

    @classmethod
    def by(cls, *scores: np.ndarray) -> Self:
        return cls(*(np.argsort(-score, kind="stable").astype(np.uint32) for score in scores))


@njit(cache=True, nogil=True)
def pick_candidates(
    links: Neighbours,
    like_shares: np.ndarray,
    orders: Orders,
    quota: Quota,
    recent: np.ndarray,
    weights: np.ndarray,
    seen_starts: np.ndarray,
    seen_ends: np.ndarray,
    seen_items: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each user's candidates, padded with UNKNOWN, and their affinities. Seen items are left out.

    Only the items that are reached get touched, so the time does not grow with the catalogue.
    """
    n_items = len(like_shares)
    chosen = np.full((len(recent), quota.linked + quota.trending), UNKNOWN, np.int32)
    affinities = np.zeros(chosen.shape, np.float32)
    affinity, is_out = np.zeros(n_items, np.float32), np.zeros(n_items, np.bool_)
    met, scores = np.empty(n_items + 1, np.uint32), np.empty(n_items, np.float32)
    best = np.empty(quota.linked, np.int32)
    for user in range(len(recent)):
        seen = seen_items[seen_starts[user] : seen_ends[user]]
        for item in seen:
            is_out[item] = True
        n_met = add_affinity(links, recent[user], weights[user], affinity, met)
        for item in orders.most_liked[: quota.linked + len(seen)]:
            met[n_met] = item
            n_met += affinity[item] == 0
        for place, item in enumerate(met[:n_met]):
            scores[place] = -np.inf if is_out[item] else affinity[item] + TRACE * like_shares[item]
        filled = fill_top(scores[:n_met], best)
        for place in range(filled):
            chosen[user, place] = met[best[place]]
            is_out[met[best[place]]] = True
        for item in orders.trending:
            if filled == chosen.shape[1]:
                break
            if not is_out[item]:
                chosen[user, filled] = item
                filled += 1

        for place, item in enumerate(chosen[user, :filled]):
            affinities[user, place] = affinity[item] + TRACE * like_shares[item]
            is_out[item] = False
        for item in seen:
            is_out[item] = False
        for item in met[:n_met]:
            affinity[item] = 0
    return chosen, affinities

"""VSTAN (Ludewig et al. 2021): the items of the most similar recent sessions."""

from functools import cached_property
from typing import ClassVar

import numba
import numpy as np
from scipy import sparse

from nextpick.sessions.baselines.rule import Rule
from nextpick.sessions.data.prefixes import Prefixes

_MOST_CLICKS = 50


class VSTAN(Rule):
    """Of the `sample` newest sessions that share an item, the `neighbours` nearest by cosine vote.

    Each `_scale` is the distance over which a weight falls by a factor of e:
    `click_scale`, for a shared item's age in this session;
    `age_scale`, for the neighbour's age;
    `shared_scale`, for the age in this session of the newest shared item;
    `place_scale`, for a candidate's distance in the neighbour from its last shared item.
    A candidate's votes are then multiplied by 1 + `idf` times its inverse session frequency.

    Assumed: a neighbour's age is the share of the log that followed it, as not every log has times.
    """

    choices: ClassVar = {
        "neighbours": (500, 100, 1500),
        "sample": (2500, 500),
        "click_scale": (2.5, 1, 10),
        "age_scale": (1, 0.25, 100),
        "shared_scale": (5, 1, 100),
        "place_scale": (5, 1.5, 100),
        "idf": (0, 1),
    }

    def scores(self, prefixes: Prefixes) -> sparse.csr_array:
        log, settings, (holders, sizes, boosts) = self.state.click_log, self.settings, self._index
        scales = (float(settings[f"{name}_scale"]) for name in ("click", "age", "shared", "place"))
        votes, items, offsets = _votes(
            *prefixes.latest_clicks(_MOST_CLICKS), log.items, log.starts, holders.indptr, holders.indices,
            sizes, int(settings["neighbours"]), int(settings["sample"]), *scales,
        )  # fmt: skip
        return sparse.csr_array((votes * boosts[items], items, offsets), (len(prefixes), self.item_count))

    @cached_property
    def _index(self) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
        """Each item's sessions, each session's number of items, and each item's boost."""
        holders = self.state.click_log.holders(self.item_count)
        rarity = np.log(max(holders.shape[1], 1) / np.diff(holders.indptr).clip(min=1))
        return holders, np.bincount(holders.indices), 1 + self.settings["idf"] * rarity


@numba.njit(cache=True)
def _votes(
    click_offsets: np.ndarray,
    clicks: np.ndarray,
    items: np.ndarray,
    starts: np.ndarray,
    holder_offsets: np.ndarray,
    holders: np.ndarray,
    sizes: np.ndarray,
    neighbours: int,
    sample: int,
    click_scale: float,
    age_scale: float,
    shared_scale: float,
    place_scale: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parts of a CSR array."""
    overlaps, shared_ages = np.zeros(len(sizes)), np.full(len(sizes), -1)
    totals, is_own = np.zeros(len(holder_offsets) - 1), np.zeros(len(holder_offsets) - 1, np.bool_)
    counted_in, turn = np.full(len(totals), -1), 0
    votes, voted, offsets = [0.0][:0], [0][:0], [0]
    for row in range(len(click_offsets) - 1):
        own, met, distinct = clicks[click_offsets[row] : click_offsets[row + 1]], [0][:0], 0
        for age, item in enumerate(own[::-1]):
            if not is_own[item]:
                is_own[item], distinct, weight = True, distinct + 1, np.exp(-age / click_scale)
                for session in holders[holder_offsets[item] : holder_offsets[item + 1]][-sample:]:
                    if shared_ages[session] < 0:
                        shared_ages[session] = age
                        met.append(int(session))
                    overlaps[session] += weight
        newest = np.sort(np.array(met))[-sample:]
        recency = np.exp(((newest + 1) / len(sizes) - 1) / age_scale)
        cosines = overlaps[newest] / np.sqrt(distinct * sizes[newest]) * recency
        for chosen in np.argsort(cosines)[-neighbours:]:
            session, turn = newest[chosen], turn + 1
            weight = cosines[chosen] * np.exp(-shared_ages[session] / shared_scale)
            backwards = items[starts[session] : starts[session + 1]][::-1]
            anchor = np.argmax(is_own[backwards])
            for place, item in enumerate(backwards):
                if counted_in[item] != turn:
                    if totals[item] == 0:
                        voted.append(int(item))
                    counted_in[item] = turn
                    totals[item] += max(weight * np.exp(-abs(place - anchor) / place_scale), 1e-300)
        for item in voted[offsets[-1] :]:
            votes.append(totals[item])
            totals[item] = 0
        offsets.append(len(voted))
        for session in met:
            overlaps[session], shared_ages[session] = 0, -1
        is_own[own] = False
    return np.array(votes), np.array(voted), np.array(offsets)

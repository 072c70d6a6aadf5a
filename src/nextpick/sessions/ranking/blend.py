"""Weighing observed events against the trained scores. Stored models depend on the evidence's columns.

The rule treats the trained scores as a prior that is worth some observations. A ranker, fitted on a replay,
then learns how much more or less a shop's fresh counts deserve. The session's own items keep their scores,
and the other candidates share out the chance that they had between them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.live.trail import HALF_LIVES
from nextpick.sessions.network.kernels.common import F32, inline, serial
from nextpick.sessions.ranking.bags import Bags, admitted
from nextpick.sessions.ranking.evidence import fresh, habits
from nextpick.sessions.ranking.evidence.groups import Candidates
from nextpick.sessions.ranking.reranker import PRIOR, Reranker

TREND = 2  # the place of the rule's half-life
TRAINED = -2  # the column of the trained score
_MOST_RISE, _TRENDS_WORTH, _CHANCE_VARIANCES = 4, 1_000, 9
# What the prior is worth grows with the clicks that trained the last item.
_LEAST_WORTH, _WORTH_SCALE, _MOST_WORTH = 5, 12, 200
_LOWEST, _NONE_COLD = -20, np.zeros(1, bool)


@dataclass(frozen=True)
class Blend:
    """Each array is [requests, candidates], and `links` and `entries` have the columns of `fresh` too."""

    found: Candidates
    trained: np.ndarray
    movable: np.ndarray
    links: np.ndarray
    entries: np.ndarray

    @classmethod
    def of(cls, found: Candidates, trained: np.ndarray) -> Self:
        batch, prefixes = found.batch, found.batch.prefixes
        own = Bags.of_ranges(prefixes.seen, prefixes.first, prefixes.stop)
        movable = admitted(found.items, batch.allowed, own)
        return cls(found, trained.astype(F32), movable, *batch.fresh.counts(found.items))

    def scores(self, ranker: Reranker | None) -> np.ndarray:
        if ranker is None:
            return _shared_out(self.rule()[0], self.trained, self.movable)
        evidence = self.evidence()
        np.minimum(evidence, ranker.ceilings, out=evidence)
        return _shared_out(ranker.rescore(evidence, self.movable, _NONE_COLD), self.trained, self.movable)

    def rule(self) -> tuple[np.ndarray, np.ndarray]:
        """The logarithms of each candidate's chance, up to a constant, by the rule and as trained."""
        batch, memory = self.found.batch, self.found.batch.memory
        return _rule(
            self.found.inside, self.trained, self.movable, self.links, self.entries, memory.shares,
            batch.observed.trail.total_heat[TREND], batch.fresh.own.offsets, batch.fresh.own.items,
            memory.state.clicks,
        )  # fmt: skip

    def evidence(self) -> np.ndarray:
        """[requests, candidates, columns], starting with the rule."""
        found, batch = self.found, self.found.batch
        heat = found.of_items(batch.memory.heat) * F32(0.5) ** (F32(batch.observed.counted) / HALF_LIVES)
        heat += self.entries[..., : len(HALF_LIVES)]
        (rule, trained), earlier = self.rule(), found.habits
        columns = [
            rule[..., None],
            heat[..., :3],
            heat,
            self.entries[..., TREND:],
            self.links,
            earlier[..., habits.SESSIONS, None],
            earlier[..., habits.NEWNESS, None],
            batch.fresh.totals[:, None],
            batch.fresh.own.sizes[:, None, None],
            earlier[..., habits.ALL_SESSIONS, None],
            found.is_blind[..., None],
        ]
        evidence, start = np.zeros((*rule.shape, 2 + sum(part.shape[2] for part in columns)), F32), 1
        for part in columns[1:]:
            evidence[..., start : start + part.shape[2]], start = part, start + part.shape[2]
        evidence *= 4
        evidence += 1
        np.log(evidence, out=evidence)
        # The ranker holds the last column to its ceiling, but never the first.
        evidence[..., PRIOR], evidence[..., TRAINED], evidence[..., -1] = rule, trained, rule
        return evidence


@inline
def _log_total(scores: np.ndarray, movable: np.ndarray) -> float:
    best, total = F32(-1e9), F32(1e-30)
    for place in range(len(scores)):
        best = max(best, scores[place]) if movable[place] else best
    for place in range(len(scores)):
        total += np.exp(scores[place] - best) if movable[place] else F32(0)
    return best + np.log(total)


@serial
def _rule(
    items: np.ndarray,
    trained: np.ndarray,
    movable: np.ndarray,
    links: np.ndarray,
    entries: np.ndarray,
    shares: np.ndarray,
    total: float,
    own_offsets: np.ndarray,
    own: np.ndarray,
    clicks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    ruled, before = np.full(items.shape, F32(_LOWEST)), np.full(items.shape, F32(_LOWEST))
    for row in range(len(items)):
        last = own[own_offsets[row]] if own_offsets[row + 1] > own_offsets[row] else len(clicks)
        trained_on = clicks[last] if last < len(clicks) else 0
        worth = min(_LEAST_WORTH + _WORTH_SCALE * np.sqrt(trained_on), _MOST_WORTH)
        whole = _log_total(trained[row], movable[row])
        for place, item in enumerate(items[row]):
            if not movable[row, place]:
                continue
            seen, expected = entries[row, place, TREND], 0 if item == UNKNOWN else total * shares[item]
            surprise = (seen - expected) ** 2 / (min(seen, expected) + 1)
            belief = surprise / (surprise + _CHANCE_VARIANCES)
            rise = min(belief * np.log((seen + 2) / (expected + 2)), np.log(_MOST_RISE))
            # No factor can do enough for an item that had next to no chance.
            excess = belief * max(seen - _MOST_RISE * expected, 0) / (total + _TRENDS_WORTH)
            # A step that one visitor took may be chance, so it counts for a third.
            followed = links[row, place, fresh.FOLLOWED]
            added = excess + followed**2 / (followed + 2) / worth
            before[row, place] = max(trained[row, place] - whole, _LOWEST)
            risen = trained[row, place] - whole + rise
            ruled[row, place] = np.log(np.exp(risen) + added) if added > 0 else risen
    return ruled, before


@serial
def _shared_out(moved: np.ndarray, trained: np.ndarray, movable: np.ndarray) -> np.ndarray:
    scores = trained.copy()
    for row in range(len(scores)):
        shift = _log_total(trained[row], movable[row]) - _log_total(moved[row], movable[row])
        for place in range(scores.shape[1]):
            if movable[row, place]:
                scores[row, place] = moved[row, place] + shift
    return scores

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
from nextpick.sessions.network.kernels.common import F32
from nextpick.sessions.ranking.evidence import actions, fresh, habits
from nextpick.sessions.ranking.evidence.groups import Candidates
from nextpick.sessions.ranking.reranker import Reranker

TREND = 2  # the place of the rule's half-life
TRAINED = -2  # the column of the trained score
_MOST_RISE, _TRENDS_WORTH, _CHANCE_VARIANCES = 4, 1_000, 9
# What the prior is worth grows with the clicks that trained the last item.
_LEAST_WORTH, _WORTH_SCALE, _MOST_WORTH = 5, 12, 200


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
        movable = (found.items != UNKNOWN) & (found.actions[..., actions.NEWNESS] == 0)
        return cls(found, trained, movable, *found.batch.fresh.counts(found.items))

    def scores(self, ranker: Reranker | None) -> np.ndarray:
        if ranker is None:
            moved = self.rule()
        else:
            evidence = np.minimum(self.evidence(), np.array(ranker.plan.ceilings, F32))
            moved = ranker.rescore(evidence, self.movable, np.zeros(1, bool))
        return np.where(
            self.movable, moved - self._log_total(moved) + self._log_total(self.trained), self.trained
        )

    def rule(self) -> np.ndarray:
        """The logarithm of each candidate's chance, up to a constant."""
        batch, (rise, excess) = self.found.batch, self.trend()
        chances = np.exp(self._log_chances()) * rise + excess
        followed, own, clicks = self.links[..., fresh.FOLLOWED], batch.fresh.own, batch.memory.state.clicks
        last = np.append(own.items, UNKNOWN)[own.offsets[:-1]]
        trained_on = np.where(last < len(clicks), clicks.take(last, mode="clip"), 0)[:, None]
        worth = np.minimum(_LEAST_WORTH + _WORTH_SCALE * np.sqrt(trained_on), _MOST_WORTH)
        # A step that one visitor took may be chance, so it counts for a third.
        return np.log(chances + followed**2 / (followed + 2) / worth + 1e-12)

    def trend(self) -> tuple[np.ndarray, np.ndarray]:
        """A factor for each trained chance, and the chance to add where a factor cannot do enough."""
        memory = self.found.batch.memory
        total = self.found.batch.observed.trail.total_heat[TREND]
        seen, expected = self.entries[..., TREND], total * self.found.of_items(memory.shares)
        surprise = (seen - expected) ** 2 / (np.minimum(seen, expected) + 1)
        belief = surprise / (surprise + _CHANCE_VARIANCES)
        rise = np.minimum(((seen + 2) / (expected + 2)) ** belief, _MOST_RISE)
        return rise, belief * np.maximum(seen - _MOST_RISE * expected, 0) / (total + _TRENDS_WORTH)

    def evidence(self) -> np.ndarray:
        """[requests, candidates, columns], starting with the rule."""
        found, batch = self.found, self.found.batch
        memory, observed = batch.memory, batch.observed
        before = found.of_items(memory.heat)
        heat = self.entries[..., : len(HALF_LIVES)] + before * F32(0.5) ** (F32(observed.size) / HALF_LIVES)
        is_blind = np.isnan(found.first_scores).all(axis=1)
        of_request = np.column_stack(
            [batch.fresh.totals, batch.fresh.own.sizes, found.habits[:, 0, habits.ALL_SESSIONS], is_blind]
        )
        counts = [
            heat[..., :3],
            heat,
            self.entries[..., TREND:],
            self.links,
            found.habits[..., [habits.SESSIONS, habits.NEWNESS]],
            np.broadcast_to(of_request[:, None], (*found.items.shape, of_request.shape[1])),
        ]
        logs = np.log(np.concatenate(counts, axis=2, dtype=F32) * F32(4) + F32(1))
        rule, trained = self.rule(), self._log_chances().clip(min=-20)
        return np.concatenate([rule[..., None], logs, trained[..., None], rule[..., None]], axis=2, dtype=F32)

    def _log_chances(self) -> np.ndarray:
        return np.where(self.movable, self.trained - self._log_total(self.trained), -np.inf)

    def _log_total(self, scores: np.ndarray) -> np.ndarray:
        scores = np.where(self.movable, scores, -1e9)
        best = scores.max(axis=1, keepdims=True, initial=-1e9)
        return best + np.log(np.exp(scores - best).sum(axis=1, keepdims=True) + 1e-30)

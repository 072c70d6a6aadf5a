"""The small network that turns evidence into a change of score."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from nextpick.core.errors import NextpickError
from nextpick.core.threads import in_threads
from nextpick.sessions.network.kernels.common import F32, serial
from nextpick.sessions.network.kernels.lanes import LANES, filled, load, maximum, multiply_add, total
from nextpick.sessions.network.kernels.rows import PANEL, as_panels, dot, multiply

PRIOR, TRENDS = 0, slice(1, 4)  # the columns that all evidence starts with


class Plan(NamedTuple):
    """What a job's lists are made from. A model stores it, so each name must keep its meaning."""

    sources: Sequence[str]  # of candidates, beside the first ranker's best
    evidence: Sequence[str]  # groups of columns: a first score, "trends", and any others
    cold_trust: float = 1.0  # the share of its change of score that an item with no events takes
    cold_lift: float = 0.0  # added to such an item's score
    ceilings: Sequence[float] = ()  # of the live ranker's columns: it has learned nothing about larger values


class Reranker:
    """One hidden layer, whose output is added to the first score. `TrainableReranker` fits its `arrays`."""

    def __init__(self, plan: Plan, arrays: dict[str, np.ndarray]) -> None:
        self.plan, self._arrays, self.centre = plan, arrays, arrays["centre"]
        self.ceilings = np.array(plan.ceilings, F32)
        try:
            weights = arrays["hidden.weight"] * arrays["scale"]
            self._hidden = as_panels(weights, arrays["hidden.bias"] - (weights * self.centre).sum(axis=1))
            self._out, self._direct = np.zeros(len(weights), F32), np.zeros(weights.shape[1], F32)
            self._out[:], self._direct[PRIOR], self._direct[TRENDS] = arrays["out.weight"], 1, arrays["trend"]
        except ValueError as error:
            raise TypeError("a ranker's weights do not fit each other") from error

    @classmethod
    def from_arrays(cls, plan: Plan, arrays: dict[str, np.ndarray]) -> Self:
        return cls(plan, arrays)

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(self._arrays)

    def rescore(self, evidence: np.ndarray, real: np.ndarray, cold: np.ndarray) -> np.ndarray:
        """Scores of the `real` candidates, and -inf for padding. `cold` marks the items with no events."""
        if evidence.shape != (*real.shape, len(self._direct)):
            raise NextpickError("This model is damaged: a ranker does not fit the evidence that it names.")
        evidence, real = np.ascontiguousarray(evidence, F32), np.ascontiguousarray(real)
        new = np.empty(real.shape, F32)
        in_threads(
            lambda part: _rescore(
                evidence[part], real[part], self._hidden, self._out, self._direct, new[part]
            ),
            len(new),
        )
        if np.count_nonzero(cold):
            old = np.where(real, evidence[..., PRIOR], -np.inf)
            before, after = (
                np.logaddexp.reduce(np.where(cold, -np.inf, part), 1, keepdims=True) for part in (old, new)
            )
            unmoved = evidence[..., PRIOR] + np.where(np.isfinite(before), after - before.clip(min=-1e9), 0)
            trust = self.plan.cold_trust
            new[cold] = trust * new[cold] + (1 - trust) * unmoved[cold] + self.plan.cold_lift
        return new


@serial
def _rescore(
    evidence: np.ndarray,
    real: np.ndarray,
    panels: np.ndarray,
    out: np.ndarray,
    direct: np.ndarray,
    scores: np.ndarray,
) -> None:
    hidden = np.empty((evidence.shape[1], len(out) + -len(out) % PANEL), F32)
    for row in range(len(evidence)):
        multiply(evidence[row], len(direct), panels, hidden)
        for place in range(len(hidden)):
            sums = filled(0)
            for at in range(0, len(out), LANES):
                sums = multiply_add(maximum(load(hidden, (place, at)), 0), load(out, at), sums)
            score = total(sums) + dot(direct, evidence[row, place])
            scores[row, place] = score if real[row, place] else -np.inf

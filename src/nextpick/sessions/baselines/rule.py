"""What the methods that only count have in common: from a few scored items to full lists."""

from abc import abstractmethod
from typing import ClassVar

import numba
import numpy as np
from scipy import sparse

from nextpick.core.errors import NextpickError
from nextpick.core.top_k import fill_top
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.prefixes import NONE, Prefixes
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.lists import FirstRanker, Lists, Opinion
from nextpick.sessions.state import State

_COUNTS = {"neighbours", "sample", "reach"}


class Rule(FirstRanker):
    """Popularity breaks ties and fills short lists, with scores of at most 0, so a rule is at its best."""

    # The values that validation chooses each setting from. The first serves where it cannot.
    choices: ClassVar[dict[str, tuple[float, ...]]] = {}

    def __init__(self, state: State, **settings: float) -> None:
        super().__init__(state)
        for name in settings.keys() - self.choices.keys():
            known = ", ".join(self.choices) or "none"
            raise NextpickError(f"{state.settings.model} has no piagnn.rule.{name}. It has: {known}.")
        for name, value in settings.items():
            lowest = 1 if name in _COUNTS else min(self.choices[name]) / 100
            highest = max(self.choices[name]) * 100
            if not lowest <= value <= highest:
                raise NextpickError(
                    f"piagnn.rule.{name} must be from {lowest:g} to {highest:g}, not {value:g}."
                )
        self.settings = {name: values[0] for name, values in self.choices.items()} | settings
        self.item_count = len(state.catalogue)
        self.known = np.ones(self.item_count, bool)
        self.popular = np.argsort(-state.clicks, kind="stable")
        self.standing = np.argsort(self.popular) / -self.item_count  # all different, and above -1

    @abstractmethod
    def scores(self, prefixes: Prefixes) -> sparse.csr_array:
        """[prefixes, items], above zero for the items that the rule has a reason for."""

    def likeness(self, sources: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The scores for a session of that one click."""
        first, nobody, clicks = (
            np.arange(len(sources)),
            np.full(len(sources), NONE),
            sources.clip(min=0).astype(np.int32),
        )
        prefixes = Prefixes(clicks, first, first + 1, nobody, nobody, np.zeros(len(sources), np.int8), clicks)
        return self.scores(prefixes)[first[:, None], items].toarray()

    def read(self, prefixes: Prefixes) -> Opinion:
        scores = self.scores(prefixes).astype(float)
        scores.data *= 1 + 1e-7 * self.standing[scores.indices]  # exact ties would count against the rule
        return _Counted(self, scores)


class _Counted(Opinion):
    def __init__(self, rule: Rule, scores: sparse.csr_array) -> None:
        self._rule, self._scores = rule, scores

    def best(self, k: int, allowed: np.ndarray, barred: Bags) -> Lists:
        scores, rule = self._scores, self._rule
        found = _best(
            scores.indptr.astype(np.int64), scores.indices.astype(np.int64), scores.data, barred.offsets,
            barred.items, rule.popular, rule.standing, allowed, k,
        )  # fmt: skip
        return Lists(*found)

    def scores(self, items: np.ndarray) -> np.ndarray:
        counted = self._scores[np.arange(len(items))[:, None], items].toarray()
        return np.where(counted > 0, counted, self._rule.standing[items])


@numba.njit(cache=True)
def _best(
    offsets: np.ndarray,
    scored: np.ndarray,
    values: np.ndarray,
    barred_offsets: np.ndarray,
    barred: np.ndarray,
    popular: np.ndarray,
    standing: np.ndarray,
    allowed: np.ndarray,
    k: int,
) -> tuple[np.ndarray, np.ndarray]:
    items, scores = np.full((len(offsets) - 1, k), UNKNOWN), np.full((len(offsets) - 1, k), -np.inf)
    closed_for, places = np.full(len(allowed), NONE), np.empty(k, np.int32)
    for row in range(len(items)):
        for item in barred[barred_offsets[row] : barred_offsets[row + 1]]:
            if item != UNKNOWN:
                closed_for[item] = row
        own, worth = scored[offsets[row] : offsets[row + 1]], values[offsets[row] : offsets[row + 1]].copy()
        for entry, item in enumerate(own):
            if not (worth[entry] > 0 and allowed[item] and closed_for[item] != row):
                worth[entry] = -np.inf
        filled = fill_top(worth, places)
        for rank, place in enumerate(places[:filled]):
            items[row, rank], scores[row, rank], closed_for[own[place]] = own[place], worth[place], row
        for item in popular:
            if filled == k:
                break
            if allowed[item] and closed_for[item] != row:
                items[row, filled], scores[row, filled] = item, standing[item]
                filled += 1
    return items, scores

"""What the methods that only count have in common: from a few scored items to full lists."""

from abc import abstractmethod
from typing import ClassVar

import numba
import numpy as np
from scipy import sparse

from nextpick.core.errors import NextpickError
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.log import NONE, Prefixes
from nextpick.sessions.ranking.lists import Ranker
from nextpick.sessions.state import State

_COUNTS = {"neighbours", "sample", "reach"}


class Rule(Ranker):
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
        self._popular = np.argsort(-state.catalogue.clicks, kind="stable")
        self._standing = np.argsort(self._popular) / -self.item_count  # all different, and above -1

    @abstractmethod
    def scores(self, prefixes: Prefixes) -> sparse.csr_array:
        """[prefixes, items], above zero for the items that the rule has a reason for."""

    def similarities(self, item: int) -> np.ndarray:
        start, nobody = np.zeros(1, np.int64), np.full(1, NONE)
        return self.scores(Prefixes(np.array([item], np.int32), start, start + 1, nobody, nobody)).toarray()[
            0
        ]

    def _rank_batch(
        self, prefixes: Prefixes, k: int, allowed: np.ndarray, exclude_seen: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        scores, (rows, clicks) = self.scores(prefixes), prefixes.latest_clicks(None if exclude_seen else 0)
        # Exact ties would count against the rule.
        values = scores.data * (1 + 1e-7 * self._standing[scores.indices])
        return _best(
            scores.indptr.astype(np.int64), scores.indices.astype(np.int64), values, rows, clicks,
            self._popular, self._standing, allowed, k,
        )  # fmt: skip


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
    closed_for = np.full(len(allowed), NONE)
    for row in range(len(items)):
        for item in barred[barred_offsets[row] : barred_offsets[row + 1]]:
            closed_for[item] = row
        filled = 0
        for entry in range(offsets[row], offsets[row + 1]):
            item, value = scored[entry], values[entry]
            if value > max(scores[row, -1], 0) and allowed[item] and closed_for[item] != row:
                place = min(filled, k - 1)
                while place and scores[row, place - 1] < value:
                    items[row, place], scores[row, place] = items[row, place - 1], scores[row, place - 1]
                    place -= 1
                items[row, place], scores[row, place] = item, value
                filled, closed_for[item] = min(filled + 1, k), row
        for item in popular:
            if filled == k:
                break
            if allowed[item] and closed_for[item] != row:
                items[row, filled], scores[row, filled] = item, standing[item]
                filled += 1
    return items, scores

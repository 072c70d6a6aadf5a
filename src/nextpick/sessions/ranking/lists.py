"""Ranked lists for sessions, and what every way of ranking shares."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.log import Prefixes
from nextpick.sessions.state import State

_MOST_SESSIONS, _MOST_SCORES = 512, 1 << 24  # in one batch
_POPULARITY_HALF_LIFE = 0.1


class Lists(NamedTuple):
    """Best first. A list that runs out of allowed items ends in UNKNOWN."""

    items: np.ndarray  # [sessions, k]
    scores: np.ndarray  # [sessions, k]
    fallback: np.ndarray  # [sessions] no click was known, so the list holds recently popular items

    @classmethod
    def repeated(cls, scores: np.ndarray, allowed: np.ndarray, sessions: int, k: int) -> "Lists":
        """One fixed ranking for every session."""
        best = np.flatnonzero(allowed)
        best = best[np.argsort(-scores[best], kind="stable")[:k]]
        lists = cls.blank(sessions, k)
        lists.items[:, : len(best)], lists.scores[:, : len(best)] = best, scores[best]
        return lists

    @classmethod
    def blank(cls, sessions: int, k: int) -> "Lists":
        return cls(
            np.full((sessions, k), UNKNOWN),
            np.full((sessions, k), -np.inf),
            np.ones(sessions, bool),
        )


class Ranker(ABC):
    """A model made ready to rank, on the CPU. `recommend` and every metric go through `rank`."""

    _scores_each = 0  # the numbers held for each session of a batch, beyond those of its list

    def __init__(self, state: State) -> None:
        self.state = state
        self._everything = np.ones(len(state.catalogue), bool)

    def rank(
        self, prefixes: Prefixes, k: int, allowed: np.ndarray | None = None, exclude_seen: bool = False
    ) -> Lists:
        allowed = self._everything if allowed is None else allowed
        k, fallback = min(k, len(allowed)), prefixes.known_clicks() == 0
        lists = (
            Lists.repeated(self._recent_shares, allowed, len(prefixes), k)
            if fallback.any()
            else Lists.blank(len(prefixes), k)
        )
        scored = np.flatnonzero(~fallback)
        size = min(max(_MOST_SCORES // (self._scores_each + 64 * k), 4), _MOST_SESSIONS)
        for start in range(0, len(scored), size):
            rows = scored[start : start + size]
            lists.items[rows], lists.scores[rows] = self._rank_batch(prefixes[rows], k, allowed, exclude_seen)
        return lists._replace(fallback=fallback)

    @abstractmethod
    def similarities(self, item: int) -> np.ndarray:
        """How like this item each item is."""

    @abstractmethod
    def _rank_batch(
        self, prefixes: Prefixes, k: int, allowed: np.ndarray, exclude_seen: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Items and scores, each [prefixes, k]. Every prefix has a known click."""

    @cached_property
    def _recent_shares(self) -> np.ndarray:
        recent = self.state.log.recent_clicks(len(self._everything), _POPULARITY_HALF_LIFE)
        return recent / max(recent.sum(), 1)

"""Ranked lists, and the first ranker that every model has: its network, or its counting rule."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.state import State


class Lists(NamedTuple):
    """Best first. A list that runs out of allowed items ends in UNKNOWN."""

    items: np.ndarray  # [sessions, k]
    scores: np.ndarray  # [sessions, k]

    @classmethod
    def blank(cls, sessions: int, k: int) -> "Lists":
        return cls(np.full((sessions, k), UNKNOWN), np.full((sessions, k), -np.inf))


class Opinion(ABC):
    """What a first ranker makes of a batch of prefixes, each of which has a click that it knows."""

    @abstractmethod
    def best(self, k: int, allowed: np.ndarray, barred: Bags) -> Lists:
        """`allowed` is a mask of the items, and `barred` holds those closed to each prefix."""

    @abstractmethod
    def scores(self, items: np.ndarray) -> np.ndarray:
        """Of [prefixes, n] items, where UNKNOWN gets any value."""


class FirstRanker(ABC):
    """A model made ready to rank, on the CPU. `known` is a mask of the items that it can read and score."""

    known: np.ndarray
    scores_each = 0  # the numbers held for each session of a batch, beyond those of its list

    def __init__(self, state: State) -> None:
        self.state = state

    @abstractmethod
    def read(self, prefixes: Prefixes) -> Opinion: ...

    @abstractmethod
    def likeness(self, sources: np.ndarray, items: np.ndarray) -> np.ndarray:
        """How like its row's source each of the [sources, n] items is."""

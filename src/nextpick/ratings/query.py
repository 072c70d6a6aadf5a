"""What every scorer is asked: about which user, and for what list."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

Listed = tuple[np.ndarray, np.ndarray]  # items, best first, and their scores


class UserState(NamedTuple):
    """One user's history, oldest first; the part of it that fitting saw; their profile; and their number."""

    items: np.ndarray
    ratings: np.ndarray
    fitted: tuple[np.ndarray, np.ndarray]
    profile: np.ndarray
    number: int
    times: np.ndarray = np.zeros(0, np.int64)  # of the history


class Request(NamedTuple):
    k: int
    allowed: np.ndarray | None = None
    exclude_seen: bool = True

    def leaves(self, user: UserState, n_items: int) -> np.ndarray:
        """A mask of the items that this user may be offered."""
        allowed = np.ones(n_items, bool) if self.allowed is None else self.allowed.copy()
        allowed[user.items] &= not self.exclude_seen
        return allowed


class Ranker(ABC):
    @abstractmethod
    def rank(self, user: UserState, request: Request) -> Listed: ...

    def rank_all(self, users: list[UserState], request: Request) -> list[Listed]:
        """The same lists as `rank` gives. A scorer may make them faster together."""
        return [self.rank(user, request) for user in users]

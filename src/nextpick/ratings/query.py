"""What every scorer is asked: about which user, and for what list."""

from typing import NamedTuple

import numpy as np


class UserState(NamedTuple):
    """One user's history, oldest first; the part of it that fitting saw; their profile; and their number."""

    items: np.ndarray
    ratings: np.ndarray
    fitted: tuple[np.ndarray, np.ndarray]
    profile: np.ndarray
    number: int


class Request(NamedTuple):
    k: int
    allowed: np.ndarray | None = None
    exclude_seen: bool = True

    def leaves(self, user: UserState, n_items: int) -> np.ndarray:
        """A mask of the items that this user may be offered."""
        allowed = np.ones(n_items, bool) if self.allowed is None else self.allowed.copy()
        allowed[user.items] &= not self.exclude_seen
        return allowed

"""One pass of the network for both the lists with the second stage and the lists without it."""

import numpy as np

from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.lists import FirstRanker, Lists, Opinion


class Shared(FirstRanker):
    """A first ranker that keeps its opinion of the latest batch, for whoever asks about that batch next."""

    def __init__(self, first: FirstRanker) -> None:
        super().__init__(first.state)
        self._first, self.known, self.scores_each = first, first.known, first.scores_each
        self._latest: tuple[Prefixes, Opinion] | None = None

    def read(self, prefixes: Prefixes) -> Opinion:
        if not (self._latest and _are_same(self._latest[0], prefixes)):
            self._latest = prefixes, _Kept(self._first.read(prefixes))
        return self._latest[1]

    def likeness(self, sources: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self._first.likeness(sources, items)


class _Kept(Opinion):
    def __init__(self, opinion: Opinion) -> None:
        self._opinion = opinion
        self._latest: tuple[tuple[np.ndarray, ...], Lists] | None = None

    def best(self, k: int, allowed: np.ndarray, barred: Bags) -> Lists:
        terms = allowed, barred.offsets, barred.items
        kept = self._latest
        if not (kept and kept[1].items.shape[1] >= k and all(map(np.array_equal, kept[0], terms))):
            kept = self._latest = terms, self._opinion.best(k, allowed, barred)
        return Lists(kept[1].items[:, :k], kept[1].scores[:, :k])

    def scores(self, items: np.ndarray) -> np.ndarray:
        return self._opinion.scores(items)


def _are_same(one: Prefixes, other: Prefixes) -> bool:
    return one.items is other.items and all(
        np.array_equal(getattr(one, part), getattr(other, part)) for part in ("first", "stop", "users")
    )

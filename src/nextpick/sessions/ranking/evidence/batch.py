"""A batch of requests, and where its candidates come from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nextpick.core.lazy import lazy
from nextpick.core.top_k import top_k_rows
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.live.observed import Observed
from nextpick.sessions.ranking.bags import Bags, admitted, first_admitted, taken
from nextpick.sessions.ranking.evidence import habits
from nextpick.sessions.ranking.evidence.fresh import Fresh
from nextpick.sessions.ranking.evidence.habits import Histories
from nextpick.sessions.ranking.evidence.links import as_bags, strongest
from nextpick.sessions.ranking.evidence.memory import Memory

_SESSION_ITEMS, _HISTORY_ITEMS, _HISTORY_FADING, _SESSION_FADING = 50, 300, 0.02, 0.3
_FROM_HISTORY, _FROM_LINKS, _FROM_TRENDS, _FROM_TITLES = 100, 50, 40, 20


@dataclass(frozen=True)
class Batch:
    memory: Memory
    observed: Observed
    prefixes: Prefixes
    as_sets: bool
    allowed: np.ndarray  # a mask of the catalogue, and then of the requests' items outside it
    barred: Bags

    @lazy
    def session(self) -> Bags:
        prefixes, fading = self.prefixes, 0.0 if self.as_sets else _SESSION_FADING
        return Bags.of_latest(prefixes.items, prefixes.first, prefixes.stop, _SESSION_ITEMS, fading)

    @lazy
    def histories(self) -> Histories:
        return self.memory.histories_of(self.prefixes, self.observed)

    @lazy
    def history(self) -> Bags:
        return self.histories.latest_items(_HISTORY_ITEMS, _HISTORY_FADING)

    @lazy
    def fresh(self) -> Fresh:
        return Fresh.of(self.observed, self.prefixes, self.histories, self.as_sets, self.memory.has_sales)

    def words_of(self, bags: Bags) -> Bags:
        """The weighted sum of each bag's titles, with unit length."""
        shape = len(self.prefixes), self.memory.item_count
        words = as_bags(sparse.csr_array((bags.weights, bags.items, bags.offsets), shape) @ self.memory.words)
        lengths = np.sqrt(np.bincount(words.owners, words.weights**2)).clip(min=1e-9)
        return words._replace(weights=(words.weights / lengths[words.owners]).astype(np.float32))

    def linked(self, bags: Bags, links: Bags, most: int) -> np.ndarray:
        return strongest(bags, links, most, self.allowed, self.barred).padded()

    def leading(self, order: np.ndarray, most: int) -> np.ndarray:
        """[requests, n] the first `most` items of `order` that are open to each request."""
        return first_admitted(order[None], self.allowed, self.barred, most)


def _rare_own(batch: Batch) -> np.ndarray:
    own = batch.session.padded()
    return np.where(batch.memory.state.has_vector[own], UNKNOWN, own)


def _all_own(batch: Batch) -> np.ndarray:
    prefixes = batch.prefixes
    return Bags.of_latest(prefixes.seen, prefixes.first, prefixes.stop, _SESSION_ITEMS, 0.0).padded()


def _favourites(batch: Batch) -> np.ndarray:
    items = batch.history.padded()
    counts = batch.histories.count(items)
    worth = counts[..., habits.LATE_SESSIONS] + counts[..., habits.SEASON]
    places = top_k_rows(worth, _FROM_HISTORY, admitted(items, batch.allowed, batch.barred))[0]
    return taken(items, places)


# Each gives [requests, n] items, padded with UNKNOWN.
SOURCES: dict[str, Callable[[Batch], np.ndarray]] = {
    "rare_own": _rare_own,
    "own": _all_own,
    "favourites": _favourites,
    "trending": lambda batch: batch.leading(batch.memory.trending, _FROM_TRENDS),
    "selling": lambda batch: batch.leading(batch.memory.selling, _FROM_TRENDS),
    "together": lambda batch: batch.linked(batch.session, batch.memory.links("cosine_baskets"), _FROM_LINKS),
    "ease": lambda batch: batch.linked(batch.session, batch.memory.links("ease_baskets"), _FROM_LINKS),
    "nearby": lambda batch: batch.linked(batch.session, batch.memory.links("cosine_sessions"), _FROM_LINKS),
    "taste": lambda batch: batch.linked(batch.history, batch.memory.links("ease_users"), _FROM_LINKS),
    "followers": lambda batch: batch.fresh.followers(batch.allowed, batch.barred),
    "rising": lambda batch: batch.leading(batch.fresh.rising(batch.allowed), _FROM_TRENDS),
    "titles": lambda batch: batch.linked(
        batch.words_of(batch.session), batch.memory.items_by_word, _FROM_TITLES
    ),
}

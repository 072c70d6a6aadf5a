"""The groups of columns that a plan can name. Stored models depend on their order and meaning.

No count in the plan of the next click is divided by a candidate's popularity. The published benchmarks count
an item's five clicks over the test period too, so there a rare item is sure to be clicked soon, which is true
of no shop.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from nextpick.core.lazy import lazy
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.evidence import actions, habits
from nextpick.sessions.ranking.evidence.batch import Batch
from nextpick.sessions.ranking.evidence.links import link_strengths

TITLE_COLUMNS = 3
_LINK_UNIT = 0.01  # links are counted in these, so that a logarithm bends where it matters
_OWN_LEAD, _CART_LEAD = 12, 6  # the rules' first scores are spaced like log-odds


@dataclass(frozen=True)
class Candidates:
    """[requests, n] items, padded with UNKNOWN, and the first ranker's scores, NaN where it has none."""

    batch: Batch
    items: np.ndarray
    first_scores: np.ndarray
    _strengths: dict[tuple[str, str], tuple] = field(default_factory=dict)

    def evidence(self, groups: Sequence[str]) -> np.ndarray:
        """[requests, n, columns]"""
        return np.concatenate(self.parts(groups), axis=2, dtype=np.float32)

    def parts(self, groups: Sequence[str]) -> list[np.ndarray]:
        parts = (GROUPS[name](self) for name in groups)
        return [part if part.ndim == 3 else part[..., None] for part in parts]

    @lazy
    def inside(self) -> np.ndarray:
        """The items, with UNKNOWN for those outside the catalogue."""
        return np.where(self.items < self.batch.memory.item_count, self.items, UNKNOWN)

    def of_items(self, table: np.ndarray) -> np.ndarray:
        """The candidates' rows of a table, with zeros for those outside the catalogue."""
        rows = table.take(self.inside, axis=0)
        if len(self._outside[0]):
            rows[self._outside] = 0
        return rows

    @lazy
    def _outside(self) -> tuple[np.ndarray, ...]:
        return (self.inside == UNKNOWN).nonzero()

    @lazy
    def is_scored(self) -> np.ndarray:
        return self.first_scores == self.first_scores

    @lazy
    def is_blind(self) -> np.ndarray:
        """[requests, 1] whether the first ranker has no opinion at all."""
        return ~np.logical_or.reduce(self.is_scored, axis=1, keepdims=True)

    @lazy
    def network(self) -> np.ndarray:
        """The first ranker's scores, and just under their lowest for the items that it does not know."""
        lowest = np.where(self.is_blind, 0, np.fmin.reduce(self.first_scores, axis=1, keepdims=True))
        return np.where(self.is_scored, self.first_scores, lowest - 0.01)

    @lazy
    def behind(self) -> np.ndarray:
        """How far each is below the first ranker's best."""
        return self.network - np.maximum.reduce(self.network, axis=1, keepdims=True)

    @lazy
    def steps(self) -> np.ndarray:
        return self.batch.memory.steps(self.batch.prefixes, self.inside)

    @lazy
    def actions(self) -> np.ndarray:
        prefixes = self.batch.prefixes
        return actions.count_actions(prefixes.seen, prefixes.kinds, prefixes.first, prefixes.stop, self.items)

    @lazy
    def habits(self) -> np.ndarray:
        return self.batch.histories.count(self.items)

    @lazy
    def popularity(self) -> np.ndarray:
        """From 0 to 1."""
        return self.of_items(self.batch.memory.shares) / self.batch.memory.largest_share

    def strengths(self, bags: str, links: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`link_strengths` from the batch's `session` or `history`."""
        if (bags, links) not in self._strengths:
            memory = self.batch.memory
            found = link_strengths(
                getattr(self.batch, bags), memory.links(links), self.inside, memory.item_count
            )
            self._strengths[bags, links] = found
        return self._strengths[bags, links]

    def title_likeness(self, bags: Bags) -> np.ndarray:
        memory = self.batch.memory
        return link_strengths(
            self.batch.words_of(bags), memory.items_by_word, self.inside, memory.item_count
        )[0]


def _logs(counts: np.ndarray) -> np.ndarray:
    shifted = counts + 1
    return np.log(shifted, out=shifted)  # several times faster than log1p


def _columns(*columns: np.ndarray) -> np.ndarray:
    """The first is [requests, n], and any other may be [requests, 1]."""
    stacked = np.empty((*columns[0].shape, len(columns)), np.float32)
    for place, column in enumerate(columns):
        stacked[..., place] = column
    return stacked


def _links(bags: str, links: str) -> Callable[[Candidates], np.ndarray]:
    def group(found: Candidates) -> np.ndarray:
        sums, peaks, _ = found.strengths(bags, links)
        sizes = np.maximum(getattr(found.batch, bags).sizes, 1)[:, None]
        return np.arcsinh(_columns(sums, peaks, sums / sizes) / _LINK_UNIT)

    return group


def _standing(found: Candidates) -> np.ndarray:
    memory = found.batch.memory
    trained, is_cold = found.of_items(memory.is_trained), found.of_items(memory.is_cold)
    sizes = np.log1p(found.batch.session.sizes[:, None])
    return _columns(
        found.behind,
        found.is_scored,
        ~found.is_blind,
        trained,
        is_cold | (found.inside == UNKNOWN),
        sizes,
    )


def _titles(found: Candidates) -> np.ndarray:
    batch = found.batch
    last = Bags.of_latest(batch.prefixes.items, batch.prefixes.first, batch.prefixes.stop, 1, 0.0)
    bags = batch.session if batch.as_sets else last, batch.session, batch.history
    return np.sqrt(_columns(*map(found.title_likeness, bags)).clip(min=0))


def _cart_rule(found: Candidates) -> np.ndarray:
    """The session's items that are not carted or bought, newest first."""
    own = found.actions
    return _own_first(
        found, own[..., actions.NEWNESS], own[..., actions.CARTS] + own[..., actions.PURCHASES] > 0
    )


def _purchase_rule(found: Candidates) -> np.ndarray:
    """The session's items that are not bought, newest first, with those in the cart leading."""
    own = found.actions
    is_open = own[..., actions.IS_OPEN] > 0
    newness = np.where(is_open, own[..., actions.OPEN_NEWNESS], own[..., actions.NEWNESS])
    return _own_first(found, newness, (own[..., actions.PURCHASES] > 0) & ~is_open) + _CART_LEAD * is_open


def _own_first(found: Candidates, newness: np.ndarray, is_done: np.ndarray) -> np.ndarray:
    others = found.behind.clip(min=-4) / 2 + found.popularity / 100
    own = _OWN_LEAD / 2 + np.log(newness.clip(min=1 / actions.EVENTS_READ))
    return np.where(is_done, others - 3, np.where(newness > 0, own, others))


def _home_rule(found: Candidates) -> np.ndarray:
    """The user's own most frequent items, and then the most popular."""
    return np.log(found.habits[..., habits.SESSIONS] + 0.02 + 0.2 * found.popularity)


def _links_rule(bags: str, over: str) -> Callable[[Candidates], np.ndarray]:
    """EASE. The cosine orders the items that are too rare for it, and popularity the rest."""

    def rule(found: Candidates) -> np.ndarray:
        ease, cosine = (found.strengths(bags, f"{method}_{over}")[0] for method in ("ease", "cosine"))
        return np.log(ease.clip(min=0) + 0.03 * cosine + 0.002 * found.popularity + 0.002)

    return rule


GROUPS: dict[str, Callable[[Candidates], np.ndarray]] = {
    # First scores. Alone, each is the rule of a job.
    "network": lambda found: found.network,
    "cart_rule": _cart_rule,
    "purchase_rule": _purchase_rule,
    "home_rule": _home_rule,
    "taste_rule": _links_rule("history", "users"),
    "basket_rule": _links_rule("session", "baskets"),
    # The rest
    "trends": lambda found: found.of_items(found.batch.memory.trends),
    "demand": lambda found: found.of_items(found.batch.memory.demand),
    "sales": lambda found: found.of_items(found.batch.memory.sales),
    "standing": _standing,
    "steps": lambda found: _logs(found.steps),
    "actions": lambda found: _logs(found.actions),
    "habits": lambda found: _logs(found.habits),
    "titles": _titles,
    "together": _links("session", "cosine_baskets"),
    "ease": _links("session", "ease_baskets"),
    "nearby": _links("session", "cosine_sessions"),
    "taste": _links("history", "ease_users"),
    "kindred": _links("history", "cosine_users"),
    "refills": _links("history", "cosine_baskets"),
}

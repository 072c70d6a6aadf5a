"""The indexes over a model's remembered events. Each is built when a list first needs it."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from nextpick.sessions.data.kinds import CART, CLICK, PURCHASE, UNDO
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.live import LIVE_EVENTS
from nextpick.sessions.live.observed import Observed
from nextpick.sessions.live.trail import HALF_LIVES
from nextpick.sessions.network.kernels.common import F32
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.evidence.habits import Histories
from nextpick.sessions.ranking.evidence.links import as_bags, cosine_links, ease_links, memberships
from nextpick.sessions.ranking.evidence.step_columns import COLUMNS
from nextpick.sessions.ranking.evidence.step_counts import count_steps, index_clicks
from nextpick.sessions.ranking.scratch import scratch
from nextpick.sessions.state import State

# A half-life is the share of the log that must follow an event for it to count half.
_TREND_HALF_LIVES, _DEMAND_HALF_LIVES, _TRENDING_HALF_LIFE = (0.004, 0.02, 0.15), (0.01, 0.04, 0.15, 1), 0.1
_SALES_HALF_LIVES = (0.03, 0.3)
_PRIOR_CLICKS = 20  # an item's rates start at the catalogue's, as if from this many clicks
_USUAL_EVENTS = 100_000  # demand is scaled to a log of this size, so that it means the same as a log grows


class Memory:
    def __init__(self, state: State) -> None:
        self.state, self.item_count = state, len(state.catalogue)
        self.link_tables = dict(state.links)
        self._holders: dict[str, sparse.csr_array] = {}
        self._links: dict[str, Bags] = {}

    @cached_property
    def histories(self) -> Histories:
        state = self.state
        return Histories.of(state.archive.then(state.log), len(state.users), self.item_count, self._end)

    def histories_of(self, prefixes: Prefixes, observed: Observed) -> Histories:
        """One for each request: its user's trained sessions, and then their other observed ones."""
        trained = self.histories[prefixes.users]
        if prefixes.visitors is None or not len(later := observed.earlier_sessions(prefixes)):
            return trained
        log = trained.as_log().then(later)
        if (later.kinds == UNDO).any():
            stands, left = log.standing()
            log = replace(log, quantities=left).only(stands)
            log = log.take(np.flatnonzero(np.diff(log.starts)))
        return Histories.of(log, len(prefixes), self.item_count, self._end)[:-1]

    @cached_property
    def _end(self) -> int:
        return int(max(self.state.archive.times.max(initial=0), self.state.log.times.max(initial=0)))

    @cached_property
    def heat(self) -> np.ndarray:
        """[items, half-lives] the fading counts at the end of the log, which observed events carry on."""
        log = self.state.log
        latest = slice(max(len(log.items) - LIVE_EVENTS, 0), None)
        items = log.items[latest][np.argsort(log.times[latest], kind="stable")][::-1]
        ages = np.arange(len(items))
        counts = [np.bincount(items, 0.5 ** (ages / life), self.item_count) for life in HALF_LIVES]
        return np.stack(counts, axis=1).astype(F32)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each item's share of recent events."""
        recent = self.state.log.recent_clicks(self.item_count, _TRENDING_HALF_LIFE)
        return recent / max(recent.sum(), 1)

    @cached_property
    def largest_share(self) -> float:
        return max(self.shares.max(initial=0), 1e-9)

    @cached_property
    def is_trained(self) -> np.ndarray:
        return self.state.clicks > 0

    @cached_property
    def trending(self) -> np.ndarray:
        """All items, by their recent events."""
        return np.argsort(-self.shares, kind="stable")

    @cached_property
    def is_cold(self) -> np.ndarray:
        """The items that are known only from the item table."""
        return (self.state.clicks == 0) & (np.bincount(self.state.log.items, minlength=self.item_count) == 0)

    @cached_property
    def trends(self) -> np.ndarray:
        log = self.state.click_log
        return np.log1p(
            np.stack([log.recent_clicks(self.item_count, life) for life in _TREND_HALF_LIVES], axis=1)
        )

    @cached_property
    def demand(self) -> np.ndarray:
        """[items, 7]: events at four half-lives, and the rates of carts, purchases and users' returns."""
        log, count = self.state.log, self.item_count
        recent = [
            log.recent_clicks(count, life) * _USUAL_EVENTS / max(len(log.items), 1)
            for life in _DEMAND_HALF_LIVES
        ]
        events, rates = np.bincount(log.items, minlength=count), []
        for kind in (CART, PURCHASE):
            usual = ((log.kinds == kind).sum() + 1) / (len(log.items) + 1)
            rates.append((np.bincount(log.items, log.kinds == kind, count) / usual + 5) / (events + 5))
        return np.log1p(np.stack([*recent, *rates, 10 * self.histories.return_rates()], axis=1), dtype=F32)

    @cached_property
    def sales(self) -> np.ndarray:
        """[items, 4]: carts and purchases at two half-lives, then those made with no click before."""
        log = self.state.log
        opens = (
            ~pd.Series(log.session_of_click.astype(np.int64) * self.item_count + log.items)
            .duplicated()
            .to_numpy()
        )
        parts = log.only(self.baskets), log.only(self.baskets & opens)
        return np.log1p(
            np.stack(
                [part.recent_clicks(self.item_count, life) for part in parts for life in _SALES_HALF_LIVES],
                axis=1,
            )
        )

    @cached_property
    def selling(self) -> np.ndarray:
        """All items, by their recent carts and purchases."""
        return np.argsort(-self.sales.sum(axis=1), kind="stable")

    @cached_property
    def baskets(self) -> np.ndarray:
        """The events that count as bought together: carts and purchases, or all in a log that has none."""
        bought = self.state.log.kinds != CLICK
        return bought if bought.any() else ~bought

    @cached_property
    def has_sales(self) -> bool:
        return bool((self.state.log.kinds != CLICK).any())

    def links(self, name: str) -> Bags:
        """`name` is a method, cosine or ease, and what it is over: baskets, sessions or users."""
        if name not in self._links:
            if name not in self.link_tables:
                method, over = name.split("_")
                count = {"cosine": cosine_links, "ease": ease_links}[method]
                self.link_tables[name] = count(self._sets(over))
            self._links[name] = as_bags(self.link_tables[name])
        return self._links[name]

    def shared_sets(self, over: str, items: np.ndarray, others: np.ndarray) -> np.ndarray:
        """How many baskets, sessions or users hold both an item and the other in its place."""
        if over not in self._holders:
            self._holders[over] = self._sets(over).T.tocsr()
        holders = self._holders[over]
        return holders[items.ravel()].multiply(holders[others.ravel()]).sum(axis=1).reshape(items.shape)

    @cached_property
    def words(self) -> sparse.csr_array:
        """[items, words] TF-IDF weights."""
        titles = self.state.titles
        items, places = np.nonzero(titles.words)
        shape = self.item_count, len(titles.vocabulary) + 1
        return sparse.csr_array((titles.weights[items, places], (items, titles.words[items, places])), shape)

    @cached_property
    def items_by_word(self) -> Bags:
        return as_bags(self.words.T.tocsr())

    def steps(self, prefixes: Prefixes, candidates: np.ndarray) -> np.ndarray:
        """[sessions, candidates, columns]: the counts that `step_columns` lists."""
        log = self.state.click_log
        known = log.items, log.starts, log.session_of_click, log.earlier, *self._click_index
        counts = np.zeros((len(candidates), 1 + candidates.shape[1], COLUMNS), F32)
        spare = scratch(self.item_count), scratch(self.item_count, F32), scratch(len(log), F32, "sessions")
        count_steps(
            prefixes.items,
            prefixes.first,
            prefixes.stop,
            prefixes.earlier,
            candidates,
            *known,
            *spare,
            counts,
        )
        return counts[:, 1:]

    @cached_property
    def _click_index(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        log = self.state.click_log
        occurrences, offsets, again = index_clicks(log.items, log.session_of_click, self.item_count)
        clicks, usual = np.diff(offsets)[:, None], again.sum(axis=0) / max(len(log.items), 1)
        return occurrences, offsets, ((again + _PRIOR_CLICKS * usual) / (clicks + _PRIOR_CLICKS)).astype(F32)

    def _sets(self, over: str) -> sparse.csr_array:
        if over == "users":
            return memberships(self.histories.owners, self.histories.log.items, self.item_count)
        log = self.state.log.only(self.baskets) if over == "baskets" else self.state.log
        return memberships(log.session_of_click, log.items, self.item_count)

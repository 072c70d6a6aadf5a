"""Each job's examples in a period that the model has not learned. They fit its ranker, and they test it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.kinds import CLICK, PURCHASE
from nextpick.sessions.data.log import SessionLog, session_starts
from nextpick.sessions.data.prefixes import Prefixes, spread_ranges
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.evidence.memory import Memory
from nextpick.sessions.ranking.jobs import GOALS, HOME_JOBS

_LARGEST_BASKET = 30


@dataclass(frozen=True)
class Examples:
    """The right answers to example n are the rows `answers[first[n]:stop[n]]` of the period."""

    prefixes: Prefixes
    sessions: np.ndarray
    answers: np.ndarray
    first: np.ndarray
    stop: np.ndarray
    items: np.ndarray  # each row's item, numbered as in `prefixes.seen`

    def __len__(self) -> int:
        return len(self.prefixes)

    def __getitem__(self, chosen: slice | np.ndarray) -> Self:
        rows = {name: getattr(self, name)[chosen] for name in ("prefixes", "sessions", "first", "stop")}
        return replace(self, **rows)

    @property
    def units(self) -> np.ndarray:
        """What an interval resamples: the user where a list is made for them alone, and else the session."""
        prefixes = self.prefixes
        return np.where(
            (prefixes.stop == prefixes.first) & (prefixes.users != UNKNOWN),
            -1 - prefixes.users,
            self.sessions,
        )

    def targets(self) -> tuple[Bags, np.ndarray]:
        """Each example's right items, and the row of each."""
        rows = Bags.of_ranges(self.answers, self.first, self.stop)
        return rows._replace(items=self.items[rows.items]), rows.items

    def places(self, listed: np.ndarray) -> np.ndarray:
        """For each of `targets`, its place in its example's row of `listed`, or UNKNOWN."""
        targets = self.targets()[0]
        matches = listed[targets.owners] == targets.items[:, None]
        return np.where(matches.any(axis=1), matches.argmax(axis=1), UNKNOWN)


class Holdout:
    """A period in a model's numbers. What is undone within the period is never a right answer."""

    def __init__(self, memory: Memory, events: pd.DataFrame) -> None:
        state = memory.state
        self._memory, self._prefixes = memory, partial(state.unseen_prefixes, events)
        self._later = later = SessionLog.encode(events, state.catalogue.ids, state.users)
        self._whole = self._prefixes(later.starts[:0], later.starts[:0])
        self._items = self._whole.seen[: len(later.items)]
        self._stands = replace(later, items=self._items).standing()[0]
        self._is_target = events["target"].to_numpy() if "target" in events else np.ones(len(events), bool)

    def examples(self, job: str, rng: np.random.Generator, for_fitting: bool = False) -> Examples:
        if job == "basket":
            return self._baskets(rng, for_fitting)
        return self._visits(job == "home_new", for_fitting) if job in HOME_JOBS else self._steps(job)

    def _steps(self, job: str) -> Examples:
        """An event, from those before it. Purchases come in runs, of which only the first is news."""
        later = self._later
        first = later.starts[later.session_of_click]
        wanted = (
            self._stands & self._is_target & (later.kinds == GOALS.get(job, self._memory.state.main_kind))
        )
        wanted &= np.arange(len(first)) > first
        if job == "purchase":
            wanted[1:] &= later.kinds[:-1] != PURCHASE
        if job == "new":
            wanted &= self._first_uses(np.arange(len(first)))
        rows = np.flatnonzero(wanted)
        turns = np.arange(len(rows))
        return Examples(
            self._prefixes(first[rows], rows),
            later.session_of_click[rows],
            rows,
            turns,
            turns + 1,
            self._items,
        )

    def _visits(self, only_new: bool, every_visit: bool) -> Examples:
        """The items of a known user's first later session, from their history alone."""
        later, histories = self._later, self._memory.histories
        rows = np.flatnonzero(
            self._stands & (histories.stop > histories.first)[later.users[later.session_of_click]]
        )
        rows = rows[self._first_uses(rows)]
        sessions = np.unique(later.session_of_click[rows])
        if not every_visit:
            sessions = np.sort(sessions[np.unique(later.users[sessions], return_index=True)[1]])
        if only_new:
            owners, size = (
                later.users[later.session_of_click[rows]].astype(np.int64),
                self._items.max(initial=0) + 1 + self._memory.item_count,
            )
            rows = rows[
                ~np.isin(
                    owners * size + self._items[rows],
                    histories.owners.astype(np.int64) * size + histories.log.items,
                )
            ]
        first, stop = (
            np.searchsorted(later.session_of_click[rows], sessions, side) for side in ("left", "right")
        )
        users, starts = later.users[sessions], later.starts[sessions]
        prefixes = replace(
            self._whole,
            first=starts,
            stop=starts,
            users=users,
            earlier=self._memory.state.latest_sessions[users],
        )
        return Examples(prefixes, sessions, rows, first, stop, self._items)

    def _baskets(self, rng: np.random.Generator, for_fitting: bool) -> Examples:
        """One hidden item of a basket of 3 to 30, from the others. To fit on, any part from any other."""
        later = self._later
        rows = np.flatnonzero(self._stands & (later.kinds != CLICK))
        rows = rows[self._first_uses(rows)]
        starts = session_starts(later.session_of_click[rows])
        sizes = np.diff(starts)
        baskets = (
            np.repeat(np.flatnonzero(sizes > 1), 6)
            if for_fitting
            else np.flatnonzero((sizes > 2) & (sizes <= _LARGEST_BASKET))
        )
        offsets, places = spread_ranges(starts[baskets], starts[baskets + 1])
        rows = rows[
            places[np.argsort(np.repeat(np.arange(len(baskets)), sizes[baskets]) + rng.random(len(places)))]
        ]
        first, stop = offsets[:-1], offsets[1:]
        cut = stop - 1
        if for_fitting:
            most = (sizes[baskets] - 1).clip(max=_LARGEST_BASKET)
            cut = first + np.ceil(most * np.minimum(rng.uniform(1e-9, 1.5, len(most)), 1)).astype(np.int64)
            stop = np.minimum(stop, cut + 4)
        sessions = later.session_of_click[rows[first]]
        users = later.users[sessions]
        prefixes = Prefixes(
            later.items[rows],
            first,
            cut,
            users,
            self._memory.state.latest_sessions[users],
            later.kinds[rows],
            self._items[rows],
        )
        return Examples(prefixes, sessions, rows, cut, stop, self._items)

    def _first_uses(self, rows: np.ndarray) -> np.ndarray:
        """Which of these rows are the first among them with their session and item."""
        return (
            ~pd.DataFrame({"session": self._later.session_of_click[rows], "item": self._items[rows]})
            .duplicated()
            .to_numpy()
        )

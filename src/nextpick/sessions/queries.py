"""A caller's sessions, users and events in a model's numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, Self

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.core.requests import id_list
from nextpick.core.vocabulary import UNKNOWN, Vocabulary, as_id
from nextpick.sessions.data.kinds import CART, CLICK, KINDS, UNDO
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.live.observed import Observed
from nextpick.sessions.ranking.jobs import GOALS
from nextpick.sessions.state import State

IdLists = Iterable[Iterable[Any]]


class Numbering:
    """Items as numbers: the catalogue's, then the observed strangers, and then the request's `own`."""

    def __init__(self, observed: Observed) -> None:
        self.observed, self.own = observed, Vocabulary()

    @property
    def outside(self) -> int:
        """How many of them the item table says nothing of."""
        return len(self.observed.strangers) + len(self.own)

    def codes(self, ids: list[Any]) -> np.ndarray:
        """Only a missing value is UNKNOWN."""
        observed = self.observed
        codes = [UNKNOWN if item is None else observed.item_code(item) for item in ids]
        for place, item in enumerate(ids) if UNKNOWN in codes else ():
            if codes[place] == UNKNOWN and pd.api.types.is_scalar(item) and not pd.isna(item) and as_id(item):
                codes[place] = observed.item_count + self.own.add(item)
        return np.array(codes, np.int32)

    def ids(self, codes: list[int]) -> list[str]:
        listed, known = self.observed.catalogue.ids.ids, self.observed.item_count
        if max(codes, default=0) < len(listed):
            return [listed[code] for code in codes]
        return [self.observed.item_id(code) if code < known else self.own.ids[code - known] for code in codes]


@dataclass(frozen=True)
class Query:
    prefixes: Prefixes
    numbering: Numbering
    unknown_clicks: np.ndarray

    @classmethod
    def of(
        cls,
        state: State,
        sessions: IdLists,
        users: Iterable[Any] | None,
        events: IdLists | None = None,
        as_sets: bool = False,
    ) -> Self:
        clicks, numbering = id_lists(sessions, "sessions", "Each session"), Numbering(state.observed)
        if (as_sets or state.orders) and events is None:
            clicks = [
                list(dict.fromkeys(as_id(item) for item in session if item is not None)) for session in clicks
            ]
        sizes = [len(session) for session in clicks]
        offsets = np.array([0, *accumulate(sizes)])
        named = [None] * len(clicks) if users is None else id_list(users, "users")
        if len(named) != len(clicks):
            raise NextpickError(
                f"Got {len(clicks)} sessions but {len(named)} users. Use None for an anonymous one."
            )
        owners = state.users.encode(named)
        visitors = (
            state.observed.users.encode(named) if users is not None and len(state.observed.users) else None
        )
        seen = numbering.codes(list(chain.from_iterable(clicks)))
        usual = CART if as_sets and state.main_kind == CLICK else state.main_kind
        kinds = np.full(len(seen), usual, np.int8) if events is None else _kinds(events, sizes)
        if as_sets or state.orders:
            # The same set must give the same list. Undos stay last, after what they undo.
            order = np.lexsort((seen, kinds == UNDO, np.repeat(np.arange(len(sizes)), sizes)))
            seen, kinds = seen[order], kinds[order]
        items, unknown = seen, np.zeros(len(sizes), np.int64)
        if np.count_nonzero(seen.view(np.uint32) >= len(state.catalogue)):  # UNKNOWN is the largest, unsigned
            items = np.where(seen < len(state.catalogue), seen, np.int32(UNKNOWN))
            is_unknown = (seen == UNKNOWN) | (seen >= state.observed.item_count)
            unknown = np.diff(np.append(0, np.cumsum(is_unknown))[offsets])
        prefixes = Prefixes(
            items, offsets[:-1], offsets[1:], owners, state.latest_sessions[owners], kinds, seen, visitors
        )
        return cls(prefixes.after_undos(), numbering, unknown)


def id_lists(values: IdLists, name: str, each: str) -> list[list[Any]]:
    return [id_list(part, each) for part in id_list(values, name)]


def checked_goal(goal: Any) -> str:
    if goal not in ("click", *GOALS):
        raise NextpickError(f'goal must be "click", "cart" or "purchase", got {goal!r}.')
    return goal


def _kinds(events: IdLists, sizes: list[int]) -> np.ndarray:
    lists = id_lists(events, "events", "Each session's events")
    if [len(kinds) for kinds in lists] != sizes:
        raise NextpickError("events must hold one kind for each item of each session.")
    for kind in chain.from_iterable(lists):
        if kind not in KINDS:
            raise NextpickError(f"An event must be one of {', '.join(KINDS)}, got {kind!r}.")
    return np.array([KINDS.index(kind) for kinds in lists for kind in kinds], np.int8)

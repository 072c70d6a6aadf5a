"""A caller's sessions, users and events in a model's numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.core.requests import id_list
from nextpick.core.vocabulary import UNKNOWN, Vocabulary, as_id
from nextpick.sessions.data.kinds import CART, CLICK, KINDS, UNDO
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.ranking.jobs import GOALS
from nextpick.sessions.state import State

IdLists = Iterable[Iterable[Any]]


@dataclass(frozen=True)
class Query:
    """`strangers` are the ids outside the catalogue, numbered on from its end."""

    prefixes: Prefixes
    strangers: Vocabulary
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
        clicks, strangers = id_lists(sessions, "sessions", "Each session"), Vocabulary()
        if (as_sets or state.orders) and events is None:
            clicks = [
                list(dict.fromkeys(as_id(item) for item in session if item is not None)) for session in clicks
            ]
        sizes = [len(session) for session in clicks]
        offsets = np.cumsum([0, *sizes])
        owners = (
            np.full(len(clicks), UNKNOWN, np.int32)
            if users is None
            else state.users.encode(id_list(users, "users"))
        )
        if len(owners) != len(clicks):
            raise NextpickError(
                f"Got {len(clicks)} sessions but {len(owners)} users. Use None for an anonymous one."
            )
        seen = numbered(state.catalogue.ids, strangers, list(chain.from_iterable(clicks)))
        usual = CART if as_sets and state.main_kind == CLICK else state.main_kind
        kinds = np.full(len(seen), usual, np.int8) if events is None else _kinds(events, sizes)
        if as_sets or state.orders:
            # The same set must give the same list. Undos stay last, after what they undo.
            order = np.lexsort((seen, kinds == UNDO, np.repeat(np.arange(len(sizes)), sizes)))
            seen, kinds = seen[order], kinds[order]
        items = np.where(seen < len(state.catalogue), seen, np.int32(UNKNOWN))
        unknown = np.diff(np.append(0, np.cumsum(items == UNKNOWN))[offsets])
        prefixes = Prefixes(
            items, offsets[:-1], offsets[1:], owners, state.latest_sessions[owners], kinds, seen
        )
        return cls(prefixes.after_undos(), strangers, unknown)


def id_lists(values: IdLists, name: str, each: str) -> list[list[Any]]:
    return [id_list(part, each) for part in id_list(values, name)]


def numbered(known: Vocabulary, strangers: Vocabulary, ids: list[Any]) -> np.ndarray:
    """Ids that are not `known` join `strangers`. Only a missing value is UNKNOWN."""
    codes = known.encode(ids)
    for place in np.flatnonzero(codes == UNKNOWN):
        if pd.api.types.is_scalar(ids[place]) and not pd.isna(ids[place]) and as_id(ids[place]):
            codes[place] = len(known) + strangers.add(ids[place])
    return codes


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

"""Removing users from a model, and from the rows that it is about to learn."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from nextpick.core.forgotten import Forgotten
from nextpick.core.vocabulary import UNKNOWN, Vocabulary
from nextpick.sessions.data.ledger import hashed_events, hashed_ids
from nextpick.sessions.data.log import SessionLog
from nextpick.sessions.network.weights import Weights
from nextpick.sessions.state import State


def without_users(state: State, forgotten: Forgotten) -> State:
    """A copy without the ids, vectors and sessions of those whom the model has not forgotten already.

    What they added to the items' vectors and links is mixed with everyone else's, and stays.
    """
    state.observed.forget(forgotten)
    before = state.forgotten.times
    news = Forgotten({name: when for name, when in forgotten.times.items() if when > before.get(name, -1)})
    gone = news.rows(pd.Series(state.users.ids, dtype="str"), _first_times(state) if news else None)
    state = replace(state, forgotten=state.forgotten | news, input_summary=_unquoted(state, news))
    if not gone.any():
        return state
    numbers = np.append(np.where(gone, UNKNOWN, np.cumsum(~gone) - 1), UNKNOWN).astype(np.int32)

    def parted(log: SessionLog) -> tuple[SessionLog, SessionLog]:
        is_theirs = np.append(gone, False)[log.users]
        others = log.take(np.flatnonzero(~is_theirs))
        return replace(others, users=numbers[others.users]), log.take(np.flatnonzero(is_theirs))

    (log, recent), (archive, older) = parted(state.log), parted(state.archive)
    theirs, arrays = older.then(recent), state.weights.arrays()
    items = hashed_ids([state.catalogue.ids.ids[item] for item in theirs.items])
    keys = hashed_events(theirs.times, theirs.names[theirs.session_of_click], items, theirs.kinds)
    return replace(
        state,
        users=Vocabulary(np.array(state.users.ids, object)[~gone]),
        weights=Weights.from_arrays(state.settings, arrays | {"users": arrays["users"][~gone]}),
        log=log,
        archive=archive,
        ledger=state.ledger.without(keys ^ theirs.kinds.astype(np.uint64)),
    )


def _first_times(state: State) -> np.ndarray:
    """Of each user's events. One who has come back since they were forgotten is a new user, and stays."""
    never = np.iinfo(np.int64).max
    first = np.full(len(state.users) + 1, never)  # the last is for sessions with no user
    for log in (state.log, state.archive):
        np.minimum.at(first, log.users[log.session_of_click], log.times)
    return np.where(first == never, 0, first)[:-1]


def _unquoted(state: State, forgotten: Forgotten) -> dict | None:
    """A note on how the log was read may quote one of its lines."""
    if not state.input_summary:
        return None
    notes = [
        note
        for note in state.input_summary.get("notes", [])
        if not any(map(forgotten.covers, re.split(r"""[\s,;|'"]+""", note)))
    ]
    return state.input_summary | {"notes": notes}

"""Removing users from a model."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from nextpick.core.forgotten import Forgotten, digest_of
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
    is_theirs = np.isin(state.pseudonyms[:, 1], np.array(list(map(_start_of, news.times)), np.uint64))
    names = state.pseudonyms[is_theirs, 0]
    if not (gone.any() or len(names)):
        return state
    numbers = np.append(np.where(gone, UNKNOWN, np.cumsum(~gone) - 1), UNKNOWN).astype(np.int32)

    def parted(log: SessionLog) -> tuple[SessionLog, SessionLog]:
        goes = np.append(gone, False)[log.users] | np.isin(log.names, names)
        others = log.take(np.flatnonzero(~goes))
        return replace(others, users=numbers[others.users]), log.take(np.flatnonzero(goes))

    (log, recent), (archive, older) = parted(state.log), parted(state.archive)
    theirs, arrays = older.then(recent), state.weights.arrays()
    items = hashed_ids([state.catalogue.ids.ids[item] for item in theirs.items])
    keys = hashed_events(theirs.times, theirs.names[theirs.session_of_click], items, theirs.kinds)
    return replace(
        state,
        users=Vocabulary(np.array(state.users.ids, object)[~gone]),
        weights=Weights.from_arrays(state.settings, arrays | {"users": arrays["users"][~gone]}),
        log=log,
        pseudonyms=state.pseudonyms[~is_theirs],
        archive=archive,
        ledger=state.ledger.without(keys ^ theirs.kinds.astype(np.uint64)),
    )


def with_pseudonyms(state: State, events: pd.DataFrame) -> np.ndarray:
    """A model that keeps no users must still find the sessions that are named after one, to forget them."""
    if state.settings.personalised or "user" not in events or "name" not in events:
        return state.pseudonyms
    users = np.array(events["user"].dropna().unique().tolist(), object)
    names = hashed_ids(users)
    is_name = np.isin(names, events["name"].to_numpy())
    digests = np.array([_start_of(digest_of(user)) for user in users[is_name]], np.uint64)
    kept = state.pseudonyms[np.isin(state.pseudonyms[:, 0], state.log.names)]
    return np.unique(np.vstack([kept, np.column_stack([names[is_name], digests])]), axis=0)


def _start_of(digest: str) -> int:
    return int(digest[:16], 16)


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

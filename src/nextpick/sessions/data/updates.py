"""Which clicks of a later export a model has still to learn."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from nextpick.core.provenance import Provenance
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.cleaning import (
    LEFT_ALONE,
    arranged,
    filter_items,
    form_sessions,
    microseconds,
    oldest_first,
    require_pairs,
)
from nextpick.sessions.data.log import SessionLog
from nextpick.sessions.settings import SessionRules
from nextpick.sessions.state import State


def new_sessions(
    state: State, clicks: pd.DataFrame, provenance: Provenance, rules: SessionRules
) -> tuple[pd.DataFrame, Provenance]:
    """The clicks that come after what the model has learned, so that exports may overlap."""
    sessions, provenance = form_sessions(clicks, provenance, rules)
    if "time" in sessions and len(state.log):
        numbers, times, newest = sessions["session"].to_numpy(), microseconds(sessions), state.log.spans.max()
        kept, old, left_alone = filter_items(
            numbers, (times >= newest) & ~_learned_at(newest, state, sessions)
        )
        rule = (
            f"clicks no later than the newest that the model has learned ({pd.Timestamp(newest, unit='us')})"
        )
        provenance, rows = provenance.after({rule: old, LEFT_ALONE: left_alone}), np.flatnonzero(kept)
        rows = rows[oldest_first(numbers[rows], times[rows], rows)]
        sessions = arranged(sessions, rows, numbers[rows])
    require_pairs(len(sessions), provenance, "learn from", "The model is unchanged.")
    return sessions, provenance


def _learned_at(newest: int, state: State, sessions: pd.DataFrame) -> np.ndarray:
    """Where times are whole days, the last day may be half learned: match its sessions by their items."""
    log, later = state.log, SessionLog.encode(sessions, state.catalogue.ids, state.users)

    def ending_then(of: SessionLog) -> Iterator[tuple[int, bytes]]:
        for session in np.flatnonzero(of.spans[:, 1] == newest):
            items = of.items[of.starts[session] : of.starts[session + 1]]
            yield int(session), items[items != UNKNOWN].tobytes()

    unmatched, learned = Counter(items for _, items in ending_then(log)), np.zeros(len(later), bool)
    for session, items in ending_then(later):
        learned[session] = unmatched[items] > 0
        unmatched[items] -= 1
    return learned[later.session_of_click]

"""Which events of a later export a model has still to learn."""

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.core.provenance import Provenance
from nextpick.formats.journals import forgotten_rows
from nextpick.formats.ordering import microseconds
from nextpick.sessions.data.cleaning import (
    arranged,
    require_pairs,
    sessions_of_kind,
    with_trainable,
    without_strays,
)
from nextpick.sessions.data.kinds import CLICK, KINDS
from nextpick.sessions.data.ledger import NO_KEY, keys_of
from nextpick.sessions.settings import SessionRules
from nextpick.sessions.state import State

LEARNED = "events that the model has learned already"
FORGOTTEN = "events of users who asked to be forgotten"


def new_sessions(
    state: State, clicks: pd.DataFrame, provenance: Provenance, rules: SessionRules
) -> tuple[pd.DataFrame, Provenance]:
    """Exports may overlap, and rows may come late. A log without times is all taken as new."""
    had = (state.input_summary or {}).get("columns", {})
    is_overlapping = "key" in clicks and microseconds(clicks).min() < state.ledger.times.max(initial=0)
    if had and is_overlapping and ("session" in had) != ("session" in clicks):
        raise NextpickError(
            "Only one of this log and the model's first has session ids, and their times overlap, "
            "so learned events cannot be recognised. Export the same columns, or only later events."
        )
    if (is_forgotten := forgotten_rows(clicks, state.forgotten)).any():
        clicks, provenance = clicks[~is_forgotten], provenance.after({FORGOTTEN: is_forgotten.sum()})
        require_pairs(len(clicks), provenance, "learn from", "The model is unchanged.")
    has_kinds = "event" in clicks
    if not has_kinds and state.main_kind != CLICK:
        clicks = clicks.assign(event=pd.Categorical.from_codes(np.full(len(clicks), state.main_kind), KINDS))
    sessions, provenance = sessions_of_kind(clicks, provenance, rules, state.orders)
    if "key" in sessions:
        ledger, times = state.ledger, microseconds(sessions)
        # A row of no kind may have been learned as any.
        readings = [sessions] if has_kinds else [sessions.assign(event=kind) for kind in KINDS]
        learned = np.any([ledger.holds(keys_of(reading)) for reading in readings], axis=0)
        unkeyed = (sessions["key"] == NO_KEY).to_numpy() & (times <= ledger.times.max(initial=ledger.horizon))
        too_old = ~learned & ((times <= ledger.horizon) | unkeyed)
        provenance = provenance.after({LEARNED: learned.sum()})
        if too_old.any():
            last = pd.Timestamp(times[too_old].max(), unit="us")
            provenance = provenance.after(
                {f"events too old to tell from learned ones (up to {last})": too_old.sum()}
            )
        rows = np.flatnonzero(~(learned | too_old))
        sessions = arranged(sessions, rows, sessions["session"].to_numpy()[rows])
    require_pairs(len(sessions), provenance, "learn from", "The model is unchanged.")
    return with_trainable(*without_strays(sessions, provenance), state.main_kind)

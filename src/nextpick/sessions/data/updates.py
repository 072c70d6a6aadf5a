"""Which events of a later export a model has still to learn."""

import numpy as np
import pandas as pd

from nextpick.core.provenance import Provenance
from nextpick.formats.ordering import microseconds
from nextpick.sessions.data.cleaning import arranged, require_pairs, sessions_of_kind, with_trainable
from nextpick.sessions.data.ledger import NO_KEY, keys_of
from nextpick.sessions.settings import SessionRules
from nextpick.sessions.state import State

LEARNED = "events that the model has learned already"


def new_sessions(
    state: State, clicks: pd.DataFrame, provenance: Provenance, rules: SessionRules
) -> tuple[pd.DataFrame, Provenance]:
    """Exports may overlap, and rows may come late. A log without times is all taken as new."""
    sessions, provenance = sessions_of_kind(clicks, provenance, rules, state.orders)
    if "key" in sessions:
        ledger, times = state.ledger, microseconds(sessions)
        learned = ledger.holds(keys_of(sessions))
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
    return with_trainable(sessions, provenance, state.main_kind)

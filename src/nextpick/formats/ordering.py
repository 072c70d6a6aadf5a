"""The order of a log's rows within each session, and the sessions of a log that has no session ids."""

import numpy as np
import pandas as pd

USUAL_GAP_MINUTES = 30.0


def microseconds(clicks: pd.DataFrame) -> np.ndarray:
    """Each click's time, or zeros in a log that has none."""
    if "time" not in clicks:
        return np.zeros(len(clicks), np.int64)
    return clicks["time"].to_numpy("datetime64[us]").view(np.int64)


def ordered_sessions(clicks: pd.DataFrame, gap_minutes: float) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers, grouped by session and in click order, and each one's session. File order breaks ties."""
    owners, times = owner_codes(clicks), microseconds(clicks)
    rows = sorted_rows(owners, times, *([clicks["order"].to_numpy()] if "order" in clicks else []))
    opens = np.diff(owners[rows], prepend=-1) != 0
    if "session" not in clicks:
        opens[1:] |= np.diff(times[rows]) > gap_minutes * 60e6
    return rows, np.cumsum(opens, dtype=np.int32) - 1


def owner_codes(clicks: pd.DataFrame) -> np.ndarray:
    """A number for each session id, or each user where there are none. Readers give them in file order."""
    ids = clicks["session" if "session" in clicks else "user"]
    return (ids.cat.codes if isinstance(ids.dtype, pd.CategoricalDtype) else ids).to_numpy(np.int32)


def sorted_rows(*keys: np.ndarray) -> np.ndarray:
    """A stable sort by the first key, then the next. Most logs arrive nearly sorted, and then it is quick."""
    rows = np.argsort(keys[0], kind="stable")
    tied, disordered = np.diff(keys[0][rows]) == 0, np.zeros(max(len(rows) - 1, 0), bool)
    for key in keys[1:]:
        step = np.diff(key[rows])
        disordered |= tied & (step < 0)
        tied &= step == 0
    places = np.flatnonzero(np.isin(keys[0][rows], keys[0][rows[1:][disordered]]))
    rows[places] = rows[places][np.lexsort([key[rows[places]] for key in reversed(keys)])]
    return rows

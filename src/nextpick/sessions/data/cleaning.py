"""From rows of clicks to ordered sessions.

A table of sessions has one row for each click. `session` counts from 0, oldest first; `item`, and any
`user` and `time`, are as read; SR-GNN's pickles add `test` and `target`.
"""

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.core.provenance import Provenance
from nextpick.formats.ordering import microseconds, ordered_sessions, owner_codes, sorted_rows
from nextpick.sessions.data.log import session_starts
from nextpick.sessions.settings import Protocol, SessionRules

ONE_CLICK = "sessions of one click"
LEFT_ALONE = "sessions left with one click"
_KEPT_COLUMNS = ["item", "user", "time", "test", "target"]


def is_presplit(clicks: pd.DataFrame) -> bool:
    return "test" in clicks


def form_sessions(
    clicks: pd.DataFrame, provenance: Provenance, rules: SessionRules, protocol: Protocol = "default"
) -> tuple[pd.DataFrame, Provenance]:
    """Group and order the clicks, and drop the sessions that hold no pair."""
    if is_presplit(clicks):
        rows = np.arange(len(clicks))
        return arranged(clicks, rows, owner_codes(clicks)), provenance.after(
            {}, "Already cleaned and split: no filter applies."
        )
    if "event" in clicks:
        learned = clicks["event"] == ("click" if (clicks["event"] == "click").any() else "purchase")
        clicks, provenance = clicks[learned], provenance.after({"events of other types": (~learned).sum()})
    if protocol != "default":
        return _form_published(clicks, provenance, rules, protocol)
    rows, sessions = ordered_sessions(clicks, rules.gap_minutes)
    if "session" not in clicks:
        cut = f"cut after {rules.gap_minutes:g} idle minutes" if "time" in clicks else "taken as one session"
        provenance = provenance.after({}, f"There are no session ids, so each user's clicks were {cut}.")
    starts = session_starts(sessions)
    lengths = np.diff(starts)
    alone = np.repeat(lengths == 1, lengths)
    excess = np.repeat(starts[1:], lengths) - np.arange(len(rows)) > rules.max_session_clicks
    long_rule = f"clicks before a session's latest {rules.max_session_clicks:,}"
    provenance = provenance.after(
        {ONE_CLICK: alone.sum()} | ({long_rule: excess.sum()} if excess.any() else {})
    )
    kept = ~(alone | excess)
    rows, sessions = rows[kept], sessions[kept]
    require_pairs(len(rows), provenance, "learn from", "Check that columns.session names the session.")
    order = oldest_first(sessions, microseconds(clicks)[rows], rows)
    return arranged(clicks, rows[order], sessions[order]), provenance


def oldest_first(sessions: np.ndarray, times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The order that sorts whole sessions by their first click's time, then by its row."""
    starts = session_starts(sessions)
    by_age = np.lexsort((rows[starts[:-1]], times[starts[:-1]]))
    lengths = np.diff(starts)[by_age]
    return np.repeat(starts[by_age] - (np.cumsum(lengths) - lengths), lengths) + np.arange(len(sessions))


def arranged(clicks: pd.DataFrame, rows: np.ndarray, sessions: np.ndarray) -> pd.DataFrame:
    """These rows as a table of sessions, numbered afresh."""
    table = clicks[[name for name in _KEPT_COLUMNS if name in clicks]].reset_index(drop=True).take(rows)
    table.insert(0, "session", np.cumsum(np.diff(sessions, prepend=-1) != 0, dtype=np.int32) - 1)
    return table.reset_index(drop=True)


def filter_items(sessions: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, int, int]:
    """Keep the wanted clicks, then the sessions that still hold a pair. Also how many each step drops."""
    kept = wanted & (np.bincount(sessions, wanted)[sessions] > 1)
    return kept, int((~wanted).sum()), int(wanted.sum() - kept.sum())


def item_codes(clicks: pd.DataFrame) -> np.ndarray:
    return clicks["item"].cat.codes.to_numpy()


def require_pairs(left: int, provenance: Provenance, purpose: str, advice: str) -> None:
    if left == 0:
        rules = "; ".join(f"{rule}: {count:,}" for rule, count in provenance.removed.items() if count)
        raise NextpickError(
            f"Nothing is left to {purpose}. Of {provenance.rows:,} clicks, these were removed: "
            f"{rules or 'none'}. {advice}"
        )


def _form_published(
    clicks: pd.DataFrame, provenance: Provenance, rules: SessionRules, protocol: Protocol
) -> tuple[pd.DataFrame, Provenance]:
    """The steps of SR-GNN's preprocessing, which every published figure uses."""
    needed = ["session", "time", *(["order"] if protocol == "diginetica" else [])]
    for name in set(needed) - set(clicks):
        raise NextpickError(f"protocol={protocol} needs a {name} column. Name it with columns.{name}.")
    owners = owner_codes(clicks)
    last_row = np.zeros(owners.max() + 1, np.int64)
    np.maximum.at(last_row, owners, np.arange(len(owners)))
    dates = clicks["time"].dt.floor("D" if protocol == "diginetica" else "s").to_numpy()[last_row]
    # The published benchmarks are anonymous, though Diginetica's file names some users.
    clicks = pd.DataFrame(
        {
            "item": clicks["item"],
            "time": dates[owners],
            **({"order": clicks["order"]} if "order" in needed else {}),
        }
    )
    rows = sorted_rows(owners, *([clicks["order"].to_numpy()] if "order" in clicks else []))
    rows = rows[np.bincount(owners)[owners[rows]] > 1]
    items = item_codes(clicks)[rows]
    kept, rare, left_alone = filter_items(owners[rows], np.bincount(items)[items] >= rules.min_item_clicks)
    rare_rule = f"items with under {rules.min_item_clicks} clicks in the whole log"
    provenance = provenance.after(
        {ONE_CLICK: len(clicks) - len(rows), rare_rule: rare, LEFT_ALONE: left_alone}
    )
    rows = rows[kept]
    require_pairs(len(rows), provenance, "learn from", "Lower sessions.min_item_clicks.")
    rows = rows[oldest_first(owners[rows], microseconds(clicks)[rows], owners[rows])]
    return arranged(clicks, rows, owners[rows]), provenance

"""From rows of events to ordered sessions.

A table of sessions has one row for each event. `session` counts from 0, oldest first. `item`, and any `user`,
`time`, `event`, `price` and `quantity`, are as read. `trainable` marks the rows that the network learns
from, `in_order` is there if the sessions are orders, and SR-GNN's pickles add `test` and `target`.
"""

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.core.provenance import Provenance
from nextpick.core.strays import settled_times
from nextpick.formats.ordering import microseconds, ordered_sessions, owner_codes, sorted_rows
from nextpick.sessions.data.histories import form_histories
from nextpick.sessions.data.kinds import CLICK, kinds_of, main_kind_of
from nextpick.sessions.data.log import session_starts
from nextpick.sessions.data.orders import as_sets, holds_orders
from nextpick.sessions.settings import Protocol, SessionRules

ONE_CLICK = "sessions of one click"
LEFT_ALONE = "sessions left with one click"
_KEPT_COLUMNS = [
    "item",
    "user",
    "time",
    "event",
    "price",
    "quantity",
    "key",
    "name",
    "in_order",
    "trainable",
    "test",
    "target",
]


def is_presplit(clicks: pd.DataFrame) -> bool:
    return "test" in clicks


def form_sessions(
    clicks: pd.DataFrame, provenance: Provenance, rules: SessionRules, protocol: Protocol = "default"
) -> tuple[pd.DataFrame, Provenance]:
    """Group and order the events, and mark those that the network can learn from."""
    if is_presplit(clicks):
        if protocol == "last_item":
            raise NextpickError("These files are already split, so leave out protocol=last_item.")
        rows = np.arange(len(clicks))
        return arranged(clicks, rows, owner_codes(clicks)), provenance.after(
            {}, "Already cleaned and split: no filter applies."
        )
    if protocol == "last_item":
        table, provenance = form_histories(clicks, provenance)
        require_pairs(len(table), provenance, "learn from", "Check that columns.user names the user.")
        return table, provenance
    if protocol != "default":
        if not (is_click := kinds_of(clicks) == CLICK).all():
            clicks, provenance = (
                clicks[is_click],
                provenance.after({"events of other types": (~is_click).sum()}),
            )
        return _form_published(clicks, provenance, rules, protocol)
    table, provenance = without_strays(*sessions_of_kind(clicks, provenance, rules, rules.orders))
    table, noted = with_trainable(table, provenance, main_kind_of(kinds_of(table)))
    if not table["trainable"].any():
        advice = "Check that columns.session names the session."
        require_pairs(0, provenance.after({ONE_CLICK: len(table)}), "learn from", advice)
    return table, noted


def sessions_of_kind(
    clicks: pd.DataFrame, provenance: Provenance, rules: SessionRules, orders: bool | None
) -> tuple[pd.DataFrame, Provenance]:
    """The table of sessions, as sets if `orders` is true, or if it is None and they look like orders."""
    rows, sessions = ordered_sessions(clicks, rules.gap_minutes)
    if "session" not in clicks:
        cut = f"cut after {rules.gap_minutes:g} idle minutes" if "time" in clicks else "taken as one session"
        provenance = provenance.after({}, f"There are no session ids, so each user's clicks were {cut}.")
    orders = holds_orders(clicks, rows, sessions) if orders is None else orders
    starts = session_starts(sessions)
    excess = np.repeat(starts[1:], np.diff(starts)) - np.arange(len(rows)) > rules.max_session_clicks
    if excess.any():
        provenance = provenance.after(
            {f"clicks before a session's latest {rules.max_session_clicks:,}": excess.sum()}
        )
        rows, sessions = rows[~excess], sessions[~excess]
    order = oldest_first(sessions, microseconds(clicks)[rows], rows)
    table = arranged(clicks, rows[order], sessions[order])
    if orders:
        lines, table = len(table), as_sets(table).assign(in_order=True)
        note = "Sessions were taken as orders, whose lines are sets. sessions.orders=false keeps their order."
        provenance = provenance.after({"further lines of an order's item, merged": lines - len(table)}, note)
    return table, provenance


def without_strays(table: pd.DataFrame, provenance: Provenance) -> tuple[pd.DataFrame, Provenance]:
    """Strays keep their rows, and their places at the end of a session or of the log."""
    written = microseconds(table)
    times = settled_times(table["session"].to_numpy(), written)
    if not (strays := int((times != written).sum())):
        return table, provenance
    table = table.assign(time=times.view("datetime64[us]"))
    note = f"{strays:,} events are dated after the log's end ({table['time'].max()}), and were moved back."
    return table, provenance.after({}, note)


def with_trainable(
    table: pd.DataFrame, provenance: Provenance, main_kind: int
) -> tuple[pd.DataFrame, Provenance]:
    usable, _, alone = filter_items(table["session"].to_numpy(), kinds_of(table) == main_kind)
    return table.assign(trainable=usable), noting_untrained(provenance, {ONE_CLICK: alone})


def noting_untrained(provenance: Provenance, counts: dict[str, int]) -> Provenance:
    notes = [
        f"Counted for trends and histories, but not trained on: {count:,} clicks ({rule})."
        for rule, count in counts.items()
        if count
    ]
    return provenance.after({}, *notes)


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

"""`protocol=last_item`: each user's whole history is one session, and its last item is the test.

Every period holds every history from its start, and `target` marks the items that are the period's own.
"""

import numpy as np
import pandas as pd

from nextpick.core.provenance import Provenance
from nextpick.formats.ordering import microseconds, sorted_rows
from nextpick.sessions.data.kinds import kinds_of, main_kind_of
from nextpick.sessions.data.log import session_starts


def holds_histories(events: pd.DataFrame) -> bool:
    return "in_history" in events


def own_events(period: pd.DataFrame) -> pd.DataFrame:
    """Without the earlier items of each history, which belong to earlier periods."""
    return period[period["target"]] if holds_histories(period) else period


def form_histories(events: pd.DataFrame, provenance: Provenance) -> tuple[pd.DataFrame, Provenance]:
    """With neither users nor times, so that a model knows a person only by their items."""
    ids, kinds = events["user" if "user" in events else "session"], kinds_of(events)
    is_main = kinds == main_kind_of(kinds)
    rows = np.flatnonzero(is_main & ids.notna())
    # Benchmark files are often sorted by id, which must not pass for an order in time.
    owners = pd.factorize(pd.util.hash_pandas_object(ids.take(rows), index=False), sort=True)[0]
    keys = [microseconds(events), *([events["order"].to_numpy()] if "order" in events else [])]
    order = sorted_rows(owners, *(key[rows] for key in keys))
    order = order[np.bincount(owners)[owners[order]] > 1]
    removed = {
        "events of other types": len(events) - is_main.sum(),
        "events with no user": is_main.sum() - len(rows),
        "histories of one item": len(rows) - len(order),
    }
    table = pd.DataFrame(
        {
            "session": pd.factorize(owners[order])[0].astype(np.int32),
            "item": events["item"].array.take(rows[order]),
            "in_history": True,
        }
    )
    note = "Each user's whole history was taken as one session. File order decides between equal times."
    return table, provenance.after({rule: count for rule, count in removed.items() if count}, note)


def cut_histories(histories: pd.DataFrame, validation_items: float) -> list[pd.DataFrame]:
    """Training, validation and test. About `validation_items` validate, and at least one of each user's."""
    starts = session_starts(histories["session"].to_numpy())
    lengths = np.repeat(np.diff(starts), np.diff(starts))
    from_end = np.repeat(starts[1:], np.diff(starts)) - np.arange(len(histories))  # the last item has 1
    held_out = np.minimum(max(int(validation_items / (len(starts) - 1)), 1), (lengths - 1) // 2)
    is_training = from_end > held_out + 1
    return [
        histories.assign(target=True)[is_training],
        histories.assign(target=~is_training)[from_end > 1],
        histories.assign(target=from_end == 1),
    ]

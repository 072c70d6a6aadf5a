"""Click logs."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nextpick.core.provenance import Provenance
from nextpick.formats.doubles import DETAILS, DOUBLED, without_doubles
from nextpick.formats.events import KINDS
from nextpick.formats.gathering import gather
from nextpick.formats.journals import Log, read_log
from nextpick.formats.kinds import CLICK, take_kinds
from nextpick.formats.names import NUMBER
from nextpick.formats.options import USUAL_COLUMNS, USUAL_READING, Columns, Reading
from nextpick.formats.people import forget_placeholders, own_sessions, prefer_fuller_id, with_nearest_sessions
from nextpick.formats.pickles import pickles_among, read_pickles
from nextpick.formats.rows import Rows
from nextpick.formats.sources import Source, files_in, workspace_for
from nextpick.formats.tables import Schema
from nextpick.formats.timing import most_rows_lack, take_times


def _layout(first_row: list[str]) -> tuple[str, list[str]] | None:
    is_yoochoose = (
        len(first_row) in (3, 4)
        and all(NUMBER.fullmatch(cell) for cell in first_row[::2])
        and re.search(r"\d[-/. ]\w+[-/., ]+\d.*:", first_row[1])
    )
    return ("Yoochoose", ["session", "time", "item", "category"][: len(first_row)]) if is_yoochoose else None


_CLICKS = Schema(
    roles=("user", "visitor", "session", "item", "time", "order", "event", "price", "quantity", "status"),
    required=(("item",), ("session", "user")),
    published_names=(r"yoochoose-clicks\.dat", r"train-item-views\.csv", r".*\.inter"),
    usual_name="events",
    layout=_layout,
)


def read_clicks(
    source: Source,
    columns: Columns = USUAL_COLUMNS,
    reading: Reading = USUAL_READING,
    *,
    keep_doubled: bool = False,
) -> tuple[pd.DataFrame, Provenance]:
    """The events in file order: `item`, `session` and/or `user`, and any `time` and `order`.

    Where they are known there are also `event`, `price` and `quantity`. With no `event`, all are clicks.
    SR-GNN's pickles give `session`, `item`, `test`, and `target`, which marks the label of each pair.
    `keep_doubled` is for the published protocols: it keeps copies of a row, and every session as written.
    """
    read = partial(_read_files, columns=columns, reading=reading, keep_doubled=keep_doubled)
    return read_log(source, columns, reading, read, of_ratings=False)


def _read_files(source: Source, columns: Columns, reading: Reading, keep_doubled: bool) -> Log:
    with workspace_for(source, columns, reading) as workspace:
        if pickles := pickles_among(files_in(source, workspace)):
            table, rows = read_pickles(pickles, workspace)
            return table, rows.provenance(source, table, columns, reading)
        rows = gather(source, _CLICKS, workspace)
        _settle_columns(rows, reading)
        take_kinds(rows, reading)
        _remove_unplaced(rows)
        reading = take_times(rows, reading)
        pa.default_memory_pool().release_unused()  # the times as text were the largest column
        _take_order(rows, reading)
        table = _table(rows, reading, divide=not keep_doubled)
    if not keep_doubled:
        before, table = len(table), without_doubles(table, rows.arrays.pop(DETAILS))
        rows.removed += {DOUBLED: before - len(table)}
    return table, rows.provenance(source, table, columns, reading)


def _settle_columns(rows: Rows, reading: Reading) -> None:
    """What only the whole log can tell about the columns that its first rows suggested."""
    forget_placeholders(rows, reading.first_log)
    rows.remove_blanks("time", "order", "event", "price", "quantity", "status")
    rows.remove_lacking("item")
    if "session" in rows.cells and "user" in rows.cells and "session" not in rows.settled:
        session = rows.cells["session"]
        lacking = session.missing().mean()
        if lacking == 1 or (rows.learned["is_orders"] and lacking > (0.1 if "event" in rows.cells else 0.5)):
            rows.drop("session", f"Many rows have no '{session.name}', so it is not the session.")
            rows.learned["is_orders"] = False
    prefer_fuller_id(rows)
    if "session" in rows.cells and "user" in rows.cells and rows.cells["user"].missing().all():
        rows.drop("user", f"Left out '{rows.cells['user'].name}', which names nobody.")
    if "user" not in rows.cells:
        rows.notes.append("No user column was taken, so lists are not personal. columns.user names one.")
    if rows.learned["is_orders"] and "session" in rows.cells:
        _spread_over_lines(rows)
    for role in (role for role in ("price", "quantity") if role in rows.cells):
        rows.arrays[role] = rows.cells.pop(role).amounts(reading.decimal)


def _spread_over_lines(rows: Rows) -> None:
    """An export may give an order's customer, time and status on its first line only."""
    orders = rows.cells["session"].distinct_ids()[1]
    for role in (role for role in ("user", "time", "status") if role in rows.cells):
        cells = rows.cells[role]
        lacking = cells.missing()
        code_of_order = np.full(orders.max() + 2, -1)
        code_of_order[orders[~lacking]] = cells.codes[~lacking]
        code_of_order[-1] = -1  # rows with no order have nothing in common
        fillable = lacking & (code_of_order[orders] >= 0)
        if fillable.any():
            codes = np.where(fillable, code_of_order[orders], cells.codes)
            rows.cells[role] = replace(cells, codes=codes).without(np.zeros(0, int))


def _remove_unplaced(rows: Rows) -> None:
    """A click needs its place in a session. A cart or a purchase is kept without one, and placed later."""
    if "session" not in rows.cells:
        rows.remove_lacking("user")
    for role in (role for role in ("session", "order") if role in rows.cells):
        lacking = rows.cells[role].missing()
        is_click = rows.arrays["event"] == CLICK if "event" in rows.arrays else np.ones(len(lacking), bool)
        has_choice = role not in rows.settled and (role == "order" or "user" in rows.cells)
        if has_choice and (lacking & is_click).sum() > is_click.sum() / 2:
            raise most_rows_lack(role, rows.cells[role].name)
        rows.remove(
            f"rows with no {role}", lacking & (is_click | rows.learned["is_orders"] & (role == "session"))
        )


def _take_order(rows: Rows, reading: Reading) -> None:
    if cells := rows.cells.get("order"):
        numbers, bad = cells.numbers(reading.decimal)
        lacking = replace(cells, codes=np.arange(len(bad))).missing()
        # A purchase with no place of its own comes after the clicks.
        numbers = np.where(lacking, numbers.max() + 1, numbers)
        is_whole = (numbers % 1 == 0).all() and np.abs(numbers).max() < 2**63
        rows.arrays["order"] = (numbers.astype(np.int64) if is_whole else numbers)[cells.codes]
        problem = "which is not a number. If this is not the order of clicks, set columns.order=none."
        rows.remove_unreadable("order", bad & ~lacking, problem)


def _table(rows: Rows, reading: Reading, divide: bool) -> pd.DataFrame:
    roles = [role for role in ("session", "user", "visitor", "item") if role in rows.cells]
    table: dict[str, Any] = {role: rows.cells.pop(role).ids() for role in roles}
    if "session" in table:
        table["session"] = own_sessions(rows, reading.first_log, table) if divide else table["session"]
        table["session"] = with_nearest_sessions(table, rows.arrays.get("time"))
    table.pop("visitor", None)
    for name in (name for name in ("time", "order", "event", "price", "quantity") if name in rows.arrays):
        values = rows.arrays.pop(name)
        table[name] = pd.Categorical.from_codes(values, KINDS) if name == "event" else values
    return pd.DataFrame(table, copy=False)

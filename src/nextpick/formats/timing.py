"""Giving each row of a log its time."""

import numpy as np

from nextpick.core.errors import NextpickError
from nextpick.formats.dates import INVALID, ORDER_NAMES
from nextpick.formats.options import Reading
from nextpick.formats.rows import Rows
from nextpick.formats.times import Times, parse_times


def take_times(rows: Rows, reading: Reading) -> Reading:
    """Turn the time's cells into `rows.arrays["time"]`. Returns `reading` with any date order it settled."""
    if "time" not in rows.cells:
        return reading
    name, first_log = rows.cells["time"].name, reading.first_log
    if "time" not in rows.settled and rows.cells["time"].missing().mean() > 0.5:
        raise most_rows_lack("time", name)
    rows.remove_lacking("time")
    unit = reading.time_unit
    if unit is None and first_log and first_log.columns.get("time") == rows.columns["time"]:
        unit = first_log.elapsed_unit
    times = parse_times(rows.cells["time"], reading.model_copy(update={"time_unit": unit}))
    rows.arrays["time"] = times.microseconds.view("datetime64[us]")[rows.cells["time"].codes]
    rows.remove_unreadable("time", times.microseconds == INVALID, _problem(times, reading))
    if times.is_elapsed and unit is None and not _is_running_clock(rows, times):
        del rows.arrays["time"]
        rows.reassign("time", "order")
        rows.notes.append(f"'{name}' holds no dates, so it only gives the order within each session.")
        return reading
    del rows.cells["time"]
    if times.is_elapsed:
        rows.learned["elapsed_unit"] = times.unit or "s"
    how = times.how.replace("since 1970", "from an unknown start") if times.is_elapsed else times.how
    rows.notes.append(f"Read times as {how}.")
    return reading.model_copy(update={"date_order": times.date_order}) if times.date_order else reading


def most_rows_lack(role: str, name: str) -> NextpickError:
    return NextpickError(
        f"Most rows have no '{name}'. Set columns.{role}=none to do without that column, "
        f"or columns.{role}={name} to leave those rows out."
    )


def _problem(times: Times, reading: Reading) -> str:
    if times.unit:
        return (
            f"which is not a plausible time in the column's unit ({times.unit}). "
            "Correct it, or set reading.time_unit."
        )
    if reading.date_order:
        return f"which is not a date with the {ORDER_NAMES[reading.date_order]} (reading.date_order)."
    return (
        "which is not a date that nextpick can read. Write it like 2024-03-31 14:05:00+02:00, "
        "or name the right column with columns.time, or set columns.time=none."
    )


def _is_running_clock(rows: Rows, times: Times) -> bool:
    """Whether small numbers count seconds through the whole log, or only rise within each session.

    If they do neither, they are durations or codes, and the read stops.
    """
    moments = rows.arrays["time"].view(np.int64)
    owners = rows.cells["session" if "session" in rows.cells else "user"].distinct_ids()[1]
    by_owner = np.argsort(owners, kind="stable")
    steps = np.diff(moments[by_owner])[np.diff(owners[by_owner]) == 0]
    is_sorted = (np.diff(moments) >= 0).all()
    if ((steps >= 0).all() and (steps >= 1_000_000).mean() >= 0.9) if len(steps) else is_sorted:
        if is_sorted or "rating" in rows.cells:
            return True
        if times.unit and "session" in rows.cells and "order" not in rows.cells:
            return False
    cells = rows.cells["time"]
    elapsed = ", or set reading.time_unit if they count from some start" if times.unit else ""
    raise NextpickError(
        f"Column '{cells.name}' holds values such as {cells.values[int(cells.codes[0])].as_py()!r}, which as "
        f"times fall around 1970. Write full dates, name another column with columns.time, "
        f"set columns.time=none{elapsed}."
    )

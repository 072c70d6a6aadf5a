"""Click logs."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextpick.core.errors import NextpickError
from nextpick.core.provenance import Provenance
from nextpick.formats.cells import Cells, encoded_text
from nextpick.formats.dates import order_in
from nextpick.formats.events import IGNORED, KINDS, usual_kind
from nextpick.formats.files import files_at
from nextpick.formats.names import NUMBER
from nextpick.formats.options import USUAL_COLUMNS, USUAL_READING, Columns, Reading, several
from nextpick.formats.pickles import pickles_among, read_pickles
from nextpick.formats.rows import Rows, Schema, gather
from nextpick.formats.sources import NamedFrame, Source, local_path, workspace_for
from nextpick.formats.times import parse_times

_GUESTS = pa.array(["guest", "anonymous", "anon", "unknown", "(not set)"])


def _layout(first_row: list[str]) -> tuple[str, list[str]] | None:
    is_yoochoose = (
        len(first_row) in (3, 4)
        and all(NUMBER.fullmatch(cell) for cell in first_row[::2])
        and re.search(r"\d[-/. ]\w+[-/., ]+\d.*:", first_row[1])
    )
    return ("Yoochoose", ["session", "time", "item", "category"][: len(first_row)]) if is_yoochoose else None


_CLICKS = Schema(
    roles=("session", "user", "item", "time", "order", "event", "price", "quantity"),
    required=(("item",), ("session", "user")),
    published_names=(
        r"yoochoose-clicks\.dat",
        r"train-item-views\.csv",
        r"events[\W\d_]*\.csv",
        r".*\.inter",
    ),
    layout=_layout,
)


def read_clicks(
    source: Source,
    columns: Columns = USUAL_COLUMNS,
    reading: Reading = USUAL_READING,
    *,
    keep_doubled: bool = False,
) -> tuple[pd.DataFrame, Provenance]:
    """The clicks in file order: `item`, `session` and/or `user`, and any `time` and `order`.

    SR-GNN's pickles give `session`, `item`, `test`, and `target`, which marks the label of each pair.
    """
    with workspace_for(source, columns, reading) as workspace:
        files = (
            []
            if isinstance(source, pd.DataFrame | NamedFrame)
            else files_at(local_path(source, workspace), workspace)
        )
        if pickles := pickles_among(files):
            table, rows = read_pickles(pickles)
        else:
            rows = gather(source, _CLICKS, workspace)
            _remove_unusable(rows, columns, reading)
            table = _typed(rows, reading)
    provenance = rows.provenance(source, table)
    if order := order_in(" ".join(rows.notes)):
        reading = reading.model_copy(update={"date_order": order})
    settled = {
        "columns": columns.model_dump(exclude_none=True),
        "reading": reading.model_dump(exclude_none=True),
    }
    return table, provenance.model_copy(update={"options": settled})


def _remove_unusable(rows: Rows, columns: Columns, reading: Reading) -> None:
    if "user" in rows.cells:
        _forget_guests(rows)
    else:
        rows.notes.append("No user column was taken, so lists are not personal. columns.user names one.")
    rows.remove_blanks("time", "order", "event", *(["user"] if "session" in rows.cells else []))
    rows.remove_lacking("item")
    _filter_events(rows, reading.events)
    # An order number that only purchases have can be mistaken for either of these.
    for role in ("session", "order") if "user" in rows.cells else ("order",):
        cells = rows.cells.get(role)
        if cells and getattr(columns, role) is None and cells.missing().mean() > 0.5:
            raise NextpickError(
                f"Most rows have no '{cells.name}'. Set columns.{role}=none to do without that column, "
                f"or columns.{role}={cells.name} to leave those rows out."
            )
    rows.remove_lacking("session" if "session" in rows.cells else "user", "time", "order")


def _forget_guests(rows: Rows) -> None:
    """Strangers who share a placeholder must not share a history."""
    users = rows.cells["user"]
    is_guest = pc.is_in(pc.ascii_lower(users.values), _GUESTS)
    if pc.any(is_guest).as_py():
        rows.cells["user"] = replace(users, values=pc.if_else(is_guest, "", users.values))
        rows.notes.append(f"Took '{users.values.filter(is_guest)[0]}' in '{users.name}' to mean no user.")


def _filter_events(rows: Rows, wanted: str | list[str] | None) -> None:
    events = rows.cells.pop("event", None)
    keep = {name.casefold() for name in several(wanted or [])}
    if events is None:
        if keep - {"all"}:
            raise NextpickError(
                "reading.events needs a column of event types. Name it with columns.event=NAME."
            )
        return
    spellings = pc.unique(events.values).to_pylist()
    present = {name.casefold() for name in spellings}
    listed = ", ".join(sorted(present)[:20])
    if unknown := keep - present - {"all"}:
        raise NextpickError(f"reading.events names '{min(unknown)}', but '{events.name}' holds: {listed}.")
    names = events.values.to_pylist()
    if keep:
        kinds = ["click" if keep & {"all", name.casefold()} else IGNORED for name in names]
    elif any(map(usual_kind, spellings)):
        kinds = [usual_kind(name) or IGNORED for name in names]
    else:
        return
    rows.cells["event"] = replace(events, values=pa.array(kinds))
    ignored = rows.cells["event"].among(pa.array([IGNORED]))
    rows.found["events"] = {IGNORED: int(ignored.sum())}
    rows.remove("events of other types", ignored)


def _typed(rows: Rows, reading: Reading) -> pd.DataFrame:
    table: dict[str, Any] = {}
    if "time" in rows.cells:
        table["time"], note = parse_times(rows.cells.pop("time"), reading)
        rows.notes.append(note)
        pa.default_memory_pool().release_unused()  # the times as text were the largest column
    if order := rows.cells.pop("order", None):
        numbers = order.numbers(
            reading.decimal, " If this is not the order of clicks, set columns.order=none."
        )
        is_whole = (numbers % 1 == 0).all() and np.abs(numbers).max() < 2**63
        table["order"] = (numbers.astype(np.int64) if is_whole else numbers)[order.codes]
    for role in ("price", "quantity"):
        if cells := rows.cells.pop(role, None):
            table[role] = pd.to_numeric(cells.values.to_pandas(), errors="coerce").to_numpy(float)[
                cells.codes
            ]
    if events := rows.cells.pop("event", None):
        table["event"] = pd.Categorical(events.values.to_pylist(), KINDS).take(events.codes)
    elif "session" in rows.cells and re.search("order|invoice|basket", rows.cells["session"].name.lower()):
        undone = table.get("quantity", np.ones(len(rows.cells["item"].codes))) < 0
        table["event"] = pd.Categorical.from_codes(2 + undone, KINDS)
    ids = {role: rows.cells.pop(role).ids() for role in ("session", "user", "item") if role in rows.cells}
    if "session" in ids and "user" in ids and _numbered_per_user(ids["session"], ids["user"]):
        user, session = (pa.array(ids[role]).cast(pa.string()).fill_null("") for role in ("user", "session"))
        joined = pc.binary_join_element_wise(user, session, "/")
        ids["session"] = Cells.join("session", [encoded_text(joined)]).ids()
        rows.notes.append("Users share session ids, so each session is named USER/SESSION.")
    return pd.DataFrame(ids | table, copy=False)


def _numbered_per_user(session: pd.Categorical, user: pd.Categorical) -> bool:
    """Whether the session column counts each user's visits (1, 2, 3) rather than naming them."""
    if len(session.categories) >= len(user.categories):
        return False
    known = user.codes >= 0
    some_user = np.zeros(len(session.categories), user.codes.dtype)
    some_user[session.codes[known]] = user.codes[known]
    return bool((some_user[session.codes[known]] != user.codes[known]).mean() >= 0.5)

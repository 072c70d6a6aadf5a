"""What a read found, as plain data and as text."""

from typing import Any

import numpy as np
import pandas as pd

from nextpick.core.provenance import Provenance
from nextpick.formats.events import IGNORED
from nextpick.formats.ordering import ordered_sessions
from nextpick.formats.times import EARLIEST

Found = dict[str, Any]


def summarize(log: pd.DataFrame, provenance: Provenance, gap_minutes: float) -> Found:
    """For clicks or ratings. `provenance.found` already holds what only the reader knows."""
    is_clicks = "rating" not in log
    distinct = {role: len(log[role].cat.categories) for role in ("session", "user", "item") if role in log}
    if is_clicks and "session" not in log:
        distinct["session"] = int(ordered_sessions(log, gap_minutes)[1][-1]) + 1
    events = {"click": len(log)} if is_clicks else {}
    if "event" in log:
        kinds = log["event"].cat
        events = dict(zip(kinds.categories, np.bincount(kinds.codes).tolist(), strict=False))
    events[IGNORED] = provenance.found.get("events", {}).get(IGNORED, 0)
    is_dated = "time" in log and log["time"].max() >= pd.Timestamp(EARLIEST, unit="us")
    return _about(provenance) | {
        "rows": len(log),
        "sessions": distinct.get("session"),
        "users": distinct.get("user", 0),
        "items": distinct["item"],
        "events": {kind: count for kind, count in events.items() if count},
        "first": log["time"].min().isoformat() if is_dated else None,
        "last": log["time"].max().isoformat() if is_dated else None,
    }


def summarize_items(table: pd.DataFrame, provenance: Provenance) -> Found:
    first = table.iloc[0]
    return _about(provenance) | {
        "rows": len(table),
        "items": len(table),
        "titled_items": int((table["title"] != "").sum()),
        "first_item": {"item": first["item"], "title": first["title"], "categories": first["categories"][:]},
    }


def _about(provenance: Provenance) -> Found:
    """Every key, so that a caller need not ask which kind of table was read."""
    return {
        "source": provenance.source,
        "format": provenance.format,
        "encoding": None,
        "decoded": None,
        "columns": {},
        "rows": 0,
        "removed": dict(provenance.removed),
        "sessions": None,
        "users": 0,
        "items": 0,
        "events": {},
        "first": None,
        "last": None,
        "titled_items": 0,
        "first_item": None,
        "item_table": None,
        "notes": list(provenance.notes),
    } | provenance.found


def short_form(found: Found) -> str:
    """The columns taken, the counts, the period and what was left out."""
    counts = {name: found[name] for name in ("rows", "sessions", "users", "items") if found[name]}
    lines = [
        f"Read {found['source']}: {', '.join(f'{count:,} {name}' for name, count in counts.items())}.",
        _line("Columns", ", ".join(f"{role} = {name!r}" for role, name in found["columns"].items())),
        _line("Events", _counted(found["events"])),
        _line("Period", found["first"] and f"{found['first'][:19]} to {found['last'][:19]} UTC"),
        _line("Left out", _counted(found["removed"]) or "nothing"),
    ]
    for read in filter(None, (found, found["item_table"])):
        if read["decoded"] and not read["encoding"].startswith("utf"):
            advice = "If that is garbled, set reading.encoding."
            lines.append(
                _line(
                    "Encoding", f"{read['encoding']} gives {read['decoded']!r} in {read['source']}. {advice}"
                )
            )
    if table := found["item_table"]:
        lines.append(
            _line(
                "Item table",
                f"{table['source']} holds {table['matched_items']:,} of the {found['items']:,} items, "
                f"in its column {table['columns'].get('item')!r}",
            )
        )
    return "\n".join(filter(None, lines))


def describe(found: Found) -> str:
    """All of it, for a person."""
    table, first = found["item_table"], found["first_item"]
    lines = [short_form(found), _line("Format", _format(found))]
    if table:
        lines.append(_line("Its format", _format(table)))
    if first:
        categories = ", ".join(map(repr, first["categories"])) or "no category"
        lines.append(_line("First item", f"{first['item']!r}, titled {first['title']!r}, in {categories}"))
        lines.append(_line("With a title", f"{found['titled_items']:,} of {found['items']:,} items"))
    lines += [f"  - {note}" for note in found["notes"] if not _repeats_columns(note)]
    return "\n".join(lines)


def _repeats_columns(note: str) -> bool:
    return note.startswith("Took '") and "' as the " in note


def _format(found: Found) -> str:
    example = found["decoded"] and f"which gives {found['decoded']!r}"
    return ", ".join(filter(None, [found["format"], found["encoding"], example]))


def _counted(counts: dict[str, int]) -> str:
    return "; ".join(f"{name}: {count:,}" for name, count in counts.items())


def _line(label: str, text: str | None) -> str:
    return f"  {label:<13}{text}" if text else ""

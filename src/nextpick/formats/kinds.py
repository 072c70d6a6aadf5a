"""Giving each row of a click log its kind of event."""

from collections import Counter

import numpy as np
import pyarrow.compute as pc

from nextpick.core.errors import NextpickError
from nextpick.formats.cells import MISSING, Cells, flags, matches
from nextpick.formats.events import IGNORED, KINDS, usual_kind
from nextpick.formats.names import plain
from nextpick.formats.options import Reading, several
from nextpick.formats.rows import Rows

CLICK, CART, PURCHASE, UNDO, _IGNORED = range(5)
_CODES = {kind: code for code, kind in enumerate((*KINDS, IGNORED))}
_BLANKS = {word.casefold() for word in MISSING.to_pylist()}


def take_kinds(rows: Rows, reading: Reading) -> None:
    """Set `rows.arrays["event"]`, unless nothing is known of kinds, and remove the ignored rows."""
    first_log, quantity = reading.first_log, rows.arrays.get("quantity")
    if "event" not in rows.cells and not first_log:
        for option in ("events", "kinds"):
            if getattr(reading, option) not in (None, "all"):
                raise NextpickError(
                    f"reading.{option} needs a column of event types. Name it with columns.event=NAME."
                )
    kinds = _of_words(rows, reading) if "event" in rows.cells else None
    is_orders = rows.learned["is_orders"] or (quantity is not None and "session" not in rows.cells)
    is_orders = kinds is None and (is_orders or bool(first_log and first_log.is_orders))
    rows.learned["is_orders"] = is_orders
    if is_orders:
        kinds = np.full(len(rows.cells["item"].codes), PURCHASE, np.int8)
        kinds[_is_credit_note(rows)] = UNDO
        rows.notes.append("The rows are the lines of orders, so each is a purchase, or undoes one.")
    if quantity is not None and (quantity < 0).any() and not reading.events:
        kinds = np.full(len(quantity), CLICK, np.int8) if kinds is None else kinds
        kinds[(quantity < 0) & (kinds != _IGNORED)] = UNDO
    if "status" in rows.cells and (kinds is None or not (kinds == PURCHASE).any()):
        rows.drop("status")
    if kinds is None:
        return
    if "status" in rows.cells:
        kinds = np.where(kinds == PURCHASE, _of_status(rows.cells.pop("status")), kinds)
    rows.arrays["event"] = kinds
    rows.found["events"] = {IGNORED: int((kinds == _IGNORED).sum())}
    rows.remove("events of other types", kinds == _IGNORED)


def _of_words(rows: Rows, reading: Reading) -> np.ndarray | None:
    cells, first_log = rows.cells["event"], reading.first_log
    spellings, counts = cells.values.to_pylist(), Counter[str]()
    for spelling, count in zip(spellings, cells.row_counts().tolist(), strict=True):
        counts[spelling.casefold()] += count
    usual = {spelling.casefold(): usual_kind(spelling) for spelling in spellings}
    given = _given_kinds(cells, sorted(counts), reading)
    known = {word: kind for word, kind in usual.items() if kind}
    plain_kind = "purchase" if rows.learned["is_orders"] else "click"
    if first_log and first_log.other_words:
        kinds, other_words = known | first_log.kinds | given, first_log.other_words
    else:
        kinds = known | given
        other_words = IGNORED if {"click", "cart", "purchase"} & set(kinds.values()) else plain_kind
        if not {"click", plain_kind} & set(
            kinds.values()
        ):  # only the rows that are something else are marked
            kinds = {word: plain_kind for word in counts if word in _BLANKS and kinds} | kinds
        if not given and len(known) == len(counts) and set(known.values()) == {IGNORED}:
            kinds = dict.fromkeys(known, "click")  # a log of nothing but likes
        _refuse_mostly_unknown(cells, counts, kinds, other_words)
    if not kinds and other_words != IGNORED and not first_log and len(counts) > 1:
        rows.notes.append(
            f"'{cells.name}' has no usual word for an event ({_listed(counts)}), so all its rows are alike. "
            "reading.kinds says what they mean, as in reading.kinds.purchase=WORD."
        )
    rows.learned["other_words"] = other_words
    if not kinds and other_words != IGNORED:
        del rows.cells["event"]
        return None
    kinds = {word: kinds.get(word, other_words) for word in counts}
    rows.learned["kinds"] = dict(list(kinds.items())[:500])
    meanings = {kind: [word for word in kinds if kinds[word] == kind] for kind in _CODES}
    told = "; ".join(f"{_listed(words)} as {kind}" for kind, words in meanings.items() if words)
    rows.notes.append(f"Took the events {told}. reading.kinds changes that.")
    del rows.cells["event"]
    return np.array([_CODES[kinds[spelling.casefold()]] for spelling in spellings], np.int8)[cells.codes]


def _given_kinds(cells: Cells, present: list[str], reading: Reading) -> dict[str, str]:
    given = {}
    if reading.events:
        kept = {word.casefold() for word in several(reading.events)}
        # A later file need not hold every type.
        if not reading.first_log and (absent := kept - {*present, "all"}):
            raise NextpickError(
                f"reading.events names '{min(absent)}', but '{cells.name}' holds: {', '.join(present[:20])}."
            )
        given = {word: "click" if kept & {word, "all"} else IGNORED for word in present}
    for kind, words in reading.kinds or ():
        named = {plain(word) for word in several(words or [])}
        given |= {word: kind for word in present if plain(word) in named}
    return given


def _refuse_mostly_unknown(
    cells: Cells, counts: Counter[str], kinds: dict[str, str], other_words: str
) -> None:
    """The commonest event is most likely the click, and ignoring it would lose the log."""
    unknown = [word for word, _ in counts.most_common() if word not in kinds and word not in _BLANKS]
    if other_words == IGNORED and unknown:
        lost, clicks = (
            sum(counts[word] for word in unknown),
            sum(counts[w] for w in counts if kinds.get(w) == "click"),
        )
        if lost > counts.total() / 2 or (not clicks and lost > counts.total() / 4):
            raise NextpickError(
                f"Many events in '{cells.name}' are of unknown types: {_listed(unknown)}. Say what they are, "
                f"as in reading.kinds.click={unknown[0]} or reading.kinds.ignored={unknown[0]}, "
                "or set columns.event=none."
            )


def _listed(words: Counter[str] | list[str]) -> str:
    return ", ".join(repr(word[:40]) for word in list(words)[:12]) + (", ..." if len(words) > 12 else "")


def _is_credit_note(rows: Rows) -> np.ndarray:
    """Among invoices that are numbers, one such as C536379 is a cancellation."""
    if "session" not in rows.cells:
        return np.zeros(len(rows.cells["item"].codes), bool)
    cells = rows.cells["session"]
    is_marked = matches(cells.values, r"^[Cc]\d+$") & (matches(cells.values, r"^\d+$").mean() > 0.5)
    return is_marked[cells.codes]


def _of_status(cells: Cells) -> np.ndarray:
    """What becomes of a purchase in each row. A column such as "Cancelled at" undoes it by having a value."""
    if usual_kind(cells.name) == "undo" and "status" not in plain(cells.name):
        is_blank = flags(pc.is_in(cells.values, MISSING)) | matches(
            cells.values, r"(?i)^(0|0\.0|false|no|n|f)$"
        )
        return np.where(is_blank, PURCHASE, UNDO).astype(np.int8)[cells.codes]

    def kind(status: str) -> int:
        if "fail" in status.lower():
            return _IGNORED
        is_partial = any(word in status.lower() for word in ("partial", "not ", "no "))
        return UNDO if usual_kind(status) == "undo" and not is_partial else PURCHASE

    return np.array([kind(status) for status in cells.values.to_pylist()], np.int8)[cells.codes]

"""Times in any usual spelling, as naive UTC microseconds."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextpick.formats.cells import Cells, matches
from nextpick.formats.dates import DAY, INVALID, ORDER_NAMES, likeliest_dates, parse_dates
from nextpick.formats.options import DateOrder, Reading, TimeUnit

# No log is from before March 1973. A time below this is a duration, a code, or counts from an unknown start.
EARLIEST = 100_000_000 * 1_000_000
_YEAR_2200 = 7_300_000_000 * 1_000_000
_MICROSECONDS = {"days": DAY, "s": 1_000_000, "ms": 1000, "us": 1, "ns": 0.001}
_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_SPREADSHEET_DAYS_TO_1970 = 25_569
_COMPACT_DATE = (
    r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[T ]?([0-2]\d)([0-5]\d)([0-5]\d)?(Z|[+-][\d:]+)?)?$"
)
_NUMERAL = r"^-?(\d+|\d{1,3}([ ,.'\x{a0}\x{202f}]\d{3})+)([.,]\d+)?([eE]\+?\d+)?$"
_SLICE = 1 << 17


@dataclass
class Times:
    """`microseconds` stands for a column's distinct values, with INVALID for those that are no time."""

    microseconds: np.ndarray
    how: str
    date_order: DateOrder | None = None
    unit: TimeUnit | None = None
    is_elapsed: bool = False  # most fall in 1970 or soon after


def parse_times(cells: Cells, reading: Reading) -> Times:
    times = _parsed(cells, reading)
    moments = times.microseconds
    some = moments[cells.codes[:: max(len(cells.codes) // 10_000, 1)]]
    if (some != INVALID).any():
        times.is_elapsed = bool(np.median(some[some != INVALID]) < EARLIEST)
    # Among real dates, one in 1970 or 9999 is a placeholder, or is in another unit.
    moments[(moments > _YEAR_2200) | (moments < (-_YEAR_2200 if times.is_elapsed else EARLIEST))] = INVALID
    return times


def likeliest_times(cells: Cells) -> np.ndarray:
    """Each row's time or INVALID, with no question asked where there are two readings."""
    if _is_compact(cells):
        return likeliest_dates(_spelled_out(cells))[cells.codes]
    if is_numerals(cells):
        return _from_numbers(
            cells, "comma" if matches(cells.values, r",\d+$").any() else "point", None
        ).microseconds[cells.codes]
    return likeliest_dates(cells.values)[cells.codes]


def is_numerals(cells: Cells) -> bool:
    return _mostly(cells, _NUMERAL)


def _is_compact(cells: Cells) -> bool:
    return _mostly(cells, _COMPACT_DATE, 0.9)


def _mostly(cells: Cells, pattern: str, share: float = 0.5) -> bool:
    some = cells.values.take(cells.codes[:: max(len(cells.codes) // 1000, 1)])
    some = some.filter(pc.not_equal(some, ""))
    return len(some) > 0 and bool(matches(some, pattern).mean() > share)


def _spelled_out(cells: Cells) -> pa.Array:
    return pc.replace_substring_regex(cells.values, _COMPACT_DATE, r"\1-\2-\3 0\4:0\5:0\6\7")


def _parsed(cells: Cells, reading: Reading) -> Times:
    if reading.time_unit is None and _is_compact(cells):
        return Times(parse_dates(cells, _spelled_out(cells), "ymd")[0], "written dates")
    if is_numerals(cells):
        _refuse_rounded(cells)
        return _from_numbers(cells, reading.decimal, reading.time_unit)
    if _mostly(cells, r"^\d{4}-\d\d-\d\d", 0.99):
        return _from_iso(cells, reading)
    moments, order = parse_dates(cells, cells.values, reading.date_order)
    how = f"dates with the {ORDER_NAMES[order]} (reading.date_order)" if order else "written dates"
    return Times(moments, how, order)


def _from_iso(cells: Cells, reading: Reading) -> Times:
    """In slices, so that one odd value does not send a long column down the slow path."""
    moments, is_odd = np.empty(len(cells.values), np.int64), np.ones(len(cells.values), bool)
    for start in range(0, len(moments), _SLICE):
        texts = cells.values[start : start + _SLICE]
        texts = pc.utf8_rtrim(texts, " UTC") if texts[0].as_py().endswith(" UTC") else texts
        for zone in ("UTC", None):
            with suppress(pa.ArrowInvalid):
                texts[:1].cast(pa.timestamp("us", zone))  # this spares a failing pass over the rest
                moments[start : start + _SLICE] = texts.cast(pa.timestamp("us", zone)).cast(pa.int64())
                is_odd[start : start + _SLICE] = False
                break
    order = None
    if is_odd.any():
        odd = cells.without(np.flatnonzero(~is_odd[cells.codes]))
        moments[is_odd], order = parse_dates(odd, odd.values, reading.date_order)
    return Times(moments, "ISO dates", order)


def _refuse_rounded(cells: Cells) -> None:
    rounded = r"^\d([.,]\d{1,6})?[eE]\+?(0?9|1\d)$"
    # A full-length number is that short now and then, when it ends in zeros.
    if _mostly(cells, rounded):
        cells.refuse(
            matches(cells.values, rounded),
            "a time that lost digits when a spreadsheet saved it. Export the column again, as text.",
        )


def _from_numbers(cells: Cells, decimal: str | None, unit: TimeUnit | None) -> Times:
    numbers, bad = cells.numbers(decimal)
    some = cells.codes[:: max(len(cells.codes) // 10_000, 1)]
    unit = unit or _likely_unit(numbers[some[~bad[some]]])
    bad = bad | (np.abs(numbers * float(_MICROSECONDS[unit])) > 2 * _YEAR_2200)
    numbers = np.where(bad, 0, numbers)
    if unit == "days":
        # A fraction of a day is only good to about a millisecond.
        moments = np.round((numbers - _SPREADSHEET_DAYS_TO_1970) * 86_400_000.0).astype(np.int64) * 1000
    else:
        moments = np.round(numbers // 1000 if unit == "ns" else numbers * _MICROSECONDS[unit]).astype(
            np.int64
        )
    moments[bad] = INVALID
    how = (
        "spreadsheet day numbers" if unit == "days" else f"{_UNIT_NAMES[unit]} since 1970 (reading.time_unit)"
    )
    return Times(moments, how, unit=unit)


def _likely_unit(numbers: np.ndarray) -> TimeUnit:
    if len(numbers) and ((numbers > _SPREADSHEET_DAYS_TO_1970) & (numbers < 60_000)).mean() >= 0.95:
        return "days"
    typical = np.median(numbers) if len(numbers) else 0
    limits: dict[TimeUnit, float] = {"s": 1e11, "ms": 1e14, "us": 1e17}
    return next((unit for unit, limit in limits.items() if typical < limit), "ns")


def is_whole_days(moments: np.ndarray) -> bool:
    """Whether every time is a midnight, in UTC or in one zone with its summer time."""
    for part in (moments[:1000], moments):
        times_of_day = np.unique(part % DAY)
        is_one_zone = len(times_of_day) <= 2 and np.ptp(times_of_day) in (0, DAY // 24, DAY - DAY // 24)
        if not is_one_zone or (times_of_day % (DAY // 96)).any():
            return False
    return True

"""Written dates. The whole column decides the order of day and month, never one value at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextpick.formats.cells import Cells, flags, matches
from nextpick.formats.options import DateOrder

_MONTHS = pa.array(["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"])
ORDER_NAMES: dict[DateOrder, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_WRITTEN_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 年]+"
    r"(?P<second>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 月]+(?P<third>\d{1,4})[.日]?"
    r"(?:(?:[t,:_ ]+|,? at )(?P<hour>\d{1,3})(?:[:.h ](?P<minute>\d{1,3})"
    r"(?:[:. ](?P<seconds>\d{1,3})(?:[.,](?P<fraction>\d+))?)?)? *(?:(?P<half>[ap])\.?m\.?)?"
    r" *(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?)?(?: utc)?)?$"
)
INVALID = np.iinfo(np.int64).min
DAY = 86_400_000_000


def parse_dates(
    cells: Cells, texts: pa.Array, order: DateOrder | None
) -> tuple[np.ndarray, DateOrder | None]:
    """Microseconds since 1970, or INVALID, for `texts`, which stand for `cells.values`.

    Also the order of day and month, if the dates needed one.
    """
    spaced, parts = _parts(texts)
    readings = {name: _days(parts, name) for name in ([order] if order else ORDER_NAMES)}
    order = order or _only_order(cells, readings, matches(spaced, r"^\D*\d\d?\. ?\d\d?\."))
    needs_order = (readings[order] != INVALID) & ~matches(spaced, r"^\d{4}|[a-z]{3}.*\d{4}")
    return _moments(readings[order], parts), order if needs_order.any() else None


def likeliest_dates(texts: pa.Array) -> np.ndarray:
    """As `parse_dates`, in whichever order reads the most. That is enough to tell what a column holds."""
    parts = _parts(texts)[1]
    readings = (_days(parts, order) for order in ORDER_NAMES)
    return _moments(max(readings, key=lambda days: (days != INVALID).sum()), parts)


def _parts(texts: pa.Array) -> tuple[pa.Array, pa.StructArray]:
    spaced = pc.replace_substring_regex(pc.utf8_lower(texts), "[\u00a0\u202f]", " ")
    # Text that is no date stands as one that no order can read.
    is_written = pc.match_substring_regex(spaced, _WRITTEN_DATE)
    return spaced, pc.extract_regex(pc.if_else(is_written, spaced, "0-0-0"), _WRITTEN_DATE)


def _moments(days: np.ndarray, parts: pa.StructArray) -> np.ndarray:
    time_of_day = _time_of_day(parts)
    return np.where((days == INVALID) | (time_of_day == INVALID), INVALID, days * DAY + time_of_day)


def _only_order(cells: Cells, readings: dict[DateOrder, np.ndarray], is_dotted: np.ndarray) -> DateOrder:
    valid = {order: days != INVALID for order, days in readings.items()}
    rows, is_date = cells.row_counts(), np.any(list(valid.values()), axis=0)
    misfits = {order: rows[is_date & ~valid[order]].sum() for order in readings}
    best = min(misfits, key=lambda order: misfits[order])
    # A few dates in another order may be slips. More mean that the ones which fit both cannot be trusted.
    if misfits[best] > (max(1, rows.sum() / 1000) if rows.sum() >= 20 else 0):
        cells.refuse(
            is_date & ~valid[best],
            f"but other dates have the {ORDER_NAMES[best]}. Write them all the same way.",
        )
    if not is_date.any() or (best == "dmy" and is_dotted[is_date].all()):
        return best
    for rival in (order for order in readings if order != best and misfits[order] == misfits[best]):
        both = valid[best] & valid[rival]
        # Any dd/mm/yy also reads as yy/mm/dd. That is no rival when it scatters the log over more years.
        if rival != "ymd" or (both.any() and np.ptp(readings[rival][both]) <= np.ptp(readings[best][both])):
            cells.refuse(
                readings[rival] != readings[best],
                f"which may have the {ORDER_NAMES[best]} or the {ORDER_NAMES[rival]}. "
                f"Set reading.date_order={best} or reading.date_order={rival}.",
            )
    return best


def _number(text: pa.Array) -> np.ndarray:
    return pc.if_else(pc.ascii_is_decimal(text), text, "0").cast(pa.int64()).to_numpy()


def _days(parts: pa.StructArray, order: str) -> np.ndarray:
    """Days since 1970, or INVALID. `order` settles what a four-digit year or a month's name does not."""
    fields = [parts.field(name) for name in ("first", "second", "third")]
    first, second, third = (_number(field) for field in fields)
    first_month, second_month = (
        pc.index_in(pc.utf8_slice_codeunits(field, 0, 3), _MONTHS).fill_null(-1).to_numpy() + 1
        for field in fields[:2]
    )
    is_long = [pc.binary_length(field).to_numpy() > 2 for field in fields]
    year_first = (is_long[0] & (first_month == 0)) | (
        (order == "ymd") & (third < 100) & (first_month + second_month == 0)
    )
    month_first = ~year_first & ((first_month > 0) | ((order == "mdy") & (second_month == 0)))
    year = np.where(year_first, first, third)
    year = np.where(
        np.where(year_first, is_long[0], is_long[2]), year, year + np.where(year < 69, 2000, 1900)
    )
    month = np.where(month_first, first + first_month, second + second_month)
    day = np.where(year_first, third, np.where(month_first, second, first))
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = (year > 1000) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(valid, days.astype(np.int64), INVALID)


def _time_of_day(parts: pa.StructArray) -> np.ndarray:
    """Microseconds after the date's midnight in UTC, or INVALID."""
    hour, minute, second, zone_hours, zone_minutes = (
        _number(parts.field(name)) for name in ("hour", "minute", "seconds", "zone_hours", "zone_minutes")
    )
    morning, afternoon = (flags(pc.equal(parts.field("half"), half)) for half in "ap")
    invalid = (hour > np.where(morning, 12, 24)) | (minute > 59) | (second > 60) | (zone_hours > 14)
    hour = np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour)
    offset = (zone_hours * 60 + zone_minutes) * np.where(flags(pc.equal(parts.field("sign"), "-")), -1, 1)
    fraction = _number(pc.utf8_slice_codeunits(pc.utf8_rpad(parts.field("fraction"), 6, "0"), 0, 6))
    return np.where(invalid, INVALID, ((hour * 60 + minute - offset) * 60 + second) * 1_000_000 + fraction)

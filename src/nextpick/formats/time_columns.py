"""Which columns hold the time of a row's event. Any column of dates may, whatever its name."""

from collections.abc import Sequence

import numpy as np

from nextpick.formats.dates import DAY, INVALID
from nextpick.formats.names import BY_WORD, has_word, leaf, names_an_id, plain, proposed, rank, two_readings
from nextpick.formats.sample import Sample
from nextpick.formats.times import EARLIEST, is_numerals, is_whole_days, likeliest_times

_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_CLOCK = r"(?i)^\d\d?:\d\d[\d:.,]*[ \x{202f}]?([ap]\.?m\.?)?$"
_COMPACT_CLOCK = r"^([01]\d|2[0-3])[0-5]\d[0-5]\d$"
# Unlike a version number, a date under an unknown name has a full year, slashes, a month's name or a clock.
_DATE = (
    r"(?i)^(\w{3,9},? )?(\d{4}[-/.年] ?\d\d?[-/.月] ?\d|\d\d?[-/.] ?\d\d?[-/.] ?\d{4}|\d\d?/\d\d?/\d\d\b"
    r"|\d\d?[-.]\d\d?[-.]\d\d \d\d?:|\d{8}T\d{4}|\d\d?\.? (de )?\pL{3,}\.? (de )?(19|20)\d\d($|[, ]+\d\d?:)"
    r"|(\d\d?\w{0,2}[-/. ]+)?"
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[-/., ]+\d\d?([-/, ]|\d\d|$|st|nd|rd|th))"
)
_OF_SOMETHING_ELSE = (
    r"birth\w*|dob|born|sign ?up|signed|regist\w+|joined|since|releas\w+|publi\w+|launch\w*|expir\w+|due"
    r"|cancel\w*|refund\w*|export\w*|extract\w*|snapshot|first|last|previous|next"
    r"|(user|customer|member|account|item|product|article) (\w+ )?(created|added|updated)"
)
_NEAR_THE_EVENT = (
    r"updated?|modified|paid|ship\w*|deliver\w*|fulfil\w*|closed|approved|received|sent"
    r"|load\w*|ingest\w*|insert\w*|process\w*|upload\w*|session|visit|end(ed)?"
)
_DURATION = r"duration|dwell|spent|length|elapsed|on page|engagement|load|watch|play|read"
_YEARS_1995_TO_2050 = (788_918_400e6, 2_524_608_000e6)


def choose_time(
    sample: Sample, free: Sequence[int], found: dict[str, list[int]], notes: list[str]
) -> list[int]:
    """One column, or a date and its clock, or the parts of a date. A note names any dates left unused."""
    names = sample.names
    dated = {at: likeliest_times(sample.cells(at)) for at in free if _may_hold_dates(sample, at)}
    dated = {at: times for at, times in dated.items() if _holds_dates(sample, at, times)}
    usable = [at for at in dated if not _is_of_something_else(sample, at, found)]
    calendar = {plain(leaf(names[at])): at for at in reversed(free) if plain(leaf(names[at])) in _CALENDAR}
    clocks = [at for at in free if not has_word(names[at], _DURATION) and sample.share(at, _CLOCK) > 0.9]
    clocks += [at for at in proposed(names, "time", free) if sample.share(at, _COMPACT_CLOCK) == 1]
    clock = [*proposed(names, "time", clocks), *clocks][:1]
    if "hour" in calendar and not clock and sample.share(calendar["hour"], r"^([01]?\d|2[0-3])$") > 0.9:
        clock = [calendar[part] for part in _CALENDAR[3:] if part in calendar]
    if usable:
        best = _best(sample, {at: dated[at] for at in usable})
        chosen = [best, *(clock if _is_days(dated[best]) and not _is_epoch(sample, best) else [])]
    elif all(part in calendar for part in _CALENDAR[:3]):
        chosen = [calendar[part] for part in _CALENDAR[:3]] + clock
    else:
        # Its name says time and its values do not. Reading it will say what is wrong with them.
        named = (at for at in proposed(names, "time", free) if at not in dated and _must_be_time(names[at]))
        chosen = list(named)[:1]
    if unused := [f"'{names[at]}'" for at in dated if at not in chosen]:
        notes.append(f"Did not use the dates in {', '.join(unused[:8])}. columns.time chooses the time.")
    if not chosen and (undated := [at for at in proposed(names, "time", free) if at not in dated]):
        notes.append(f"'{names[undated[0]]}' holds no dates, so it is not the time.")
    return chosen


def _must_be_time(name: str) -> bool:
    if has_word(name, f"{_DURATION}|{_OF_SOMETHING_ELSE}|{_NEAR_THE_EVENT}"):
        return False
    return _rank(name) < BY_WORD or has_word(name, "time ?stamp|date ?time|date")


def _rank(name: str) -> float:
    found = rank(name, "time")
    return np.inf if found is None else found


def _suggests_time(name: str) -> bool:
    return _rank(name) < np.inf or has_word(
        name, r"\w*time\w*|\w*date\w*|start\w*|ts|t|epoch|datum|fecha|data"
    )


def _may_hold_dates(sample: Sample, at: int) -> bool:
    name = sample.names[at]
    if not sample.filled(at) or (rank(name, "item") is not None and not _suggests_time(name)):
        return False
    if is_numerals(sample.cells(at)):
        return _suggests_time(name) or not names_an_id(name)
    return _suggests_time(name) or sample.share(at, _DATE) > 0.5


def _holds_dates(sample: Sample, at: int, times: np.ndarray) -> bool:
    name, valid = sample.names[at], times[times != INVALID]
    if not is_numerals(sample.cells(at)):
        # A spelling that cannot be read still counts, so that it is refused rather than passed over.
        return sample.share(at, _DATE) > 0.5 or len(valid) > sample.filled(at) / 2
    if not len(valid) or np.median(valid) < EARLIEST:
        return False
    if _suggests_time(name) and not has_word(name, _DURATION):
        return True
    # Under another name, only a narrow band of numbers is more likely times than codes or amounts.
    low, high = np.quantile(valid, [0.05, 0.95])
    is_narrow = _YEARS_1995_TO_2050[0] < low < high < min(low + 3650 * DAY, _YEARS_1995_TO_2050[1])
    is_long = sample.share(at, r"^\d{8}|^\d{5}[.,]\d{4}") > 0.5
    return is_narrow and is_long and not has_word(name, "phone|ean|upc|isbn|gtin")


def _is_of_something_else(sample: Sample, at: int, found: dict[str, list[int]]) -> bool:
    """Such as the day on which a user signed up or an item came out."""
    if has_word(sample.names[at], _OF_SOMETHING_ELSE):
        return True
    if _rank(sample.names[at]) < BY_WORD or len(sample) < 50:
        return False
    items = list(proposed(sample.names, "item"))[:1]
    keys = [key for key in items if sample.distinct(key) * 3 < len(sample)]
    if "user" in found and is_numerals(sample.cells(at)) and not _suggests_time(sample.names[at]):
        keys += found["user"]  # a long number of each user's own, such as a telephone's
    elif "user" in found and "session" in found:
        keys += [
            key for key in found["user"] if sample.distinct(key) * 2 < sample.distinct(found["session"][0])
        ]
    return sample.distinct(at) > 1 and any(sample.determines(key, at) for key in keys)


def _is_days(times: np.ndarray) -> bool:
    valid = times[times != INVALID]
    return len(valid) > 0 and not (valid % DAY).any()


def _is_epoch(sample: Sample, at: int) -> bool:
    return sample.share(at, r"^\d{9}") > 0.5


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    both = (first != INVALID) & (second != INVALID)
    return bool(both.any() and (np.abs(first[both] - second[both]) < 1.6 * DAY).mean() >= 0.9)


def _best(sample: Sample, dated: dict[int, np.ndarray]) -> int:
    names, fullest = sample.names, max(map(sample.filled, dated))

    def standing(at: int) -> tuple[bool, bool, float]:
        # Among names that only end in a word for time, one word is as good as another.
        by_name = (
            _rank(names[at]) if _rank(names[at]) < BY_WORD else BY_WORD + (not _suggests_time(names[at]))
        )
        return sample.filled(at) < 0.8 * fullest, has_word(names[at], _NEAR_THE_EVENT), by_name

    best, *others = sorted(dated, key=lambda at: (standing(at), -sample.distinct(at)))
    for rival in (at for at in others if standing(at) == standing(best) and names[at] != names[best]):
        if not _agree(dated[best], dated[rival]) and sample.distinct(rival) > 1:
            raise two_readings("time", names[best], names[rival])
    # The same moments, told more finely: a click's own time beside its day.
    valid = dated[best][dated[best] != INVALID]
    if len(valid) and is_whole_days(valid):
        finer = [at for at in others if not standing(at)[0] and not _is_days(dated[at])]
        return next((at for at in finer if _agree(dated[best], dated[at])), best)
    return best

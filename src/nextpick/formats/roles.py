"""Which column plays which role. Names propose, and values decide."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from nextpick.core.errors import NextpickError
from nextpick.formats.counters import counts_lines, counts_visits
from nextpick.formats.events import usual_kind
from nextpick.formats.names import (
    BY_LABEL,
    BY_WORD,
    has_word,
    leaf,
    names_an_order,
    names_items,
    plain,
    position_of,
    proposed,
    rank,
    required_position,
    two_readings,
)
from nextpick.formats.nested import SEQUENCE_NUMBER
from nextpick.formats.options import Columns, FirstLog, is_left_out, several
from nextpick.formats.sample import Sample
from nextpick.formats.time_columns import choose_time

_MOST_KINDS = 200
_BRACKETED_LIST = r"^[\[{(].*[, ].*[\]})]$|^\[.*\]$"
_ANY_LIST = rf"{_BRACKETED_LIST}|^[\w.-]+([,;|] ?[\w.-]+)+$|^\S*\d\S*( \S*\d\S*)+$"


@dataclass
class Choice:
    """The positions of each role's columns. Only time may have more than one."""

    sample: Sample
    found: dict[str, list[int]] = field(default_factory=dict)
    settled: set[str] = field(default_factory=set)  # by the user or by an earlier table, so not to be revised
    is_unnamed_order: bool = False
    notes: list[str] = field(default_factory=list)

    def at(self, role: str) -> int | None:
        return self.found[role][0] if role in self.found else None

    @property
    def owner(self) -> int | None:
        return self.at("session" if "session" in self.found else "user")

    @property
    def is_orders(self) -> bool:
        session = self.at("session")
        return self.is_unnamed_order or (session is not None and names_an_order(self.sample.names[session]))

    def free(self) -> list[int]:
        taken = {at for positions in self.found.values() for at in positions}
        return [at for at in range(len(self.sample.names)) if at not in taken]

    def names(self) -> dict[str, list[str]]:
        return {role: [self.sample.names[at] for at in positions] for role, positions in self.found.items()}

    def unused(self) -> list[str]:
        return [self.sample.names[at] for at in self.free()[:200] if self.sample.filled(at)]


def choose_roles(sample: Sample, roles: Sequence[str], columns: Columns, earlier: FirstLog | None) -> Choice:
    """The user's names come first, then those of an `earlier` table of the same kind, then the evidence."""
    choice, names = Choice(sample), sample.names
    for role in roles:
        if value := getattr(columns, role, None):
            choice.settled.add(role)
            is_several = isinstance(value, list) or (role == "time" and value not in names)
            if not is_left_out(value):
                wanted = several(value) if is_several else [value]
                choice.found[role] = [required_position(role, name, names) for name in wanted]
    for role, wanted in earlier.columns.items() if earlier else ():
        positions = [at for name in wanted if (at := position_of(name, names)) in choice.free()]
        if role in roles and role not in choice.settled and len(positions) == len(wanted):
            choice.found[role] = [at for at in positions if at is not None]
            choice.settled.add(role)
    for role in (role for role in roles if role not in choice.settled):
        # What an earlier table had and did without is done without again.
        passed_over = earlier.unused if earlier and role not in earlier.columns else []
        free = [at for at in choice.free() if names[at] not in passed_over]
        if positions := _CHOOSERS[role](choice, free):
            choice.found[role] = positions
    return choice


def _ids(choice: Choice, role: str, free: list[int]) -> dict[int, float]:
    """The proposed columns that could hold ids. Empty ones come last."""
    sample = choice.sample
    ranks = {at: r for at, r in proposed(sample.names, role, free).items() if not sample.is_flags(at)}
    return {at: r for at, r in ranks.items() if sample.filled(at)} or {
        at: r for at, r in ranks.items() if r < BY_WORD or not sample.is_nested(at)
    }


def _users(choice: Choice, free: list[int]) -> list[int]:
    sample = choice.sample
    # A handful of devices are kinds of device.
    return [
        at
        for at in _ids(choice, "user", free)
        if not (has_word(sample.names[at], "device|browser") and sample.distinct(at) <= 8 < len(sample) / 20)
    ]


def _user(choice: Choice, free: list[int]) -> list[int]:
    return _users(choice, free)[:1]


def _visitor(choice: Choice, free: list[int]) -> list[int]:
    """A second id for people, such as a cookie beside a login. The whole log decides which is used."""
    sample, user = choice.sample, choice.at("user")
    if user is None or "user" in choice.settled:
        return []
    others = [at for at in _users(choice, free) if sample.distinct(at) * 2 >= sample.distinct(user)]
    return sorted(others, key=lambda at: -sample.filled(at))[:1]


def _session(choice: Choice, free: list[int]) -> list[int]:
    sample, names = choice.sample, choice.sample.names
    ranks = _ids(choice, "session", free)
    # A number for each row, such as a transaction's in a table of single purchases, groups nothing.
    grouping = [at for at in ranks if not sample.never_repeats(at) or len(sample) < 20]
    fullest = max(map(sample.filled, grouping), default=0)
    candidates = sorted(grouping, key=lambda at: (sample.filled(at) < fullest / 2, names_an_order(names[at])))
    candidates += [at for at in ranks if ranks[at] < BY_WORD or "user" not in choice.found]
    if not candidates and SEQUENCE_NUMBER in names:
        # Each list is a session, unless it is a user's history with a time for each item.
        row, times = names.index(SEQUENCE_NUMBER), proposed(names, "time", free)
        return [row] if "user" not in choice.found or all(sample.determines(row, at) for at in times) else []
    if candidates and "user" not in choice.found and counts_visits(sample, candidates[0]):
        raise NextpickError(
            f"'{names[candidates[0]]}' counts each visitor's visits, so it needs a user column beside it. "
            "Name that with columns.user=NAME."
        )
    return candidates[:1] or _unnamed_order(choice, free)


def _unnamed_order(choice: Choice, free: list[int]) -> list[int]:
    """A column called just "Name" or "id" is an order's if it groups lines of one customer and one moment."""
    sample, names = choice.sample, choice.sample.names
    is_lines = bool(proposed(names, "quantity")) or any(has_word(name, "line ?items?") for name in names)
    users, times = choice.found.get("user", []), list(proposed(names, "time", free))[:1]
    for at in free:
        bare = plain(leaf(names[at]))
        if bare == "order" or (is_lines and bare in ("name", "id", "number", "no", "reference", "ref")):
            codes, constants = sample.codes(at), users if bare == "order" else users + times
            # A click's place in its session changes from row to row, and an order's number does not.
            repeats = (np.diff(codes) == 0).sum()
            is_runs = 0 < repeats >= 0.9 * (len(sample) - sample.distinct(at)) and codes.min() >= 0
            if (
                is_runs
                and sample.distinct(at) > 1
                and all(sample.determines(at, other) for other in constants)
            ):
                choice.is_unnamed_order = True
                return [at]
    return []


def _item(choice: Choice, free: list[int]) -> list[int]:
    sample, names = choice.sample, choice.sample.names
    ranks = _ids(choice, "item", free)
    counters = [at for at in ranks if counts_lines(sample, at, choice.at("session"), len(ranks) > 1)]
    candidates = [at for at in ranks if at not in counters]
    if counters and not candidates:
        raise NextpickError(
            f"'{names[counters[0]]}' counts the lines of each order or session, so it is no item id. "
            "Name the item's column with columns.item=NAME."
        )
    fullest = max(map(sample.filled, candidates), default=0)

    def faults(at: int) -> tuple[bool, bool]:
        is_uninformative = len(sample) >= 20 and (sample.never_repeats(at) or sample.distinct(at) == 1)
        return sample.filled(at) < fullest / 2, is_uninformative

    candidates.sort(key=faults)
    if len(candidates) > 1:
        best, rival = candidates[:2]
        is_level = BY_WORD <= ranks[best] == ranks[rival] < BY_LABEL and faults(best) == faults(rival)
        if is_level and not (sample.determines(best, rival) and sample.determines(rival, best)):
            raise two_readings("item", names[best], names[rival])
    if candidates:
        choice.notes += [f"'{names[at]}' counts lines, so it is not the item." for at in counters]
    _refuse_lists(choice, free, candidates[:1])
    return candidates[:1]


def _refuse_lists(choice: Choice, free: list[int], chosen: list[int]) -> None:
    """Lists of items written as text would be learned as single items, or not at all."""
    sample, owner = choice.sample, choice.owner
    is_row_a_session = not chosen or owner is None or (len(sample) > 1 and sample.never_repeats(owner))
    for at in (at for at in free if at in chosen or names_items(sample.names[at])):
        if (
            is_row_a_session
            and rank(sample.names[at], "title") is None
            and rank(sample.names[at], "categories") is None
        ):
            holds_lists = sample.is_nested(at) or sample.share(at, _ANY_LIST) > 0.3
        else:
            holds_lists = at in chosen and sample.share(at, _BRACKETED_LIST) > 0.9
        if holds_lists:
            raise NextpickError(
                f"Column '{sample.names[at]}' holds lists of items. Give each item a row of its own, "
                "or save the lists as lists in JSON Lines or Parquet, with no other item column."
            )


def _time(choice: Choice, free: list[int]) -> list[int]:
    return choose_time(choice.sample, free, choice.found, choice.notes)


def _numbers(role: str) -> Callable[[Choice, list[int]], list[int]]:
    def choose(choice: Choice, free: list[int]) -> list[int]:
        sample = choice.sample
        ranks = proposed(sample.names, role, free)
        return [
            at for at in ranks if sample.is_numbers(at) or not (sample.filled(at) or sample.is_nested(at))
        ][:1]

    return choose


def _rating(choice: Choice, free: list[int]) -> list[int]:
    sample = choice.sample
    ranks = proposed(sample.names, "rating", free)
    numeric = [at for at in ranks if sample.is_numbers(at) and sample.share(at, r"^\d{8}") < 0.5]
    item = choice.at("item")
    if len(numeric) > 1 and item is not None and sample.distinct(item) * 2 < len(sample):
        # An item's average is the same in each of its rows.
        numeric = [at for at in numeric if not sample.determines(item, at)] or numeric
    if len(numeric) > 1 and BY_WORD <= ranks[numeric[0]] == ranks[numeric[1]]:
        raise two_readings("rating", *(sample.names[at] for at in numeric[:2]))
    return (numeric or list(ranks))[:1]


def _known_kinds(sample: Sample, at: int) -> tuple[float, set[str]]:
    """The share of the rows whose value is a usual word for an event, and the kinds that they mean."""
    if sample.distinct(at) > _MOST_KINDS:
        return 0, set()
    cells = sample.cells(at)
    kinds = [
        usual_kind(word) if len(word) < 50 and "/" not in word else None for word in cells.values.to_pylist()
    ]
    return np.array([kind is not None for kind in kinds])[cells.codes].mean(), set(filter(None, kinds))


def _event(choice: Choice, free: list[int]) -> list[int]:
    sample, names = choice.sample, choice.sample.names
    known = {at: _known_kinds(sample, at) for at in free if not sample.is_nested(at)}
    ranks = proposed(names, "event", known)
    sure = [at for at in ranks if re.search("event|action|behaviou?r|activity", plain(leaf(names[at])))]

    def speaks_of_events(at: int) -> bool:
        """A "type" may as well be a product's or a page's, so under such a name the values must say more."""
        share, kinds = known[at]
        if at in sure:
            return share > 0
        if has_word(names[at], "page|screen|url|path|source|referrer|payment|product|item|traffic"):
            return False
        if at in ranks:
            is_of_lines = choice.is_orders and "undo" in kinds
            return is_of_lines or (share > 0.5 and not kinds.isdisjoint({"click", "purchase"}))
        return share > 0.9 and "click" in kinds and not kinds.isdisjoint({"cart", "purchase"})

    speaking = [at for at in dict.fromkeys([*ranks, *known]) if speaks_of_events(at)]
    # Unknown words make no difference until reading.kinds or reading.events gives them a meaning.
    silent = [at for at in ranks if at in sure or (plain(names[at]) == "type" and not known[at][1])]
    silent = [at for at in silent if sample.distinct(at) <= _MOST_KINDS]
    return [*sorted(speaking, key=lambda at: known[at][0] < 0.5), *silent][:1]


def _status(choice: Choice, free: list[int]) -> list[int]:
    """Of an order. Where there are several such columns, the one that tells of cancellations."""
    sample = choice.sample
    ranks = [at for at in proposed(sample.names, "status", free) if not sample.is_nested(at)]
    telling = [at for at in ranks if "undo" in _known_kinds(sample, at)[1]]
    marks = [at for at in ranks if usual_kind(sample.names[at]) == "undo" and sample.filled(at)]
    return [*telling, *marks, *(at for at in ranks if has_word(sample.names[at], "status"))][:1]


_CHOOSERS: dict[str, Callable[[Choice, list[int]], list[int]]] = {
    "user": _user,
    "visitor": _visitor,
    "session": _session,
    "item": _item,
    "rating": _rating,
    "time": _time,
    "event": _event,
    "status": _status,
    **{role: _numbers(role) for role in ("order", "price", "quantity")},
}

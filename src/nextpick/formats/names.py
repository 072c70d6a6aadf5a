"""Recognising a header, and which of its columns plays which role."""

import re
from collections.abc import Iterable, Sequence

from nextpick.core.errors import NextpickError
from nextpick.formats.options import Columns, several

HEADER_SEARCH_ROWS = 50
NUMBER = re.compile(r"-?\d+([.,]\d+)*([eE]\+?\d+)?")

# Best first. Each name also matches with "id" after it, and that form is preferred.
_USUAL_NAMES = {
    "session": "session usersession sessionkey gasession visitid sid invoiceno invoice basketid "
    "cartid orderid orderno ordernumber",
    "item": "item product movie article sku stockcode productcode itemcode asin parentasin aid iid book isbn "
    "track song video content film anime page2clothingmodel",
    "user": "user customer visitor client member reviewer userpseudo uid username",
    "rating": "rating ratings stars score overall bookrating",
    "time": "timestamp datetime eventtime eventtimestamp ts time unixtime unixreviewtime clicktime clickedat "
    "viewedat ratedat occurredat createdat invoicedate eventdate orderdate ratingdate date",
    "order": "clickorder timeframe order sequence seq step",
    "event": "eventtype event eventname actiontype action behaviortype interactiontype type",
    "price": "price unitprice itemprice",
    "quantity": "quantity qty",
    "title": "title movietitle producttitle productname itemname name description",
    "categories": "genres genre categories category categoryname productcategory class tags "
    "page1maincategory",
    "year": "year releaseyear yearofrelease yearofpublication",
}
# These also match with an ending such as "no", as a last choice.
_NUMBERED = {
    "session": "session visit basket",
    "item": "item product article",
    "user": "user customer client member",
}
_ID_ROLES = ("session", "item", "user", "categories")
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")


def plain(name: str) -> str:
    """A column name without its case, spacing, punctuation or RecBole type."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]+", "", name.strip().casefold()) or name.strip()


def words(name: str) -> list[str]:
    """The lower-case words of a name, however they are joined."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def _usual_names(role: str) -> list[str]:
    names, endings = _USUAL_NAMES[role].split(), ("id", "") if role in _ID_ROLES else ("",)
    numbered = _NUMBERED.get(role, "").split()
    return [name + ending for name in names for ending in endings] + [
        name + ending for name in numbered for ending in ("no", "nr", "number", "code")
    ]


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip('" \t\n')) for cell in row)


def find_start(rows: Sequence[Sequence[str]], columns: Columns) -> tuple[int, bool]:
    """Where the table starts, below any title, and whether it starts with a header."""
    given = [value for value in columns.model_dump().values() if value]
    known = {plain(name) for value in given for name in [*several(value), str(value)] if not name.isdigit()}
    known |= {"id", *(name for role in _USUAL_NAMES for name in _usual_names(role))}

    def evidence(row: Sequence[str]) -> tuple[int, int]:
        named = sum(plain(cell) in known for cell in row)
        # A film called "Time" does not make its row a header.
        is_data = named == 1 and any(NUMBER.fullmatch(cell.strip()) for cell in row)
        return (0 if is_data else named, filled(row))

    best = max(range(len(rows)), key=lambda position: evidence(rows[position]), default=None)
    if best is not None and evidence(rows[best])[0]:
        return best, True
    wide = [position for position, row in enumerate(rows) if filled(row) > 1]
    return (wide[0] if wide and len(wide) > sum(filled(row) == 1 for row in rows[wide[0] :]) else 0), False


def has_role(names: Iterable[str], role: str, columns: Columns) -> bool:
    given = getattr(columns, role)
    return not set(map(plain, names)).isdisjoint([plain(given)] if given else _usual_names(role))


def match_roles(
    names: list[str], first_row: list[str], roles: Iterable[str], columns: Columns
) -> dict[str, list[int]]:
    """The positions of each role's columns. Only time may have more than one."""
    given = {role: getattr(columns, role, None) for role in roles}
    found = {
        role: _given_positions(role, value, names)
        for role, value in given.items()
        if value and str(value).lower() != "none"
    }
    for role in (role for role, value in given.items() if value is None):
        taken = {position for positions in found.values() for position in positions}
        free = {plain(name): at for at, name in reversed(list(enumerate(names))) if at not in taken}
        usual = [free[name] for name in _usual_names(role) if name in free][:1]
        if positions := _time_positions(usual, free, first_row) if role == "time" else usual:
            found[role] = positions
    return found


def _time_positions(usual: list[int], free: dict[str, int], first_row: list[str]) -> list[int]:
    clocks = [
        at for at in free.values() if re.fullmatch(r"\d\d?:\d\d[\d:.,]* ?([ap]m)?", first_row[at].lower())
    ]
    clock = [at for name, at in free.items() if at in clocks and (at in usual or name in ("time", "hour"))][
        :1
    ]
    dates = [free[name] for name in _usual_names("time") if name in free and free[name] not in clocks]
    if dates:
        is_whole = ":" in first_row[dates[0]] and "00:00:00" not in first_row[dates[0]]
        is_epoch = re.match(r"\d{9}", first_row[dates[0]])
        return dates[:1] if is_whole or is_epoch else dates[:1] + clock
    if all(part in free for part in _CALENDAR[:3]):
        parts = [free[part] for part in _CALENDAR if part in free]
        return parts[:3] + clock if clock else parts
    return [free["day"], *clock] if clock and "day" in free else usual


def _given_positions(role: str, value: str | list[str], names: list[str]) -> list[int]:
    is_one_column = isinstance(value, str) and (role != "time" or value in names)
    return [_position(role, name, names) for name in ([str(value)] if is_one_column else several(value))]


def _position(role: str, wanted: str, names: list[str]) -> int:
    plain_names = [plain(name) for name in names]
    if wanted in names:
        return names.index(wanted)
    if plain(wanted) in plain_names:
        return plain_names.index(plain(wanted))
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise NextpickError(f"columns.{role} names '{wanted}', which is not a column. {columns_found(names)}")


def columns_found(names: list[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:30])
    return f"Columns found: {shown}{', ...' if len(names) > 30 else ''}."

"""The roles that a column's name proposes. Whether its values suit them is decided in `roles`."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from nextpick.core.errors import NextpickError

HEADER_SEARCH_ROWS = 50
NUMBER = re.compile(r"-?\d+([.,]\d+)*([eE]\+?\d+)?")

# A name's rank for a role is below BY_WORD if the whole name is a usual one, and below BY_LABEL if its last
# words are. Past that it is only a label, such as a product's name in place of its id. Lower is better.
BY_WORD, BY_LABEL = 1000, 2000

# Best first. For an id, each name also matches with "id" after it, and that form is preferred.
_USUAL_NAMES = {
    "session": "session usersession sessionkey gasession visitid sid invoiceno invoice basketid "
    "cartid orderid orderno ordernumber",
    "item": "item product movie article sku stockcode productcode itemcode asin parentasin aid iid book isbn "
    "track song video content film anime page2clothingmodel",
    "user": "user customer visitor client member reviewer userpseudo uid username",
    "rating": "rating ratings stars score overall bookrating",
    "time": "timestamp datetime eventtime eventtimestamp ts time unixtime unixreviewtime clicktime clickedat "
    "viewedat ratedat occurredat createdat invoicedate eventdate orderdate ratingdate date",
    "order": "clickorder timeframe order sequence seq step addtocartorder hitnumber",
    "event": "eventtype event eventname actiontype action behaviortype interactiontype type",
    "price": "price unitprice itemprice itemcost",
    "quantity": "quantity qty units",
    "status": "orderstatus status financialstatus state",
    "title": "title movietitle producttitle productname itemname name description",
    "categories": "genres genre categories category categoryname productcategory class tags "
    "page1maincategory",
    "year": "year releaseyear yearofrelease yearofpublication",
}
_ID_ROLES = ("session", "item", "user", "categories")
_ID_ENDINGS = "id uuid guid key identifier hash token code ref reference no nr num number idx index"
_ORDERS = "order invoice basket cart transaction receipt purchase checkout ticket bill txn sale"
_PRODUCTS = "product sku item article movie book track song video film game recipe course listing variant"
# Nouns that name an id when an id's ending follows them.
_NUMBERED = {
    "session": f"session visit {_ORDERS}",
    "item": f"{_PRODUCTS} prod goods stock content news post story page document artist album business hotel",
    "user": "user customer visitor client member reviewer cust shopper buyer person account profile reader "
    "listener viewer player household pseudo distinct anonymous anon cookie browser device",
}
# Patterns for the last words of a name.
_LAST_WORDS = {
    "session": ["session", "visit", "invoice", "basket", "receipt", "transaction"],
    "item": [
        r"\w*sku",
        "asin",
        "isbn( 1[03])?",
        "product",
        "item",
        "article",
        "(ean|upc|gtin)( 13)?|barcode",
    ],
    "user": ["user", "customer", "visitor", "shopper|buyer", "user ?name", "cookie", "e ?mail( address)?"],
    "rating": ["ratings?( value)?", "stars?", "score"],
    "time": ["time ?stamp", "date ?time", "ts|tstamp|epoch", "time", "date|dat|dt", "at|on|when|day|created"],
    "order": ["(sequence|seq)( no| num| number)?"],
    "event": ["(event|action|behaviou?r|activity|interaction)( ?(type|name|kind|code))?", "type|kind|verb"],
    "price": ["unit price", "price( usd| eur| gbp)?"],
    "quantity": ["quantity|qty", "(quantity|qty) (ordered|sold|purchased)"],
    "status": [
        "status",
        "cancell?ed( at| on)?|refunded( at| on)?|returned|is (return|refund|cancel\\w*|void\\w*)",
    ],
    "title": ["title", f"({_PRODUCTS.replace(' ', '|')}|display|prod|lineitem) name"],
    "categories": [
        "(genres?|categor(y|ies))( (names?|path|code|list|ids?))?",
        "tags",
        "product type( name)?",
    ],
    "year": ["year"],
}
_LABELS = {
    "item": [
        f"({_PRODUCTS.replace(' ', '|')}|lineitem) (name|title|handle|slug|url|description)",
        "^(items|products|game)",
    ]
}
# After one of these, the name is a count, a flag, or about something other than the row's own event.
_NOT_ITS_OWN = {
    *("is", "has", "new", "returning", "n", "nb", "num", "count", "total", "per", "of", "avg", "average"),
    *("mean", "first", "last", "prev", "previous", "next", "related", "recommended", "referrer", "compare"),
    *("utm", "seller", "vendor", "merchant", "predicted"),
}
_UNITS = r"( (utc|gmt|local|iso|unix|s|secs?|seconds|ms|millis|us|usec|micros|ns))*"


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A column name without its case, spacing, punctuation or RecBole type."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]+", "", name.strip().casefold()) or name.strip()


def words(name: str) -> list[str]:
    """The lower-case words of a name, however they are joined."""
    bare = re.sub(r":(token|float)(_seq)?$", "", unicodedata.normalize("NFKC", name))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", bare)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def has_word(name: str, pattern: str) -> bool:
    return bool(re.search(rf"\b({pattern})\b", " ".join(words(name))))


def leaf(name: str) -> str:
    """`time` of `properties.time`."""
    return name.rpartition(".")[2]


@lru_cache
def _usual_names(role: str) -> list[str]:
    endings = ("id", "") if role in _ID_ROLES else ("",)
    return [name + ending for name in _USUAL_NAMES[role].split() for ending in endings]


@lru_cache(maxsize=16384)
def rank(name: str, role: str) -> float | None:
    """How strongly the name proposes the role, if at all."""
    usual = _usual_names(role)
    if plain(name) in usual:
        return usual.index(plain(name))
    if len(name) > 100:
        return None
    parts = words(re.sub(r"(?<=\w)\s*[(\[].*[)\]]", "", name).replace("#", " no"))
    if _NOT_ITS_OWN.intersection(parts[:-1]) and role != "status":
        return None
    if plain(leaf(name)) in usual and plain(leaf(name)) not in ("type", "order", "state"):
        return usual.index(plain(leaf(name))) + min(name.count("."), 9) * 100
    endings = _ID_ENDINGS.split()
    for place, noun in enumerate(_NUMBERED.get(role, "").split()):
        if ending := re.search(
            rf"{noun}s?({'|'.join(endings)})(hash(ed)?|str|int)?$|^id{noun}$", "".join(parts)
        ):
            return BY_WORD + place + endings.index(ending[1] or "id") / 100
    units = _UNITS if role == "time" else ""
    for base, patterns in ((BY_WORD + 500, _LAST_WORDS[role]), (BY_LABEL, _LABELS.get(role, []))):
        for place, pattern in enumerate(patterns):
            if re.search(rf"\b({pattern}){units}$", " ".join(parts)):
                return base + place
    return None


def proposed(names: Sequence[str], role: str, among: Iterable[int] | None = None) -> dict[int, float]:
    """The positions whose names propose the role, best first, with their ranks."""
    ranks = {at: rank(names[at], role) for at in (range(len(names)) if among is None else among)}
    return dict(sorted(((at, r) for at, r in ranks.items() if r is not None), key=lambda pair: pair[1]))


def names_an_id(name: str) -> bool:
    return (words(name) or [""])[-1] in _ID_ENDINGS.split() or plain(name).endswith("id")


def names_an_order(name: str) -> bool:
    return not re.search("session|visit", plain(name)) and any(
        noun in plain(name) for noun in _ORDERS.split()
    )


def names_items(name: str) -> bool:
    """Whether a column of lists with this name would hold items."""
    nouns = _PRODUCTS.replace(" ", "|")
    return has_word(name, f"({nouns}|aid|asin|click|view)s?(ids?)?|sequence|seq|history|basket")


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip('" \t\n')) for cell in row)


def find_start(rows: Sequence[Sequence[str]], expected: Iterable[str]) -> tuple[int, bool]:
    """Where the table starts, below any title, and whether it starts with a header."""
    known = {"id", *map(plain, expected), *(name for role in _USUAL_NAMES for name in _usual_names(role))}
    rows = [[cell.strip('" \t\n')[:200] for cell in row[:500]] for row in rows]

    def evidence(row: Sequence[str]) -> tuple[int, int]:
        named = sum(plain(cell) in known for cell in row)
        if any(_is_value(cell) for cell in row):
            # A film called "Time" does not make its row a header.
            return (named if named > 1 else 0, filled(row))
        ids = sum(rank(cell, role) is not None for cell in row if names_an_id(cell) for role in _NUMBERED)
        return (max(named, ids), filled(row))

    # Words in a title or a later row of text may look like names, but a header is as wide as its table.
    widths = sorted(filled(row) for row in rows if filled(row))
    wide_enough = [
        at for at, row in enumerate(rows) if filled(row) and filled(row) * 2 >= widths[len(widths) // 2]
    ]
    best = max(wide_enough, key=lambda position: evidence(rows[position]), default=None)
    if best is not None and evidence(rows[best])[0]:
        return best, True
    wide = [position for position, row in enumerate(rows) if filled(row) > 1]
    start = wide[0] if wide and len(wide) > sum(filled(row) == 1 for row in rows[wide[0] :]) else 0
    return start, len(wide) > 1 and _heads_values(rows[start], [rows[at] for at in wide if at > start])


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or re.match(r"\d+[-/.:]\d+[-/.:]\d", cell))


def _heads_values(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row of unknown words stands above a column of numbers or dates."""
    return not any(map(_is_value, first)) and any(
        all(at < len(row) and _is_value(row[at]) for row in below) for at, name in enumerate(first) if name
    )


def position_of(wanted: str, names: Sequence[str]) -> int | None:
    """Where a column is, given by its name, the last part of a nested name, or its number."""
    if wanted in names:
        return names.index(wanted)
    for spellings in ([plain(name) for name in names], [plain(leaf(name)) for name in names]):
        if plain(wanted) in spellings:
            return spellings.index(plain(wanted))
    return int(wanted) - 1 if wanted.isdecimal() and 1 <= int(wanted) <= len(names) else None


def required_position(role: str, wanted: str, names: Sequence[str]) -> int:
    position = position_of(wanted, names)
    if position is None:
        raise NextpickError(f"columns.{role} names '{wanted}', which is not a column. {columns_found(names)}")
    return position


def columns_found(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:30])
    return f"Columns found: {shown}{', ...' if len(names) > 30 else ''}."


def two_readings(role: str, first: str, second: str, option: str | None = None) -> NextpickError:
    option = f"columns.{option or role}"
    return NextpickError(
        f"Either '{first}' or '{second}' could be the {role}. Set {option}={first} or {option}={second}."
    )

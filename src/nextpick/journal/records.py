"""The rows of a journal. Every time is in microseconds since 1970, in UTC."""

import hashlib
import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

EVENT_KINDS = ("click", "cart", "purchase", "undo")
RATING, UNRATING, ITEMS, FORGETTING, ERASED = "rating", "unrating", "items", "forgetting", "erased"
SECOND = 1_000_000
DAY = 86_400 * SECOND
_EPOCH = datetime.fromtimestamp(0, UTC)

Cell = str | list[str] | None
FROM_CONTENT = "~"  # how `content_key_of` marks its keys


class Entry(NamedTuple):
    """One thing that happened. `number` is the order of commits, and is never used twice."""

    kind: str
    time: int
    received: int
    session: str | None = None
    user: str | None = None
    item: str | None = None
    rating: float | None = None
    list_id: str | None = None
    key: str | None = None  # a retry repeats it
    person: str | None = None  # the digest of a user who rates, or who is forgotten
    number: int = 0


class ItemChange(NamedTuple):
    """The latest value that one cell of the item table was given."""

    item: str
    column: str
    value: Cell
    number: int


class Changes(NamedTuple):
    entries: list[Entry]
    items: list[ItemChange]


class ShownList(NamedTuple):
    list_id: str
    time: int
    session: str | None
    person: str | None  # the user's digest
    route: str
    model_id: str
    trial: str | None  # the challenger's name, while there is one
    is_challenger: int
    items: str  # a JSON list of ids


def now() -> int:
    return time.time_ns() // 1000


def microseconds_of(iso: str | None) -> int:
    """A time with no zone is in UTC. None gives 0."""
    moment = datetime.fromisoformat(iso) if iso else _EPOCH
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def content_key_of(*parts: object) -> str:
    """The key of an entry that came with no id. Guessing could reveal its content, so erasing removes it."""
    return FROM_CONTENT + key_of(*parts)


def key_of(*parts: object) -> str:
    """A digest, because a client may have put a user's id into the id of a request."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()

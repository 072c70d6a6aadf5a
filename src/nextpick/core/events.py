"""One thing that a visitor did, as the journal keeps it and a live model takes it."""

from typing import NamedTuple


class Event(NamedTuple):
    session: str
    item: str
    user: str | None
    kind: str  # click, cart, purchase or undo
    time: int  # microseconds since 1970, in UTC


class Visit(NamedTuple):
    """The events of one session so far, oldest first."""

    items: list[str]
    events: list[str]
    user: str | None

"""The `columns.*` and `reading.*` parameters."""

import io
from typing import Any, Literal

from pydantic import Field, field_validator

from nextpick.core.options import Options

DateOrder = Literal["dmy", "mdy", "ymd"]
TimeUnit = Literal["days", "s", "ms", "us", "ns"]
Words = str | list[str] | None  # several as a list or as "view+cart"


class Columns(Options):
    """Column names, needed only where the right ones are not found.

    A number is a position, counted from 1. "none" leaves out a column that would be recognised.
    """

    session: str | None = None
    item: str | None = None
    time: Words = None  # such as "date+clock" or "year+month+day"
    user: str | None = None
    rating: str | None = None
    order: str | None = None
    event: str | None = None
    price: str | None = None
    quantity: str | None = None
    status: str | None = None
    title: str | None = None
    categories: str | None = None
    item_key: str | None = None  # the item table's column that holds the log's ids


class Kinds(Options):
    """The log's own words for each kind of event, where they are not the usual ones."""

    click: Words = None
    cart: Words = None
    purchase: Words = None
    undo: Words = None
    ignored: Words = None


class FirstLog(Options):
    """What reading a model's first log settled. One day's file is too small to settle it again."""

    columns: dict[str, list[str]] = Field(default_factory=dict)
    unused: list[str] = Field(default_factory=list)
    kinds: dict[str, str] = Field(default_factory=dict)
    other_words: str | None = None  # the kind of a word that is new and not a usual one
    is_orders: bool = False
    placeholders: dict[str, bool] = Field(default_factory=dict)
    sessions_per_user: bool = False
    elapsed_unit: TimeUnit | None = None  # set where times count from an unknown start
    unrated: list[float] = Field(default_factory=list)
    item_table: dict[str, str] = Field(default_factory=dict)


class Reading(Options):
    """What a file cannot say about itself."""

    encoding: str | None = None  # for files that are not Unicode
    separator: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: DateOrder | None = None
    time_unit: TimeUnit | None = None
    events: Words = None  # the only types to keep, each as a click; "all" keeps every type
    kinds: Kinds | None = None
    sheet: str | None = None
    first_log: FirstLog | None = None  # a model supplies this

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=name or "utf-8")
        except LookupError:
            raise ValueError("should be an encoding such as utf-8, cp1252 or utf-16") from None
        return name


def several(value: str | list[str]) -> list[str]:
    """The parts of a parameter. A plus joins them, because commas separate parameters."""
    return [part.strip() for part in (value.split("+") if isinstance(value, str) else value)]


def is_left_out(value: Words) -> bool:
    return str(value).lower() == "none" and value is not None


def options_to_store(columns: Columns, reading: Reading, first_log: FirstLog) -> dict[str, dict[str, Any]]:
    """The `columns` and `reading` for a later file.

    Names and units go under `first_log`, where they bind only a table that has those columns.
    """
    return {
        "columns": {role: name for role, name in columns if is_left_out(name)},
        "reading": reading.model_dump(exclude_none=True, exclude={"time_unit"})
        | {"first_log": first_log.model_dump(exclude_defaults=True)},
    }


# Options are immutable, so these can serve as default arguments.
USUAL_COLUMNS = Columns()
USUAL_READING = Reading()

"""The bodies of HTTP requests and answers, with their limits."""

from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
    StrictFloat,
    StringConstraints,
    model_validator,
)
from typing_extensions import TypedDict

from nextpick.core.options import Options
from nextpick.core.vocabulary import as_id
from nextpick.journal.records import microseconds_of

MOST_K, MOST_CLICKS, _MOST_CONDITIONS = 1_000, 10_000, 100
_YEAR_5000 = 1e11  # in seconds


def _text(value: Any) -> Any:
    if type(value) is str and "\0" in value:
        raise ValueError("text may not hold the character NUL")
    return as_id(value) if type(value) in (str, int, float) else value


def _microseconds(value: Any) -> int:
    if type(value) is str and not value.replace(".", "", 1).isdigit():
        if (moment := microseconds_of(value)) > 0:
            return moment
    elif type(value) in (str, int, float):
        number = float(value) if type(value) is str else value
        for per_second in (1, 10**3, 10**6, 10**9):
            if 0 <= number < _YEAR_5000 * per_second:
                return round(number * 10**6 / per_second)
    raise ValueError("a time is ISO text, or a count of seconds or milliseconds, and lies after 1970")


_ShortText = Annotated[str, StringConstraints(min_length=1, max_length=500)]
Id = Annotated[_ShortText, BeforeValidator(_text, json_schema_input_type=_ShortText | float)]
_FAIL_FAST = Field(fail_fast=True)  # otherwise a long list of bad ids costs an error for each
Ids = Annotated[list[Id], _FAIL_FAST]
Some = Annotated[list[Id], _FAIL_FAST, Field(max_length=MOST_CLICKS)]
K = Annotated[int, Field(ge=1, le=MOST_K, strict=True)]
Kind = Literal["click", "cart", "purchase", "undo"]
Time = Annotated[int, PlainValidator(_microseconds, json_schema_input_type=datetime | float)]
Value = StrictBool | Id


class Range(TypedDict, total=False):
    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)  # type: ignore[misc]

    min: float | None
    max: float | None


def _few(conditions: Any) -> Any:
    """Checked before any value is, as pydantic would gather an error for each."""
    if isinstance(conditions, dict):
        ranges = (given for given in conditions.values() if isinstance(given, dict))
        if max([len(conditions), *map(len, ranges)]) > _MOST_CONDITIONS:
            raise ValueError(f"it may have at most {_MOST_CONDITIONS} names")
    return conditions


class _Rules(Options):
    allow: Ids | None = Field(None, description="Show only these items.")
    deny: Ids | None = Field(None, description="Never show these items.")
    where: Annotated[
        dict[str, Value | Annotated[list[Value], _FAIL_FAST] | Range] | None, BeforeValidator(_few)
    ] = Field(None, description="Conditions on the item table's columns.")
    max_per_category: K | None = Field(None, description="The most items of one category in the list.")
    preview: bool = Field(
        False, description="No customer sees this list, so it is not stored and counts in no outcome."
    )

    def keywords(self) -> dict[str, Any]:
        """The fields that a model's method takes as they are."""
        return {name: value for name in _keywords(type(self)) if (value := self.__dict__[name]) is not None}


@cache
def _keywords(request: type[BaseModel]) -> list[str]:
    askers = {"user", "session_id", "new_events", "session", "events", "basket", "items", "item"}
    return [name for name in request.model_fields if name not in askers | {"preview"}]


class NewEvent(Options):
    item: Id
    event: Kind | None = Field(None, description="By default a click, or in a model of orders a purchase.")
    time: Time | None = Field(
        None, description="ISO text, or seconds or milliseconds since 1970. By default now."
    )
    list_id: Id | None = Field(None, description="The list in which the visitor saw the item.")
    event_id: Id | None = Field(None, description="Any unique text. A retry that repeats it is stored once.")


class Event(NewEvent):
    session_id: Id
    user: Id | None = None


class Events(Options):
    events: Annotated[list[Event], _FAIL_FAST, Field(max_length=MOST_CLICKS)]


class OfVisitor(_Rules):
    user: Id | None = None
    session_id: Id | None = Field(None, description="A session whose events the service has stored.")
    new_events: Annotated[list[NewEvent], _FAIL_FAST, Field(max_length=MOST_CLICKS)] | None = Field(
        None, description="Events of `session_id` to store first, which saves a request to /events."
    )
    reasons: bool = False

    @model_validator(mode="after")
    def _new_events_have_a_session(self) -> Self:
        if self.new_events and not self.session_id:
            raise ValueError("new_events needs a session_id")
        return self


class OfSession(OfVisitor):
    session: Some | None = Field(None, description="Item ids, oldest first, in place of the stored ones.")
    events: Annotated[list[Kind], _FAIL_FAST, Field(max_length=MOST_CLICKS)] | None = Field(
        None, description="The kind of each event of `session`."
    )
    goal: Literal["click", "cart", "purchase"] = "click"


class SessionRequest(OfSession):
    k: K = 20
    exclude_seen: bool = True
    exclude_history: bool = False


class RerankRequest(OfSession):
    items: Some = Field(description="The items to put in order.")
    k: K | None = None


class BasketRequest(OfVisitor):
    basket: Some | None = Field(
        None, description="Item ids, in any order. By default the cart of `session_id`."
    )
    k: K = 10
    exclude_history: bool = False

    @model_validator(mode="before")
    @classmethod
    def _takes_the_other_routes_names(cls, values: Any) -> Any:
        if isinstance(values, dict) and len(named := values.keys() & {"basket", "session", "items"}) == 1:
            return {"basket" if name in named else name: value for name, value in values.items()}
        return values

    @model_validator(mode="after")
    def _has_a_basket(self) -> Self:
        if self.basket is None and not self.session_id:
            raise ValueError("give a basket or a session_id")
        return self


class SimilarRequest(_Rules):
    item: Id
    k: K = 10
    user: Id | None = Field(None, description="Who is shown the list. It does not change the order.")
    session_id: Id | None = Field(None, description="The session that is shown the list.")


class UserRequest(_Rules):
    user: Id
    k: K = 10
    exclude_seen: bool = True


class SessionPick(Options):
    item: Id
    session: Some | None = None
    session_id: Id | None = None
    user: Id | None = None

    @model_validator(mode="after")
    def _has_a_session(self) -> Self:
        if self.session is None and not self.session_id:
            raise ValueError("give a session or a session_id")
        return self


class UserPick(Options):
    user: Id
    item: Id


class Rating(UserPick):
    rating: StrictFloat
    request_id: Id | None = Field(
        None, description="Any unique text. A retry that repeats it is stored once."
    )
    list_id: Id | None = Field(None, description="The list in which the user saw the item.")


_Words = Annotated[
    Annotated[str, StringConstraints(max_length=10_000)],
    BeforeValidator(_text, json_schema_input_type=str | float),
]
_Row = Annotated[
    dict[Id, StrictBool | _Words | Annotated[list[_Words], _FAIL_FAST] | None], BeforeValidator(_few)
]


class ItemRows(Options):
    items: Annotated[list[_Row], _FAIL_FAST, Field(max_length=MOST_CLICKS)] = Field(
        description="Each row has `item`, and any of `title`, `categories` and the other columns."
    )

    @model_validator(mode="before")
    @classmethod
    def _takes_a_bare_list(cls, values: Any) -> Any:
        return {"items": values} if isinstance(values, list) else values


class Item(BaseModel):
    item: str
    title: str | None = None


class Pick(Item):
    rank: int
    score: float | None
    reason: str | None = None


class Recommendations(BaseModel):
    items: list[Pick]
    fallback: bool = Field(
        description="Nothing was known about the session or user, so these are popular items."
    )
    unknown_clicks: int | None = None
    list_id: str = Field(description="Send it back with the events on this list's items.")
    model_id: str


class Reasons(BaseModel):
    reasons: list[dict[str, str | int | float | None]] = Field(
        description="The rows of the model's `explain`."
    )


class Receipt(BaseModel):
    duplicate: bool = Field(description="The rating was already stored, and was not counted again.")


class EventReceipt(BaseModel):
    accepted: int = Field(description="The events that were new.")
    duplicates: int = Field(description="The retries, and any events from before their user was forgotten.")


class ItemReceipt(BaseModel):
    changed: int = Field(description="The items that were added or changed.")


class StoredEvent(Item):
    event: str


class StoredSession(BaseModel):
    events: list[StoredEvent]
    user: str | None = None


class RatedItem(Item):
    rating: float


class Removal(BaseModel):
    removed: bool = Field(description="False if the user had no rating of that item.")


class Forgetting(BaseModel):
    events: int = Field(description="The events and ratings that were erased from the journal.")
    models: int = Field(description="The model files that no longer hold the user.")
    remaining: list[str] = Field(description="A sentence on each model that could not be changed.")


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    model: str = Field(description="The family: piagnn or larc.")
    name: str
    model_id: str
    trained_until: str | None
    slots: list[str] = Field(description="The kinds of list that the model gives.")
    calls: list[str] = Field(
        description="Which of events, reasons, explain, feedback, ratings and interests work."
    )
    journal: str = Field(description="It is ok, off, or failing if it cannot be read.")
    challenger: str | None = Field(description="The challenger's model_id.")
    refused_model: bool = Field(
        description="The latest model file could not be loaded, so an older one answers."
    )


class Problem(BaseModel):
    detail: str

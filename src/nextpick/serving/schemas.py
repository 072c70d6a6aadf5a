"""The bodies of HTTP requests and answers, with their limits."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, StrictFloat, model_validator
from typing_extensions import TypedDict

from nextpick.core.options import Options
from nextpick.core.vocabulary import as_id

MOST_K, MOST_CLICKS = 1_000, 10_000
Id = Annotated[
    str,
    BeforeValidator(lambda value: as_id(value) if type(value) in (str, int, float) else value),
    Field(min_length=1, max_length=500),
]
K = Annotated[int, Field(ge=1, le=MOST_K, strict=True)]
Session = Annotated[list[Id], Field(max_length=MOST_CLICKS, description="Item ids, oldest click first.")]


Kind = Literal["click", "cart", "purchase", "undo"]
Value = StrictBool | Id


class Range(TypedDict, total=False):
    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)  # type: ignore[misc]

    min: float | None
    max: float | None


class _Rules(Options):
    allow: list[Id] | None = None
    deny: list[Id] | None = None
    where: dict[str, Value | list[Value] | Range] | None = Field(
        None, description="Conditions on the item table's columns."
    )
    max_per_category: K | None = None


class _OfVisitor(_Rules):
    user: Id | None = None
    reasons: bool = False


class _OfSession(_OfVisitor):
    session: Session = Field(default_factory=list)
    events: Annotated[list[Kind], Field(max_length=MOST_CLICKS)] | None = Field(
        None, description="The kind of each event of the session."
    )
    goal: Literal["click", "cart", "purchase"] = "click"


class SessionRequest(_OfSession):
    k: K = 20
    exclude_seen: bool = True
    exclude_history: bool = False


class RerankRequest(_OfSession):
    items: Annotated[list[Id], Field(max_length=MOST_CLICKS, description="The items to put in order.")]
    k: K | None = None


class BasketRequest(_OfVisitor):
    basket: Annotated[list[Id], Field(max_length=MOST_CLICKS, description="Item ids, in any order.")]
    k: K = 10
    exclude_history: bool = False

    @model_validator(mode="before")
    @classmethod
    def _takes_the_other_routes_names(cls, values: Any) -> Any:
        if isinstance(values, dict) and len(named := values.keys() & {"basket", "session", "items"}) == 1:
            return {"basket" if name in named else name: value for name, value in values.items()}
        return values


class SimilarRequest(_Rules):
    item: Id
    k: K = 10


class UserRequest(_Rules):
    user: Id
    k: K = 10
    exclude_seen: bool = True


class SessionPick(Options):
    session: Session
    item: Id
    user: Id | None = None


class UserPick(Options):
    user: Id
    item: Id


class Rating(UserPick):
    rating: StrictFloat
    request_id: Id | None = Field(
        None, description="Any unique text. A retry that repeats it is stored once."
    )


class Item(BaseModel):
    item: str
    title: str | None = None


class Pick(Item):
    rank: int
    score: float
    reason: str | None = None


class Recommendations(BaseModel):
    items: list[Pick]
    fallback: bool = Field(
        description="Nothing was known about the session or user, so these are popular items."
    )
    unknown_clicks: int | None = None


class Reasons(BaseModel):
    reasons: list[dict[str, str | int | float]] = Field(description="The rows of the model's `explain`.")


class Receipt(BaseModel):
    duplicate: bool = Field(description="The rating was already stored, and was not counted again.")

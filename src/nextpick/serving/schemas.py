"""The bodies of HTTP requests and answers, with their limits."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, StrictFloat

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


class _Filters(Options):
    allow: list[Id] | None = None
    deny: list[Id] | None = None


class SessionRequest(_Filters):
    session: Session
    user: Id | None = None
    k: K = 20
    exclude_seen: bool = True


class UserRequest(_Filters):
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

"""LARC's settings and its two recipes."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from nextpick.core.errors import NextpickError
from nextpick.core.naming import known_name
from nextpick.core.options import Options
from nextpick.core.requests import NeverShow
from nextpick.ratings.roster import BASELINES, DEFAULT_LARC, PAPER_LARC

MODELS = (DEFAULT_LARC, PAPER_LARC, *BASELINES)
NOT_FOR_BASELINES = ("scorer", "automaton")  # a, b and levels still shape a baseline's `interests`

Share = Annotated[float, Field(gt=0, lt=1)]


class LARCSettings(Options):
    """A setting left at None is taken from the data when the model is fitted."""

    model: str = Field(
        default=DEFAULT_LARC,
        description="The name of a baseline to fit in LARC's place. The pipeline also takes it as plain "
        "`model`.",
    )
    scorer: Literal["collaborative", "means"] = Field(
        default="collaborative",
        description="The paper's recipe sets `means`, which is its equation 4 and its loop of rounds. A "
        "baseline refuses `means`.",
    )
    automaton: bool = Field(
        default=True,
        description="With `false`, users keep their interests, but the lists ignore them. A baseline "
        "refuses `false`.",
    )
    a: Annotated[float, Field(gt=0, le=1)] | None = Field(
        default=None,
        description="The reward rate says how far a like moves a user's interests. By default it is "
        "chosen on validation, from 0.04 to 0.3.",
    )
    b: Annotated[float, Field(ge=0, le=1)] | None = Field(
        default=None,
        description="The penalty rate says how far a dislike moves them. By default it is chosen on "
        "validation, from 0.02 to 0.2.",
    )
    levels: Literal[1, 2] = Field(
        default=1,
        description="With 2, each genre has an automaton over decades, which `decade_interests` shows. "
        "The item table must have years.",
    )
    rating_low: float | None = Field(
        default=None,
        description="This is the lowest rating of the scale, which is inferred by default. If it is "
        "given, lower ratings are dropped and counted.",
    )
    rating_high: float | None = Field(
        default=None,
        description="This is the highest rating of the scale, which is inferred by default. If it is "
        "given, higher ratings are dropped and counted.",
    )
    like_threshold: float | None = Field(
        default=None,
        description="A rating of at least this is a like. By default it is the middle of the scale.",
    )
    split: Literal["user", "global"] = Field(
        default="user",
        description="Validation and testing cut each user's history (`user`), or all ratings at one "
        "moment (`global`). With `global`, the model also learns what users rate when they "
        "come back.",
    )
    train_share: Share = Field(
        default=0.8,
        description="This share of the ratings, rounded down, comes before the test.",
    )
    repeats: Annotated[int, Field(ge=2)] = Field(
        default=20,
        description="The paper's loop of rounds is scored this many times, with seeded draws.",
    )
    validation_users: Annotated[int, Field(ge=1)] = Field(
        default=5_000,
        description="With more users than this, settings are chosen on a seeded sample, and the report "
        "says so.",
    )
    evaluation_users: Annotated[int, Field(ge=1)] = Field(
        default=10_000,
        description="With more test users than this, a seeded sample is scored, and the report says so.",
    )
    never_show: NeverShow = Field(
        default=(),
        description="These items are kept out of every list. Give them as `larc.never_show=50+181`, or as "
        "a list in Python.",
    )

    @model_validator(mode="after")
    def _scale_ascends(self) -> Self:
        if None not in (self.rating_low, self.rating_high) and self.rating_low >= self.rating_high:  # type: ignore[operator]
            raise ValueError("rating_low must be below rating_high")
        return self

    @model_validator(mode="after")
    def _parts_fit_the_model(self) -> Self:
        for name in NOT_FOR_BASELINES if self.model in BASELINES else ():
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"{self.model} has no {name}")
        return self


RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {"scorer": "means", "a": 0.3, "b": 0.4},
}


def larc_settings(recipe: str, overrides: Mapping[str, Any]) -> LARCSettings:
    """The recipe's settings, with `overrides` on top. An override of None leaves the recipe's value."""
    if recipe not in RECIPES:
        raise NextpickError(f"Unknown recipe {recipe!r}. Choose from: {', '.join(RECIPES)}.")
    given = {
        name: value
        for name, value in overrides.items()
        if value is not None or name not in LARCSettings.model_fields
    }
    model = known_name(given.get("model", DEFAULT_LARC), MODELS)
    if model in BASELINES and recipe != "default":
        raise NextpickError(f"recipe={recipe} is for LARC. {model} has only one recipe.")
    values = RECIPES["paper" if model == PAPER_LARC else recipe] | given | {"model": model}
    return LARCSettings.parse(values, within="larc")

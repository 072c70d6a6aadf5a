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

    model: str = DEFAULT_LARC
    scorer: Literal["collaborative", "means"] = "collaborative"
    automaton: bool = True
    a: Annotated[float, Field(gt=0, le=1)] | None = None
    b: Annotated[float, Field(ge=0, le=1)] | None = None
    levels: Literal[1, 2] = 1
    rating_low: float | None = None
    rating_high: float | None = None
    like_threshold: float | None = None
    split: Literal["user", "global"] = "user"
    train_share: Share = 0.8
    repeats: Annotated[int, Field(ge=2)] = 20
    validation_users: Annotated[int, Field(ge=1)] = 5_000
    evaluation_users: Annotated[int, Field(ge=1)] = 10_000
    never_show: NeverShow = ()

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

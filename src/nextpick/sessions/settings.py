"""How a click log is prepared, PIA-GNN's settings, and its two recipes. docs/parameters.md describes each."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from nextpick.core.errors import NextpickError
from nextpick.core.naming import known_name
from nextpick.core.options import Options
from nextpick.core.requests import NeverShow
from nextpick.sessions.roster import PIA_GNN, ROSTER, Entry

Protocol = Literal["default", "diginetica", "yoochoose", "yoochoose1_64"]
Share = Annotated[float, Field(ge=0, lt=1)]
_FEWEST_STEPS, _MOST_EPOCHS = 600, 30


class SessionRules(Options):
    min_item_clicks: PositiveInt = 5
    max_session_clicks: Annotated[int, Field(ge=2)] = 2_000
    gap_minutes: PositiveFloat = 30
    test_days: PositiveFloat | None = None
    validation_days: PositiveFloat | None = None
    orders: bool | None = None


class PIAGNNSettings(Options):
    """The defaults are `recipe=default`. `sized_for` fits a few of them to the log."""

    model: str = PIA_GNN
    rule: dict[str, NonNegativeFloat] = Field(default_factory=dict)  # a counting baseline's own settings

    # The paper's parts
    dimensions: Annotated[int, Field(ge=2, le=1024)] = 96
    graph_steps: Annotated[int, Field(ge=0, le=8)] = 1
    personalised: bool = True
    interest: bool = True
    attention_layers: Annotated[int, Field(ge=0, le=8)] = 2
    window: Annotated[int, Field(ge=1, le=200)] = 20
    history: Annotated[int, Field(ge=0, le=200)] = 20

    # Additions to the paper
    cosine_scale: PositiveFloat | None = 13.0
    click_features: bool = True
    shortcuts: bool = True
    categories: bool = True
    titles: bool = True
    text_encoder: str | None = None
    event_kinds: bool = True
    second_stage: bool = True

    # Lists
    home_page: bool = True
    never_show: NeverShow = ()

    # Training
    loss: Literal["softmax", "bpr"] = "softmax"
    epochs: PositiveInt = 5
    batch_size: PositiveInt = 512
    negatives: PositiveInt | None = 3072
    learning_rate: PositiveFloat = 0.003
    embedding_rate: PositiveFloat = 0.008
    schedule: Literal["linear", "steps"] = "linear"
    l2: NonNegativeFloat = 0.0
    dropout: Share = 0.3
    candidate_dropout: Share = 0.15
    user_dropout: Share = 0.2
    recency: NonNegativeFloat = 0.5
    update_epochs: PositiveInt = 3
    remembered_clicks: PositiveInt = 2_000_000
    bfloat16: bool = True
    device: Literal["auto", "cpu", "cuda"] = "auto"

    @field_validator("model")
    @classmethod
    def _as_printed(cls, typed: str) -> str:
        return known_name(typed, ROSTER)

    @model_validator(mode="after")
    def _parts_fit_the_model(self) -> Self:
        if self.loss == "bpr" and self.interest:
            raise ValueError("loss=bpr needs interest=false")
        return self

    @property
    def entry(self) -> Entry:
        return ROSTER[self.model]

    @property
    def is_rule(self) -> bool:
        return self.entry.family == "rule"

    def sized_for(self, pairs: int, items: int, kinds: int) -> Self:
        """A copy in which the log's size decides these settings, unless the recipe or the user gave them."""
        batch_size = self.batch_size
        if "batch_size" not in self.model_fields_set:
            batch_size = min(max(2 ** round(math.log2(pairs / 200)), 32), batch_size)
        plenty = plenty_of(pairs, items)
        sized = {
            "batch_size": batch_size,
            "event_kinds": kinds > 1,
            "epochs": min(max(round(_FEWEST_STEPS * batch_size / pairs), self.epochs), _MOST_EPOCHS),
            "dropout": round(self.dropout * (1 - 2 / 3 * plenty), 3),
            "candidate_dropout": round(self.candidate_dropout * (1 - plenty), 3),
            # One item must be able to outweigh all the others, whose sum grows with the catalogue.
            "cosine_scale": round(max(1.2 * math.log(items), 8.0), 1),
        }
        return self.model_copy(update={name: sized[name] for name in sized.keys() - self.model_fields_set})


def plenty_of(pairs: int, items: int) -> float:
    """From 0 where items have few pairs each, and overfitting is the risk, to 1 where they have plenty."""
    return min(max(math.log(pairs / items / 25, 16), 0), 1)


RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "dimensions": 100,
        "cosine_scale": None,
        "click_features": False,
        "shortcuts": False,
        "categories": False,
        "titles": False,
        "event_kinds": False,
        "second_stage": False,
        "epochs": 6,
        "batch_size": 100,
        "negatives": None,
        "learning_rate": 0.001,
        "embedding_rate": 0.001,
        "schedule": "steps",
        "l2": 1e-5,
        "dropout": 0.2,
        "candidate_dropout": 0.0,
        "recency": 0.0,
    },
}


def piagnn_settings(
    recipe: str, overrides: Mapping[str, Any], model: str | None = None, epochs: int | None = None
) -> PIAGNNSettings:
    """The recipe's settings, then the model's, then `overrides`, to which `model` and `epochs` belong."""
    if recipe not in RECIPES:
        raise NextpickError(f"Unknown recipe {recipe!r}. Choose from: {', '.join(RECIPES)}.")
    overrides = {**overrides, **({"model": model} if model else {}), **({"epochs": epochs} if epochs else {})}
    name = known_name(overrides.get("model", PIA_GNN), ROSTER)
    if recipe != "default" and ROSTER[name].family != "piagnn":
        raise NextpickError(f"recipe={recipe} is PIA-GNN's, so it cannot go with model={name}.")
    entry = ROSTER[name]
    for setting, value in overrides.items():
        is_read = setting != "rule" if entry.takes is None else setting in entry.takes
        # Repeating the value that the model has anyway does no harm.
        usual = PIAGNNSettings().model_dump() | entry.settings
        if not is_read and setting in usual and value != usual[setting]:
            raise NextpickError(f"{name} has no {setting}, so leave out piagnn.{setting}.")
    return PIAGNNSettings.parse(RECIPES[recipe] | ROSTER[name].settings | overrides, within="piagnn")

"""How a click log is prepared, PIA-GNN's settings, and its two recipes."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from nextpick.core.errors import NextpickError
from nextpick.core.naming import known_name
from nextpick.core.options import Options
from nextpick.core.requests import NeverShow
from nextpick.sessions.roster import PIA_GNN, ROSTER, Entry

Protocol = Literal["default", "last_item", "diginetica", "yoochoose", "yoochoose1_64"]
Share = Annotated[float, Field(ge=0, lt=1)]
_FEWEST_STEPS, _MOST_EPOCHS, _LONGEST_WINDOW = 600, 30, 50


class SessionRules(Options):
    min_item_clicks: PositiveInt = Field(
        default=5,
        description="The network does not train on items with fewer clicks than this in the training period.",
    )
    max_session_clicks: int = Field(
        default=2_000,
        ge=2,
        description="A longer session keeps only this many of its latest clicks, so that a robot cannot "
        "swamp the log.",
    )
    gap_minutes: PositiveFloat = Field(
        default=30,
        description="In a log with users but no session ids, a longer pause than this starts a new session.",
    )
    test_days: PositiveFloat | None = Field(
        default=None,
        description="How many of the last days are the test period. By default it is the last 7, held "
        "between 10,000 and 250,000 clicks, and to a tenth of the log.",
    )
    validation_days: PositiveFloat | None = Field(
        default=None,
        description="How many days before the test period are the validation period. By default it is the "
        "last tenth of what remains, up to 50,000 clicks.",
    )
    orders: bool | None = Field(
        default=None,
        description="Whether each session is an order, whose lines are a set. By default the log decides.",
    )


class BacktestRules(Options):
    periods: int = Field(default=4, ge=2, le=100, description="How many consecutive periods are tested.")
    days: float | None = Field(
        default=None,
        gt=0,
        le=3660,
        description="The length of each period in days, such as 7, or 0.25 for six hours. By default it is "
        "the longest round length at which a period holds no more events than a test period would.",
    )


class PIAGNNSettings(Options):
    """The defaults are `recipe=default`. `sized_for` fits a few of them to the log."""

    model: str = Field(
        default=PIA_GNN,
        description="The model to train, as with the plain `model` parameter. A baseline changes some of "
        "the other defaults, and refuses the settings that it does not read.",
    )
    rule: dict[str, NonNegativeFloat] = Field(
        default_factory=dict,
        description="The settings of a baseline that only counts. Any that you leave out are chosen on "
        "validation.",
    )

    # The paper's parts
    dimensions: int = Field(default=96, ge=2, le=1024, description="The length of every vector.")
    graph_steps: int = Field(
        default=1, ge=0, le=8, description="How many rounds the gated graph layer runs. 0 switches it off."
    )
    personalised: bool = Field(
        default=True,
        description="Whether known users have their own vectors and histories. `false` is the paper's -U "
        "ablation.",
    )
    interest: bool = Field(
        default=True,
        description="Whether the network has interest attention. `false` is the paper's -I ablation.",
    )
    attention_layers: int = Field(
        default=2,
        ge=0,
        le=8,
        description="How many layers of self-attention there are. 0 is the paper's -A ablation.",
    )
    window: int = Field(
        default=20,
        ge=1,
        le=200,
        description="How many of a session's latest clicks the network reads. Unless you set it, it grows "
        "to as many as 50 where most clicks come late in a long session.",
    )
    history: int = Field(
        default=20,
        ge=0,
        le=200,
        description="How many clicks from the user's earlier sessions join the graph.",
    )

    # Additions to the paper
    cosine_scale: PositiveFloat | None = Field(
        default=13.0,
        description="Scores are cosines times this, and `null` makes them dot products. Unless you set "
        "it, it is 1.2 times the logarithm of the number of items, and at least 8.",
    )
    click_features: bool = Field(
        default=True,
        description="Whether the network reads each item's age and repeat count in the session, and has a "
        "part that scores repeat clicks.",
    )
    shortcuts: bool = Field(
        default=True,
        description="Whether the network has a residual around attention and the user's vector in its "
        "query, and starts training by passing items straight through.",
    )
    categories: bool = Field(
        default=True, description="Whether an item table's categories are added to the item vectors."
    )
    titles: bool = Field(
        default=True, description="Whether the words of an item table's titles are added to the item vectors."
    )
    text_encoder: str | None = Field(
        default=None, description="The name or folder of a sentence encoder, which then reads the titles too."
    )
    event_kinds: bool = Field(
        default=True,
        description="Whether the network reads if an item was clicked, carted or bought. Unless you set "
        "it, it is on only for a log with several kinds of event.",
    )
    second_stage: bool = Field(
        default=True,
        description="Whether to fit a ranker for each job. Each is kept only if it helps on validation.",
    )

    # Lists
    home_page: bool = Field(
        default=True,
        description="Whether a known user with no session gets a list of their own, in place of the "
        "trending items.",
    )
    never_show: NeverShow = Field(default=(), description="Items that no list may hold, joined by `+`.")

    # Training
    loss: Literal["softmax", "bpr"] = Field(
        default="softmax", description="The training loss. `bpr` is pairwise, and needs `interest=false`."
    )
    epochs: PositiveInt = Field(
        default=5,
        description="How many passes are made over the training pairs, of which the best on validation is "
        "kept. Unless you set it, a small log gets up to 30.",
    )
    batch_size: PositiveInt = Field(
        default=512,
        description="How many pairs each training step takes. Unless you set it, a small log gets as few "
        "as 32.",
    )
    negatives: PositiveInt | None = Field(
        default=3072,
        description="How many items each step samples as wrong answers. `null` uses them all, which is "
        "the full softmax.",
    )
    learning_rate: PositiveFloat = Field(default=0.003, description="The learning rate of the network.")
    embedding_rate: PositiveFloat = Field(
        default=0.008,
        description="The learning rate of the item and user vectors. Unless you set it, it is "
        "0.012 for long histories.",
    )
    schedule: Literal["linear", "steps"] = Field(
        default="linear",
        description="`linear` warms the learning rates up and then lowers them steadily to zero. `steps` "
        "divides them by ten every 3 epochs.",
    )
    l2: NonNegativeFloat = Field(default=0.0, description="The strength of the L2 penalty on the weights.")
    dropout: Share = Field(
        default=0.3,
        description="The dropout on the session's item vectors and in the attention layers. Unless you "
        "set it, it falls to 0.1 where items have many pairs each, and long histories get a quarter of it.",
    )
    candidate_dropout: Share = Field(
        default=0.15,
        description="The dropout on the candidates' vectors. Unless you set it, it falls to 0 where items "
        "have many pairs each.",
    )
    user_dropout: Share = Field(
        default=0.2,
        description="The share of known users' pairs that are trained on as if they were anonymous.",
    )
    recency: NonNegativeFloat = Field(
        default=0.5,
        description="How far the shuffle moves newer pairs towards the end of an epoch. 0 is a plain "
        "shuffle.",
    )
    update_epochs: PositiveInt = Field(
        default=3,
        description="How many passes are made over a later period, as in an update. Unless "
        "you set it, long histories get 1.",
    )
    remembered_clicks: PositiveInt = Field(
        default=2_000_000,
        description="How many of the newest events the model keeps whole, for the second stage and for "
        "updates.",
    )
    bfloat16: bool = Field(
        default=True,
        description="Whether to train with bfloat16 products, where the hardware has them. "
        "Final scores are always float32.",
    )
    device: Literal["auto", "cpu", "cuda"] = Field(
        default="auto", description="Where to train. `auto` takes a GPU if there is one."
    )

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

    def sized_for(self, pairs: int, items: int, kinds: int, prefix: float = 0) -> Self:
        """A copy in which the log's size decides these settings, unless the recipe or the user gave them.

        `prefix` is the median number of clicks before a target.
        """
        batch_size = self.batch_size
        if "batch_size" not in self.model_fields_set:
            batch_size = min(max(2 ** round(math.log2(pairs / 200)), 32), batch_size)
        plenty = plenty_of(pairs, items)
        sized = {
            "batch_size": batch_size,
            "event_kinds": kinds > 1,
            "window": min(max(round(prefix), self.window), _LONGEST_WINDOW),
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
        "window": 20,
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


def recipe_of(settings: PIAGNNSettings) -> str:
    """The recipe that a model's settings are nearest to."""
    kept = [getattr(settings, name) == value for name, value in RECIPES["paper"].items()]
    return "paper" if settings.entry.family == "piagnn" and sum(kept) > len(kept) / 2 else "default"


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

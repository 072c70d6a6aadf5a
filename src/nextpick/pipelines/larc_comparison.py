"""LARC's two recipes and its baselines, on one split."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
from kedro.pipeline import Pipeline

from nextpick.core.comparison import Outcome
from nextpick.core.digest import run_key
from nextpick.core.errors import NextpickError
from nextpick.core.naming import chosen_names
from nextpick.core.provenance import Provenance
from nextpick.pipelines import own_copy, own_names
from nextpick.pipelines.comparing import comparison_nodes, outcomes_in_turn
from nextpick.pipelines.larc.pipeline import preparation
from nextpick.ratings.baselines.selection import refusal
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import RatingData
from nextpick.ratings.evaluation.comparison import settings_of, split_key, trial
from nextpick.ratings.model import LARC
from nextpick.ratings.roster import BASELINES
from nextpick.ratings.settings import MODELS
from nextpick.reporting.larc_comparison import comparison_report, headline

logger = logging.getLogger(__name__)

_NAME = "larc_comparison"
Names = str | list[str] | None


def compare(
    train: RatingData, test: RatingLog, models: Names, overrides: dict[str, Any], seed: int, out: str
) -> Iterator[tuple[Outcome, list[Outcome]]]:
    """A model that cannot use this data is left out, so that it does not cost the others' results."""
    names, refused = chosen_names(models, MODELS, MODELS), _refused(models, train)
    if len(refused) == len(names):
        raise NextpickError(refused[names[0]])
    for reason in refused.values():
        logger.warning("Left out: %s", reason)
    data_key = split_key(train, test)
    # Made one at a time, so that only one fitted model is in memory.
    entered = (LARC(seed=seed, **settings_of(name, overrides)) for name in names if name not in refused)
    entrants = (
        (model.settings.model, run_key(data_key, model.settings, seed), partial(trial, model, train, test))
        for model in entered
    )
    yield from outcomes_in_turn(out, _NAME, entrants)


def report(
    provenance: Provenance, outcomes: list[Outcome], table: pd.DataFrame, train: RatingData, models: Names
) -> tuple[str, str]:
    page = comparison_report(provenance, outcomes, table, list(_refused(models, train).values()))
    return page, headline(outcomes)


def create_pipeline() -> Pipeline:
    train, test = own_names(_NAME, ["train_ratings", "test_ratings"])
    inputs = [train, test, "params:models", "params:larc", "params:seed", "params:out"]
    models = comparison_nodes("larc", compare, inputs, report, [train, "params:models"])
    return Pipeline([own_copy(_NAME, preparation(), "larc_provenance"), models], tags=_NAME)


def _refused(models: Names, train: RatingData) -> dict[str, str]:
    baselines = [name for name in chosen_names(models, MODELS, MODELS) if name in BASELINES]
    return {name: reason for name in baselines if (reason := refusal(name, train.facts))}

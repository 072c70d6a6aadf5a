"""`--pipeline=piagnn_tune`: an Optuna search on the validation period."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from kedro.pipeline import Node, Pipeline
from omegaconf import OmegaConf

from nextpick.pipelines import group, own_copy, own_names
from nextpick.pipelines.piagnn.pipeline import TRAINING_INPUTS, preparation
from nextpick.sessions.settings import piagnn_settings

_NAME = "piagnn_tune"


def search(
    clicks: pd.DataFrame,
    pairs: pd.DataFrame,
    validation_clicks: pd.DataFrame,
    validation_pairs: pd.DataFrame,
    item_table: pd.DataFrame,
    recipe: str,
    overrides: dict[str, Any],
    model: str | None,
    epochs: int | None,
    seed: int,
    out: str,
    minutes: float,
) -> Iterator[tuple[Any, str, dict[str, float]]]:
    """Yields after every trial, so that an interrupted search has written its best settings so far."""
    from nextpick.sessions.training.tuning import Search

    given, store = (
        piagnn_settings(recipe, overrides, model, epochs),
        Path(out) / "06_models/piagnn_steps/tuning.log",
    )
    found = Search(
        (clicks, pairs), (validation_clicks, validation_pairs), item_table, given, int(seed), store
    )
    implied = given.entry.settings.keys() - overrides.keys()  # by the model's name, and wrong for another
    for trial in found.run(minutes):
        best = found.study.best_trial
        tuned = given.model_dump(exclude_unset=True, exclude=implied) | best.params
        metrics = {
            "trials": len(found.study.trials),
            "best_trial": best.number,
            "best_recall_plus_mrr": best.values[0],
            "untuned_recall_plus_mrr": found.completed()[0].values[0],
        }
        yield trial, OmegaConf.to_yaml({"piagnn": tuned}), metrics


def headline(metrics: dict[str, float]) -> str:
    return (
        f"After {metrics['trials']} trials, Recall@20 plus MRR@20 on validation went from "
        f"{metrics['untuned_recall_plus_mrr']:.2%} to {metrics['best_recall_plus_mrr']:.2%}"
    )


def create_pipeline() -> Pipeline:
    tuning = group(
        "tuning",
        Node(
            search,
            own_names(_NAME, [*TRAINING_INPUTS, "params:tune_minutes"]),
            ["piagnn_tune_trial", "piagnn_tune_parameters", "piagnn_tune_metrics"],
            name="search",
        ),
        Node(headline, "piagnn_tune_metrics", "piagnn_tune_headline", name="summarise"),
    )
    return Pipeline([own_copy(_NAME, preparation(), "piagnn_provenance"), tuning], tags=_NAME)

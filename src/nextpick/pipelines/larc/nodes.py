"""LARC's nodes."""

import logging
from typing import Any

import pandas as pd

from nextpick.core.provenance import Provenance
from nextpick.ratings import workflow
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import RatingData
from nextpick.ratings.evaluation.metrics import Curve
from nextpick.ratings.evaluation.protocols import evaluate, sweep_rates
from nextpick.ratings.evaluation.simulation import Simulation, simulate
from nextpick.ratings.model import LARC
from nextpick.ratings.scoring.tuning import SweepCell
from nextpick.ratings.settings import larc_settings
from nextpick.reporting.larc import headline, larc_report

logger = logging.getLogger(__name__)


def ingest(
    ratings: str | None,
    items: str | None,
    columns: dict[str, Any],
    reading: dict[str, Any],
    seed: int,
    recipe: str,
    overrides: dict[str, Any],
) -> tuple[pd.DataFrame, pd.DataFrame, Provenance]:
    """The ratings, and the item table, which is empty if none was given."""
    if ratings is None:
        logger.warning("No ratings=PATH was given, so LARC runs on simulated ratings and items.")
        return workflow.simulate(seed)
    if items is None:
        logger.warning("No items=PATH was given, so LARC has no genres to learn and no titles to show.")
    return workflow.read(ratings, items, columns, reading, larc_settings(recipe, overrides))


def clean(
    ratings: pd.DataFrame, items: pd.DataFrame, provenance: Provenance, recipe: str, overrides: dict[str, Any]
) -> tuple[RatingData, Provenance]:
    return workflow.clean_ratings(ratings, items, larc_settings(recipe, overrides), provenance)


def split(data: RatingData, recipe: str, overrides: dict[str, Any]) -> tuple[RatingData, RatingLog]:
    return workflow.split_in_time(data, larc_settings(recipe, overrides))


def fit(
    data: RatingData, recipe: str, overrides: dict[str, Any], seed: int, model: str | None = None
) -> LARC:
    return LARC(recipe, seed, **overrides | ({"model": model} if model else {})).fit_cleaned(data)


def refit(data: RatingData, evaluated: LARC) -> LARC:
    """The model to use: the evaluated one's recipe and settings, on the test period too."""
    return fit(data, evaluated.recipe, evaluated.settings.model_dump(), evaluated.seed)


def simulate_users(model: LARC) -> dict[str, Any]:
    return simulate(model).model_dump()


def sweep(model: LARC) -> pd.DataFrame:
    return pd.DataFrame(sweep_rates(model), columns=list(SweepCell._fields), dtype=float)


def score(model: LARC, test: RatingLog, simulation: dict[str, Any]) -> tuple[dict[str, float], list[dict]]:
    evaluation = evaluate(model, test)
    metrics = evaluation.metrics | Simulation(**simulation).metrics
    return metrics, [curve.model_dump() for curve in evaluation.curves]


def report(
    model: LARC,
    metrics: dict[str, float],
    curves: list[dict],
    rate_sweep: pd.DataFrame,
    simulation: dict[str, Any],
    provenance: Provenance,
) -> tuple[str, str]:
    lists = [Curve(**curve) for curve in curves]
    page = larc_report(model, metrics, lists, rate_sweep, Simulation(**simulation), provenance)
    return page, headline(model, metrics)

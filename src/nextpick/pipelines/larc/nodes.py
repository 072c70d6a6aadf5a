"""LARC's nodes."""

import logging
from typing import Any

import pandas as pd

from nextpick.core.provenance import Provenance
from nextpick.ratings import workflow
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import RatingData
from nextpick.ratings.evaluation.examples import example_list, first_rows
from nextpick.ratings.evaluation.metrics import Curve
from nextpick.ratings.evaluation.protocols import evaluate
from nextpick.ratings.evaluation.rates import sweep_rates
from nextpick.ratings.evaluation.simulation import Simulation, simulate
from nextpick.ratings.model import LARC
from nextpick.ratings.scoring.tuning import SweepCell
from nextpick.ratings.settings import larc_settings
from nextpick.reporting.larc import curve_table, headline, larc_report, split_table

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


def sample(data: RatingData, train: RatingData, test: RatingLog) -> list[pd.DataFrame]:
    """The first rows of each table that is kept only in memory, for Kedro-Viz to show."""
    return [first_rows(data, log) for log in (data.log, train.log, test)]


def score(
    model: LARC, test: RatingLog, simulation: dict[str, Any], other_split: dict[str, float]
) -> tuple[dict[str, float], list[dict], pd.DataFrame, pd.DataFrame]:
    evaluation = evaluate(model, test)
    metrics, curves = evaluation.metrics | other_split | Simulation(**simulation).metrics, evaluation.curves
    return metrics, [curve.model_dump() for curve in curves], curve_table(curves), split_table(metrics)


def example(model: LARC, test: RatingLog, simulation: dict[str, Any]) -> pd.DataFrame:
    history = Simulation(**simulation).history
    return example_list(model, test, history.number if history else None)


def report(
    model: LARC,
    metrics: dict[str, float],
    curves: list[dict],
    rate_sweep: pd.DataFrame,
    simulation: dict[str, Any],
    picks: pd.DataFrame,
    provenance: Provenance,
) -> tuple[str, str]:
    lists = [Curve(**curve) for curve in curves]
    page = larc_report(model, metrics, lists, rate_sweep, Simulation(**simulation), picks, provenance)
    return page, headline(model, metrics)

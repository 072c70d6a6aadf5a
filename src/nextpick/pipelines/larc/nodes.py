"""LARC's nodes."""

import logging
from typing import Any

import pandas as pd

from nextpick.core.provenance import Provenance
from nextpick.formats.items import read_items
from nextpick.formats.options import Columns, Reading
from nextpick.formats.ratings import read_ratings
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import RatingData, clean_ratings, split_in_time
from nextpick.ratings.data.simulator import simulated_ratings
from nextpick.ratings.evaluation.metrics import Curve
from nextpick.ratings.evaluation.protocols import evaluate, sweep_rates
from nextpick.ratings.evaluation.simulation import Simulation, simulate
from nextpick.ratings.model import LARC
from nextpick.ratings.scoring.tuning import SweepCell
from nextpick.ratings.settings import larc_settings
from nextpick.reporting.larc import headline, larc_report

logger = logging.getLogger(__name__)


def ingest(
    ratings: str | None, items: str | None, columns: dict[str, Any], reading: dict[str, Any], seed: int
) -> tuple[pd.DataFrame, pd.DataFrame, Provenance]:
    """The ratings, and the item table, which is empty if none was given."""
    if ratings is None:
        logger.warning("No ratings=PATH was given, so LARC runs on simulated ratings and items.")
        demo_ratings, demo_items = simulated_ratings(seed=seed)
        frame, provenance = read_ratings(demo_ratings)
        simulated = provenance.model_copy(update={"source": "simulated ratings", "simulated": True})
        return frame, read_items(demo_items)[0], simulated
    options = Columns.parse(columns, "columns"), Reading.parse(reading, "reading")
    if items is None:
        logger.warning("No items=PATH was given, so LARC has no genres to learn and no titles to show.")
    table = pd.DataFrame({"item": []}) if items is None else read_items(items, *options)[0]
    frame, provenance = read_ratings(ratings, *options)
    return frame, table, provenance


def clean(
    ratings: pd.DataFrame, items: pd.DataFrame, provenance: Provenance, recipe: str, overrides: dict[str, Any]
) -> tuple[RatingData, Provenance]:
    return clean_ratings(ratings, items if len(items) else None, larc_settings(recipe, overrides), provenance)


def split(data: RatingData, recipe: str, overrides: dict[str, Any]) -> tuple[RatingData, RatingLog]:
    return split_in_time(data, larc_settings(recipe, overrides))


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

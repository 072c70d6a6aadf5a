"""What each model of a comparison achieved, and how sure the differences are."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nextpick.core.intervals import Estimate, estimate
from nextpick.core.model_file import ModelFile
from nextpick.core.naming import slug

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """One model's result. All but `units` must fit in JSON."""

    model: str
    settings: dict[str, Any]
    metrics: dict[str, float]
    # For a metric that is a mean: [sessions or users, 2], each one's sum and count. For RMSE, of squares.
    units: dict[str, np.ndarray]
    details: dict[str, Any] = field(default_factory=dict)  # whatever else the page shows


def kept_outcome(folder: Path, model: str, key: str, compute: Callable[[], Outcome]) -> Outcome:
    """The outcome that an earlier run with this `key` left in `folder`, or else a new one, left there."""
    folder = folder / slug(model) / key[:12]  # so that a quick trial never replaces a long run's result
    if stored := ModelFile.read_resumable(folder, key):
        logger.info("%s: finished in an earlier run", model)
        return Outcome(**stored.details["outcome"], units=stored.arrays)
    logger.info("%s", model)
    outcome = compute()
    plain = {part.name: getattr(outcome, part.name) for part in fields(outcome) if part.name != "units"}
    ModelFile("outcome", {"key": key, "outcome": plain}, outcome.units).write(folder)
    return outcome


def is_error(metric: str) -> bool:
    """Then less is better."""
    return metric.endswith(("rmse", "mae"))


def best_first(outcomes: Sequence[Outcome], by: Collection[str]) -> list[Outcome]:
    """Ordered by the sum of the metrics in `by`. Equals keep their order."""
    return sorted(
        outcomes, key=lambda outcome: sum(outcome.metrics[m] * (1 if is_error(m) else -1) for m in by)
    )


def difference(outcome: Outcome, other: Outcome, metric: str) -> Estimate:
    """One model's figure less another's, paired over the same sessions or users."""
    (sums, counts), (other_sums, other_counts) = outcome.units[metric].T, other.units[metric].T
    paired = estimate(
        sums, weights=counts, minus=other_sums, minus_weights=other_counts, root=metric.endswith("rmse")
    )
    return paired._replace(mean=outcome.metrics[metric] - other.metrics[metric])


def comparison_table(outcomes: Sequence[Outcome], by: Collection[str] = ()) -> pd.DataFrame:
    """One row a model, with the best on the metrics in `by` first.

    A metric with units also gets `_difference`, `_difference_low` and `_difference_high`: the model's figure
    less the first row's, and a 95% interval for that.
    """
    ordered, rows = best_first(outcomes, by), []
    for outcome in ordered:
        row = {"model": outcome.model, **outcome.metrics}
        for metric in ordered[0].units:
            gap = Estimate(0.0, 0.0) if outcome is ordered[0] else difference(outcome, ordered[0], metric)
            ends = {"": gap.mean, "_low": gap.low, "_high": gap.high}
            row |= {f"{metric}_difference{end}": value for end, value in ends.items()}
        rows.append(row)
    return pd.DataFrame(rows)

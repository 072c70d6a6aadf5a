"""A backtest's figures, from what each of its lists earned."""

import pandas as pd

from nextpick.core.intervals import Estimate, estimate
from nextpick.sessions.evaluation.jobs import MEASURES, key_of
from nextpick.sessions.evaluation.metrics import with_interval

# Each difference is the first method's figure less the second's.
_DIFFERENCES = {
    "lead": ("updated", "rule"),
    "update_gain": ("updated", "stale"),
    "lead_over_shown": ("updated_as_short", "shown"),
}
_METHODS = ["updated", "stale", "rule", "shown", "updated_as_short", "shown_length", "has_shown_list"]


def by_period(marks: pd.DataFrame, periods: pd.DataFrame) -> pd.DataFrame:
    """One row for each job and period that has lists."""
    rows = [
        {"job": job, "measure": key_of(job).removeprefix(f"{job}_"), "period": period, **_figures(part)}
        for job, lists in _by_job(marks).items()
        for period, part in lists.groupby("period")
    ]
    table = pd.DataFrame(rows)
    for place, end in enumerate(("start", "stop"), start=3):
        table.insert(place, end, table["period"].map(periods.set_index("period")[end]))
    return table


def overall(marks: pd.DataFrame, periods: pd.DataFrame) -> dict[str, float]:
    """Each job's figures over all the periods. The gain from updates leaves out the first, which has none."""
    days = (periods["stop"] - periods["start"]).iloc[0] / pd.Timedelta(days=1)
    metrics, first = (
        {"periods": len(periods), "period_days": days},
        periods["period"][periods["events"] > 0].min(),
    )
    for job, lists in _by_job(marks).items():
        figures = {name: value for name, value in _figures(lists).items() if "update_gain" not in name}
        later = lists[lists["period"] > first]
        figures |= _gain(later).as_metrics("update_gain") if len(later) else {}
        if stale_from := _first_stale_period(later):
            figures["stale_after_days"] = float((stale_from - first) * days)
        metrics |= {f"{job}_{name}": value for name, value in figures.items()}
    return metrics


def _by_job(marks: pd.DataFrame) -> dict[str, pd.DataFrame]:
    parts = {job: marks[marks["job"] == job].dropna(axis=1) for job in MEASURES}
    return {job: part for job, part in parts.items() if len(part)}


def _figures(lists: pd.DataFrame) -> dict[str, float]:
    figures = {"lists": len(lists)} | {name: float(lists[name].mean()) for name in _METHODS if name in lists}
    figures |= with_interval("updated", lists["updated"], lists["unit"])
    for name, (method, other) in _DIFFERENCES.items():
        if other in lists:
            figures |= estimate(lists[method], lists["unit"], minus=lists[other]).as_metrics(name)
    return figures


def _gain(lists: pd.DataFrame) -> Estimate:
    return estimate(lists["updated"], lists["unit"], minus=lists["stale"])


def _first_stale_period(lists: pd.DataFrame) -> int | None:
    """The loss must be clear in that period, and over all from there on, so that one fluke is not enough."""
    for period, part in lists.groupby("period"):
        if _gain(part).low > 0 and _gain(lists[lists["period"] >= period]).low > 0:
            return int(period)
    return None

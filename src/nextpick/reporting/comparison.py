"""What the two comparison pages share."""

import math
from collections.abc import Sequence

import pandas as pd

from nextpick.core.comparison import Outcome, best_first, difference, is_error
from nextpick.reporting.wording import lead_in_words


def finding(title: str, outcomes: Sequence[Outcome], labels: dict[str, str], percent: bool = False) -> str:
    """The best model on the metrics named in `labels`, tested against the second."""
    best, *others = best_first(outcomes, labels)
    figures = ", ".join(
        f"{label} {best.metrics[metric]:{'.2%' if percent else '.3f'}}" for metric, label in labels.items()
    )
    if not others:
        return f"{best.model}: {figures}."
    second, leads = others[0].model, _leads(best, others[0], labels, percent)
    if all(difference(best, others[0], metric).is_tie for metric in labels):
        return f"{title}: {best.model} and {second} tie. The first has {figures}. It {leads}."
    return f"{title}: {best.model}, with {figures}. Against the second, {second}, it {leads}."


def against(outcome: Outcome, other: Outcome, labels: dict[str, str], percent: bool = False) -> str:
    """A sentence on how one model fares against another."""
    return f"Against {other.model}, {outcome.model} {_leads(outcome, other, labels, percent)}."


def _leads(outcome: Outcome, other: Outcome, labels: dict[str, str], percent: bool) -> str:
    clauses = []
    for metric, label in labels.items():
        lead = difference(other, outcome, metric) if is_error(metric) else difference(outcome, other, metric)
        clauses.append(lead_in_words(lead, label, percent))
    return " and ".join(clauses)


def accuracy_table(
    table: pd.DataFrame, labels: dict[str, str], digits: int, scale: float = 1
) -> pd.DataFrame:
    """The metrics named in `labels`, each beside its difference from the first row, as text."""
    shown = pd.DataFrame(index=pd.Index(table["model"], name="Model"))
    for metric, label in labels.items():
        shown[label] = [f"{scale * value:.{digits}f}" for value in table[metric]]
        if f"{metric}_difference" in table and len(table) > 1:
            bounds = scale * table[[f"{metric}_difference{end}" for end in ("", "_low", "_high")]].to_numpy()
            shown[f"{label}: difference"] = [
                "",
                *(_with_interval(gap, low, high, digits) for gap, low, high in bounds[1:]),
            ]
    return shown


def _with_interval(gap: float, low: float, high: float, digits: int) -> str:
    interval = f"{low:+.{digits}f} to {high:+.{digits}f}" if math.isfinite(high) else "too few to tell"
    return f"{gap:+.{digits}f} ({interval})"


def cost_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """Each model's training time, and the settings in `details["chosen"]`, which validation picked."""
    rows = {
        outcome.model: {
            "Training": f"{outcome.metrics['training_seconds']:,.1f} s",
            "Chosen on validation": ", ".join(
                f"{name}={value}" for name, value in outcome.details.get("chosen", {}).items()
            ),
        }
        for outcome in outcomes
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Model")

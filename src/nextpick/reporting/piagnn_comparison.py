"""The page of the piagnn_comparison pipeline."""

from typing import Any

import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from nextpick.core.comparison import Outcome, best_first, comparison_table
from nextpick.core.provenance import Provenance
from nextpick.reporting.comparison import accuracy_table, against, cost_table, finding
from nextpick.reporting.figures import chart
from nextpick.reporting.page import render
from nextpick.sessions.evaluation.comparison import USER_GROUPS
from nextpick.sessions.evaluation.metrics import SUPPORTED_CLICKS
from nextpick.sessions.roster import PIA_GNN

_LABELS = {"recall_at_20": "Recall@20", "mrr_at_20": "MRR@20"}
_HISTORY_LABELS = {"hr_at_10": "HR@10", "ndcg_at_10": "NDCG@10"}


def write_report(
    provenance: Provenance,
    outcomes: list[Outcome],
    table: pd.DataFrame,
    statistics: dict[str, float],
    recipe: str,
    overrides: dict[str, Any],
    epochs: int | None,
) -> tuple[str, str]:
    """The page, and its finding in a sentence."""
    ablations = [outcome for outcome in outcomes if outcome.model.startswith(f"{PIA_GNN}(")]
    whole = [outcome for outcome in outcomes if outcome.model == PIA_GNN]
    # An ablation is measured from the whole model, wherever that came.
    ablated, summary = comparison_table(whole + ablations), _finding(outcomes)

    def shown(rows: pd.DataFrame, key: str = "{}") -> pd.DataFrame:
        labels = {key.format(metric): label for metric, label in _LABELS.items()}
        return accuracy_table(rows, labels, digits=2, scale=100)

    page = render(
        "piagnn_comparison.html",
        provenance=provenance,
        finding=summary,
        reference=table["model"][0],
        statistics=statistics,
        test=outcomes[0].details["test"],
        given={f"piagnn.{name}": value for name, value in overrides.items()}
        | ({"recipe": recipe} if recipe != "default" else {})
        | ({"epochs": epochs} if epochs else {}),
        accuracy=shown(table),
        charts=[_bars(table, *named) for named in _LABELS.items()],
        ablations=[shown(ablated, key) for key in ("network_{}", "{}") if ablations],
        user_groups={
            title: shown(ablated, f"{{}}_{group}")
            for group, title in USER_GROUPS.items()
            if f"mrr_at_20_{group}" in ablated
        },
        unseen=shown(table, "{}_unseen") if (table["mrr_at_20_unseen"] != table["mrr_at_20"]).any() else None,
        of_histories=accuracy_table(table, _HISTORY_LABELS, 2, 100) if "hr_at_10" in table else None,
        supported=shown(table, "{}_supported"),
        supported_clicks=SUPPORTED_CLICKS,
        costs=cost_table(outcomes),
    )
    return page, summary


def _finding(outcomes: list[Outcome]) -> str:
    """Where the first two are both forms of PIA-GNN, the best other model is of interest too."""
    text, ordered = finding("Best", outcomes, _LABELS, percent=True), best_first(outcomes, _LABELS)
    rival = next((place for place, one in enumerate(ordered) if not one.model.startswith(PIA_GNN)), 0)
    return f"{text} {against(ordered[0], ordered[rival], _LABELS, percent=True)}" if rival > 1 else text


def _bars(table: pd.DataFrame, metric: str, label: str) -> Markup:
    ordered = table.sort_values(metric)

    def draw(axes: Axes) -> None:
        axes.barh(
            ordered["model"], ordered[metric], color=["C0" if row == 0 else "C4" for row in ordered.index]
        )
        axes.xaxis.set_major_formatter(PercentFormatter(1))

    return chart(draw, label, "", size=(4.6, 0.8 + 0.22 * len(table)))

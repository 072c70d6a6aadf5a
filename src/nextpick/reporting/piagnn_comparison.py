"""The page of the piagnn_comparison pipeline."""

from typing import Any

import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from nextpick.core.comparison import RESAMPLES, Outcome
from nextpick.core.provenance import Provenance
from nextpick.reporting.comparison import accuracy_table, cost_table
from nextpick.reporting.figures import chart
from nextpick.reporting.page import render
from nextpick.sessions.evaluation.comparison import USER_GROUPS
from nextpick.sessions.evaluation.metrics import SUPPORTED_CLICKS
from nextpick.sessions.roster import PIA_GNN

_LABELS = {"recall_at_20": "Recall@20", "mrr_at_20": "MRR@20"}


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
    is_ablation, finding = table["model"].str.startswith(f"{PIA_GNN}("), _finding(table)

    def shown(rows: pd.Series, key: str = "{}") -> pd.DataFrame:
        labels = {key.format(metric): label for metric, label in _LABELS.items()}
        return accuracy_table(table[rows | (table.index == 0)], labels, digits=2, scale=100)

    page = render(
        "piagnn_comparison.html",
        provenance=provenance,
        finding=finding,
        reference=table["model"][0],
        resamples=RESAMPLES,
        statistics=statistics,
        given={f"piagnn.{name}": value for name, value in overrides.items()}
        | ({"recipe": recipe} if recipe != "default" else {})
        | ({"epochs": epochs} if epochs else {}),
        accuracy=shown(~is_ablation),
        charts=[_bars(table[~is_ablation | (table.index == 0)], *named) for named in _LABELS.items()],
        ablations=[shown(is_ablation, key) for key in ("network_{}", "{}") if is_ablation.any()],
        user_groups={
            title: shown(is_ablation, f"{{}}_{group}")
            for group, title in USER_GROUPS.items()
            if f"mrr_at_20_{group}" in table
        },
        supported=shown(~is_ablation, "{}_supported"),
        supported_clicks=SUPPORTED_CLICKS,
        costs=cost_table(outcomes),
    )
    return page, finding


def _finding(table: pd.DataFrame) -> str:
    first, others = table.iloc[0], table.iloc[1:]
    text = f"{first['model']}: Recall@20 {first['recall_at_20']:.2%}, MRR@20 {first['mrr_at_20']:.2%}."
    rivals = others[~others["model"].str.startswith(PIA_GNN)]
    if rivals.empty:
        return text
    rival = rivals.loc[rivals["recall_at_20"].idxmax()]
    low, high = rival["recall_at_20_difference_low"], rival["recall_at_20_difference_high"]
    verdict = "clearly lower" if high < 0 else "clearly higher" if low > 0 else "not clearly different"
    return f"{text} {rival['model']} has the best other recall, {rival['recall_at_20']:.2%}: {verdict}."


def _bars(table: pd.DataFrame, metric: str, label: str) -> Markup:
    ordered = table.sort_values(metric)

    def draw(axes: Axes) -> None:
        axes.barh(
            ordered["model"], ordered[metric], color=["C0" if row == 0 else "C4" for row in ordered.index]
        )
        axes.xaxis.set_major_formatter(PercentFormatter(1))

    return chart(draw, label, "", size=(4.6, 0.8 + 0.22 * len(table)))

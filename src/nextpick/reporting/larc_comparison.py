"""The page that compares LARC with its baselines."""

from collections.abc import Sequence

import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from nextpick.core.comparison import Outcome
from nextpick.core.provenance import Provenance
from nextpick.ratings.evaluation.lists import RANDOM_ROW
from nextpick.ratings.scoring.validation import LONGEST_LIST
from nextpick.reporting.comparison import accuracy_table, cost_table, finding
from nextpick.reporting.figures import chart, wide_lines
from nextpick.reporting.page import render

_PREFIXES = {"catalogue": "", "list_order": "catalogue_order_rated_", "rated": "rated_"}
_MEASURES = ("precision", "recall")


def headline(outcomes: Sequence[Outcome]) -> str:
    text = finding("Best lists from the whole catalogue", outcomes, {"precision_at_10": "Precision@10"})
    if predictors := [outcome for outcome in outcomes if outcome.metrics["predicts_ratings"]]:
        text += " " + finding("Lowest RMSE", predictors, {"rmse": "RMSE"})
    return text


def comparison_report(
    provenance: Provenance, outcomes: Sequence[Outcome], table: pd.DataFrame, left_out: list[str]
) -> str:
    """`left_out` says why each model that was asked for and is missing could not run."""
    first = outcomes[0]
    return render(
        "larc_comparison.html",
        {"recipe": "as each row names it"},
        provenance=provenance,
        headline=headline(outcomes),
        models=table["model"].tolist(),
        settings=first.settings,
        counts=first.details["counts"],
        scale=first.details["scale"],
        left_out=left_out,
        notes=[note for outcome in outcomes for note in outcome.details["notes"]],
        borrowers=[outcome.model for outcome in outcomes if not outcome.metrics["predicts_ratings"]],
        views={view: _view(view, outcomes, table) for view in _PREFIXES},
        errors=accuracy_table(table, {"rmse": "RMSE", "mae": "MAE"}, 3),
        online_errors=accuracy_table(table, {"online_rmse": "Online RMSE", "online_mae": "Online MAE"}, 3),
        costs=cost_table(outcomes),
    )


def _view(view: str, outcomes: Sequence[Outcome], table: pd.DataFrame) -> dict[str, object]:
    """One protocol's table at the longest length, its curves, and their averages."""
    curves = {outcome.model: outcome.details["curves"][view] for outcome in outcomes}
    curves[RANDOM_ROW] = outcomes[0].details["random"][view]
    labels = {f"{_PREFIXES[view]}{measure}_at_10": f"{measure.title()}@10" for measure in _MEASURES}
    shown, by_length, averages = accuracy_table(table, labels, 3), [], []
    shown.loc[RANDOM_ROW] = ""
    for measure, label in zip(_MEASURES, labels.values(), strict=True):
        values = pd.DataFrame({name: c[measure] for name, c in curves.items()}, range(1, LONGEST_LIST + 1))
        shown.loc[RANDOM_ROW, label] = f"{values[RANDOM_ROW].iloc[-1]:.3f}"
        by_length.append(wide_lines(values, "List length", measure.title(), bottom=None))
        averages.append(_named_bars(values.mean(), f"Average {measure} over lengths 1 to {LONGEST_LIST}"))
    return {"table": shown, "by_length": by_length, "averages": averages}


def _named_bars(values: pd.Series, label: str) -> Markup:
    def draw(axes: Axes) -> None:
        axes.bar_label(axes.barh(values.index[::-1], values.to_numpy()[::-1]), fmt="%.3f", padding=2)
        axes.margins(x=0.15)

    return chart(draw, label, "")

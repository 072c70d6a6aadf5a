"""LARC's report."""

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from nextpick.core.intervals import FEWEST_UNITS
from nextpick.core.provenance import Provenance
from nextpick.ratings.evaluation.lists import own_row
from nextpick.ratings.evaluation.metrics import Curve
from nextpick.ratings.evaluation.simulation import Simulation
from nextpick.ratings.model import LARC
from nextpick.ratings.scoring.published import PublishedScorer
from nextpick.ratings.scoring.tuning import RATE_USERS
from nextpick.ratings.scoring.validation import LONGEST_LIST
from nextpick.reporting.figures import chart, lines, wide_lines
from nextpick.reporting.page import render

_GENRES_SHOWN = 6
_SPLIT_ROWS = {
    "user_split_": "Each user's history cut",
    "global_split_": "One cut in time",
    "global_split_new_": "One cut in time, new users",
    "global_split_returning_": "One cut in time, returning users",
}
_OF_A_SPLIT = ("users", "precision_at_10", "rule_precision_at_10", "lead_low", "lead_high")


def headline(model: LARC, metrics: dict[str, float]) -> str:
    name = f"{model.baseline}: " if model.baseline else ""
    error = f" RMSE {metrics['rmse']:.3f}." if model.predicts_ratings else ""
    prefix = f"{model.settings.split}_split_"
    rule = metrics[f"{prefix}rule_precision_at_10"]
    is_recent = rule > metrics["popularity_precision_at_10"] + 1e-6
    return (
        f"{name}{metrics['precision_at_10']:.1%} of each top 10 were later rated and liked, against "
        f"{rule:.1%} for the {'recently ' if is_recent else ''}most popular items "
        f"(95% interval of the lead, in points: {_lead(metrics, prefix)}).{error}"
    )


def split_table(metrics: dict[str, float]) -> pd.DataFrame:
    """A row for each split, and for its new and returning users where it has both."""
    rows = [
        {"users_tested": label} | {name: metrics[prefix + name] for name in _OF_A_SPLIT}
        for prefix, label in _SPLIT_ROWS.items()
        if f"{prefix}users" in metrics
    ]
    return pd.DataFrame(rows)


def curve_table(curves: list[Curve]) -> pd.DataFrame:
    """A row for each way of filling lists, under each protocol."""
    rows = [
        {"protocol": curve.protocol, "lists": curve.name}
        | {
            f"{measure}_at_10{end}": getattr(curve, measure + end)[-1]
            for measure in ("precision", "recall")
            for end in ("", "_margin")
        }
        for curve in curves
    ]
    return pd.DataFrame(rows)


def larc_report(
    model: LARC,
    metrics: dict[str, float],
    curves: list[Curve],
    sweep: pd.DataFrame,
    simulation: Simulation,
    example: pd.DataFrame,
    provenance: Provenance,
) -> str:
    """`model` is the evaluated one, and `sweep` has the columns a, b and value."""
    published = isinstance(model.fitted.scorer, PublishedScorer)
    sweep_label = "Rated Precision@10" if published else "Overlap with later likes"
    distances = pd.DataFrame({tracking.name: tracking.distances for tracking in simulation.trackings})
    distances.index += 1
    return render(
        "larc.html",
        provenance=provenance,
        headline=headline(model, metrics),
        metrics=metrics,
        model=model,
        published=published,
        validation_users=RATE_USERS if published else model.settings.validation_users,
        splits=_splits(model, metrics),
        protocols={
            protocol: _protocol([curve for curve in curves if curve.protocol == protocol])
            for protocol in ("catalogue", "rated")
        },
        heat_map=_heat_map(sweep, sweep_label) if len(sweep) > 1 else None,
        simulation=simulation,
        tracking_chart=wide_lines(distances, "Ratings", "Distance from the true interests")
        if len(distances)
        else None,
        example=_example(simulation, example),
    )


def _protocol(curves: list[Curve]) -> dict[str, object]:
    rows = {
        curve.name: {
            "Precision@10": f"{curve.precision[-1]:.4f}\u00a0±\u00a0{curve.precision_margin[-1]:.4f}",
            "Recall@10": f"{curve.recall[-1]:.4f}\u00a0±\u00a0{curve.recall_margin[-1]:.4f}",
            "Average precision": f"{np.mean(curve.precision):.4f}",
            "Average recall": f"{np.mean(curve.recall):.4f}",
        }
        for curve in curves
    }
    lengths = range(1, LONGEST_LIST + 1)
    charts = [
        lines(
            pd.DataFrame({c.name: getattr(c, measure) for c in curves}, lengths),
            "List length",
            measure.title(),
        )
        for measure in ("precision", "recall")
    ]
    return {"table": pd.DataFrame.from_dict(rows, orient="index"), "charts": charts}


def _heat_map(sweep: pd.DataFrame, label: str) -> Markup:
    grid = sweep.pivot(index="b", columns="a", values="value")

    def draw(axes: Axes) -> None:
        mesh = axes.pcolormesh(grid.to_numpy(), cmap="Blues")
        axes.figure.colorbar(mesh, label=label)
        axes.set_xticks(np.arange(grid.shape[1]) + 0.5, [f"{a:g}" for a in grid.columns])
        axes.set_yticks(np.arange(grid.shape[0]) + 0.5, [f"{b:g}" for b in grid.index])
        row, column = np.unravel_index(grid.to_numpy().argmax(), grid.shape)
        axes.plot(column + 0.5, row + 0.5, "*", color="orange", markersize=12)

    return chart(draw, "Reward rate a", "Penalty rate b", size=(5.6, 3.4))


def _lead(metrics: dict[str, float], prefix: str) -> str:
    if metrics[f"{prefix}users"] < FEWEST_UNITS:
        return "too few to tell"
    return f"{100 * metrics[f'{prefix}lead_low']:+.1f} to {100 * metrics[f'{prefix}lead_high']:+.1f}"


def _splits(model: LARC, metrics: dict[str, float]) -> pd.DataFrame:
    rows = {
        label: {
            "Users": f"{metrics[f'{prefix}users']:,}",
            own_row(model): f"{metrics[f'{prefix}precision_at_10']:.1%}",
            "Simple rule": f"{metrics[f'{prefix}rule_precision_at_10']:.1%}",
            "Lead in points, 95% interval": _lead(metrics, prefix),
        }
        for prefix, label in _SPLIT_ROWS.items()
        if f"{prefix}users" in metrics
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def _example(simulation: Simulation, picks: pd.DataFrame) -> dict[str, object] | None:
    """One user's strongest interests over their training ratings, and what they are offered next."""
    if simulation.history is None:
        return None
    interests = pd.DataFrame(simulation.history.interests)
    interests.index += 1
    strongest = interests[interests.mean().nlargest(_GENRES_SHOWN).index]
    table = pd.DataFrame(
        {
            "Item": picks["item"],
            "Interest in its genres": picks["interests"],
            "Predicted rating": picks["predicted_rating"].map("{:.1f}".format),
            "Their later rating": [
                f"{rating:g}" if pd.notna(rating) else "none" for rating in picks["later_rating"]
            ],
        }
    ).set_index(picks["rank"].rename("Rank"))
    return {"chart": wide_lines(strongest, "Ratings", "Probability"), "picks": table}

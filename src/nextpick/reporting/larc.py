"""LARC's report."""

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from nextpick.core.provenance import Provenance
from nextpick.ratings.evaluation.metrics import Curve
from nextpick.ratings.evaluation.protocols import SWEEP_USERS
from nextpick.ratings.evaluation.simulation import Simulation
from nextpick.ratings.model import LARC
from nextpick.ratings.scoring.scorers import PublishedScorer
from nextpick.ratings.scoring.validation import LONGEST_LIST
from nextpick.reporting.figures import chart, lines, wide_lines
from nextpick.reporting.page import render

_GENRES_SHOWN = 6
_EXAMPLES = 5


def headline(model: LARC, metrics: dict[str, float]) -> str:
    name = f"{model.baseline}: " if model.baseline else ""
    error = f" RMSE {metrics['rmse']:.3f}." if model.predicts_ratings else ""
    return (
        f"{name}{metrics['precision_at_10']:.1%} of each top 10 were later rated and liked, against "
        f"{metrics['popularity_precision_at_10']:.1%} for the most popular items.{error}"
    )


def larc_report(
    model: LARC,
    metrics: dict[str, float],
    curves: list[Curve],
    sweep: pd.DataFrame,
    simulation: Simulation,
    provenance: Provenance,
) -> str:
    """`model` is the evaluated one, and `sweep` has the columns a, b and value."""
    published = isinstance(model.fitted.scorer, PublishedScorer)
    sweep_label = "Rated Precision@10" if published else "Gain in log-likelihood per like"
    distances = pd.DataFrame({tracking.name: tracking.distances for tracking in simulation.trackings})
    distances.index += 1
    return render(
        "larc.html",
        provenance=provenance,
        headline=headline(model, metrics),
        metrics=metrics,
        model=model,
        published=published,
        validation_users=SWEEP_USERS if published else model.settings.validation_users,
        protocols={
            protocol: _protocol([curve for curve in curves if curve.protocol == protocol])
            for protocol in ("catalogue", "rated")
        },
        heat_map=_heat_map(sweep, sweep_label) if len(sweep) > 1 else None,
        simulation=simulation,
        tracking_chart=wide_lines(distances, "Ratings", "Distance from the true interests")
        if len(distances)
        else None,
        example=_example(model, simulation),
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


def _example(model: LARC, simulation: Simulation) -> dict[str, object] | None:
    """One user's strongest interests over their training ratings, and what they are offered next."""
    if simulation.history is None:
        return None
    user, interests = (
        model.fitted.audience.users.ids[simulation.history.number],
        pd.DataFrame(simulation.history.interests),
    )
    interests.index += 1
    strongest = interests[interests.mean().nlargest(_GENRES_SHOWN).index]
    picks = model.recommend([user], k=_EXAMPLES)
    reasons = [model.explain(user, item) for item in picks["item"]]
    table = pd.DataFrame(
        {
            "Item": picks.get("title", picks["item"]),
            "Predicted rating": [f"{rating:.1f}" for rating in model.predict(picks["user"], picks["item"])],
            "Interest in its genres": [
                ", ".join(f"{row.genre} {row.interest:.0%}" for row in reason.itertuples())
                for reason in reasons
            ],
        }
    ).set_index(picks["rank"].rename("Rank"))
    return {"chart": wide_lines(strongest, "Ratings", "Probability"), "picks": table}

"""The reports of the piagnn and piagnn_update pipelines."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from nextpick.core.provenance import Provenance
from nextpick.core.vocabulary import UNKNOWN
from nextpick.reporting.figures import bars, lines
from nextpick.reporting.page import render
from nextpick.reporting.piagnn_findings import QUESTIONS, Findings, measure_of
from nextpick.sessions.data.kinds import KINDS, kinds_of
from nextpick.sessions.evaluation.jobs import key_of
from nextpick.sessions.evaluation.metrics import CUTOFFS, SUPPORTED_CLICKS, accuracy
from nextpick.sessions.model import PIAGNN
from nextpick.sessions.ranking.jobs import JOBS
from nextpick.sessions.settings import recipe_of

# Each method's prefix in the metrics and in the table of ranks.
_METHODS = {
    "": "{}",
    "network_": "{} without its second stage",
    "transition_": "What usually follows",
    "popularity_": "Most popular",
}
_EXAMPLES, _EXAMPLE_LENGTH = 6, 5
_LENGTHS = {"1": 1, "2": 2, "3-4": 4, "5-9": 9, "10-19": 19, "20-99": 99, "100+": np.inf}
_POPULARITY = {"0": 0, "1-9": 9, "10-29": 29, "30-99": 99, "100-299": 299, "300+": np.inf}


def update_headline(metrics: dict[str, float]) -> str:
    return (
        f"Learned {metrics['test_pairs']:,} pairs, {metrics['new_items']:,} new items "
        f"and {metrics['new_users']:,} new users. "
        f"Before that, Recall@20 on them was {metrics['recall_at_20']:.2%}"
    )


def write_report(
    model: PIAGNN,
    provenance: Provenance,
    split: pd.DataFrame,
    curves: pd.DataFrame,
    trial: dict[str, Any],
    findings: Findings,
    ranks: pd.DataFrame,
    examples: pd.DataFrame,
) -> str:
    by_epoch, methods = curves.set_index("epoch"), _method_names(model, findings.metrics)
    validation = by_epoch.filter(like="validation").rename(
        columns={"validation_recall_at_20": "Recall@20", "validation_mrr_at_20": "MRR@20"}
    )
    return render(
        "piagnn.html",
        provenance=provenance,
        findings=findings,
        metrics=findings.metrics,
        supported_clicks=SUPPORTED_CLICKS,
        settings=model.settings,
        methods=_accuracies(methods, ranks),
        repeats=_new_and_repeated(methods, ranks),
        split=split.map(_cell).rename(index=str.capitalize, columns=str.capitalize),
        loss_chart=""
        if model.settings.is_rule
        else lines(by_epoch[["training_loss"]], "Epoch", "Training loss"),
        validation_chart=""
        if validation.empty
        else lines(validation, "Epoch", "Validation accuracy", percent=True),
        length_chart=_recall_by(methods, ranks, "clicks_so_far", _LENGTHS, "Clicks so far"),
        popularity_chart=_recall_by(
            methods, ranks, "target_training_clicks", _POPULARITY, "Training clicks on the next item"
        ),
        jobs=_jobs(findings, trial),
        trial=trial.get("new" if findings.is_of_histories else "next"),
        orders=model.state.orders,
        examples=examples.to_dict("records"),
    )


def write_update_report(model: PIAGNN, provenance: Provenance, metrics: dict[str, float]) -> str:
    methods = _method_names(model, metrics)
    # An update takes both from its model, whatever the run's own parameters say.
    kept = {"seed": model.seed, "recipe": recipe_of(model.settings)}
    return render("piagnn_update.html", kept, provenance=provenance, metrics=metrics, methods=methods)


def example_lists(model: PIAGNN, clicks: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Test pairs taken at even steps, so that they are not picked for looking good."""
    kinds, catalogue, examples = np.array(KINDS)[kinds_of(clicks)], model.catalogue, []

    def named(item: str) -> str:
        code = catalogue.ids.code(item)
        return (catalogue.titles and code != UNKNOWN and catalogue.titles[code]) or item

    to_new = pairs[~clicks.duplicated(["session", "item"]).to_numpy()[pairs["target"]]].to_numpy()
    for first, target in to_new[
        np.unique(np.linspace(0, len(to_new) - 1, min(_EXAMPLES, len(to_new)), dtype=int))
    ]:
        *session, clicked = clicks["item"].iloc[first : target + 1]
        user = next(iter(clicks["user"].iloc[first:target].dropna()), None) if "user" in clicks else None
        lists = model.recommend(
            [session], _EXAMPLE_LENGTH, [user], events=[kinds[first:target].tolist()], reasons=True
        )
        recommended, shown = lists["item"].tolist(), list(dict.fromkeys(session[::-1]))[::-1]
        examples.append(
            {
                "session": [named(item) for item in shown[-_EXAMPLE_LENGTH:]],
                "clicks_not_shown": max(len(shown) - _EXAMPLE_LENGTH, 0),
                "recommended": [named(item) for item in recommended],
                "reasons": lists["reason"].tolist(),
                "next_click": named(clicked),
                "hit_at": recommended.index(clicked) + 1 if clicked in recommended else 0,
            }
        )
    return pd.DataFrame(examples)


def _jobs(findings: Findings, trials: dict[str, Any]) -> list[dict[str, Any]]:
    """A row for each job that the test period has examples of."""
    metrics = findings.metrics
    return [
        {
            "title": JOBS[job].title,
            "question": QUESTIONS[job],
            "rule_name": findings.rule_of(job),
            "measure": measure_of(job),
            "lists": metrics[f"{job}_lists"],
            "model": metrics[key_of(job)],
            "rule": metrics[f"rule_{key_of(job)}"],
            "lead": findings.lead_in(job),
            "revenue": [metrics.get(f"{prefix}{job}_revenue_share") for prefix in ("", "rule_")],
            "trial": trials[job],
        }
        for job in trials
        if f"{job}_lists" in metrics
    ]


def _method_names(model: PIAGNN, metrics: dict[str, float]) -> dict[str, str]:
    scored = (prefix for prefix in _METHODS if f"{prefix}recall_at_20" in metrics)
    return {prefix: _METHODS[prefix].format(model.settings.model) for prefix in scored}


def _new_and_repeated(methods: dict[str, str], ranks: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for kind, part in (
        ("New to the session", ranks[~ranks["is_repeat"]]),
        ("Repeats", ranks[ranks["is_repeat"]]),
    ):
        for label in ("Recall", "MRR"):
            rows[f"{kind}, {label}@20"] = {
                name: accuracy(part[f"{prefix}rank"])[f"{label.lower()}_at_20"]
                for prefix, name in methods.items()
            }
    return pd.DataFrame(rows).T.map("{:.1%}".format)


def _accuracies(methods: dict[str, str], ranks: pd.DataFrame) -> pd.DataFrame:
    names = {f"{name.lower()}_at_{k}": f"{name}@{k}" for name in ("Recall", "MRR", "NDCG") for k in CUTOFFS}
    scores = {name: accuracy(ranks[f"{prefix}rank"]) for prefix, name in methods.items()}
    return pd.DataFrame(scores).rename(index=names).map("{:.1%}".format)


def _recall_by(
    methods: dict[str, str], ranks: pd.DataFrame, column: str, upper_bounds: dict[str, float], label: str
) -> Markup:
    groups = pd.cut(ranks[column], [-1, *upper_bounds.values()], labels=list(upper_bounds))
    hits = pd.DataFrame(
        {name: ranks[f"{prefix}rank"] <= 20 for prefix, name in methods.items() if prefix != "network_"}
    )
    recall, sizes = hits.groupby(groups, observed=True).mean(), groups.value_counts()
    recall.index = pd.Index([f"{name}\n({sizes[name]:,})" for name in recall.index])
    return bars(recall, f"{label} (test pairs)", "Recall@20", percent=True)


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{value:%Y-%m-%d %H:%M}" if isinstance(value, pd.Timestamp) else f"{value:,}"

"""Each job that a log supports, tested beside that job's simple rule."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from nextpick.sessions.baselines.sequential_rules import SequentialRules
from nextpick.sessions.data.kinds import PURCHASE, kinds_of
from nextpick.sessions.evaluation.examples import Examples, Holdout
from nextpick.sessions.evaluation.metrics import ranks_of
from nextpick.sessions.ranking.jobs import JOBS, supported_jobs
from nextpick.sessions.ranking.lists import Lists
from nextpick.sessions.ranking.path import Ranker, Request
from nextpick.sessions.state import State

# The measure that each job is known by.
MEASURES = {
    "new": "recall",
    "basket": "hit",
    "home": "precision",
    "home_new": "precision",
    "cart": "mrr",
    "purchase": "mrr",
}
_MOST_LISTS = {"new": 250_000, "home": 20_000, "home_new": 20_000}


def evaluate_jobs(state: State, events: pd.DataFrame) -> dict[str, float]:
    """Keys such as `home_precision_at_10` and `home_lists`. Those of the job's rule start with `rule_`."""
    ranker = Ranker(state)
    metrics: dict[str, float] = {}
    holdout, revenue = Holdout(ranker.memory, events), _revenue(events)
    follows = Ranker(replace(state, rankers={}), SequentialRules(state), ranker.memory)
    for job in (job for job in supported_jobs(state) if job in MEASURES):
        examples = holdout.examples(job, np.random.default_rng(0))
        if len(examples) == 0:
            continue
        examples = examples[:: math.ceil(len(examples) / _MOST_LISTS.get(job, 50_000))]
        metrics[f"{job}_lists"] = len(examples)
        for prefix, method in (
            ("", ranker),
            ("rule_", follows if job == "new" else ranker.without_rankers()),
        ):
            metrics |= {
                f"{prefix}{job}_{name}": value
                for name, value in _scores(method, job, examples, revenue).items()
            }
    return metrics


def _scores(ranker: Ranker, job: str, examples: Examples, revenue: np.ndarray) -> dict[str, float]:
    k, (targets, rows) = JOBS[job].k, examples.targets()
    lists = ranker.rank(examples.prefixes, k + 1, Request.usual(job))
    ranks = ranks_of(Lists(lists.items[targets.owners], lists.scores[targets.owners]), targets.items, k)
    hits = np.isfinite(ranks)
    totals = {"recall": hits.sum(), "hit": hits.sum(), "precision": hits.sum() / k, "mrr": (1 / ranks).sum()}
    names = {MEASURES[job], *(["recall", "mrr"] if k == 20 else [])}
    scores = {f"{name}_at_{k}": float(totals[name] / len(examples)) for name in sorted(names)}
    if revenue[rows].sum() > 0:
        scores["revenue_share"] = float(revenue[rows][hits].sum() / revenue[rows].sum())
    return scores


def _revenue(events: pd.DataFrame) -> np.ndarray:
    """For each event, what its session spent on its item."""
    if "price" not in events:
        return np.zeros(len(events))
    spent = events["price"] * (events["quantity"].fillna(1) if "quantity" in events else 1)
    spent = spent.where(kinds_of(events) == PURCHASE, 0).fillna(0).clip(lower=0)
    return spent.groupby([events["session"], events["item"]], observed=True).transform("sum").to_numpy(float)

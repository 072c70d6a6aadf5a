"""Each job that a log supports, tested beside the strongest simple rule for that job."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nextpick.core.intervals import estimate
from nextpick.sessions.data.kinds import PURCHASE, kinds_of
from nextpick.sessions.evaluation.examples import Examples, Holdout
from nextpick.sessions.evaluation.metrics import ranks_of, with_interval
from nextpick.sessions.evaluation.rules import RULES, Method, SimpleRules, served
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
_MOST_OTHER_LISTS, _LISTS_TO_CHOOSE_ON = 50_000, 3_000


def key_of(job: str) -> str:
    """The metric that a job is known by, such as `home_precision_at_10`."""
    return f"{job}_{MEASURES[job]}_at_{JOBS[job].k}"


@dataclass(frozen=True)
class Exam:
    """A job's examples, on which any method can be marked."""

    job: str
    examples: Examples

    def ranks(self, method: Method) -> np.ndarray:
        """The rank of each right answer, or infinity past the job's length."""
        k, targets = JOBS[self.job].k, self.examples.targets()[0]
        lists = method(self.examples.prefixes, k + 1)
        return ranks_of(Lists(lists.items[targets.owners], lists.scores[targets.owners]), targets.items, k)

    def marks(self, ranks: np.ndarray, measure: str | None = None, k: int | None = None) -> np.ndarray:
        """What each list earns. By default, in the job's own measure and at its own length."""
        measure, k = measure or MEASURES[self.job], k or JOBS[self.job].k
        worth = (ranks <= k) / (ranks if measure == "mrr" else k if measure == "precision" else 1)
        return np.bincount(self.examples.targets()[0].owners, worth, len(self.examples))


def exams(ranker: Ranker, events: pd.DataFrame, most: int | None = None) -> Iterator[Exam]:
    """One for each job that these later events have examples of, with at most `most` lists."""
    holdout = Holdout(ranker.memory, events)
    for job in (job for job in supported_jobs(ranker.state) if job in MEASURES):
        examples = holdout.examples(job, np.random.default_rng(0))
        if len(examples):
            limit = most or _MOST_LISTS.get(job, _MOST_OTHER_LISTS)
            yield Exam(job, examples[:: math.ceil(len(examples) / limit)])


def choose_rules(state: State, validation: pd.DataFrame) -> dict[str, str]:
    """Each job's strongest rule on a period that the model has not learned."""
    ranker = Ranker(state)
    rules, chosen = SimpleRules(ranker), {job: names[0] for job, names in RULES.items()}
    for exam in exams(ranker, validation, _LISTS_TO_CHOOSE_ON):
        if len(names := RULES[exam.job]) > 1:
            totals = [exam.marks(exam.ranks(rules.method(name, exam.job))).sum() for name in names]
            chosen[exam.job] = names[int(np.argmax(totals))]
    return chosen


def evaluate_jobs(
    state: State,
    events: pd.DataFrame,
    chosen: Mapping[str, str] | None = None,
    ranker: Ranker | None = None,
) -> dict[str, float]:
    """Keys such as `home_precision_at_10` and `home_lists`. Those of the job's rule start with `rule_`.

    `chosen` comes from `choose_rules`, and `ranker` is the model's, if the caller has built it already.
    """
    ranker, revenue = ranker or Ranker(state), _revenue(events)
    rules, metrics = SimpleRules(ranker), dict[str, float]()
    for exam in exams(ranker, events):
        job, units = exam.job, exam.examples.units
        own = exam.ranks(served(ranker, Request.usual(job)))
        ruled = exam.ranks(rules.method(chosen[job] if chosen else RULES[job][0], job))
        metrics[f"{job}_lists"] = len(units)
        for prefix, ranks in (("", own), ("rule_", ruled)):
            metrics |= {f"{prefix}{job}_{key}": value for key, value in _scores(exam, ranks, revenue).items()}
        metrics |= with_interval(key_of(job), exam.marks(own), units)
        metrics |= estimate(exam.marks(own), units, minus=exam.marks(ruled)).as_metrics(f"{job}_lead")
    return metrics


def _scores(exam: Exam, ranks: np.ndarray, revenue: np.ndarray) -> dict[str, float]:
    k, spent = JOBS[exam.job].k, revenue[exam.examples.targets()[1]]
    names = {MEASURES[exam.job], *(["recall", "mrr"] if k == 20 else [])}
    scores = {f"{name}_at_{k}": float(exam.marks(ranks, name).mean()) for name in sorted(names)}
    if spent.sum() > 0:
        scores["revenue_share"] = float(spent[np.isfinite(ranks)].sum() / spent.sum())
    return scores


def _revenue(events: pd.DataFrame) -> np.ndarray:
    """For each event, what its session spent on its item."""
    if "price" not in events:
        return np.zeros(len(events))
    spent = events["price"] * (events["quantity"].fillna(1) if "quantity" in events else 1)
    spent = spent.where(kinds_of(events) == PURCHASE, 0).fillna(0).clip(lower=0)
    return spent.groupby([events["session"], events["item"]], observed=True).transform("sum").to_numpy(float)

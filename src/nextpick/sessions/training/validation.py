"""What the validation period decides: a network's epoch, and the settings of a method that only counts."""

import time
from dataclasses import replace

import pandas as pd

from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.evaluation.metrics import accuracy, target_ranks
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.path import Ranker
from nextpick.sessions.state import State


def validate(state: State, checks: Prefixes) -> dict[str, float]:
    if len(checks) == 0:
        return {}
    # Where nobody returns to an item, the places that seen items take in a list say nothing.
    seen = Bags.of_ranges(checks.seen, checks.first, checks.stop)
    has_repeats = (seen.items == checks.seen[checks.stop][seen.owners]).any()
    scores = accuracy(target_ranks(Ranker(state), checks, "next" if has_repeats else "new")[0])
    return {f"validation_{name}": scores[name] for name in ("recall_at_20", "mrr_at_20")}


def choose_rule_settings(state: State, checks: Prefixes) -> tuple[State, pd.DataFrame]:
    """One pass over the settings that the user left open, keeping each change that helps on validation."""
    started, given = time.perf_counter(), state.settings.rule

    def trial(rule: dict[str, float]) -> tuple[State, dict[str, float]]:
        tried = replace(state, settings=state.settings.model_copy(update={"rule": rule}))
        return tried, validate(tried, checks)

    rule = state.settings.entry.load()(state, **given)
    best = trial(rule.settings)
    for name, (_, *values) in rule.choices.items():
        others = [trial(best[0].settings.rule | {name: value}) for value in values if name not in given]
        best = max([best, *others], key=lambda tried: sum(tried[1].values()))
    return best[0], pd.DataFrame([{"epoch": 1, "seconds": time.perf_counter() - started} | best[1]])


def best_epoch(curves: pd.DataFrame) -> int:
    """The latest epoch with the best sum of recall and MRR on validation, or the last with no validation."""
    if "validation_recall_at_20" not in curves:
        return len(curves)
    return int(validation_worth(curves)[::-1].idxmax()) + 1


def validation_worth(curves: pd.DataFrame) -> pd.Series:
    return curves["validation_recall_at_20"] + curves["validation_mrr_at_20"]

"""One model's part in a comparison: the same split, trainer and evaluator as every other."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nextpick.core.comparison import Outcome
from nextpick.core.naming import known_name, slug
from nextpick.core.vocabulary import UNKNOWN, Vocabulary
from nextpick.sessions.data.histories import holds_histories, own_events
from nextpick.sessions.data.log import trainable
from nextpick.sessions.evaluation.metrics import SUPPORTED_CLICKS, evaluate
from nextpick.sessions.roster import PIA_GNN, ROSTER
from nextpick.sessions.settings import PIAGNNSettings, SessionRules, piagnn_settings
from nextpick.sessions.state import State
from nextpick.sessions.training.fitting import Period
from nextpick.sessions.training.growth import ids_in
from nextpick.sessions.training.validation import best_epoch
from nextpick.sessions.workflow import fit_before_test

AS_PUBLISHED = f"{PIA_GNN} (paper)"  # takes hours on a CPU, so it runs only when asked for
NAMES = [PIA_GNN, AS_PUBLISHED, *(name for name in ROSTER if name != PIA_GNN)]
USER_GROUPS = {
    "returning": "Returning users",
    "returning_early": "Returning users, after their first click or two",
    "newcomers": "Anonymous and new users",
}
_FOR_EVERY_MODEL = {"device", "bfloat16", "remembered_clicks"}


def settings_of(name: str, recipe: str, overrides: Mapping[str, Any], epochs: int | None) -> PIAGNNSettings:
    """`recipe` and `overrides` would handicap any model but the one that they are for: the one that
    `overrides` names, or else PIA-GNN and its ablations."""
    meant = known_name(overrides.get("model", PIA_GNN), ROSTER)
    is_meant = name == meant or (name in ROSTER and ROSTER[name].family == ROSTER[meant].family == "piagnn")
    if not is_meant:
        recipe = "paper" if name == AS_PUBLISHED else "default"
        overrides = {key: value for key, value in overrides.items() if key in _FOR_EVERY_MODEL}
    model = PIA_GNN if name == AS_PUBLISHED else name
    return piagnn_settings(recipe, {**overrides, **ROSTER[model].settings}, model, epochs)


def train_and_test(
    name: str,
    settings: PIAGNNSettings,
    periods: tuple[Period, Period, Period],
    item_table: pd.DataFrame,
    rules: SessionRules,
    seed: int,
    checkpoints: Path,
) -> Outcome:
    state, curves, seconds = fit_before_test(
        *periods[:2], item_table, rules, settings, seed, checkpoints / slug(name)
    )
    table, scores = evaluate(state, *periods[2])
    metrics = {
        key: value for key, value in scores.items() if key.startswith(("recall", "mrr", "ndcg", "hr", "cov"))
    }
    metrics |= curves.iloc[best_epoch(curves) - 1].filter(like="validation_").to_dict()

    # Pairs of one session are not independent, so intervals resample whole sessions.
    sessions, ranks = pd.factorize(table["session"])[0], table["rank"].to_numpy()
    everyone = np.ones(len(table), bool)
    views = {"{}": (ranks, everyone), "network_{}": (np.asarray(table.get("network_rank", ranks)), everyone)}
    views["{}_supported"] = ranks, (table["target_training_clicks"] >= SUPPORTED_CLICKS).to_numpy()
    views["{}_unseen"] = ranks, ~table["is_repeat"].to_numpy()
    views |= {f"{{}}_{group}": (ranks, within) for group, within in _user_groups(state, periods).items()}
    units = {
        key.format(metric): np.stack([np.bincount(sessions, part) for part in (worth * within, within)], 1)
        for key, (places, within) in views.items()
        for metric, worth in (("recall_at_20", np.isfinite(places)), ("mrr_at_20", 1 / places))
    }
    metrics |= {key: float(sums[:, 0].sum() / max(sums[:, 1].sum(), 1)) for key, sums in units.items()}
    shutil.rmtree(checkpoints / slug(name), ignore_errors=True)
    chosen = state.settings.rule if settings.is_rule else {"epoch": best_epoch(curves)}
    return Outcome(
        name,
        state.settings.model_dump(),
        metrics | {"training_seconds": seconds},
        units,
        {
            "chosen": chosen | ({"second_stage": "network_rank" in table} if settings.second_stage else {}),
            "test": {key: value for key, value in scores.items() if "_sessions" in key}
            | {"orders": state.orders},
        },
    )


def _user_groups(state: State, periods: tuple[Period, Period, Period]) -> dict[str, np.ndarray]:
    """The test pairs in each of USER_GROUPS that has any, even for a model that ignores users."""
    if "user" not in periods[2][0]:
        return {}
    users = Vocabulary().extended(ids_in(periods[0][0]["user"])).extended(ids_in(periods[1][0]["user"]))
    pairs = replace(state, users=users).unseen_pairs(*periods[2])
    returning = pairs.users != UNKNOWN
    groups = returning, returning & (pairs.stop - pairs.first <= 2), ~returning
    return {name: within for name, within in zip(USER_GROUPS, groups, strict=True) if within.any()}


def describe_data(periods: tuple[Period, Period, Period]) -> dict[str, float]:
    """The paper's Table 1."""
    (*learned, tested), tables = periods, [own_events(clicks[trainable(clicks)]) for clicks, _ in periods]
    clicks, sessions = sum(map(len, tables)), sum(table["session"].nunique() for table in tables)
    if holds_histories(tested[0]):
        sessions = len(tested[1])
    return {
        "Clicks": clicks,
        "Sessions": sessions,
        "Training pairs, with validation": sum(len(pairs) for _, pairs in learned),
        "Test pairs": len(tested[1]),
        "Items in training": pd.concat(table["item"] for table in tables[:2]).nunique(),
        "Users": pd.concat(table["user"] for table in tables).nunique() if "user" in tables[0] else 0,
        "Clicks a session": round(clicks / sessions, 2),
    }

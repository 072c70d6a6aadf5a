"""The nodes of `--pipeline=piagnn` that are more than one library call."""

import logging
from typing import Any

import pandas as pd

from nextpick.core.digest import run_key
from nextpick.core.provenance import Provenance
from nextpick.formats.options import Columns, Reading
from nextpick.pipelines import announce_epoch, checkpoint_folder
from nextpick.reporting.piagnn_findings import Findings
from nextpick.sessions import workflow
from nextpick.sessions.data.cleaning import require_pairs
from nextpick.sessions.data.histories import own_events
from nextpick.sessions.data.log import make_pairs
from nextpick.sessions.data.splitting import PERIODS, is_benchmark
from nextpick.sessions.evaluation.jobs import choose_rules, evaluate_jobs
from nextpick.sessions.evaluation.metrics import evaluate
from nextpick.sessions.model import PIAGNN
from nextpick.sessions.ranking.path import Ranker
from nextpick.sessions.settings import Protocol, SessionRules, piagnn_settings
from nextpick.sessions.training.validation import best_epoch

logger = logging.getLogger(__name__)


def ingest(
    clicks: Any, items: Any, columns: Columns, reading: Reading, rules: SessionRules, protocol: Protocol
) -> tuple[pd.DataFrame, pd.DataFrame, Provenance]:
    if clicks is None:
        logger.warning("No clicks=PATH was given, so PIA-GNN runs on a simulated shop and its items.")
        return workflow.simulate()
    how = workflow.InputOptions(columns=columns, reading=reading, sessions=rules)
    return workflow.read(clicks, items, how, protocol)


def make_test_pairs(clicks: pd.DataFrame, provenance: Provenance) -> pd.DataFrame:
    pairs = make_pairs(clicks)
    require_pairs(len(pairs), provenance, "test on", "Raise sessions.test_days, or give a longer log.")
    return pairs


def train_network(
    clicks: pd.DataFrame,
    pairs: pd.DataFrame,
    validation_clicks: pd.DataFrame,
    validation_pairs: pd.DataFrame,
    item_table: pd.DataFrame,
    recipe: str,
    overrides: dict[str, Any],
    model: str | None,
    epochs: int | None,
    seed: int,
    out: str,
) -> tuple[PIAGNN, pd.DataFrame]:
    settings = piagnn_settings(recipe, overrides, model, epochs)
    # A folder of its own, so that a trial on other data does not cost an unfinished run its checkpoint.
    checkpoint = checkpoint_folder(out, "piagnn") / run_key(settings, seed, len(clicks), len(pairs))[:12]
    periods = (clicks, pairs), (validation_clicks, validation_pairs)
    state, curves = workflow.train(*periods, item_table, settings, int(seed), checkpoint, announce_epoch)
    return PIAGNN.of(state), curves


def fit_second_stage(
    model: PIAGNN, clicks: pd.DataFrame, rules: SessionRules
) -> tuple[PIAGNN, dict[str, Any]]:
    state, trial = workflow.add_second_stage(model.state, clicks, rules)
    return PIAGNN.of(state), trial


def choose_simple_rules(model: PIAGNN, clicks: pd.DataFrame) -> dict[str, str]:
    return choose_rules(model.state, clicks)


def learn_validation(model: PIAGNN, clicks: pd.DataFrame, pairs: pd.DataFrame) -> PIAGNN:
    return PIAGNN.of(workflow.learn_validation(model.state, (clicks, pairs)))


def bring_up_to_date(
    model: PIAGNN,
    clicks: pd.DataFrame,
    pairs: pd.DataFrame,
    provenance: Provenance,
    rules: SessionRules,
    protocol: Protocol,
) -> PIAGNN:
    return PIAGNN.of(workflow.finish(model.state, (clicks, pairs), provenance, rules, protocol))


def score_test_period(
    model: PIAGNN,
    clicks: pd.DataFrame,
    pairs: pd.DataFrame,
    train_pairs: pd.DataFrame,
    validation_pairs: pd.DataFrame,
    curves: pd.DataFrame,
    rules: dict[str, str],
) -> tuple[pd.DataFrame, dict[str, float]]:
    ranker = Ranker(model.state)
    ranks, metrics = evaluate(model.state, clicks, pairs, ranker)
    return ranks, metrics | evaluate_jobs(model.state, clicks, rules, ranker) | {
        "train_pairs": len(train_pairs) + len(validation_pairs),
        "validation_pairs": len(validation_pairs),
        "chosen_epoch": best_epoch(curves),
        "epoch_seconds": float(curves["seconds"].median()),
    }


def state_findings(
    model: PIAGNN, metrics: dict[str, float], rules: dict[str, str], clicks: pd.DataFrame, protocol: Protocol
) -> tuple[Findings, str]:
    findings = Findings(
        model.settings.model, metrics, rules, model.state.orders, is_benchmark(clicks, protocol)
    )
    return findings, findings.headline


def describe_split(*tables: pd.DataFrame) -> pd.DataFrame:
    """From each period's clicks and pairs in turn."""
    rows = {}
    for period, clicks, pairs in zip(PERIODS, map(own_events, tables[::2]), tables[1::2], strict=True):
        dates = {"from": clicks["time"].min(), "to": clicks["time"].max()} if "time" in clicks else {}
        counts = {
            "sessions": clicks["session"].nunique(),
            "clicks": len(clicks),
            "items": clicks["item"].nunique(),
            "pairs": len(pairs),
        }
        rows[period] = dates | counts
    return pd.DataFrame.from_dict(rows, orient="index")

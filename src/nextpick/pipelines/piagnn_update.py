"""`--pipeline=piagnn_update`: a saved model goes on learning from later clicks."""

import time
from dataclasses import replace
from typing import Any

import pandas as pd
from kedro.pipeline import Node, Pipeline

from nextpick.core.errors import NextpickError
from nextpick.core.naming import known_name
from nextpick.core.provenance import Provenance
from nextpick.formats.options import Columns, Reading
from nextpick.pipelines import group
from nextpick.pipelines.piagnn.pipeline import READING
from nextpick.pipelines.releasing import Current, gate_node
from nextpick.reporting.piagnn import update_headline, write_update_report
from nextpick.serving.loading import load
from nextpick.sessions import workflow
from nextpick.sessions.data.log import make_pairs
from nextpick.sessions.evaluation.gate import judge_updated
from nextpick.sessions.evaluation.metrics import evaluate
from nextpick.sessions.model import PIAGNN
from nextpick.sessions.roster import ROSTER
from nextpick.sessions.settings import PIAGNNSettings, SessionRules

_CHANGEABLE = {
    "device",
    "bfloat16",
    "update_epochs",
    "remembered_clicks",
    "never_show",
    "learning_rate",
    "embedding_rate",
}


def read_new_clicks(
    model: PIAGNN, clicks: Any, items: Any, columns: Columns, reading: Reading, rules: SessionRules
) -> tuple[pd.DataFrame, pd.DataFrame, Provenance]:
    if clicks is None:
        raise NextpickError("piagnn_update needs the new clicks: add --params clicks=PATH.")
    how = workflow.InputOptions(columns=columns, reading=reading, sessions=rules).over(
        model.state.input_options
    )
    return workflow.read(clicks, items, how, learned=model.items.ids)


def open_model(source: Any, current: Current, overrides: dict[str, Any]) -> PIAGNN:
    model = load(source) if source else current.required()
    if not isinstance(model, PIAGNN):
        raise NextpickError(f"piagnn_update needs a piagnn model, and this one is {model.kind}.")
    stored = model.settings.model_dump()
    if "model" in overrides:
        overrides = overrides | {"model": known_name(overrides["model"], ROSTER)}
    for name in overrides.keys() - _CHANGEABLE:
        if overrides[name] != stored[name]:
            raise NextpickError(
                f"An update cannot change piagnn.{name}, which is {stored[name]} in this model."
            )
    return PIAGNN.of(replace(model.state, settings=PIAGNNSettings.parse(stored | overrides, "piagnn")))


def keep_new_sessions(
    model: PIAGNN, clicks: pd.DataFrame, provenance: Provenance, rules: SessionRules
) -> tuple[pd.DataFrame, Provenance]:
    rules = workflow.InputOptions(sessions=rules).over(model.state.input_options).sessions
    return workflow.new_sessions(model.state, clicks, provenance, rules)


def test_then_learn(
    model: PIAGNN, clicks: pd.DataFrame, item_table: pd.DataFrame, provenance: Provenance, epochs: int | None
) -> tuple[PIAGNN, dict[str, float]]:
    """The new clicks are a fair test of the model as it was, so they are scored before they are learned."""
    before, pairs = model.state, make_pairs(clicks)
    metrics = evaluate(before, clicks, pairs)[1]
    started = time.perf_counter()
    after = workflow.learn_update(before, clicks, item_table, provenance, epochs)
    return PIAGNN.of(after), metrics | {
        "new_items": len(after.catalogue) - len(before.catalogue),
        "new_users": len(after.users) - len(before.users),
        "update_seconds": time.perf_counter() - started,
    }


def create_pipeline() -> Pipeline:
    outcome = ["piagnn_update_provenance", "piagnn_update_scores"]
    nodes = group(
        "update",
        Node(
            read_new_clicks,
            ["saved_model", "params:clicks", "params:items", *READING, "params:sessions"],
            ["new_clicks", "new_items", "new_clicks_provenance"],
            name="read_clicks",
        ),
        Node(
            open_model,
            ["params:saved_model", "current_piagnn", "params:piagnn"],
            "saved_model",
            name="open_model",
        ),
        Node(
            keep_new_sessions,
            ["saved_model", "new_clicks", "new_clicks_provenance", "params:sessions"],
            ["new_sessions", "piagnn_update_provenance"],
            name="keep_new_sessions",
        ),
        Node(
            test_then_learn,
            ["saved_model", "new_sessions", "new_items", "piagnn_update_provenance", "params:epochs"],
            ["piagnn_update_candidate", "piagnn_update_scores"],
            name="test_then_learn",
        ),
        Node(write_update_report, ["saved_model", *outcome], "piagnn_update_report", name="write_report"),
        Node(update_headline, "piagnn_update_scores", "piagnn_update_headline", name="summarise"),
        gate_node("piagnn_update", judge_updated, ["saved_model", "new_sessions", "params:epochs"]),
    )
    return nodes.tag("piagnn_update")

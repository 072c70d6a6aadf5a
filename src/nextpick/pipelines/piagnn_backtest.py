"""`--pipeline=piagnn_backtest`: each job's accuracy over several periods, with updates and without."""

from typing import Any

import pandas as pd
from kedro.pipeline import Node, Pipeline

from nextpick.core.errors import NextpickError
from nextpick.core.provenance import Provenance
from nextpick.formats.options import Reading
from nextpick.formats.shown import read_shown_lists
from nextpick.pipelines import group, own_copy, own_names
from nextpick.pipelines.piagnn.pipeline import preparation
from nextpick.reporting.piagnn_backtest import write_report
from nextpick.sessions.evaluation import backtest
from nextpick.sessions.evaluation.backtest_summary import by_period, overall
from nextpick.sessions.settings import BacktestRules, Protocol, SessionRules, piagnn_settings
from nextpick.sessions.state import State

_NAME = "piagnn_backtest"


def plan_periods(clicks: pd.DataFrame, rules: BacktestRules, protocol: Protocol) -> pd.DataFrame:
    if protocol != "default":
        raise NextpickError(f"A backtest makes its own periods, so leave out protocol={protocol}.")
    return backtest.plan_periods(clicks, rules)


def read_shown(source: Any, reading: Reading, clicks: pd.DataFrame) -> pd.DataFrame:
    if source is None:
        return pd.DataFrame({"page": [], "user": [], "item": [], "place": []})
    shown = read_shown_lists(source, reading)
    for column, role in (("item", "item"), ("page", "item"), ("user", "user")):
        ids = shown[column].dropna()
        if len(ids) and not (role in clicks and ids.isin(clicks[role].cat.categories).any()):
            raise NextpickError(
                f"None of the {column}s in shown_lists, such as {ids.iloc[0]!r}, is among the log's {role}s. "
                "Give both the same ids."
            )
    return shown


def fit_first_model(
    clicks: pd.DataFrame,
    item_table: pd.DataFrame,
    provenance: Provenance,
    periods: pd.DataFrame,
    shown: pd.DataFrame,  # unused, but a bad table must stop the run before it trains
    rules: SessionRules,
    recipe: str,
    overrides: dict[str, Any],
    model: str | None,
    epochs: int | None,
    seed: int,
) -> tuple[State, dict[str, str]]:
    settings = piagnn_settings(recipe, overrides, model, epochs)
    return backtest.fit_first_model(clicks, item_table, provenance, periods, rules, settings, int(seed))


def report(first: State, *findings: Any) -> tuple[str, str]:
    return write_report(first.settings.model, *findings)


def create_pipeline() -> Pipeline:
    own = ["raw_clicks", "click_items", "periods", "shown_lists", "first_model", "simple_rules", "marks"]
    clicks, items, periods, shown, first, chosen, marks = own_names(_NAME, own)
    provenance, table, metrics = (f"{_NAME}_{role}" for role in ("provenance", "table", "metrics"))
    training = [f"params:{name}" for name in ("sessions", "recipe", "piagnn", "model", "epochs", "seed")]
    nodes = group(
        "backtest",
        Node(plan_periods, [clicks, "params:backtest", "params:protocol"], periods, name="plan_periods"),
        Node(read_shown, ["params:shown_lists", "params:reading", clicks], shown, name="read_shown_lists"),
        Node(
            fit_first_model,
            [clicks, items, provenance, periods, shown, *training],
            [first, chosen],
            name="fit_first_model",
        ),
        Node(
            backtest.replay,
            [first, chosen, clicks, provenance, periods, "params:sessions", shown],
            marks,
            name="replay_periods",
        ),
        Node(by_period, [marks, periods], table, name="tabulate"),
        Node(overall, [marks, periods], metrics, name="summarise"),
        Node(
            report,
            [first, provenance, periods, chosen, table, metrics],
            [f"{_NAME}_report", f"{_NAME}_headline"],
            name="write_report",
        ),
    )
    reading = preparation().only_nodes_with_outputs("raw_clicks")
    return Pipeline([own_copy(_NAME, reading, "raw_clicks_provenance"), nodes], tags=_NAME)

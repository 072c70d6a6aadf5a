"""`--pipeline=piagnn_comparison`: the paper's Tables 1 to 3, on any click log."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from kedro.pipeline import Node, Pipeline

from nextpick.core.comparison import Outcome
from nextpick.core.digest import run_key
from nextpick.core.naming import chosen_names
from nextpick.pipelines import own_copy, own_names
from nextpick.pipelines.comparing import comparison_nodes, outcomes_in_turn
from nextpick.pipelines.piagnn.pipeline import PERIODS, preparation
from nextpick.reporting.piagnn_comparison import write_report
from nextpick.sessions.evaluation.comparison import NAMES, describe_data, settings_of, train_and_test
from nextpick.sessions.roster import ROSTER
from nextpick.sessions.settings import SessionRules

_NAME = "piagnn_comparison"


def compare(
    models: str | list[str] | None,
    recipe: str,
    overrides: dict[str, Any],
    epochs: int | None,
    rules: SessionRules,
    seed: int,
    out: str,
    item_table: pd.DataFrame,
    *tables: pd.DataFrame,
) -> Iterator[tuple[Outcome, list[Outcome]]]:
    data_key, entrants = run_key(seed, rules, item_table.astype(str), *tables), []
    # Not the folder that the hooks clear: a model left unfinished must outlive a run of others.
    inputs = _periods(tables), item_table, rules, int(seed), Path(out) / "06_models" / f"{_NAME}_unfinished"
    for name in chosen_names(models, NAMES, usual=ROSTER):
        settings = settings_of(name, recipe, overrides, epochs)
        key = run_key(data_key, settings.model_dump(exclude_unset=True))
        entrants.append((name, key, partial(train_and_test, name, settings, *inputs)))
    yield from outcomes_in_turn(out, _NAME, entrants)


def describe(*tables: pd.DataFrame) -> dict[str, float]:
    return describe_data(_periods(tables))


def _periods(tables: tuple[pd.DataFrame, ...]) -> Any:
    return tuple(zip(tables[::2], tables[1::2], strict=True))


def create_pipeline() -> Pipeline:
    given = ["params:recipe", "params:piagnn", "params:epochs"]
    inputs = [
        "params:models",
        *given,
        "params:sessions",
        "params:seed",
        "params:out",
        *own_names(_NAME, ["click_items", *PERIODS]),
    ]
    return Pipeline(
        [
            own_copy(_NAME, preparation(), "piagnn_provenance"),
            Node(describe, own_names(_NAME, PERIODS), "data_statistics", name="describe_data"),
            comparison_nodes("piagnn", compare, inputs, write_report, ["data_statistics", *given]),
        ],
        tags=_NAME,
    )

"""The steps from a click log to a model. `fit`, the nodes, updates and comparisons all call these."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from nextpick.core.identity import Identity
from nextpick.core.provenance import Provenance
from nextpick.formats.inputs import read_click_input, read_later_items
from nextpick.formats.ordering import microseconds
from nextpick.formats.sources import Source
from nextpick.sessions.data.cleaning import form_sessions
from nextpick.sessions.data.histories import holds_histories
from nextpick.sessions.data.ledger import WINDOW_DAYS, with_keys
from nextpick.sessions.data.log import DAY, SessionLog, make_pairs
from nextpick.sessions.data.simulator import simulate_items, simulate_shop
from nextpick.sessions.data.splitting import drop_rare_items, is_benchmark, split_by_time
from nextpick.sessions.data.updates import new_sessions
from nextpick.sessions.input_options import InputOptions
from nextpick.sessions.ranking.path import Ranker
from nextpick.sessions.settings import PIAGNNSettings, Protocol, SessionRules
from nextpick.sessions.state import State
from nextpick.sessions.training.fitting import Period, learn_period, train
from nextpick.sessions.training.growth import within_memory
from nextpick.sessions.training.second_stage import add_second_stage

# In the order in which they run.
__all__ = [  # noqa: RUF022
    "InputOptions", "read", "simulate", "form_sessions", "split_by_time", "drop_rare_items", "make_pairs",
    "train", "add_second_stage", "learn_period", "finish", "fit", "new_sessions", "learn_update",
    "learn_items",
]  # fmt: skip

Input = tuple[pd.DataFrame, pd.DataFrame, Provenance]  # the log, the item table, and how both were read


def read(
    clicks: Source,
    items: Source | None,
    how: InputOptions,
    protocol: Protocol = "default",
    learned: Sequence[str] = (),
) -> Input:
    """With no `items`, the item table is empty. In an update, `learned` are the model's items."""
    log, table, provenance = read_click_input(
        clicks,
        items,
        how.columns,
        how.reading,
        gap_minutes=how.sessions.gap_minutes,
        keep_doubled=protocol != "default",
        learned=learned,
    )
    if "time" in log and protocol == "default":
        log = with_keys(log)
    if "session" in log:
        # Millions of distinct ids are slow to store, and no step needs them.
        log["session"] = log["session"].cat.codes
    return log, simulate_items(0) if table is None else table, provenance


def simulate() -> Input:
    log, provenance = simulate_shop()
    return with_keys(log), simulate_items(), provenance


def fit(
    clicks: pd.DataFrame,
    item_table: pd.DataFrame,
    provenance: Provenance,
    rules: SessionRules,
    settings: PIAGNNSettings,
    seed: int,
) -> State:
    """The model that the pipeline saves, without its tests and its report."""
    training, validation, test = periods_of(clicks, provenance, rules)
    state = fit_before_test(training, validation, item_table, rules, settings, seed)[0]
    return finish(state, test, provenance, rules)


def periods_of(clicks: pd.DataFrame, provenance: Provenance, rules: SessionRules) -> list[Period]:
    """Training, validation and test."""
    split = split_by_time(*form_sessions(clicks, provenance, rules), rules)
    return [(part, make_pairs(part)) for part in drop_rare_items(*split, rules)[:3]]


def fit_before_test(
    training: Period,
    validation: Period,
    item_table: pd.DataFrame | None,
    rules: SessionRules,
    settings: PIAGNNSettings,
    seed: int,
    checkpoint_folder: Path | None = None,
) -> tuple[State, pd.DataFrame, float]:
    """The model once it has learned both periods, its learning curves, and the seconds that learning took."""
    state, curves = train(training, validation, item_table, settings, seed, checkpoint_folder)
    started = time.perf_counter()
    state = learn_validation(add_second_stage(state, validation[0], rules)[0], validation)
    return state, curves, float(curves["seconds"].sum()) + time.perf_counter() - started


def learn_validation(state: State, validation: Period) -> State:
    """Whole histories begin with what the model has learned already, and that must not count twice."""
    state = learn_period(state, validation)
    if not holds_histories(validation[0]):
        return state
    log = SessionLog.encode(validation[0], state.catalogue.ids, state.users)
    clicks = np.bincount(log.items, minlength=len(state.catalogue))
    return within_memory(replace(state, log=log, clicks=clicks))


def finish(
    state: State, test: Period, provenance: Provenance, rules: SessionRules, protocol: Protocol = "default"
) -> State:
    """A user's model learns the test period too. A benchmark's model stays the one that was scored."""
    state = state if is_benchmark(test[0], protocol) else learn_period(state, test)
    options = provenance.options | {"sessions": rules.model_dump() | {"orders": state.orders}}
    # The sample of decoded text could be a user's id.
    summary = provenance.found | {"decoded": None} if provenance.found else None
    return _released(replace(state, input_options=options, input_summary=summary), provenance.simulated)


def learn_update(
    state: State,
    sessions: pd.DataFrame,
    item_table: pd.DataFrame | None,
    provenance: Provenance,
    epochs: int | None = None,
) -> State:
    """`sessions` come from `new_sessions`."""
    state = _with_misdated_moved(state, int(microseconds(sessions).max()))
    return _released(
        learn_period(state, (sessions, make_pairs(sessions)), item_table, epochs), provenance.simulated
    )


def learn_items(state: State, items: Source, how: InputOptions) -> State:
    """A copy that knows a new item table, with no new events."""
    table = read_later_items(items, state.catalogue, how.columns, how.reading)
    nothing = pd.DataFrame({"session": [], "item": []}, dtype=int)
    return _released(learn_period(state, (nothing, make_pairs(nothing)), table), simulated=False)


def _with_misdated_moved(state: State, now: int) -> State:
    """An earlier update was misdated if a minority of events lies beyond a month-long gap after `now`."""

    def moved(times: np.ndarray) -> np.ndarray:
        later = np.sort(np.append(now, times[times > now]))
        breaks = np.flatnonzero(np.diff(later) > WINDOW_DAYS * DAY)
        is_minority = len(breaks) and len(later) - breaks[0] < len(times) / 2
        return times.clip(max=later[breaks[0]]) if is_minority else times

    return replace(
        state,
        log=replace(state.log, times=moved(state.log.times)),
        ledger=replace(state.ledger, times=moved(state.ledger.times)),
    )


def _released(state: State, simulated: bool) -> State:
    """A copy with a new identity, and with the links that would otherwise be counted at its first request."""
    newest = int(max(state.log.times.max(initial=0), state.ledger.times.max(initial=0)))
    until = pd.Timestamp(newest, unit="us").isoformat() if newest else None
    identity = Identity(trained_until=until, simulated=state.identity.simulated or simulated)
    return replace(state, identity=identity, links=Ranker(state).warmed().memory.link_tables)

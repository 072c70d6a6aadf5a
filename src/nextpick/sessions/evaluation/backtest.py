"""A log's last periods, replayed in turn: one model is updated after each, and another never is."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.core.provenance import Provenance
from nextpick.core.strays import settled_end
from nextpick.core.vocabulary import UNKNOWN
from nextpick.formats.ordering import microseconds
from nextpick.sessions import workflow
from nextpick.sessions.data.log import DAY
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.data.splitting import usual_test_size
from nextpick.sessions.evaluation.jobs import Exam, choose_rules, exams
from nextpick.sessions.evaluation.rules import SimpleRules, served
from nextpick.sessions.evaluation.shown import ShownMethod, lists_for, usual_length
from nextpick.sessions.ranking.path import Ranker, Request
from nextpick.sessions.settings import BacktestRules, PIAGNNSettings, SessionRules
from nextpick.sessions.state import State

logger = logging.getLogger(__name__)

_MOST_LISTS = 20_000  # of one job in one period
_HOUR = DAY // 24
_ROUND_LENGTHS = [
    _HOUR // 4,
    *(hours * _HOUR for hours in (1, 3, 6, 12)),
    *(n * DAY for n in (1, 2, 7, 14, 28)),
]
_LARGEST_SHARE = 0.4  # of the log, for all the periods together
_THIN, _LONGEST_TAIL = 1 / 3, 0.02  # of a usual period's events, and of the log


def plan_periods(clicks: pd.DataFrame, rules: BacktestRules) -> pd.DataFrame:
    """Each period's number, `start`, `stop` and `events`. They are equally long, and end with the log."""
    if "time" not in clicks:
        raise NextpickError(
            "A backtest needs the time of each event. Name its column with columns.time=NAME."
        )
    times = np.sort(microseconds(clicks))
    end = settled_end(times)
    times = times[times <= end]
    length = max(round(rules.days * DAY), 1) if rules.days else _usual_length(times, rules.periods)
    stop = _last_stop(times, length)
    cuts = [stop - length * back for back in range(rules.periods, -1, -1)]
    if cuts[0] <= times[0]:
        raise NextpickError(
            f"{rules.periods} periods of {length / DAY:.3g} day(s) leave nothing to train on, as the log "
            f"spans {(end - times[0]) / DAY:.3g}. Lower backtest.periods or backtest.days."
        )
    moments = np.array(cuts).view("datetime64[us]")
    counts = np.diff(np.searchsorted(times, cuts))
    return pd.DataFrame(
        {"period": np.arange(rules.periods) + 1, "start": moments[:-1], "stop": moments[1:], "events": counts}
    )


def _last_stop(times: np.ndarray, length: int) -> int:
    """An export may end in a thin tail, such as the sessions that ran past midnight, which is passed over."""
    step = min(length, DAY)
    stop, usual = (int(times[-1]) // step + 1) * step, len(times) * length / max(times[-1] - times[0], length)
    while True:
        before, until = np.searchsorted(times, [stop - length, stop])
        if until - before >= _THIN * usual or before < (1 - _LONGEST_TAIL) * len(times):
            return stop
        stop = (int(times[before - 1]) // step + 1) * step


def _usual_length(times: np.ndarray, periods: int) -> int:
    """The longest round length at which a period holds no more than a test period would."""
    size = int(min(periods * usual_test_size(times), _LARGEST_SHARE * len(times)))
    most = (times[-1] - times[-max(size, 1)]) / periods
    lengths = [length for length in _ROUND_LENGTHS if length >= DAY or (times % DAY).any()]
    return max((length for length in lengths if length <= most), default=lengths[0])


def fit_first_model(
    clicks: pd.DataFrame,
    item_table: pd.DataFrame,
    provenance: Provenance,
    periods: pd.DataFrame,
    rules: SessionRules,
    settings: PIAGNNSettings,
    seed: int,
) -> tuple[State, dict[str, str]]:
    """What `fit` makes of the events before the first period, and the rules that did best on their end."""
    earlier = _between(clicks, None, periods["start"].iloc[0])
    training, validation, latest = workflow.periods_of(earlier, provenance, rules)
    state = workflow.fit_before_test(training, validation, item_table, rules, settings, seed)[0]
    return workflow.finish(state, latest, provenance, rules), choose_rules(state, latest[0])


def replay(
    first: State,
    chosen: dict[str, str],
    clicks: pd.DataFrame,
    provenance: Provenance,
    periods: pd.DataFrame,
    rules: SessionRules,
    shown: pd.DataFrame,
) -> pd.DataFrame:
    """One row for each list asked for, with its `job`, `period` and `unit`, and what each method earned."""
    state, parts, sessions_before = first, list[pd.DataFrame](), 0
    stale = updated = Ranker(first)
    filled = periods[periods["events"] > 0]
    for period, following in pairwise([*filled.itertuples(), None]):
        assert period is not None
        logger.info("Period %d of %d", period.period, len(periods))
        events = workflow.new_sessions(state, _between(clicks, period.start, period.stop), provenance, rules)[
            0
        ]
        for marks in _marked(updated, stale, chosen, events, shown):
            units = marks["unit"].where(marks["unit"] < 0, marks["unit"] + sessions_before)
            parts.append(marks.assign(period=period.period, unit=units))
        sessions_before += len(events)
        if following:
            state = workflow.learn_update(state, events, None, provenance)
            updated = Ranker(state)
    if not parts:
        raise NextpickError("No period has a session of two items to test on. Raise backtest.days.")
    return pd.concat(parts, ignore_index=True)


def _marked(
    updated: Ranker, stale: Ranker, chosen: dict[str, str], events: pd.DataFrame, shown: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    rules = SimpleRules(updated)
    for exam in exams(updated, events, _MOST_LISTS):
        job, prefixes = exam.job, exam.examples.prefixes
        own = old = exam.ranks(served(updated, Request.usual(job)))
        if stale is not updated:
            as_it_knows = replace(exam.examples, prefixes=_as_known_to(stale.state, prefixes))
            old = Exam(job, as_it_knows).ranks(served(stale, Request.usual(job)))
        marks = {
            "updated": exam.marks(own),
            "stale": exam.marks(old),
            "rule": exam.marks(exam.ranks(rules.method(chosen[job], job))),
        }
        table = pd.DataFrame({"job": job, "unit": exam.examples.units, **marks})
        if len(lists := lists_for(job, shown)):
            k, method = usual_length(job, lists), ShownMethod(lists, exam, updated, events)
            table = table.assign(
                shown=exam.marks(exam.ranks(method), k=k),
                updated_as_short=exam.marks(own, k=k),
                shown_length=k,
                has_shown_list=method.has_list(prefixes).astype(float),
            )
        yield table


def _as_known_to(earlier: State, prefixes: Prefixes) -> Prefixes:
    """An update keeps every number, and gives the next ones to new items and users."""
    users = np.where(prefixes.users < len(earlier.users), prefixes.users, UNKNOWN)
    items = np.where(prefixes.items < len(earlier.catalogue), prefixes.items, UNKNOWN)
    return replace(prefixes, items=items, users=users, earlier=earlier.latest_sessions[users])


def _between(clicks: pd.DataFrame, start: pd.Timestamp | None, stop: pd.Timestamp) -> pd.DataFrame:
    is_inside = (clicks["time"] < stop) & (True if start is None else clicks["time"] >= start)
    return clicks[is_inside].reset_index(drop=True)

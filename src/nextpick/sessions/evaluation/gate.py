"""Whether a retrained or updated next-click model may replace the current one."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nextpick.core import gate
from nextpick.core.gate import ENOUGH_UNITS, Leads, Scores, Sequences, Verdict
from nextpick.core.intervals import Estimate
from nextpick.core.vocabulary import Vocabulary
from nextpick.sessions import workflow
from nextpick.sessions.evaluation.metrics import evaluate, gains
from nextpick.sessions.model import PIAGNN
from nextpick.sessions.state import State
from nextpick.sessions.training.fitting import Period

_MEASURE = "Recall@20 plus MRR@20"
_TOLERANCE = 0.15  # the share of the current model's lead over popularity that a new one may lose
_MOST_PAIRS = 5_000
_REHEARSED_CLICKS = 25_000


class _Test(NamedTuple):
    scores: Scores  # against the most popular items
    counting_lead: Estimate  # that of a count of what usually follows


def judge_retrained(
    new: PIAGNN,
    current: PIAGNN | None,
    its_leads: Leads,
    evaluated: PIAGNN,
    clicks: pd.DataFrame,
    pairs: pd.DataFrame,
    ranks: pd.DataFrame | None = None,
) -> Verdict:
    """`evaluated` is the new model as it was before it learned the test period's `clicks`.

    `ranks` is its table from `evaluate`, if the caller has it already.
    """
    own = _tested(evaluated.state, clicks, pairs) if ranks is None else _marked(ranks)
    leads = {_MEASURE: own.scores.lead}
    if verdict := gate.verdict_by_origin(new.identity, current.identity if current else None, leads):
        return verdict
    assert current is not None
    data, known = _remembered(new), _remembered(current)
    is_fresh = _in_sessions_after(clicks, current.trained_until)
    objection = (
        gate.lacks_the_current_items(data, known, "clicks")
        or gate.is_too_small_to_judge(data, known, pairs["first"].nunique(), "clicks")
        or gate.follows_other_patterns(data, known)
        or _worse_on_fresh_clicks(evaluated.state, current.state, clicks, is_fresh)
    )
    if not objection:
        lead = its_leads.get(_MEASURE) or _assumed_lead(own, current.state, (clicks, pairs))
        objection = _smaller_lead(own, lead, clicks["session"][is_fresh].nunique())
    return Verdict(objection, leads)


def judge_updated(
    new: PIAGNN,
    current: PIAGNN | None,
    its_leads: Leads,
    before: PIAGNN,
    clicks: pd.DataFrame,
    epochs: int | None,
) -> Verdict:
    """`before` became `new` by learning `clicks`. It is the current model, unless the user named another."""
    leads = its_leads if current and current.model_id == before.model_id else {}
    if verdict := gate.verdict_by_origin(new.identity, current.identity if current else None, leads):
        return verdict
    assert current is not None
    ids = Vocabulary().extended(clicks["item"].unique())
    data, known = (
        Sequences(ids, ids.encode(clicks["item"]), clicks["session"].to_numpy()),
        _remembered(current),
    )
    objection = (
        gate.is_on_unknown_items(data, known, "clicks")
        or gate.follows_other_patterns(data, known)
        or _worse_in_rehearsal(before.state, current, clicks, epochs)
        or _forgets(new.state, current, clicks)
    )
    return Verdict(objection, leads)


def _worse_on_fresh_clicks(
    new: State, current: State, test: pd.DataFrame, is_fresh: np.ndarray
) -> str | None:
    fresh, learned = _period(test[is_fresh]), _period(test[~is_fresh])
    objection = _worse(new, current, fresh, "that neither has learned")
    if objection and len(learned[1]):
        # The current model has learned the first part of the test period, so the new one gets it too.
        return _worse(workflow.learn_period(new, learned), current, fresh, "that neither has learned")
    return objection


def _worse_in_rehearsal(
    before: State, current: PIAGNN, clicks: pd.DataFrame, epochs: int | None
) -> str | None:
    """The updated model has learned every click, so the update is tried again without the latest ones."""
    if not _can_rehearse(clicks):
        return None
    sessions = clicks["session"].to_numpy()
    sessions, clicks = sessions[-_REHEARSED_CLICKS:], clicks.tail(_REHEARSED_CLICKS)
    is_held_out = sessions >= np.quantile(np.unique(sessions), 0.8)
    rehearsed = workflow.learn_period(before, _period(clicks[~is_held_out]), None, epochs)
    return _worse(rehearsed, current.state, _period(clicks[is_held_out]), "that neither has learned")


def _can_rehearse(clicks: pd.DataFrame) -> bool:
    return clicks["session"].nunique() >= 5 * ENOUGH_UNITS


def _forgets(new: State, current: PIAGNN, clicks: pd.DataFrame) -> str | None:
    """An update too small to rehearse must keep the current model's accuracy on its latest sessions."""
    if _can_rehearse(clicks):
        return None
    log, latest = _remembered(current), slice(-_MOST_PAIRS, None)
    table = pd.DataFrame({"session": log.units[latest], "item": log.ids.decode(log.items[latest])})
    return _worse(new, current.state, _period(table), "that the current model learned last")


def _worse(new: State, current: State, period: Period, which: str) -> str | None:
    if not len(period[1]):
        return None
    own, other = (_tested(state, *period).scores for state in (new, current))
    if not own.falls_short_of(other, _TOLERANCE):
        return None
    return (
        f"its {_MEASURE} is {own.model.mean():.1%} against the current model's {other.model.mean():.1%}, "
        f"on {len(own.model):,} clicks {which}"
    )


def _smaller_lead(own: _Test, current: Estimate, fresh_sessions: int) -> str | None:
    if not gate.lead_falls_short(own.scores.lead, current, _TOLERANCE, fresh_sessions):
        return None
    return (
        f"its lead over the most popular items is {100 * own.scores.lead.mean:.1f} points of {_MEASURE}, "
        f"and the current model's is {100 * current.mean:.1f}"
    )


def _assumed_lead(own: _Test, current: State, test: Period) -> Estimate:
    """For a model with no record. It may have learned these clicks, so it gets no more than counting does."""
    return min(_tested(current, *test).scores.lead, own.counting_lead)


def _tested(state: State, clicks: pd.DataFrame, pairs: pd.DataFrame) -> _Test:
    return _marked(evaluate(state, clicks, pairs.iloc[:: -(-len(pairs) // _MOST_PAIRS)])[0])


def _marked(ranks: pd.DataFrame) -> _Test:
    sessions = ranks["session"].to_numpy()
    model, popular, counting = (
        gains(ranks[column].to_numpy()) for column in ("rank", "popularity_rank", "transition_rank")
    )
    return _Test(Scores(model, popular, sessions), Scores(counting, popular, sessions).lead)


def _period(clicks: pd.DataFrame) -> Period:
    clicks = clicks.reset_index(drop=True)
    return clicks, workflow.make_pairs(clicks)


def _in_sessions_after(clicks: pd.DataFrame, moment: str | None) -> np.ndarray:
    if moment is None or "time" not in clicks:
        return np.zeros(len(clicks), bool)
    return (clicks.groupby("session")["time"].transform("min") > pd.Timestamp(moment)).to_numpy()


def _remembered(model: PIAGNN) -> Sequences:
    log = model.state.log
    return Sequences(model.items, log.items, log.session_of_click)

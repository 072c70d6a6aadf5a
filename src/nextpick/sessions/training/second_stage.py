"""Fitting each job's ranker on the validation period, which neither the network nor the counts have seen."""

import math
from dataclasses import replace
from functools import cached_property
from itertools import tee
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from nextpick.core.intervals import estimate
from nextpick.sessions.evaluation.examples import Holdout
from nextpick.sessions.ranking.jobs import JOBS, LIVE, live_jobs, plan_for, supported_jobs
from nextpick.sessions.ranking.path import Ranker
from nextpick.sessions.ranking.reranker import PRIOR, Plan, Reranker
from nextpick.sessions.settings import SessionRules, plenty_of
from nextpick.sessions.state import State
from nextpick.sessions.training.lessons import Lessons, earlier_folds, gather, veiled
from nextpick.sessions.training.new_items import cold_lift
from nextpick.sessions.training.replay import live_lessons
from nextpick.sessions.training.reranker import TrainableReranker
from nextpick.sessions.training.trainer import seeded

_PUBLISHED_MIN_CLICKS = 5
_FEWEST_LISTS, _ENOUGH_LISTS = 300, 10_000
_FEW_ANSWERS, _NO_CEILING = 4_500, 1e9
_MOST_CLICKS, _MOST_OTHERS = 40_000, 12_000
_ANONYMOUS_SHARE, _VEILED_EVERY = 0.1, 3
_EPOCH_STEPS, _SMALLEST_BATCH, _EPOCHS, _RATE, _DECAY = 100, 32, 12, 0.008, 0.05


def add_second_stage(
    state: State, clicks: pd.DataFrame, rules: SessionRules
) -> tuple[State, dict[str, dict[str, Any]]]:
    """The model with a ranker for each job where that beats the job's rule, and the record of each trial."""
    jobs = supported_jobs(state)
    if not state.settings.second_stage:
        return state, {job: {"kept": False, "reason": "it is switched off"} for job in jobs}
    teacher, rankers, trials = _Teacher(state, clicks, rules), {}, {}
    for job in jobs:
        with seeded(state.seed) as rng:
            plan = plan_for(job, state)
            reranker, trials[job] = _trial(state, job, plan, teacher.lessons(job, plan, rng))
        if reranker:
            rankers[job] = reranker
    if "time" in clicks and len(clicks) and state.settings.entry.family == "piagnn":
        trained = Ranker(replace(state, rankers=rankers), teacher.ranker.first, teacher.ranker.memory)
        reranker, trials[LIVE] = live_trial(trained, clicks)
        rankers = rankers | ({LIVE: reranker} if reranker else {})
    return replace(state, rankers=rankers), trials


def live_trial(trained: Ranker, clicks: pd.DataFrame) -> tuple[Reranker | None, dict[str, Any]]:
    """The ranker that weighs observed events, if it beats its rule on a replay of `clicks`."""
    with seeded(trained.state.seed) as rng:
        parts = live_lessons(trained, clicks, rng)
        # Its first column is the rule, which must go on rising with the counts.
        highest = [part.evidence[..., 1:].amax(dim=(0, 1)) for part in parts]
        ceilings = [_NO_CEILING, *(torch.stack(highest).amax(dim=0).tolist() if parts else [])]
        return _trial(trained.state, live_jobs(trained.state)[0], Plan([], [], ceilings=ceilings), parts)


class _Teacher:
    def __init__(self, state: State, clicks: pd.DataFrame, rules: SessionRules) -> None:
        self._state, self._clicks, self.ranker = state, clicks, Ranker(state)
        # A rarer item has a vector only because of its later clicks, and that must not be learned.
        self._doubtful = (state.clicks > 0) & (
            state.clicks < max(rules.min_item_clicks, _PUBLISHED_MIN_CLICKS)
        )
        self._folds = earlier_folds(state)

    @cached_property
    def _veiled(self) -> Ranker:
        return Ranker(veiled(self._state, np.random.default_rng(self._state.seed)))

    def lessons(self, job: str, plan: Plan, rng: np.random.Generator) -> list[Lessons]:
        is_click = job in ("next", "new")
        most, doubtful = _MOST_CLICKS if is_click else _MOST_OTHERS, self._doubtful & is_click

        def of(ranker: Ranker, events: pd.DataFrame, share: int = 1) -> list[Lessons]:
            examples = Holdout(ranker.memory, events).examples(job, rng, for_fitting=True)
            if "favourites" in plan.sources and "home" not in job:
                # A shop whose log names everyone still gets requests from strangers.
                examples = replace(
                    examples,
                    prefixes=examples.prefixes.anonymised(rng.random(len(examples)) < _ANONYMOUS_SHARE),
                )
            return gather(ranker, job, plan, examples, most // share, doubtful)

        parts = of(self.ranker, self._clicks)
        if "cold" in plan.sources:
            parts += of(self._veiled, self._clicks, _VEILED_EVERY)
        self._folds, folds = tee(self._folds)
        while not is_click and _count(parts) < _ENOUGH_LISTS and (fold := next(folds, None)):
            parts += of(*fold, 2)
        return parts


def _count(parts: list[Lessons]) -> int:
    return sum(len(part.right) for part in parts)


def _trial(
    state: State, job: str, plan: Plan, parts: list[Lessons]
) -> tuple[Reranker | None, dict[str, Any]]:
    held_out = sum(int(part.held_out.sum()) for part in parts)
    if _count(parts) - held_out < _FEWEST_LISTS or held_out < 2:
        return None, {"kept": False, "reason": "there are too few examples to fit it"}
    lessons, k = Lessons.joined(parts), JOBS[job].k
    reranker, checks = TrainableReranker(plan, lessons.evidence.shape[2]), lessons.take(lessons.held_out)
    sample = lessons.take(slice(None, None, math.ceil(len(lessons.right) / 2_000)))
    reranker.standardise_for(sample.evidence[sample.usable].float())
    _fit(reranker, lessons, torch.where(~lessons.held_out)[0], _EPOCHS, _RATE)
    ranked, ruled = checks.scored_by(reranker), checks.evidence[..., PRIOR].float()
    gain = estimate(_gains(ranked, checks, k), checks.units, minus=_gains(ruled, checks, k))
    kept = gain.mean > gain.error
    reason = f"it {'helped' if kept else 'gave no clear gain'} on held-out validation sessions"
    trial = {"kept": kept, "reason": reason, "held_out_lists": held_out, "gain": gain.mean}
    if kept:
        _fit(reranker, lessons, torch.arange(len(lessons.right)), _EPOCHS / 3, _RATE / 3)
    elif "cold" in plan.sources and (state.has_vector & (state.clicks == 0)).any():
        reranker = TrainableReranker(plan, lessons.evidence.shape[2])  # it changes no score, but for the lift
    else:
        return None, trial
    if "cold" in plan.sources:
        scarcity = 1 - plenty_of(int(state.clicks.sum()), int((state.clicks > 0).sum()))
        reranker.plan = plan._replace(cold_lift=cold_lift(reranker, lessons, k, scarcity))
    return reranker.fitted(), trial


def _gains(scores: Tensor, lessons: Lessons, k: int) -> Tensor:
    """Each list's hits among its first `k`, plus their reciprocal ranks."""
    lists, _, ranks = lessons.ranks(scores)
    return torch.zeros(len(scores)).index_add_(0, lists, (ranks <= k) * (1 + 1 / ranks))


def _fit(reranker: TrainableReranker, lessons: Lessons, lists: Tensor, epochs: float, rate: float) -> None:
    size = max(len(lists) // _EPOCH_STEPS, _SMALLEST_BATCH)
    steps = int(epochs * len(lists) / size)
    # With few right answers, the ranker must stay close to its rule.
    decay = _DECAY + min((_FEW_ANSWERS / int(lessons.right.sum())) ** 2, 2)
    optimiser = torch.optim.AdamW(reranker.parameters(), rate, weight_decay=decay)
    for step in range(steps):
        batch = lessons.take(lists[torch.randint(len(lists), (size,))])
        optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
        optimiser.zero_grad()
        log_shares = reranker(batch.evidence.float()).masked_fill(~batch.usable, -1e9).log_softmax(dim=1)
        # A list with many right answers counts for more, but not in proportion.
        weights = batch.right / batch.right.sum(dim=1, keepdim=True).sqrt()
        (-(log_shares * weights).sum() / weights.sum()).backward()
        optimiser.step()
        reranker.trend.data.clamp_(min=0)

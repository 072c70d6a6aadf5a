"""The live ranker's lessons: a held-out period in time order, with each step predicted and then observed."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from nextpick.core.top_k import top_k_rows
from nextpick.core.vocabulary import UNKNOWN, Vocabulary
from nextpick.formats.ordering import microseconds
from nextpick.sessions.data.log import session_starts
from nextpick.sessions.data.prefixes import NONE
from nextpick.sessions.evaluation.examples import Examples, Holdout
from nextpick.sessions.live.observed import Observed
from nextpick.sessions.live.tables import as_events
from nextpick.sessions.ranking.bags import taken
from nextpick.sessions.ranking.blend import TRAINED, Blend
from nextpick.sessions.ranking.evidence.groups import Candidates
from nextpick.sessions.ranking.jobs import TRENDING, live_jobs
from nextpick.sessions.ranking.path import Ranker, Request
from nextpick.sessions.ranking.reranker import PRIOR
from nextpick.sessions.training.growth import ids_in
from nextpick.sessions.training.lessons import Lessons, earlier_folds, lessons_of

_MOST_LISTS, _CANDIDATES, _TRENDING_SHARE, _ANONYMOUS_SHARE = 30_000, 72, 0.15, 0.4
_FAST_GAIN, _LONG_SHARE = 1.1, 0.6
_STEPS, _SMALLEST_STEP = 120, 100  # in events; a service's steps are single events, which would take too long


def live_lessons(trained: Ranker, events: pd.DataFrame, rng: np.random.Generator) -> list[Lessons]:
    """From the validation period, and where tastes move fast, from a long stretch of the training period.

    A model goes on serving for far longer than the validation period, and that stretch shows how.
    """
    parts = _replayed(trained, events, rng, _STEPS)
    if parts and _moves_fast(Lessons.joined(parts[:])):
        for fold in islice(earlier_folds(trained.state, _LONG_SHARE), 1):
            parts += _replayed(*fold, rng, 2 * _STEPS)
    return parts


def _moves_fast(lessons: Lessons) -> bool:
    ruled, trained = (
        (1 / lessons.ranks(lessons.evidence[..., column].float())[2]).mean() for column in (PRIOR, TRAINED)
    )
    return bool(ruled > _FAST_GAIN * trained)


def _replayed(trained: Ranker, events: pd.DataFrame, rng: np.random.Generator, steps: int) -> list[Lessons]:
    observed = Observed(trained.state.catalogue, most=len(events) + 1)
    # Every id gets its number now, but nothing is known of it until its first event.
    observed.strangers = Vocabulary(item for item in ids_in(events["item"]) if observed.item_code(item) < 0)
    observed.users = Vocabulary(ids_in(events["user"]) if "user" in events else [])
    ranker = Ranker(replace(trained.state, observed=observed), trained.first, trained.memory)
    order = np.argsort(microseconds(events), kind="stable")
    size, turns = max(len(order) // steps, _SMALLEST_STEP), np.argsort(order)
    asked = [(job, examples, turns[rows] // size) for job, examples, rows in _examples(ranker, events, rng)]
    arrivals, parts = as_events(events.take(order)), list[Lessons]()
    for step, start in enumerate(range(0, len(order), size)):
        for job, examples, due in asked if observed.is_counting else ():
            parts += _lessons(ranker, job, examples[due == step])
        observed.add(arrivals[start : start + size])
    return [part for part in parts if len(part.right)]


def _examples(
    ranker: Ranker, events: pd.DataFrame, rng: np.random.Generator
) -> Iterator[tuple[str, Examples, np.ndarray]]:
    """Each job's, in the numbers of the observed events, and the row before which each is asked."""
    state, job = ranker.state, live_jobs(ranker.state)[0]
    observed, starts = state.observed, session_starts(events["session"].to_numpy())[:-1]
    examples = Holdout(ranker.memory, events).examples(job, rng, for_fitting=True)
    examples = examples[:: math.ceil(len(examples) / _MOST_LISTS) or 1]
    codes = np.arange(max(examples.items.max(), len(state.catalogue)) + 1, dtype=np.int32)
    outside = examples.items >= len(state.catalogue)
    codes[examples.items[outside]] = len(state.catalogue) + observed.strangers.encode(events["item"])[outside]
    # An order arrives whole, so none of its lines may be observed before it is asked about.
    rows = starts[examples.sessions] if state.orders else examples.answers[examples.first]
    visitors = observed.users.encode(events["user"])[starts[examples.sessions]] if "user" in events else None
    prefixes = replace(examples.prefixes, seen=codes[examples.prefixes.seen], visitors=visitors)
    prefixes = prefixes.anonymised(rng.random(len(examples)) < _ANONYMOUS_SHARE)
    examples = replace(examples, prefixes=prefixes, items=codes[examples.items])
    yield job, examples, rows

    sessions = np.flatnonzero(rng.random(len(starts)) < _TRENDING_SHARE * len(examples) / len(starts))
    turns, nowhere = np.arange(len(sessions)), np.zeros(len(sessions), np.int64)
    nobody = {"users": np.full(len(sessions), UNKNOWN, np.int32), "earlier": np.full(len(sessions), NONE)}
    empty = replace(prefixes, first=nowhere, stop=nowhere, visitors=None, **nobody)
    yield (
        TRENDING,
        Examples(empty, sessions, starts[sessions], turns, turns + 1, examples.items),
        starts[sessions],
    )


def _lessons(ranker: Ranker, job: str, examples: Examples) -> Iterator[Lessons]:
    for rows, batch in ranker.batches(examples.prefixes, Request(job, exclude_seen=True)):
        if job == TRENDING:
            found = ranker.trending_candidates(batch, 0)
        else:
            found = ranker.candidates(batch, job, ranker.plan(job))[0]
        blend = Blend.of(found, ranker.log_odds(found, job, ranker.trained_scores(found, job)))
        evidence = blend.evidence()
        # The rule's later candidates would triple the time to fit, and teach nothing more.
        best = top_k_rows(evidence[..., PRIOR], min(_CANDIDATES, evidence.shape[1]), blend.movable)[0]
        items, evidence = taken(found.items, best), np.take_along_axis(evidence, best[..., None], 1)
        yield lessons_of(Candidates(batch, items, items), examples[rows], evidence, items != UNKNOWN)

"""The one path of every list: candidates, evidence, the job's ranker or rule, and a full list."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextpick.core.events import Event
from nextpick.core.threads import in_threads
from nextpick.core.top_k import top_k_rows
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.kinds import UNDO
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.live.observed import Observed
from nextpick.sessions.ranking.bags import Bags, admitted, first_admitted, taken
from nextpick.sessions.ranking.blend import Blend
from nextpick.sessions.ranking.evidence.actions import NEWNESS
from nextpick.sessions.ranking.evidence.batch import SOURCES, Batch
from nextpick.sessions.ranking.evidence.groups import Candidates
from nextpick.sessions.ranking.evidence.memory import Memory
from nextpick.sessions.ranking.first_pass import FirstPass
from nextpick.sessions.ranking.jobs import (
    GOALS,
    HOME_JOBS,
    JOBS,
    LIVE,
    NETWORK_ALONE,
    TRENDING,
    live_jobs,
    supported_jobs,
)
from nextpick.sessions.ranking.lists import FirstRanker, Lists
from nextpick.sessions.ranking.network import NetworkRanker
from nextpick.sessions.ranking.reranker import PRIOR, Plan
from nextpick.sessions.state import State

DEPTH = 100  # how many of the first ranker's best are candidates
_COLD_DEPTH = 20
_LIVE_SOURCES = ("followers", "rising")
_MOST_SESSIONS, _MOST_SCORES = 192, 1 << 24  # in one batch


class Request(NamedTuple):
    """`allowed` is a mask of the catalogue, which may go on over the prefixes' items outside it.

    Without one, all items are allowed but those of `never_show`.
    """

    job: str
    allowed: np.ndarray | None = None
    exclude_seen: bool = False
    exclude_history: bool = False

    @classmethod
    def usual(cls, job: str) -> "Request":
        return cls(job, None, JOBS[job].exclude_seen, JOBS[job].exclude_history)


class Ranker:
    """A model made ready to rank. `recommend` and every metric go through `rank`."""

    def __init__(self, state: State, first: FirstRanker | None = None, memory: Memory | None = None) -> None:
        settings = state.settings
        self.state, self.memory = state, memory or Memory(state)
        self.first = first or (
            settings.entry.load()(state, **settings.rule) if settings.is_rule else NetworkRanker(state)
        )
        # A baseline's baskets must be its own, and not those of the rule that it is compared with.
        self._first_alone = set() if settings.entry.family == "piagnn" else {"basket"}
        self._every_item = np.zeros(0, np.int64)

    def without_rankers(self) -> "Ranker":
        """The same model with each job left to its rule, which for the next click is the network alone."""
        ranker = Ranker(replace(self.state, rankers={}), self.first, self.memory)
        ranker._first_alone = set()
        return ranker

    def job_for(self, goal: str, exclude_seen: bool) -> str:
        """`goal` is "basket" or a kind of event."""
        if self.state.orders or goal == "basket":
            return "basket"
        if goal in GOALS and GOALS[goal] != self.state.main_kind:
            return goal
        return "new" if exclude_seen else "next"

    def assigned(self, prefixes: Prefixes, job: str, exclude_history: bool = False) -> dict[str, np.ndarray]:
        """The requests that each job answers. With no usable event, a known user gets their home page."""
        # Counts can start from an item that the network lacks, and a goal's rule from any item at all.
        has_events = (
            prefixes.known_clicks(
                self.first.known if self.plan(job) is NETWORK_ALONE and job != "next" else self._with_evidence
            )
            > 0
        )
        if job not in GOALS and np.count_nonzero(has_events) == len(has_events):
            return {job: np.arange(len(has_events))} if len(has_events) else {}
        if job in GOALS or self.is_live(job):
            is_usable = (
                prefixes.seen != UNKNOWN if job in GOALS else self.state.observed.has_seen(prefixes.seen)
            )
            standing = np.append(0, np.cumsum(is_usable & (prefixes.kinds != UNDO)))
            has_events |= standing[prefixes.stop] > standing[prefixes.first]
        is_known = ~has_events & self.state.settings.home_page
        if is_known.any():
            histories = self.memory.histories_of(prefixes, self.state.observed)
            is_known &= histories.stop > histories.first
        chosen = {
            job: has_events,
            HOME_JOBS[bool(exclude_history)]: is_known,
            TRENDING: ~has_events & ~is_known,
        }
        return {name: np.flatnonzero(rows) for name, rows in chosen.items() if rows.any()}

    def warmed(self, for_observing: bool = False) -> "Ranker":
        """Itself, after one list for each supported job, which builds every index that they use."""
        log, ranker = self.state.log, self
        if not len(log.items):
            return self
        prefixes = replace(log.prefixes(np.zeros(1, np.int64)), stop=np.ones(1, np.int64))
        if for_observing:
            observed, item = Observed(self.state.catalogue), self.state.catalogue.ids.ids[0]
            observed.add([Event("session", item, "user", "click", 0)])
            observed.visit("session")
            ranker = Ranker(replace(self.state, observed=observed), self.first, self.memory)
            prefixes = replace(prefixes, visitors=np.zeros(1, np.int32))
            ranker.rank(prefixes, 1, Request(TRENDING))
        for job in supported_jobs(self.state):
            ranker.rank(prefixes, 1, Request.usual(job))
        return self

    def is_live(self, job: str) -> bool:
        """Whether observed events move this job's lists. A baseline stays itself, but for its fallback."""
        return self.state.observed.is_counting and (job == TRENDING or not self._first_alone)

    def plan(self, job: str) -> Plan:
        if job in self.state.rankers:
            return self.state.rankers[job].plan
        return NETWORK_ALONE if job in self._first_alone else JOBS[job].rule

    @cached_property
    def _with_evidence(self) -> np.ndarray:
        return self.first.known | ~self.memory.is_cold

    def rank(self, prefixes: Prefixes, k: int, request: Request) -> Lists:
        def ranked(rows: slice) -> list[Lists]:
            batches = self.batches(prefixes[rows], request, k)
            return [self._rank(batch, k, request.job) for _, batch in batches]

        parts = [lists for share in in_threads(ranked, len(prefixes)) for lists in share]
        if len(parts) == 1:
            return parts[0]
        return Lists(*map(np.concatenate, zip(Lists.blank(0, k), *parts, strict=True)))

    def batches(self, prefixes: Prefixes, request: Request, k: int = DEPTH) -> Iterator[tuple[slice, Batch]]:
        size = min(max(_MOST_SCORES // (self.first.scores_each + 64 * k), 4), _MOST_SESSIONS)
        allowed = request.allowed
        if allowed is None:
            observed = self.state.observed
            allowed = np.ones(max(observed.item_count, prefixes.seen.max(initial=0) + 1), bool)
            codes = map(observed.item_code, self.state.settings.never_show)
            allowed[[code for code in codes if code != UNKNOWN]] = False
        for start in range(0, len(prefixes), size):
            part = prefixes[start : start + size] if len(prefixes) > size else prefixes
            barred = Bags.of_ranges(part.seen, part.first, part.stop if request.exclude_seen else part.first)
            if request.exclude_history:
                # Without its own events, a request is taken for none of its user's observed sessions.
                histories = self.memory.histories_of(replace(part, stop=part.first), self.state.observed)
                barred = barred.beside(histories.all_items())
            yield (
                slice(start, start + size),
                Batch(self.memory, self.state.observed, part, request.job == "basket", allowed, barred),
            )

    def candidates(self, batch: Batch, job: str, plan: Plan, k: int = 0) -> tuple[Candidates, Lists]:
        """The candidates, and the first ranker's best `k`, or more."""
        first = FirstPass.of(self.first, batch, job)
        proposed = [
            first.best(_COLD_DEPTH, self.memory.is_cold).items if name == "cold" else SOURCES[name](batch)
            for name in (*plan.sources, *(_LIVE_SOURCES if self.is_live(job) else ()))
        ]
        best = first.best(k if plan is NETWORK_ALONE else max(k, DEPTH))
        head = Lists(best.items[:, :DEPTH], best.scores[:, :DEPTH])
        scores = np.where(head.items == UNKNOWN, np.nan, head.scores)
        items = np.concatenate([head.items, *proposed], axis=1)
        if not np.count_nonzero(items[:, scores.shape[1] :] != UNKNOWN):
            return Candidates(batch, head.items, scores), best
        # The head is admitted whole, and its padding can only be at its end, so it keeps its places.
        items = first_admitted(items, batch.allowed, batch.barred, items.shape[1])
        if items.shape[1] < scores.shape[1] or np.count_nonzero(head.items[:, -1:] == UNKNOWN):
            return Candidates(batch, items, first.scores(items)), best
        others = first.scores(items[:, scores.shape[1] :])
        return Candidates(batch, items, np.concatenate([scores, others], axis=1)), best

    def given(self, batch: Batch, job: str, items: np.ndarray) -> Candidates:
        """These [requests, n] items as the candidates."""
        return Candidates(batch, items, FirstPass.of(self.first, batch, job).scores(items))

    def scores(self, found: Candidates, job: str) -> np.ndarray:
        scores = self.trained_scores(found, job)
        if not self.is_live(job):
            return scores
        ranker = self.state.rankers.get(LIVE) if job in live_jobs(self.state) else None
        scores = Blend.of(found, self.log_odds(found, job, scores)).scores(ranker)
        return np.exp(scores, where=scores > -np.inf, out=scores) if job == TRENDING else scores

    def log_odds(self, found: Candidates, job: str, trained: np.ndarray) -> np.ndarray:
        """The trained scores, or recent popularity for a session of which only observed events know."""
        if job not in ("next", "new", TRENDING) or not np.count_nonzero(found.is_blind):
            return trained
        is_bare = found.is_blind
        if job in self.state.rankers:  # a ranker can start from the counts of an item that has no vector
            is_bare = is_bare & (found.batch.prefixes.known_clicks(self._with_evidence) == 0)[:, None]
        popular = np.log(found.of_items(self.memory.shares) + 0.1 / (len(self.state.log.items) + 1))
        return np.where(is_bare & (found.items != UNKNOWN), popular, trained)

    def trained_scores(self, found: Candidates, job: str) -> np.ndarray:
        """Without what has been observed since."""
        if job == TRENDING:
            return np.where(found.items == UNKNOWN, -np.inf, found.of_items(self.memory.shares))
        real, evidence = found.items != UNKNOWN, found.evidence(self.plan(job).evidence)
        if job not in self.state.rankers:
            return np.where(real, evidence[..., PRIOR], -np.inf)
        return self.state.rankers[job].rescore(evidence, real, found.of_items(self.memory.is_cold))

    def similarities(self, item: int) -> np.ndarray:
        """How like this item each item is. For one with no vector, by the sessions that they share."""
        if not self.first.known[item]:
            self.memory.links("cosine_sessions")
            shared = self.memory.link_tables["cosine_sessions"][[item]].toarray()[0]
            return shared + 1e-6 * self.memory.shares.astype(float)  # trending items fill the list
        return self.first.likeness(np.array([item]), np.arange(self.memory.item_count)[None])[0].astype(float)

    def raw_scores(self, evidence: np.ndarray, job: str) -> np.ndarray:
        """Without the changes for items that have no events."""
        if job not in self.state.rankers:
            return evidence[..., PRIOR]
        return self.state.rankers[job].rescore(evidence, np.ones(evidence.shape[:2], bool), np.zeros(1, bool))

    def scores_of(self, batch: Batch, job: str, items: np.ndarray) -> np.ndarray:
        """Of any [requests, n] items. Those that nothing is known of come last, in their given order."""
        found = self.given(batch, job, items)
        is_known = found.of_items(self._with_evidence)
        if self.is_live(job):
            is_known |= self.state.observed.has_seen(items)
        scores = self.scores(found, job)
        scores = np.where(
            is_known | (found.actions[..., NEWNESS] > 0) if job in GOALS else is_known, scores, np.nan
        )
        below = _lowest(scores) - 1 - np.arange(items.shape[1]) / items.shape[1]
        return np.where(items == UNKNOWN, -np.inf, np.where(np.isnan(scores), below, scores))

    def _rank(self, batch: Batch, k: int, job: str) -> Lists:
        if job == TRENDING:
            found = self.trending_candidates(batch, k)
            return _top(found.items, self.scores(found, job).astype(float), k)
        found, best = self.candidates(batch, job, self.plan(job), k)
        items, scores = found.items, self.scores(found, job).astype(float)
        if best.items.shape[1] > DEPTH:
            # The first ranker's later items stay below the candidates, in their order.
            tail = best.scores[:, DEPTH:]
            if self.plan(job) is not NETWORK_ALONE or self.is_live(job):
                tail = tail + (
                    _lowest(scores) - np.nan_to_num(best.scores[:, DEPTH - 1 : DEPTH], neginf=0) - 1e-3
                )
            items, scores = _joined(batch, items, scores, best.items[:, DEPTH:], tail)
        if np.minimum.reduce(np.add.reduce(items != UNKNOWN, axis=1)) < k:
            rest = batch.leading(self._fillers(), k + items.shape[1])
            below = _lowest(scores) - 1 - (rest != UNKNOWN).cumsum(axis=1) / len(batch.allowed)
            items, scores = _joined(batch, items, scores, rest, below)
        return _top(items, scores, k)

    def trending_candidates(self, batch: Batch, k: int) -> Candidates:
        if self.is_live(TRENDING):
            items = np.hstack([batch.leading(self._fillers(), max(k, DEPTH)), SOURCES["rising"](batch)])
            items = first_admitted(items, batch.allowed, batch.barred, items.shape[1])
        else:
            items = batch.leading(self._fillers(), k)
        return Candidates(batch, items, np.full(items.shape, np.nan))

    def _fillers(self) -> np.ndarray:
        """Every item that the model knows of, the trending ones first."""
        if len(self._every_item) != (count := self.state.observed.item_count):
            self._every_item = np.append(self.memory.trending, np.arange(self.memory.item_count, count))
        return self._every_item


def _lowest(scores: np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.where(np.isfinite(scores), scores, np.inf).min(axis=1, keepdims=True), posinf=0)


def _joined(
    batch: Batch, items: np.ndarray, scores: np.ndarray, later: np.ndarray, later_scores: np.ndarray
) -> Lists:
    items = np.hstack([items, later])
    kept = admitted(items, batch.allowed, batch.barred)
    return Lists(np.where(kept, items, UNKNOWN), np.where(kept, np.hstack([scores, later_scores]), -np.inf))


def _top(items: np.ndarray, scores: np.ndarray, k: int) -> Lists:
    places, best = top_k_rows(scores, k)
    return Lists(taken(items, places), best)

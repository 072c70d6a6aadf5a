"""The simple rules that each job is measured against."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.baselines.item_knn import ItemKNN
from nextpick.sessions.baselines.rule import Rule
from nextpick.sessions.baselines.sequential_rules import SequentialRules
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.ranking.bags import first_admitted
from nextpick.sessions.ranking.evidence.batch import Batch
from nextpick.sessions.ranking.lists import Lists
from nextpick.sessions.ranking.path import Ranker, Request

Method = Callable[[Prefixes, int], Lists]  # the first k items for each request

# Kinds of popularity. An event counts half once this share of the log has followed it.
_HALF_LIVES = {"popular": np.inf, "trending": 0.1, "surging": 0.01}
# For each job, the rules that validation chooses from. The first serves where it cannot.
RULES = {
    "new": ("follows", "alongside", *_HALF_LIVES),
    "basket": ("ease", *_HALF_LIVES),
    "home": ("favourites", "taste", *_HALF_LIVES),
    "home_new": ("taste", *_HALF_LIVES),
    "cart": ("newest",),
    "purchase": ("carted",),
}
_COUNTED: dict[str, type[Rule]] = {"follows": SequentialRules, "alongside": ItemKNN}
_PLAN_OF = {"taste": "home_new"}  # the other rules are their own job's


class SimpleRules:
    """The rules, counted from the events that a model remembers."""

    def __init__(self, ranker: Ranker) -> None:
        self._ranker = ranker

    def method(self, name: str, job: str) -> Method:
        if name in _HALF_LIVES:
            counts = self._ranker.state.log.recent_clicks(self._ranker.memory.item_count, _HALF_LIVES[name])
            order = np.argsort(-counts, kind="stable")
            return partial(fixed_lists, self._ranker, job, lambda batch, k: batch.leading(order, k))
        ranker = self.counting(_COUNTED[name]) if name in _COUNTED else self._untrained
        return partial(ranker.rank, request=Request.usual(job)._replace(job=_PLAN_OF.get(name, job)))

    def counting(self, rule: type[Rule], **settings: float) -> Ranker:
        state = self._ranker.state
        return Ranker(replace(state, rankers={}), rule(state, **settings), self._ranker.memory)

    @cached_property
    def _untrained(self) -> Ranker:
        return self._ranker.without_rankers()


def fixed_lists(
    ranker: Ranker, job: str, listed: Callable[[Batch, int], np.ndarray], prefixes: Prefixes, k: int
) -> Lists:
    """For a method that gives items in order, with no scores. Those that the job leaves out are dropped."""
    items = np.full((len(prefixes), k), UNKNOWN)
    for rows, batch in ranker.batches(prefixes, Request.usual(job)):
        found = listed(batch, k)
        everything = np.ones(max(len(batch.allowed), found.max(initial=0) + 1), bool)
        found = first_admitted(found, everything, batch.barred, k)
        items[rows, : found.shape[1]] = found
    return Lists(items, np.where(items == UNKNOWN, -np.inf, -np.arange(k)))


def served(ranker: Ranker, request: Request) -> Method:
    """The lists that the public calls give, with their fallbacks for a request of which little is known."""

    def method(prefixes: Prefixes, k: int) -> Lists:
        lists = Lists.blank(len(prefixes), k)
        # A home page is what a request with no events gets.
        asked = "new" if np.array_equal(prefixes.first, prefixes.stop) else request.job
        for job, rows in ranker.assigned(prefixes, asked, request.exclude_history).items():
            lists.items[rows], lists.scores[rows] = ranker.rank(prefixes[rows], k, request._replace(job=job))
        return lists

    return method

"""The simple rules that each job is measured against."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from nextpick.sessions.baselines.item_knn import ItemKNN
from nextpick.sessions.baselines.popularity import Popularity
from nextpick.sessions.baselines.rule import Rule
from nextpick.sessions.baselines.sequential_rules import SequentialRules
from nextpick.sessions.data.prefixes import Prefixes
from nextpick.sessions.ranking.jobs import JOBS, TRENDING
from nextpick.sessions.ranking.lists import Lists
from nextpick.sessions.ranking.path import Ranker, Request

Method = Callable[[Prefixes, int], Lists]  # the first k items for each request

# For each job, the rules that validation chooses from. The first serves where it cannot.
RULES = {
    "new": ("follows", "alongside", "trending", "popular"),
    "basket": ("ease", "trending"),
    "home": ("favourites", "taste", "trending"),
    "home_new": ("taste", "trending"),
    "cart": ("newest",),
    "purchase": ("carted",),
}
_COUNTED: dict[str, type[Rule]] = {"follows": SequentialRules, "alongside": ItemKNN, "popular": Popularity}
_PLAN_OF = {"trending": TRENDING, "taste": "home_new"}  # the other rules are their own job's


class SimpleRules:
    """The rules, counted from the events that a model remembers."""

    def __init__(self, ranker: Ranker) -> None:
        self._ranker = ranker

    def method(self, name: str, job: str) -> Method:
        ranker = self.counting(_COUNTED[name]) if name in _COUNTED else self._untrained
        request = Request(_PLAN_OF.get(name, job), None, JOBS[job].exclude_seen, JOBS[job].exclude_history)
        return partial(ranker.rank, request=request)

    def counting(self, rule: type[Rule], **settings: float) -> Ranker:
        state = self._ranker.state
        return Ranker(replace(state, rankers={}), rule(state, **settings), self._ranker.memory)

    @cached_property
    def _untrained(self) -> Ranker:
        return self._ranker.without_rankers()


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

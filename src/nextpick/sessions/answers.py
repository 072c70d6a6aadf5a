"""From a query and the shop's rules to the table that a caller gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from nextpick.core.frames import frame_of
from nextpick.core.requests import allowed_items, id_list
from nextpick.core.rules import ListRules
from nextpick.core.top_k import top_k_rows
from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.queries import Query
from nextpick.sessions.ranking.bags import Bags, admitted, taken
from nextpick.sessions.ranking.jobs import TRENDING
from nextpick.sessions.ranking.lists import Lists
from nextpick.sessions.ranking.path import Ranker, Request
from nextpick.sessions.ranking.reasons import reasons_for

_MOST_SCORES = 1 << 23


@dataclass(frozen=True)
class Answer:
    """`allowed` goes on from the catalogue over the items outside it."""

    ranker: Ranker
    query: Query
    rules: ListRules
    allowed: np.ndarray
    jobs: dict[str, np.ndarray]
    exclude_seen: bool
    exclude_history: bool
    never_show: Sequence[str]  # no reason may name these either

    @classmethod
    def of(
        cls,
        ranker: Ranker,
        query: Query,
        goal: str,
        exclude_seen: bool,
        exclude_history: bool,
        never_show: Sequence[str],
        allow: Any,
        deny: Any,
        where: Any,
        max_per_category: int | None,
    ) -> Self:
        allow, deny = (
            None if ids is None else id_list(ids, name) for ids, name in ((allow, "allow"), (deny, "deny"))
        )
        numbering, catalogue = query.numbering, query.numbering.observed.catalogue
        rules = ListRules.of(catalogue, allow, deny, where, max_per_category, never_show)
        allowed = np.ones(len(catalogue), bool) if rules.allowed is None else rules.allowed
        for strangers in filter(len, (numbering.observed.strangers, numbering.own)):
            # The item table says nothing of these, so they meet no condition.
            outside = allowed_items(strangers, [] if where else allow, [*(deny or ()), *never_show])
            allowed = np.append(allowed, np.asarray(outside))
        jobs = ranker.assigned(query.prefixes, ranker.job_for(goal, exclude_seen), exclude_history)
        return cls(ranker, query, rules, allowed, jobs, exclude_seen, exclude_history, never_show)

    def best(self, k: int) -> Lists:
        if len(self.jobs) == 1 and not self.rules.max_per_category:
            return self.ranker.rank(self.query.prefixes, min(k, len(self.allowed)), self._request(*self.jobs))
        lists = Lists.blank(len(self.query.prefixes), min(k, len(self.allowed)))
        # `max_per_category` may have to rank the whole catalogue for each row.
        size = max(
            _MOST_SCORES // (len(self.allowed) if self.rules.max_per_category else lists.items.shape[1] + 1),
            1,
        )
        for job, rows in self.jobs.items():
            for start in range(0, len(rows), size):
                chosen = rows[start : start + size]
                prefixes, request = self.query.prefixes[chosen], self._request(job)
                rank = partial(self.ranker.rank, prefixes, request=request)
                items, scores = self.rules.top(rank, k, self.query.numbering.outside)
                lists.items[chosen, : items.shape[1]], lists.scores[chosen, : items.shape[1]] = items, scores
        return lists

    def in_order(self, given: Bags, k: int) -> Lists:
        """Each request's given items that the rules allow. Those that the model does not know come last."""
        items = given.padded()
        scores = np.full(items.shape, -np.inf)
        for job, rows in self.jobs.items() if items.size else ():
            for part, batch in self.ranker.batches(
                self.query.prefixes[rows], self._request(job), items.shape[1]
            ):
                own = items[rows[part]]
                is_open = admitted(own, batch.allowed, batch.barred)
                scores[rows[part]] = self.ranker.scores_of(batch, job, np.where(is_open, own, UNKNOWN))
        places, scores = top_k_rows(scores, items.shape[1])
        lists = Lists(taken(items, places, UNKNOWN), scores)
        places = self.rules.varied(lists.items, min(k, items.shape[1])) if items.size else places
        return Lists(taken(lists.items, places, UNKNOWN), taken(scores, places, -np.inf))

    def table(self, lists: Lists, reasons: bool) -> pd.DataFrame:
        columns = self._columns(lists, reasons, self._described)
        if reasons:
            columns["reason"] = pd.array(columns["reason"], dtype="str")
        return frame_of(columns)

    def plain(self, lists: Lists, reasons: bool) -> dict[str, list[Any]]:
        """The table's columns as Python lists, which for one short list is several times quicker."""
        columns = self._columns(lists, reasons, self._named)
        return {
            name: column if isinstance(column, list) else column.tolist() for name, column in columns.items()
        }

    def _columns(
        self, lists: Lists, reasons: bool, describe: Callable[[np.ndarray], dict[str, Any]]
    ) -> dict[str, Any]:
        filled = session, place = (lists.items != UNKNOWN).nonzero()
        described, fallback = describe(lists.items[filled]), np.zeros(len(lists.items), bool)
        if TRENDING in self.jobs:
            fallback[self.jobs[TRENDING]] = True
        return {
            "session": session,
            "rank": place + 1,
            "item": described.pop("item"),
            "score": lists.scores[filled],
            **described,
            "fallback": fallback[session],
            "unknown_clicks": self.query.unknown_clicks[session],
            **({"reason": self._reasons(lists)[filled]} if reasons else {}),
        }

    def _named(self, codes: np.ndarray) -> dict[str, Any]:
        numbers, titles = codes.tolist(), self.rules.catalogue.titles
        named = {"item": self.query.numbering.ids(numbers)}
        return named | ({"title": [titles[n] if n < len(titles) else "" for n in numbers]} if titles else {})

    def _request(self, job: str) -> Request:
        return Request(job, self.allowed, self.exclude_seen, self.exclude_history)

    def _described(self, codes: np.ndarray) -> dict[str, Any]:
        if not self.query.numbering.outside or codes.max(initial=0) < len(self.rules.catalogue):
            return self.rules.catalogue.columns(codes)
        return {name: pd.array(texts, dtype="str") for name, texts in self._named(codes).items()}

    def _reasons(self, lists: Lists) -> np.ndarray:
        texts = np.full(lists.items.shape, "", object)
        for job, rows in self.jobs.items() if texts.size else ():
            for part, batch in self.ranker.batches(
                self.query.prefixes[rows], self._request(job), 8 * lists.items.shape[1]
            ):
                texts[rows[part]] = reasons_for(
                    self.ranker, batch, job, lists.items[rows[part]], self.never_show
                )
        return texts

"""From a query and the shop's rules to the table that a caller gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nextpick.core.frames import frame_of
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

    def best(self, k: int) -> Lists:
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
        session, place = np.nonzero(lists.items != UNKNOWN)
        described, fallback = self._described(lists.items[session, place]), np.zeros(len(lists.items), bool)
        if TRENDING in self.jobs:
            fallback[self.jobs[TRENDING]] = True
        columns = {
            "session": session,
            "rank": place + 1,
            "item": described.pop("item"),
            "score": lists.scores[session, place],
            **described,
            "fallback": fallback[session],
            "unknown_clicks": self.query.unknown_clicks[session],
        }
        if reasons:
            columns["reason"] = pd.array(self._reasons(lists)[session, place], dtype="str")
        return frame_of(columns)

    def _request(self, job: str) -> Request:
        return Request(job, self.allowed, self.exclude_seen, self.exclude_history)

    def _described(self, codes: np.ndarray) -> dict[str, Any]:
        catalogue = self.rules.catalogue
        outside = codes >= len(catalogue)
        columns = catalogue.columns(np.where(outside, 0, codes))
        if outside.any():
            columns["item"][outside] = self.query.numbering.ids(codes[outside])
            if "title" in columns:
                columns["title"][outside] = ""
        return columns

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

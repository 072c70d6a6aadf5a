"""What a model's first ranker makes of a batch, of which it may know only some requests and some items."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpick.core.vocabulary import UNKNOWN
from nextpick.sessions.data.prefixes import NONE, Prefixes
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.evidence.batch import Batch
from nextpick.sessions.ranking.jobs import HOME_JOBS, TRENDING
from nextpick.sessions.ranking.lists import FirstRanker, Lists, Opinion


@dataclass(frozen=True)
class FirstPass:
    """The `opinion` is of those `rows` of the batch that hold a click on an item that is `known`."""

    batch: Batch
    rows: np.ndarray
    opinion: Opinion | None
    known: np.ndarray

    @classmethod
    def of(cls, first: FirstRanker, batch: Batch, job: str) -> Self:
        prefixes = batch.prefixes
        if job == TRENDING:
            return cls(batch, np.zeros(0, np.int64), None, first.known)
        if job in HOME_JOBS:
            # The user's latest events stand in for a session.
            histories, users = batch.histories, prefixes.users
            items, earlier = histories.trained_items, np.full(len(users), NONE)
            prefixes = Prefixes(
                items, histories.first, histories.stop, users, earlier, histories.log.kinds, items
            )
        rows = prefixes.known_clicks(first.known).nonzero()[0]
        opinion = first.read(prefixes.among(rows)) if len(rows) else None
        return cls(batch, rows, opinion, first.known)

    def best(self, k: int, among: np.ndarray | None = None) -> Lists:
        batch, count, barred = self.batch, len(self.known), self.batch.barred
        k, allowed = min(k, count), batch.allowed[:count] & self.known
        if len(batch.allowed) > count:
            barred = barred._replace(items=np.where(barred.items < count, barred.items, UNKNOWN))
        if among is not None:
            allowed &= among
        if self.opinion and len(self.rows) == len(batch.prefixes):
            items, scores = self.opinion.best(k, allowed, barred)
            return Lists(items, scores.astype(float))
        lists = Lists.blank(len(batch.prefixes), k)
        if self.opinion:
            barred = Bags.of_ranges(barred.items, barred.offsets[self.rows], barred.offsets[self.rows + 1])
            lists.items[self.rows], lists.scores[self.rows] = self.opinion.best(k, allowed, barred)
        return lists

    def scores(self, items: np.ndarray) -> np.ndarray:
        """NaN where it has no opinion."""
        is_known = self.known.take(items, mode="clip") & (items != UNKNOWN) & (items < len(self.known))
        scores = np.empty(items.shape)
        scores.fill(np.nan)
        if self.opinion and np.count_nonzero(is_known):
            rows = slice(None) if len(self.rows) == len(items) else self.rows
            scores[rows] = self.opinion.scores(np.where(is_known, items, UNKNOWN)[rows])
            scores[~is_known] = np.nan
        return scores

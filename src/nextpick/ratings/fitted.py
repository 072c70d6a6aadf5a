"""All that a fitted model holds, and the changes to it that need no training."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nextpick.core.catalogue import Catalogue
from nextpick.core.forgotten import Forgotten
from nextpick.core.identity import Identity
from nextpick.ratings.automaton.audience import Audience
from nextpick.ratings.baselines.scorer import BaselineScorer
from nextpick.ratings.data.facts import ItemFacts
from nextpick.ratings.data.preparation import titled
from nextpick.ratings.data.scale import Scale
from nextpick.ratings.scoring.collaborative import CollaborativeScorer
from nextpick.ratings.scoring.published import PublishedScorer
from nextpick.ratings.scoring.tuning import SweepCell

Scorer = PublishedScorer | CollaborativeScorer | BaselineScorer


@dataclass(frozen=True)
class Fitted:
    catalogue: Catalogue
    facts: ItemFacts
    scale: Scale
    steps: list[float]  # the ratings that the data uses
    scorer: Scorer
    audience: Audience
    sweep: list[SweepCell]  # how a and b were chosen, if they were
    identity: Identity
    input_options: dict[str, dict[str, Any]]  # the `columns` and `reading` that read the ratings
    input_summary: dict[str, Any] | None

    def with_items(self, table: pd.DataFrame) -> Self:
        """A copy that knows these rows of the item table. It takes over this one's audience."""
        catalogue = titled(self.catalogue.extended(table=table))
        facts = self.facts.updated(catalogue, table)
        automaton = self.audience.automaton = self.audience.automaton.with_items(facts)
        return replace(self, catalogue=catalogue, facts=facts, scorer=self.scorer.with_items(automaton))

    def without_users(self, users: list[int]) -> Self:
        """A copy that holds nothing of these users. The others are numbered afresh."""
        kept = np.ones(len(self.audience.users), bool)
        kept[users] = False
        scorer = self.scorer
        if isinstance(scorer, BaselineScorer):
            scorer = replace(scorer, method=scorer.method.only(kept[: self.audience.fitted.n_users]))
        return replace(self, scorer=scorer, audience=self.audience.only(kept))

    def without(self, forgotten: Forgotten) -> Self:
        """A copy in which those who asked to be forgotten have only what they rated after asking."""
        audience, later = self.audience, {}
        for user in np.flatnonzero(forgotten.rows(pd.Series(audience.users.ids))).tolist():
            rows = audience.everything(user)
            covered = forgotten.rows(pd.Series([audience.users.ids[user]] * len(rows.times)), rows.times)
            if covered.any() or not len(covered):
                later[user] = rows.take(~covered)
        if not later:
            return self
        copy = self.without_users(list(later))
        for user, rows in later.items():
            if len(rows.items):
                number = copy.audience.join(audience.users.ids[user])
                copy.audience.learn(np.full(len(rows.items), number, np.int32), *rows)
        return copy

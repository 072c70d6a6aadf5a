"""PIA-GNN's public face: raw ids in and out."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from nextpick.core.catalogue import Catalogue
from nextpick.core.errors import NextpickError
from nextpick.core.events import Event, Visit
from nextpick.core.forgotten import Forgotten
from nextpick.core.identity import Identity
from nextpick.core.model_file import ModelFile
from nextpick.core.recommender import Recommender
from nextpick.core.requests import allowed_items, checked_k, checked_seed, distinct_ids, id_list
from nextpick.core.rules import ListRules
from nextpick.core.top_k import top_k_rows
from nextpick.core.vocabulary import UNKNOWN, as_id
from nextpick.sessions import storage
from nextpick.sessions.answers import Answer
from nextpick.sessions.explaining import graph_edges, interest_weights
from nextpick.sessions.queries import IdLists, Query, checked_goal, id_lists
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.path import Ranker
from nextpick.sessions.settings import piagnn_settings
from nextpick.sessions.state import State

Ids: TypeAlias = Iterable[Any] | None
Table: TypeAlias = str | Path | pd.DataFrame
Names = Mapping[str, Any] | None


class PIAGNN(Recommender):
    """Fills a shop's lists from its clicks, carts and orders. `overrides` are the fields of `PIAGNNSettings`.

    Among them, `model` puts a baseline such as "narm" or "vstan" behind the same calls.
    """

    kind = storage.KIND

    def __init__(self, recipe: str = "default", seed: int = 0, **overrides: Any) -> None:
        self.settings = self._given_settings = piagnn_settings(recipe, overrides)
        self.seed = checked_seed(seed)

    @classmethod
    def of(cls, state: State) -> Self:
        model = cls()._adopt(state)
        model._given_settings = state.settings.model_copy()
        return model

    @classmethod
    def from_file(cls, stored: ModelFile) -> Self:
        try:
            return cls.of(storage.from_file(stored))
        except (KeyError, TypeError, RuntimeError) as error:
            raise NextpickError(f"This PIA-GNN model is damaged ({str(error).splitlines()[0]}).") from error

    def to_file(self) -> ModelFile:
        return storage.to_file(self.state)

    def save(self, folder: str | Path) -> None:
        self.to_file().write(folder)

    @cached_property
    def state(self) -> State:
        raise NextpickError(
            "This PIAGNN is not fitted yet. Call fit, or open a saved one with nextpick.load."
        )

    @property
    def identity(self) -> Identity:
        return self.state.identity

    @property
    def catalogue(self) -> Catalogue:
        return self.state.observed.catalogue

    @property
    def forgotten(self) -> Forgotten:
        return self.state.forgotten

    @property
    def input_summary(self) -> dict[str, Any] | None:
        """What `nextpick.inspect` found in the log that the model was fitted on."""
        return self.state.input_summary

    def fit(
        self,
        clicks: Table,
        items: Table | None = None,
        columns: Names = None,
        reading: Names = None,
        sessions: Names = None,
    ) -> Self:
        """Learn from a whole click log. The last three are the parameter groups of the same names."""
        # Imported here because a process that only recommends starts sooner without the readers.
        from nextpick.sessions import workflow

        how = workflow.InputOptions.given(columns, reading, sessions)
        return self._adopt(
            workflow.fit(*workflow.read(clicks, items, how), how.sessions, self._given_settings, self.seed)
        )

    def update(
        self,
        clicks: Table | None = None,
        items: Table | None = None,
        columns: Names = None,
        reading: Names = None,
        sessions: Names = None,
    ) -> Self:
        """Go on learning from later clicks, with their new items and users, or just from an item table."""
        from nextpick.sessions import workflow

        how = workflow.InputOptions.given(columns, reading, sessions).over(self.state.input_options)
        if clicks is None:
            if items is None:
                raise NextpickError("update needs new clicks, an item table, or both.")
            return self._adopt(workflow.learn_items(self.state, items, how))
        raw, table, provenance = workflow.read(clicks, items, how, learned=self.items.ids)
        new, provenance = workflow.new_sessions(self.state, raw, provenance, how.sessions)
        return self._adopt(workflow.learn_update(self.state, new, table, provenance))

    def observe(self, clicks: Table, columns: Names = None, reading: Names = None) -> None:
        from nextpick.sessions.input_options import InputOptions
        from nextpick.sessions.live.tables import new_events

        if isinstance(clicks, pd.DataFrame) and clicks.empty:
            return
        how = InputOptions.given(columns, reading, None).over(self.state.input_options)
        events, keys = new_events(self.state, clicks, how)
        self.state.observed.add(events, pause=self._pause, keys=keys)

    def observe_events(self, events: Iterable[Event], counted: bool = True) -> None:
        if forgotten := self.forgotten:
            events = (
                event
                for event in events
                if event.user is None or not forgotten.covers(event.user, event.time)
            )
        self.state.observed.add(events, counted, self._pause)

    def observe_items(self, items: Table, columns: Names = None, reading: Names = None) -> None:
        from nextpick.formats.inputs import read_later_items
        from nextpick.sessions.input_options import InputOptions

        how = InputOptions.given(columns, reading, None).over(self.state.input_options)
        table = read_later_items(items, self.catalogue, how.columns, how.reading)
        self.state.observed.relist(self.catalogue.extended(table=table))

    def visit(self, session_id: Any) -> Visit:
        return self.state.observed.visit(as_id(session_id))

    def forget(self, user: Any) -> None:
        # A clock that runs ahead must not keep any of their events.
        newest = max(self.state.observed.times.max(initial=0), self.state.log.times.max(initial=0))
        self.forget_all(Forgotten.of(user) | Forgotten.of(user, int(newest)))

    def forget_all(self, forgotten: Forgotten) -> None:
        from nextpick.sessions.forgetting import without_users

        state = without_users(self.state, forgotten)
        if state.users is self.state.users:
            self.state = state  # the indexes still hold
        else:
            self._adopt(state)

    def recommend(
        self,
        sessions: IdLists,
        k: int = 20,
        users: Ids = None,
        *,
        events: IdLists | None = None,
        goal: str = "click",
        exclude_seen: bool = True,
        exclude_history: bool = False,
        allow: Ids = None,
        deny: Ids = None,
        where: Names = None,
        max_per_category: int | None = None,
        reasons: bool = False,
    ) -> pd.DataFrame:
        """The best `k` items for each session, which is a list of item ids, oldest first.

        `events` gives the kind of each, and `goal` is the kind of event to predict. An empty session gets
        its user's home page. With no known user either, it gets trending items, and `fallback` is true.
        `unknown_clicks` counts the ids that the model does not know.
        """
        k, query = checked_k(k), Query.of(self.state, sessions, users, events)
        answer = self._answer(
            query, checked_goal(goal), exclude_seen, exclude_history, allow, deny, where, max_per_category
        )
        return answer.table(answer.best(k), reasons)

    def complete(
        self,
        baskets: IdLists,
        k: int = 10,
        users: Ids = None,
        *,
        exclude_history: bool = False,
        allow: Ids = None,
        deny: Ids = None,
        where: Names = None,
        max_per_category: int | None = None,
        reasons: bool = False,
    ) -> pd.DataFrame:
        """The `k` items that go best with each set of items. For one item, that is "bought together"."""
        k, query = checked_k(k), Query.of(self.state, baskets, users, as_sets=True)
        answer = self._answer(query, "basket", True, exclude_history, allow, deny, where, max_per_category)
        return answer.table(answer.best(k), reasons)

    def rerank(
        self,
        sessions: IdLists,
        items: IdLists,
        k: int | None = None,
        users: Ids = None,
        *,
        events: IdLists | None = None,
        goal: str = "click",
        allow: Ids = None,
        deny: Ids = None,
        where: Names = None,
        max_per_category: int | None = None,
        reasons: bool = False,
    ) -> pd.DataFrame:
        """Each session's list of `items`, such as search results, in the order that suits that session.

        Every item comes back once, unless `k` or one of the shop's rules removes it. Those that the model
        does not know come last, in their given order.
        """
        query, lists = (
            Query.of(self.state, sessions, users, events),
            id_lists(items, "items", "Each session's items"),
        )
        if len(lists) != len(query.prefixes):
            raise NextpickError(f"Got {len(query.prefixes)} sessions but {len(lists)} lists of items.")
        codes = query.numbering.codes(list(chain.from_iterable(lists)))
        offsets = np.cumsum([0, *map(len, lists)])
        answer = self._answer(query, checked_goal(goal), False, False, allow, deny, where, max_per_category)
        given = Bags.of_ranges(codes, offsets[:-1], offsets[1:])
        return answer.table(answer.in_order(given, len(codes) if k is None else checked_k(k)), reasons)

    def similar_items(
        self,
        item: Any,
        k: int = 10,
        *,
        allow: Ids = None,
        deny: Ids = None,
        where: Names = None,
        max_per_category: int | None = None,
    ) -> pd.DataFrame:
        """The items whose learned vectors point most nearly the same way. `score` is the cosine.

        A baseline that only counts gives its scores for a session of this one click.
        """
        if self.state.observed.item_code(item) >= len(self.state.catalogue):
            filters: dict[str, Any] = {"allow": allow, "deny": deny, "where": where}
            lists = self.recommend([[item]], k, max_per_category=max_per_category, **filters)
            return lists.drop(columns=["session", "fallback", "unknown_clicks"])
        code, rules = self._code(item), self._rules(allow, deny, where, max_per_category)
        scores = self._ranker.similarities(code)
        scores = np.pad(scores, (0, len(self.catalogue) - len(scores)), constant_values=scores.min() - 1)
        scores[code] = -np.inf
        best = rules.top(partial(top_k_rows, scores[None], allowed=rules.allowed), checked_k(k))
        codes, scores = (part[best[0] != UNKNOWN] for part in best)
        described = self.catalogue.columns(codes)
        ranks = np.arange(1, len(codes) + 1)
        return pd.DataFrame({"rank": ranks, "item": described.pop("item"), "score": scores, **described})

    def never_show(self, items: Iterable[Any]) -> None:
        """Replace the standing list of items that no list may hold. `save` stores it."""
        change = {"never_show": distinct_ids(items, "items")}
        self._given_settings = self._given_settings.model_copy(update=change)
        self.state = replace(self.state, settings=self.settings.model_copy(update=change))
        self.settings = self.state.settings

    def explain(self, session: Iterable[Any], item: Any, user: Any = None) -> pd.DataFrame:
        """Each click's interest weight (eq. 12) for recommending `item`, in click order.

        Clicks on one item share its weight, and a click that is unknown or before the window has none.
        Items from the user's earlier sessions follow, with `source` "history". The weights sum to 1.
        """
        clicks = [as_id(click) for click in id_list(session, "session")]
        return interest_weights(
            self._ranker, clicks, Query.of(self.state, [clicks], [user]).prefixes, self._code(item)
        )

    def session_graph(self, session: Iterable[Any], user: Any = None) -> pd.DataFrame:
        """The edges that the network reads for a session (eq. 1-4), with any from the user's earlier ones."""
        return graph_edges(self.state, Query.of(self.state, [session], [user]).prefixes)

    def warm_up(self) -> None:
        """Build now the indexes that the first list of each job would otherwise wait for."""
        self._ranker.warmed()

    def _adopt(self, state: State) -> Self:
        self.state, self.settings, self.seed = state, state.settings, state.seed
        self.__dict__.pop("_ranker", None)
        return self

    @property
    def _pause(self) -> float:
        """In microseconds. Only a log with no session ids was cut at its pauses."""
        has_ids = "session" in (self.input_summary or {}).get("columns", ["session"])
        return np.inf if has_ids else 60e6 * self.state.input_options["sessions"]["gap_minutes"]

    @cached_property
    def _ranker(self) -> Ranker:
        return Ranker(self.state)

    def _rules(self, allow: Ids, deny: Ids, where: Names, max_per_category: int | None) -> ListRules:
        return ListRules.of(self.catalogue, allow, deny, where, max_per_category, self.settings.never_show)

    def _answer(
        self,
        query: Query,
        goal: str,
        exclude_seen: bool,
        exclude_history: bool,
        allow: Ids,
        deny: Ids,
        where: Names,
        max_per_category: int | None,
    ) -> Answer:
        allow, deny = (
            None if ids is None else id_list(ids, name) for ids, name in ((allow, "allow"), (deny, "deny"))
        )
        rules = self._rules(allow, deny, where, max_per_category)
        allowed = np.ones(len(self.catalogue), bool) if rules.allowed is None else rules.allowed
        for strangers in filter(len, (self.state.observed.strangers, query.numbering.own)):
            # The item table says nothing of these, so they meet no condition.
            outside = allowed_items(
                strangers, [] if where else allow, [*(deny or ()), *self.settings.never_show]
            )
            allowed = np.append(allowed, np.asarray(outside))
        jobs = self._ranker.assigned(
            query.prefixes, self._ranker.job_for(goal, exclude_seen), exclude_history
        )
        return Answer(
            self._ranker, query, rules, allowed, jobs, exclude_seen, exclude_history, self.settings.never_show
        )

    def _code(self, item: Any) -> int:
        code = self.state.catalogue.ids.code(item)
        if code == UNKNOWN and self.state.observed.item_code(item) != UNKNOWN:
            raise NextpickError(f"The network has not learned the item {item!r} yet. An update teaches it.")
        if code == UNKNOWN:
            raise NextpickError(
                f"Unknown item {item!r}: it is not among the model's {len(self.items):,} items."
            )
        return code

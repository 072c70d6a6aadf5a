"""PIA-GNN's public face: raw ids in and out."""

from collections.abc import Callable, Iterable, Mapping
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
from nextpick.core.requests import checked_k, checked_seed, distinct_ids, id_list
from nextpick.core.rules import ListRules
from nextpick.core.top_k import top_k_rows
from nextpick.core.vocabulary import UNKNOWN, as_id
from nextpick.sessions import storage
from nextpick.sessions.answers import Answer
from nextpick.sessions.explaining import graph_edges, interest_weights
from nextpick.sessions.queries import IdLists, Query, checked_goal, id_lists
from nextpick.sessions.ranking.bags import Bags
from nextpick.sessions.ranking.lists import Lists
from nextpick.sessions.ranking.path import Ranker
from nextpick.sessions.settings import piagnn_settings
from nextpick.sessions.state import State

Ids: TypeAlias = Iterable[Any] | None
Table: TypeAlias = str | Path | pd.DataFrame
Names = Mapping[str, Any] | None


class PIAGNN(Recommender):
    """Fills a shop's lists from its clicks, carts and orders.

    Args:
        recipe: "default", or "paper" for PIA-GNN as published.
        seed: The same seed and data give the same model.
        overrides: Any of the `piagnn.*` parameters. `model` puts a baseline, such as "narm" or "vstan",
            behind the same calls.

    >>> nextpick.PIAGNN(epochs=2).settings.epochs
    2
    """

    kind = storage.KIND
    _present: Callable[[Answer, Lists, bool], Any] = staticmethod(Answer.table)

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
        """Store the model, with all that it has observed. `nextpick.load` opens it again.

        Args:
            folder: It is made if need be. A model that is there is replaced in one step.

        >>> model.save("shop_model")
        >>> nextpick.load("shop_model").model_id == model.model_id
        True
        """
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
        """Learn from a whole log.

        Args:
            clicks: A DataFrame, a path or a URL. Each row has an item, and a session or a user.
            items: An item table, with titles, categories and any columns to filter by.
            columns: The column for each role, such as {"item": "sku"}, where it is not found by itself.
            reading: How the file is written, such as its date format, where that is not found by itself.
            sessions: How the log is cut and split, such as {"gap_minutes": 60}.

        Returns:
            The model itself.

        >>> nextpick.PIAGNN(model="item-knn").fit(clicks, items).settings.model
        'Item-KNN'
        """
        # Imported here because a process that only recommends starts sooner without the readers.
        from nextpick.formats.sources import without_forgotten
        from nextpick.sessions import workflow

        how = workflow.InputOptions.given(columns, reading, sessions)
        forgotten = self.forgotten if "state" in vars(self) else Forgotten()
        log = workflow.read(without_forgotten(clicks, forgotten), items, how)
        state = workflow.fit(*log, how.sessions, self._given_settings, self.seed)
        return self._adopt(replace(state, forgotten=forgotten))

    def update(
        self,
        clicks: Table | None = None,
        items: Table | None = None,
        columns: Names = None,
        reading: Names = None,
        sessions: Names = None,
    ) -> Self:
        """Go on training on later events, with their new items and users, or just take in an item table.

        Args:
            clicks: Later events. Those that the model has learned already are skipped.
            items: New or changed rows of the item table.
            columns, reading, sessions: As for `fit`. What they leave open is read as the first log was.

        Returns:
            The model itself, with a new `model_id`.

        >>> "P9000" in model.update(items=pd.DataFrame({"item": ["P9000"], "title": ["Teapot"]})).items.ids
        True
        """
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
        """Take in new events at once, by counting and with no training. The next list reflects them.

        Args:
            clicks: Events with the columns of `fit`. One that has a time counts once, however often it comes.
            columns, reading: As for `fit`. What they leave open is read as the first log was.

        >>> sessions = [f"visit{number // 2}" for number in range(200)]
        >>> model.observe(pd.DataFrame({"session": sessions, "item": ["P0003", "new"] * 100}))
        >>> model.recommend([["P0003"]], k=1)["item"].tolist()
        ['new']
        """
        from nextpick.sessions.input_options import InputOptions
        from nextpick.sessions.live.tables import new_events

        if isinstance(clicks, pd.DataFrame) and clicks.empty:
            return
        how = InputOptions.given(columns, reading, None).over(self.state.input_options)
        events, keys = new_events(self.state, clicks, how)
        self.state.observed.add(events, pause=self._pause, keys=keys)

    def observe_events(self, events: Iterable[Event], counted: bool = True) -> None:
        """`observe` for a service: it reads no table, and counts every event that it is given.

        Args:
            events: In the order in which they happened.
            counted: False for events that the model has trained on, which then only restore their sessions.

        >>> from nextpick.core.events import Event
        >>> model.observe_events([Event("visit", "P0003", None, "click", 1_800_000_000_000_000)])
        """
        if forgotten := self.forgotten:
            events = (
                event
                for event in events
                if event.user is None or not forgotten.covers(event.user, event.time)
            )
        self.state.observed.add(events, counted, self._pause)

    def observe_items(self, items: Table, columns: Names = None, reading: Names = None) -> None:
        """Add or change rows of the item table at once. Titles, filters and variety follow on the next list.

        Args:
            items: Anything that `fit` takes as `items`. A column that it lacks stays as it was.
            columns, reading: As for `fit`. What they leave open is read as the first log was.

        >>> model.observe_items(pd.DataFrame({"item": ["P0004"], "title": ["Renamed"]}))
        >>> model.recommend([[]], allow=["P0004"])["title"].tolist()
        ['Renamed']
        """
        from nextpick.formats.inputs import read_later_items
        from nextpick.sessions.input_options import InputOptions

        how = InputOptions.given(columns, reading, None).over(self.state.input_options)
        table = read_later_items(items, self.catalogue, how.columns, how.reading, takes_any=True)
        self.state.observed.relist(self.catalogue.extended(table=table))

    def visit(self, session_id: Any) -> Visit:
        """An observed session so far.

        Args:
            session_id: The id that its events came with.

        Returns:
            Its items, their kinds and its user. It is empty if the session is unknown or long gone.

        >>> model.observe(pd.DataFrame({"session": ["visit"], "item": ["P0003"]}))
        >>> model.visit("visit")
        Visit(items=['P0003'], events=['click'], user=None)
        """
        return self.state.observed.visit(as_id(session_id))

    def forget(self, user: Any) -> None:
        """Remove a user's id, vector and sessions, and drop their earlier events if they arrive again.

        Their part in what was learned from everyone, such as the items' vectors, goes with the next fit.

        Args:
            user: The user's id, which the model need not know.

        >>> model.forget("u1")
        >>> bool(model.recommend([[]], users=["u1"])["fallback"].all())
        True
        """
        # A clock that runs ahead must not keep any of their events.
        newest = max(self.state.observed.times.max(initial=0), self.state.log.times.max(initial=0))
        self.forget_all(Forgotten.of(user) | Forgotten.of(user, int(newest)))

    def forget_all(self, forgotten: Forgotten) -> None:
        """`forget` for everyone whom another model has forgotten.

        Args:
            forgotten: That model's `forgotten`.

        >>> model.forget_all(larc.forgotten)
        """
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
        """The best items to show next in each session.

        An empty session gets its user's home page. With no known user either, it gets trending items.

        Args:
            sessions: For each session, a list of item ids, oldest first.
            k: The length of each list.
            users: Each session's user, or None for an anonymous one.
            events: For each session, the kind of each event: "click", "cart", "purchase" or "undo".
            goal: The kind of event to predict: "click", "cart" or "purchase".
            exclude_seen: Leave out the session's own items.
            exclude_history: Leave out the items of the user's earlier sessions.
            allow: Only these items may be shown.
            deny: These items may not be shown.
            where: Conditions on the item table's columns, such as {"in_stock": True}.
            max_per_category: The most items of one category in a list.
            reasons: Add a `reason` column, in words that a customer could read.

        Returns:
            One row for each item: `session` (its place in `sessions`), `rank`, `item`, `score`, any `title`,
            `fallback` (true for trending items) and `unknown_clicks` (the ids that the model does not know).

        >>> model.recommend([["P0003", "P0016"]], k=3)["rank"].tolist()
        [1, 2, 3]
        """
        k, query = checked_k(k), Query.of(self.state, sessions, users, events)
        answer = self._answer(
            query, checked_goal(goal), exclude_seen, exclude_history, allow, deny, where, max_per_category
        )
        return self._present(answer, answer.best(k), reasons)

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
        """The items that go best with each set of items. For one item, that is "bought together".

        Args:
            baskets: For each basket, a list of item ids in any order.
            k, users, exclude_history, allow, deny, where, max_per_category, reasons: As for `recommend`.

        Returns:
            The columns of `recommend`.

        >>> "P0003" in model.complete([["P0003"]])["item"].tolist()
        False
        """
        k, query = checked_k(k), Query.of(self.state, baskets, users, as_sets=True)
        answer = self._answer(query, "basket", True, exclude_history, allow, deny, where, max_per_category)
        return self._present(answer, answer.best(k), reasons)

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
        """Each session's list of items, such as search results, in the order that suits that session.

        Every item comes back once, unless `k` or one of the shop's rules removes it. Those that the model
        does not know come last, in their given order.

        Args:
            sessions: For each session, a list of item ids, oldest first.
            items: For each session, the items to put in order.
            k: The most to give back. By default, all.
            users, events, goal, allow, deny, where, max_per_category, reasons: As for `recommend`.

        Returns:
            The columns of `recommend`.

        >>> model.rerank([["P0003"]], [["unknown", "P0016"]])["item"].tolist()
        ['P0016', 'unknown']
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
        return self._present(
            answer, answer.in_order(given, len(codes) if k is None else checked_k(k)), reasons
        )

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
        """The items whose learned vectors point most nearly the same way as this item's.

        An item that is only observed so far, and a baseline that only counts, give what follows one click.

        Args:
            item: An item that the model knows.
            k, allow, deny, where, max_per_category: As for `recommend`.

        Returns:
            One row for each item: `rank`, `item`, `score` (the cosine) and any `title`.

        >>> model.similar_items("P0003", k=2)["rank"].tolist()
        [1, 2]
        """
        if self.state.observed.item_code(item) >= len(self.state.catalogue):
            filters: dict[str, Any] = {"allow": allow, "deny": deny, "where": where}
            lists = self.recommend([[item]], k, max_per_category=max_per_category, **filters)
            return lists.drop(columns=["session", "fallback", "unknown_clicks"])
        code = self._code(item)
        rules = ListRules.of(self.catalogue, allow, deny, where, max_per_category, self.settings.never_show)
        scores = self._ranker.similarities(code)
        scores = np.pad(scores, (0, len(self.catalogue) - len(scores)), constant_values=scores.min() - 1)
        scores[code] = -np.inf
        best = rules.top(partial(top_k_rows, scores[None], allowed=rules.allowed), checked_k(k))
        codes, scores = (part[best[0] != UNKNOWN] for part in best)
        described = self.catalogue.columns(codes)
        ranks = np.arange(1, len(codes) + 1)
        return pd.DataFrame({"rank": ranks, "item": described.pop("item"), "score": scores, **described})

    def never_show(self, items: Iterable[Any]) -> None:
        """Replace the standing list of items that no list may hold. `save` stores it.

        Args:
            items: Their ids.

        >>> model.never_show(["P0004"])
        >>> len(model.recommend([["P0003"]], allow=["P0004"]))
        0
        """
        change = {"never_show": distinct_ids(items, "items")}
        self._given_settings = self._given_settings.model_copy(update=change)
        self.state = replace(self.state, settings=self.settings.model_copy(update=change))
        self.settings = self.state.settings

    def explain(self, session: Iterable[Any], item: Any, user: Any = None) -> pd.DataFrame:
        """Each click's interest weight (eq. 12) for recommending an item.

        Args:
            session: Item ids, oldest first.
            item: The recommended item.
            user: The session's user, if known.

        Returns:
            One row for each click, in order, and then for items of the user's earlier sessions, with `source`
            "history". The weights sum to 1. Clicks on one item share its weight, and a click that is unknown
            or before the window has none.

        >>> round(float(model.explain(["P0003", "P0016"], "P0004")["weight"].sum()), 3)
        1.0
        """
        clicks = [as_id(click) for click in id_list(session, "session")]
        return interest_weights(
            self._ranker, clicks, Query.of(self.state, [clicks], [user]).prefixes, self._code(item)
        )

    def session_graph(self, session: Iterable[Any], user: Any = None) -> pd.DataFrame:
        """The edges that the network reads for a session (eq. 1-4).

        Args:
            session: Item ids, oldest first.
            user: The session's user, whose earlier sessions join the graph.

        Returns:
            One row for each edge, with its two items and its weights.

        >>> len(model.session_graph(["P0003", "P0016", "P0003"]))
        2
        """
        return graph_edges(self.state, Query.of(self.state, [session], [user]).prefixes)

    def warm_up(self) -> None:
        """Build now the indexes that the first list of each job would otherwise wait for.

        >>> model.warm_up()
        """
        self._ranker.warmed(for_observing=True)

    def columns_of(self, job: str, *arguments: Any, **keywords: Any) -> dict[str, list[Any]]:
        if job == "similar_items":
            return super().columns_of(job, *arguments, **keywords)
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__ | {"_ranker": self._ranker, "_present": Answer.plain}
        return getattr(twin, job)(*arguments, **keywords)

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

    def _answer(
        self, query: Query, goal: str, exclude_seen: bool, exclude_history: bool, *rules: Any
    ) -> Answer:
        return Answer.of(
            self._ranker, query, goal, exclude_seen, exclude_history, self.settings.never_show, *rules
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

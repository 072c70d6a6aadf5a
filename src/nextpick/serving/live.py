"""A model in memory that follows the journal. Nothing else changes it."""

import logging
import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

from nextpick.core.errors import NextpickError
from nextpick.core.events import Event
from nextpick.core.forgotten import Forgotten, digest_of
from nextpick.core.recommender import Recommender
from nextpick.journal.records import (
    EVENT_KINDS,
    FORGETTING,
    RATING,
    UNRATING,
    Changes,
    Entry,
    ItemChange,
    microseconds_of,
    now,
)
from nextpick.journal.store import Journal
from nextpick.serving.families import family_of
from nextpick.serving.forgetting import bring_up_to
from nextpick.serving.item_changes import tables_of
from nextpick.sessions.live import LIVE_EVENTS

if TYPE_CHECKING:
    from nextpick.ratings.model import LARC
    from nextpick.sessions.model import PIAGNN

logger = logging.getLogger(__name__)


class Live(ABC):
    def __init__(self, model: Any, saved_at: int) -> None:
        """`saved_at` is when the model's file was written. It cannot have learned what came in later."""
        self.model, self.family, self._saved_at = model, family_of(model), saved_at
        self.applied = self._items_applied = 0  # numbers in the journal

    @property
    def item_columns(self) -> Mapping[str, str]:
        """By role, the columns of the item table that the model was fitted with."""
        return self.family.input_options.get("reading", {}).get("first_log", {}).get("item_table", {})

    @property
    @abstractmethod
    def slots(self) -> list[str]:
        """The kinds of list that the model gives."""

    @cached_property
    def calls(self) -> list[str]:
        """What else it can do."""
        return self._calls()

    def described(self, item: str) -> dict[str, Any]:
        """An item's id, and its title if it has one."""
        code, titles = self.model.items.code(item), self.model.titles or []
        return {"item": item, "title": (titles[code] or None) if 0 <= code < len(titles) else None}

    @abstractmethod
    def rehearse(self) -> None:
        """Make each kind of call, and take it back, so that no request waits for a kernel to compile."""

    def start(self, journal: Journal) -> None:
        """The work depends on the sizes of the catalogue and of the model's memory, not on the journal's."""
        last = journal.last_number()
        self.applied = max(last - self._remembered_entries(), 0)
        self._change_items(journal.item_changes())
        bring_up_to(self.model, journal.forgotten())
        while self.applied < last and (changes := journal.changes(self.applied)).entries:
            self.follow(changes)

    def follow(self, changes: Changes) -> None:
        """Two reads may overlap. What has been applied is passed over."""
        if not (entries := [entry for entry in changes.entries if entry.number > self.applied]):
            return
        self.applied = entries[-1].number
        if changes.items:
            self._change_items(changes.items)
        for is_forgetting, run in groupby(entries, lambda entry: entry.kind == FORGETTING):
            if is_forgetting:
                self._forget(Forgotten({str(entry.person): entry.time for entry in run}))
            else:
                self._observe(list(run))

    def _forget(self, forgotten: Forgotten) -> None:
        bring_up_to(self.model, forgotten)

    def _change_items(self, changes: Sequence[ItemChange]) -> None:
        changes = [change for change in changes if change.number > self._items_applied]
        self._items_applied = changes[-1].number if changes else self._items_applied
        for table in tables_of(changes, self.item_columns):
            try:
                self.model.observe_items(table)
            except NextpickError as error:
                logger.warning(
                    "Stored changes to %d items do not fit this model: %s", len(table.frame), error
                )

    @abstractmethod
    def _calls(self) -> list[str]: ...

    @abstractmethod
    def _remembered_entries(self) -> int: ...

    @abstractmethod
    def _observe(self, entries: list[Entry]) -> None: ...


class LiveSessions(Live):
    model: "PIAGNN"

    @property
    def slots(self) -> list[str]:
        return ["next", "home", "trending", "cart", "purchase", "complete", "rerank", "similar"]

    def rehearse(self) -> None:
        model, name = self.model, uuid.uuid4().hex
        items = model.items.ids[:2]
        most = 1 if len(model.catalogue.categories.codes) else None
        model.observe_events([Event(name, item, name, "click", now()) for item in (*items, name)])
        for session in ([], model.visit(name).items):
            model.recommend([session], users=[name], max_per_category=most, reasons=True)
        model.complete([items])
        model.rerank([items], [items])
        model.similar_items(items[0])
        model.state.observed.forget(Forgotten.of(name))

    def _calls(self) -> list[str]:
        try:
            self.model.explain(self.model.items.ids[:1], self.model.items.ids[0])
        except NextpickError:
            return ["events", "reasons"]
        return ["events", "reasons", "explain"]

    def _remembered_entries(self) -> int:
        return LIVE_EVENTS

    @cached_property
    def _learned_orders(self) -> set[str | None]:
        return set()

    def _observe(self, entries: list[Entry]) -> None:
        until, saved_at = microseconds_of(self.model.trained_until), self._saved_at
        events = (entry for entry in entries if entry.kind in EVENT_KINDS)

        def counts(entry: Entry) -> bool:
            # An order is dated by its first line, so its later lines may seem to follow the training.
            is_later = entry.time > until and entry.session not in self._learned_orders
            if entry.time == until and self.model.state.orders:
                self._learned_orders.add(entry.session)
            return entry.received > saved_at or is_later

        for counted, run in groupby(events, counts):
            self.model.observe_events(
                [Event(e.session, e.item, e.user, e.kind, e.time) for e in run],  # type: ignore[arg-type]
                counted,
            )


class LiveRatings(Live):
    """A user's lists depend on no other user's new ratings, so each user's are read when that user asks."""

    model: "LARC"

    def __init__(self, model: "LARC", saved_at: int) -> None:
        super().__init__(model, saved_at)
        self.applied_of: dict[str, int] = {}  # by the digest of a user

    @property
    def slots(self) -> list[str]:
        return ["home", "similar"]

    def rehearse(self) -> None:
        user, item = uuid.uuid4().hex, self.model.items.ids[0]
        self.model.replay([user], [item], [self.model.rating_scale[1]], [now()])
        self.model.recommend(
            [user], max_per_category=1 if len(self.model.catalogue.categories.codes) else None
        )
        self.model.similar_items(item)
        self.model.remove_rating(user, item)

    def next_time(self, user: str) -> int:
        """Now, unless a clock that ran ahead has dated one of the user's ratings later."""
        audience = self.model.fitted.audience
        latest = audience.standing(audience.users.code(user)).times.max(initial=audience.undated_until)
        return max(now(), int(latest) + 1, self.model.forgotten.times.get(digest_of(user), 0) + 1)

    def follow_user(self, person: str, entries: list[Entry]) -> None:
        entries = [entry for entry in entries if entry.number > self.applied_of.get(person, 0)]
        if not entries:
            return
        self.applied_of[person] = entries[-1].number
        latest = {entry.item: entry for entry in entries if entry.kind in (RATING, UNRATING)}.values()
        ratings = [entry for entry in latest if entry.kind == RATING and self._fits(entry.item, entry.rating)]
        if ratings:
            columns = [(entry.user, entry.item, entry.rating, entry.time) for entry in ratings]
            self.model.replay(*map(list, zip(*columns, strict=True)))
        for entry in latest:
            if entry.kind == UNRATING and self._fits(entry.item, self.model.rating_scale[0]):
                self.model.remove_rating(entry.user, entry.item, entry.time)

    def _fits(self, item: str | None, rating: float | None) -> bool:
        try:
            self.model.check_rating(item, rating)
        except NextpickError as error:
            logger.warning("A stored rating does not fit this model, and stays stored. %s", error)
            return False
        return True

    def _forget(self, forgotten: Forgotten) -> None:
        super()._forget(forgotten)
        for person in forgotten.times:
            self.applied_of.pop(person, None)

    def _calls(self) -> list[str]:
        return ["feedback", "ratings"] + ([] if self.model.baseline else ["interests", "explain"])

    def _remembered_entries(self) -> int:
        return 0

    def _observe(self, entries: list[Entry]) -> None:
        """`follow_user` does it."""


def live(model: Recommender, saved_at: int, journal: Journal | None) -> Live:
    """The model, up to date with the journal and ready for its first request."""
    family: type[Live] = LiveRatings if family_of(model).takes_ratings else LiveSessions
    made = family(model, saved_at)
    if journal:
        made.rehearse()
        made.start(journal)
    made.family.warm_up()
    return made

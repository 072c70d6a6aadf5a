"""What serving does differently for sessions and for ratings. The rest of this package need not ask which."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from inspect import signature
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.core.recommender import Recommender
from nextpick.core.vocabulary import as_id
from nextpick.sessions.data.kinds import KINDS, basket_of

if TYPE_CHECKING:
    from nextpick.formats.options import Columns, Reading
    from nextpick.formats.sources import Source
    from nextpick.ratings.model import LARC
    from nextpick.sessions.model import PIAGNN

Request = dict[
    str, Any
]  # `job`, which names the model's method and is "recommend" if absent, and its keywords
Askers: TypeAlias = tuple[int, Callable[[slice], pd.DataFrame]]  # how many, and the lists of a run of them


class Family(ABC):
    model: Recommender
    default_k: int
    takes_ratings: bool

    @property
    @abstractmethod
    def input_options(self) -> Mapping[str, Mapping[str, Any]]:
        """How the model's own input was read."""

    @abstractmethod
    def warm_up(self) -> None:
        """The first call compiles kernels and builds indexes, so a service makes it before a client waits."""

    @abstractmethod
    def all_users(self) -> list[str]: ...

    @abstractmethod
    def lists_for_users(self, users: Sequence[str], request: Request) -> pd.DataFrame:
        """Each user's own list, in rows that name the user."""

    def askers_among(self, users: Sequence[str], request: Request) -> Askers:
        return len(users), lambda chunk: self.lists_for_users(users[chunk], request)

    @abstractmethod
    def lists_for_ids(self, ids: Sequence[str], user: str | None, request: Request) -> pd.DataFrame: ...

    @abstractmethod
    def askers_in(
        self, source: "Source", columns: "Columns", reading: "Reading", gap_minutes: float, request: Request
    ) -> Askers: ...

    @abstractmethod
    def lists_for_rows(self, rows: pd.DataFrame, request: Request) -> tuple[pd.DataFrame, Any, Any]:
        """The lists, who each one is for, and who each row asks for."""


class SessionFamily(Family):
    model: "PIAGNN"
    default_k, takes_ratings = 20, False

    def __init__(self, model: "PIAGNN") -> None:
        self.model = model

    @property
    def input_options(self) -> Mapping[str, Mapping[str, Any]]:
        return self.model.state.input_options

    def warm_up(self) -> None:
        self.model.warm_up()

    def lists_for_ids(self, ids: Sequence[str], user: str | None, request: Request) -> pd.DataFrame:
        if not ids and user and "job" not in request:
            return self.lists_for_users([user], request)
        return self._lists([ids], [user], request)

    def all_users(self) -> list[str]:
        if not len(self.model.state.users):
            raise NextpickError("This model knows no users. Fit it on a log with a user column.")
        return self.model.state.users.ids

    def lists_for_users(self, users: Sequence[str], request: Request) -> pd.DataFrame:
        lists = self._lists([[]] * len(users), users, request)
        lists["session"] = pd.array(users, dtype="str").take(lists["session"].to_numpy())
        return lists.rename(columns={"session": "user"})

    def askers_in(
        self, source: "Source", columns: "Columns", reading: "Reading", gap_minutes: float, request: Request
    ) -> Askers:
        """In a log with no session ids, each user's latest session is the one to continue."""
        from nextpick.formats.clicks import read_clicks
        from nextpick.formats.ordering import ordered_sessions
        from nextpick.formats.requests import read_users
        from nextpick.sessions.data.log import session_starts

        try:
            clicks = read_clicks(source, columns, reading)[0]
        except NextpickError as error:
            with suppress(NextpickError):
                if listed := read_users(source, columns, reading, alone=True):
                    return self.askers_among(listed, request)
            raise error
        rows, numbers = ordered_sessions(clicks, gap_minutes)
        clicks, starts = clicks.take(rows), session_starts(numbers)
        key = "session" if "session" in clicks else "user"
        names = (
            clicks[key].iloc[starts[:-1]].reset_index(drop=True).astype("str").drop_duplicates(keep="last")
        )
        items = np.asarray(clicks["item"], object)
        kinds = np.asarray(clicks["event"], object) if "event" in clicks else None
        users = clicks["user"].groupby(numbers).first() if "user" in clicks else None

        def recommend(chunk: slice) -> pd.DataFrame:
            chosen = names.iloc[chunk]
            spans = [slice(*starts[number : number + 2]) for number in chosen.index]
            events = {} if kinds is None else {"events": [kinds[span].tolist() for span in spans]}
            sessions = [items[span].tolist() for span in spans]
            lists = self._lists(sessions, None if users is None else users[chosen.index], request | events)
            lists["session"] = chosen.array.take(lists["session"].to_numpy())
            return lists.rename(columns={"session": key})

        return len(names), recommend

    def lists_for_rows(self, rows: pd.DataFrame, request: Request) -> tuple[pd.DataFrame, Any, Any]:
        sessions: list[Any] = [
            [] if session is None else session for session in rows.get("session", [None] * len(rows))
        ]
        if "events" in rows:
            usual = KINDS[self.model.state.main_kind]
            events = [
                [usual] * len(session) if kinds is None else kinds
                for session, kinds in zip(sessions, rows["events"], strict=True)
            ]
            request = request | {"events": events}
        if request.get("job") == "rerank":
            if "items" not in rows:
                raise NextpickError("job=rerank needs an items column, with each row's list of items.")
            request = request | {"items": rows["items"]}
        lists = self._lists(sessions, rows.get("user"), request)
        return lists, lists["session"].unique(), range(len(rows))

    def _lists(self, sessions: Sequence[Any], users: Any, request: Request) -> pd.DataFrame:
        keywords = dict(request)
        job = keywords.pop("job", "recommend")
        if job == "complete" and (events := keywords.pop("events", None)):
            sessions = list(map(basket_of, sessions, events))
        if "shared_items" in keywords:
            keywords["items"] = [keywords.pop("shared_items")] * len(sessions)
        return called(self.model, job, sessions, keywords | {"users": users})


class RatingFamily(Family):
    model: "LARC"
    default_k, takes_ratings = 10, True

    def __init__(self, model: "LARC") -> None:
        self.model = model

    @property
    def input_options(self) -> Mapping[str, Mapping[str, Any]]:
        return self.model.input_options

    def warm_up(self) -> None:
        self.model.recommend(self.model.fitted.audience.users.ids[:1])

    def lists_for_ids(self, ids: Sequence[str], user: str | None, request: Request) -> pd.DataFrame:
        if user and ids:
            raise NextpickError("--user is for PIA-GNN. For LARC, give the users as IDS.")
        return self.lists_for_users([user] if user else ids, request)

    def all_users(self) -> list[str]:
        return self.model.fitted.audience.users.ids

    def lists_for_users(self, users: Sequence[str], request: Request) -> pd.DataFrame:
        keywords = dict(request)
        return called(self.model, keywords.pop("job", "recommend"), users, keywords)

    def askers_in(
        self, source: "Source", columns: "Columns", reading: "Reading", gap_minutes: float, request: Request
    ) -> Askers:
        from nextpick.formats.requests import read_users

        return self.askers_among(read_users(source, columns, reading), request)

    def lists_for_rows(self, rows: pd.DataFrame, request: Request) -> tuple[pd.DataFrame, Any, Any]:
        if "user" not in rows:
            raise NextpickError("The input needs a user column.")
        users = rows["user"].map(as_id, na_action="ignore")
        lists = self.lists_for_users(users.unique(), request)
        return lists, lists["user"].unique(), users


def called(model: Recommender, job: str, askers: Any, keywords: Request) -> pd.DataFrame:
    """The interfaces offer every option to every model, so one that does not apply is refused by name."""
    if job not in ("recommend", "complete", "rerank", "similar_items"):
        raise NextpickError(f"job must be recommend, complete, rerank or similar, got {job!r}.")
    if not hasattr(model, job):
        raise NextpickError(f"{job} is for a model of clicks or orders, and this one is of ratings.")
    for name in keywords.keys() - signature(getattr(model, job)).parameters.keys():
        raise NextpickError(f"{name} does not apply to {job} with this model.")
    return getattr(model, job)(askers, **keywords)


FAMILIES: dict[str, Any] = {"piagnn": SessionFamily, "larc": RatingFamily}


def family_of(model: Recommender) -> Family:
    return FAMILIES[model.kind](model)

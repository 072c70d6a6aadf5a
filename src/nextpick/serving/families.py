"""What serving does differently for sessions and for ratings. The rest of this package need not ask which."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.core.recommender import Recommender
from nextpick.core.vocabulary import as_id

if TYPE_CHECKING:
    from nextpick.formats.options import Columns, Reading
    from nextpick.formats.sources import Source
    from nextpick.ratings.model import LARC
    from nextpick.sessions.model import PIAGNN

Request = dict[str, Any]  # the keywords of `recommend`
Askers: TypeAlias = tuple[int, Callable[[slice], pd.DataFrame]]  # how many, and the lists of a run of them


class Family(ABC):
    default_k: int
    takes_ratings: bool

    @property
    @abstractmethod
    def input_options(self) -> Mapping[str, Mapping[str, Any]]:
        """How the model's own input was read."""

    @abstractmethod
    def warm_up(self) -> None:
        """The first call compiles kernels and builds indexes, so a service makes it before a client waits."""

    def prepare_for_single_requests(self) -> None:
        self.warm_up()

    @abstractmethod
    def lists_for_ids(self, ids: Sequence[str], user: str | None, request: Request) -> pd.DataFrame: ...

    @abstractmethod
    def askers_in(
        self, source: "Source", columns: "Columns", reading: "Reading", gap_minutes: float, request: Request
    ) -> Askers: ...

    @abstractmethod
    def lists_for_rows(self, rows: pd.DataFrame, k: int) -> tuple[pd.DataFrame, Any, Any]:
        """The lists, who each one is for, and who each row asks for."""


class SessionFamily(Family):
    default_k, takes_ratings = 20, False

    def __init__(self, model: "PIAGNN") -> None:
        self.model = model

    @property
    def input_options(self) -> Mapping[str, Mapping[str, Any]]:
        return self.model.state.input_options

    def warm_up(self) -> None:
        self.model.recommend([self.model.items.ids[:2], []])

    def prepare_for_single_requests(self) -> None:
        import torch

        # One session is too little work to share, and idle threads spin on the cores that clients need.
        torch.set_num_threads(1)
        self.warm_up()

    def lists_for_ids(self, ids: Sequence[str], user: str | None, request: Request) -> pd.DataFrame:
        return self.model.recommend([ids], users=[user], **request)

    def askers_in(
        self, source: "Source", columns: "Columns", reading: "Reading", gap_minutes: float, request: Request
    ) -> Askers:
        """In a log with no session ids, each user's latest session is the one to continue."""
        from nextpick.formats.clicks import read_clicks
        from nextpick.formats.ordering import ordered_sessions
        from nextpick.sessions.data.log import session_starts

        clicks = read_clicks(source, columns, reading)[0]
        rows, numbers = ordered_sessions(clicks, gap_minutes)
        clicks, starts = clicks.take(rows), session_starts(numbers)
        key = "session" if "session" in clicks else "user"
        names = (
            clicks[key].iloc[starts[:-1]].reset_index(drop=True).astype("str").drop_duplicates(keep="last")
        )
        items = np.asarray(clicks["item"], object)
        users = clicks["user"].groupby(numbers).first() if "user" in clicks else None

        def recommend(chunk: slice) -> pd.DataFrame:
            chosen = names.iloc[chunk]
            sessions = [items[starts[number] : starts[number + 1]].tolist() for number in chosen.index]
            lists = self.model.recommend(
                sessions, users=None if users is None else users[chosen.index], **request
            )
            lists["session"] = chosen.array.take(lists["session"].to_numpy())
            return lists.rename(columns={"session": key})

        return len(names), recommend

    def lists_for_rows(self, rows: pd.DataFrame, k: int) -> tuple[pd.DataFrame, Any, Any]:
        lists = self.model.recommend(rows["session"], k=k, users=rows.get("user"))
        return lists, lists["session"].unique(), range(len(rows))


class RatingFamily(Family):
    default_k, takes_ratings = 10, True

    def __init__(self, model: "LARC") -> None:
        self.model = model

    @property
    def input_options(self) -> Mapping[str, Mapping[str, Any]]:
        return self.model.input_options

    def warm_up(self) -> None:
        self.model.recommend(self.model.fitted.audience.users.ids[:1])

    def lists_for_ids(self, ids: Sequence[str], user: str | None, request: Request) -> pd.DataFrame:
        if user:
            raise NextpickError("--user is for PIA-GNN. For LARC, give the users as IDS.")
        return self.model.recommend(ids, **request)

    def askers_in(
        self, source: "Source", columns: "Columns", reading: "Reading", gap_minutes: float, request: Request
    ) -> Askers:
        from nextpick.formats.requests import read_users

        users = read_users(source, columns, reading)
        return len(users), lambda chunk: self.model.recommend(users[chunk], **request)

    def lists_for_rows(self, rows: pd.DataFrame, k: int) -> tuple[pd.DataFrame, Any, Any]:
        users = rows["user"].map(as_id, na_action="ignore")
        lists = self.model.recommend(users.unique(), k=k)
        return lists, lists["user"].unique(), users


FAMILIES: dict[str, Any] = {"piagnn": SessionFamily, "larc": RatingFamily}


def family_of(model: Recommender) -> Family:
    return FAMILIES[model.kind](model)

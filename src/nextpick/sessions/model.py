"""PIA-GNN's public face: raw ids in and out."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.core.frames import frame_of
from nextpick.core.identity import Identity
from nextpick.core.model_file import ModelFile
from nextpick.core.requests import allowed_items, checked_k, checked_seed, id_list
from nextpick.core.vocabulary import UNKNOWN, Vocabulary, as_id
from nextpick.sessions.data.log import Prefixes
from nextpick.sessions.network.graphs import build_graphs
from nextpick.sessions.ranking.lists import Lists, Ranker
from nextpick.sessions.ranking.rankers import NetworkRanker, ranker_for
from nextpick.sessions.settings import piagnn_settings
from nextpick.sessions.state import KIND, State

Table: TypeAlias = str | Path | pd.DataFrame
Names = Mapping[str, Any] | None


class PIAGNN:
    """Predicts a session's next click. `overrides` are the fields of `PIAGNNSettings`.

    Among them, `model` puts a baseline such as "narm" or "vstan" behind the same calls.
    """

    kind = KIND

    def __init__(self, recipe: str = "default", seed: int = 0, **overrides: Any) -> None:
        self.settings = self._given_settings = piagnn_settings(recipe, overrides)
        self.seed = checked_seed(seed)

    @classmethod
    def of(cls, state: State) -> Self:
        return cls(**state.settings.model_dump())._adopt(state)

    @classmethod
    def from_file(cls, stored: ModelFile) -> Self:
        try:
            return cls.of(State.from_file(stored))
        except (KeyError, TypeError, RuntimeError) as error:
            raise NextpickError(f"This PIA-GNN model is damaged ({str(error).splitlines()[0]}).") from error

    def save(self, folder: str | Path) -> None:
        self.state.to_file().write(folder)

    @cached_property
    def state(self) -> State:
        raise NextpickError(
            "This PIAGNN is not fitted yet. Call fit, or open a saved one with nextpick.load."
        )

    @property
    def identity(self) -> Identity:
        return self.state.identity

    @property
    def model_id(self) -> str:
        return self.identity.model_id

    @property
    def trained_until(self) -> str | None:
        return self.identity.trained_until

    @property
    def items(self) -> Vocabulary:
        return self.state.catalogue.ids

    @property
    def titles(self) -> list[str] | None:
        titles = self.state.catalogue.titles
        return [titles.get(item, "") for item in self.items.ids] if titles else None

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
        clicks: Table,
        items: Table | None = None,
        columns: Names = None,
        reading: Names = None,
        sessions: Names = None,
    ) -> Self:
        """Go on learning from later clicks, with their new items and users."""
        from nextpick.sessions import workflow

        how = workflow.InputOptions.given(columns, reading, sessions).over(self.state)
        raw, table, provenance = workflow.read(clicks, items, how)
        new, provenance = workflow.new_sessions(self.state, raw, provenance, how.sessions)
        return self._adopt(workflow.learn_update(self.state, new, table, provenance))

    def recommend(
        self,
        sessions: Iterable[Iterable[Any]],
        k: int = 20,
        users: Iterable[Any] | None = None,
        *,
        allow: Iterable[Any] | None = None,
        deny: Iterable[Any] | None = None,
        exclude_seen: bool = False,
    ) -> pd.DataFrame:
        """The best `k` next items for each session, which is a list of item ids, oldest click first.

        `unknown_clicks` counts the clicks that were skipped. `fallback` marks sessions with no other
        click, which get recently popular items.
        """
        k, prefixes = checked_k(k), self._prefixes(sessions, users)
        lists = self._ranker.rank(prefixes, k, allowed_items(self.items, allow, deny), exclude_seen)
        session, place = np.nonzero(lists.items != UNKNOWN)
        columns = {
            "session": session,
            **self._ranked(lists, session, place),
            "fallback": lists.fallback[session],
            "unknown_clicks": (prefixes.stop - prefixes.first - prefixes.known_clicks())[session],
        }
        return frame_of(columns)

    def similar_items(self, item: Any, k: int = 10) -> pd.DataFrame:
        """The items whose learned vectors point most nearly the same way. `score` is the cosine.

        A baseline that only counts gives its scores for a session of this one click.
        """
        code, count = self._code(item), len(self.items)
        scores = self._ranker.similarities(code)
        lists = Lists.repeated(scores, np.arange(count) != code, 1, min(checked_k(k), count))
        return pd.DataFrame(self._ranked(lists, *np.nonzero(lists.items != UNKNOWN)))

    def explain(self, session: Iterable[Any], item: Any, user: Any = None) -> pd.DataFrame:
        """Each click's interest weight (eq. 12) for recommending `item`, in click order.

        Clicks on one item share its weight, and a click that is unknown or before the window has none.
        Items from the user's earlier sessions follow, with `source` "history". The weights sum to 1.
        """
        ranker = self._ranker
        if not (self.settings.interest and isinstance(ranker, NetworkRanker)):
            raise NextpickError(f"This {self.settings.model} has interest=false, so no interest weights.")
        clicks, code = [as_id(click) for click in id_list(session, "session")], self._code(item)
        prefixes = self._prefixes([clicks], [user])
        read = np.flatnonzero(prefixes.items != UNKNOWN)[-self.settings.window :]
        weights, history = np.zeros(len(clicks)), []
        if len(read):
            intent = ranker.intent(prefixes)
            by_item = pd.Series(intent.weights_for(ranker.table[code]).numpy(), intent.graphs.items.numpy())
            codes = prefixes.items[read]
            weights[read] = by_item[codes] / (codes == codes[:, None]).sum(axis=1)
            earlier = by_item.drop(codes)
            weights, history = np.append(weights, earlier), [self.items.ids[past] for past in earlier.index]
        ids, titles = clicks + history, self.state.catalogue.titles
        columns = {
            "item": ids,
            **({"title": [titles.get(name, "") for name in ids]} if titles else {}),
            "weight": weights,
            "source": ["session"] * len(clicks) + ["history"] * len(history),
        }
        return pd.DataFrame(columns)

    def session_graph(self, session: Iterable[Any], user: Any = None) -> pd.DataFrame:
        """The edges that the network reads for a session (eq. 1-4), with any from the user's earlier ones."""
        settings, prefixes = self.settings, self._prefixes([session], [user])
        graphs = build_graphs(prefixes, self.state.log, settings.window, settings.history)
        ends, weights = graphs.items[graphs.edges].numpy()[::-1], graphs.weights.numpy()[::-1].astype(float)
        steps = {
            "source": self.items.decode(ends[:, 0]),
            "destination": self.items.decode(ends[:, 1]),
            "out_weight": weights[:, 0],
            "in_weight": weights[:, 1],
        }
        return pd.DataFrame(steps).groupby(["source", "destination"], sort=False, as_index=False).sum()

    def _adopt(self, state: State) -> Self:
        self.state, self.settings, self.seed = state, state.settings, state.seed
        self.__dict__.pop("_ranker", None)
        return self

    @cached_property
    def _ranker(self) -> Ranker:
        return ranker_for(self.state)

    def _ranked(self, lists: Lists, session: np.ndarray, place: np.ndarray) -> dict[str, Any]:
        described = self.state.catalogue.columns(lists.items[session, place])
        return {
            "rank": place + 1,
            "item": described.pop("item"),
            "score": lists.scores[session, place],
            **described,
        }

    def _code(self, item: Any) -> int:
        code = self.items.code(item)
        if code == UNKNOWN:
            raise NextpickError(
                f"Unknown item {item!r}: it is not among the model's {len(self.items):,} items."
            )
        return code

    def _prefixes(self, sessions: Iterable[Iterable[Any]], users: Iterable[Any] | None) -> Prefixes:
        clicks = [id_list(session, "Each session") for session in id_list(sessions, "sessions")]
        offsets = np.cumsum([0, *map(len, clicks)])
        owners = (
            np.full(len(clicks), UNKNOWN, np.int32)
            if users is None
            else self.state.users.encode(id_list(users, "users"))
        )
        if len(owners) != len(clicks):
            raise NextpickError(
                f"Got {len(clicks)} sessions but {len(owners)} users. Use None for an anonymous one."
            )
        items = self.items.encode(chain.from_iterable(clicks))
        return Prefixes(items, offsets[:-1], offsets[1:], owners, self.state.latest_sessions[owners])

"""LARC's public face: raw ids in and out."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from nextpick.core.catalogue import Catalogue
from nextpick.core.errors import NextpickError
from nextpick.core.forgotten import Forgotten
from nextpick.core.frames import frame_of
from nextpick.core.identity import Identity
from nextpick.core.model_file import ModelFile
from nextpick.core.recommender import Recommender
from nextpick.core.requests import checked_k, checked_seed, distinct_ids, id_list
from nextpick.core.rules import ListRules
from nextpick.core.top_k import top_k
from nextpick.core.vocabulary import UNKNOWN
from nextpick.ratings import storage
from nextpick.ratings.automaton.audience import REMOVED
from nextpick.ratings.baselines.scorer import BaselineScorer
from nextpick.ratings.data.arguments import check_lengths, factorized, microseconds, sequence, user_id
from nextpick.ratings.data.preparation import RatingData, times_of
from nextpick.ratings.explaining import genre_reasons
from nextpick.ratings.fitted import Fitted
from nextpick.ratings.query import Listed, Request, UserState
from nextpick.ratings.roster import BASELINES, PAPER_LARC
from nextpick.ratings.settings import larc_settings

Table: TypeAlias = str | Path | pd.DataFrame
_USERS_AT_ONCE = 64


class LARC(Recommender):
    """A recommender for ratings that keeps a learning automaton of genre interests for each user.

    Several threads may read a model at once, but not while one changes it.

    Args:
        recipe: "default", or "paper" for the method as published.
        seed: The same seed and data give the same model.
        overrides: Fields of `LARCSettings`. `model="ease"` puts a baseline behind the same methods.

    >>> nextpick.LARC(split="global").settings.split
    'global'
    """

    kind = "larc"

    def __init__(self, recipe: str = "default", seed: int = 0, **overrides: Any) -> None:
        self.seed = checked_seed(seed)
        self.settings = larc_settings(recipe, overrides)
        self.recipe = "paper" if self.settings.model == PAPER_LARC else recipe
        self.forgotten = Forgotten()

    def fit(
        self,
        ratings: Table,
        items: Table | None = None,
        columns: Mapping[str, Any] | None = None,
        reading: Mapping[str, Any] | None = None,
    ) -> Self:
        """Learn from a table of ratings.

        Args:
            ratings: A path, a URL or a DataFrame, with the user, item, rating and perhaps time of each.
            items: A table of the items, for their titles, genres and years.
            columns: Which column plays which role, where that is not found, such as `{"user": "who"}`.
            reading: What a file cannot say about itself, such as its `encoding`.

        Returns:
            This model, fitted.

        >>> nextpick.LARC("paper").fit(ratings, films).rating_scale
        (1.0, 5.0)
        """
        # Imported here because a process that only recommends starts sooner without the readers.
        from nextpick.ratings import workflow

        frame, table, provenance = workflow.read(ratings, items, columns, reading, self.settings)
        if self.forgotten:
            frame = frame[~self.forgotten.rows(frame["user"], times_of(frame))]
        return self.fit_cleaned(workflow.clean_ratings(frame, table, self.settings, provenance)[0])

    def fit_cleaned(self, data: RatingData) -> Self:
        """`fit` for the pipelines, which have read and cleaned the ratings already."""
        from nextpick.ratings import workflow

        self.fitted = workflow.fit(data, self.settings, self.seed)
        self.forget_all(self.forgotten)
        return self

    @cached_property
    def fitted(self) -> Fitted:
        raise NextpickError("This LARC is not fitted yet. Call fit, or open a saved one with nextpick.load.")

    @property
    def baseline(self) -> str | None:
        """The name of the baseline that stands in for LARC, if one does."""
        return self.settings.model if self.settings.model in BASELINES else None

    @property
    def predicts_ratings(self) -> bool:
        """False where a baseline only ranks, and shrunk means stand in for its ratings."""
        scorer = self.fitted.scorer
        return not isinstance(scorer, BaselineScorer) or scorer.method.predicts_ratings

    @property
    def identity(self) -> Identity:
        return self.fitted.identity

    @property
    def catalogue(self) -> Catalogue:
        return self.fitted.catalogue

    @property
    def input_options(self) -> dict[str, dict[str, Any]]:
        """The `columns` and `reading` that the ratings were read with."""
        return self.fitted.input_options

    @property
    def input_summary(self) -> dict[str, Any] | None:
        """What `nextpick.inspect` gives for the data that was fitted. None where the file predates it."""
        return self.fitted.input_summary

    @property
    def rating_scale(self) -> tuple[float, float]:
        return self.fitted.scale.low, self.fitted.scale.high

    @property
    def rating_steps(self) -> list[float]:
        """The ratings that the data uses, ascending. Of more than 21, up to 11 that are evenly spread."""
        return list(self.fitted.steps)

    def recommend(
        self,
        users: Iterable[Any],
        k: int = 10,
        *,
        allow: Iterable[Any] | None = None,
        deny: Iterable[Any] | None = None,
        where: Mapping[str, Any] | None = None,
        max_per_category: int | None = None,
        exclude_seen: bool = True,
    ) -> pd.DataFrame:
        """Each user's best items.

        Args:
            users: The users' ids, which may be unknown.
            k: The length of each list.
            allow: List only these items. Unknown ids match nothing.
            deny: List none of these items.
            where: Conditions on the item table's columns, such as `{"year": {"min": 1990}}`.
            max_per_category: The most items of one genre in a list.
            exclude_seen: Leave out the items that the user has rated.

        Returns:
            A row for each pick: `user`, `rank`, `item`, `score`, `title` where there are titles, and
            `fallback`, which marks a user with no ratings, whose list is not personal.

        >>> larc.recommend(["1", "stranger"], k=2)["fallback"].tolist()
        [False, False, True, True]
        """
        k, rules = checked_k(k), self._rules(allow, deny, where, max_per_category)
        names = [user_id(user) for user in id_list(users, "users")]
        lists, is_new = [], []
        for first in range(0, len(names), _USERS_AT_ONCE):
            states = [self._state(name) for name in names[first : first + _USERS_AT_ONCE]]
            lists += self._lists(states, Request(k, rules.allowed, exclude_seen), rules)
            is_new += [not len(state.items) for state in states]
        owners = np.repeat(np.arange(len(names)), np.array([len(items) for items, _ in lists], int))
        codes, scores = (np.concatenate(part) for part in zip((owners[:0], np.zeros(0)), *lists, strict=True))
        columns = {
            "user": pd.array(names, dtype="str").take(owners),
            "rank": np.arange(1, len(owners) + 1) - np.searchsorted(owners, owners),
            **self._described(codes, scores),
            "fallback": np.array(is_new, bool)[owners],
        }
        return frame_of(columns)

    def predict(self, users: Iterable[Any], items: Iterable[Any]) -> np.ndarray:
        """Each user's likely rating of the item beside them.

        Args:
            users: The users' ids. An unknown user gets the crowd's rating.
            items: As many ids of items that the model knows.

        Returns:
            The ratings, within `rating_scale`.

        >>> larc.predict(["1", "2"], ["7", "7"]).shape
        (2,)
        """
        (rows, names), (item_rows, item_ids) = factorized(users, "users"), factorized(items, "items")
        check_lengths(users=rows, items=item_rows)
        targets = self._item_codes(item_ids)[item_rows]
        predictions = np.empty(len(rows))
        groups = np.split(np.argsort(rows, kind="stable"), np.cumsum(np.bincount(rows)))[:-1]
        for name, group in zip(names, groups, strict=True):
            predictions[group] = self.fitted.scorer.predict(self._state(name), targets[group])
        return predictions.clip(*self.rating_scale)

    def check_rating(self, item: Any, rating: Any) -> None:
        """Raise the `NextpickError` that `observe` would raise for this item and rating, and change nothing.

        Args:
            item: An item's id.
            rating: A rating.

        >>> larc.check_rating("7", 4)
        """
        self._item_code(item)
        low, high = self.rating_scale
        if isinstance(rating, bool) or not isinstance(rating, Real) or not low <= float(rating) <= high:
            raise self.fitted.scale.refusal(rating)

    def observe(self, user: Any, item: Any, rating: float, time: int | None = None) -> None:
        """Learn from one rating at once. It replaces the user's earlier rating of the item, if any.

        Args:
            user: The user's id, which may be new.
            item: The id of an item that the model knows.
            rating: A number within `rating_scale`.
            time: When it was given, in microseconds since 1970, or None for now. A rating that is no
                newer than the one held for this user and item is ignored.

        >>> larc.observe("ann", "7", 5)
        >>> larc.ratings("ann")["7"]
        5.0
        """
        self.check_rating(item, rating)
        self._learn_one(user, item, rating, time)

    def remove_rating(self, user: Any, item: Any, time: int | None = None) -> None:
        """Take a rating back. The user's interests and lists become what they would be without it.

        Args:
            user: The user's id.
            item: The id of an item that the model knows.
            time: When it was taken back, as for `observe`. A rating that is no older stays.

        >>> larc.observe("bob", "7", 5)
        >>> larc.remove_rating("bob", "7")
        >>> larc.ratings("bob")
        {}
        """
        self._learn_one(user, item, REMOVED, time)

    def replay(
        self,
        users: Iterable[Any],
        items: Iterable[Any],
        ratings: Iterable[float],
        times: Iterable[int] | None = None,
    ) -> None:
        """`observe` many ratings. If any is refused, none is applied.

        Args:
            users: The id of each rating's user.
            items: The id of each rating's item.
            ratings: The ratings.
            times: Each rating's time, in microseconds since 1970. With None, they count as given now and
                in this order, but those of forgotten users are dropped, as they may be old.

        >>> larc.replay(["cy", "cy"], ["7", "7"], [2, 5], times=[2_000_000, 1_000_000])
        >>> larc.ratings("cy")
        {'7': 2.0}
        """
        (rows, names), (item_rows, item_ids) = factorized(users, "users"), factorized(items, "items")
        values = np.asarray(sequence(ratings, "ratings"))
        when = None if times is None else microseconds(times)
        check_lengths(users=rows, items=item_rows, ratings=values, **{} if when is None else {"times": when})
        codes, names = self._item_codes(item_ids)[item_rows], list(map(user_id, names))
        if len(values):
            numeric = values.dtype.kind in "iuf"
            for extreme in (values.min(), values.max()) if numeric else values.tolist():
                self.check_rating(item_ids[0], float(str(extreme)) if numeric else extreme)
        if when is not None:  # of two rows with one time, the later is the correction, as in `fit`
            kept = (
                ~pd.DataFrame({"user": rows, "item": codes, "time": when}).duplicated(keep="last").to_numpy()
            )
            rows, codes, values, when = rows[kept], codes[kept], values[kept], when[kept]
        if self.forgotten:
            kept = ~self.forgotten.rows(pd.Series(names, dtype="category").take(rows), when)
            rows, codes, values = rows[kept], codes[kept], values[kept]
            when = None if when is None else when[kept]
        audience, raters = self.fitted.audience, np.zeros(len(names), np.int32)
        for row in np.flatnonzero(np.bincount(rows)):
            raters[row] = audience.join(names[row])
        audience.learn(raters[rows], codes, values, when)

    def observe_items(self, table: Table) -> None:
        """Add or change rows of the item table at once, with no training.

        A new item can be rated and asked for at once, and comes late in lists until the next fit. A new
        genre counts for the shop's rules at once, and for the automaton after the next fit.

        Args:
            table: Anything that `fit` takes as `items`. A column that it lacks stays as it was.

        >>> larc.observe_items(pd.DataFrame({"item": ["new"], "title": ["Premiere"], "genres": ["Drama"]}))
        >>> larc.recommend(["1"], allow=["new"])["title"].tolist()
        ['Premiere']
        """
        from nextpick.ratings import workflow

        self.fitted = self.fitted.with_items(workflow.read_item_changes(table, self.fitted))

    def forget(self, user: Any) -> None:
        """Remove a user's id and ratings, and drop their earlier ratings if they arrive again.

        Their part in totals over all users, such as an item's popularity, goes with the next fit.

        Args:
            user: The user's id, which the model need not know.

        >>> larc.forget("600")
        >>> larc.ratings("600")
        {}
        """
        users, name = self.fitted.audience.users, user_id(user)
        if (number := users.code(name)) != UNKNOWN:
            self.fitted, name = self.fitted.without_users([number]), users.ids[number]
        self.forgotten |= Forgotten.of(name)

    def forget_all(self, forgotten: Forgotten) -> None:
        """Remove all that a record of forgotten users covers, and add it to this model's `forgotten`.

        Args:
            forgotten: Such a record, as another model's `forgotten`.

        >>> larc.forget("599")
        >>> retrained = nextpick.LARC("paper").fit(ratings, films)
        >>> retrained.forget_all(larc.forgotten)
        >>> retrained.ratings("599")
        {}
        """
        if forgotten:
            self.fitted = self.fitted.without(forgotten)
            self.forgotten |= forgotten

    def ratings(self, user: Any) -> dict[str, float]:
        """The user's standing ratings.

        Args:
            user: The user's id, which may be unknown.

        Returns:
            Each rated item's id and its rating, oldest first.

        >>> larc.replay(["dee", "dee"], ["7", "8"], [4, 2])
        >>> larc.ratings("dee")
        {'7': 4.0, '8': 2.0}
        """
        state = self._state(user)
        return {
            self.items.ids[item]: float(rating)
            for item, rating in zip(state.items, state.ratings, strict=True)
        }

    def interests(self, user: Any) -> pd.Series:
        """The automaton's probability of each genre. A baseline keeps it, and makes no use of it.

        Args:
            user: The user's id. One with no ratings has everyone's mix, or the paper's uniform one.

        Returns:
            The probabilities by genre, which sum to 1.

        >>> round(float(larc.interests("1").sum()), 6)
        1.0
        """
        genres = pd.Index(self.fitted.facts.genre_names, dtype="str", name="genre")
        return pd.Series(self._state(user).profile[: len(genres)].copy(), genres, name="probability")

    def decade_interests(self, user: Any) -> pd.DataFrame:
        """The second level of automata, in a model fitted with `levels=2`.

        Args:
            user: The user's id, which may be unknown.

        Returns:
            For each genre, a row of probabilities over the decades.

        >>> nextpick.LARC("paper", levels=2).fit(ratings, films).decade_interests("1").columns[0]
        '1960s'
        """
        if self.settings.levels == 1:
            raise NextpickError("This model has one level of automata. Fit it with levels=2.")
        genres, (decades, _) = self.interests(user).index, self.fitted.facts.decades
        rows = self._state(user).profile[len(genres) :].reshape(len(genres), len(decades))
        return pd.DataFrame(rows, genres, decades, copy=True)

    def explain(self, user: Any, item: Any) -> pd.DataFrame:
        """The item's genres, and the user's interest in each.

        Args:
            user: The user's id, which may be unknown.
            item: The id of an item that the model knows.

        Returns:
            A row for each `genre`, strongest `interest` first. `lift` is the interest over a new user's, and
            `liked` and `disliked` count the user's ratings in the genre. `weight` is the genre's share of the
            reason. It is 0 unless the user has liked the genre at least as often as not,
            and its lift is above 1.

        >>> bool(larc.explain("stranger", "7")["weight"].any())
        False
        """
        if self.baseline:
            raise NextpickError(f"This model is {self.baseline}: no genre interests lie behind its picks.")
        return genre_reasons(self.fitted, self._state(user), self._item_code(item), self.settings.automaton)

    def similar_items(
        self,
        item: Any,
        k: int = 10,
        *,
        allow: Iterable[Any] | None = None,
        deny: Iterable[Any] | None = None,
        where: Mapping[str, Any] | None = None,
        max_per_category: int | None = None,
    ) -> pd.DataFrame:
        """Items that users rate close in time to this one. The paper's recipe and baselines go by genres.

        Args:
            item: The id of an item that the model knows.
            k: The length of the list.
            allow: List only these items. Unknown ids match nothing.
            deny: List none of these items.
            where: Conditions on the item table's columns, such as `{"year": {"min": 1990}}`.
            max_per_category: The most items of one genre in a list.

        Returns:
            A row for each pick: `rank`, `item`, `score`, and `title` where there are titles. An item with
            nothing in common scores 0.

        >>> larc.similar_items("7", k=3)["rank"].tolist()
        [1, 2, 3]
        """
        code, k, rules = (
            self._item_code(item),
            checked_k(k),
            self._rules(allow, deny, where, max_per_category),
        )
        similarity = self.fitted.scorer.similarity(code)
        similarity[code] = -np.inf

        def rank(depth: int) -> tuple[np.ndarray, np.ndarray]:
            places = top_k(similarity, depth, rules.allowed)
            return places, similarity[places]

        codes, scores = rules.top_row(rank, k)
        return pd.DataFrame({"rank": np.arange(1, len(codes) + 1), **self._described(codes, scores)})

    def never_show(self, items: Iterable[Any]) -> None:
        """Replace the standing list of items that no list may hold. `save` stores it.

        Args:
            items: The items' ids.

        >>> larc.never_show(["7"])
        >>> larc.recommend(["stranger"], allow=["7"]).empty
        True
        >>> larc.never_show([])
        """
        self.settings = self.settings.model_copy(update={"never_show": distinct_ids(items, "items")})

    def to_file(self) -> ModelFile:
        details, arrays = storage.pack(self.fitted)
        details |= {"recipe": self.recipe, "seed": self.seed, "settings": self.settings.model_dump()}
        details["forgotten"] = dict(self.forgotten.times)
        return ModelFile(self.kind, details, arrays, self.identity)

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        try:
            model = cls(file.details["recipe"], file.details["seed"], **file.details["settings"])
            model.fitted = storage.unpack(file, model.settings, model.seed)
            model.forgotten = Forgotten(file.details["forgotten"])
        except KeyError as error:
            raise NextpickError(f"This LARC model is damaged: it lacks {error}.") from error
        return model

    def save(self, folder: str | Path) -> None:
        """Store the model, with every rating observed so far.

        Args:
            folder: Where to write it. `nextpick.load` opens the same folder.

        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     larc.save(folder)
        ...     nextpick.load(folder).model_id == larc.model_id
        True
        """
        self.to_file().write(folder)

    def _learn_one(self, user: Any, item: Any, rating: float, time: int | None) -> None:
        name, code, audience = user_id(user), self._item_code(item), self.fitted.audience
        when = None if time is None else microseconds([time])
        if time is None and np.isnan(rating) and audience.users.code(name) == UNKNOWN:
            return  # there is nothing to remove, and a forgotten user's id must not come back
        if time is None or not self.forgotten.covers(name, time):
            audience.learn(np.array([audience.join(name)], np.int32), code, rating, when)

    def _lists(self, states: list[UserState], request: Request, rules: ListRules) -> list[Listed]:
        scorer, request = self.fitted.scorer, request._replace(k=min(request.k, len(self.catalogue)))
        if rules.max_per_category is None:
            return scorer.rank_all(states, request)

        def rank(state: UserState, depth: int) -> Listed:
            return scorer.rank(state, request._replace(k=depth))

        return [rules.top_row(partial(rank, state), request.k) for state in states]

    def _rules(self, allow: Any, deny: Any, where: Any, max_per_category: Any) -> ListRules:
        return ListRules.of(self.catalogue, allow, deny, where, max_per_category, self.settings.never_show)

    def _described(self, codes: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
        columns = self.catalogue.columns(codes)
        return {"item": columns.pop("item"), "score": scores.astype(float), **columns}

    def _state(self, user: Any) -> UserState:
        return self.fitted.audience.state(self.fitted.audience.users.code(user_id(user)))

    def _item_code(self, item: Any) -> int:
        code = self.items.code(item)
        if code == UNKNOWN:
            raise NextpickError(f"Unknown item {item!r}: it is in neither the ratings nor the item table.")
        return code

    def _item_codes(self, items: list[Any]) -> np.ndarray:
        return np.array([self._item_code(item) for item in items], np.int32)

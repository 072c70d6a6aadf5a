"""What a baseline is given, and what it must provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np

from nextpick.ratings.data.facts import ItemFacts
from nextpick.ratings.data.log import RatingLog, places_of_most_rated
from nextpick.ratings.data.scale import Scale
from nextpick.ratings.query import UserState

Choice = dict[str, Any]
Grid = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Training:
    log: RatingLog
    facts: ItemFacts
    scale: Scale
    seed: int

    @cached_property
    def rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each rating's user, item and value, by user and then in time order."""
        users = np.repeat(np.arange(self.log.n_users, dtype=np.int32), self.log.counts)
        return users, self.log.column(self.log.items), self.log.column(self.log.ratings)

    @cached_property
    def item_counts(self) -> np.ndarray:
        return np.bincount(self.rows[1], minlength=len(self.facts))

    def places(self, most_items: int) -> np.ndarray:
        return places_of_most_rated(self.item_counts, most_items)


class Baseline(ABC):
    """A frozen dataclass of arrays and numbers. Model files store them under the fields' names.

    It reads a user from their history at each call, so new ratings and new users need no refit.
    """

    grid: ClassVar[Grid] = {}  # with too few users to validate on, each setting takes its middle value
    chosen_by: ClassVar[Literal["rmse", "precision"]] = "rmse"
    patience: ClassVar[int | None] = None  # stop after this many trials in a row that are no better
    needs_genres: ClassVar[bool] = False
    # Past the first two limits it learns from a sample of users. It applies the third itself.
    most_ratings: ClassVar[int] = 10_000_000
    most_users: ClassVar[int] = 1_000_000
    most_items: ClassVar[int | None] = None

    @classmethod
    @abstractmethod
    def trials(cls, training: Training, grid: Grid) -> Iterator[tuple[Choice, Self]]:
        """A fitted model for each combination in `grid`. Combinations share what work they can."""

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        """Ratings by a user who has some history. NaN where the method has no opinion."""
        return np.full(len(targets), np.nan)

    def scores(self, user: UserState) -> np.ndarray | None:
        """What orders the whole catalogue for such a user, or None if the predicted rating does."""
        return None

    def only(self, users: np.ndarray) -> Self:
        """A copy with the users of this mask, numbered afresh. Most methods store nothing by user."""
        return self

    @property
    def predicts_ratings(self) -> bool:
        return type(self).predict is not Baseline.predict

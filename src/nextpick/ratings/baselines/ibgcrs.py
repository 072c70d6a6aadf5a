"""IBGCRS (Hwang et al., 2016): the best-rated items of the user's favourite genre and of genres like it.

Written from the summary in LARC's paper, which gives the steps, and says that the predicted rating is the
item's mean among other users. Assumed:

- The correlation of genre a with b is the mean of two terms: Pearson's r between users' mean ratings of the
  two genres, and the share of a's items that also have b.
- An item is classed under the one of its genres that its genres correlate with most.
- A user's favourite is the class in which they like most items.
- Validation picks how many classes are listed, the favourite included. Items of other classes follow them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from nextpick.ratings.baselines.base import Baseline, Choice, Grid, Training
from nextpick.ratings.query import UserState


@dataclass(frozen=True)
class IBGCRS(Baseline):
    item_means: np.ndarray  # NaN for an item with no ratings
    classes: np.ndarray  # an item with no genre gets the number after the last genre's
    listed: np.ndarray  # (genres, classes listed): each favourite, then the genres nearest to it
    like_threshold: float

    grid: ClassVar[Grid] = {"genres": (1, 2, 3, 5, 8)}
    chosen_by = "precision"
    needs_genres = True
    most_users = 100_000

    @classmethod
    def trials(cls, training: Training, grid: Grid) -> Iterator[tuple[Choice, Self]]:
        (_, items, ratings), genres = training.rows, training.facts.genres
        means = _ratio(np.bincount(items, ratings, len(genres)), training.item_counts)
        correlations = genre_correlations(training)
        classes = np.where(genres, genres @ correlations, -np.inf).argmax(axis=1)
        classes[~genres.any(axis=1)] = genres.shape[1]
        nearest = np.argsort(-correlations, axis=1, kind="stable")
        for count in grid["genres"]:
            yield {"genres": count}, cls(means, classes, nearest[:, :count], training.scale.like_threshold)

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        return self.item_means[targets]

    def scores(self, user: UserState) -> np.ndarray:
        n_genres = len(self.listed)
        likes = np.bincount(self.classes[user.items], user.ratings >= self.like_threshold, n_genres)[
            :n_genres
        ]
        is_listed = np.isin(self.classes, self.listed[likes.argmax()]) | ~likes.any()
        means = np.nan_to_num(self.item_means, nan=np.nanmin(self.item_means) - 1)
        return means - ~is_listed * (np.ptp(means) + 1)


def genre_correlations(training: Training) -> np.ndarray:
    """(genres, genres), with 1 on the diagonal."""
    (users, items, ratings), genres = training.rows, training.facts.genres.astype(float)
    raters = np.unique(users, return_inverse=True)[1]
    sums, counts = (
        sparse.csr_array((values, (raters, items)), (raters.max() + 1, len(genres))) @ genres
        for values in (ratings, np.ones(len(ratings)))
    )
    pearson = pd.DataFrame(_ratio(sums, counts)).corr(min_periods=3).fillna(0).to_numpy()
    together = genres.T @ genres
    correlations = (pearson + together / np.maximum(together.diagonal(), 1)[:, None]) / 2
    np.fill_diagonal(correlations, 1)
    return correlations


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return sums / np.where(counts > 0, counts, np.nan)

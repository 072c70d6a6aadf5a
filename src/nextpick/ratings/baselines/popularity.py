"""Popularity: everyone gets the items with the most ratings. It predicts no ratings of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpick.ratings.baselines.base import Baseline, Choice, Grid, Training
from nextpick.ratings.query import UserState


@dataclass(frozen=True)
class Popularity(Baseline):
    counts: np.ndarray

    @classmethod
    def trials(cls, training: Training, grid: Grid) -> Iterator[tuple[Choice, Self]]:
        yield {}, cls(training.item_counts)

    def scores(self, user: UserState) -> np.ndarray:
        return self.counts

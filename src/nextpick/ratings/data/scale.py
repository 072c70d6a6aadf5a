"""The range of the ratings, and which of them count as a like."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from nextpick.core.errors import NextpickError
from nextpick.ratings.settings import LARCSettings

_USUAL_SCALES = ((0, 1), (1, 5), (0.5, 5), (0, 5), (1, 10), (0, 10), (0, 100))
_MOST_STEPS, _MARKS = 21, 11


class Scale(NamedTuple):
    low: float
    high: float
    like_threshold: float

    @classmethod
    def of(cls, ratings: np.ndarray, settings: LARCSettings) -> Self:
        """What the settings leave open is inferred. A like starts at the midpoint: 3 of 1 to 5."""
        low, high = _usual_scale(float(str(ratings.min())), float(str(ratings.max())))
        low = low if settings.rating_low is None else settings.rating_low
        high = high if settings.rating_high is None else settings.rating_high
        threshold = (low + high) / 2 if settings.like_threshold is None else settings.like_threshold
        if not low <= threshold <= high:
            raise NextpickError(
                f"larc.like_threshold is {threshold:g}, outside the scale {low:g} to {high:g}."
            )
        if (
            settings.like_threshold is None
            and 0 < np.count_nonzero(ratings >= threshold) < len(ratings) / 100
        ):
            raise NextpickError(
                f"Under 1% of the ratings reach {threshold:g}, the middle of {low:g} to {high:g}. "
                "If they are counts, such as plays, give the file as clicks=PATH. If they are ratings, "
                "drop any stray ones with larc.rating_high, or set larc.like_threshold."
            )
        # Ratings are float32, and a rating equal to the threshold must stay a like.
        return cls(float(low), float(high), float(np.float32(threshold)))

    @property
    def span(self) -> float:
        return self.high - self.low or 1.0

    def refusal(self, rating: object) -> NextpickError:
        return NextpickError(
            f"A rating must be a number from {self.low:g} to {self.high:g}, got {rating!r}. "
            "For another scale, fit with rating_low and rating_high."
        )


def rating_steps(ratings: np.ndarray) -> list[float]:
    """The distinct ratings, ascending. Of too many to offer, those nearest to evenly spaced marks."""
    values = np.sort(pd.unique(ratings))
    if len(values) > _MOST_STEPS:
        marks = np.linspace(values[0], values[-1], _MARKS)
        values = np.unique([values[np.abs(values - mark).argmin()] for mark in marks])
    return [float(str(value)) for value in values]


def _usual_scale(lowest: float, highest: float) -> tuple[float, float]:
    """Data in which nobody has given one star yet is still on a scale of 1 to 5."""
    for low, high in _USUAL_SCALES:
        if low <= lowest and highest <= high and (highest >= 0.8 * high or lowest == highest):
            return low, high
    return lowest, highest

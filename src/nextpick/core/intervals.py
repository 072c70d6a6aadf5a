"""How far chance can move a figure. Every interval and keep-or-drop decision comes from `estimate`.

The events of one unit, a session or a user, are not independent, so whole units are resampled. The method is
the jackknife, which leaves out each unit in turn. It takes one pass and no seed, and its interval widens
where a few units supply much of the data.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

FEWEST_UNITS = 10  # with fewer, the error is infinite
_CLEAR_ERRORS = 3
_MOST_LARGEST, _LARGEST_SHARE = 10, 0.05


class Estimate(NamedTuple):
    """A figure, its standard error, and the degrees of freedom behind that error."""

    mean: float
    error: float
    freedom: float = math.inf

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return self._errors_in_margin * self.error

    @property
    def low(self) -> float:
        return self.mean - self.margin

    @property
    def high(self) -> float:
        return self.mean + self.margin

    @property
    def is_tie(self) -> bool:
        """For a difference: its 95% interval holds zero."""
        return self.low <= 0 <= self.high

    @property
    def share_interval(self) -> tuple[float, float]:
        """The 95% interval of a figure from 0 to 1 (Wilson's). It stays in that range, and never vanishes."""
        if math.isinf(self.error):
            return 0.0, 1.0
        share, variance = self.mean, self.mean * (1 - self.mean)
        trials = variance / self.error**2 if variance > 0 and self.error > 0 else self.freedom + 1
        pull = self._errors_in_margin**2 / trials
        centre, half = share + pull / 2, math.sqrt(pull * max(variance, 0) + pull**2 / 4)
        low, high = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
        return max(min(low, share), 0.0), min(max(high, share), 1.0)

    def as_metrics(self, key: str) -> dict[str, float]:
        """`key`, and `key_low` and `key_high` where there are enough units for an interval."""
        ends = {f"{key}_low": self.low, f"{key}_high": self.high} if math.isfinite(self.error) else {}
        return {key: self.mean, **ends}

    @classmethod
    def in_metrics(cls, metrics: Mapping[str, float], key: str) -> "Estimate":
        """One with the interval that `as_metrics` wrote."""
        margin = metrics.get(f"{key}_high", math.inf) - metrics[key]
        return cls(metrics[key], margin / cls(0, 1).margin)

    def less(self, other: "Estimate") -> "Estimate":
        """The unpaired difference, for two estimates from different units."""
        error = math.hypot(self.error, other.error)
        doubt = sum(part.error**4 / part.freedom for part in (self, other)) if math.isfinite(error) else 0
        return Estimate(self.mean - other.mean, error, error**4 / doubt if doubt else math.inf)  # Welch

    def is_clearly_above(self, floor: float) -> bool:
        """Above `floor`, and three standard errors above zero."""
        return self.mean > floor and self.mean > _CLEAR_ERRORS * self.error

    @property
    def _errors_in_margin(self) -> float:
        return float(stdtrit(self.freedom, 0.975))


def estimate(
    values: ArrayLike,
    units: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
    minus: ArrayLike | None = None,
    minus_weights: ArrayLike | None = None,
    root: bool = False,
) -> Estimate:
    """The mean of `values`, and how far it could move with other units like these.

    Args:
        values: What each row earned.
        units: Each row's session or user. By default, each row is a unit of its own.
        weights: Each row's part of the denominator, 1 by default. The figure is sum(values) / sum(weights).
        minus: What another method earned on the same rows. The figure is then the paired difference.
            For an unpaired one, see `Estimate.less`.
        minus_weights: The other method's denominators, where they are not `weights`.
        root: Take the square root of each method's figure, which turns squared errors into an RMSE.

    >>> round(estimate([1, 0] * 50, units=np.arange(100) // 5).margin, 3)
    0.048
    """
    numbers = None if units is None else pd.factorize(np.asarray(units), use_na_sentinel=False)[0]

    def by_unit(rows: ArrayLike) -> np.ndarray:
        rows = np.asarray(rows, float)
        return rows if numbers is None else np.bincount(numbers, rows)

    sums = by_unit(values)
    sizes = by_unit(np.ones(np.shape(values)) if weights is None else weights)
    figures = _whole_then_without_each(sums, sizes, root)
    if minus is not None:
        other_sizes = sizes if minus_weights is None else by_unit(minus_weights)
        figures -= _whole_then_without_each(by_unit(minus), other_sizes, root)
        sizes = np.maximum(sizes, other_sizes)
    mean, moves = float(figures[0]), figures[1:][sizes > 0] - figures[0]
    if len(moves) < FEWEST_UNITS:
        return Estimate(mean, math.inf)
    error = math.sqrt((moves**2).sum() * (len(moves) - 1) / len(moves))
    # Unequal units tell as much as this many equal ones (Kish).
    effective_units = float(sizes.sum() ** 2 / (sizes**2).sum())
    return Estimate(mean, error, max(effective_units - 1, 1))


def largest_units(units: ArrayLike) -> tuple[int, float]:
    """How many units count as a few, at most ten, and the share of the rows that so many can hold."""
    sizes = np.sort(np.unique(units, return_counts=True)[1])[::-1]
    few = min(math.ceil(_LARGEST_SHARE * len(sizes)), _MOST_LARGEST)
    return few, float(sizes[:few].sum() / max(sizes.sum(), 1))


def _whole_then_without_each(sums: np.ndarray, sizes: np.ndarray, root: bool) -> np.ndarray:
    totals, counts = (part.sum() - np.append(0.0, part) for part in (sums, sizes))
    means = np.divide(totals, counts, out=np.zeros(len(totals)), where=counts > 0)
    return np.sqrt(means.clip(min=0)) if root else means

"""The ratings that settings are chosen on, and the measures that choosing shares with testing."""

import numpy as np

from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import leading_counts, sample_users

LONGEST_LIST = 10


def validation_split(log: RatingLog, n_users: int, seed: int) -> tuple[RatingLog, RatingLog, np.ndarray]:
    """Hold out the last fifth of some users' ratings: the rest, the held-out part, and those users."""
    users = sample_users(log.counts >= 2, n_users, seed)
    kept = log.counts
    kept[users] = leading_counts(kept[users], 0.8)
    return *log.cut(kept), users


def rating_errors(predicted: np.ndarray, actual: np.ndarray) -> tuple[float, float]:
    """RMSE and MAE."""
    errors = predicted.astype(float) - actual
    return float(np.sqrt(np.mean(errors**2))), float(np.mean(np.abs(errors)))  # eq. 7 and 8

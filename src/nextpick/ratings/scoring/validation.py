"""The ratings that settings are chosen on, and the measures that choosing shares with testing."""

import numpy as np

from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import counts_until_moment, leading_counts, sample_users

LONGEST_LIST = 10
KEPT_SHARE = 0.8


def validation_split(
    log: RatingLog, split: str, n_users: int, seed: int
) -> tuple[RatingLog, RatingLog, np.ndarray]:
    """Hold out the last fifth, as `split` says: the rest, the held-out part, and some users who have both."""
    if is_by_moment(log, split):
        earlier, later = log.cut(counts_until_moment(log, KEPT_SHARE))
        return earlier, later, sample_users((earlier.counts > 0) & (later.counts > 0), n_users, seed)
    users = sample_users(log.counts >= 2, n_users, seed)
    kept = log.counts
    kept[users] = leading_counts(kept[users], KEPT_SHARE)
    return *log.cut(kept), users


def is_by_moment(log: RatingLog, split: str) -> bool:
    return split == "global" and log.times is not None


def liked_mix(log: RatingLog, genres: np.ndarray, like_threshold: float) -> np.ndarray:
    """(users, genres): the genre mix of each user's likes, or zeros. An item's genres share its weight."""
    likes = log.column(log.ratings) >= like_threshold
    return genre_mix(genres, log.column(log.items)[likes], log.owners[likes], log.n_users)


def genre_mix(genres: np.ndarray, items: np.ndarray, owners: np.ndarray, n_owners: int) -> np.ndarray:
    entries, marked = np.nonzero(genres[items])
    cells, r = owners[entries] * genres.shape[1] + marked, genres.shape[1]
    totals = np.bincount(cells, 1 / np.bincount(entries)[entries], n_owners * r).reshape(n_owners, r)
    return totals / np.maximum(totals.sum(axis=1, keepdims=True), 1e-9)


def distances(mixes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Total variation: 0 for the same mix, and 1 for two that share no genre."""
    return np.abs(mixes - others).sum(axis=-1) / 2


def rating_errors(predicted: np.ndarray, actual: np.ndarray) -> tuple[float, float]:
    """RMSE and MAE."""
    errors = predicted.astype(float) - actual
    return float(np.sqrt(np.mean(errors**2))), float(np.mean(np.abs(errors)))  # eq. 7 and 8

"""What has been liked lately, and what people rate when they come back."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from nextpick.ratings.data.log import RatingLog

BREAK = 6 * 3_600_000_000  # a longer pause between a user's ratings ends their visit
# Age is counted as the share of the log that came later, so the same half-lives suit any pace.
HALF_LIVES = (0.03, 0.15, 0.2)
NEWCOMER_HALF_LIVES, NEWCOMER_BLEND = (0.1, 0.4), (2, 1)
FAST, SLOW, ON_RETURN, RETURN_SHARE = range(4)  # the columns of `Trends.signs`
_AGES, _SAMPLE = 256, 1_000_000


class Trends(NamedTuple):
    signs: np.ndarray  # (items, 4), each on a log scale
    for_newcomers: np.ndarray  # recent likes, where a user with many ratings counts for less in each

    @classmethod
    def fit(cls, log: RatingLog, n_items: int, like_threshold: float) -> Self:
        """With no times, all ratings are equally recent."""
        marks = np.zeros(0, np.int64)
        if log.times is not None:
            times = np.sort(log.column(log.times)[:: len(log) // _SAMPLE + 1])
            marks = times[np.arange(1, _AGES) * len(times) // _AGES]
        ages = np.arange(len(marks), -1, -1)[:, None] / _AGES
        fading = np.c_[0.5 ** (ages / HALF_LIVES), 0.5 ** (ages / NEWCOMER_HALF_LIVES) @ NEWCOMER_BLEND]
        rows = log.starts, log.ends, log.items, log.ratings, log.times
        totals = _totals(*rows, n_items, like_threshold, marks, fading).T
        likes, newcomers, returns, counts = totals[:3], *totals[3:]
        usual = (returns.sum() + 1) / (counts.sum() + 1)
        shares = (likes + 0.3) / (likes.max(axis=1, keepdims=True) + 0.3)
        signs = np.log([*shares, (returns + 10 * usual) / (counts + 10) / usual])
        newcomers += 1e-6 * (1 + counts)
        return cls(
            np.ascontiguousarray(signs.T, np.float32), (newcomers / newcomers.max()).astype(np.float32)
        )


@njit(cache=True)
def _totals(
    starts: np.ndarray,
    ends: np.ndarray,
    items: np.ndarray,
    ratings: np.ndarray,
    times: np.ndarray | None,
    n_items: int,
    like_threshold: float,
    marks: np.ndarray,
    fading: np.ndarray,
) -> np.ndarray:
    """Per item: faded likes as FAST, SLOW, ON_RETURN and for newcomers; ratings on return; all ratings."""
    totals = np.zeros((n_items, 6))
    for user in range(len(starts)):
        period, has_returned, voice = 0, False, max(ends[user] - starts[user], 1) ** -0.25
        for row in range(starts[user], ends[user]):
            if times is not None:
                has_returned |= row > starts[user] and times[row] > times[row - 1] + BREAK
                while period < len(marks) and marks[period] <= times[row]:
                    period += 1
            item, liked = items[row], ratings[row] >= like_threshold
            totals[item, FAST] += liked * fading[period, 0]
            totals[item, SLOW] += liked * fading[period, 1]
            totals[item, ON_RETURN] += liked * fading[period, 2] * has_returned
            totals[item, 3] += liked * fading[period, 3] * voice
            totals[item, 4] += has_returned
            totals[item, 5] += 1
    return totals


@njit(cache=True, nogil=True)
def visits(starts: np.ndarray, ends: np.ndarray, times: np.ndarray | None) -> np.ndarray:
    """(users, 2): each user's number of visits, and their number of ratings in the last one."""
    found = np.ones((len(starts), 2), np.float32)
    for user in range(len(starts)):
        for row in range(starts[user] + 1, ends[user]):
            found[user, 1] += 1
            if times is not None and times[row] > times[row - 1] + BREAK:
                found[user, 0], found[user, 1] = found[user, 0] + 1, 1
    return found

"""The loop of the paper's Figure 2: draw a genre, recommend its best item, learn from the rating."""

import numpy as np
from numba import njit

from nextpick.ratings.automaton.learning import Automaton, learn

NO_ITEM = -1


def contenders(automaton: Automaton, candidates: np.ndarray, predictions: np.ndarray, k: int) -> np.ndarray:
    """The candidates that `k` rounds could reach, best prediction first."""
    return _best_per_action(automaton, candidates[np.argsort(-predictions, kind="stable")], k)


@njit(cache=True)
def _best_per_action(automaton: Automaton, ranked: np.ndarray, k: int) -> np.ndarray:
    r, d = automaton.genres.shape[1], automaton.decades.shape[1]
    met = np.zeros((r, max(d, 1)), np.int64)
    keep = np.arange(len(ranked)) < k
    for place, item in enumerate(ranked):
        decade = np.argmax(automaton.decades[item]) if d else 0
        for genre in range(r):
            if automaton.genres[item, genre]:
                met[genre, decade] += 1
                keep[place] |= met[genre, decade] <= k
    return ranked[keep]


@njit(cache=True)
def _draw(p: np.ndarray, available: np.ndarray, chance: float) -> int:
    """An action drawn from `p` among those available, or -1 if they hold no probability."""
    remaining = 0.0
    for action in range(len(p)):
        remaining += p[action] * (available[action] > 0)
    remaining *= chance
    drawn = -1
    for action in range(len(p)):
        if available[action] > 0 and p[action] > 0:
            drawn = action
            remaining -= p[action]
            if remaining < 0:
                break
    return drawn


@njit(cache=True)
def run_rounds(
    automaton: Automaton, profile: np.ndarray, ranked: np.ndarray, feedback: np.ndarray, chances: np.ndarray
) -> np.ndarray:
    """One list per repeat, as places in `ranked`, padded with NO_ITEM.

    `feedback` is the rating that each ranked item would get, NaN for none. `chances` holds uniform numbers,
    (repeats, rounds, levels). `profile` is left as it was.
    """
    genres, decades = automaton.genres[ranked], automaton.decades[ranked]
    r, d = genres.shape[1], decades.shape[1]
    genre_sizes = genres.sum(axis=0).astype(np.int64)
    lists = np.full(chances.shape[:2], NO_ITEM, np.int32)
    for repeat in range(chances.shape[0]):
        p, left, free = profile.copy(), genre_sizes.copy(), np.ones(len(ranked), np.bool_)
        for turn in range(min(chances.shape[1], len(ranked))):
            genre, decade = _draw(p[:r], left, chances[repeat, turn, 0]), -1  # step 1
            if d and genre >= 0:
                in_genre = np.zeros(d, np.int64)
                for place in range(len(ranked)):
                    in_genre[np.argmax(decades[place])] += free[place] and genres[place, genre] > 0
                first = r + genre * d
                decade = _draw(p[first : first + d], in_genre, chances[repeat, turn, 1])
            place = 0  # steps 2 to 4; with no genre left to draw, the best item of any kind
            while not (
                free[place] and (genre < 0 or genres[place, genre]) and (decade < 0 or decades[place, decade])
            ):
                place += 1
            lists[repeat, turn], free[place] = place, False
            for genre in range(r):
                left[genre] -= genres[place, genre]
            if not np.isnan(feedback[place]):
                learn(automaton, p, ranked[place], feedback[place])  # steps 5 and 6
    return lists

"""Choosing the default recipe's re-ranker, a, b and the automaton's weight on validation ratings."""

from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from nextpick.core.progress import progress_bar
from nextpick.ratings.automaton.learning import RATES, Automaton, matches
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import RatingData
from nextpick.ratings.data.scale import Scale
from nextpick.ratings.scoring.evidence import (
    AFFINITY,
    N_FEATURES,
    PREDICTION,
    PREDICTION_WEIGHT,
    SHORTLIST,
    Evidence,
)
from nextpick.ratings.scoring.reranker import Reranker, list_shares
from nextpick.ratings.scoring.validation import validation_split
from nextpick.ratings.settings import LARCSettings

MIN_LISTS = 100  # with fewer, the network would learn noise, and the fixed choices below are used
UNTUNED_A, UNTUNED_B, UNTUNED_STEERING = 0.12, 0.04, 0.3
MATCH_FLOOR = 0.5


class SweepCell(NamedTuple):
    a: float
    b: float
    value: float


@dataclass(frozen=True)
class Tuning:
    reranker: Reranker
    a: float
    b: float
    steering: float
    sweep: list[SweepCell] = field(default_factory=list)


def tilt(automaton: Automaton, profiles: np.ndarray, items: np.ndarray) -> np.ndarray:
    """What the automaton adds to each item's score, before its weight. It is 0 for a uniform profile."""
    return np.log((matches(automaton, profiles, items) + MATCH_FLOOR) / (1 + MATCH_FLOOR))


def rate_pairs(a: float | None = None, b: float | None = None) -> list[tuple[float, float]]:
    """The sweep's pairs of rates. A rate that is given is held fixed."""
    return list(product(RATES if a is None else [a], RATES if b is None else [b]))


def tune(data: RatingData, automaton: Automaton, scale: Scale, settings: LARCSettings, seed: int) -> Tuning:
    """`automaton` gives the genres and levels; its rates are replaced by each pair of the sweep."""
    earlier, later, users = validation_split(data.log, settings.validation_users, seed)
    if len(users) < MIN_LISTS:
        return _untuned(automaton)
    evidence = Evidence.fit(earlier, data.facts, scale, seed)
    items, features, liked, real = _labelled_shortlists(evidence, earlier.only(users), later.only(users))
    useful = liked.any(axis=1)
    if useful.sum() < MIN_LISTS:
        return _untuned(automaton)
    items, features, liked, real = items[useful], features[useful], liked[useful], real[useful]
    reranker = Reranker.fit(features, liked, real, seed)
    if not (settings.automaton and data.facts.genre_names):
        return Tuning(reranker, automaton.a, automaton.b, 0.0)

    shares = list_shares(np.array([reranker.score(rows) for rows in features]), real)
    histories = earlier.only(users[useful])
    sweep, steerings = [], []
    for a, b in rate_pairs(settings.a, settings.b):
        trial = automaton._replace(a=a, b=b)
        steering, gain = _best_steering(tilt(trial, trial.trained(histories), items), shares, liked)
        sweep.append(SweepCell(a, b, gain))
        steerings.append(steering)
    chosen = int(np.argmax([cell.value for cell in sweep]))
    return Tuning(reranker, sweep[chosen].a, sweep[chosen].b, steerings[chosen], sweep)


def _untuned(automaton: Automaton) -> Tuning:
    weights = np.zeros(N_FEATURES)
    weights[[AFFINITY, PREDICTION]] = 1, PREDICTION_WEIGHT
    return Tuning(Reranker.linear(weights), automaton.a, automaton.b, UNTUNED_STEERING)


def _labelled_shortlists(evidence: Evidence, earlier: RatingLog, later: RatingLog) -> tuple[np.ndarray, ...]:
    """Each user's shortlist and its features, the items in it that they then liked, and the real places."""
    shape = earlier.n_users, SHORTLIST
    items, features = np.zeros(shape, np.int32), np.zeros((*shape, N_FEATURES), np.float32)
    liked, real = np.zeros(shape, bool), np.zeros(shape, bool)
    with progress_bar("Validating", earlier.n_users, "users") as bar:
        for user in range(earlier.n_users):
            shortlist = evidence.shortlist(*earlier.of(user))
            next_items, next_ratings = later.of(user)
            row = user, slice(len(shortlist.items))
            items[row], features[row], real[row] = shortlist.items, shortlist.features, True
            liked[row] = np.isin(shortlist.items, next_items[next_ratings >= evidence.scale.like_threshold])
            bar.update()
    return items, features, liked, real


def _best_steering(tilts: np.ndarray, shares: np.ndarray, liked: np.ndarray) -> tuple[float, float]:
    """The tilt's weight and its gain in log-likelihood per liked item, from one Newton step at weight 0.

    Likelihood is far less noisy than Precision@10. The weight is never negative: interests must not repel.
    """
    centred = tilts - (shares * tilts).sum(axis=1, keepdims=True)
    slope = max(float(centred[liked].sum()), 0.0)
    curvature = float((shares * centred**2).sum(axis=1) @ liked.sum(axis=1)) + 1e-6
    return slope / curvature, slope**2 / (2 * curvature * int(liked.sum()))

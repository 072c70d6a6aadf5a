"""Choosing the default recipe's re-rankers, a and b on validation ratings."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from nextpick.core.progress import progress_bar
from nextpick.core.vocabulary import UNKNOWN
from nextpick.ratings.automaton.learning import Automaton
from nextpick.ratings.automaton.steering import Steering
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import RatingData, counts_until_moment, leading_counts, sample_users
from nextpick.ratings.data.scale import Scale
from nextpick.ratings.scoring.evidence import AFFINITY, N_FEATURES, PREDICTION, PREDICTION_WEIGHT, Evidence
from nextpick.ratings.scoring.reranker import Reranker, Schedule
from nextpick.ratings.scoring.trends import Trends
from nextpick.ratings.scoring.validation import (
    KEPT_SHARE,
    distances,
    is_by_moment,
    liked_mix,
    validation_split,
)
from nextpick.ratings.settings import LARCSettings

MIN_LISTS = 100  # with fewer, a network would learn noise, and fixed choices are used
UNTUNED_A, UNTUNED_B = 0.06, 0.05
# The lowest a still follows a change of taste within 30 ratings, and the lowest b still marks a dislike.
REWARD_RATES, PENALTY_RATES = (0.04, 0.06, 0.08, 0.12, 0.2, 0.3), (0.02, 0.05, 0.1, 0.2)
RATE_USERS = 1_000
CUT_EARLY, EARLY_HISTORY, EARLY_FUTURE = 8, 10, 30  # one user in eight stands in for a newcomer
RETURN_MOMENTS = (KEPT_SHARE, 0.83, 0.86, 0.89, 0.92)
_USERS_AT_ONCE = 256


class SweepCell(NamedTuple):
    a: float
    b: float
    value: float


@dataclass(frozen=True)
class Tuning:
    reranker: Reranker  # for a user who is rating now
    on_return: Reranker | None  # for one who comes back later
    automaton: Automaton
    steering: Steering
    sweep: list[SweepCell]


class Lessons(NamedTuple):
    """Shortlists that hold an item which their user went on to like."""

    items: np.ndarray
    features: np.ndarray
    liked: np.ndarray

    @classmethod
    def of(cls, evidence: Evidence, earlier: RatingLog, later: RatingLog) -> Self:
        parts, n_items = [], len(evidence.traits)
        with progress_bar("Validating", earlier.n_users, "users") as bar:
            for users in np.array_split(np.arange(earlier.n_users), earlier.n_users // _USERS_AT_ONCE + 1):
                before, after = earlier.only(users), later.only(users)
                items, features = evidence.shortlists(before)
                pairs = after.owners * n_items + after.column(after.items)
                likes = pairs[after.column(after.ratings) >= evidence.scale.like_threshold]
                liked = np.isin(np.arange(len(users))[:, None] * n_items + items, likes) & (items != UNKNOWN)
                useful = liked.any(axis=1)
                parts.append(cls(items[useful], features[useful], liked[useful]))
                bar.update(len(users))
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def teach(self, schedule: Schedule, seed: int) -> Reranker | None:
        if len(self.items) < MIN_LISTS:
            return None
        return Reranker.fit(self.features, self.liked, self.items != UNKNOWN, schedule, seed)


def tune(data: RatingData, automaton: Automaton, scale: Scale, settings: LARCSettings, seed: int) -> Tuning:
    """`automaton` gives the genres and levels, and the rates to keep if there is too little to go on."""
    log, limit = data.log, settings.validation_users
    earlier, later, users = validation_split(log, settings.split, limit, seed)
    by_moment, steered = (
        is_by_moment(log, settings.split),
        settings.automaton and bool(data.facts.genre_names),
    )
    sweep = _sweep(automaton, earlier.only(users), later.only(users), settings) if steered else []
    if sweep:
        best = max(sweep, key=lambda cell: cell.value)
        automaton = automaton._replace(a=best.a, b=best.b)

    if by_moment:
        users = sample_users((later.counts > 0) & (log.counts >= 2), limit, seed)
    known = _known_counts(log.counts[users], earlier.counts[users] * by_moment, seed)
    reranker, on_return = None, None
    if len(users) >= MIN_LISTS:
        if not by_moment:
            kept = log.counts
            kept[users] = known
            earlier = log.cut(kept)[0]
        evidence = Evidence.fit(earlier, data.facts, scale, seed)
        before, after = log.only(users).cut(known)
        is_early = known < leading_counts(log.counts[users], KEPT_SHARE)
        after = after.cut(np.where(is_early, np.minimum(after.counts, EARLY_FUTURE), after.counts))[0]
        lessons = Lessons.of(evidence, before, after)
        reranker = lessons.teach(_schedule(len(lessons.items)), seed)
        if by_moment:
            on_return = _lessons_of_returns(evidence, log, limit, seed).teach(Schedule(3, 300, 4e-3), seed)
    steering = Steering.usual(settings.levels) if steered else Steering()
    return Tuning(reranker or _plain_blend(), on_return, automaton, steering, sweep)


def _known_counts(counts: np.ndarray, least: np.ndarray, seed: int) -> np.ndarray:
    """How many of each user's ratings come before their shortlist: most of them, or only the first few."""
    known, rng = np.maximum(leading_counts(counts, KEPT_SHARE), least), np.random.default_rng(seed)
    early = (rng.integers(CUT_EARLY, size=len(counts)) == 0) & (least == 0)
    return np.where(early, np.minimum(rng.integers(EARLY_HISTORY, size=len(counts)) + 1, known), known)


def _schedule(n_lists: int) -> Schedule:
    """More lists bear more members and a weaker penalty."""
    return Schedule(min(1 + n_lists // 1_000, 3), 600, 0.4 / max(n_lists, MIN_LISTS))


def _lessons_of_returns(evidence: Evidence, log: RatingLog, limit: int, seed: int) -> Lessons:
    """At each of a few moments, the users who have rated before and will again, and the trends until then."""
    parts = []
    for share in RETURN_MOMENTS:
        earlier, later = log.cut(counts_until_moment(log, share))
        users = sample_users(
            (earlier.counts > 0) & (later.counts > 0), limit // len(RETURN_MOMENTS) + 1, seed
        )
        trends = Trends.fit(earlier, len(evidence.traits), evidence.scale.like_threshold)
        parts.append(Lessons.of(replace(evidence, trends=trends), earlier.only(users), later.only(users)))
    return Lessons.joined(parts)


def _plain_blend() -> Reranker:
    weights = np.zeros(N_FEATURES)
    weights[[AFFINITY, PREDICTION]] = 1, PREDICTION_WEIGHT
    return Reranker.linear(weights)


def _sweep(
    automaton: Automaton, earlier: RatingLog, later: RatingLog, settings: LARCSettings
) -> list[SweepCell]:
    """For each pair of rates, how much the profiles overlap with the genre mix of the users' later likes.

    A rate that the settings give is held fixed.
    """
    users = np.arange(0, earlier.n_users, earlier.n_users // RATE_USERS + 1)
    mixes = liked_mix(later.only(users), automaton.genres, automaton.like_threshold)
    histories, mixes = earlier.only(users[mixes.any(axis=1)]), mixes[mixes.any(axis=1)]
    if len(mixes) < MIN_LISTS:
        return []
    sweep = []
    rewards = REWARD_RATES if settings.a is None else [settings.a]
    for a, b in product(rewards, PENALTY_RATES if settings.b is None else [settings.b]):
        interests = automaton._replace(a=a, b=b).trained(histories)[:, : mixes.shape[1]]
        sweep.append(SweepCell(a, b, float(1 - distances(interests, mixes).mean())))
    return sweep

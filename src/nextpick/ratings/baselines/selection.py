"""Fitting any baseline: settings are chosen on the validation ratings that LARC uses, then it is refitted."""

from dataclasses import replace

import numpy as np

from nextpick.core.errors import NextpickError
from nextpick.core.progress import progress_bar
from nextpick.ratings.baselines import baseline_class
from nextpick.ratings.baselines.base import Baseline, Choice, Training
from nextpick.ratings.baselines.scorer import BaselineScorer, Crowd
from nextpick.ratings.data.facts import ItemFacts
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.query import Request, UserState
from nextpick.ratings.scoring.validation import LONGEST_LIST, rating_errors, validation_split

MIN_USERS = 20  # with fewer, validation would choose by noise


def refusal(name: str, facts: ItemFacts) -> str | None:
    """Why this baseline cannot be fitted on these items, if it cannot."""
    if baseline_class(name).needs_genres and not facts.genre_names:
        return f"{name} needs genres. Give an item table that has them."
    return None


def fit_baseline(name: str, training: Training, split: str, validation_users: int) -> BaselineScorer:
    if reason := refusal(name, training.facts):
        raise NextpickError(reason)
    kind, crowd = baseline_class(name), Crowd.fit(training)
    training, notes = _within_limits(name, kind, training)
    earlier, later, users = validation_split(training.log, split, validation_users, training.seed)
    chosen: Choice = {}
    if kind.grid and len(users) >= MIN_USERS:
        chosen = _best_choice(kind, replace(training, log=earlier), later, users)
    elif kind.grid:
        notes.append(f"{name} has fixed settings, as it has under {MIN_USERS} users to validate on.")
    grid = {setting: [chosen.get(setting, values[len(values) // 2])] for setting, values in kind.grid.items()}
    _, method = next(kind.trials(training, grid))
    return BaselineScorer(method, crowd, training.facts.genres, len(training.facts), chosen, notes)


def _within_limits(name: str, kind: type[Baseline], training: Training) -> tuple[Training, list[str]]:
    counts, notes = training.log.counts, []
    shuffled = np.random.default_rng(training.seed).permutation(np.flatnonzero(counts))
    room = np.searchsorted(counts[shuffled].cumsum(), kind.most_ratings, "right")
    kept = int(np.clip(room, 1, kind.most_users))
    if kept < len(shuffled):
        counts[shuffled[kept:]] = 0
        training = replace(training, log=training.log.cut(counts)[0])
        notes.append(f"{name} learned from a seeded sample of {kept:,} of the {len(shuffled):,} users.")
    if kind.most_items and np.count_nonzero(training.item_counts) > kind.most_items:
        notes.append(f"{name} models only the {kind.most_items:,} most rated items.")
    return training, notes


def _best_choice(kind: type[Baseline], earlier: Training, later: RatingLog, users: np.ndarray) -> Choice:
    crowd, no_profile = Crowd.fit(earlier), np.zeros(0)
    states = [UserState(*earlier.log.of(user), earlier.log.of(user), no_profile, user) for user in users]
    choices, losses = [], []
    with progress_bar("Validating", None, "settings") as bar:
        for choice, method in kind.trials(earlier, kind.grid):
            scorer = BaselineScorer(method, crowd, earlier.facts.genres, len(earlier.facts))
            choices.append(choice)
            losses.append(_loss(scorer, states, later.only(users), earlier))
            bar.update()
            if len(losses) - 1 - np.argmin(losses) == kind.patience:
                break
    return choices[np.argmin(losses)]


def _loss(scorer: BaselineScorer, states: list[UserState], later: RatingLog, training: Training) -> float:
    """RMSE, or minus the likes found in the catalogue's top 10."""
    cases, scale = [(state, *later.of(place)) for place, state in enumerate(states)], training.scale
    if scorer.method.chosen_by == "rmse":
        predicted = np.concatenate([scorer.predict(state, items) for state, items, _ in cases])
        return rating_errors(predicted.clip(scale.low, scale.high), later.column(later.ratings))[0]
    return -sum(
        (
            scorer.rank(state, Request(LONGEST_LIST))[0][:, None] == items[ratings >= scale.like_threshold]
        ).sum()
        for state, items, ratings in cases
    )

"""Scoring a fitted model on held-out ratings: its lists, its predicted ratings and its profiles."""

import numpy as np
from pydantic import BaseModel

from nextpick.core.errors import NextpickError
from nextpick.core.intervals import estimate
from nextpick.ratings.automaton.learning import everyones_mix
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import RatingData, sample_users, split_in_time
from nextpick.ratings.evaluation.lists import (
    OFF_ROW,
    POPULAR_ROW,
    RECENT_ROW,
    ScoredLists,
    own_row,
    score_lists,
)
from nextpick.ratings.evaluation.metrics import Curve
from nextpick.ratings.model import LARC
from nextpick.ratings.scoring.validation import distances, genre_mix, liked_mix, rating_errors

Metrics = dict[str, int | float]
SPLITS = ("user", "global")


class Evaluation(BaseModel):
    """For the metrics that are means, `units` holds each user's sum and count. RMSE's sums are of squares."""

    metrics: Metrics
    curves: list[Curve]
    units: dict[str, list[list[float]]]


def evaluate(model: LARC, test: RatingLog) -> Evaluation:
    """`test` holds the ratings that follow those fitted. The model is left as it was."""
    fitted, users = model.fitted, _tested_users(model, test)
    sample = test.only(users)
    lists = score_lists(model, users, sample)
    metrics, units = _rating_errors(model, users, sample)
    for curve in lists.curves:
        prefix = "rated_" if curve.protocol == "rated" else ""
        if curve.name == own_row(model):
            metrics[f"{prefix}precision_at_10_margin"] = curve.precision_margin[-1]
            metrics[f"{prefix}average_precision"] = float(np.mean(curve.precision))
            metrics[f"{prefix}average_recall"] = float(np.mean(curve.recall))
        else:
            prefix = f"{_key(curve.name)}_{prefix}"
        metrics[f"{prefix}precision_at_10"] = curve.precision[-1]
        metrics[f"{prefix}recall_at_10"] = curve.recall[-1]
        units |= {f"{prefix}{measure}_at_10": values for measure, values in curve.units.items()}
    if not model.baseline:
        metrics |= {"a": fitted.audience.automaton.a, "b": fitted.audience.automaton.b}
        metrics |= _distances_from_later_likes(model, users, sample, lists)
    metrics |= _of_the_split(model, users, lists.curves) | {
        "users": test.n_users,
        "items": len(fitted.catalogue),
        "train_ratings": len(fitted.audience.fitted),
        "test_ratings": len(test),
        "test_users": int((test.counts > 0).sum()),
        "evaluated_users": len(users),
    }
    return Evaluation(metrics=metrics, curves=lists.curves, units=units)


def evaluate_other_split(model: LARC, data: RatingData) -> Metrics:
    """The lists of a like model with the other `split`. Empty if `data` allows no such split."""
    other = SPLITS[model.settings.split == SPLITS[0]]
    twin = LARC(model.recipe, model.seed, **model.settings.model_dump() | {"split": other})
    try:
        train, test = split_in_time(data, twin.settings)
        twin.fit_cleaned(train)
    except NextpickError:
        return {}
    users = _tested_users(twin, test)
    return _of_the_split(twin, users, score_lists(twin, users, test.only(users), ("catalogue",)).curves)


def _tested_users(model: LARC, test: RatingLog) -> np.ndarray:
    return sample_users(test.counts > 0, model.settings.evaluation_users, model.seed)


def _key(row: str) -> str:
    return row.lower().replace(" ", "_")


def _rating_errors(model: LARC, users: np.ndarray, test: RatingLog) -> tuple[Metrics, dict[str, list]]:
    fitted, offline, online = model.fitted, [], []
    for place, user in enumerate(users):
        state, (items, ratings) = fitted.audience.state(user), test.of(place)
        offline.append(fitted.scorer.predict(state, items))
        online.append(fitted.scorer.predict_online(state, items, ratings))
    actual, units = test.column(test.ratings), {}
    metrics: Metrics = {}
    for prefix, parts in (("", offline), ("online_", online)):
        predicted = np.concatenate(parts).clip(*model.rating_scale)
        metrics[f"{prefix}rmse"], metrics[f"{prefix}mae"] = rating_errors(predicted, actual)
        for name, power in (("rmse", 2), ("mae", 1)):
            sums = np.bincount(test.owners, np.abs(predicted - actual) ** power)
            units[prefix + name] = np.c_[sums, test.counts].tolist()
            margin = estimate(sums, weights=test.counts, root=name == "rmse").margin
            metrics[f"{prefix}{name}_margin"] = min(margin, fitted.scale.span)
    return metrics, units


def _of_the_split(model: LARC, users: np.ndarray, curves: list[Curve]) -> Metrics:
    """Catalogue Precision@10 for all, new and returning users, beside the stronger of the simple rules.

    The keys start with the split's name, such as `global_split_`.
    """
    rows = {
        curve.name: np.array(curve.units["precision"])[:, 0]
        for curve in curves
        if curve.protocol == "catalogue"
    }
    own, rule = (
        rows[own_row(model)],
        max((rows[row] for row in (POPULAR_ROW, RECENT_ROW) if row in rows), key=np.mean),
    )
    is_new = model.fitted.audience.fitted.counts[users] == 0
    metrics: Metrics = {}
    for group, members in (("", np.ones_like(is_new)), ("new_", is_new), ("returning_", ~is_new)):
        if members.any() and (is_new.any() or not group):
            lead = estimate(own[members], minus=rule[members])
            figures = {
                "users": int(members.sum()),
                "precision_at_10": own[members].mean(),
                "rule_precision_at_10": rule[members].mean(),
                "lead_low": max(lead.low, -1.0),
                "lead_high": min(lead.high, 1.0),
            }
            metrics |= {
                f"{model.settings.split}_split_{group}{name}": value for name, value in figures.items()
            }
    return metrics


def _distances_from_later_likes(
    model: LARC, users: np.ndarray, test: RatingLog, lists: ScoredLists
) -> Metrics:
    """How far the profile's and the lists' genre mixes are from that of each user's held-out likes."""
    fitted, genres, threshold = model.fitted, model.fitted.facts.genres, model.fitted.scale.like_threshold
    later = liked_mix(test, genres, threshold)
    mixes = {
        "profile": np.array([fitted.audience.state(user).profile[: genres.shape[1]] for user in users]),
        "everyones_mix": everyones_mix(fitted.audience.fitted, genres, threshold),
    }
    for name, row in (("list", own_row(model)), ("automaton_off_list", OFF_ROW)):
        owners = np.repeat(np.arange(len(users)), list(map(len, lists.shown[row])))
        mixes[name] = genre_mix(genres, np.concatenate(lists.shown[row]), owners, len(users))
    if not (has_likes := later.any(axis=1)).any():
        return {}
    return {f"{name}_distance": distances(mix, later)[has_likes].mean() for name, mix in mixes.items()}

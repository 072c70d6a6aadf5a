"""Scoring a fitted model on held-out ratings, under the catalogue and the rated protocol."""

from collections import defaultdict
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel

from nextpick.core.progress import progress_bar
from nextpick.core.top_k import top_k
from nextpick.ratings.automaton.rounds import NO_ITEM, contenders, run_rounds
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import sample_users
from nextpick.ratings.evaluation.metrics import Curve
from nextpick.ratings.fitted import Scorer
from nextpick.ratings.model import LARC
from nextpick.ratings.query import Request, UserState
from nextpick.ratings.scoring.means import MeansPredictor
from nextpick.ratings.scoring.scorers import CollaborativeScorer, PublishedScorer
from nextpick.ratings.scoring.tuning import SweepCell, rate_pairs
from nextpick.ratings.scoring.validation import LONGEST_LIST, rating_errors, validation_split

OFF_ROW, LIST_ORDER_ROW, RANDOM_ROW = "Automaton off", "Catalogue order", "Random"
SWEEP_USERS, SWEEP_REPEATS = 1000, 3

Protocol = Literal["catalogue", "rated"]


class Evaluation(BaseModel):
    """For the metrics that are means, `units` holds each user's sum and count. RMSE's sums are of squares."""

    metrics: dict[str, int | float]
    curves: list[Curve]
    units: dict[str, list[list[float]]]


def own_row(model: LARC) -> str:
    """The name of the model's curves. Those beside it include Popularity, which can also be the model."""
    return f"{model.baseline} (this model)" if model.baseline else "LARC"


def evaluate(model: LARC, test: RatingLog) -> Evaluation:
    """`test` holds the ratings that follow those fitted. The model is left as it was."""
    fitted, scale = model.fitted, model.fitted.scale
    users = sample_users(test.counts > 0, model.settings.evaluation_users, model.seed)
    sample = test.only(users)
    curves = list_curves(model, users, sample)

    offline, online = [], []
    for place, user in enumerate(users):
        state, (items, ratings) = fitted.audience.state(user), sample.of(place)
        offline.append(fitted.scorer.predict(state, items))
        online.append(fitted.scorer.predict_online(state, items, ratings))
    actual = sample.column(sample.ratings)
    metrics: dict[str, int | float] = {}
    units, owners = {}, np.repeat(np.arange(len(users)), sample.counts)
    for prefix, parts in (("", offline), ("online_", online)):
        predicted = np.concatenate(parts).clip(scale.low, scale.high)
        metrics[f"{prefix}rmse"], metrics[f"{prefix}mae"] = rating_errors(predicted, actual)
        for name, power in (("rmse", 2), ("mae", 1)):
            sums = np.bincount(owners, np.abs(predicted - actual) ** power)
            units[prefix + name] = np.c_[sums, sample.counts].tolist()

    for curve in curves:
        prefix = "rated_" if curve.protocol == "rated" else ""
        if curve.name == own_row(model):
            metrics[f"{prefix}precision_at_10_margin"] = curve.precision_margin[-1]
            metrics[f"{prefix}average_precision"] = float(np.mean(curve.precision))
            metrics[f"{prefix}average_recall"] = float(np.mean(curve.recall))
        else:
            prefix = f"{curve.name.lower().replace(' ', '_')}_{prefix}"
        metrics[f"{prefix}precision_at_10"] = curve.precision[-1]
        metrics[f"{prefix}recall_at_10"] = curve.recall[-1]
        units |= {f"{prefix}{measure}_at_10": values for measure, values in curve.units.items()}
    if not model.baseline:
        metrics |= {"a": fitted.audience.automaton.a, "b": fitted.audience.automaton.b}
    metrics |= {
        "users": test.n_users,
        "items": len(fitted.catalogue),
        "train_ratings": len(fitted.audience.fitted),
        "test_ratings": len(test),
        "test_users": int((test.counts > 0).sum()),
        "evaluated_users": len(users),
    }
    return Evaluation(metrics=metrics, curves=curves, units=units)


def list_curves(model: LARC, users: np.ndarray, test: RatingLog) -> list[Curve]:
    """Precision and recall of the model and of plain orders. `test` holds the next ratings of `users`."""
    fitted, n_items = model.fitted, len(model.items)
    popularity = fitted.audience.fitted.item_totals(n_items, 0.0)[0]
    rng = np.random.default_rng(model.seed)
    hits: dict[tuple[Protocol, str], list[np.ndarray]] = defaultdict(list)
    sizes: dict[Protocol, list[int]] = defaultdict(list)
    likes = []
    with progress_bar("Evaluating", len(users), "users") as bar:
        for place, user in enumerate(users):
            state, feedback = fitted.audience.state(user), _feedback(n_items, *test.of(place))
            liked = feedback >= fitted.scale.like_threshold
            likes.append(liked.sum())
            unseen = np.ones(n_items, bool)
            unseen[state.items] = False
            protocols: dict[Protocol, np.ndarray] = {"catalogue": unseen, "rated": ~np.isnan(feedback)}
            for protocol, allowed in protocols.items():
                chances = rng.random((model.settings.repeats, LONGEST_LIST, 2))
                own, variants = _model_lists(fitted.scorer, protocol, state, allowed, feedback, chances)
                lists = {own_row(model): own, **variants}
                lists["Popularity"] = top_k(popularity, LONGEST_LIST, allowed)
                for name, items in lists.items():
                    hits[protocol, name].append(_padded(liked[items] & (items != NO_ITEM)))
                size = int(allowed.sum())
                sizes[protocol].append(size)
                # A random order's expected hits are known exactly.
                hits[protocol, RANDOM_ROW].append(_padded(np.full(min(size, LONGEST_LIST), likes[-1] / size)))
            bar.update()
    return [Curve.of(*row, np.array(hits[row]), np.array(sizes[row[0]]), np.array(likes)) for row in hits]


def _model_lists(
    scorer: Scorer,
    protocol: Protocol,
    state: UserState,
    allowed: np.ndarray,
    feedback: np.ndarray,
    chances: np.ndarray,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The model's list, and its variants by name.

    Only the paper's loop takes feedback within a list. Every other catalogue list is `recommend`'s.
    """
    request = Request(LONGEST_LIST, allowed)
    if isinstance(scorer, PublishedScorer):
        ranked = contenders(scorer.automaton, *scorer.candidates(state, request), LONGEST_LIST)
        plain = ranked[:LONGEST_LIST]
        if not scorer.steered:
            return plain, {OFF_ROW: plain}
        places = run_rounds(scorer.automaton, state.profile, ranked, feedback[ranked], chances)
        return np.where(places == NO_ITEM, NO_ITEM, ranked[places]), {OFF_ROW: plain}
    recommended = scorer.rank(state, request)[0]
    if protocol == "catalogue":
        if isinstance(scorer, CollaborativeScorer):
            return recommended, {OFF_ROW: replace(scorer, steering=0.0).rank(state, request)[0]}
        return recommended, {}
    # Every candidate is sure to be rated, so only the predicted rating matters, as in the paper's step 4.
    candidates = np.flatnonzero(allowed).astype(np.int32)
    by_prediction = candidates[top_k(scorer.predict(state, candidates), LONGEST_LIST)]
    return by_prediction, {LIST_ORDER_ROW: recommended}


def _feedback(n_items: int, items: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    feedback = np.full(n_items, np.nan)
    feedback[items] = ratings
    return feedback


def _padded(hits: np.ndarray) -> np.ndarray:
    rows = np.atleast_2d(hits)
    padded = np.zeros((len(rows), LONGEST_LIST), np.float32)
    padded[:, : rows.shape[1]] = rows
    return padded


def sweep_rates(model: LARC) -> list[SweepCell]:
    """How each a and b does on validation ratings.

    The default recipe measured this while it was fitted. The paper's is scored by rated Precision@10.
    """
    fitted = model.fitted
    if not isinstance(fitted.scorer, PublishedScorer):
        return fitted.sweep
    earlier, later, users = validation_split(fitted.audience.fitted, SWEEP_USERS, model.seed)
    if not len(users) or not fitted.facts.genre_names:
        return []
    automaton, means = fitted.audience.automaton, MeansPredictor.fit(earlier, fitted.facts.genres)
    cases = []
    for user in users:
        history, (items, ratings) = earlier.of(user), later.of(user)
        ranked = contenders(automaton, items, means.predict(*history, items, history), LONGEST_LIST)
        cases.append((ranked, _feedback(len(fitted.catalogue), items, ratings)[ranked]))
    # Every pair meets the same draws, so that differences between pairs are not noise.
    chances = np.random.default_rng(model.seed).random((len(users), SWEEP_REPEATS, LONGEST_LIST, 2))
    sweep = []
    for a, b in rate_pairs():
        trial, total = automaton._replace(a=a, b=b), 0.0
        profiles = trial.trained(earlier.only(users))
        for profile, (ranked, feedback), draws in zip(profiles, cases, chances, strict=True):
            liked = feedback[run_rounds(trial, profile, ranked, feedback, draws[:, : len(ranked)].copy())]
            total += np.count_nonzero(liked >= trial.like_threshold) / liked.size
        sweep.append(SweepCell(a, b, float(total) / len(users)))
    return sweep

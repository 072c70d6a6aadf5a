"""Whether a newly fitted model of ratings may replace the current one."""

from contextlib import suppress
from copy import copy as shallow_copy

import numpy as np
import pandas as pd

from nextpick.core import gate
from nextpick.core.errors import NextpickError
from nextpick.core.gate import Leads, Scores, Sequences, Verdict
from nextpick.core.intervals import estimate
from nextpick.core.vocabulary import UNKNOWN
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.data.preparation import RatingData, sample_users
from nextpick.ratings.evaluation.examples import ratings_table
from nextpick.ratings.model import LARC

_LISTS, _RATINGS = "Precision@10", "explained variance of ratings"
_RULES = {_LISTS: "the most rated items", _RATINGS: "the mean rating"}
_TOLERANCE = 0.25  # wide, as the current model has learned all its ratings and the tested one only most
_K, _TESTED_USERS, _COMPARED_USERS = 10, 1_000, 5_000


def judge(
    new: LARC, current: LARC | None, its_leads: Leads, evaluated: LARC, train: RatingData, test: RatingLog
) -> Verdict:
    """`evaluated` has the new model's settings, and has learned only `train`."""
    users, split = sample_users(test.counts > 0, _TESTED_USERS, seed=0), evaluated.settings.split
    held_out = ratings_table(train, test, users)
    leads = _leads(evaluated, train, held_out, split)
    if verdict := gate.verdict_by_origin(new.identity, current.identity if current else None, leads):
        return verdict
    assert current is not None
    data, known, is_learned = _histories(new), _histories(current), _is_learned(current, held_out)
    fresh = held_out[~is_learned & (current.items.encode(held_out["item"]) != UNKNOWN)]
    history = pd.concat([ratings_table(train, train.log, users), held_out[is_learned]], ignore_index=True)
    objection = (
        gate.lacks_the_current_items(data, known, "ratings")
        or gate.is_too_small_to_judge(data, known, len(users), "ratings")
        or _has_other_favourites(data, known)
        or _worse_on_fresh_ratings(evaluated, current, train, history, fresh)
    )
    if not objection:
        if not any(name.startswith(split) for name in its_leads) and current.settings != evaluated.settings:
            # With no record of the current model, its settings are tried on the same split.
            twin = LARC(current.recipe, current.seed, **current.settings.model_dump())
            its_leads = {}
            with suppress(NextpickError):  # they may not suit this data
                its_leads = _leads(twin.fit_cleaned(train), train, held_out, split)
        objection = _smaller_lead(leads, its_leads, fresh["user"].nunique())
    return Verdict(objection, leads)


def _leads(model: LARC, train: RatingData, held_out: pd.DataFrame, split: str) -> Leads:
    """Named by the split too, as leads under the two splits differ too much to compare."""
    return {f"{split}: {measure}": own.lead for measure, own in _scores(model, train, held_out).items()}


def _smaller_lead(new: Leads, current: Leads, fresh_users: int) -> str | None:
    for name, lead in new.items():
        if name in current and gate.lead_falls_short(lead, current[name], _TOLERANCE, fresh_users):
            measure = name.partition(": ")[2]
            return (
                f"its lead over {_RULES[measure]} is {100 * lead.mean:.1f} points of {measure}, "
                f"and the current model's is {100 * current[name].mean:.1f}"
            )
    return None


def _worse_on_fresh_ratings(
    evaluated: LARC, current: LARC, train: RatingData, history: pd.DataFrame, fresh: pd.DataFrame
) -> str | None:
    if fresh.empty:
        return None
    history = history[history["user"].isin(fresh["user"])]
    ours, theirs = (_scores(_informed(model, history), train, fresh) for model in (evaluated, current))
    for measure, own in ours.items():
        if measure in theirs and own.falls_short_of(theirs[measure], _TOLERANCE):
            return (
                f"its {measure} is {own.model.mean():.1%} against the current model's "
                f"{theirs[measure].model.mean():.1%}, on {len(fresh):,} ratings that neither has learned"
            )
    return None


def _informed(model: LARC, history: pd.DataFrame) -> LARC:
    """A copy that has observed what it lacked of `history`, so that both models know the users alike."""
    lacking = history[~_is_learned(model, history) & (model.items.encode(history["item"]) != UNKNOWN)]
    copy = shallow_copy(model)
    copy.fitted = model.fitted.without_users([])  # its own audience, and all else shared
    copy.replay(lacking["user"], lacking["item"], lacking["rating"].clip(*copy.rating_scale))
    return copy


def _scores(model: LARC, train: RatingData, held_out: pd.DataFrame) -> dict[str, Scores]:
    """A list's hit is any held-out item, so that models with other ideas of a liked one are scored alike."""
    units, users = pd.factorize(held_out["user"])
    counts = np.bincount(train.log.column(train.log.items))
    popular = pd.Index(train.catalogue.ids.decode(np.argsort(-counts, kind="stable")))
    lists = model.recommend(users, _K, exclude_seen=True).groupby("user")["item"].agg(set)
    hits = []
    for user, wanted in held_out.groupby("user", sort=False)["item"].agg(set).items():
        seen = model.ratings(user)
        by_rule = [item for item in popular[: _K + len(seen)].tolist() if item not in seen][:_K]
        hits.append([len(wanted.intersection(listed)) / _K for listed in (lists.get(user, ()), by_rule)])
    by_model, by_popularity = np.array(hits).T
    scores = {_LISTS: Scores(by_model, by_popularity, np.arange(len(users)))}

    actual = held_out["rating"].to_numpy(float)
    if model.predicts_ratings and actual.var():
        guesses = model.predict(held_out["user"], held_out["item"]), actual.mean()
        explained = [1 - (guess - actual) ** 2 / actual.var() for guess in guesses]
        scores[_RATINGS] = Scores(explained[0], explained[1], units)
    return scores


def _is_learned(model: LARC, ratings: pd.DataFrame) -> np.ndarray:
    rated = {user: model.ratings(user) for user in ratings["user"].unique()}
    return np.array(
        [item in rated[user] for user, item in zip(ratings["user"], ratings["item"], strict=True)], bool
    )


def _has_other_favourites(new: Sequences, current: Sequences) -> str | None:
    """Scrambled ids are all known, but the much rated items are no longer much rated."""
    is_even = current.units % 2 == 0
    counts = pd.Series(np.bincount(current.items[is_even], minlength=len(current.ids)))
    standing = counts[np.unique(current.items)].rank(pct=True)  # from 0 to 1, by half of the users
    standing -= standing.mean()
    known = new.coded_as(current)
    usual, found = (
        estimate(standing.loc[items].to_numpy(), items)
        for items in (current.items[~is_even], known[known != UNKNOWN])
    )
    if not (usual.is_clearly_above(0) and usual.less(found).is_clearly_above(0.6 * usual.mean)):
        return None
    return gate.little_in_common("other items are the most rated, as if the ids had changed their meaning")


def _histories(model: LARC) -> Sequences:
    log = model.fitted.audience.fitted
    log = log.only(sample_users(log.counts > 0, _COMPARED_USERS, seed=0))
    return Sequences(model.items, log.column(log.items), np.repeat(np.arange(log.n_users), log.counts))

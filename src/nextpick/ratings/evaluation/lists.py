"""The lists that are scored: the model's and plain orders, under the catalogue and the rated protocol."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpick.core.progress import progress_bar
from nextpick.core.top_k import top_k
from nextpick.ratings.automaton.rounds import NO_ITEM, contenders, run_rounds
from nextpick.ratings.automaton.steering import Steering
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.evaluation.metrics import Curve, Protocol
from nextpick.ratings.fitted import Scorer
from nextpick.ratings.model import LARC
from nextpick.ratings.query import Request, UserState
from nextpick.ratings.scoring.collaborative import CollaborativeScorer
from nextpick.ratings.scoring.published import PublishedScorer
from nextpick.ratings.scoring.trends import Trends
from nextpick.ratings.scoring.validation import LONGEST_LIST

OFF_ROW, LIST_ORDER_ROW, RANDOM_ROW = "Automaton off", "Catalogue order", "Random"
POPULAR_ROW, RECENT_ROW = "Popularity", "Recent popularity"
PROTOCOLS: tuple[Protocol, ...] = ("catalogue", "rated")


class ScoredLists(NamedTuple):
    curves: list[Curve]
    shown: dict[str, list[np.ndarray]]  # for each catalogue row, the items that each user was offered


def own_row(model: LARC) -> str:
    """The name of the model's curves. Those beside it include Popularity, which can also be the model."""
    return f"{model.baseline} (this model)" if model.baseline else "LARC"


def score_lists(
    model: LARC, users: np.ndarray, test: RatingLog, protocols: tuple[Protocol, ...] = PROTOCOLS
) -> ScoredLists:
    """Precision and recall of the model and of plain orders. `test` holds the next ratings of `users`."""
    fitted, n_items, threshold = model.fitted, len(model.items), model.fitted.scale.like_threshold
    trained = fitted.audience.fitted
    rules = {POPULAR_ROW: trained.item_totals(n_items, threshold)[0]}
    if trained.times is not None:
        rules[RECENT_ROW] = Trends.fit(trained, n_items, threshold).for_newcomers
    rng = np.random.default_rng(model.seed)
    hits: dict[tuple[Protocol, str], list[np.ndarray]] = defaultdict(list)
    sizes: dict[Protocol, list[int]] = defaultdict(list)
    shown: dict[str, list[np.ndarray]] = defaultdict(list)
    likes = []
    with progress_bar("Evaluating", len(users), "users") as bar:
        for place, user in enumerate(users):
            state, feedback = fitted.audience.state(user), feedback_of(n_items, *test.of(place))
            liked = feedback >= threshold
            likes.append(np.count_nonzero(liked))
            for protocol in protocols:
                allowed = ~np.isnan(feedback) if protocol == "rated" else Request(0).leaves(state, n_items)
                chances = rng.random((model.settings.repeats, LONGEST_LIST, 2))
                own, variants = _model_lists(fitted.scorer, protocol, state, allowed, feedback, chances)
                lists = {own_row(model): own, **variants}
                lists |= {name: top_k(scores, LONGEST_LIST, allowed) for name, scores in rules.items()}
                for name, items in lists.items():
                    hits[protocol, name].append(_padded(liked[items] & (items != NO_ITEM)))
                    if protocol == "catalogue":
                        first = np.atleast_2d(items)[0]
                        shown[name].append(first[first != NO_ITEM])
                size = int(np.count_nonzero(allowed))
                sizes[protocol].append(size)
                # A random order's expected hits are known exactly.
                hits[protocol, RANDOM_ROW].append(_padded(np.full(min(size, LONGEST_LIST), likes[-1] / size)))
            bar.update()
    curves = [Curve.of(*row, np.array(hits[row]), np.array(sizes[row[0]]), np.array(likes)) for row in hits]
    return ScoredLists(curves, shown)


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
            return recommended, {OFF_ROW: replace(scorer, steering=Steering()).rank(state, request)[0]}
        return recommended, {}
    # Every candidate is sure to be rated, so only the predicted rating matters, as in the paper's step 4.
    candidates = np.flatnonzero(allowed).astype(np.int32)
    by_prediction = candidates[top_k(scorer.predict(state, candidates), LONGEST_LIST)]
    return by_prediction, {LIST_ORDER_ROW: recommended}


def feedback_of(n_items: int, items: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    feedback = np.full(n_items, np.nan)
    feedback[items] = ratings
    return feedback


def _padded(hits: np.ndarray) -> np.ndarray:
    rows = np.atleast_2d(hits)
    padded = np.zeros((len(rows), LONGEST_LIST), np.float32)
    padded[:, : rows.shape[1]] = rows
    return padded

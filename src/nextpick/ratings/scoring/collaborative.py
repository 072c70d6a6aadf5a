"""The default recipe's ratings and lists: collaborative evidence, steered by the automaton."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextpick.core.top_k import top_k
from nextpick.core.vocabulary import UNKNOWN
from nextpick.ratings.automaton.learning import Automaton
from nextpick.ratings.automaton.steering import Steering, mixed
from nextpick.ratings.data.log import RatingLog
from nextpick.ratings.query import Listed, Ranker, Request, UserState
from nextpick.ratings.scoring.evidence import PREDICTION_WEIGHT, Evidence
from nextpick.ratings.scoring.reranker import Reranker

RETURN_WEIGHT = 0.9  # of the re-ranker for returning users, beside the other
MIX_ON_RETURN = 0.2  # their profile is older, so it has this part of its usual say


@dataclass(frozen=True)
class CollaborativeScorer(Ranker):
    """Where `on_return` is set, it ranks the users who have rated nothing since `fitted_until`."""

    evidence: Evidence
    reranker: Reranker
    on_return: Reranker | None
    fitted_until: int
    automaton: Automaton
    steering: Steering

    def with_items(self, automaton: Automaton) -> Self:
        return replace(self, evidence=self.evidence.grown(len(automaton.genres)), automaton=automaton)

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        return self.evidence.predictor.predict(user.items, user.ratings, targets)

    def predict_online(self, user: UserState, items: np.ndarray, ratings: np.ndarray) -> np.ndarray:
        """Each of the next ratings, predicted from the history and those before it."""
        expected = self.evidence.predictor.follow(np.r_[user.items, items], np.r_[user.ratings, ratings])[1]
        return expected[len(user.items) :]

    def rank(self, user: UserState, request: Request) -> Listed:
        return self.rank_all([user], request)[0]

    def rank_all(self, users: list[UserState], request: Request) -> list[Listed]:
        """Filters remove items from one fixed order: the shortlist, then the rest by a plain blend."""
        known = [user for user in users if len(user.items)]
        personal = iter(self._personal(known, request) if known else ())
        if len(known) == len(users):
            return list(personal)
        scores = self.evidence.trends.for_newcomers
        best = top_k(scores, request.k, request.allowed)
        return [next(personal) if len(user.items) else (best, scores[best]) for user in users]

    def similarity(self, item: int) -> np.ndarray:
        return self.evidence.neighbours.similarity(item)

    def _personal(self, users: list[UserState], request: Request) -> list[Listed]:
        log, profiles = _log_of(users), np.array([user.profile for user in users])
        items, features = self.evidence.shortlists(log, request.exclude_seen)
        scores, mix = self.reranker.score(features), np.full(len(users), self.steering.mix)
        if self.on_return and log.times is not None:
            is_back = log.times[log.ends - 1] <= self.fitted_until
            scores += RETURN_WEIGHT * is_back[:, None] * (self.on_return.score(features) - scores)
            mix[is_back] *= MIX_ON_RETURN
        scores += self.steering.boost(self.automaton, log, profiles, items)
        allowed = items != UNKNOWN if request.allowed is None else request.allowed[items]
        k = min(request.k, items.shape[1])
        lists, values = mixed(self.automaton.genres, profiles, items, scores, allowed, mix, k)
        ranked = []
        for row, filled in enumerate((lists != UNKNOWN).sum(axis=1).tolist()):
            listed = lists[row, :filled], values[row, :filled]
            if filled < request.k and items[row, -1] != UNKNOWN:
                rest = self._rest(
                    users[row], request._replace(k=request.k - filled), items[row], scores[row].min()
                )
                listed = np.r_[listed[0], rest[0]], np.r_[listed[1], rest[1]]
            ranked.append(listed)
        return ranked

    def _rest(self, user: UserState, request: Request, shortlist: np.ndarray, lowest: float) -> Listed:
        """The best allowed items beyond the shortlist, with scores below its `lowest`."""
        log, left = _log_of([user]), request.leaves(user, len(self.automaton.genres))
        left[shortlist] = False
        rest, affinity = np.flatnonzero(left).astype(np.int32), self.evidence.affinity(log)
        scores = np.log(affinity[rest] + 0.1 * affinity[shortlist].mean())
        scores += PREDICTION_WEIGHT * self.predict(user, rest) / self.evidence.scale.span
        scores += self.steering.boost(self.automaton, log, user.profile[None], rest[None])[0]
        best = top_k(scores, request.k)
        return rest[best], scores[best] + (lowest - 1 - scores.max(initial=-np.inf))


def _log_of(users: list[UserState]) -> RatingLog:
    items, ratings, times = zip(*((user.items, user.ratings, user.times) for user in users), strict=True)
    return RatingLog.packed(np.array(list(map(len, items))), *map(np.concatenate, (items, ratings, times)))

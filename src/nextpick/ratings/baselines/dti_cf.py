"""DTI-CF (Chen et al., 2019): collaborative filtering within clusters of a signed, time-weighted network.

Written from the summary in LARC's paper, which names the parts and gives no formula. Assumed:

- The two periods are the halves of each user's history, in order. The later half counts in full, and the
  earlier one fades exponentially.
- A link's sign and strength are the rating less the user's mean, times that weight. Users' similarity is the
  cosine of their links over all items, so a small overlap counts for little.
- The evolving network is Kuramoto's phase model, which the same group uses in related work: positive links
  pull the phases of a user and an item together, and negative ones push them apart. The circle is then cut
  into arcs with equally many users.
- A rating is the user's mean, plus the similarity-weighted deviations of similar users in their cluster.
  `damping` is added to the sum of the weights. Lists start with the items of the user's cluster.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar, Self

import numpy as np
from numba import njit
from scipy import sparse

from nextpick.ratings.baselines.base import Baseline, Choice, Grid, Training
from nextpick.ratings.data.log import LEFT_OUT
from nextpick.ratings.query import UserState

STEPS, COUPLING = 100, 0.5


@dataclass(frozen=True)
class DTICF(Baseline):
    bounds: np.ndarray  # item i owns entries bounds[i]:bounds[i + 1] of the next three
    raters: np.ndarray
    links: np.ndarray
    deviations: np.ndarray
    user_clusters: np.ndarray
    item_phases: np.ndarray
    cuts: np.ndarray
    forgetting: float
    damping: float

    grid: ClassVar[Grid] = {"forgetting": (0.5, 2), "clusters": (2, 4), "damping": (0.03, 0.1, 0.3)}
    most_ratings = 2_000_000  # every prediction reads the raters of the user's items

    @classmethod
    def trials(cls, training: Training, grid: Grid) -> Iterator[tuple[Choice, Self]]:
        (users, items, _), log = training.rows, training.log
        active, raters = np.unique(users, return_inverse=True)
        order, bounds = np.argsort(items, kind="stable"), np.r_[0, training.item_counts.cumsum()]
        for forgetting in grid["forgetting"]:
            deviations, links = np.hstack([signed_links(log.of(user)[1], forgetting) for user in active])
            network = sparse.csr_array((links, (raters, items)), (len(active), len(training.facts)))
            item_phases = settled_phases(network, np.random.default_rng(training.seed))
            user_phases = np.angle(network @ np.exp(1j * item_phases))
            entries = bounds, users[order].astype(np.uint32), links[order], deviations[order]
            for count, damping in product(grid["clusters"], grid["damping"]):
                cuts = np.quantile(user_phases, np.arange(1, count) / count) + 1e-9  # beside, not on, a user
                clusters = np.full(log.n_users, LEFT_OUT)
                clusters[active] = cuts.searchsorted(user_phases)
                model = cls(*entries, clusters, item_phases, cuts, forgetting, damping)
                yield {"forgetting": forgetting, "clusters": count, "damping": damping}, model

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        return self._within_cluster(user, targets)[1]

    def scores(self, user: UserState) -> np.ndarray:
        cluster, ratings = self._within_cluster(user, np.arange(len(self.item_phases), dtype=np.int32))
        return ratings - (self.cuts.searchsorted(self.item_phases) != cluster) * (np.ptp(ratings) + 1)

    def only(self, users: np.ndarray) -> Self:
        kept = users[self.raters]
        return replace(
            self,
            bounds=np.r_[0, kept.cumsum()][self.bounds],
            raters=(users.cumsum() - 1)[self.raters[kept]].astype(np.uint32),
            links=self.links[kept],
            deviations=self.deviations[kept],
            user_clusters=self.user_clusters[users],
        )

    def _within_cluster(self, user: UserState, targets: np.ndarray) -> tuple[np.intp, np.ndarray]:
        own = signed_links(user.ratings, self.forgetting)[1]
        cluster = self.cuts.searchsorted(np.angle(own @ np.exp(1j * self.item_phases[user.items])))
        cosines = _cosines(self.bounds, self.raters, self.links, user.items, own, len(self.user_clusters))
        weights = np.maximum(cosines, 0) * (self.user_clusters == cluster)
        shifts = _weighted(self.bounds, self.raters, self.deviations, targets, weights, float(self.damping))
        return cluster, user.ratings.mean(dtype=float) + shifts


def signed_links(ratings: np.ndarray, forgetting: float) -> np.ndarray:
    """Two rows for one user: each rating less their mean, and its link. The links have unit length."""
    deviations = ratings - ratings.mean(dtype=float)
    lateness = 2 * np.arange(1, len(ratings) + 1) / len(ratings)
    links = deviations * np.exp(forgetting * np.minimum(lateness - 1, 0))
    return np.array([deviations, links / (np.sqrt(links @ links) or 1)])


def settled_phases(network: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """The items' phases after each node has moved STEPS times by its links' mean of sin(other - own)."""
    both = sparse.block_array([[None, network], [network.T, None]], format="csr")
    rates = COUPLING / np.maximum(abs(both).sum(axis=1), 1e-12)
    phases = rng.uniform(-np.pi, np.pi, both.shape[0])
    for _ in range(STEPS):
        sines, cosines = np.sin(phases), np.cos(phases)
        phases += rates * (cosines * (both @ sines) - sines * (both @ cosines))
    return np.angle(np.exp(1j * phases[network.shape[0] :]))


@njit(cache=True)
def _cosines(
    bounds: np.ndarray, raters: np.ndarray, links: np.ndarray, items: np.ndarray, own: np.ndarray, n: int
) -> np.ndarray:
    cosines = np.zeros(n)
    for place, item in enumerate(items):
        for entry in range(np.uint64(bounds[item]), np.uint64(bounds[item + 1])):
            cosines[raters[entry]] += own[place] * links[entry]
    return cosines


@njit(cache=True)
def _weighted(
    bounds: np.ndarray,
    raters: np.ndarray,
    deviations: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    damping: float,
) -> np.ndarray:
    means = np.zeros(len(targets))
    for place, item in enumerate(targets):
        total, weight = 0.0, damping
        for entry in range(np.uint64(bounds[item]), np.uint64(bounds[item + 1])):
            total += weights[raters[entry]] * deviations[entry]
            weight += weights[raters[entry]]
        means[place] = total / weight
    return means

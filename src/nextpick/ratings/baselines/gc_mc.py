"""GC-MC (van den Berg, Kipf and Welling, 2017): a graph auto-encoder over the links between users and items.

    hidden(n) = relu(for each rating level r, side by side: sum of W_r[m] over n's r-neighbours m / degree(n))
    z(n) = hidden(n) D,    p(r | u, i) = softmax_r(sum over b of mixture[b, r] z(u) Q_b z(i))

The prediction is the expected rating. Settings are those of the authors' code for MovieLens 100K without side
features, on all data: stacked levels, left normalisation, full batches, and averaged weights. Validation
picks the epochs. Assumed: over 10 distinct ratings are rounded to 10 levels.

Gradients are written out because autograd would keep a vector for every rating.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numba import njit
from scipy import sparse

from nextpick.core.adam import EPSILON, AdamStep, adam_update
from nextpick.ratings.baselines.base import Baseline, Choice, Grid, Training
from nextpick.ratings.data.log import LEFT_OUT
from nextpick.ratings.query import UserState

HIDDEN, EMBEDDING, BASES, MOST_LEVELS = 500, 75, 2, 10
LEARNING_RATE, AVERAGING = 0.01, 0.995
KEPT = 77 / 256  # dropout of 0.7, as near as one random byte allows


class Weights(NamedTuple):
    messages: np.ndarray  # W: (nodes * levels, HIDDEN // levels)
    dense: np.ndarray  # D
    bases: np.ndarray  # the Q_b, side by side
    mixture: np.ndarray


class Graph(NamedTuple):
    """Nodes are the users, then the items. `senders` has a row and a column for each node and level."""

    users: np.ndarray
    items: np.ndarray
    levels: np.ndarray
    senders: sparse.csr_array

    @classmethod
    def of(cls, users: np.ndarray, items: np.ndarray, levels: np.ndarray, n_levels: int) -> Self:
        sources, targets, both = np.r_[users, items], np.r_[items, users], np.tile(levels, 2)
        degrees = np.bincount(targets).astype(np.float32)
        ends = sources * n_levels + both, targets * n_levels + both
        senders = sparse.csr_array((1 / degrees[targets], ends), (len(degrees) * n_levels,) * 2)
        return cls(users, items, levels, senders)


@dataclass(frozen=True)
class GCMC(Baseline):
    places: np.ndarray
    values: np.ndarray  # the rating of each level
    messages: np.ndarray  # (items, levels, HIDDEN // levels)
    embeddings: np.ndarray  # of the items
    dense: np.ndarray
    bases: np.ndarray
    mixture: np.ndarray

    grid: ClassVar[Grid] = {"epochs": (25, 50, 100, 150, *range(200, 2001, 100))}
    patience = 5  # the validation error rests for hundreds of epochs, then falls again
    most_ratings, most_users = 1_000_000, 20_000
    most_items: ClassVar[int] = 20_000

    @classmethod
    def trials(cls, training: Training, grid: Grid) -> Iterator[tuple[Choice, Self]]:
        places, rng = training.places(cls.most_items), np.random.default_rng(training.seed)
        users, items, ratings = (column[places[training.rows[1]] != LEFT_OUT] for column in training.rows)
        values = np.unique(ratings).astype(float)
        if len(values) > MOST_LEVELS:
            values = np.linspace(values[0], values[-1], MOST_LEVELS)
        users = np.unique(users, return_inverse=True)[1]
        first_item, n_nodes = users.max() + 1, users.max() + places.max() + 2
        graph = Graph.of(users, first_item + places[items], _levels(ratings, values), len(values))
        weights = initial_weights(n_nodes, len(values), rng)
        states = [np.zeros((3, part.size), np.float32) for part in weights]
        for epoch in range(1, max(grid["epochs"]) + 1):
            kept_nodes, kept_units = _kept(rng, n_nodes), _kept(rng, n_nodes * len(weights.dense))
            slopes = gradients(weights, graph, kept_nodes, kept_units.reshape(n_nodes, -1))
            # The authors' TensorFlow does not correct epsilon for bias.
            numbers = AdamStep.at(epoch, LEARNING_RATE)._replace(epsilon=np.float32(EPSILON))
            for part, slope, state in zip(weights, slopes, states, strict=True):
                adam_update(part.reshape(-1), slope.reshape(-1), state[0], state[1], numbers)
                _average(part.reshape(-1), state[2], epoch)
            if epoch in grid["epochs"]:
                mean = Weights(*(s[2].reshape(w.shape).copy() for w, s in zip(weights, states, strict=True)))
                embeddings = np.maximum(graph.senders.T @ mean.messages, 0).reshape(n_nodes, -1) @ mean.dense
                messages = mean.messages.reshape(n_nodes, len(values), -1)[first_item:]
                yield {"epochs": epoch}, cls(places, values, messages, embeddings[first_item:], *mean[1:])

    def predict(self, user: UserState, targets: np.ndarray) -> np.ndarray:
        known = self.places[user.items] != LEFT_OUT
        if not known.any():
            return super().predict(user, targets)
        levels = _levels(user.ratings[known], self.values)
        shares = (levels == np.arange(len(self.values))[:, None]) / np.float32(len(levels))
        hidden = np.maximum(shares @ self.messages[self.places[user.items[known]], levels], 0).ravel()
        by_level = self.mixture.T @ (hidden @ self.dense @ self.bases).reshape(BASES, -1)
        logits = by_level @ self.embeddings[self.places[targets]].T
        odds = np.exp(logits - logits.max(axis=0))
        return np.where(self.places[targets] == LEFT_OUT, np.nan, self.values @ odds / odds.sum(axis=0))


def initial_weights(n_nodes: int, n_levels: int, rng: np.random.Generator) -> Weights:
    def glorot(*shape: int) -> np.ndarray:
        return (rng.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))).astype(np.float32)

    width = HIDDEN // n_levels * n_levels
    bases = np.hstack(list(np.linalg.qr(rng.normal(size=(BASES, EMBEDDING, EMBEDDING)))[0]), dtype=np.float32)
    messages = glorot(n_nodes, width).reshape(n_nodes * n_levels, -1)
    return Weights(messages, glorot(width, EMBEDDING), bases, glorot(BASES, n_levels))


def gradients(weights: Weights, graph: Graph, kept_nodes: np.ndarray, kept_units: np.ndarray) -> Weights:
    """Of the mean cross-entropy of all ratings, with the given dropout of senders and of hidden units."""
    rows = np.flatnonzero(np.repeat(kept_nodes, weights.mixture.shape[1]))
    senders, dense = graph.senders[rows], weights.dense / KEPT**2
    hidden = (senders.T @ weights.messages[rows]).reshape(kept_units.shape)
    gates = (hidden > 0) & kept_units
    hidden *= gates
    embeddings = hidden @ dense
    users = slice(graph.users.max() + 1)
    sides = embeddings[users] @ weights.bases

    d_sides, d_embeddings, d_mixture = map(np.zeros_like, (sides, embeddings, weights.mixture))
    _decode(sides, embeddings, weights.mixture, *graph[:3], d_sides, d_embeddings, d_mixture)
    d_embeddings[users] = d_sides @ weights.bases.T
    d_hidden = d_embeddings @ dense.T
    d_hidden *= gates
    d_messages = np.zeros_like(weights.messages)
    d_messages[rows] = senders @ d_hidden.reshape(d_messages.shape)
    return Weights(d_messages, hidden.T @ d_embeddings / KEPT**2, embeddings[users].T @ d_sides, d_mixture)


def _levels(ratings: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted((values[1:] + values[:-1]) / 2, ratings)


def _kept(rng: np.random.Generator, size: int) -> np.ndarray:
    return np.frombuffer(rng.bytes(size), np.uint8) < round(256 * KEPT)


@njit(cache=True, fastmath=True)
def _decode(
    sides: np.ndarray,
    embeddings: np.ndarray,
    mixture: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    levels: np.ndarray,
    d_sides: np.ndarray,
    d_embeddings: np.ndarray,
    d_mixture: np.ndarray,
) -> None:
    """Add each rating's part of the gradients to the last three arrays."""
    n_levels, share = mixture.shape[1], np.float32(1 / len(users))
    forms, odds = np.zeros(BASES, np.float32), np.zeros(n_levels, np.float32)
    for row in range(len(users)):
        user, item = users[row], items[row]
        odds[:] = 0
        for basis in range(BASES):
            form = np.float32(0)
            for axis in range(EMBEDDING):
                form += sides[user, basis * EMBEDDING + axis] * embeddings[item, axis]
            forms[basis] = form
            for level in range(n_levels):
                odds[level] += form * mixture[basis, level]
        top, total = odds[0], np.float32(0)
        for level in range(n_levels):
            top = max(top, odds[level])
        for level in range(n_levels):
            odds[level] = np.exp(odds[level] - top)
            total += odds[level]
        odds[levels[row]] -= total
        for basis in range(BASES):
            d_form = np.float32(0)
            for level in range(n_levels):
                d_logit = odds[level] * share / total
                d_form += d_logit * mixture[basis, level]
                d_mixture[basis, level] += d_logit * forms[basis]
            for axis in range(EMBEDDING):
                d_sides[user, basis * EMBEDDING + axis] += d_form * embeddings[item, axis]
            for axis in range(EMBEDDING):
                d_embeddings[item, axis] += d_form * sides[user, basis * EMBEDDING + axis]


@njit(cache=True, fastmath=True)
def _average(values: np.ndarray, mean: np.ndarray, step: int) -> None:
    """Move the running mean of the weights."""
    renewal = np.float32(1 - min(AVERAGING, (step - 1) / (step + 8)))
    for n in range(len(values)):
        mean[n] += renewal * (values[n] - mean[n])

"""Learning item biases and factors by variational Bayes, with priors from what else is known of an item."""

from collections.abc import Callable

import numpy as np
from numba import njit
from scipy import sparse

from nextpick.core.progress import progress_bar
from nextpick.ratings.data.facts import ItemFacts
from nextpick.ratings.data.log import LEFT_OUT, RatingLog, places_of_most_rated
from nextpick.ratings.data.preparation import sample_users

# Variances are of ratings standardised to mean 0 and variance 1, so they hold on any scale.
WIDTH = 16  # the bias, then the factors
SWEEPS = 8
FULL_SWEEPS, WARM_UP_RATINGS = 2, 10_000_000  # on a larger log, the earlier sweeps see a sample of users
NOISE = 0.6
USER_BIAS_SPREAD = 0.4
ITEM_VARIANCES = np.r_[0.06, np.full(WIDTH - 1, 0.0025)]
AUDIENCE_AXES = 12
AUDIENCE_USERS = 20_000
MOST_ITEMS = 300_000  # each takes 2 kB while it is fitted
_ITEMS_AT_ONCE = 50_000


def fit_factors(
    log: RatingLog, facts: ItemFacts, counts: np.ndarray, mean: float, spread: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each item's bias and factors, (items, WIDTH), and their total posterior variance.

    An item's prior mean is a regression on its traits. That is all that an unrated item gets, or one that
    is not among the MOST_ITEMS most rated.
    """
    rng, places = np.random.default_rng(seed), places_of_most_rated(counts, MOST_ITEMS)
    fitted, others = np.flatnonzero(places != LEFT_OUT), np.flatnonzero(places == LEFT_OUT)
    traits_of = _traits(log, facts, counts, rng)
    traits = traits_of(fitted)
    weighted = traits.T * (counts / (counts + 20))[fitted].astype(np.float32)
    ridge = np.linalg.inv(weighted @ traits + 5 * np.eye(traits.shape[1])).astype(np.float32)

    # Only the audience and popularity columns seed the factors, so the order of the genres plays no part.
    vectors = traits[:, : AUDIENCE_AXES + 3] @ rng.normal(0, 0.03, (AUDIENCE_AXES + 3, WIDTH)).astype(
        np.float32
    )
    vectors[:, 0] = 0
    prior, stiffness = np.zeros_like(vectors), (NOISE / ITEM_VARIANCES).astype(np.float32)
    inverses = np.zeros((len(fitted), WIDTH, WIDTH), np.float32)
    sample = log.only(
        sample_users(log.counts > 0, int((log.counts > 0).sum()) * WARM_UP_RATINGS // len(log), seed)
    )
    with progress_bar("Fitting factors", SWEEPS, "sweeps") as bar:
        for part in [sample] * (SWEEPS - FULL_SWEEPS) + [log] * FULL_SWEEPS:
            rows = part.starts, part.ends, log.items, log.ratings
            moments = _item_equations(*rows, places, mean, spread, vectors, stiffness, inverses)
            for _ in range(2):
                vectors = (inverses @ (moments + prior * stiffness)[:, :, None])[:, :, 0]
                coefficients = ridge @ (weighted @ vectors)
                prior = traits @ coefficients
            bar.update()

    everyone, doubt = np.empty((len(counts), WIDTH), np.float32), np.full(len(counts), ITEM_VARIANCES.sum())
    everyone[fitted], doubt[fitted] = vectors, NOISE * np.einsum("naa->n", inverses)
    for items in np.array_split(others, len(others) // _ITEMS_AT_ONCE + 1):
        everyone[items] = traits_of(items) @ coefficients
    return everyone, doubt


def _traits(
    log: RatingLog, facts: ItemFacts, counts: np.ndarray, rng: np.random.Generator
) -> Callable[[np.ndarray], np.ndarray]:
    """For any items: 1, their audience, popularity and age (standardised over the ratings), and genres."""
    measures = np.c_[_audience(log, len(counts), rng), np.log1p(counts), facts.log_ages]
    measures -= np.average(measures, axis=0, weights=counts)
    measures /= np.sqrt(np.average(measures**2, axis=0, weights=counts)) + 1e-3
    usual = (np.einsum("n,ng->g", counts, facts.genres) / counts.sum()).astype(np.float32)
    return lambda items: np.hstack(
        [np.ones((len(items), 1)), measures[items], facts.genres[items] - usual], dtype=np.float32
    )


def _audience(log: RatingLog, n_items: int, rng: np.random.Generator) -> np.ndarray:
    """Who rates an item, whatever the rating: leading singular vectors, by subspace iteration."""
    log = log.only(sample_users(log.counts > 0, AUDIENCE_USERS, int(rng.integers(2**31))))
    items = log.column(log.items)
    damping = 1 / np.sqrt(np.bincount(items, minlength=n_items) + 5)
    weights = np.repeat(log.counts**-0.5, log.counts) * damping[items]
    rated = sparse.csr_array((weights, items, np.r_[0, np.cumsum(log.counts)]), (log.n_users, n_items))
    basis = rng.normal(size=(log.n_users, 2 * AUDIENCE_AXES))
    for _ in range(4):
        basis = np.linalg.qr(rated @ (rated.T @ basis))[0]
    projected = rated.T @ basis
    rotation = np.linalg.eigh(projected.T @ projected)[1][:, ::-1]
    axes = projected @ rotation[:, 1 : AUDIENCE_AXES + 1]  # the first axis is popularity alone
    axes *= np.sign((axes**3).sum(axis=0)) * damping[:, None]
    return np.pad(axes, ((0, 0), (0, AUDIENCE_AXES - axes.shape[1])))


@njit(cache=True, fastmath=True)
def _item_equations(
    starts: np.ndarray,
    ends: np.ndarray,
    items: np.ndarray,
    ratings: np.ndarray,
    places: np.ndarray,
    mean: float,
    spread: float,
    vectors: np.ndarray,
    stiffness: np.ndarray,
    inverses: np.ndarray,
) -> np.ndarray:
    """Solve each user in turn, and add their posterior to the normal equations of the items that they rated.

    The equations' right sides are returned, and their inverted left sides replace `inverses`.
    Slot 0 is the user's bias while the user is solved, and the item's bias in the result.
    """
    loadings = vectors.copy()
    squares = np.empty((len(vectors), WIDTH * WIDTH), np.float32)
    for item in range(len(vectors)):
        loadings[item, 0] = USER_BIAS_SPREAD
        _second_moment(loadings[item], inverses[item], squares[item])

    gram, moments = inverses.reshape(squares.shape), np.zeros_like(vectors)
    gram[:] = 0
    precision, square = np.empty(WIDTH * WIDTH, np.float32), np.empty(WIDTH * WIDTH, np.float32)
    for user in range(len(starts)):
        precision[:], evidence = 0, np.zeros(WIDTH, np.float32)
        for row in range(starts[user], ends[user]):
            item = places[items[row]]
            if item != LEFT_OUT:
                residual = np.float32((ratings[row] - mean) / spread - vectors[item, 0])
                for i in range(WIDTH):
                    evidence[i] += residual * loadings[item, i]
                for i in range(WIDTH * WIDTH):
                    precision[i] += squares[item, i]
        for i in range(WIDTH):
            precision[i * WIDTH + i] += NOISE
        _invert(precision)
        inverse = precision.reshape(WIDTH, WIDTH)
        taste = inverse @ evidence
        user_bias, taste[0] = taste[0] * USER_BIAS_SPREAD, 1
        _second_moment(taste, inverse, square)

        for row in range(starts[user], ends[user]):
            item = places[items[row]]
            if item != LEFT_OUT:
                residual = np.float32((ratings[row] - mean) / spread - user_bias)
                for i in range(WIDTH):
                    moments[item, i] += residual * taste[i]
                for i in range(WIDTH * WIDTH):
                    gram[item, i] += square[i]
    for item in range(len(vectors)):
        for i in range(WIDTH):
            gram[item, i * WIDTH + i] += stiffness[i]
        _invert(gram[item])
    return moments


@njit(cache=True, fastmath=True)
def _second_moment(vector: np.ndarray, inverse: np.ndarray, square: np.ndarray) -> None:
    """Fill the flat `square`. Slot 0 is a constant, so it carries no doubt."""
    for i in range(WIDTH):
        for j in range(WIDTH):
            square[i * WIDTH + j] = vector[i] * vector[j] + np.float32(NOISE * (i * j > 0)) * inverse[i, j]


@njit(cache=True, fastmath=True)
def _invert(matrix: np.ndarray) -> None:
    """A flat positive definite matrix, in place, by Gauss-Jordan. At this size, LAPACK's calls cost more."""
    pivots = np.empty(WIDTH, np.float32)
    for k in range(WIDTH):
        scale, matrix[k * WIDTH + k] = np.float32(1) / matrix[k * WIDTH + k], 1
        for j in range(WIDTH):
            pivots[j] = matrix[k * WIDTH + j] * scale
        for i in range(WIDTH):
            factor, matrix[i * WIDTH + k] = matrix[i * WIDTH + k], 0
            for j in range(WIDTH):
                matrix[i * WIDTH + j] -= factor * pivots[j]
        for j in range(WIDTH):
            matrix[k * WIDTH + j] = pivots[j]

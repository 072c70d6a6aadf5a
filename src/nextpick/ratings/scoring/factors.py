"""Learning item biases and factors by variational Bayes, with priors from what else is known of an item."""

import numpy as np
from numba import njit
from scipy import sparse

from nextpick.core.progress import progress_bar
from nextpick.ratings.data.facts import ItemFacts
from nextpick.ratings.data.log import RatingLog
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


def fit_factors(
    log: RatingLog, facts: ItemFacts, counts: np.ndarray, mean: float, spread: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each item's bias and factors, (items, WIDTH), and their total posterior variance.

    An item's prior mean is a regression on its traits, which is all that an unrated item gets.
    """
    rng = np.random.default_rng(seed)
    traits = _traits(log, facts, counts, rng)
    weighted = traits.T * (counts / (counts + 20))
    to_coefficients = np.linalg.solve(weighted @ traits + 5 * np.eye(traits.shape[1]), weighted)

    # Only the audience and popularity columns seed the factors, so the order of the genres plays no part.
    vectors = traits[:, : AUDIENCE_AXES + 3] @ rng.normal(0, 0.03, (AUDIENCE_AXES + 3, WIDTH))
    vectors[:, 0] = 0
    prior = np.zeros_like(vectors)
    covariances = np.zeros((len(counts), WIDTH, WIDTH), np.float32)
    sample = log.only(
        sample_users(log.counts > 0, int((log.counts > 0).sum()) * WARM_UP_RATINGS // len(log), seed)
    )
    with progress_bar("Fitting factors", SWEEPS, "sweeps") as bar:
        for part in [sample] * (SWEEPS - FULL_SWEEPS) + [log] * FULL_SWEEPS:
            gram, moments = _item_equations(
                part.starts,
                part.ends,
                log.items,
                log.ratings,
                mean,
                spread,
                vectors.astype(np.float32),
                covariances,
            )
            inverse = np.linalg.inv(gram + np.diag(NOISE / ITEM_VARIANCES).astype(np.float32))
            for _ in range(2):
                vectors = np.einsum("nab,nb->na", inverse, moments + prior * NOISE / ITEM_VARIANCES)
                prior = traits @ (to_coefficients @ vectors)
            covariances[:] = NOISE * inverse
            bar.update()
    return vectors.astype(np.float32), np.einsum("naa->n", covariances)


def _traits(log: RatingLog, facts: ItemFacts, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Per item: 1, its audience, popularity and age (standardised over the ratings), and its genres."""
    measures = np.c_[_audience(log, len(counts), rng), np.log1p(counts), facts.log_ages]
    measures -= np.average(measures, axis=0, weights=counts)
    measures /= np.sqrt(np.average(measures**2, axis=0, weights=counts)) + 1e-3
    genres = facts.genres - np.average(facts.genres, axis=0, weights=counts)
    return np.c_[np.ones(len(counts)), measures, genres]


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
    mean: float,
    spread: float,
    vectors: np.ndarray,
    covariances: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Solve each user in turn, and add their posterior to the normal equations of the items that they rated.

    Slot 0 is the user's bias while the user is solved, and the item's bias in the result.
    """
    loadings = vectors.copy()
    squares = np.empty((len(vectors), WIDTH * WIDTH), np.float32)
    for item in range(len(vectors)):
        loadings[item, 0] = USER_BIAS_SPREAD
        for i in range(WIDTH):
            for j in range(WIDTH):
                doubt = covariances[item, i, j] if i and j else 0
                squares[item, i * WIDTH + j] = loadings[item, i] * loadings[item, j] + doubt

    gram, moments = np.zeros_like(squares), np.zeros_like(vectors)
    for user in range(len(starts)):
        precision, evidence = np.zeros(WIDTH * WIDTH, np.float32), np.zeros(WIDTH, np.float32)
        for row in range(starts[user], ends[user]):
            item = items[row]
            residual = np.float32((ratings[row] - mean) / spread - vectors[item, 0])
            for i in range(WIDTH):
                evidence[i] += residual * loadings[item, i]
            for i in range(WIDTH * WIDTH):
                precision[i] += squares[item, i]
        for i in range(WIDTH):
            precision[i * WIDTH + i] += NOISE
        inverse = np.linalg.inv(precision.reshape(WIDTH, WIDTH))
        taste = inverse @ evidence
        user_bias, taste[0] = taste[0] * USER_BIAS_SPREAD, 1
        square = np.empty(WIDTH * WIDTH, np.float32)
        for i in range(WIDTH):
            for j in range(WIDTH):
                square[i * WIDTH + j] = taste[i] * taste[j] + (NOISE * inverse[i, j] if i and j else 0)

        for row in range(starts[user], ends[user]):
            item = items[row]
            residual = np.float32((ratings[row] - mean) / spread - user_bias)
            for i in range(WIDTH):
                moments[item, i] += residual * taste[i]
            for i in range(WIDTH * WIDTH):
                gram[item, i] += square[i]
    return gram.reshape(-1, WIDTH, WIDTH), moments

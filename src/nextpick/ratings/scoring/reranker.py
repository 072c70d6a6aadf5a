"""A small network that orders a shortlist, trained to put the items that users went on to like first."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from nextpick.core.adam import BETA1, FAST_MATH, AdamStep, adam_update

HIDDEN = 32
LISTS_PER_STEP = 16
LEARNING_RATE = 0.01
_MEASURED_LISTS = 500  # for the features' centre and spread


class Schedule(NamedTuple):
    """The network is the mean of several members, each trained for `steps`."""

    members: int
    steps: int
    weight_decay: float


@dataclass(frozen=True)
class Reranker:
    """One hidden layer beside a linear term. Features are clipped to `bounds`, the range met in training."""

    bounds: np.ndarray
    hidden_weights: np.ndarray
    hidden_biases: np.ndarray
    output_weights: np.ndarray
    linear_weights: np.ndarray

    @classmethod
    def linear(cls, weights: np.ndarray) -> Self:
        unbounded = np.array([[-np.inf], [np.inf]], np.float32)
        none = np.zeros(0, np.float32)
        return cls(unbounded, np.zeros((len(weights), 0), np.float32), none, none, weights.astype(np.float32))

    @classmethod
    def fit(
        cls, features: np.ndarray, liked: np.ndarray, real: np.ndarray, schedule: Schedule, seed: int
    ) -> Self:
        """`features` is (lists, features, places); `real` is false where a short list is padded."""
        if not real.all():
            features = np.where(real[:, None], features, features[:, :, :1])
        sample = features[:: len(features) // _MEASURED_LISTS + 1]
        centre, spread = sample.mean(axis=(0, 2), dtype=float), sample.std(axis=(0, 2))
        spread[spread < 1e-4] = np.inf
        standard = features - centre.astype(np.float32)[:, None]
        standard /= spread[:, None]
        rng = np.random.default_rng(seed)
        hidden, biases, output, linear = zip(
            *(_train(standard, liked, real, schedule, rng) for _ in range(schedule.members)), strict=True
        )
        # The members' mean is one wider network, and the standardisation folds into its weights.
        weights = np.vstack(hidden).T / spread[:, None]
        parts = (
            [features.min(axis=0).min(axis=1), features.max(axis=0).max(axis=1)],
            weights,
            np.hstack(biases) - centre @ weights,
            np.hstack(output) / schedule.members,
            np.mean(linear, axis=0) / spread,
        )
        return cls(*(np.array(part, np.float32, order="C") for part in parts))

    def score(self, features: np.ndarray) -> np.ndarray:
        """(lists, places), from features as in `fit`."""
        features = np.minimum(np.maximum(features, self.bounds[0, :, None]), self.bounds[1, :, None])
        hidden = self.hidden_weights.T @ features
        hidden += self.hidden_biases[:, None]
        return self.output_weights @ np.maximum(hidden, 0, out=hidden) + self.linear_weights @ features


def _train(
    features: np.ndarray, liked: np.ndarray, real: np.ndarray, schedule: Schedule, rng: np.random.Generator
) -> tuple:
    """Adam on the softmax cross-entropy of each list's liked items."""
    width, (_, steps, decay) = features.shape[1], schedule
    initial = rng.normal(0, width**-0.5, (HIDDEN, width)), np.zeros(HIDDEN), np.zeros(HIDDEN), np.zeros(width)
    flat = np.concatenate(initial, axis=None, dtype=np.float32)
    gradient, mean, square, decays = np.zeros((4, len(flat)), np.float32)

    def parts(values: np.ndarray) -> tuple:
        weights, *rest = np.split(values, np.cumsum([part.size for part in initial[:-1]]))
        return weights.reshape(HIDDEN, width), *rest

    parameters, gradients = parts(flat), parts(gradient)
    for decayed in parts(decays)[::2]:
        decayed[:] = decay
    for step, batch in enumerate(rng.integers(len(features), size=(steps, LISTS_PER_STEP)), 1):
        np.multiply(decays, flat, out=gradient)
        _add_gradients(features, liked, real, batch, parameters, gradients)
        # The rate warms up as the momentum does, then falls to zero.
        numbers = AdamStep.at(step, LEARNING_RATE * (1 - BETA1**step) * (1 - step / steps), beta2=0.99)
        adam_update(flat, gradient, mean, square, numbers)
    return parameters


@njit(cache=True, fastmath=FAST_MATH)
def _add_gradients(
    features: np.ndarray,
    liked: np.ndarray,
    real: np.ndarray,
    batch: np.ndarray,
    parameters: tuple,
    gradients: tuple,
) -> None:
    weights, biases, output, linear = parameters
    to_weights, to_biases, to_output, to_linear = gradients
    zero, places = np.float32(0), features.shape[2]
    for row in batch:
        inputs = features[row]
        hidden, scores = weights @ inputs, linear @ inputs
        for unit in range(len(biases)):
            for place in range(places):
                hidden[unit, place] = max(hidden[unit, place] + biases[unit], zero)
                scores[place] += output[unit] * hidden[unit, place]
        shares = np.exp(scores - scores.max()) * real[row]
        errors = (shares * (liked[row].sum() / shares.sum()) - liked[row]).astype(np.float32)
        errors /= places * len(batch)
        for unit in range(len(biases)):
            of_output, of_bias = zero, zero
            for place in range(places):
                of_output += errors[place] * hidden[unit, place]
                hidden[unit, place] = errors[place] * output[unit] * (hidden[unit, place] > 0)
                of_bias += hidden[unit, place]
            to_output[unit] += of_output
            to_biases[unit] += of_bias
        to_weights += hidden @ inputs.T
        to_linear += inputs @ errors

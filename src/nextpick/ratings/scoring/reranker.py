"""A small network that orders a shortlist, trained to put the items that users went on to like first."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from nextpick.core.adam import BETA1, AdamStep, adam_update

HIDDEN = 24
MEMBERS = 3
STEPS = 600
LISTS_PER_STEP = 32
LEARNING_RATE = 0.01
WEIGHT_DECAY = 1e-3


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
    def fit(cls, features: np.ndarray, liked: np.ndarray, real: np.ndarray, seed: int) -> Self:
        """`features` is (lists, places, features); `real` is false where a short list is padded."""
        rows = features[real]
        centre, spread = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
        spread[spread < 1e-4] = np.inf
        standard = ((features - centre) / spread).astype(np.float32)
        rng = np.random.default_rng(seed)
        hidden, biases, output, linear = zip(
            *(_train(standard, liked, real, rng) for _ in range(MEMBERS)), strict=True
        )
        # The members' mean is one wider network, and the standardisation folds into its weights.
        weights = np.hstack(hidden) / spread[:, None]
        parts = (
            [rows.min(axis=0), rows.max(axis=0)],
            weights,
            np.hstack(biases) - centre @ weights,
            np.hstack(output) / MEMBERS,
            np.mean(linear, axis=0) / spread,
        )
        return cls(*(np.array(part, np.float32) for part in parts))

    def score(self, features: np.ndarray) -> np.ndarray:
        features = np.minimum(np.maximum(features, self.bounds[0]), self.bounds[1])
        hidden = np.maximum(features @ self.hidden_weights + self.hidden_biases, 0)
        return hidden @ self.output_weights + features @ self.linear_weights


def list_shares(scores: np.ndarray, real: np.ndarray) -> np.ndarray:
    """The softmax of each list's scores, with nothing for its padding."""
    return softmax(np.where(real, scores, -np.inf), axis=1)


def _train(features: np.ndarray, liked: np.ndarray, real: np.ndarray, rng: np.random.Generator) -> list:
    """Adam on the softmax cross-entropy of each list's liked items."""
    width = features.shape[2]
    initial = rng.normal(0, width**-0.5, (width, HIDDEN)), np.zeros(HIDDEN), np.zeros(HIDDEN), np.zeros(width)
    parameters = [part.astype(np.float32) for part in initial]
    weights, biases, output, linear = parameters
    moments = [np.zeros((2, part.size), np.float32) for part in parameters]
    for step in range(1, STEPS + 1):
        batch = rng.integers(len(features), size=LISTS_PER_STEP)
        inputs, targets = features[batch].reshape(-1, width), liked[batch].astype(np.float32)
        hidden = np.maximum(inputs @ weights + biases, 0)
        shares = list_shares((hidden @ output + inputs @ linear).reshape(targets.shape), real[batch])
        errors = (shares * targets.sum(axis=1, keepdims=True) - targets).ravel() / len(inputs)
        hidden_errors = np.outer(errors, output) * (hidden > 0)
        gradients = (
            inputs.T @ hidden_errors + WEIGHT_DECAY * weights,
            hidden_errors.sum(axis=0),
            errors @ hidden + WEIGHT_DECAY * output,
            errors @ inputs,
        )
        # The rate warms up as the momentum does, then falls to zero.
        numbers = AdamStep.at(step, LEARNING_RATE * (1 - BETA1**step) * (1 - step / STEPS), beta2=0.99)
        for part, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            adam_update(part.reshape(-1), gradient.astype(np.float32).ravel(), mean, square, numbers)
    return parameters

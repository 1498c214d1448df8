"""Fitting the networks to their lessons, with L-BFGS."""

import numpy as np

from ngramkit.smoothing.learned import network
from ngramkit.smoothing.learned.lessons import Lessons, loss
from ngramkit.system.arrays import F32, F64
from ngramkit.system.progress import progress
from ngramkit.system.threads import run_all

_UNITS = (5, 4)  # for n-grams, and for contexts
_FEWEST_STEPS, _MOST_STEPS, _TOKEN_STEPS = 40, 100, 5_000_000  # a long text gets fewer steps
_DECAY = 6.0  # in nats per squared weight: a prior that keeps a short text from being memorised
_STARTING_SPREAD = 0.3
_SQUASHED_STRIDE = 3.0  # the loss is flatter along those units' weights, so they take longer steps
_RIDGE, _LEAST_SPREAD = 0.3, 0.2
_SAMPLED_FOR_SPREAD = 10_000


class Objective:
    """The loss as a function of one flat vector, over features that are decorrelated."""

    def __init__(self, lessons: Lessons, threads: int) -> None:
        self._lessons, self._threads = lessons, threads
        self._whitenings = list(map(_whitening, lessons.features))
        for matrix, whitening in zip(lessons.features, self._whitenings, strict=True):
            matrix[:] = network.mixed(whitening, matrix)
        random = np.random.default_rng(0)
        starts, strides = [], []
        for index, matrix in enumerate(lessons.features):
            shape = _UNITS[index % 2], len(matrix) + 1
            starts.append(random.normal(0, _STARTING_SPREAD, shape))
            strides.append(np.full(shape, _SQUASHED_STRIDE))
            starts[-1][0] = starts[-1][:, -1] = 0
            strides[-1][0] = 1
        self._shapes = [start.shape for start in starts]
        self._start, self._strides = _flat(starts), _flat(strides)
        self.size = len(self._start)

    def __call__(self, weights: F64) -> tuple[float, F64]:
        networks, features = self._networks(weights), self._lessons.features
        each = range(len(networks))
        scales = run_all(lambda n: network.scales(networks[n], features[n]), each, self._threads)
        value, slopes = loss(self._lessons, scales)
        gradients = run_all(
            lambda n: network.gradient(networks[n], features[n], slopes[n]), each, self._threads
        )
        moved = weights * self._strides
        gradient = (_flat(gradients) + 2 * _DECAY * moved) * self._strides
        return value + _DECAY * float(np.square(moved).sum()), gradient

    def for_plain_features(self, weights: F64) -> list[F32]:
        networks = self._networks(weights)
        for found, whitening in zip(networks, self._whitenings, strict=True):
            found[:, :-1] = network.mixed(found, whitening)
        return networks

    def _networks(self, weights: F64) -> list[F32]:
        cuts = np.cumsum([rows * columns for rows, columns in self._shapes])
        parts = np.split((self._start + weights * self._strides).astype(np.float32), cuts[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]


def fit(lessons: Lessons, threads: int) -> list[F32]:
    """Return each order's network for n-grams, then that for contexts."""
    from scipy.optimize import minimize  # here, as it is slow to import

    objective = Objective(lessons, threads)
    steps = min(max(_TOKEN_STEPS // lessons.tokens, _FEWEST_STEPS), _MOST_STEPS)
    with progress("fitting", steps) as advance:
        result = minimize(
            objective,
            np.zeros(objective.size),
            jac=True,
            method="L-BFGS-B",
            callback=lambda _: advance(1),
            options={"maxiter": steps, "maxcor": 20, "ftol": 1e-8},
        )
    return objective.for_plain_features(result.x)


def _flat(arrays: list[F64]) -> F64:
    return np.concatenate([array.ravel() for array in arrays])


def _whitening(features: F32) -> F32:
    """Return a matrix that centres and decorrelates all features but the first, the constant."""
    whitening = np.eye(len(features))
    if features.shape[1]:
        sample = features[1:, :: features.shape[1] // _SAMPLED_FOR_SPREAD + 1].astype(np.float64)
        means, spreads = sample.mean(axis=1), sample.std(axis=1) + _LEAST_SPREAD
        sample = (sample - means[:, None]) / spreads[:, None]
        correlations = np.einsum("in,jn->ij", sample, sample) / sample.shape[1]
        values, vectors = np.linalg.eigh(correlations)
        whitening[1:, 1:] = (vectors / np.sqrt(values + _RIDGE)) @ vectors.T / spreads
        whitening[1:, 0] = -whitening[1:, 1:] @ means
    return whitening.astype(np.float32)

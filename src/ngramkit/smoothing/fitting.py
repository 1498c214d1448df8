"""Fitting a method's free parameters to held-out text, by maximum likelihood.

The counts that each held-out token meets are gathered once. Every method with parameters is then

    p_n = (count - D(count) + (the context's discounts + strength) p_(n-1)) / (total + strength)
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramkit.counting.columns import LevelCounts, ShardedCounts
from ngramkit.counting.following import follow
from ngramkit.smoothing.concentrations import LARGEST_ALPHA, SMALLEST_ALPHA, best_alpha
from ngramkit.system.arrays import F64, I64, U32
from ngramkit.system.workshop import Workshop
from ngramkit.text.markers import BOS, NO_WORD

_SMALLEST_DISCOUNT = 0.01


class Met(NamedTuple):
    """Per order and held-out token. All are 0 where the context was never seen."""

    counts: F64  # of the n-gram
    totals: F64  # of its context
    followers: F64  # per order, class of count and token: how many words the context has in it
    longest: I64  # per token, the order that its place in the sentence allows, less one
    uniform: float


def gather(counts: ShardedCounts, ids: U32, kind: str, classes: int, shop: Workshop) -> Met:
    opens = (ids == BOS) | (ids == NO_WORD)
    met = np.zeros((counts.order, 2 + classes, len(ids)))
    describe = partial(_describe, kind, classes)
    for depth, (tokens, answers) in enumerate(follow(counts, ids, describe, shop)):
        met[depth][:, tokens] = np.concatenate(answers, axis=1)

    tokens = np.flatnonzero(~opens)
    opener = np.maximum.accumulate(np.where(opens, np.arange(len(ids)), 0))[tokens]
    longest = np.minimum(tokens - opener - (ids[opener] == NO_WORD), counts.order - 1)
    uniform = 1 / np.count_nonzero(counts.predictable)
    met = np.take(met, tokens, axis=-1)
    return Met(met[:, 0], met[:, 1], met[:, 2:], longest, float(uniform))


def _describe(kind: str, classes: int, level: LevelCounts, contexts: I64, ngrams: I64) -> I64:
    values = getattr(level, kind)
    in_classes = [*(values == k for k in range(1, classes)), values >= classes]
    sums = (level.sums_by_context(summed)[contexts] for summed in (values, *in_classes))
    return np.array([np.append(values, 0)[ngrams], *sums], np.int64)


def loss(met: Met, discounts: F64, strengths: F64) -> tuple[float, F64, F64]:
    """Return minus the mean log-likelihood, and its gradients for discounts and strengths."""
    classes = np.minimum(met.counts, discounts.shape[1]).astype(np.intp)
    probs = [np.full(met.counts.shape[1], met.uniform)]
    scales, weights = [], []
    for depth, (discount, strength) in enumerate(zip(discounts, strengths, strict=True)):
        seen = met.totals[depth] > 0
        scales.append(seen / np.where(seen, met.totals[depth] + strength, 1))
        passed = np.einsum("k,kt->t", discount, met.followers[depth]) + strength
        weights.append(np.where(seen, passed * scales[-1], 1))
        kept = met.counts[depth] - np.take([0, *discount], classes[depth])
        probs.append(kept * scales[-1] + weights[-1] * probs[-1])

    slope = -1 / (probs[-1] * len(probs[-1]))
    by_discount, by_strength = np.empty_like(discounts), np.empty_like(strengths)
    for depth in reversed(range(len(strengths))):
        scaled = slope * scales[depth]
        lost = np.bincount(classes[depth], scaled, discounts.shape[1] + 1)[1:]
        by_discount[depth] = (
            np.einsum("kt,t->k", met.followers[depth], scaled * probs[depth]) - lost
        )
        by_strength[depth] = np.sum(scaled * (probs[depth] - probs[depth + 1]))
        slope *= weights[depth]
    return -float(np.log(probs[-1]).mean()), by_discount, by_strength


def fit_discounts(counts: ShardedCounts, dev: U32, kind: str, start: F64, shop: Workshop) -> F64:
    met = gather(counts, dev, kind, start.shape[1], shop)
    no_strength = np.zeros(counts.order)
    largest = np.broadcast_to(np.arange(1.0, start.shape[1] + 1), start.shape)
    bounds = np.minimum(start, _SMALLEST_DISCOUNT), largest
    return _minimise(lambda discounts: loss(met, discounts, no_strength)[:2], start, *bounds)


def fit_strengths(counts: ShardedCounts, dev: U32, start: F64, shop: Workshop) -> F64:
    met = gather(counts, dev, "raw", 1, shop)

    def objective(logs: F64) -> tuple[float, F64]:
        value, _, gradient = loss(met, np.zeros((counts.order, 1)), np.exp(logs))
        return value, gradient * np.exp(logs)

    low, high = (np.full_like(start, np.log(a)) for a in (SMALLEST_ALPHA, LARGEST_ALPHA))
    return np.exp(_minimise(objective, np.log(start), low, high))


def fit_alpha(counts: ShardedCounts, dev: U32, shop: Workshop) -> float:
    """Fit the plain Dirichlet's alpha, for which only the longest context counts."""
    met = gather(counts, dev, "raw", 1, shop)
    own = (met.longest, np.arange(len(met.longest)))
    found, totals = met.counts[own], met.totals[own]
    return best_alpha(lambda a: float(np.log((found + a) / (totals + a / met.uniform)).sum()))


def _minimise(
    objective: Callable[[F64], tuple[float, F64]], start: F64, low: F64, high: F64
) -> F64:
    from scipy.optimize import Bounds, minimize  # here, as it is slow to import

    def flat(values: F64) -> tuple[float, F64]:
        value, gradient = objective(values.reshape(start.shape))
        return value, gradient.ravel()

    bounds = Bounds(low.ravel(), high.ravel())
    result = minimize(flat, start.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7)
    return np.asarray(result.x).round(6).reshape(start.shape)

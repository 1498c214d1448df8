"""Fitting a method's free parameters to held-out text, by maximum likelihood.

The counts that each held-out token meets are gathered once. Every method with parameters is then

    p_n = (count - D(count) + (the context's discounts + strength) p_(n-1)) / (total + strength)
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ngramkit.estimate.concentrations import LARGEST_ALPHA, SMALLEST_ALPHA, best_alpha
from ngramkit.estimate.counting import LevelCounts, ShardedCounts
from ngramkit.system.arrays import F64, I64, U32
from ngramkit.tables.assembly import parents_of
from ngramkit.text.markers import BOS, NO_WORD

_SMALLEST_DISCOUNT = 0.01


class Met(NamedTuple):
    """Per order and held-out token. All are 0 where the context was never seen."""

    counts: F64  # of the n-gram
    totals: F64  # of its context
    followers: F64  # per order, class of count and token: how many words the context has in it
    longest: I64  # per token, the order that its place in the sentence allows, less one
    uniform: float


def gather(counts: ShardedCounts, ids: U32, kind: str, classes: int) -> Met:
    opens = (ids == BOS) | (ids == NO_WORD)
    found, totals = np.zeros((2, counts.order, len(ids)))
    followers = np.zeros((counts.order, classes, len(ids)))

    def meet(depth: int, level: LevelCounts, contexts: I64, tokens: I64) -> tuple[I64, I64]:
        """Look tokens up under contexts. Return those that are there, with their n-grams."""
        values = getattr(level, kind)
        totals[depth, tokens] = level.sums_by_context(values)[contexts]
        for k in range(1, classes + 1):
            in_class = values == k if k < classes else values >= k
            followers[depth, k - 1, tokens] = level.sums_by_context(in_class)[contexts]
        parents = parents_of(level.shape.list_sizes.astype(np.uint32)).astype(np.int64)
        keys = np.append(parents << 32 | level.shape.words, np.iinfo(np.int64).max)
        wanted = contexts << 32 | ids[tokens]
        ngrams = np.searchsorted(keys, wanted)
        there = keys[ngrams] == wanted
        found[depth, tokens[there]] = values[ngrams[there]]
        return ngrams[there], tokens[there]

    tokens = np.flatnonzero(~opens)
    meet(0, counts.of_order(1)[0], np.zeros_like(tokens), tokens)
    by_word = np.argsort(ids)
    sorted_ids = ids[by_word]
    goes_on = np.append(~opens[1:], False)
    for unigrams, *longer in counts.shards:
        words = unigrams.shape.words
        reached = by_word[slice(*np.searchsorted(sorted_ids, [words[0], words[-1] + 1]))]
        ngrams = ids[reached].astype(np.int64) - words[0]
        for depth, level in enumerate(longer, 1):
            going = goes_on[reached]
            ngrams, reached = meet(depth, level, ngrams[going], reached[going] + 1)

    opener = np.maximum.accumulate(np.where(opens, np.arange(len(ids)), 0))[tokens]
    longest = np.minimum(tokens - opener - (ids[opener] == NO_WORD), counts.order - 1)
    uniform = 1 / np.count_nonzero(counts.predictable)
    met = (np.take(array, tokens, axis=-1) for array in (found, totals, followers))
    return Met(next(met), next(met), next(met), longest, float(uniform))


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


def fit_discounts(counts: ShardedCounts, dev: U32, kind: str, start: F64) -> F64:
    met = gather(counts, dev, kind, classes=start.shape[1])
    no_strength = np.zeros(counts.order)
    largest = np.broadcast_to(np.arange(1.0, start.shape[1] + 1), start.shape)
    bounds = np.minimum(start, _SMALLEST_DISCOUNT), largest
    return _minimise(lambda discounts: loss(met, discounts, no_strength)[:2], start, *bounds)


def fit_strengths(counts: ShardedCounts, dev: U32, start: F64) -> F64:
    met = gather(counts, dev, "raw", classes=1)

    def objective(logs: F64) -> tuple[float, F64]:
        value, _, gradient = loss(met, np.zeros((counts.order, 1)), np.exp(logs))
        return value, gradient * np.exp(logs)

    low, high = (np.full_like(start, np.log(a)) for a in (SMALLEST_ALPHA, LARGEST_ALPHA))
    return np.exp(_minimise(objective, np.log(start), low, high))


def fit_alpha(counts: ShardedCounts, dev: U32) -> float:
    """Fit the plain Dirichlet's alpha, for which only the longest context counts."""
    met = gather(counts, dev, "raw", classes=1)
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

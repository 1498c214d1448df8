"""The alphas of Dirichlet priors: reading the user's, and choosing them from the counts."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngramkit.errors import OptionError, quoted, require_positive
from ngramkit.estimate.counting import LevelCounts, ShardedCounts
from ngramkit.estimate.rules import Alpha
from ngramkit.system.arrays import F64, I64, U32
from ngramkit.system.jit import kernel
from ngramkit.system.threads import run_all
from ngramkit.text.markers import BOS, EOS
from ngramkit.text.vocabulary import Vocabulary, visible_words

SMALLEST_ALPHA, LARGEST_ALPHA = 1e-9, 1e6  # of those that we choose


def alpha_per_word(alpha: Alpha, vocabulary: Vocabulary, wanted: NDArray[np.bool_]) -> F64:
    """Return an alpha for each `wanted` word and 0 for the rest.

    `alpha` is one number, a mapping from words, or a number for each word that users can see.
    """
    alphas = np.zeros(len(vocabulary))
    if not isinstance(alpha, Iterable) or isinstance(alpha, str):
        alphas[wanted] = require_positive("alpha", alpha)
        return alphas
    if not isinstance(alpha, Mapping):
        words = visible_words(vocabulary, boundaries=bool(wanted[EOS]))
        if len(alpha) != len(words):
            raise OptionError(
                f"alpha has {len(alpha):,} numbers, and the vocabulary {len(words):,} words. "
                "Give one number for each, or a mapping from words to numbers."
            )
        alpha = dict(zip(words, alpha, strict=True))
    for index, word in enumerate(vocabulary):
        if wanted[index]:
            try:
                alphas[index] = require_positive(f"alpha[{quoted(word)}]", alpha[word])
            except KeyError:
                raise OptionError(
                    f"alpha has no number for {quoted(word)}. Add one, or use a defaultdict."
                ) from None
    return alphas


def alpha_per_order(alpha: Any, order: int) -> F64:
    values = list(alpha) if isinstance(alpha, Sequence | np.ndarray) else [alpha] * order
    if len(values) != order:
        raise OptionError(f"alpha has {len(values)} numbers. Give one, or one per order: {order}.")
    return np.array([require_positive("alpha", value) for value in values])


def best_alpha(log_likelihood: Callable[[float], float]) -> float:
    """Maximise by golden-section search. Importing SciPy's would double the time of a small job."""
    low, high = math.log(SMALLEST_ALPHA), math.log(LARGEST_ALPHA)
    while high - low > 1e-5:
        cut = (high - low) * 0.382
        if log_likelihood(math.exp(low + cut)) < log_likelihood(math.exp(high - cut)):
            low += cut
        else:
            high -= cut
    return float(f"{math.exp(low):.4g}")  # more digits would differ between C libraries


class _Histogram(NamedTuple):
    counts: F64
    times: F64


def _histogram(parts: Sequence[NDArray[Any]], threads: int) -> _Histogram:
    found = run_all(lambda p: np.unique(p.astype(np.int64), return_counts=True), parts, threads)
    counts, where = np.unique(np.concatenate([f[0] for f in found]), return_inverse=True)
    times = np.bincount(where, np.concatenate([f[1] for f in found]))
    return _Histogram(counts.astype(np.float64), times.astype(np.float64))


def _context_totals(parts: Sequence[LevelCounts], threads: int) -> list[I64]:
    return run_all(lambda part: part.sums_by_context(part.raw), parts, threads)


@kernel
def _log_rising(alphas: F64, histogram: _Histogram) -> float:
    """Return the sum of ln(alpha (alpha + 1) ... (alpha + count - 1)). One alpha may serve all."""
    total = 0.0
    for index in range(len(histogram.counts)):
        if histogram.counts[index]:
            alpha = alphas[min(index, len(alphas) - 1)]
            rising = math.lgamma(alpha + histogram.counts[index]) - math.lgamma(alpha)
            total += histogram.times[index] * rising
    return total


def _events(counts: ShardedCounts, threads: int) -> tuple[list[U32], list[Any], _Histogram]:
    """Return each token once, under its whole context: last words, counts, and context totals."""
    top = counts.of_order(counts.order)
    words = [part.shape.words for part in top]
    raw = [part.raw for part in top]
    totals = _context_totals(top, threads)
    shard = next(shard for shard in counts.shards if BOS in shard[0].shape.words)
    first = BOS - int(shard[0].shape.words[0])
    end = first + 1
    for level in shard[1:-1]:  # the shorter n-grams that start with <s>
        totals.append(level.sums_by_context(level.raw)[first:end])
        first, end = level.list_starts()[[first, end]]
        words.append(level.shape.words[first:end])
        raw.append(level.raw[first:end])
    return words, raw, _histogram(totals, threads)


def log_evidence(counts: ShardedCounts, alphas: F64, threads: int) -> float:
    """Return ln P(text), with each context's distribution integrated out."""
    words, raw, totals = _events(counts, threads)
    seen = sum(
        _log_rising(alphas[ids], _Histogram(part.astype(np.float64), np.ones(len(part))))
        for ids, part in zip(words, raw, strict=True)
    )
    return seen - _log_rising(np.array([alphas.sum()]), totals)


def most_evident_alpha(counts: ShardedCounts, threads: int) -> float:
    """Return the alpha, the same for all words, that maximises `log_evidence`."""
    _, raw, totals = _events(counts, threads)
    seen = _histogram(raw, threads)
    if totals.counts.max(initial=0) < 2:  # no context was seen twice, so every alpha is as good
        return 1.0
    size = np.count_nonzero(counts.predictable)
    return best_alpha(
        lambda a: _log_rising(np.array([a]), seen) - _log_rising(np.array([a * size]), totals)
    )


def alphas_from_variety(counts: ShardedCounts, threads: int) -> F64:
    """Return, per order, the alpha that best explains how many distinct words each context has.

    This maximises Ewens's formula, which is the evidence when the prior mean is spread thinly.
    """

    def choose(parts: list[LevelCounts]) -> float:
        totals = _histogram(_context_totals(parts, threads), threads)
        distinct = sum(np.count_nonzero(part.raw) for part in parts)
        if distinct in (totals.times @ (totals.counts > 0), totals.times @ totals.counts):
            return 1.0  # no context varies, or none repeats: the maximum is at 0 or infinity
        return best_alpha(lambda a: distinct * math.log(a) - _log_rising(np.array([a]), totals))

    return np.array([choose(counts.of_order(n + 1)) for n in range(counts.order)])

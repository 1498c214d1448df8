"""The alphas of Dirichlet priors: reading the user's, and choosing them from the counts."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngramkit.counting.columns import LevelCounts, ShardedCounts
from ngramkit.errors import OptionError, quoted, require_positive
from ngramkit.smoothing.rules import Alpha
from ngramkit.system.arrays import F64, U32, Unsigned
from ngramkit.system.jit import kernel
from ngramkit.system.workshop import Workshop
from ngramkit.tables.lists import list_starts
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


def _histogram(counts: NDArray[Any]) -> _Histogram:
    distinct, times = np.unique(counts.astype(np.int64), return_counts=True)
    return _Histogram(distinct.astype(np.float64), times.astype(np.float64))


def _merged(histograms: Iterable[_Histogram]) -> _Histogram:
    counts, times = map(np.concatenate, zip(*histograms, strict=True))
    distinct, where = np.unique(counts, return_inverse=True)
    return _Histogram(distinct, np.bincount(where, times).astype(np.float64))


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


def _whole_contexts(counts: ShardedCounts) -> list[range]:
    """Return the contexts of each order that are all that some tokens have before them."""
    ranges, below = [range(0)], range(BOS, BOS + 1)
    for order in counts.orders[1:]:  # those that start with <s>
        ranges.append(below)
        below = range(*map(order.lists.start_of, (below.start, below.stop)))
    return [*ranges[:-1], range(len(counts.orders[-1].lists.sizes))]


def _events(contexts: list[range], level: LevelCounts) -> tuple[U32, Unsigned, _Histogram]:
    """Return each token once, under its whole context: last words, counts, and context totals."""
    wanted, size = contexts[level.order - 1], len(level.list_sizes)
    first, end = np.clip(
        np.subtract([wanted.start, wanted.stop], level.span.contexts.start), 0, size
    )
    ngrams = slice(*list_starts(level.list_sizes)[[first, end]])
    totals = level.sums_by_context(level.raw)[first:end] if first < end else np.empty(0)
    return level.words[ngrams], level.raw[ngrams], _histogram(totals)


def log_evidence(counts: ShardedCounts, alphas: F64, shop: Workshop) -> float:
    """Return ln P(text), with each context's distribution integrated out."""
    parts = counts.summaries(partial(_log_evidence, _whole_contexts(counts), alphas), shop)
    return math.fsum(chain.from_iterable(parts))


def _log_evidence(contexts: list[range], alphas: F64, level: LevelCounts) -> float:
    words, raw, totals = _events(contexts, level)
    seen = _log_rising(alphas[words], _Histogram(raw.astype(np.float64), np.ones(len(raw))))
    return seen - _log_rising(np.array([alphas.sum()]), totals)


def most_evident_alpha(counts: ShardedCounts, shop: Workshop) -> float:
    """Return the alpha, the same for all words, that maximises `log_evidence`."""
    parts = counts.summaries(partial(_event_histograms, _whole_contexts(counts)), shop)
    seen, totals = map(_merged, zip(*chain.from_iterable(parts), strict=True))
    if totals.counts.max(initial=0) < 2:  # no context was seen twice, so every alpha is as good
        return 1.0
    size = np.count_nonzero(counts.predictable)
    return best_alpha(
        lambda a: _log_rising(np.array([a]), seen) - _log_rising(np.array([a * size]), totals)
    )


def _event_histograms(contexts: list[range], level: LevelCounts) -> tuple[_Histogram, _Histogram]:
    _, raw, totals = _events(contexts, level)
    return _histogram(raw), totals


def alphas_from_variety(counts: ShardedCounts, shop: Workshop) -> F64:
    """Return, per order, the alpha that best explains how many distinct words each context has.

    This maximises Ewens's formula, which is the evidence when the prior mean is spread thinly.
    """

    def choose(parts: list[tuple[int, _Histogram]]) -> float:
        distinct, totals = sum(part[0] for part in parts), _merged(part[1] for part in parts)
        if distinct in (totals.times @ (totals.counts > 0), totals.times @ totals.counts):
            return 1.0  # no context varies, or none repeats: the maximum is at 0 or infinity
        return best_alpha(lambda a: distinct * math.log(a) - _log_rising(np.array([a]), totals))

    return np.array(list(map(choose, counts.summaries(_variety, shop))))


def _variety(level: LevelCounts) -> tuple[int, _Histogram]:
    return int(np.count_nonzero(level.raw)), _histogram(level.sums_by_context(level.raw))

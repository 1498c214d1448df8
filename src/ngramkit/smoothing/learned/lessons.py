"""Gathering what held-out tokens meet in the counts, and the loss of some scales on that.

Long lists are sampled: the n-grams that the text has, and a few that stand for the others.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ngramkit.counting.columns import LevelCounts, ShardedCounts
from ngramkit.counting.following import follow
from ngramkit.smoothing.learned.features import Baseline, Facts
from ngramkit.system.arrays import F32, F64, I64, U32
from ngramkit.system.jit import kernel
from ngramkit.system.workshop import Workshop
from ngramkit.tables.lists import list_starts

_SAMPLES, _SAMPLES_OF_SHORT_TEXT = 4, 200_000  # per list that one token meets; and in all
_CERTAIN = 1 << 20


class Lesson(NamedTuple):
    """One order."""

    ngram_features: F32
    context_features: F32
    kept: F64  # per n-gram, for itself and those that it stands for
    ngram_contexts: I64
    passed: F64  # per context
    contexts: I64  # per token whose context was seen, as are the next two
    ngrams: I64  # or -1
    tokens: I64  # its index among all that are scored


class Lessons(NamedTuple):
    orders: list[Lesson]
    tokens: int
    uniform: float

    @property
    def features(self) -> list[F32]:
        """One matrix per network."""
        return [matrix for lesson in self.orders for matrix in lesson[:2]]


def gather(counts: ShardedCounts, base: Baseline, ids: U32, shop: Workshop) -> Lessons:
    describe = partial(_lesson, base, max(_SAMPLES, _SAMPLES_OF_SHORT_TEXT // len(ids)))
    orders: list[Lesson] = []
    scored = np.empty(0, np.int64)
    for tokens, parts in follow(counts, ids, describe, shop):
        scored = scored if orders else tokens
        orders.append(_joined(parts, np.searchsorted(scored, tokens)))
    return Lessons(orders, len(scored), 1 / float(np.count_nonzero(counts.predictable)))


def _joined(parts: list[Lesson], tokens: I64) -> Lesson:
    ngram_count = context_count = 0
    for part in parts:
        part.ngram_contexts[:] += context_count
        part.contexts[:] += context_count
        part.ngrams[part.ngrams >= 0] += ngram_count
        ngram_count, context_count = ngram_count + len(part.kept), context_count + len(part.passed)
    fields = (np.concatenate(field, axis=-1) for field in zip(*parts, strict=True))
    return Lesson(*fields)._replace(tokens=tokens)


def _lesson(base: Baseline, samples: int, level: LevelCounts, contexts: I64, ngrams: I64) -> Lesson:
    chosen, contexts, hits = np.unique(contexts, return_inverse=True, return_counts=True)
    facts, shifts = base.facts(level).of_contexts(chosen)
    is_met = ngrams >= 0
    met = (ngrams - shifts[contexts])[is_met]
    rows, kept = _sample(facts, samples * np.sqrt(hits), met)
    ngrams = np.full_like(ngrams, -1)
    ngrams[is_met] = np.searchsorted(rows, met)
    return Lesson(
        facts.ngram_features().take(rows, axis=1),
        facts.context_features(),
        kept,
        facts.contexts[rows].astype(np.int64),
        facts.sums(facts.passed)[0].astype(np.float64),
        contexts,
        ngrams,
        tokens=contexts[:0],
    )


def _sample(facts: Facts, wanted: F64, met: I64) -> tuple[I64, F64]:
    """Return some rows, and weights that add up in each list as all its rows' do.

    Half of a row's chance follows its weight. Chances are whole numbers, so that their running sums
    do not depend on where a part starts.
    """
    contexts, sizes = facts.contexts, np.maximum(facts.sizes, 1)
    by_weight = wanted / np.maximum(facts.sums(facts.kept)[0], 1e-9)
    evenly = np.where(sizes <= wanted, 2, wanted / sizes)
    chances = (by_weight[contexts] * facts.kept + evenly[contexts]) * (_CERTAIN / 2)
    is_sure = chances >= _CERTAIN
    is_sure[met] = True

    running, starts = list_starts(np.ceil(chances) * ~is_sure), list_starts(facts.sizes)
    totals = np.maximum(np.diff(running[starts]), 1)
    offsets, rates = running[starts][contexts], (np.ceil(totals / _CERTAIN) / totals)[contexts]
    before, after = (
        np.rint((ends - offsets) * rates + 1e-9) for ends in (running[:-1], running[1:])
    )
    rows = np.flatnonzero(is_sure | (after > before))

    own, is_own = contexts[rows], is_sure[rows]
    weights = (facts.kept[rows] + 1e-9) / chances[rows] * ~is_own
    shares = weights / np.maximum(np.bincount(own, weights, len(sizes)), 1e-300)[own]
    return rows, facts.kept[rows] * is_own + shares * facts.sums(facts.kept * ~is_sure)[0, own]


class _Pass(NamedTuple):
    """One order's weights under some scales."""

    kept: F64
    passed: F64
    totals: F64
    lower: F64  # per token here, its probability in the order below


def loss(lessons: Lessons, scales: list[F32]) -> tuple[float, list[F32]]:
    """Return minus the log-likelihood, and its slope along the logarithm of every scale."""
    probs, passes = np.full(lessons.tokens, lessons.uniform), []
    for lesson, of_ngrams, of_contexts in zip(
        lessons.orders, scales[::2], scales[1::2], strict=True
    ):
        passed = lesson.passed * of_contexts
        lower = np.empty(len(lesson.tokens))
        passes.append(_Pass(lesson.kept * of_ngrams, passed, passed.copy(), lower))
        _forward(lesson, passes[-1], probs)
    value = -float(np.log(probs).sum())

    pulls, slopes = -1 / probs, [np.zeros_like(found) for found in scales]
    for depth, lesson in reversed(list(enumerate(lessons.orders))):
        pushes = np.zeros(len(lesson.passed))
        _backward(lesson, passes[depth], probs, pulls, pushes, *slopes[2 * depth : 2 * depth + 2])
    return value, slopes


@kernel
def _forward(lesson: Lesson, weights: _Pass, probs: F64) -> None:
    for ngram in range(len(weights.kept)):
        weights.totals[lesson.ngram_contexts[ngram]] += weights.kept[ngram]
    for index in range(len(lesson.tokens)):
        token, context, ngram = lesson.tokens[index], lesson.contexts[index], lesson.ngrams[index]
        weights.lower[index] = lower = probs[token]
        if weights.passed[context]:
            own = weights.kept[ngram] * (ngram >= 0)
            probs[token] = (own + weights.passed[context] * lower) / weights.totals[context]


@kernel
def _backward(
    lesson: Lesson,
    weights: _Pass,
    probs: F64,
    pulls: F64,
    pushes: F64,
    of_ngrams: F32,
    of_contexts: F32,
) -> None:
    """Take `probs`, and the loss's slopes along them (`pulls`), back to the order below."""
    for index in range(len(lesson.tokens)):
        token, context, ngram = lesson.tokens[index], lesson.contexts[index], lesson.ngrams[index]
        if weights.passed[context]:
            pull = pulls[token] / weights.totals[context]
            pushes[context] += pull * probs[token]
            of_ngrams[ngram] += pull * weights.kept[ngram] * (ngram >= 0)
            of_contexts[context] += pull * weights.passed[context] * weights.lower[index]
            probs[token], pulls[token] = weights.lower[index], pull * weights.passed[context]
    for ngram in range(len(of_ngrams)):
        of_ngrams[ngram] -= pushes[lesson.ngram_contexts[ngram]] * weights.kept[ngram]
    for context in range(len(of_contexts)):
        of_contexts[context] -= pushes[context] * weights.passed[context]

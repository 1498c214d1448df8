"""What the networks see of an n-gram and of a context. Each is a column of a matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ngramkit.counting.columns import LevelCounts, ShardedCounts
from ngramkit.smoothing.interpolation import estimate
from ngramkit.smoothing.rules import Smoothing
from ngramkit.system.arrays import F32, F64, I64, U32
from ngramkit.system.columns import Column
from ngramkit.system.jit import kernel
from ngramkit.system.workshop import Workshop
from ngramkit.tables.lists import list_starts, parents_of
from ngramkit.text.markers import BOS, EOS


@dataclass
class Facts:
    """Some whole lists of one order."""

    word_facts: F32  # per word of the vocabulary: the log of its count, and of that per left word
    sizes: U32  # per context, as are the next two
    context_words: U32  # its last word
    context_probs: F32  # of that word, by the default model
    words: U32  # per n-gram, as are the rest
    raw: F32
    adjusted: F32
    kept: F64
    passed: F64
    lower: F32  # p(w|h'), by the default model

    @cached_property
    def contexts(self) -> U32:
        return parents_of(self.sizes)

    def of_contexts(self, chosen: I64) -> tuple["Facts", I64]:
        """Return the facts of fewer lists, and how far back each list has moved."""
        own = [array[chosen] for array in (self.sizes, self.context_words, self.context_probs)]
        shifts = list_starts(self.sizes)[chosen] - list_starts(own[0])[:-1]
        rows = np.arange(int(own[0].sum())) + shifts[parents_of(own[0])]
        others = (self.words, self.raw, self.adjusted, self.kept, self.passed, self.lower)
        arrays: list[Any] = [*own, *(array[rows] for array in others)]
        return Facts(self.word_facts, *arrays), shifts

    def sums(self, *rows: Any) -> F32:
        """Add up each row's numbers over each list."""
        found = np.zeros((len(rows), len(self.sizes)), np.float32)
        _add_up(np.array(rows, np.float32), self.contexts, found)
        return found

    @cached_property
    def _totals(self) -> F32:
        return np.asarray(np.maximum(self.sums(self.adjusted)[0], 1))

    @cached_property
    def _rarities(self) -> list[F32]:
        """Three views of how usual each n-gram's last word is."""
        return [_log(self.lower), *np.take(self.word_facts, self.words, axis=0).T]

    def ngram_features(self) -> F32:
        count = np.maximum(self.adjusted, 1)
        expected = np.take(self._totals, self.contexts) * self.lower
        return _matrix(
            _log(count),
            1 / count,
            count == 1,
            _log(np.maximum(self.raw, 1) / count),
            np.sqrt(self.lower),
            _log(1 + expected),
            _log(1 + expected / count),
            self.words == EOS,
            *self._rarities,
        )

    def context_features(self) -> F32:
        total, types = self._totals, np.maximum(self.sizes, 1).astype(np.float32)
        raw, once, passed, covered, *rarities = self.sums(
            *(self.raw, self.adjusted == 1, self.passed, self.lower),
            *(self.adjusted * rarity for rarity in self._rarities),
        )
        return _matrix(
            _log(total),
            total == 1,
            _log(types),
            _log(np.maximum(raw, 1) / total),
            once / types,
            _log(passed / total),
            covered,
            _log(1.001 - np.minimum(covered, 1)),
            *(rarity / total for rarity in rarities),
            _log(self.context_probs + (self.context_words == BOS)),
            *np.take(self.word_facts, self.context_words, axis=0).T,
        )


class Baseline(NamedTuple):
    """The default model of some counts."""

    rule: Smoothing
    word_facts: F32
    words: list[Column]  # these three per order, from the empty n-gram on
    probs: list[Column]
    lower: list[Column]
    suffixes: list[Column | None]

    def facts(self, level: LevelCounts) -> Facts:
        order, (contexts, ngrams) = level.order, level.span
        division = self.rule.divide(level)
        return Facts(
            self.word_facts,
            level.list_sizes.astype(np.uint32),
            self.words[order - 1][contexts],
            self.probs[order - 1][contexts],
            level.words,
            level.raw.astype(np.float32),
            level.adjusted.astype(np.float32),
            division.kept,
            division.passed,
            self.lower[order - 1][ngrams],
        )


def baseline(counts: ShardedCounts, rule: Smoothing, shop: Workshop) -> Baseline:
    orders = estimate(counts, rule, None, shop, keep_lower=True)
    raw, adjusted = np.maximum([counts.unigrams.raw, counts.unigrams.adjusted], 1, dtype=np.float32)
    raw[BOS] = adjusted[BOS] = counts.sentences
    return Baseline(
        rule,
        np.column_stack([_log(raw), _log(raw / adjusted)]),
        [Column([np.array([EOS], np.uint32)]), *(order.lists.words for order in orders[:-1])],
        [Column([np.ones(1, np.float32)]), *(order.probs for order in orders[:-1])],
        [Column([np.full(len(raw), 1 / len(raw), np.float32)])]
        + [order.lower for order in orders if order.lower is not None],
        [order.suffixes for order in orders],
    )


def _matrix(*features: Any) -> F32:
    matrix = np.empty((1 + len(features), len(features[0])), np.float32)
    for row, feature in zip(matrix, (1, *features), strict=True):
        row[:] = feature
    return matrix


def _log(values: Any) -> F32:
    """Within 0.01 of log2, which will do; and quick, and the same on every machine."""
    found = np.empty(len(values), np.float32)
    _rough_logarithms(values.view(np.int32), found)
    return found


@kernel
def _rough_logarithms(bits: Any, found: F32) -> None:
    for index in range(len(bits)):
        fraction = np.float32(np.int32(bits[index] & 0x7F_FFFF)) * np.float32(2**-23)
        bend = np.float32(0.346) * fraction * (np.float32(1) - fraction)
        found[index] = np.float32(np.int32((bits[index] >> 23) - 127)) + fraction + bend


@kernel
def _add_up(values: F32, contexts: U32, sums: F32) -> None:
    for index in range(len(contexts)):
        for row in range(len(values)):
            sums[row, contexts[index]] += values[row, index]

"""A model's n-grams as plain columns: what training, readers and pruning make, and assembly takes.

An order's n-grams stand in trie order: a list of last words for each n-gram of the order below.
Unigrams are one list. An order is cut into parts of whole lists, which are the tasks of any stage.
No list is longer than the vocabulary, so parts are small however skewed the text is.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngramkit.system.arrays import I64, U32
from ngramkit.system.columns import Column, Piece
from ngramkit.system.jit import kernel, unsigned


class Span(NamedTuple):
    """Where a part lies."""

    contexts: slice  # among the n-grams of the order below
    ngrams: slice


class Lists(NamedTuple):
    """Which n-grams one order has."""

    sizes: Column  # per context
    words: Column
    cuts: I64  # the context and the n-gram at which each part starts, then the totals

    @property
    def parts(self) -> range:
        return range(len(self.cuts) - 1)

    def span(self, part: int, end: int | None = None) -> Span:
        """Return where a part lies, or the parts from it to `end`."""
        first, last = self.cuts[[part, part + 1 if end is None else end]].tolist()
        return Span(*map(slice, first, last))

    def parts_with(self, contexts: Any) -> Any:
        """Return the part that has each context's list."""
        return np.searchsorted(self.cuts[1:-1, 0], contexts, "right")

    def start_of(self, context: int) -> int:
        """Return the index of the first n-gram in a context's list."""
        span = self.span(int(self.parts_with(context)))
        return int(
            span.ngrams.start + self.sizes[span.contexts.start : context].sum(dtype=np.int64)
        )

    def read(self, part: int) -> tuple[U32, U32]:
        """Return, for each n-gram of a part, its context's index in the part, and its last word."""
        span = self.span(part)
        return parents_of(self.sizes[span.contexts]), self.words[span.ngrams]


class Ngrams(NamedTuple):
    """One order of a model."""

    lists: Lists
    probs: Column
    backoffs: Column | None = None  # the top order has none
    counts: Column | None = None
    lower: Column | None = None  # the probability of each n-gram's suffix
    suffixes: Column | None = None  # and its index


def word_list(count: int) -> Lists:
    """Return the unigrams of a vocabulary."""
    return lists_in_parts([np.array([count], np.uint32)], [np.arange(count, dtype=np.uint32)])


def lists_in_parts(sizes: Sequence[Piece], words: Sequence[Piece]) -> Lists:
    columns = Column(sizes), Column(words)
    return Lists(*columns, np.array([column.starts for column in columns], np.int64).T)


def spaced(totals: I64, step: int) -> I64:
    """Return the indices of the first and last of some rising totals, and of one every `step`."""
    inner = np.flatnonzero(np.diff(totals[:-1] // step)) + 1
    return np.concatenate([[0], inner, [len(totals) - 1]])


def list_starts(sizes: NDArray[Any]) -> I64:
    """Return where each list starts, then where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, dtype=np.int64, out=starts[1:])
    return starts


def ngram_keys(parents: NDArray[Any], words: U32) -> I64:
    """Return a number for each n-gram of an order. They rise in trie order."""
    return np.asarray(parents.astype(np.int64) << 32 | words)


def indices_among(keys: I64, wanted: I64) -> I64:
    """Return where each wanted key is among some rising ones, or -1."""
    indices = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, -1)[indices] == wanted, indices, -1)


def parents_of(list_sizes: NDArray[Any]) -> U32:
    """Return the index of each item's list. This is `np.repeat`, but fast on short lists."""
    sizes = list_sizes.astype(np.uint32, copy=False)
    parents = np.zeros(int(sizes.sum()) + 1, np.uint32)  # an empty last list marks the spare
    _fill_parents(sizes, parents)
    return parents[:-1]


@kernel
def _fill_parents(list_sizes: U32, parents: U32) -> None:
    """Mark where each list starts, then carry the marks on: a loop per list would mispredict."""
    start = unsigned(0)
    for parent in range(len(list_sizes)):
        parents[start] = parent
        start += list_sizes[parent]
    latest = parents[0]
    for index in range(len(parents)):
        parents[index] = latest = max(parents[index], latest)

"""Looking counts up, and listing them."""

from collections.abc import Sequence

import numpy as np

from ngramkit.counting.columns import ShardedCounts
from ngramkit.errors import OptionError
from ngramkit.system.arrays import I64, U32, Unsigned
from ngramkit.tables.lists import list_starts, parents_of
from ngramkit.text.markers import BOS, NO_WORD
from ngramkit.text.sentences import Sentence
from ngramkit.text.tokenizers import Tokenizer


class CountIndex:
    """Counts by n-gram. The count of `<s>` is the number of sentences."""

    def __init__(self, counts: ShardedCounts, tokenizer: Tokenizer) -> None:
        self._counts = counts
        self._tokenizer = tokenizer
        self._list_starts: dict[tuple[int, int], I64] = {}

    @property
    def order(self) -> int:
        """The length of the longest n-grams."""
        return self._counts.order

    def __getitem__(self, ngram: Sentence) -> int:
        """Return how often an n-gram occurs: a `str` such as "best car", or its tokens."""
        words = self._tokenizer.split(ngram)
        if not 1 <= len(words) <= self.order:
            raise OptionError(
                f"{ngram!r} has {len(words)} words, and these counts are of 1 to {self.order}."
            )
        *context, word = self._counts.vocabulary.ids_of(words, NO_WORD).tolist()
        if not context and word == BOS:
            return self._counts.sentences if self._counts.boundaries else 0
        following, counts = self._following(context)
        at = int(np.searchsorted(following, np.uint32(word)))
        return int(counts[at]) if at < len(following) and following[at] == word else 0

    def __contains__(self, ngram: Sentence) -> bool:
        return len(self._tokenizer.split(ngram)) in range(1, self.order + 1) and self[ngram] > 0

    def _following(self, context: Sequence[int]) -> tuple[U32, Unsigned]:
        """Return the ids seen after a context, in order, with their counts."""
        ngrams = slice(0, len(self._counts.vocabulary))
        for depth, word in enumerate(context):
            words = self._counts.orders[depth].lists.words[ngrams]
            at = int(np.searchsorted(words, np.uint32(word)))
            is_there = at < len(words) and words[at] == word
            ngrams = self._list_of(depth + 1, ngrams.start + at) if is_there else slice(0, 0)
        order = self._counts.orders[len(context)]
        counts = order.raw[ngrams] if context else self._counts.unigrams.raw
        return order.lists.words[ngrams], counts

    def _list_of(self, depth: int, context: int) -> slice:
        lists = self._counts.orders[depth].lists
        part = int(lists.parts_with(context))
        span = lists.span(part)
        if (depth, part) not in self._list_starts:
            starts = span.ngrams.start + list_starts(lists.sizes[span.contexts])
            self._list_starts[depth, part] = starts
        at = context - span.contexts.start
        return slice(*self._list_starts[depth, part][at : at + 2].tolist())


def shown_counts(counts: ShardedCounts, order: int, ngrams: slice) -> I64:
    """Return some counts of one order as users see them."""
    found = counts.orders[order - 1].raw[ngrams].astype(np.int64)
    if order == 1 and counts.boundaries and ngrams.start <= BOS < ngrams.stop:
        found[BOS - ngrams.start] = counts.sentences
    return found


def parts_of(counts: ShardedCounts, order: int) -> list[slice]:
    lists = counts.orders[order - 1].lists
    return [lists.span(part).ngrams for part in lists.parts]


def ngrams_at(counts: ShardedCounts, order: int, indices: I64) -> U32:
    """Return n-grams as rows of ids. The indices must rise, and should lie close together."""
    rows = np.empty((len(indices), order), np.uint32)
    for depth in reversed(range(order if len(indices) else 0)):
        lists = counts.orders[depth].lists
        first, last = np.searchsorted(lists.cuts[1:-1, 1], indices[[0, -1]], "right").tolist()
        span = lists.span(first, last + 1)
        indices = indices - span.ngrams.start
        rows[:, depth] = lists.words[span.ngrams][indices]
        parents = parents_of(lists.sizes[span.contexts])
        indices = parents[indices].astype(np.int64) + span.contexts.start
    return rows


def listed(counts: ShardedCounts, order: int, ngrams: slice) -> tuple[U32, I64]:
    """Return those of some n-grams that occur, with their counts."""
    found = shown_counts(counts, order, ngrams)
    chosen = np.flatnonzero(found)
    return ngrams_at(counts, order, chosen + ngrams.start), found[chosen]

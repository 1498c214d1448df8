"""Looking counts up, and listing them."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ngramkit.errors import OptionError
from ngramkit.estimate.counting import LevelCounts, ShardedCounts
from ngramkit.system.arrays import I64, U32, Unsigned
from ngramkit.tables.assembly import parents_of
from ngramkit.text.markers import BOS, NO_WORD
from ngramkit.text.sentences import Sentence
from ngramkit.text.tokenizers import Tokenizer


class CountIndex:
    """Counts by n-gram. The count of `<s>` is the number of sentences."""

    def __init__(self, counts: ShardedCounts, tokenizer: Tokenizer) -> None:
        self._counts = counts
        self._tokenizer = tokenizer
        self._first_words = [int(shard[0].shape.words[0]) for shard in counts.shards]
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
        if not context:
            return self._unigrams.shape.words, self._unigrams.raw
        index = bisect_right(self._first_words, context[0]) - 1
        shard = self._counts.shards[index]
        first, end = 0, len(shard[0].raw)
        for depth, word in enumerate(context):
            words = shard[depth].shape.words
            at = first + int(np.searchsorted(words[first:end], np.uint32(word)))
            if at == end or words[at] != word:
                return words[:0], shard[depth].raw[:0]
            if (index, depth) not in self._list_starts:
                self._list_starts[index, depth] = shard[depth + 1].list_starts()
            first, end = self._list_starts[index, depth][at : at + 2].tolist()
        level = shard[len(context)]
        return level.shape.words[first:end], level.raw[first:end]

    @cached_property
    def _unigrams(self) -> LevelCounts:
        return self._counts.of_order(1)[0]


def shard_counts(counts: ShardedCounts, shard: int, order: int) -> I64:
    """Return a shard's counts of one order as users see them."""
    level = counts.shards[shard][order - 1]
    found = level.raw.astype(np.int64)
    if order == 1 and counts.boundaries:
        found[level.shape.words == BOS] = counts.sentences
    return found


def shard_ngrams(counts: ShardedCounts, shard: int, order: int, chosen: I64) -> U32:
    """Return some of a shard's n-grams of one order, as rows of ids."""
    rows = np.empty((len(chosen), order), np.uint32)
    for depth in reversed(range(order)):
        shape = counts.shards[shard][depth].shape
        rows[:, depth] = shape.words[chosen]
        chosen = parents_of(shape.list_sizes.astype(np.uint32))[chosen].astype(np.int64)
    return rows


def listed(counts: ShardedCounts, shard: int, order: int) -> tuple[U32, I64]:
    """Return the n-grams of one shard and order that occur, with their counts."""
    found = shard_counts(counts, shard, order)
    chosen = np.flatnonzero(found)
    return shard_ngrams(counts, shard, order, chosen), found[chosen]

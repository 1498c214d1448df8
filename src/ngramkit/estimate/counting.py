"""Counting n-grams.

In: a corpus of ids. Out: shards, each with every n-gram that starts with one of its words.
Nothing here looks across shards, and nothing depends on where they are cut.
"""

from dataclasses import dataclass

import numpy as np

from ngramkit.system.arrays import U32, Unsigned
from ngramkit.system.intrinsics import prefetch
from ngramkit.system.jit import kernel
from ngramkit.system.threads import run_all, slices
from ngramkit.tables.assembly import Shape, narrowed, shape_of
from ngramkit.tables.grouping import (
    AHEAD,
    Bucket,
    Groups,
    bucket_by_first_word,
    position_of,
    refine,
)
from ngramkit.text.corpus import Corpus
from ngramkit.text.markers import BOS
from ngramkit.text.vocabulary import Vocabulary

_MOST_BUCKETING_THREADS = 8  # each needs a tally as long as the vocabulary


@dataclass(frozen=True)
class LevelCounts:
    """The n-grams of one order in one shard. Counts may be as narrow as uint8: widen to add."""

    shape: Shape
    raw: Unsigned  # how often each occurs; 0 for the unigram <s>, which is never predicted
    adjusted: Unsigned  # distinct words before it; `raw` at the top order and after <s>


@dataclass(frozen=True)
class Counts:
    vocabulary: Vocabulary
    shards: list[list[LevelCounts]]
    sentences: int
    tokens: int  # words and </s>

    @property
    def order(self) -> int:
        return len(self.shards[0])

    def of_order(self, order: int) -> list[LevelCounts]:
        return [shard[order - 1] for shard in self.shards]


def count_ngrams(corpus: Corpus, order: int, threads: int) -> Counts:
    """Count every n-gram up to `order`."""
    positions = range(len(corpus.ids) - 1)
    part_size = -(-len(positions) // min(threads, _MOST_BUCKETING_THREADS))
    parts = [positions[part] for part in slices(len(positions), part_size)]
    word_count = len(corpus.vocabulary)
    buckets = bucket_by_first_word(corpus.ids, parts, word_count, threads)
    shards = run_all(
        lambda bucket: _count_shard(bucket, order, word_count), buckets, threads, "counting"
    )
    return Counts(corpus.vocabulary, shards, corpus.sentences, len(positions) - corpus.sentences)


def _count_shard(bucket: Bucket, order: int, word_count: int) -> list[LevelCounts]:
    seen_at = np.empty(word_count, np.uint32)
    before = np.empty(len(bucket.keys), np.uint32)
    levels = []
    for depth, groups in enumerate(refine(bucket, order, stop=BOS)):
        adjusted = raw = narrowed(groups.sizes)
        if depth + 1 < order:
            distinct = np.empty_like(groups.sizes)
            _count_words_before(bucket, groups, seen_at, before, distinct)
            adjusted = narrowed(distinct)
        if depth == 0:
            raw[groups.words == BOS] = adjusted[groups.words == BOS] = 0
        levels.append(LevelCounts(shape_of(groups), raw, adjusted))
    return levels


@kernel
def _count_words_before(
    bucket: Bucket, groups: Groups, seen_at: U32, before: U32, distinct: U32
) -> None:
    """Count the distinct words before each group's positions. Each sentence start counts as one.

    A word is a repeat if `seen_at` points to an earlier place in the group that has the same word.
    That holds whatever the scratch arrays held before, so they are never cleared.
    """
    keys = groups.keys
    index = 0
    for group in range(len(groups.sizes)):
        first = index
        size = np.int64(groups.sizes[group])
        if size == 1:
            distinct[group] = 1
            index += 1
            continue
        repeats = 0
        for _ in range(size):
            ahead = keys[np.uint64(min(index + AHEAD, len(keys) - 1))]
            prefetch(bucket.ids, position_of(bucket, ahead) - 1)
            position = position_of(bucket, keys[np.uint64(index)])
            if bucket.ids[np.uint64(position)] != BOS:
                word = bucket.ids[np.uint64(position - 1)]
                earlier = min(np.int64(seen_at[word]), index)
                before[np.uint64(index)] = word
                repeats += (first <= earlier) & (earlier < index) & (before[earlier] == word)
                seen_at[word] = index
            else:
                before[np.uint64(index)] = BOS
            index += 1
        distinct[group] = size - repeats

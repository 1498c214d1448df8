"""Counting n-grams.

In: a corpus of ids. Out: shards, each with every n-gram that starts with one of its words.
Nothing here looks across shards, and nothing depends on where they are cut.
"""

from dataclasses import dataclass

import numpy as np

from ngramkit.system.arrays import U32, Unsigned
from ngramkit.system.jit import kernel
from ngramkit.system.threads import run_all, slices
from ngramkit.tables.assembly import Shape, keep_level, narrowed
from ngramkit.tables.grouping import Bucket, Groups, bucket_by_first_word, refine
from ngramkit.text.corpus import Corpus
from ngramkit.text.markers import BOS, EOS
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
    positions = range(1, len(corpus.ids) - 1)
    part_size = -(-len(positions) // min(threads, _MOST_BUCKETING_THREADS))
    parts = [positions[part] for part in slices(len(positions), part_size)]
    buckets = bucket_by_first_word(corpus.ids, parts, len(corpus.vocabulary), threads)
    shards = run_all(lambda bucket: _count_shard(bucket, order), buckets, threads, "counting")
    return Counts(corpus.vocabulary, shards, corpus.sentences, len(positions) - corpus.sentences)


def _count_shard(bucket: Bucket, order: int) -> list[LevelCounts]:
    before = bucket.words_at(-1)
    last_groups = np.empty(bucket.word_count, np.uint32)
    levels = []
    for depth, groups in enumerate(refine(bucket, order, stop=BOS)):
        adjusted = raw = narrowed(groups.starts[1:] - groups.starts[:-1])
        if depth + 1 < order:
            distinct = np.zeros(len(raw), np.uint32)
            _count_words_before(groups, before, last_groups, distinct)
            adjusted = narrowed(distinct)
        if depth == 0:
            raw[groups.words == BOS] = adjusted[groups.words == BOS] = 0
        shape, kept = keep_level(groups, [raw, adjusted])
        levels.append(LevelCounts(shape, *kept))
    return levels


@kernel
def _count_words_before(groups: Groups, before: U32, last_groups: U32, distinct: U32) -> None:
    """Count the distinct words before each group's members. Each sentence start counts as one.

    `last_groups` is scratch: per word, the last group that it was seen before.
    """
    for word in before:
        last_groups[word] = len(distinct)
    for index in range(len(groups.members)):
        group = groups.member_groups[index]
        word = before[groups.members[index]]
        distinct[group] += (last_groups[word] != group) | (word == EOS)
        last_groups[word] = group

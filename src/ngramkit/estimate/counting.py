"""Counting n-grams.

In: a corpus of ids. Out: shards, each with every n-gram that starts with one of its words.
Nothing here looks across shards, and nothing depends on where they are cut.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngramkit.system.arrays import I64, U32, Unsigned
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
    adjusted: Unsigned  # distinct words before it, plus the sentences it starts; `raw` at the top

    def sums_by_context(self, values: NDArray[Any]) -> I64:
        """Add up a whole number per n-gram over each context's list."""
        running = np.concatenate([[0], np.cumsum(values, dtype=np.int64)])
        return np.diff(running[self.list_starts()])

    def list_starts(self) -> I64:
        """Return where each context's list starts, then where the last one ends."""
        return np.concatenate([[0], np.cumsum(self.shape.list_sizes, dtype=np.int64)])


@dataclass(frozen=True)
class ShardedCounts:
    vocabulary: Vocabulary
    shards: list[list[LevelCounts]]
    sentences: int
    tokens: int  # words, and </s> if there are boundaries
    boundaries: bool

    @property
    def order(self) -> int:
        return len(self.shards[0])

    @property
    def predictable(self) -> NDArray[np.bool_]:
        """Per word, whether a model gives it any probability."""
        mask = np.ones(len(self.vocabulary), np.bool_)
        mask[[BOS] if self.boundaries else [BOS, EOS]] = False
        return mask

    def of_order(self, order: int) -> list[LevelCounts]:
        """Return one order in parts with whole lists. The empty context's list spans all shards."""
        parts = [shard[order - 1] for shard in self.shards]
        if order > 1:
            return parts
        size = len(self.vocabulary)
        shape = Shape(np.array([size], np.uint32), np.arange(size, dtype=np.uint32), size)
        raw = np.concatenate([part.raw for part in parts])
        return [LevelCounts(shape, raw, np.concatenate([part.adjusted for part in parts]))]

    def up_to(self, order: int) -> "ShardedCounts":
        """Return what counting only up to `order` would have."""
        shards = [
            [*shard[: order - 1], replace(shard[order - 1], adjusted=shard[order - 1].raw)]
            for shard in self.shards
        ]
        return replace(self, shards=shards)


def count_ngrams(corpus: Corpus, order: int, threads: int) -> ShardedCounts:
    """Count every n-gram up to `order`."""
    positions = range(1, len(corpus.ids) - 1)
    part_size = -(-len(positions) // min(threads, _MOST_BUCKETING_THREADS))
    parts = [positions[part] for part in slices(len(positions), part_size)]
    buckets = bucket_by_first_word(corpus.ids, parts, len(corpus.vocabulary), threads)
    stop = BOS if corpus.boundaries else EOS
    if not corpus.boundaries:
        buckets = [bucket.without(EOS) for bucket in buckets]
    shards = run_all(lambda bucket: _count_shard(bucket, order, stop), buckets, threads, "counting")
    return ShardedCounts(
        corpus.vocabulary, shards, corpus.sentences, corpus.tokens, corpus.boundaries
    )


def _count_shard(bucket: Bucket, order: int, stop: int) -> list[LevelCounts]:
    before = bucket.words_at(-1)
    last_groups = np.empty(bucket.word_count, np.uint32)
    levels = []
    for depth, groups in enumerate(refine(bucket, order, stop)):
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

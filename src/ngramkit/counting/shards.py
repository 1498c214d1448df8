"""Counting n-grams.

In: a corpus. Out: each order's lists, with their counts. The corpus is dealt into partitions, each
is cut into shards that suit the cache, and each shard is sorted and counted on its own. Nothing in
the result depends on where those cuts fall.
"""

import threading
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ngramkit.counting import partitions
from ngramkit.counting.columns import ShardedCounts
from ngramkit.counting.partitions import Dealt, Partition
from ngramkit.counting.seams import Edge, ShardLevel, join_shards
from ngramkit.counting.splitters import choose_splitters, ranges_of, regrouped
from ngramkit.system.arrays import I64, U32, narrowed
from ngramkit.system.jit import kernel
from ngramkit.system.jobs import Keep
from ngramkit.system.threads import run_all, slices
from ngramkit.system.workshop import Workshop
from ngramkit.tables import grouping
from ngramkit.tables.grouping import Bucket, Groups, bucket_by_first_word, refine
from ngramkit.tables.lists import list_starts
from ngramkit.text.corpus import Corpus
from ngramkit.text.markers import BOS, EOS

_MOST_BUCKETING_THREADS = 4  # each needs a tally as long as the vocabulary
_MOST_USUAL_SHARDS = 4096  # the program keeps a note of each
_OVERSIZE = 4  # times the usual size, at which a shard is cut inside a word
_BYTES_PER_SHARD_POSITION = 2000  # in the largest shard or part that can come of it


class _Plan(NamedTuple):
    order: int
    word_count: int
    stop: int  # the id that ends a sequence
    shard_positions: int


def count_ngrams(corpus: Corpus, order: int, shop: Workshop) -> ShardedCounts:
    """Count every n-gram up to `order`. This uses the corpus up."""
    positions, word_count = len(corpus.text.numbers) - 2, len(corpus.vocabulary)
    shard_positions = min(
        max(grouping.SHARD_POSITIONS, positions // _MOST_USUAL_SHARDS * shop.is_on_disk),
        shop.task_room // _BYTES_PER_SHARD_POSITION,
    )
    plan = _Plan(order, word_count, BOS if corpus.boundaries else EOS, shard_positions)
    count = partitions.partition_count(positions, order, shop)
    if count == 1:
        ids = corpus.text.drained(shop.threads)
        whole = Partition(ids, range(1, len(ids) - 1), range(word_count), (False, False))
        buckets = _buckets(plan, whole, shop.threads)
        shards = shop.map("counting", partial(_count_shard, plan, _Scratch(word_count)), buckets)
    else:
        dealt = partitions.deal(corpus.text, word_count, order, count, shop)
        counted = shop.map("counting", partial(_count_partition, plan, dealt), range(count))
        shop.discard(partitions.DEALING)
        shards = list(chain.from_iterable(counted))
    orders = join_shards(shards, word_count, shard_positions * (4 if shop.is_on_disk else 1))
    return ShardedCounts(
        corpus.vocabulary, orders, corpus.sentences, corpus.tokens, corpus.boundaries
    )


def _count_partition(plan: _Plan, dealt: Dealt, index: int, keep: Keep) -> list[list[ShardLevel]]:
    scratch = _Scratch(plan.word_count)
    return [_count_shard(plan, scratch, b, keep) for b in _buckets(plan, dealt.partition(index), 1)]


def _buckets(plan: _Plan, partition: Partition, threads: int) -> list[Bucket]:
    ids, positions, words, (is_open_before, is_open_after) = partition
    part_size = -(-len(positions) // min(threads, _MOST_BUCKETING_THREADS)) or 1
    parts = [positions[part] for part in slices(len(positions), part_size)]
    buckets = bucket_by_first_word(
        ids, parts, plan.word_count, threads, words, plan.shard_positions
    )
    if plan.stop == EOS:
        buckets = [bucket.without(EOS) for bucket in buckets]
    buckets[0] = buckets[0]._replace(is_open=(is_open_before, False))
    buckets[-1] = buckets[-1]._replace(is_open=(buckets[-1].is_open[0], is_open_after))
    return list(chain.from_iterable(run_all(partial(_cut_to_size, plan), buckets, threads)))


def _cut_to_size(plan: _Plan, bucket: Bucket) -> list[Bucket]:
    """Cut the shard of a word such as `the` into several."""
    positions = bucket.positions
    count = len(positions) // plan.shard_positions
    if count < _OVERSIZE:
        return [bucket]

    def sequences_at(indices: I64) -> U32:
        places = positions[indices, None] + np.arange(plan.order)
        return np.asarray(bucket.ids.take(places, mode="clip"))

    places = ranges_of(bucket.ids, positions, choose_splitters(sequences_at, len(positions), count))
    cuts = np.unique(regrouped(places, count)).tolist()
    positions[places] = positions.copy()
    word_starts = list_starts(bucket.sizes)
    words = [0, *(np.searchsorted(word_starts, cuts[1:-1]) - 1).tolist(), len(bucket.sizes) - 1]
    return [
        bucket._replace(
            first_word=bucket.first_word + low,
            sizes=np.diff(word_starts[low : high + 2].clip(start, end)).astype(np.uint32),
            positions=positions[start:end],
            is_open=(start > 0 or bucket.is_open[0], end < len(positions) or bucket.is_open[1]),
        )
        for (start, end), (low, high) in zip(pairwise(cuts), pairwise(words), strict=True)
    ]


class _Scratch(threading.local):
    def __init__(self, word_count: int) -> None:
        self.last_groups = np.empty(word_count, np.uint32)


def _count_shard(plan: _Plan, scratch: _Scratch, bucket: Bucket, keep: Keep) -> list[ShardLevel]:
    before = bucket.words_at(-1)

    def edge(groups: Groups, length: int, group: int) -> Edge:
        members = groups.members[groups.starts[group] : groups.starts[group + 1]]
        start = bucket.positions[members[0]] if length > 1 else 0
        ngram = (*bucket.ids[start : start + length - 1].tolist(), int(groups.words[group]))
        words = np.unique(before[members if length < plan.order else members[:0]])
        return Edge(ngram, keep(words[words != EOS])[0])

    levels = []
    for length, groups in enumerate(refine(bucket, plan.order, plan.stop), 1):
        adjusted = raw = narrowed(groups.starts[1:] - groups.starts[:-1])
        if length < plan.order:
            distinct = np.zeros(len(raw), np.uint32)
            _count_words_before(groups, before, scratch.last_groups, distinct)
            adjusted = narrowed(distinct)
        if length == 1:
            raw[groups.words == BOS] = adjusted[groups.words == BOS] = 0
        first, last = (
            edge(groups, length, group) if is_open and len(raw) else None
            for group, is_open in zip((0, len(raw) - 1), bucket.is_open, strict=True)
        )
        words, sizes, *counts = keep(
            groups.words, narrowed(groups.list_sizes), raw, *[adjusted][: length < plan.order]
        )
        levels.append(ShardLevel(sizes, words, counts[0], counts[-1], first, last))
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

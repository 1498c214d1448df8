"""Sorting the word sequences in an array of ids into the shape of a trie, a level at a time.

In: positions in an array of ids, each the start of a sequence that runs until a `stop` id.
Out: per level, the distinct prefixes of that length, and the positions of each.

Positions are bucketed by first word. A shard, which is a range of first words, is then refined on
its own: each group is sorted by its next word and split where that changes. Sorting is stable.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ngramkit.system.arrays import I64, U32
from ngramkit.system.intrinsics import leading_zeros, prefetch
from ngramkit.system.jit import helper, kernel
from ngramkit.system.threads import run_all

AHEAD = 24  # how many positions ahead to prefetch

_SHARD_POSITIONS = 1 << 17  # few enough for the ids around them to stay in the cache
_LONGEST_INSERTION_SORT = 32
_MOST_RADIX_BITS = 11


class Bucket(NamedTuple):
    """The positions of one shard, sorted by first word."""

    ids: U32
    first_word: int
    sizes: U32  # per word from `first_word` on
    keys: I64  # a position in the low `position_bits`; the bits above hold the word to sort by
    position_bits: int


class Groups(NamedTuple):
    """One level of a shard: a group of positions for each distinct prefix, in trie order."""

    list_sizes: U32  # per group of the level above, how many of these it split into
    words: U32  # each prefix's last word
    sizes: U32  # its number of positions
    keys: I64  # the positions, group after group; overwritten by the next level


def bucket_by_first_word(
    ids: U32, parts: Sequence[range], word_count: int, threads: int
) -> list[Bucket]:
    """Sort the positions in `parts` by the word there, and cut them into shards."""
    tallies = np.zeros((len(parts), word_count), np.int64)
    bounds = [(part.start, part.stop, part.step) for part in parts]
    run_all(lambda part: _tally(ids, *bounds[part], tallies[part]), range(len(parts)), threads)
    sizes = tallies.sum(axis=0)
    ends = np.cumsum(sizes)
    starts = np.concatenate([[0], ends])
    cursors = np.cumsum(tallies, axis=0) - tallies + starts[:-1]
    keys = np.empty(ends[-1], np.int64)
    run_all(
        lambda part: _scatter(ids, *bounds[part], cursors[part], keys), range(len(parts)), threads
    )

    cuts = np.searchsorted(ends, np.arange(_SHARD_POSITIONS, ends[-1], _SHARD_POSITIONS))
    bits = 63 - word_count.bit_length()
    return [
        Bucket(ids, low, sizes[low:high].astype(np.uint32), keys[starts[low] : starts[high]], bits)
        for low, high in pairwise(sorted({0, *cuts.tolist(), word_count}))
    ]


def refine(bucket: Bucket, order: int, stop: int) -> Iterator[Groups]:
    """Yield a shard's levels. Each unigram counts as a list of its own."""
    words = np.arange(bucket.first_word, bucket.first_word + len(bucket.sizes), dtype=np.uint32)
    groups = Groups(np.ones_like(words), words, bucket.sizes, bucket.keys)
    yield groups
    spare = np.empty_like(bucket.keys)
    digit_counts = np.empty(1 << _MOST_RADIX_BITS, np.int64)
    for depth in range(1, order):
        room = len(groups.keys)
        below = Groups(
            np.empty(len(groups.sizes), np.uint32),
            np.empty(room, np.uint32),
            np.empty(room + 1, np.uint32),
            groups.keys,
        )
        count, kept = _split(bucket, depth, stop, groups.sizes, below, spare, digit_counts)
        groups = Groups(
            below.list_sizes, below.words[:count], below.sizes[:count], below.keys[:kept]
        )
        yield groups


@helper
def position_of(bucket: Bucket, key: int) -> int:
    return key & ((1 << bucket.position_bits) - 1)


@kernel
def _tally(ids: U32, start: int, stop: int, step: int, tally: I64) -> None:
    for position in range(start, stop, step):
        tally[ids[position]] += 1


@kernel
def _scatter(ids: U32, start: int, stop: int, step: int, cursors: I64, keys: I64) -> None:
    for position in range(start, stop, step):
        prefetch(cursors, ids[min(position + 2 * AHEAD * step, stop - step)])
        prefetch(keys, cursors[ids[min(position + AHEAD * step, stop - step)]])
        word = ids[position]
        keys[cursors[word]] = position
        cursors[word] += 1


@kernel
def _split(
    bucket: Bucket, depth: int, stop: int, sizes: U32, below: Groups, spare: I64, digit_counts: I64
) -> tuple[int, int]:
    """Split each group by its word at `depth`. Return the number of groups and of positions."""
    keys = below.keys
    shift = bucket.position_bits
    read = kept = count = 0
    for group in range(len(sizes)):
        first = kept
        for _ in range(sizes[group]):
            ahead = keys[np.uint64(min(read + AHEAD, len(keys) - 1))]
            prefetch(bucket.ids, position_of(bucket, ahead) + depth)
            position = position_of(bucket, keys[np.uint64(read)])
            word = np.int64(bucket.ids[np.uint64(position + depth)])
            keys[np.uint64(kept)] = word << shift | position
            read += 1
            kept += word != stop

        if kept - first > _LONGEST_INSERTION_SORT:
            _radix_sort(keys[first:kept], shift, spare, digit_counts)
        else:
            _insertion_sort(keys, first, kept)

        first_group = count
        previous = -1
        run = 0
        for index in range(first, kept):
            word = keys[np.uint64(index)] >> shift
            is_new = word != previous
            count += is_new
            run = 1 if is_new else run + 1
            below.words[np.uint64(count - 1)] = word
            below.sizes[np.uint64(count - 1)] = run
            previous = word
        below.list_sizes[group] = count - first_group
    return count, kept


@helper
def _insertion_sort(keys: I64, first: int, end: int) -> None:
    for index in range(first + 1, end):
        key = keys[np.uint64(index)]
        hole = index
        while hole > first and keys[np.uint64(hole - 1)] > key:
            keys[np.uint64(hole)] = keys[np.uint64(hole - 1)]
            hole -= 1
        keys[np.uint64(hole)] = key


@helper
def _radix_sort(keys: I64, shift: int, spare: I64, digit_counts: I64) -> None:
    """Sort by the bits from `shift` up, with digits about as many as there are keys."""
    word_bits = 63 - shift
    most_bits = min(64 - leading_zeros(np.uint64(len(keys))), _MOST_RADIX_BITS)
    passes = (word_bits + most_bits - 1) // most_bits
    bits = (word_bits + passes - 1) // passes
    mask = (1 << bits) - 1
    source, target = keys, spare[: len(keys)]
    for low in range(shift, 63, bits):
        for digit in range(mask + 1):
            digit_counts[digit] = 0
        for key in source:
            digit_counts[np.uint64(key >> low & mask)] += 1
        total = 0
        for digit in range(mask + 1):
            total, digit_counts[digit] = total + digit_counts[digit], total
        for key in source:
            at = np.uint64(key >> low & mask)
            target[np.uint64(digit_counts[at])] = key
            digit_counts[at] += 1
        source, target = target, source
    if (word_bits + bits - 1) // bits & 1:
        for index in range(len(keys)):
            keys[index] = source[index]

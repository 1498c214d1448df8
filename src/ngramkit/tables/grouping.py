"""Sorting the word sequences in an array of ids into the shape of a trie, a level at a time.

In: positions in an array of ids, each the start of a sequence that runs until a `stop` id.
Out: per level, the distinct prefixes of that length, and the sequences that have each.

Positions are bucketed by first word. A shard, which is a range of first words, is then refined on
its own. Each sequence gets the key (its group so far, its next word, its index), NumPy's vectorised
sort orders the keys, and a new group starts wherever group or word changes.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ngramkit.system.arrays import I64, U32, mapped_zeros
from ngramkit.system.intrinsics import prefetch
from ngramkit.system.jit import kernel, signed, unsigned
from ngramkit.system.threads import run_all, slices
from ngramkit.tables.lists import list_starts

SHARD_POSITIONS = 1 << 16  # few enough for a shard's work to stay in the cache
_KEY_BITS = 63
_AHEAD = 32


class Bucket(NamedTuple):
    """The sequences of one shard, sorted by first word."""

    ids: U32
    word_count: int
    first_word: int
    sizes: U32  # per word from `first_word` on
    positions: Any
    is_open: tuple[bool, bool] = (False, False)  # if the shards before and after share a word

    def words_at(self, offset: int) -> U32:
        """Return what each sequence has `offset` ids from its start, be that past its end."""
        words = np.empty(len(self.positions), np.uint32)
        _gather(self.ids, self.positions, offset, words)
        return words

    def without(self, word: int) -> "Bucket":
        """Return the bucket less the sequences that start with `word`."""
        index = word - self.first_word
        if index not in range(len(self.sizes)):
            return self
        sizes = self.sizes.copy()
        sizes[index] = 0
        start = int(sizes[:index].sum())
        positions = np.delete(self.positions, slice(start, start + int(self.sizes[index])))
        return self._replace(sizes=sizes, positions=positions)


class Groups(NamedTuple):
    """One level of a shard: a group of sequences for each distinct prefix, in trie order."""

    list_sizes: U32  # per group of the level above, how many of these it split into
    words: U32  # per group, the last word of its prefix
    starts: U32  # where each group starts in `members`, then where the last one ends
    members: U32  # indices into the bucket's positions; ascending within a group
    member_groups: U32  # the group of each


def bucket_by_first_word(
    ids: U32,
    parts: Sequence[range],
    word_count: int,
    threads: int,
    words: range | None = None,
    shard_positions: int | None = None,
) -> list[Bucket]:
    """Sort the positions in `parts` by the word there, which is in `words`, into shards."""
    words, step = words or range(word_count), shard_positions or SHARD_POSITIONS
    tallies = np.zeros((len(parts), len(words)), np.int64)
    bounds = [(part.start, part.stop, part.step, words.start) for part in parts]
    run_all(lambda part: _tally(ids, *bounds[part], tallies[part]), range(len(parts)), threads)
    sizes = tallies.sum(axis=0).astype(np.uint32)
    starts = list_starts(sizes)
    cursors = np.cumsum(tallies, axis=0) - tallies + starts[:-1]
    positions = mapped_zeros(starts[-1], np.uint32 if len(ids) < 2**32 else np.int64)

    def scatter(part: int) -> None:
        _scatter(ids, *bounds[part], cursors[part], positions)

    run_all(scatter, range(len(parts)), threads)
    cuts = np.searchsorted(starts[1:], np.arange(step, starts[-1], step))
    return [
        Bucket(ids, word_count, words[low], sizes[low:high], positions[starts[low] : starts[high]])
        for low, high in pairwise(sorted({0, *cuts.tolist(), len(words)}))
    ]


def refine(bucket: Bucket, order: int, stop: int) -> Iterator[Groups]:
    """Yield a shard's levels."""
    indices = np.arange(len(bucket.sizes), dtype=np.uint32)
    starts = np.zeros(len(indices) + 1, np.uint32)
    np.cumsum(bucket.sizes, out=starts[1:])
    members = np.arange(len(bucket.positions), dtype=np.uint32)
    words = indices + np.uint32(bucket.first_word)
    size = np.array([len(words)], np.uint32)
    groups = Groups(size, words, starts, members, np.repeat(indices, bucket.sizes))
    yield groups
    for depth in range(1, order):
        groups = _split(groups, bucket.words_at(depth), bucket.word_count, stop)
        yield groups


class _KeyLayout(NamedTuple):
    word_shift: int
    group_shift: int
    first_group: int  # which the key numbers 0


def _split(above: Groups, next_words: U32, word_count: int, stop: int) -> Groups:
    room = len(above.members)
    below = Groups(
        np.zeros(len(above.words), np.uint32),
        *(np.empty(size, np.uint32) for size in (room, room + 1, room, room)),
    )
    below.starts[0] = count = kept = 0
    word_shift = len(next_words).bit_length()
    group_shift = word_shift + word_count.bit_length()
    # One round, unless the shard and the vocabulary are so large that the key runs out of bits.
    for part in slices(len(above.words), 1 << (_KEY_BITS - group_shift)):
        layout = _KeyLayout(word_shift, group_shift, part.start)
        first, end = above.starts[[part.start, part.stop]].tolist()
        keys = np.empty(end - first, np.int64)
        members, member_groups = above.members[first:end], above.member_groups[first:end]
        keys = keys[: _make_keys(members, member_groups, next_words, stop, layout, keys)]
        keys.sort()
        count = _read_keys(keys, layout, below, count, kept)
        kept += len(keys)
    list_sizes, words, starts, members, member_groups = below
    return Groups(
        list_sizes, words[:count], starts[: count + 1], members[:kept], member_groups[:kept]
    )


@kernel
def _tally(ids: U32, start: int, stop: int, step: int, low: int, tally: I64) -> None:
    for position in range(start, stop, step):
        tally[unsigned(ids[unsigned(position)] - low)] += 1


@kernel
def _scatter(
    ids: U32, start: int, stop: int, step: int, low: int, cursors: I64, positions: Any
) -> None:
    for position in range(start, stop, step):
        prefetch(cursors, ids[unsigned(min(position + 2 * _AHEAD * step, stop - step))] - low)
        ahead = ids[unsigned(min(position + _AHEAD * step, stop - step))] - low
        prefetch(positions, cursors[unsigned(ahead)])
        word = unsigned(ids[unsigned(position)] - low)
        positions[unsigned(cursors[word])] = position
        cursors[word] += 1


@kernel
def _gather(ids: U32, positions: Any, offset: int, words: U32) -> None:
    for index in range(len(positions)):
        prefetch(ids, positions[unsigned(min(index + _AHEAD, len(positions) - 1))] + offset)
        words[index] = ids[unsigned(min(positions[index] + offset, len(ids) - 1))]


@kernel
def _make_keys(
    members: U32, groups: U32, next_words: U32, stop: int, layout: _KeyLayout, keys: I64
) -> int:
    """Write a key for each sequence that goes on, and return how many do."""
    kept = 0
    for index in range(len(members)):
        member = members[index]
        word = signed(next_words[member])
        group = groups[index] - layout.first_group
        keys[unsigned(kept)] = group << layout.group_shift | word << layout.word_shift | member
        kept += word != stop
    return kept


@kernel
def _read_keys(keys: I64, layout: _KeyLayout, below: Groups, count: int, kept: int) -> int:
    """Add sorted keys to `below`, which has `count` groups of `kept` members. Return its count."""
    member_mask = (1 << layout.word_shift) - 1
    word_mask = (1 << layout.group_shift - layout.word_shift) - 1
    previous = -1
    for index in range(len(keys)):
        key = keys[index]
        prefix = key >> layout.word_shift
        is_new = prefix != previous
        previous = prefix
        count += is_new
        below.list_sizes[unsigned(layout.first_group + (key >> layout.group_shift))] += is_new
        below.words[unsigned(count - 1)] = prefix & word_mask
        below.starts[unsigned(count)] = kept + index + 1
        below.members[unsigned(kept + index)] = key & member_mask
        below.member_groups[unsigned(kept + index)] = count - 1
    return count

"""Laying shards out as one trie.

In: per shard and level, the n-grams in trie order, and a function that gives their numbers.
Out: the trie. Shards hold disjoint ranges of first words, so their levels simply follow each other.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError
from ngramkit.limits import MAX_SLOTS_PER_ORDER
from ngramkit.system.arrays import F32, U32, Unsigned
from ngramkit.system.jit import helper, kernel
from ngramkit.system.threads import run_all
from ngramkit.tables import layout
from ngramkit.tables.grouping import Groups
from ngramkit.tables.layout import BACKOFF, CHILD, PROB, WIDE, WORD, Level, Trie, cell
from ngramkit.text.markers import NO_WORD


class Shape(NamedTuple):
    """Which n-grams one level of one shard has."""

    list_sizes: Unsigned  # per n-gram of the level above, its number of children here
    words: U32
    slots: int


class Numbers(NamedTuple):
    """What to store with those n-grams. `backoffs` is not read on the top level."""

    probs: F32
    backoffs: F32


def narrowed(counts: U32) -> Unsigned:
    """Return a copy in the smallest type that holds the counts. It halves what a shard takes."""
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))


def shape_of(groups: Groups) -> Shape:
    return Shape(narrowed(groups.list_sizes), groups.words.copy(), _slots(groups.list_sizes))


def assemble(
    shards: Sequence[Sequence[Shape]],
    numbers_of: Callable[[int], Sequence[Numbers]],
    threads: int,
) -> Trie:
    """Return the trie. `numbers_of` is called once with the index of each shard, on any thread."""
    slots = np.array([[shape.slots for shape in shard] for shard in shards], np.int64)
    totals = slots.sum(axis=0).tolist()
    if max(totals) > MAX_SLOTS_PER_ORDER:
        raise ModelFileError(
            f"order {totals.index(max(totals)) + 1} needs {max(totals):,} records, and a model "
            f"holds at most {MAX_SLOTS_PER_ORDER:,} per order. Use a lower order or less text."
        )
    first_slots = np.cumsum(slots, axis=0) - slots
    levels, cell_count = layout.plan_levels(totals)
    trie = layout.trie_over(_aligned_zeros(cell_count), levels)

    def place_shard(index: int) -> None:
        shard = shards[index]
        list_sizes = [shape.list_sizes.astype(np.uint32) for shape in shard]
        for depth, numbers in enumerate(numbers_of(index)):
            below = min(depth + 1, len(shard) - 1)  # not read on the top level
            _place(
                trie,
                depth,
                list_sizes[depth],
                shard[depth].words,
                numbers,
                list_sizes[below],
                first_slots[index, depth],
                first_slots[index, below],
            )

    run_all(place_shard, range(len(shards)), threads, "building")
    for depth, total in enumerate(totals[1:]):
        layout.column(trie, depth, CHILD)[-1] = total
    return trie


def _aligned_zeros(cell_count: int) -> U32:
    """Return cells that start on a cache line, as those of a mapped file do."""
    cells = np.zeros(cell_count + 16, np.uint32)
    skip = -cells.ctypes.data % 64 // 4
    return cells[skip : skip + cell_count]


@kernel
def _slots(list_sizes: U32) -> int:
    total = 0
    for index in range(len(list_sizes)):
        total += layout.list_slots(np.int64(list_sizes[index]))
    return total


@helper
def _write(
    trie: Trie, level: Level, slot: int, word: int, prob: float, backoff: float, child: int
) -> None:
    trie.cells[cell(level, slot, WORD)] = word
    trie.values[cell(level, slot, PROB)] = prob
    if level.width == WIDE:
        trie.values[cell(level, slot, BACKOFF)] = backoff
        trie.cells[cell(level, slot, CHILD)] = child


@kernel
def _place(
    trie: Trie,
    depth: int,
    list_sizes: U32,
    words: U32,
    numbers: Numbers,
    child_counts: U32,
    slot: int,
    child: int,
) -> None:
    """Write lists from `slot` on: each word at its guess, or as near as its neighbours allow."""
    level = layout.level_at(trie, depth)
    nothing = np.float32(np.nan)
    index = np.uint64(0)
    for parent in range(len(list_sizes)):
        left = np.int64(list_sizes[parent])
        first = slot
        end = first + layout.list_slots(left)
        while slot < end:
            word = np.int64(words[index]) if left else NO_WORD
            if left and (slot + left == end or slot >= layout.guess(level, first, end, word)):
                if level.width == WIDE:
                    backoff = numbers.backoffs[index]
                    _write(trie, level, slot, word, numbers.probs[index], backoff, child)
                    child += layout.list_slots(np.int64(child_counts[index]))
                else:
                    _write(trie, level, slot, word, numbers.probs[index], nothing, child)
                index += np.uint64(1)
                left -= 1
            else:
                _write(trie, level, slot, np.int64(NO_WORD), nothing, nothing, child)
            slot += 1

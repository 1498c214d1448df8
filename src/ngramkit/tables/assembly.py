"""Laying shards out as one trie.

In: per shard and level, the n-grams in trie order, and a function that gives their numbers.
Out: the trie. Shards hold disjoint ranges of first words, so their levels simply follow each other.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError
from ngramkit.limits import MAX_SLOTS_PER_ORDER
from ngramkit.system.arrays import F32, I64, U32, Unsigned, detached, mapped_zeros
from ngramkit.system.intrinsics import choose
from ngramkit.system.jit import helper, kernel, signed, unsigned
from ngramkit.system.threads import run_all
from ngramkit.tables import layout
from ngramkit.tables.grouping import Groups
from ngramkit.tables.layout import BACKOFF, CHILD, PROB, WIDE, WORD, Level, Trie, cell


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


def shape_of(list_sizes: U32, words: U32) -> Shape:
    return Shape(narrowed(list_sizes), words, _slots(list_sizes))


def keep_level(groups: Groups, columns: Sequence[Any]) -> tuple[Shape, list[Any]]:
    """Return what to keep of a level until it is assembled: its shape, and copies of `columns`."""
    shape = shape_of(groups.list_sizes, groups.words)
    list_sizes, words, *copies = detached([shape.list_sizes, shape.words, *columns])
    return Shape(list_sizes, words, shape.slots), copies


def parents_of(list_sizes: U32) -> U32:
    """Return the index of each item's list. This is `np.repeat`, but fast on short lists."""
    parents = np.zeros(int(list_sizes.sum()) + 1, np.uint32)  # an empty last list marks the spare
    _fill_parents(list_sizes, parents)
    return parents[:-1]


def slot_counts(shards: Sequence[Sequence[Shape]]) -> I64:
    """Return the number of slots that each shard takes on each level."""
    return np.array([[shape.slots for shape in shard] for shard in shards], np.int64)


def assemble(
    shards: Sequence[Sequence[Shape]],
    numbers_of: Callable[[int, list[U32]], Sequence[Numbers]],
    threads: int,
    *,
    logarithms: bool = True,
    placed: Callable[[int, int, U32], None] | None = None,
) -> Trie:
    """Return the trie.

    `numbers_of` is called once per shard, on any thread. It gets the shard's index and, per level,
    the index of each n-gram's context on the level above. Its numbers are `logarithms`, or plain
    probabilities that the caller will turn into those. `placed` is told the slots that the
    n-grams of each shard and level were given.
    """
    slots = slot_counts(shards)
    totals = slots.sum(axis=0).tolist()
    if max(totals) > MAX_SLOTS_PER_ORDER:
        raise ModelFileError(
            f"order {totals.index(max(totals)) + 1} needs {max(totals):,} records, and a model "
            f"holds at most {MAX_SLOTS_PER_ORDER:,} per order. Use a lower order or less text."
        )
    first_slots = np.cumsum(slots, axis=0) - slots
    levels, cell_count = layout.plan_levels(totals)
    trie = layout.trie_over(mapped_zeros(cell_count, np.uint32), levels)

    def place_shard(index: int) -> None:
        shard = shards[index]
        lists = list(map(_lists, shard, first_slots[index].tolist()))
        for depth, numbers in enumerate(numbers_of(index, [level.parents for level in lists])):
            below = lists[min(depth + 1, len(shard) - 1)]  # not read on the top level
            _place(
                trie,
                depth,
                lists[depth],
                shard[depth].words,
                numbers,
                below.first_slots,
                np.float32(0 if logarithms else 1),
            )
            if placed:
                placed(index, depth, lists[depth].slots)

    run_all(place_shard, range(len(shards)), threads, "building")
    for depth, total in enumerate(totals[1:]):
        layout.column(trie, depth, CHILD)[-1] = total
    return trie


class _Lists(NamedTuple):
    """Where the lists of one level of one shard lie."""

    parents: U32  # per n-gram, the index of its list
    ends: U32  # per list, the number of n-grams up to its end
    first_slots: U32  # per list, then the slot after the last
    slots: U32  # per n-gram, once it is placed


def _lists(shape: Shape, first_slot: int) -> _Lists:
    sizes = shape.list_sizes.astype(np.uint32)
    lists = _Lists(
        parents_of(sizes),
        np.empty_like(sizes),
        np.empty(len(sizes) + 1, np.uint32),
        np.empty_like(shape.words),
    )
    _fill_lists(sizes, first_slot, lists)
    return lists


@kernel
def _slots(list_sizes: U32) -> int:
    total = 0
    for index in range(len(list_sizes)):
        total += layout.list_slots(signed(list_sizes[index]))
    return total


@kernel
def _fill_parents(list_sizes: U32, parents: U32) -> None:
    """Mark where each list starts, then carry the marks on: a loop per list would mispredict."""
    start = unsigned(0)
    for parent in range(len(list_sizes)):
        parents[start] = parent
        start += list_sizes[parent]
    for index in range(1, len(parents)):
        parents[index] = max(parents[index], parents[index - 1])


@kernel
def _fill_lists(list_sizes: U32, first_slot: int, lists: _Lists) -> None:
    slot, count = first_slot, 0
    for parent in range(len(list_sizes)):
        lists.first_slots[parent] = slot
        slot += layout.list_slots(signed(list_sizes[parent]))
        count += list_sizes[parent]
        lists.ends[parent] = count
    lists.first_slots[len(list_sizes)] = slot


@helper
def _write(
    trie: Trie, level: Level, slot: int, word: int, prob: Any, backoff: Any, child: int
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
    lists: _Lists,
    words: U32,
    numbers: Numbers,
    first_children: U32,
    gap_backoff: Any,
) -> None:
    """Write each word just after its home, or as near as the words before and after it allow."""
    level = layout.level_at(trie, depth)
    slot = signed(lists.first_slots[0])
    gap_prob = np.float32(np.nan)
    backoff, child = np.float32(0), 0
    repeated = 0  # what a gap holds: the word before it in its list
    for index in range(len(words)):
        parent = unsigned(lists.parents[index])
        first = signed(lists.first_slots[parent])
        end = signed(lists.first_slots[parent + unsigned(1)])
        left = lists.ends[parent] - index
        word = signed(words[index])
        if level.width == WIDE:
            backoff, child = numbers.backoffs[index], signed(first_children[index])
        home = layout.home(level, first, end, word)
        while slot < min(home + (home > first), end - left):
            _write(trie, level, slot, repeated, gap_prob, gap_backoff, child)
            slot += 1
        _write(trie, level, slot, word, numbers.probs[index], backoff, child)
        lists.slots[index] = slot
        slot += 1
        repeated = choose(left == 1, 0, word)
        while slot < choose(left == 1, end, 0):
            next_child = signed(first_children[index + 1]) if level.width == WIDE else 0
            _write(trie, level, slot, word, gap_prob, gap_backoff, next_child)
            slot += 1

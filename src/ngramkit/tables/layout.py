"""The layout of the trie, and the one search that finds a word in it.

Level `depth` has a record of 32-bit cells for each n-gram of `depth + 1` words:

    WORD  the n-gram's last word      PROB  log10 P(word | the words before it)
    BACKOFF  log10 of its weight as a context      CHILD  its first slot on the next level

The top level has only the first two. Unigrams sit at the slot of their id. The children of a record
run up to the next record's first child, in id order, and a spare record ends each level. Ids are
spread evenly, so a word's slot in a list is close to `guess`; long lists have gaps to keep it so.

A gap has `NO_WORD` for its word. PROB is NaN there, and in a record that is only the way to longer
n-grams (ARPA files may leave prefixes out).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ngramkit.system.arrays import F32, I64, U32, frozen
from ngramkit.system.intrinsics import prefetch
from ngramkit.system.jit import helper
from ngramkit.text.markers import NO_WORD

WORD, PROB, BACKOFF, CHILD = range(4)
WIDE, NARROW = 4, 2  # cells in a record: below the top level, and on it
NO_SLOT = -1

_LONGEST_PACKED_LIST = 4
_CELLS_PER_CACHE_LINE = 16


class Trie(NamedTuple):
    cells: U32
    values: F32  # the same memory, for the cells that hold numbers
    levels: I64  # per level: the fields of a `Level`


class Level(NamedTuple):
    start: int  # in cells
    slots: int
    width: int
    word_scale: int  # turns an id into its fraction of the vocabulary, in 63 bits


def plan_levels(slot_counts: Sequence[int]) -> tuple[I64, int]:
    """Return `Trie.levels` for levels of these sizes, and the number of cells they take."""
    levels = []
    start = 0
    for depth, slots in enumerate(slot_counts):
        width = WIDE if depth + 1 < len(slot_counts) else NARROW
        levels.append(Level(start, slots, width, (2**63 - 1) // slot_counts[0]))
        start += (slots + 1) * width
        start += -start % _CELLS_PER_CACHE_LINE
    return np.array(levels, np.int64), start


def trie_over(cells: U32, levels: I64) -> Trie:
    return Trie(cells, cells.view(np.float32), levels)


def read_only(trie: Trie) -> Trie:
    return trie_over(frozen(trie.cells), frozen(trie.levels))


def column(trie: Trie, depth: int, field: int) -> Any:
    """Return a view of one field of a level's records, the spare record included."""
    start, slots, width, _ = trie.levels[depth]
    source = trie.values if field in (PROB, BACKOFF) else trie.cells
    return source[start + field : start + (slots + 1) * width : width]


@helper
def level_at(trie: Trie, depth: int) -> Level:
    row = trie.levels[depth]
    return Level(row[0], row[1], row[2], row[3])


@helper
def cell(level: Level, slot: int, field: int) -> Any:
    """Return the index of a record's field. Unsigned, it spares the check for a negative one."""
    return np.uint64(level.start + slot * level.width + field)


@helper
def list_slots(children: int) -> int:
    """Return how many slots a list of so many children is spread over."""
    return children + (children >> 2 if children > _LONGEST_PACKED_LIST else 0)


@helper
def child_range(trie: Trie, level: Level, slot: int, below: Level) -> tuple[int, int]:
    """Return the slots of a record's children: a range within `below`, even in a damaged file."""
    end = min(np.int64(trie.cells[cell(level, slot + 1, CHILD)]), below.slots)
    return min(np.int64(trie.cells[cell(level, slot, CHILD)]), end), end


@helper
def guess(level: Level, first: int, end: int, word: int) -> int:
    """Return the slot where `word` would lie if the list's ids were spread perfectly."""
    return first + (((word * level.word_scale) >> 32) * (end - first) >> 31)


@helper
def prefetch_child(trie: Trie, level: Level, first: int, end: int, word: int) -> None:
    """Start loading what `find_child` will read: the guess, and the few records after it."""
    at = cell(level, guess(level, first, end, word), WORD)
    prefetch(trie.cells, at)
    prefetch(trie.cells, at + np.uint64(12))


@helper
def find_child(trie: Trie, level: Level, first: int, end: int, word: int) -> int:
    """Return the slot of `word` in a list, or `NO_SLOT`.

    No gap lies between a word's guess and its slot, so a gap ends the search in either direction.
    """
    if first == end:
        return NO_SLOT
    slot = guess(level, first, end, word)
    found = trie.cells[cell(level, slot, WORD)]
    while found < word and slot + 1 < end:
        slot += 1
        found = trie.cells[cell(level, slot, WORD)]
    while word < found < NO_WORD and slot > first:
        slot -= 1
        found = trie.cells[cell(level, slot, WORD)]
    return slot if found == word else NO_SLOT

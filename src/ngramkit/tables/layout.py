"""The layout of the trie, and the one search that finds a word in it.

Level `depth` has a record of 32-bit cells for each n-gram of `depth + 1` words:

    WORD  the n-gram's last word      PROB  log10 P(word | the words before it)
    BACKOFF  log10 of its weight as a context      CHILD  its first slot on the next level

The top level has only the first two. Unigrams sit at the slot of their id. The children of a record
run up to the next record's first child, in id order, and a spare record ends each level.

Ids are spread evenly, so a word's place in a list follows from its id: it nearly always lies in the
`REACH` slots from its `home`. Long lists have gaps to keep that so. A gap repeats the word before
it and has no children. PROB is NaN in a gap, and in a record that is only the way to longer n-grams
(ARPA files may leave prefixes out).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ngramkit.system.arrays import F32, I64, U32, frozen
from ngramkit.system.intrinsics import lanes_at_least, prefetch, trailing_zeros
from ngramkit.system.jit import helper, signed, unsigned

WORD, PROB, BACKOFF, CHILD = range(4)
WIDE, NARROW = 4, 2  # cells in a record: below the top level, and on it
REACH = 8

_VECTOR_CELLS = 16  # also a cache line


class Trie(NamedTuple):
    cells: U32
    values: F32  # the same memory, for the cells that hold numbers
    levels: I64  # per level: the fields of a `Level`
    # Two departures from plain back-off, for the textbook's methods. `lookup.py` defines them.
    floor: F32  # per word, or empty
    unseen_backoff: float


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
        start += -start % _VECTOR_CELLS
    return np.array(levels, np.int64), start + 2 * _VECTOR_CELLS  # searches read past a list


def trie_over(cells: U32, levels: I64) -> Trie:
    return Trie(cells, cells.view(np.float32), levels, np.empty(0, np.float32), 0.0)


def finished(cells: U32, levels: I64, floor: F32, unseen_backoff: float) -> Trie:
    """Return a trie that is read-only, as kernels expect of a model."""
    cells = frozen(cells)
    return Trie(cells, cells.view(np.float32), frozen(levels), frozen(floor), float(unseen_backoff))


def record_starts(levels: I64) -> I64:
    """Number the slots of all levels in one run. Return where each level starts, then the total."""
    return np.concatenate([[0], np.cumsum(levels[:, 1])])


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
    return unsigned(level.start + slot * level.width + field)


@helper
def list_slots(children: int) -> int:
    """Return how many slots a list of so many children is spread over."""
    return children + (max(children - REACH, 0) >> 2)


@helper
def prob_at(trie: Trie, level: Level, slot: int) -> Any:
    return trie.values[cell(level, slot, PROB)]


@helper
def backoff_at(trie: Trie, level: Level, slot: int) -> Any:
    return trie.values[cell(level, slot, BACKOFF)]


@helper
def first_child(trie: Trie, level: Level, slot: int) -> int:
    return signed(trie.cells[cell(level, slot, CHILD)])


@helper
def prefetch_record(trie: Trie, level: Level, slot: int) -> None:
    prefetch(trie.cells, cell(level, slot, PROB))


class Search(NamedTuple):
    """A lookup that has begun: a list, and where in it to start."""

    first: int
    end: int
    home: int


@helper
def home(level: Level, first: int, end: int, word: int) -> int:
    return first + ((word * level.word_scale >> 32) * max(end - first - REACH + 1, 0) >> 31)


@helper
def word_at(trie: Trie, level: Level, slot: int) -> int:
    return signed(trie.cells[cell(level, slot, WORD)])


@helper
def _second_vector(level: Level, search: Search) -> Any:
    """Return how far the second half of the reach is. A short list spares that memory read."""
    is_long = (search.end - search.home) * level.width > _VECTOR_CELLS
    return unsigned(is_long * _VECTOR_CELLS)


@helper
def begin_search(trie: Trie, level: Level, first: int, end: int, word: int) -> Search:
    """Start loading what `finish_search` will read. Callers do other work in between."""
    search = Search(first, end, home(level, first, end, word))
    at = cell(level, search.home, WORD)
    prefetch(trie.cells, at)
    prefetch(trie.cells, at + unsigned(_VECTOR_CELLS - 1))
    prefetch(trie.cells, at + unsigned(_VECTOR_CELLS - 1) + _second_vector(level, search))
    return search


@helper
def finish_search(trie: Trie, level: Level, search: Search, word: int) -> tuple[int, bool]:
    """Return a slot of the level, and whether it is where the list has `word`."""
    at = cell(level, search.home, WORD)
    near = lanes_at_least(trie.cells, at, word)
    far = lanes_at_least(trie.cells, at + _second_vector(level, search), word)
    word_lanes = unsigned(0x1_1111_1111 if level.width == WIDE else 0x1_5555_5555)
    lanes = (near | far << unsigned(_VECTOR_CELLS) | unsigned(1 << 32)) & word_lanes
    last = max(search.end - 1, search.first)
    slot = min(search.home + (trailing_zeros(lanes) >> (level.width >> 1)), last)

    # Unless its home opens the list, a word belongs after it. One comparison checks both ends.
    nearest = search.home + (search.home > search.first)
    if unsigned(slot - nearest) >= unsigned(search.home + REACH - nearest):
        while slot < last and word_at(trie, level, slot) < word:
            slot += 1
        while slot > search.first and word_at(trie, level, slot - 1) >= word:
            slot -= 1
    return slot, (word_at(trie, level, slot) == word) & (search.first < search.end)


@helper
def keep_search(searches: U32, index: int, search: Search) -> None:
    """Put a search aside, in scratch with three cells for each."""
    searches[unsigned(3 * index)] = search.first
    searches[unsigned(3 * index + 1)] = search.end
    searches[unsigned(3 * index + 2)] = search.home


@helper
def kept_search(searches: U32, index: int) -> Search:
    return Search(
        signed(searches[unsigned(3 * index)]),
        signed(searches[unsigned(3 * index + 1)]),
        signed(searches[unsigned(3 * index + 2)]),
    )

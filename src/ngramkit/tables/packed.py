"""The compact layout of the trie: the same records, with no gaps and no spare bits.

A record is a word, a code for its PROB, a code for its BACKOFF, and an offset for its CHILD. Each
level has, in 32-bit cells:

    two codebooks    the numbers that the codes stand for
    bases            per block of records, the CHILD that its offsets count from
    exceptions       whole CHILDs, for blocks with too many children; a flagged base points here
    records          bit to bit, then a spare one
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ngramkit.system.arrays import F32, I64, U8, U32, frozen
from ngramkit.system.intrinsics import choose, load8, prefetch
from ngramkit.system.jit import helper, signed, unsigned
from ngramkit.tables.layout import Search

EXCEPTION = 1 << 31

_GUESSES = 8  # then halve, in case a list's words are not spread evenly


class PackedTrie(NamedTuple):
    cells: U32
    values: F32  # these two are the same memory
    data: U8
    levels: I64  # per level: the fields of a `Level`
    floor: F32  # these two as in `layout.Trie`
    unseen_backoff: float


class Shape(NamedTuple):
    """What a file says of a level."""

    probs: int  # the lengths of the codebooks
    backoffs: int
    offset_bits: int
    block_bits: int  # a block has 2 to the power of this many records
    exceptions: int


class Level(NamedTuple):
    first_bit: int
    slots: int
    word_scale: int  # turns an id into its fraction of the vocabulary, in 63 bits
    prob_bit: int  # where each field starts in a record
    backoff_bit: int
    offset_bit: int
    width: int
    block_bits: int
    probs: int  # the cell at which each array starts
    backoffs: int
    bases: int
    exceptions: int


def plan_levels(slot_counts: Sequence[int], shapes: Sequence[Shape]) -> tuple[I64, int]:
    """Return `PackedTrie.levels`, and the number of cells they take."""
    levels, start = [], 0
    for depth, (slots, shape) in enumerate(zip(slot_counts, shapes, strict=True)):
        widths = [(count - 1).bit_length() for count in (slot_counts[0], *shape[:2])]
        bits = np.cumsum([*widths, shape.offset_bits]).tolist()
        bases = (slots >> shape.block_bits) + 1 if depth + 1 < len(shapes) else 0
        *cells, records = np.cumsum([start, *shape[:2], bases, shape.exceptions]).tolist()
        scale = (2**63 - 1) // slot_counts[0]
        levels.append(Level._make([32 * records, slots, scale, *bits, shape.block_bits, *cells]))
        start = records + (slots + 1) * bits[-1] // 32 + 3  # fields are read eight bytes at a time
    return np.array(levels, np.int64), start


def shapes_of(trie: PackedTrie) -> list[Shape]:
    return [
        Shape(
            level.backoffs - level.probs,
            level.bases - level.backoffs,
            level.width - level.offset_bit,
            level.block_bits,
            level.first_bit // 32 - level.exceptions,
        )
        for level in map(Level._make, trie.levels.tolist())
    ]


def trie_over(cells: U32, levels: I64, floor: F32, unseen_backoff: float) -> PackedTrie:
    arrays: list[Any] = [cells, cells.view(np.float32), cells.view(np.uint8), levels, floor]
    return PackedTrie._make([*map(frozen, arrays), float(unseen_backoff)])


@helper
def level_at(trie: PackedTrie, depth: int) -> Level:
    r = trie.levels[depth]
    return Level(r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8], r[9], r[10], r[11])


@helper
def _field(trie: PackedTrie, level: Level, slot: int, start: int, end: int) -> int:
    bit = level.first_bit + slot * level.width + start
    return signed(load8(trie.data, bit >> 3)) >> (bit & 7) & (1 << end - start) - 1


@helper
def word_at(trie: PackedTrie, level: Level, slot: int) -> int:
    return _field(trie, level, slot, signed(0), level.prob_bit)


@helper
def prob_at(trie: PackedTrie, level: Level, slot: int) -> Any:
    code = _field(trie, level, slot, level.prob_bit, level.backoff_bit)
    return trie.values[unsigned(min(level.probs + code, level.backoffs - 1))]


@helper
def backoff_at(trie: PackedTrie, level: Level, slot: int) -> Any:
    code = _field(trie, level, slot, level.backoff_bit, level.offset_bit)
    return trie.values[unsigned(min(level.backoffs + code, level.bases - 1))]


@helper
def first_child(trie: PackedTrie, level: Level, slot: int) -> int:
    base = signed(trie.cells[unsigned(level.bases + (slot >> level.block_bits))])
    if base >= EXCEPTION:
        place = level.exceptions + base - EXCEPTION + (slot & (1 << level.block_bits) - 1)
        return signed(trie.cells[unsigned(min(place, len(trie.cells) - 1))])
    return base + _field(trie, level, slot, level.offset_bit, level.width)


@helper
def prefetch_record(trie: PackedTrie, level: Level, slot: int) -> None:
    prefetch(trie.data, level.first_bit + slot * level.width >> 3)


@helper
def begin_search(trie: PackedTrie, level: Level, first: int, end: int, word: int) -> Search:
    home = first + ((word * level.word_scale >> 32) * (end - first) >> 31)
    prefetch_record(trie, level, max(home - 4, first))
    prefetch_record(trie, level, min(home + 4, end) + 1)
    prefetch(trie.cells, level.bases + (home >> level.block_bits))
    return Search(first, end, home)


@helper
def finish_search(trie: PackedTrie, level: Level, search: Search, word: int) -> tuple[int, bool]:
    """Ids are spread evenly, so how far off a guess was says where to try next."""
    low, high, slot = search
    density = (high - low) * (level.word_scale * 2.0**-63)
    guesses = 0
    while low < high:
        slot = min(max(slot, low), high - 1)
        miss = word - word_at(trie, level, slot)
        if miss == 0:
            return slot, True
        low, high = choose(miss > 0, slot + 1, low), choose(miss > 0, high, slot)
        slot = slot + int(miss * density) if guesses < _GUESSES else low + high >> 1
        guesses += 1
    return search.first, False

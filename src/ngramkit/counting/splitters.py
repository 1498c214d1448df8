"""Cutting word sequences into ranges of equal size, however skewed they are.

Splitters are drawn from a sample. Sequences are compared word by word, and then by a hash of their
position, so even the copies of one n-gram can be shared out.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ngramkit.system.arrays import I64, U32, U64
from ngramkit.system.intrinsics import choose, prefetch
from ngramkit.system.jit import helper, kernel, signed, unsigned
from ngramkit.text.hashing import hashed

_SAMPLES_PER_RANGE = 128  # then nearly every range is within a third of the mean
_HALF = unsigned(32)
_AHEAD = 32


def choose_splitters(sequences_at: Callable[[I64], U32], total: int, ranges: int) -> U32:
    """Return a row for each cut. `sequences_at` gives the rows of some of the `total`."""
    random = np.random.default_rng(0)
    sample = sequences_at(np.sort(random.integers(total, size=ranges * _SAMPLES_PER_RANGE)))
    rows = np.column_stack([sample, random.integers(1 << 32, size=len(sample), dtype=np.uint32)])
    return np.asarray(rows[np.lexsort(rows.T[::-1])[_SAMPLES_PER_RANGE::_SAMPLES_PER_RANGE]])


def ranges_of(ids: U32, positions: Any, splitters: U32) -> U32:
    """Return the range of the sequence at each position."""
    second = splitters[:, 1] if splitters.shape[1] > 2 else np.uint32(0)
    heads = splitters[:, 0].astype(np.uint64) << _HALF | second
    ranges = np.empty(len(positions), np.uint32)
    _find_ranges(ids, positions, heads, splitters, ranges)
    return ranges


def regrouped(ranges: U32, count: int) -> I64:
    """Replace each item's range with its place in a stable sort. Return where the ranges start."""
    starts = np.zeros(count + 2, np.int64)
    _regroup(ranges, starts)
    return starts[:-1]


@helper
def _word(ids: U32, position: int) -> Any:
    return ids[unsigned(min(position, len(ids) - 1))]


@helper
def _follows(ids: U32, position: int, splitter: U32) -> bool:
    length = len(splitter) - 1
    for offset in range(2, length):
        if _word(ids, position + offset) != splitter[offset]:
            return bool(_word(ids, position + offset) > splitter[offset])
    return bool(hashed(unsigned(0), unsigned(position)) >> _HALF > splitter[length])


@kernel
def _find_ranges(ids: U32, positions: Any, heads: U64, splitters: U32, ranges: U32) -> None:
    """A binary search, which the first two words (the `heads`) nearly always decide."""
    for index in range(len(positions)):
        prefetch(ids, positions[unsigned(min(index + _AHEAD, len(positions) - 1))])
        position = signed(positions[index])
        second = unsigned(_word(ids, position + 1) * (splitters.shape[1] > 2))
        head = unsigned(ids[unsigned(position)]) << _HALF | second
        low, size = 0, len(heads) + 1
        while size > 1:
            half = size >> 1
            rival = unsigned(low + half - 1)
            is_after = head > heads[rival]
            if head == heads[rival]:
                is_after = _follows(ids, position, splitters[rival])
            low += choose(is_after, half, 0)
            size -= half
        ranges[index] = low


@kernel
def _regroup(ranges: U32, starts: I64) -> None:
    for index in range(len(ranges)):
        starts[unsigned(ranges[index] + 2)] += 1
    for index in range(1, len(starts)):
        starts[index] += starts[index - 1]
    for index in range(len(ranges)):
        cursor = unsigned(ranges[index] + 1)
        ranges[index] = starts[cursor]
        starts[cursor] += 1

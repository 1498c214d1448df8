"""Quantising a trie, and packing it into the compact layout."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError
from ngramkit.limits import MAX_PACKED_PER_ORDER
from ngramkit.system.arrays import F32, I64, U8, U32, mapped_zeros
from ngramkit.system.intrinsics import load8, store8
from ngramkit.system.jit import kernel, unsigned
from ngramkit.system.threads import run_all, slices
from ngramkit.tables import packed
from ngramkit.tables.lists import list_starts
from ngramkit.tables.packed import EXCEPTION, Level, Shape
from ngramkit.tables.tables import Tables
from ngramkit.tables.unfolding import Unfolded, unfold

_UNIGRAM_BITS = 16  # they are few, and every unknown context ends in them
_RESOLUTION = 2**13  # bins of the histogram per unit of log10
_LARGEST = 128
_LLOYD_ROUNDS = 20
_PACKED_AT_ONCE = 1 << 22


class _Coded(NamedTuple):
    shape: Shape
    cells: list[U32]  # the arrays before the records
    fields: list[U32]


def pack(tables: Tables, bits: int, threads: int) -> Tables:
    orders = unfold(tables.trie)
    slots = [len(order.words) for order in orders]
    if max(slots) > MAX_PACKED_PER_ORDER:
        raise ModelFileError(f"a compact file holds {MAX_PACKED_PER_ORDER:,} n-grams per order.")
    coded = run_all(lambda depth: _coded(orders, depth, bits), range(len(orders)), threads)
    levels, cell_count = packed.plan_levels(slots, [level.shape for level in coded])
    cells = mapped_zeros(cell_count, np.uint32)

    def fill(depth: int) -> None:
        level = Level._make(levels[depth].tolist())
        cells[level.probs : level.first_bit // 32] = np.concatenate(coded[depth].cells)
        starts = (0, level.prob_bit, level.backoff_bit, level.offset_bit)
        for start, field in zip(starts, coded[depth].fields, strict=True):
            for part in slices(len(field), _PACKED_AT_ONCE):
                bit = level.first_bit + part.start * level.width + start
                _write_field(field[part], bit, level.width, cells.view(np.uint8))

    run_all(fill, range(len(orders)), threads)
    trie = packed.trie_over(cells, levels, tables.trie.floor, tables.trie.unseen_backoff)
    return replace(tables, trie=trie, counts=None, mapped_file=None)


def _coded(orders: list[Unfolded], depth: int, bits: int) -> _Coded:
    order, size = orders[depth], 1 << (bits if depth else _UNIGRAM_BITS)
    quantised = _quantised(order.probs, size), _quantised(order.backoffs, size)
    books, codes = [book for book, _ in quantised], [codes for _, codes in quantised]
    offset_bits = block_bits = 0
    bases: U32 = np.empty(0, np.uint32)
    exceptions = offsets = bases
    if depth + 1 < len(orders):
        children = list_starts(np.bincount(orders[depth + 1].parents, minlength=len(order.words)))
        offset_bits, block_bits = _cheapest_blocks(children)
        padded = np.pad(children, (0, -len(children) % (1 << block_bits)), "edge")
        blocks = padded.astype(np.uint32).reshape(-1, 1 << block_bits)
        bases, spans = blocks[:, 0].copy(), blocks - blocks[:, :1]
        is_wide = spans[:, -1] >> offset_bits > 0
        exceptions, spans[is_wide] = blocks[is_wide].ravel(), 0
        bases[is_wide] = EXCEPTION + np.arange(0, len(exceptions), 1 << block_bits)
        offsets = spans.ravel()[: len(children)]
    shape = Shape(len(books[0]), len(books[1]), offset_bits, block_bits, len(exceptions))
    cells = [np.concatenate(books).view(np.uint32), bases, exceptions]
    return _Coded(shape, cells, [order.words, *codes, offsets])


def _cheapest_blocks(children: I64) -> tuple[int, int]:
    spans = {bits: np.diff(children[:: 1 << bits]) for bits in range(3, 8)}

    def bits_per_record(choice: tuple[int, int]) -> float:
        offset_bits, block_bits = choice
        wide = np.count_nonzero(spans[block_bits] >> offset_bits) << block_bits
        return float(offset_bits + 32 / 2**block_bits + 32 * wide / len(children))

    return min(product(range(2, 25), spans), key=bits_per_record)


def _quantised(values: F32, size: int) -> tuple[F32, U32]:
    """Return a codebook, and each value's code. Zero, NaN and infinities stay exact.

    Codes start as dense as the cube root of the values' density, which is the best for squared
    error. Lloyd's method then moves each to the mean of its values.
    """
    is_plain = (np.abs(values) < _LARGEST) & (values != 0)
    exact, exact_codes = np.unique(values[~is_plain], return_inverse=True)
    if len(exact) > size // 2:
        raise ModelFileError(f"scores beyond {_LARGEST} in size are too many to quantise.")
    bins = ((values[is_plain] + _LARGEST) * _RESOLUTION).astype(np.int32)
    counts = np.bincount(bins)
    used = np.flatnonzero(counts)
    sums, counts = np.bincount(bins, values[is_plain])[used], counts[used]
    means, room = sums / counts, size - len(exact)

    groups = np.arange(len(used))
    if len(used) > room:
        widths = np.minimum(np.gradient(used), _RESOLUTION / 16)
        ranks = np.cumsum(np.cbrt(counts * widths**2))
        groups = (ranks * (room - 0.5) / ranks[-1]).astype(np.int64)
    for _ in range(_LLOYD_ROUNDS):
        groups = np.unique(groups, return_inverse=True)[1]
        book = np.bincount(groups, sums) / np.bincount(groups, counts)
        groups = np.searchsorted((book[1:] + book[:-1]) / 2, means)

    codes, by_bin = np.empty(len(values), np.uint32), np.zeros(used.max(initial=0) + 1, np.uint32)
    by_bin[used] = groups
    codes[is_plain], codes[~is_plain] = by_bin[bins], len(book) + exact_codes
    return np.concatenate([book, exact, [0] * (len(values) == 0)]).astype(np.float32), codes


@kernel
def _write_field(field: U32, bit: int, width: int, data: U8) -> None:
    for value in field:
        store8(data, bit >> 3, load8(data, bit >> 3) | unsigned(value) << unsigned(bit & 7))
        bit += width

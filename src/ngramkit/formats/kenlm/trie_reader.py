"""Converting KenLM's four kinds of trie into ours.

Its trie is reversed: the children of an n-gram have one more word before it. Above the unigrams, a
record is packed bits: a word, its numbers, and its first child. The numbers may be indices into
tables (quantised), and the child's top bits may be left to a sorted array (array tries).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ngramkit.errors import ModelFileError
from ngramkit.formats.arpa_meaning import Mark, interpreted
from ngramkit.formats.kenlm import header as kinds
from ngramkit.formats.kenlm.header import Header, damaged, read_words
from ngramkit.system.arrays import F32, I64, U8, U32, mapped_zeros
from ngramkit.system.intrinsics import load8
from ngramkit.system.jit import kernel, unsigned
from ngramkit.system.workshop import Workshop
from ngramkit.tables.assembly import assemble
from ngramkit.tables.lists import parents_of
from ngramkit.tables.rows import ROW_EXTRA_CELLS, DuplicateRowError, sort_rows
from ngramkit.tables.tables import Tables
from ngramkit.text.collecting import WordCollector
from ngramkit.text.markers import NO_WORD
from ngramkit.text.tokenizers import EXACT

_UNIGRAM = np.dtype([("prob", "<f4"), ("backoff", "<f4"), ("child", "<i8")])
_MOST_QUANTISED_BITS = 25
_SIGN = np.uint32(1 << 31)


class _Cursor:
    """Hands out the file's parts in turn."""

    def __init__(self, data: U8, name: str) -> None:
        self.data, self.name, self.at = data, name, 0

    def take(self, size: int) -> U8:
        self.require(self.at + size <= len(self.data))
        self.at += size
        return self.data[self.at - size : self.at]

    def require(self, condition: Any) -> None:
        if not condition:
            raise damaged(self.name)


class _Level:
    """The records of one order above the first."""

    def __init__(self, cursor: _Cursor, header: Header, order: int, bins: list[F32]) -> None:
        self._count, self._bins = header.counts[order - 1], bins
        self._word_bits = header.counts[0].bit_length()
        self._is_top = order == len(header.counts)
        widths = [len(table).bit_length() - 1 for table in bins] or [31, 32][: 2 - self._is_top]
        self._widths = widths
        self._child_bits = 0 if self._is_top else header.counts[order].bit_length()
        self._high_parts: I64 | None = None
        if header.kind >= kinds.ARRAY_TRIE and not self._is_top:
            self._read_array(cursor, header.counts[order])
        self._stride = self._word_bits + sum(widths) + self._child_bits
        self._data = cursor.take(((self._count + 1) * self._stride + 7) // 8 + 8)

    def _read_array(self, cursor: _Cursor, children: int) -> None:
        """As many top bits go to the array as makes the file smallest, up to a stored limit."""
        start = cursor.at
        version, limit = cursor.take(2).tolist()
        cursor.require(version == 0)
        bits = self._child_bits
        moved = min(
            range(min(bits, limit) + 1),
            key=lambda top: 64 * (children >> bits - top) - (self._count + 1) * top,
        )
        self._child_bits -= moved
        size = 8 * ((children >> self._child_bits) + 1)
        padding = -start % 8
        self._high_parts = cursor.take(size + 13)[padding + 6 :][:size].view("<i8")

    def _field(self, offset: int, bits: int, count: int) -> U32:
        values = np.empty(count, np.uint32)
        _unpack(self._data, offset, self._stride, bits, values)
        return values

    def words(self) -> U32:
        return self._field(0, self._word_bits, self._count)

    def numbers(self) -> tuple[F32, F32 | float]:
        """Return probabilities and back-offs. Quantised, the back-off comes first."""
        offsets = [self._word_bits + (self._widths[-1] if self._bins and not self._is_top else 0)]
        offsets.append(self._word_bits + (0 if self._bins else self._widths[0]))
        fields = [
            self._field(*place, self._count) for place in zip(offsets, self._widths, strict=False)
        ]
        if self._bins:
            numbers = [table[field] for table, field in zip(self._bins, fields, strict=True)]
        else:
            fields[0] |= _SIGN
            numbers = [field.view(np.float32) for field in fields]
        return numbers[0], 0.0 if self._is_top else numbers[1]

    def first_children(self) -> I64:
        offset = self._stride - self._child_bits
        children = self._field(offset, self._child_bits, self._count + 1).astype(np.int64)
        if self._high_parts is not None:
            high = np.searchsorted(self._high_parts, np.arange(self._count + 1), "right") - 1
            children |= high << self._child_bits
        return children


@kernel
def _unpack(data: U8, offset: int, stride: int, bits: int, values: U32) -> None:
    for index in range(len(values)):
        at = offset + index * stride
        values[index] = load8(data, at >> 3) >> unsigned(at & 7) & unsigned((1 << bits) - 1)


def _bins(cursor: _Cursor, header: Header) -> Iterator[list[F32]]:
    """Yield, per order above the first, the tables of probabilities and back-offs, if any."""
    order = len(header.counts)
    if header.kind not in (kinds.QUANTISED_TRIE, kinds.QUANTISED_ARRAY_TRIE):
        yield from [[]] * (order - 1)
        return
    version, *bits = cursor.take(8)[:3].tolist()
    cursor.require(version == 2 and all(0 < width <= _MOST_QUANTISED_BITS for width in bits))
    for widths in [bits] * (order - 2) + [bits[:1]]:
        yield [cursor.take(4 << width).view("<f4") for width in widths]


def read_trie(data: U8, header: Header, name: str, threads: int) -> Tables:
    if not header.has_words:
        raise ModelFileError(
            f"{name} is a KenLM trie that was built without its words, so it cannot be converted. "
            "Use its ARPA, or build it again without -v."
        )
    counts = header.counts
    cursor = _Cursor(data, name)
    cursor.take(header.size + 8 + 8 * counts[0])  # the words' hashes
    bins = list(_bins(cursor, header))
    unigrams = cursor.take(_UNIGRAM.itemsize * (counts[0] + 2)).view(_UNIGRAM)
    levels = [_Level(cursor, header, order, tables) for order, tables in enumerate(bins, 2)]
    collector = WordCollector()
    numbers = collector.add(*read_words(data[cursor.at :], counts[0], name))
    vocabulary, ids = collector.finish()
    ids = ids[numbers]

    widths = [order + ROW_EXTRA_CELLS for order in range(1, len(counts) + 1)]
    bounds = np.cumsum([0, *np.multiply(counts, widths)]).tolist()
    cells = mapped_zeros(bounds[-1], np.uint32)
    sections = list(map(range, bounds, bounds[1:], widths))
    rows = [cells[part.start : part.stop].reshape(-1, part.step) for part in sections]
    _fill(rows[0], ids, unigrams["prob"][:-2], unigrams["backoff"][:-2])
    first_children = unigrams["child"][:-1]
    for order, level in enumerate(levels, 2):
        words, sizes = level.words(), np.diff(first_children)
        cursor.require(
            0 <= sizes.min(initial=0) <= sizes.max(initial=0) <= len(words)  # or the sum could wrap
            and sizes.sum() == len(words)
            and words.max(initial=0) < len(ids)
        )
        _fill(rows[order - 1], ids[words], *level.numbers())
        rows[order - 1][:, 1:order] = rows[order - 2][
            parents_of(sizes.astype(np.uint32)), : order - 1
        ]
        if order < len(counts):
            first_children = level.first_children()
    cursor.require(not any(np.isnan(part[:, -2:].view(np.float32)).any() for part in rows))

    try:
        orders = sort_rows(cells, sections, len(vocabulary), threads)
    except DuplicateRowError:
        raise damaged(name) from None
    trie = assemble(orders, Workshop(threads))[0]
    return interpreted(
        Tables(vocabulary, trie, (len(vocabulary), *counts[1:]), EXACT, {}), Mark.NONE
    )


def _fill(rows: U32, first_words: U32, probs: Any, backoffs: Any) -> None:
    rows[:, 0], rows[:, -3] = first_words, NO_WORD
    values = rows.view(np.float32)
    values[:, -2], values[:, -1] = -np.abs(probs), backoffs

"""Reading ARPA: lines -> rows of ids -> a trie."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError
from ngramkit.formats.arpa_lines import Entries, as_rows, line_error, parse_entries
from ngramkit.formats.arpa_meaning import Mark, find_mark, interpreted
from ngramkit.formats.arpa_sections import Outline
from ngramkit.system.arrays import U32
from ngramkit.system.inputs import Input
from ngramkit.system.threads import map_in_order
from ngramkit.system.workshop import Workshop
from ngramkit.tables.assembly import assemble
from ngramkit.tables.rows import ROW_EXTRA_CELLS, DuplicateRowError, sort_rows
from ngramkit.tables.tables import Tables
from ngramkit.text.blocks import Block, Reading
from ngramkit.text.collecting import WordCollector
from ngramkit.text.markers import NO_WORD, UNK
from ngramkit.text.tokenizers import EXACT, Tokenizer

_CAPITAL_UNK = re.compile(rb"<UNK>(?<=\s<UNK>)(?=\s)")
_GROWTH = 16


class _Piece(NamedTuple):
    """The rows from one block."""

    rows: U32
    lines: Sequence[int]  # the line number of each


class _Rows:
    """The rows read so far. Memory follows what the file holds, whatever its header claims."""

    def __init__(self, outline: Outline) -> None:
        self.cells = np.empty(0, np.uint32)
        self.sections: list[range] = []
        self._outline = outline
        self._claimed = sum(n * (k + ROW_EXTRA_CELLS) for k, n in enumerate(outline.counts, 1))
        self._size = 0
        self._pieces: list[tuple[int, int, Sequence[int]]] = []  # position, row width, lines

    def add_section(self, pieces: Iterable[_Piece]) -> None:
        order = len(self.sections) + 1
        width = order + ROW_EXTRA_CELLS
        claimed = self._outline.counts[order - 1]
        start = self._size
        count = 0
        for rows, lines in pieces:
            if count + len(lines) > claimed:
                raise ModelFileError(
                    f"{self._outline.name}, line {lines[claimed - count]} is one {order}-gram more "
                    f"than the {claimed:,} that the header gives."
                )
            count += len(lines)
            self._pieces.append((self._size, width, lines))
            self._append(rows)
        if count < claimed:
            raise ModelFileError(
                f"{self._outline.place}: the {order}-grams end after {count:,}, but the header "
                f"gives {claimed:,}."
            )
        self.sections.append(range(start, self._size, width))

    def line_of(self, position: int) -> int:
        piece = bisect_right(self._pieces, position, key=lambda piece: piece[0]) - 1
        start, width, lines = self._pieces[piece]
        return lines[(position - start) // width]

    def _append(self, rows: U32) -> None:
        end = self._size + len(rows)
        if end > len(self.cells):
            capacity = self._claimed  # a true header ends up exact, with little copied on the way
            while capacity > _GROWTH * end:
                capacity = -(-capacity // _GROWTH)
            cells = np.empty(capacity, np.uint32)
            cells[: self._size] = self.cells[: self._size]
            self.cells = cells
        self.cells[self._size : end] = rows
        self._size = end


class ArpaFile:
    """An ARPA file whose header and words have been read. The orders then follow in turn."""

    def __init__(self, source: Input, encoding: str | None, checker: Tokenizer = EXACT) -> None:
        self.outline = Outline(source, Reading(encoding))
        self._checker = checker
        blocks = list(self.outline.section(1))
        # Some toolkits write <UNK>. In a file that also has <unk>, it is an ordinary word.
        self._has_capital_unk = _lists(blocks, b"<UNK>") and not _lists(blocks, b"<unk>")
        self._unigram_blocks = list(map(self._respelled, blocks))
        collector = WordCollector()
        numbers = [np.empty(0, np.uint32)]
        for block in self._unigram_blocks:
            entries = parse_entries(block, 1, checker)
            numbers.append(collector.add(block.data, entries.word_starts, entries.word_ends))
        self.distinct_words = np.count_nonzero(np.bincount(np.concatenate(numbers)))
        self.vocabulary, ids = collector.finish()
        self.mark = find_mark(self._unigram_blocks, ids) if checker is EXACT else Mark.NONE

    def blocks(self, order: int) -> Iterable[Block]:
        return (
            self._unigram_blocks
            if order == 1
            else map(self._respelled, self.outline.section(order))
        )

    def parse(self, order: int, block: Block) -> tuple[Entries, U32]:
        """Return a block's n-grams, and the ids of their words."""
        entries = parse_entries(block, order, self._checker)
        ids = self.vocabulary.find(block.data, entries.word_starts, entries.word_ends, NO_WORD)
        if ids.max(initial=UNK) == NO_WORD:
            line = entries.lines[ids.argmax() // order]
            raise line_error(block, line, "has a word that is not among the 1-grams")
        return entries, ids

    def _respelled(self, block: Block) -> Block:
        if not self._has_capital_unk:
            return block
        return block._replace(data=_CAPITAL_UNK.sub(b"<unk>", block.data))


def read_arpa(file: ArpaFile, threads: int) -> Tables:
    outline, vocabulary = file.outline, file.vocabulary
    rows = _Rows(outline)
    for order in range(1, len(outline.counts) + 1):
        rows.add_section(
            map_in_order(partial(_read_block, file, order), file.blocks(order), threads)
        )
    outline.read_to_end()
    if not outline.counts[0]:
        raise ModelFileError(f"{outline.name} is an empty model: it has no 1-grams.")

    try:
        orders = sort_rows(rows.cells, rows.sections, len(vocabulary), threads)
    except DuplicateRowError as duplicate:
        line = rows.line_of(duplicate.position)
        raise ModelFileError(f"{outline.name}, line {line} repeats an earlier n-gram.") from None
    del rows
    trie = assemble(orders, Workshop(threads))[0]
    ngrams = (len(vocabulary), *outline.counts[1:])
    return interpreted(Tables(vocabulary, trie, ngrams, EXACT, training={}), file.mark)


def _lists(blocks: list[Block], word: bytes) -> bool:
    return any(word in block.data and word in block.data.split() for block in blocks)


def _read_block(file: ArpaFile, order: int, block: Block) -> _Piece:
    entries, ids = file.parse(order, block)
    return _Piece(as_rows(entries, ids, order), _line_numbers(block, entries))


def _line_numbers(block: Block, entries: Entries) -> Sequence[int]:
    count = len(entries.lines)
    if count and entries.lines[-1] >= count:  # there are blank lines among them
        return [block.first_line + line for line in entries.lines.tolist()]
    return range(block.first_line, block.first_line + count)

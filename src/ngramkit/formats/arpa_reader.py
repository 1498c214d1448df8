"""Reading ARPA: lines -> rows of ids -> a trie."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError
from ngramkit.formats.arpa_lines import Entries, as_rows, line_error, parse_entries
from ngramkit.formats.arpa_meaning import interpreted, was_written_by_us
from ngramkit.formats.arpa_sections import Outline
from ngramkit.system.arrays import U32
from ngramkit.system.inputs import Input
from ngramkit.system.threads import map_in_order
from ngramkit.tables.assembly import assemble
from ngramkit.tables.rows import ROW_EXTRA_CELLS, DuplicateRowError, sort_rows
from ngramkit.tables.tables import Tables
from ngramkit.text.blocks import Block
from ngramkit.text.markers import NO_WORD, UNK
from ngramkit.text.tokenizers import EXACT
from ngramkit.text.vocabulary import Vocabulary, WordCollector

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


def read_arpa(source: Input, threads: int) -> Tables:
    outline = Outline(source)
    unigram_blocks = list(outline.section(1))
    # Some toolkits write <UNK>. In a file that also has <unk>, it is an ordinary word.
    capital_unk = _lists(unigram_blocks, b"<UNK>") and not _lists(unigram_blocks, b"<unk>")

    def respelled(blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            yield (
                block._replace(data=_CAPITAL_UNK.sub(b"<unk>", block.data))
                if capital_unk
                else block
            )

    unigram_blocks = list(respelled(unigram_blocks))
    vocabulary, is_ours = _read_vocabulary(unigram_blocks)
    rows = _Rows(outline)
    for order in range(1, len(outline.counts) + 1):
        blocks = unigram_blocks if order == 1 else respelled(outline.section(order))
        rows.add_section(map_in_order(partial(_read_block, vocabulary, order), blocks, threads))
    outline.read_to_end()
    if not outline.counts[0]:
        raise ModelFileError(f"{source.name} is an empty model: it has no 1-grams.")

    try:
        shapes, numbers = sort_rows(rows.cells, rows.sections, len(vocabulary), threads)
    except DuplicateRowError as duplicate:
        line = rows.line_of(duplicate.position)
        raise ModelFileError(f"{source.name}, line {line} repeats an earlier n-gram.") from None
    del rows
    trie = assemble(shapes, lambda shard, _: numbers[shard], threads)
    ngrams = (len(vocabulary), *outline.counts[1:])
    return interpreted(Tables(vocabulary, trie, ngrams, EXACT, training={}), is_ours)


def _lists(blocks: list[Block], word: bytes) -> bool:
    return any(word in block.data and word in block.data.split() for block in blocks)


def _read_vocabulary(blocks: list[Block]) -> tuple[Vocabulary, bool]:
    """Return the words, and whether we wrote the file."""
    collector = WordCollector()
    for block in blocks:
        entries = parse_entries(block, 1)
        collector.add(block.data, entries.word_starts, entries.word_ends)
    vocabulary, ids = collector.finish()
    return vocabulary, was_written_by_us(blocks, ids)


def _read_block(vocabulary: Vocabulary, order: int, block: Block) -> _Piece:
    entries = parse_entries(block, order)
    ids = vocabulary.find(block.data, entries.word_starts, entries.word_ends, NO_WORD)
    if ids.max(initial=UNK) == NO_WORD:
        line = entries.lines[ids.argmax() // order]
        raise line_error(block, line, "has a word that is not among the 1-grams")
    return _Piece(as_rows(entries, ids, order), _line_numbers(block, entries))


def _line_numbers(block: Block, entries: Entries) -> Sequence[int]:
    count = len(entries.lines)
    if count and entries.lines[-1] >= count:  # there are blank lines among them
        return [block.first_line + line for line in entries.lines.tolist()]
    return range(block.first_line, block.first_line + count)

"""Counts as text: on each line an n-gram, a tab and its count.

So that the table stays text, control characters are written as `\\x1b`, and a line that a
spreadsheet would compute or unquote gets a `'` before it. Reading undoes both.
"""

import re
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from ngramkit.counting.columns import ShardedCounts
from ngramkit.counting.from_rows import BadRowError, counts_from_rows
from ngramkit.counting.index import listed, parts_of
from ngramkit.errors import ModelFileError, TextError
from ngramkit.formats.arpa_lines import line_error
from ngramkit.limits import MAX_ORDER, MAX_TABLE_COUNT
from ngramkit.system.arrays import F64, I64, U8, U32
from ngramkit.system.decimals import MOST_FLOAT_BYTES, parse_float, write_whole
from ngramkit.system.inputs import Input
from ngramkit.system.jit import kernel, signed
from ngramkit.system.threads import map_in_order
from ngramkit.text.blocks import Block, file_blocks
from ngramkit.text.collecting import WordCollector
from ngramkit.text.display import shown_in_bulk
from ngramkit.text.markers import RESERVED_WORDS
from ngramkit.text.spelling import Spellings, phrases, require_no_white_space, spell, write_words
from ngramkit.text.splitting import split
from ngramkit.text.tokenizers import EXACT
from ngramkit.text.vocabulary import Vocabulary

_TAB, _NEWLINE = b"\t\n"
_NEEDS_GUARD = re.compile(rb"\n(?='*[=+@\"-])")
_GUARD = re.compile(rb"\n'(?='*[=+@\"-])")
_ESCAPE = re.compile(rb"\\x(0[0-8e-f]|[189][0-9a-f]|7f|5c)")


def write_counts(counts: ShardedCounts, file: BinaryIO, threads: int) -> None:
    """Write every n-gram, the shortest first."""
    require_no_white_space(counts.vocabulary, "a table of counts")
    tasks = [(n, part) for n in range(1, counts.order + 1) for part in parts_of(counts, n)]
    for text in map_in_order(
        lambda task: table_lines(counts.vocabulary, *listed(counts, *task)), tasks, threads
    ):
        file.write(text)


def table_lines(vocabulary: Vocabulary, ngrams: U32, counts: I64) -> bytes:
    words = spell(vocabulary.table, ngrams.ravel())
    out = words.room(len(counts) * MOST_FLOAT_BYTES)
    text = out[: _write_lines(words, ngrams.shape[1], counts, out)].tobytes()
    text = shown_in_bulk(text.replace(b"\\x", b"\\x5cx"), keep=b"\t\n")
    return _NEEDS_GUARD.sub(b"\n'", b"\n" + text)[1:]


def read_counts(source: Input, threads: int) -> ShardedCounts:
    """Read lines in any order. Each part of an n-gram must have a line of its own."""
    collector = WordCollector()
    by_order: list[list[U32]] = [[] for _ in range(MAX_ORDER)]
    for block in file_blocks(source, "reading"):
        for rows in _parse(block, collector):
            by_order[rows.shape[1] - 2].append(rows)
    while by_order and not by_order[-1]:
        by_order.pop()
    vocabulary, ids = collector.finish()
    if len(vocabulary) == len(RESERVED_WORDS):
        raise ModelFileError(f"{source.name} is empty: it has no counts of words.")
    try:
        return counts_from_rows(vocabulary, ids, by_order, threads)
    except BadRowError as bad:
        (ngram,) = phrases(vocabulary.table, bad.ngram, np.array([len(bad.ngram)]))
        raise ModelFileError(f"{source.name}: the n-gram {ngram!r} {bad.fault}.") from None


def _parse(block: Block, collector: WordCollector) -> Iterable[U32]:
    """Yield, for each order in the block, rows of word numbers that end in a count."""
    try:
        data, rule = EXACT.prepare(block)
    except TextError as fault:
        raise ModelFileError(str(fault)) from None
    data = _GUARD.sub(b"\n", b"\n" + data)[1:]
    data = _ESCAPE.sub(lambda match: chr(int(match[1], 16)).encode(), data)
    spans = split(data, rule, block.line_count)
    fields = np.diff(spans.line_ends.astype(np.int64), prepend=0)
    lines = np.flatnonzero(fields)
    orders, last = fields[lines] - 1, spans.line_ends[lines].astype(np.int64) - 1
    counts = np.empty(len(lines))
    _parse_numbers(data, spans.starts[last], spans.ends[last], counts)
    sound = (counts >= 1) & (counts <= MAX_TABLE_COUNT) & (counts == np.floor(counts))
    sound &= (orders >= 1) & (orders <= MAX_ORDER)
    if not sound.all():
        wanted = f"1 to {MAX_ORDER} words and a count from 1 to {MAX_TABLE_COUNT:,}"
        raise line_error(block, lines[sound.argmin()], f"is not an n-gram of {wanted}")
    for order in np.unique(orders).tolist():
        chosen = orders == order
        words = (last[chosen, None] + np.arange(-order, 0)).ravel()
        numbers = collector.add(data, spans.starts[words], spans.ends[words])
        yield np.column_stack([numbers.reshape(-1, order), counts[chosen].astype(np.uint32)])


@kernel
def _parse_numbers(data: bytes, starts: U32, ends: U32, numbers: F64) -> None:
    for index in range(len(starts)):
        numbers[index] = parse_float(data, signed(starts[index]), signed(ends[index]))


@kernel
def _write_lines(words: Spellings, order: int, counts: I64, out: U8) -> int:
    at = 0
    for row in range(len(counts)):
        at = write_words(out, at, words, row * order, (row + 1) * order)
        out[at] = _TAB
        at = write_whole(out, at + 1, counts[row])
        out[at] = _NEWLINE
        at += 1
    return at

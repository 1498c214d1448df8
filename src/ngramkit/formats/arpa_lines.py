"""Parsing the lines of one ARPA section: a log-probability, the words, and perhaps a back-off."""

from typing import NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError, TextError, quoted
from ngramkit.system.arrays import F32, U32
from ngramkit.system.decimals import parse_float
from ngramkit.system.jit import kernel, signed, unsigned
from ngramkit.tables.rows import ROW_EXTRA_CELLS
from ngramkit.text.blocks import Block
from ngramkit.text.markers import NO_WORD
from ngramkit.text.splitting import Spans, split
from ngramkit.text.tokenizers import Tokenizer

_BAD_FIELDS, _BAD_PROB, _POSITIVE_PROB, _BAD_BACKOFF = range(1, 5)
_FAULTS = {
    _BAD_FIELDS: "does not have a log-probability, {order} word(s) and at most a back-off",
    _BAD_PROB: "does not start with a number",
    _POSITIVE_PROB: "has a positive log-probability, which is a probability above 1",
    _BAD_BACKOFF: "has a word too many, or a back-off that is not a number",
}


class Entries(NamedTuple):
    """The n-grams in a block. Blank lines have none."""

    word_starts: U32  # `order` words per n-gram
    word_ends: U32
    probs: F32
    backoffs: F32
    lines: U32  # each n-gram's index among the block's lines


def parse_entries(block: Block, order: int, checker: Tokenizer) -> Entries:
    try:
        data, rule = checker.prepare(block)
    except TextError as fault:
        raise ModelFileError(
            f"{fault} For a model, that is an option of `ngramkit convert`."
        ) from None
    spans = split(data, rule, block.line_count)
    room = block.line_count
    entries = Entries(
        spans.starts,  # in place: words only move down, over fields that have been read
        spans.ends,
        np.empty(room, np.float32),
        np.empty(room, np.float32),
        np.empty(room, np.uint32),
    )
    count, fault_code = _parse(data, spans, order, entries)
    if fault_code:
        raise line_error(block, entries.lines[count], _FAULTS[fault_code].format(order=order))
    starts, ends, probs, backoffs, lines = entries
    words = count * order
    return Entries(starts[:words], ends[:words], probs[:count], backoffs[:count], lines[:count])


def line_error(block: Block, line_index: int, fault: str) -> ModelFileError:
    line = block.data.split(b"\n")[line_index]
    return ModelFileError(f"{block.place(int(line_index))} {fault}: {quoted(line)}")


def as_rows(entries: Entries, ids: U32, order: int) -> U32:
    """Return the n-grams as `tables.rows` takes them, given the id of each word."""
    rows = np.empty(len(entries.probs) * (order + ROW_EXTRA_CELLS), np.uint32)
    _fill_rows(entries, ids, order, rows, rows.view(np.float32))
    return rows


@kernel
def _parse(data: bytes, spans: Spans, order: int, entries: Entries) -> tuple[int, int]:
    """Return the number of good entries, and the fault that stopped the work, or 0."""
    count = first = 0
    for line in range(len(spans.line_ends)):
        end = signed(spans.line_ends[line])
        if first == end:
            continue
        entries.lines[count] = line
        if not order + 1 <= end - first <= order + 2:
            return count, _BAD_FIELDS
        prob = parse_float(data, signed(spans.starts[first]), signed(spans.ends[first]))
        if not prob <= 0:
            return count, _POSITIVE_PROB if prob > 0 else _BAD_PROB
        backoff = 0.0
        if end - first == order + 2:
            last = end - 1
            backoff = parse_float(data, signed(spans.starts[last]), signed(spans.ends[last]))
            if not np.float32(backoff) < np.inf:
                return count, _BAD_BACKOFF
        entries.probs[count] = prob
        entries.backoffs[count] = backoff
        word = 0
        while word < order:
            target, source = unsigned(count * order + word), unsigned(first + 1 + word)
            entries.word_starts[target] = spans.starts[source]
            entries.word_ends[target] = spans.ends[source]
            word += 1
        count += 1
        first = end
    return count, 0


@kernel
def _fill_rows(entries: Entries, ids: U32, order: int, rows: U32, values: F32) -> None:
    for row in range(len(entries.probs)):
        start = row * (order + ROW_EXTRA_CELLS)
        for word in range(order):
            rows[unsigned(start + word)] = ids[unsigned(row * order + word)]
        rows[unsigned(start + order)] = NO_WORD
        values[unsigned(start + order + 1)] = entries.probs[row]
        values[unsigned(start + order + 2)] = entries.backoffs[row]

"""Finding the words and lines in a block's bytes."""

from typing import NamedTuple

import numpy as np

from ngramkit.system.arrays import U32
from ngramkit.system.intrinsics import VECTOR_BYTES, lanes_at_most, trailing_zeros
from ngramkit.system.jit import kernel, signed, unsigned

_SPACE = ord(" ")
NO_LINE_END = -1  # as a line end: the text is one line, whatever it holds


class SplitRule(NamedTuple):
    separators: int  # bit b is set if byte b ends a word
    line_end: int  # the separator that also ends a line


def split_rule(separators: str, line_end: str | None) -> SplitRule:
    """Return the rule for these characters, none of which may come after the space in ASCII."""
    bits = sum(1 << ord(character) for character in separators)
    return SplitRule(bits, ord(line_end) if line_end else NO_LINE_END)


class Spans(NamedTuple):
    """Where words lie in some bytes, and which line each belongs to."""

    starts: U32
    ends: U32
    line_ends: U32  # per line, the number of words up to its end


def empty_spans(byte_count: int, line_count: int) -> Spans:
    """Return room for the most words that so many bytes can hold."""
    words = byte_count // 2 + 1
    return Spans(*(np.empty(size, np.uint32) for size in (words, words, line_count + 1)))


def split(data: bytes, rule: SplitRule, line_count: int) -> Spans:
    """Return the words of a padded text."""
    spans = empty_spans(len(data), line_count)
    words = find_spans(data, rule, spans)
    return Spans(spans.starts[:words], spans.ends[:words], spans.line_ends[:line_count])


@kernel
def find_spans(data: bytes, rule: SplitRule, spans: Spans) -> int:
    """Fill `spans` and return the number of words. The last word must have a separator after it."""
    words = unsigned(0)
    lines = unsigned(0)
    start = 0
    for offset in range(0, len(data) - VECTOR_BYTES, VECTOR_BYTES):
        candidates = lanes_at_most(data, offset, _SPACE)
        while candidates:
            end = offset + trailing_zeros(candidates)
            candidates &= candidates - unsigned(1)
            byte = data[end]
            if (rule.separators >> byte) & 1:
                # Write always and count sometimes: a branch here would often be mispredicted.
                spans.starts[words] = start
                spans.ends[words] = end
                words += unsigned(end > start)
                spans.line_ends[lines] = words
                lines += unsigned(byte == rule.line_end)
                start = end + 1
    return signed(words)

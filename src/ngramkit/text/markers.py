"""The three reserved words, and putting the sentence markers around each line."""

from typing import NamedTuple

import numpy as np

from ngramkit.system.arrays import U32
from ngramkit.system.jit import kernel, signed

RESERVED_WORDS = ("<unk>", "<s>", "</s>")
UNK, BOS, EOS = range(3)
NO_WORD = 0xFFFF_FFFF


class Framed(NamedTuple):
    """Sentences as one run of ids. Each opens with `BOS`, or `NO_WORD` if it has no context."""

    ids: U32
    starts: U32  # where each sentence starts in `ids`, then where the last one ends
    first_words: U32  # per sentence, the index of its first real word among the block's words


class Framing(NamedTuple):
    bos: bool = True
    eos: bool = True
    skip_blank: bool = False
    boundaries: bool = True  # without them, markers are never added, and typed ones are dropped


def empty_framed(word_count: int, line_count: int) -> Framed:
    sizes = (word_count + 2 * line_count, line_count + 1, line_count)
    return Framed(*(np.empty(size, np.uint32) for size in sizes))


@kernel
def frame_lines(words: U32, line_ends: U32, framing: Framing, framed: Framed) -> tuple[int, int]:
    """Mark each line. Markers typed around a line are its own; inside it they become `UNK`.

    Return the number of sentences, and the first line with a marker inside it, or -1.
    """
    sentences = 0
    stray_line = -1
    size = 0
    line_start = 0
    for line in range(len(line_ends)):
        line_end = signed(line_ends[line])
        first, end = line_start, line_end
        while first < end and words[first] == BOS:
            first += 1
        while first < end and words[end - 1] == EOS:
            end -= 1
        if first < end or not framing.skip_blank:
            framed.starts[sentences] = size
            framed.first_words[sentences] = first
            sentences += 1
            opens = framing.bos or first > line_start
            framed.ids[size] = BOS if opens and framing.boundaries else NO_WORD
            size += 1
            for index in range(first, end):
                word = words[index]
                if BOS <= word <= EOS:
                    word = UNK
                    stray_line = line if stray_line < 0 else stray_line
                framed.ids[size] = word
                size += 1
            if framing.boundaries and (framing.eos or end < line_end):
                framed.ids[size] = EOS
                size += 1
        line_start = line_end
    framed.starts[sentences] = size
    return sentences, stray_line

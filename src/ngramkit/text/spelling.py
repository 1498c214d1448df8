"""From word ids back to bytes, in bulk."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError, quoted
from ngramkit.system.arrays import I64, U8, U32
from ngramkit.system.intrinsics import load8, prefetch, store8
from ngramkit.system.jit import helper, kernel, unsigned
from ngramkit.text.tokenizers import EXACT
from ngramkit.text.vocabulary import Vocabulary
from ngramkit.text.word_table import TEXT_PADDING, WordTable

_AHEAD = 48
_SPACE = ord(" ")


class Spellings(NamedTuple):
    """Where some words lie in a vocabulary's text."""

    text: U8
    starts: I64
    sizes: I64

    def room(self, extra_bytes: int) -> U8:
        """Return a buffer for all the words, a separator after each, and so much more."""
        size = int(self.sizes.sum()) + len(self.sizes) + extra_bytes
        return np.empty(size + TEXT_PADDING, np.uint8)


def spell(table: WordTable, ids: U32) -> Spellings:
    words = Spellings(table.text, np.empty(len(ids), np.int64), np.empty(len(ids), np.int64))
    if not _locate(table, ids, words):
        raise ModelFileError("the model is damaged: its vocabulary makes no sense.")
    return words


def phrases(table: WordTable, ids: U32, ends: I64) -> list[str]:
    """Return runs of ids, which end at `ends`, as words with spaces between."""
    words = spell(table, ids)
    out = words.room(0)
    byte_ends = np.empty_like(ends)
    _write_phrases(words, ends, out, byte_ends)
    data = out.tobytes()
    return [data[a:b].decode(errors="replace") for a, b in pairwise([0, *byte_ends.tolist()])]


def require_no_white_space(vocabulary: Vocabulary, format_name: str) -> None:
    """Refuse a vocabulary that a format with spaces between words would garble."""
    _, text, offsets = vocabulary.table
    controls = np.flatnonzero(text <= _SPACE)
    spaces = controls[np.isin(text[controls], list(EXACT.separators.encode()))]
    if len(spaces):
        word = vocabulary[int(np.searchsorted(offsets[1:-1], spaces[0], "right"))]
        raise ModelFileError(
            f"the word {quoted(word)} holds white space, which {format_name} cannot store. "
            "Train with a visible symbol such as '_' in its place."
        )


@helper
def write_words(out: U8, at: int, words: Spellings, first: int, end: int) -> int:
    """Write some of the words with spaces between. Return where they end."""
    for word in range(first, end):
        prefetch(words.text, words.starts[unsigned(min(word + _AHEAD, len(words.starts) - 1))])
        start, size = words.starts[unsigned(word)], words.sizes[unsigned(word)]
        store8(out, at, load8(words.text, start))
        store8(out, at + 8, load8(words.text, start + 8))
        done = 16
        while done < size:
            store8(out, at + done, load8(words.text, start + done))
            done += 8
        out[unsigned(at + size)] = _SPACE
        at += size + 1
    return at - (first < end)


@kernel
def _locate(table: WordTable, ids: U32, words: Spellings) -> bool:
    """Return whether every word lies within the text."""
    sound = True
    for index in range(len(ids)):
        prefetch(table.offsets, ids[unsigned(min(index + _AHEAD, len(ids) - 1))])
        word = unsigned(ids[index])
        start, end = table.offsets[word], table.offsets[word + unsigned(1)]
        words.starts[index] = start
        words.sizes[index] = end - start
        sound &= (start >= 0) & (start <= end) & (end <= len(table.text) - TEXT_PADDING)
    return sound


@kernel
def _write_phrases(words: Spellings, ends: I64, out: U8, byte_ends: I64) -> None:
    at = first = 0
    for phrase in range(len(ends)):
        byte_ends[phrase] = at = write_words(out, at, words, first, ends[phrase])
        first = ends[phrase]

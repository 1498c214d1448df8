"""Writing ARPA in the form that every reader takes. Each number reads back as the same float32."""

from typing import Any, BinaryIO

import numpy as np

from ngramkit.errors import ModelFileError, quoted
from ngramkit.formats.decimals import MOST_FLOAT_BYTES, write_float32
from ngramkit.system.arrays import U8
from ngramkit.system.intrinsics import load8, prefetch, store8
from ngramkit.system.jit import helper, kernel
from ngramkit.system.progress import progress
from ngramkit.system.threads import map_in_order, slices
from ngramkit.tables.listing import Listing, list_ngrams
from ngramkit.tables.tables import Tables
from ngramkit.text.tokenizers import EXACT
from ngramkit.text.vocabulary import Vocabulary
from ngramkit.text.word_table import TEXT_PADDING, WordTable

_LOG_ZERO = np.float32(-99)
_TASK_WORDS = 1 << 17
_AHEAD = 16
_TAB, _NEWLINE, _SPACE = b"\t\n "


def write_arpa(tables: Tables, file: BinaryIO, threads: int) -> None:
    _require_writable_words(tables.vocabulary)
    order = len(tables.ngrams)
    counts = "".join(f"ngram {n}={count}\n" for n, count in enumerate(tables.ngrams, 1))
    file.write(f"\\data\\\n{counts}".encode())

    def lines(task: tuple[int, slice]) -> tuple[U8, int]:
        depth, slots = task
        listing = list_ngrams(tables.trie, depth, slots)
        out = np.empty(_most_bytes(tables.vocabulary.table, listing), np.uint8)
        size = _write_lines(tables.vocabulary.table, listing, depth + 1 < order, out)
        return out[:size], len(listing.probs)

    with progress("writing ARPA", sum(tables.ngrams), " n-grams") as advance:
        for depth, slots in enumerate(tables.trie.levels[:, 1].tolist()):
            file.write(f"\n\\{depth + 1}-grams:\n".encode())
            tasks = ((depth, part) for part in slices(slots, _TASK_WORDS // (depth + 1)))
            for text, count in map_in_order(lines, tasks, threads):
                file.write(text.data)
                advance(count)
    file.write(b"\n\\end\\\n")


def _require_writable_words(vocabulary: Vocabulary) -> None:
    _, text, offsets = vocabulary.table
    if (
        offsets[0] != 0
        or offsets[-1] != len(text) - TEXT_PADDING
        or np.any(offsets[1:] <= offsets[:-1])
    ):
        raise ModelFileError("the model is damaged: its vocabulary makes no sense.")
    controls = np.flatnonzero(text <= _SPACE)
    spaces = controls[np.isin(text[controls], list(EXACT.separators.encode()))]
    if len(spaces):
        word = vocabulary[
            min(int(np.searchsorted(offsets, spaces[0], "right")), len(vocabulary)) - 1
        ]
        raise ModelFileError(
            f"the word {quoted(word)} holds white space, which ARPA cannot store. Save as .ngk, "
            "or train with a visible symbol such as '_' in its place."
        )


@kernel
def _most_bytes(table: WordTable, listing: Listing) -> int:
    size = len(listing.words) * 2 * MOST_FLOAT_BYTES + TEXT_PADDING
    for row in range(len(listing.words)):
        for column in range(listing.words.shape[1]):
            word = listing.words[row, column]
            size += table.offsets[word + 1] - table.offsets[word] + 1
    return size


@helper
def _write_number(out: U8, at: int, value: Any) -> int:
    return write_float32(out, at, value if np.isfinite(value) else _LOG_ZERO)


@kernel
def _write_lines(table: WordTable, listing: Listing, with_backoffs: bool, out: U8) -> int:
    rows, length = listing.words.shape
    at = 0
    for row in range(rows):
        ahead = min(row + _AHEAD, rows - 1)
        at = _write_number(out, at, listing.probs[row])
        for column in range(length):
            prefetch(table.text, table.offsets[listing.words[ahead, column]])
            out[np.uint64(at)] = _SPACE if column else _TAB
            at += 1
            word = listing.words[row, column]
            start = table.offsets[word]
            size = table.offsets[word + 1] - start
            store8(out, at, load8(table.text, start))
            store8(out, at + 8, load8(table.text, start + 8))
            done = 16
            while done < size:
                store8(out, at + done, load8(table.text, start + done))
                done += 8
            at += size
        if with_backoffs:
            out[np.uint64(at)] = _TAB
            at = _write_number(out, at + 1, listing.backoffs[row])
        out[np.uint64(at)] = _NEWLINE
        at += 1
    return at

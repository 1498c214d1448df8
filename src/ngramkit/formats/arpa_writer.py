"""Writing ARPA in the form that every reader takes. Each number reads back as the same float32."""

from typing import BinaryIO, NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError, quoted
from ngramkit.formats.decimals import MOST_FLOAT_BYTES, shortest_digits, write_float32
from ngramkit.system.arrays import F32, F64, I64, U8, U32
from ngramkit.system.intrinsics import choose, load8, prefetch, store8
from ngramkit.system.jit import helper, kernel, unsigned
from ngramkit.system.outputs import release_written
from ngramkit.system.progress import progress
from ngramkit.system.threads import map_in_order, slices
from ngramkit.tables.listing import Listing, list_ngrams
from ngramkit.tables.tables import Tables
from ngramkit.text.tokenizers import EXACT
from ngramkit.text.vocabulary import Vocabulary
from ngramkit.text.word_table import TEXT_PADDING, WordTable

_LOG_ZERO = np.float32(-99)
_TASK_WORDS = 1 << 16
_TASKS_PER_RELEASE = 32
_AHEAD = 48
_TAB, _NEWLINE, _SPACE = b"\t\n "


def write_arpa(tables: Tables, file: BinaryIO, threads: int) -> None:
    _require_writable_words(tables.vocabulary)
    order = len(tables.ngrams)
    counts = "".join(f"ngram {n}={count}\n" for n, count in enumerate(tables.ngrams, 1))
    file.write(f"\\data\\\n{counts}".encode())

    def lines(task: tuple[int, slice]) -> tuple[U8, int]:
        depth, slots = task
        listing = list_ngrams(tables.trie, depth, slots)
        return _lines(tables.vocabulary.table, listing, depth + 1 < order), len(listing.probs)

    with progress("writing ARPA", sum(tables.ngrams), " n-grams") as advance:
        for depth, slots in enumerate(tables.trie.levels[:, 1].tolist()):
            file.write(f"\n\\{depth + 1}-grams:\n".encode())
            tasks = ((depth, part) for part in slices(slots, _TASK_WORDS // (depth + 1)))
            for done, (text, count) in enumerate(map_in_order(lines, tasks, threads), 1):
                file.write(text.data)
                advance(count)
                if done % _TASKS_PER_RELEASE == 0:
                    release_written(file)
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


class _Column(NamedTuple):
    """Numbers ready to print. Finding digits in a loop of its own lets that loop vectorise."""

    values: F32
    digits: F64
    decimals: I64


def _column(values: F32) -> _Column:
    column = _Column(values, np.empty(len(values)), np.empty(len(values), np.int64))
    _find_digits(column)
    return column


def _lines(table: WordTable, listing: Listing, with_backoffs: bool) -> U8:
    words = listing.words.ravel()
    starts, sizes = np.empty((2, len(words)), np.int64)
    room = _locate(table, words, starts, sizes) + len(listing.probs) * 2 * MOST_FLOAT_BYTES
    out = np.empty(room + TEXT_PADDING, np.uint8)
    probs = _column(listing.probs)
    backoffs = _column(listing.backoffs if with_backoffs else listing.backoffs[:0])
    return out[
        : _write_lines(table.text, starts, sizes, listing.words.shape[1], probs, backoffs, out)
    ]


@kernel
def _find_digits(column: _Column) -> None:
    for index in range(len(column.values)):
        value = column.values[index]
        value = choose(abs(value) < np.inf, value, _LOG_ZERO)
        column.values[index] = value
        column.digits[index], column.decimals[index] = shortest_digits(value)


@kernel
def _locate(table: WordTable, words: U32, starts: I64, sizes: I64) -> int:
    """Find each word's bytes. Return how many they take, with a separator each."""
    total = 0
    for index in range(len(words)):
        prefetch(table.offsets, words[unsigned(min(index + _AHEAD, len(words) - 1))])
        word = unsigned(words[index])
        starts[index] = table.offsets[word]
        sizes[index] = table.offsets[word + unsigned(1)] - table.offsets[word]
        total += sizes[index] + 1
    return total


@helper
def _write_number(out: U8, at: int, column: _Column, row: int) -> int:
    return write_float32(out, at, column.values[row], column.digits[row], column.decimals[row])


@kernel
def _write_lines(
    text: U8, starts: I64, sizes: I64, order: int, probs: _Column, backoffs: _Column, out: U8
) -> int:
    at = 0
    for row in range(len(probs.values)):
        at = _write_number(out, at, probs, row)
        separator = _TAB
        for word in range(row * order, (row + 1) * order):
            prefetch(text, starts[unsigned(min(word + _AHEAD, len(starts) - 1))])
            out[unsigned(at)] = separator
            separator = _SPACE
            start, size = starts[unsigned(word)], sizes[unsigned(word)]
            store8(out, at + 1, load8(text, start))
            store8(out, at + 9, load8(text, start + 8))
            done = 16
            while done < size:
                store8(out, at + 1 + done, load8(text, start + done))
                done += 8
            at += 1 + size
        if len(backoffs.values):
            out[unsigned(at)] = _TAB
            at = _write_number(out, at + 1, backoffs, row)
        out[unsigned(at)] = _NEWLINE
        at += 1
    return at

"""Writing ARPA in the form that every reader takes. Each number reads back as the same float32."""

from collections.abc import Callable
from typing import BinaryIO, NamedTuple

import numpy as np

from ngramkit.formats.arpa_meaning import LOG_ZERO, marked_start, plain_listings, require_plain_form
from ngramkit.system.arrays import F32, F64, I64, U8
from ngramkit.system.decimals import MOST_FLOAT_BYTES, shortest_digits, write_float32
from ngramkit.system.intrinsics import choose
from ngramkit.system.jit import helper, kernel, unsigned
from ngramkit.system.outputs import release_written
from ngramkit.system.progress import progress
from ngramkit.system.threads import map_in_order
from ngramkit.tables.listing import Listing
from ngramkit.tables.tables import Tables
from ngramkit.text.spelling import Spellings, require_no_white_space, spell, write_words
from ngramkit.text.word_table import WordTable

_TASKS_PER_RELEASE = 32
_TAB, _NEWLINE = b"\t\n"


def write_arpa(tables: Tables, file: BinaryIO, threads: int) -> None:
    require_no_white_space(tables.vocabulary, "ARPA")
    require_plain_form(tables)
    order = len(tables.ngrams)
    counts = "".join(f"ngram {n}={count}\n" for n, count in enumerate(tables.ngrams, 1))
    file.write(f"\\data\\\n{counts}".encode())

    def lines(task: Callable[[], Listing]) -> tuple[U8, int]:
        listing = task()
        count, length = listing.words.shape
        return _lines(tables.vocabulary.table, listing, with_backoffs=length < order), count

    with progress("writing ARPA", sum(tables.ngrams), " n-grams") as advance:
        for depth in range(order):
            file.write(f"\n\\{depth + 1}-grams:\n".encode())
            tasks = plain_listings(tables.trie, depth + 1)
            for done, (text, count) in enumerate(map_in_order(lines, tasks, threads), 1):
                is_start = depth == 0 and done == 1
                file.write(marked_start(text.tobytes(), tables) if is_start else text.data)
                advance(count)
                if done % _TASKS_PER_RELEASE == 0:
                    release_written(file)
    file.write(b"\n\\end\\\n")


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
    rows, order = listing.words.shape
    words = spell(table, listing.words.ravel())
    out = words.room(rows * 2 * MOST_FLOAT_BYTES)
    probs = _column(listing.probs)
    backoffs = _column(listing.backoffs if with_backoffs else listing.backoffs[:0])
    return out[: _write_lines(words, order, probs, backoffs, out)]


@kernel
def _find_digits(column: _Column) -> None:
    for index in range(len(column.values)):
        value = column.values[index]
        value = choose(abs(value) < np.inf, value, LOG_ZERO)
        column.values[index] = value
        column.digits[index], column.decimals[index] = shortest_digits(value)


@helper
def _write_number(out: U8, at: int, column: _Column, row: int) -> int:
    return write_float32(out, at, column.values[row], column.digits[row], column.decimals[row])


@kernel
def _write_lines(words: Spellings, order: int, probs: _Column, backoffs: _Column, out: U8) -> int:
    at = 0
    for row in range(len(probs.values)):
        at = _write_number(out, at, probs, row)
        out[unsigned(at)] = _TAB
        at = write_words(out, at + 1, words, row * order, (row + 1) * order)
        if len(backoffs.values):
            out[unsigned(at)] = _TAB
            at = _write_number(out, at + 1, backoffs, row)
        out[unsigned(at)] = _NEWLINE
        at += 1
    return at

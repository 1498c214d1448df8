"""A window: some lists of one order, laid out in memory for many searches at once."""

from typing import NamedTuple

import numpy as np

from ngramkit.system.arrays import F32, F64, U32, mapped_zeros
from ngramkit.system.columns import Column
from ngramkit.system.intrinsics import as_uint32, choose, lanes_at_least, prefetch, trailing_zeros
from ngramkit.system.jit import helper, kernel, signed, unsigned
from ngramkit.system.threads import run_all
from ngramkit.tables.lists import Lists

BYTES_PER_ENTRY = 8  # at most, per context and per n-gram; twice that with masses

_REACH = 8  # records that one comparison covers
_AHEAD = 24
_GUESSING_ROUNDS = 5  # then halve, in case a list's words are not spread evenly


class Finished(NamedTuple):
    """An order whose probabilities are known."""

    lists: Lists
    probs: Column
    masses: Column | None = None  # per context, what its whole distribution sums to


class Found(NamedTuple):
    """Per n-gram that was looked up."""

    indices: U32
    probs: F32
    masses: F64  # of its context; empty if the order has none


class Window(NamedTuple):
    first_context: int
    first_ngram: int
    word_count: int
    starts: U32
    records: U32  # each n-gram's word and probability, side by side
    masses: F64

    def find(self, contexts: U32, words: U32) -> Found:
        """Look n-grams up. One that is not there gets the index of another."""
        contexts = contexts - np.uint32(self.first_context) if self.first_context else contexts
        masses = np.take(self.masses, contexts) if len(self.masses) else self.masses
        found = Found(np.empty_like(words), np.empty(len(words), np.float32), masses)
        _find(self, contexts, words, found, np.empty((len(words), 4), np.uint32))
        return found


def load_window(order: Finished, parts: range, word_count: int, threads: int) -> Window:
    contexts, ngrams = order.lists.span(parts.start, parts.stop)
    starts = mapped_zeros(contexts.stop - contexts.start + 1, np.uint32)
    records = mapped_zeros(2 * (ngrams.stop - ngrams.start + _REACH), np.uint32)

    def load(part: int) -> None:
        span = order.lists.span(part)
        first = span.ngrams.start - ngrams.start
        _load(
            first,
            order.lists.sizes[span.contexts].astype(np.uint32),
            order.lists.words[span.ngrams],
            order.probs[span.ngrams].view(np.uint32),
            starts[span.contexts.start - contexts.start + 1 :],
            records[2 * first :],
        )

    run_all(load, parts, threads)
    masses = np.empty(0) if order.masses is None else order.masses[contexts]
    return Window(contexts.start, ngrams.start, word_count, starts, records, masses)


@kernel
def _load(end: int, sizes: U32, words: U32, probs: U32, ends: U32, records: U32) -> None:
    for index in range(len(sizes)):
        end += sizes[index]
        ends[index] = end
    for index in range(len(words)):
        records[unsigned(2 * index)] = words[index]
        records[unsigned(2 * index + 1)] = probs[index]


@helper
def _aim(search: U32, query: int, low: int, high: int, guess: int) -> None:
    """Note a search: its word is from `low` up to `high`, and probably near `guess`."""
    search[0], search[1], search[2] = query, low, high
    search[3] = max(min(guess - _REACH // 2, high - _REACH), low)


@kernel
def _find(window: Window, contexts: U32, words: U32, found: Found, searches: U32) -> None:
    """Ids are spread evenly, so guess a word's place from its id; then from how far off that was.

    Each round goes through all the searches that are left, so that their reads overlap.
    """
    records, per_word = window.records, 1 / window.word_count
    for query in range(len(words)):
        prefetch(window.starts, contexts[unsigned(min(query + 2 * _AHEAD, len(words) - 1))])
        low = signed(window.starts[contexts[query]])
        high = signed(window.starts[contexts[query] + unsigned(1)])
        _aim(searches[query], query, low, high, low + int(words[query] * per_word * (high - low)))

    left, rounds = len(words), 0
    while left:
        count, left, rounds = left, 0, rounds + 1
        for index in range(count):
            ahead = 2 * signed(searches[unsigned(min(index + _AHEAD, count - 1)), 3])
            prefetch(records, ahead)
            prefetch(records, ahead + 2 * _REACH - 1)
            search = searches[unsigned(index)]
            query, low, high = search[0], signed(search[1]), signed(search[2])
            at, word = signed(search[3]), signed(words[query])
            lanes = lanes_at_least(records, 2 * at, word) & unsigned(0x5555) | unsigned(0x4000)
            at += trailing_zeros(lanes) >> 1
            at = max(min(at, high - 1), 0)
            miss = word - signed(records[unsigned(2 * at)])
            found.indices[query] = window.first_ngram + at
            as_uint32(found.probs)[query] = records[unsigned(2 * at + 1)]

            low, high = choose(miss > 0, at + 1, low), choose(miss > 0, high, at)
            context = contexts[query]
            size = window.starts[context + unsigned(1)] - window.starts[context]
            guess = at + int(miss * per_word * size)
            guess = guess if rounds < _GUESSING_ROUNDS else low + high >> 1
            _aim(searches[unsigned(left)], signed(query), low, high, guess)
            left += (miss != 0) & (low < high)

"""Looking n-grams up in KenLM's probing hash tables, where they lie.

The vocabulary is a table from a word's MurmurHash64A to its number. Unigrams are an array by that
number. Each higher order is a table whose key chains the numbers from an n-gram's last word back to
its first. Probing is linear from the key modulo the size, and a key of 0 is an empty slot. Only
keys are stored, so a collision is possible, as it is in KenLM.

The sign of a stored probability is a flag, set if no longer n-gram ends in this one. A back-off of
-0.0 says that no longer n-gram starts with it.

Scoring has fixed ids for the markers. So every other word's id is its number plus `ID_SHIFT`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ngramkit.system.arrays import F32, I64, U8, U32
from ngramkit.system.intrinsics import as_float32, choose, load8, prefetch
from ngramkit.system.jit import helper, signed, unsigned
from ngramkit.tables.lookup import WINDOW, Scores, Walks, opens_sentence
from ngramkit.text.markers import BOS, EOS, NO_WORD, UNK

ID_SHIFT = 2
KEY_CELLS = 2  # before an entry's value
NOT_FOUND = -1

_MURMUR = unsigned(0xC6A4_A793_5BD1_E995)
_MURMUR_SHIFT = unsigned(47)
_CHAIN, _LINK = unsigned(8_978_948_897_894_561_157), unsigned(17_894_857_484_156_487_943)
_BATCH = 64
_LAG = 32


class Probing(NamedTuple):
    data: U8  # the whole file
    values: F32  # the same memory, in cells of four bytes
    levels: I64  # the fields of a `HashTable` for the vocabulary, then for each order
    bos: int  # the markers' numbers
    eos: int


class HashTable(NamedTuple):
    start: int  # in cells
    size: int
    width: int


@helper
def table_at(model: Probing, order: int) -> HashTable:
    row = model.levels[order]
    return HashTable(row[0], row[1], row[2])


@helper
def murmur(data: Any, start: int, length: int) -> Any:
    """MurmurHash64A with the seed 0, of a word in a padded text."""
    state = unsigned(length) * _MURMUR
    for at in range(start, start + length - 7, 8):
        chunk = load8(data, at) * _MURMUR
        state = (state ^ (chunk ^ chunk >> _MURMUR_SHIFT) * _MURMUR) * _MURMUR
    rest = length & 7
    tail = load8(data, start + length - rest) & (unsigned(1) << unsigned(8 * rest)) - unsigned(1)
    state = choose(rest > 0, (state ^ tail) * _MURMUR, state)
    state = (state ^ state >> _MURMUR_SHIFT) * _MURMUR
    return state ^ state >> _MURMUR_SHIFT


@helper
def chained(key: Any, number: int) -> Any:
    """Return the key of an n-gram with one more word before it."""
    return unsigned(key) * _CHAIN ^ unsigned(number + 1) * _LINK


@helper
def home(model: Probing, table: HashTable, key: Any) -> int:
    """Return the cell at which a key's probing starts, and start loading it."""
    at = table.start + signed(key % unsigned(table.size)) * table.width
    prefetch(model.values, at)
    prefetch(model.values, at + 8)
    return at


@helper
def probe(model: Probing, table: HashTable, at: int, key: Any) -> tuple[int, bool]:
    """Return the cell of a key's entry, or of the empty one where it would go; and which."""
    end = table.start + table.size * table.width
    for _ in range(table.size):  # a damaged table may have no empty slot
        stored = load8(model.data, 4 * at)
        if min(stored, stored ^ key) == 0:
            return at, stored != 0
        at = at + table.width if at + table.width < end else table.start
    return at, False


@helper
def _id_at(model: Probing, at: int, key: Any) -> int:
    at, found = probe(model, table_at(model, 0), at, key)
    number = signed(load8(model.data, 4 * at + 4) >> unsigned(32))
    if not found or not 0 < number < table_at(model, 1).size:
        return NOT_FOUND
    return BOS if number == model.bos else EOS if number == model.eos else number + ID_SHIFT


@helper
def number_of(model: Probing, word: int) -> int:
    special = choose(word == BOS, model.bos, choose(word == EOS, model.eos, UNK))
    return signed(choose((word > EOS) & (word != NO_WORD), word - ID_SHIFT, special))


@helper
def find_word(model: Probing, data: bytes, length: int) -> int:
    key = murmur(data, signed(0), length)
    return _id_at(model, home(model, table_at(model, 0), key), key)


@helper
def find_words(model: Probing, data: bytes, starts: U32, ends: U32, missing: int, ids: U32) -> None:
    table = table_at(model, 0)
    for first in range(0, len(starts), _BATCH):
        for index in range(first, min(first + _BATCH, len(starts))):
            key = murmur(data, signed(starts[index]), signed(ends[index]) - signed(starts[index]))
            ids[index] = key % unsigned(table.size)
            prefetch(model.values, table.start + ids[index] * table.width)
        for index in range(first, min(first + _BATCH, len(starts))):
            key = murmur(data, signed(starts[index]), signed(ends[index]) - signed(starts[index]))
            word = _id_at(model, table.start + ids[index] * table.width, key)
            ids[index] = missing if word == NOT_FOUND else word


@helper
def _unigram_cell(model: Probing, number: int) -> Any:
    unigrams = table_at(model, 1)
    return unsigned(unigrams.start + number * unigrams.width)


@helper
def _ends_no_longer_one(stored: float) -> bool:
    return math.copysign(1.0, stored) < 0


@helper
def score_ids(model: Probing, ids: U32, scores: Scores, walks: Walks) -> None:
    """Score framed sentences, a window and an order at a time, so that reads overlap.

    `walks.backoffs` has, after the word before the window, each word's back-off at the order in
    hand. Past those it has the window's last, per order, for the next window.
    """
    order = len(model.levels) - 1
    backoffs = walks.backoffs
    for first in range(0, len(ids), WINDOW):
        size = min(WINDOW, len(ids) - first)
        live = _start(model, ids, first, size, scores, walks)
        for length in range(2, order + 1):
            backoffs[0] = backoffs[WINDOW + length] if first else 0
            backoffs[WINDOW + length] = backoffs[size]
            for index in range(size):
                at = unsigned(first + index)
                scores.log_probs[at] += choose(
                    opens_sentence(signed(ids[at])), 0.0, backoffs[index]
                )
            for index in range(size):
                backoffs[index + 1] = 0
            live = _lengthen(model, length, ids, first, scores, walks, live)


@helper
def _start(model: Probing, ids: U32, first: int, size: int, scores: Scores, walks: Walks) -> int:
    """Score unigrams. Queue the words that a longer n-gram may end in."""
    for index in range(size):
        prefetch(model.values, _unigram_cell(model, number_of(model, signed(ids[first + index]))))
    live = 0
    for index in range(size):
        at = unsigned(first + index)
        word = signed(ids[at])
        number = number_of(model, word)
        stored = model.values[_unigram_cell(model, number)]
        backoff = model.values[_unigram_cell(model, number) + unsigned(1)]
        scores.log_probs[at] = choose(opens_sentence(word), 0.0, -abs(stored))
        scores.lengths[at] = not opens_sentence(word)
        walks.backoffs[index + 1] = choose(word == NO_WORD, 0.0, backoff)
        walks.indices[unsigned(live)], walks.keys[unsigned(live)] = at, number
        live += (not opens_sentence(word)) & (not _ends_no_longer_one(stored))
    return live


@helper
def _lengthen(
    model: Probing, length: int, ids: U32, first: int, scores: Scores, walks: Walks, count: int
) -> int:
    """Try the queued words with one more word before them. Return how many stay queued."""
    table = table_at(model, length)
    queued = 0
    for walk in range(count):  # an n-gram needs its context, which is the last word's match
        at = signed(walks.indices[walk])
        earliest = signed(ids[unsigned(at - length + 1)])
        walks.indices[unsigned(queued)] = at
        walks.keys[unsigned(queued)] = chained(walks.keys[walk], number_of(model, earliest))
        queued += (earliest != NO_WORD) & (max(scores.lengths[unsigned(at - 1)], 1) >= length - 1)

    live, lag = 0, min(_LAG, queued)
    for walk in range(queued + lag):
        if walk < queued:
            walks.keys[WINDOW + walk] = home(model, table, walks.keys[walk])
        if walk < lag:
            continue
        ready = unsigned(walk - lag)
        at, key = signed(walks.indices[ready]), walks.keys[ready]
        entry, found = probe(model, table, signed(walks.keys[WINDOW + walk - lag]), key)
        if found:
            stored = model.values[unsigned(entry + KEY_CELLS)]
            scores.log_probs[unsigned(at)], scores.lengths[unsigned(at)] = -abs(stored), length
            if length + 1 < len(model.levels):
                walks.backoffs[unsigned(at - first + 1)] = model.values[
                    unsigned(entry + KEY_CELLS + 1)
                ]
                walks.indices[unsigned(live)], walks.keys[unsigned(live)] = at, key
                goes_on = not opens_sentence(signed(ids[unsigned(at - length + 1)]))
                live += goes_on & (not _ends_no_longer_one(stored))
    return live


def no_contexts(model: Probing) -> U32:
    """Return the `contexts` of `step`: the last words' numbers, newest first, then back-offs."""
    longest = len(model.levels) - 2
    return np.array([NO_WORD] * longest + [0] * longest, np.uint32)


@helper
def prefetch_step(model: Probing, contexts: U32, word: int) -> None:
    """Start all the reads of `step`, so that they overlap."""
    number = number_of(model, word)
    prefetch(model.values, _unigram_cell(model, number))
    key = unsigned(number)
    for depth in range(len(contexts) // 2):
        if contexts[depth] != NO_WORD:
            key = chained(key, signed(contexts[depth]))
            home(model, table_at(model, depth + 2), key)


@helper
def step(model: Probing, contexts: U32, word: int) -> tuple[float, int]:
    """Return one word's score and matched length, and move `contexts` on past it."""
    longest = len(model.levels) - 2
    backoffs = as_float32(contexts)[longest:]
    number = number_of(model, word)
    key = unsigned(number)
    log_prob = -abs(np.float64(model.values[_unigram_cell(model, number)]))
    backoff = model.values[_unigram_cell(model, number) + unsigned(1)]
    length, kept, matching = 1, 0, True
    for depth in range(longest):
        earlier, earlier_backoff = signed(contexts[depth]), backoffs[depth]
        contexts[depth], backoffs[depth] = number, backoff
        if matching and (backoff != 0 or math.copysign(1.0, backoff) > 0):
            kept = depth + 1
        number = earlier
        matching &= earlier != NO_WORD and word != BOS
        log_prob += earlier_backoff
        if matching:
            key = chained(key, earlier)
            table = table_at(model, depth + 2)
            entry, matching = probe(model, table, home(model, table, key), key)
            if matching:
                log_prob, length = -abs(np.float64(model.values[entry + KEY_CELLS])), depth + 2
                backoff = model.values[entry + KEY_CELLS + (depth + 1 < longest)]
    for depth in range(kept, longest):
        contexts[depth], backoffs[depth] = NO_WORD, 0
    return -np.inf if word == BOS else log_prob, length

"""Drawing words from a back-off model exactly, at a cost that does not grow with the vocabulary.

A word's score comes from the longest context that lists it. So: pick a context by the mass of its
list times the back-offs above it, pick a word from that list, and start again if a longer context
lists the word too. A temperature only scales the logarithms.

Each list gets an alias table (Walker's method) when it is first needed.
"""

import math
from typing import NamedTuple

import numpy as np

from ngramkit.system.arrays import F32, F64, I64, U32, U64
from ngramkit.system.intrinsics import choose
from ngramkit.system.jit import brief_kernel, helper, signed, unsigned
from ngramkit.system.randomness import uniform
from ngramkit.tables import layout
from ngramkit.tables.layout import PROB, Trie, cell, level_at, word_at
from ngramkit.tables.lookup import is_shadowed, layer_at, step, uses_floor
from ngramkit.text.markers import BOS, EOS, UNK

STUCK = -1  # nearly all the mass is shadowed: the caller must pick this word the slow way

_FLOOR = -1  # as a depth
_MOST_TRIES = 200
_NOT_BUILT = 0.0


class Aliases(NamedTuple):
    """A model's tables at one temperature. Arrays go by record, then by word of the floor."""

    sharpness: float  # turns a log10 into a natural logarithm at the temperature
    allow_unk: bool
    record_starts: I64
    thresholds: F32
    others: U32  # the place in the list to take past the threshold
    log_masses: F64  # at the first slot of each list


def empty_aliases(trie: Trie, temperature: float, allow_unk: bool) -> Aliases:
    starts = layout.record_starts(trie.levels)
    size = starts[-1] + len(trie.floor)
    arrays = (np.zeros(size, dtype) for dtype in (np.float32, np.uint32, np.float64))
    return Aliases(math.log(10) / temperature, allow_unk, starts, *arrays)


class _List(NamedTuple):
    depth: int
    first: int  # slot
    size: int
    at: int  # in the arrays of `Aliases`


@helper
def _list_at(trie: Trie, aliases: Aliases, contexts: U32, depth: int) -> tuple[_List, float]:
    """Return the list of the context of `depth` words, and its back-off."""
    if depth:
        first, end, backoff = layer_at(trie, contexts, depth)
        return _List(depth, first, end - first, aliases.record_starts[depth] + first), backoff
    base = _FLOOR if uses_floor(trie, contexts) else 0
    return _List(base, signed(0), level_at(trie, depth).slots, aliases.record_starts[base]), 0.0


@helper
def _entry(trie: Trie, aliases: Aliases, words: _List, place: int) -> tuple[int, float]:
    """Return a word and its tempered score: minus infinity for a gap or a word not to be drawn."""
    if words.depth == _FLOOR:
        word, stored = place, trie.floor[place]
    else:
        level = level_at(trie, words.depth)
        word = word_at(trie, level, words.first + place)
        stored = trie.values[cell(level, words.first + place, PROB)]
    allowed = word != BOS and word < level_at(trie, 0).slots and (aliases.allow_unk or word != UNK)
    return word, stored * aliases.sharpness if allowed and abs(stored) < np.inf else -np.inf


@helper
def _build(trie: Trie, aliases: Aliases, words: _List) -> float:
    """Make a list's alias table. Return the logarithm of its mass."""
    thresholds = aliases.thresholds[words.at : words.at + words.size]
    others = aliases.others[words.at : words.at + words.size]
    largest = -np.inf
    for place in range(words.size):
        largest = max(largest, _entry(trie, aliases, words, place)[1])
    if largest == -np.inf:
        return largest
    total = 0.0
    for place in range(words.size):
        thresholds[place] = math.exp(_entry(trie, aliases, words, place)[1] - largest)
        total += thresholds[place]
        others[place] = place
    for place in range(words.size):
        thresholds[place] *= words.size / total

    # Sweep once, topping each light place up from a heavy one. A heavy one that has given too much
    # is topped up from the next.
    light, heavy = -1, _next_heavy(thresholds, signed(-1))
    left = np.float64(thresholds[min(heavy, words.size - 1)])
    while heavy < words.size:
        if left > 1:
            light += 1
            while light < words.size and (thresholds[light] > 1 or others[light] != light):
                light += 1
            if light == words.size:
                break
            others[light] = heavy
            left -= 1 - np.float64(thresholds[light])
        else:
            following = _next_heavy(thresholds, heavy)
            if following == words.size:
                break
            thresholds[heavy], others[heavy] = left, following
            left += np.float64(thresholds[following]) - 1
            heavy = following
    return largest + math.log(total)


@helper
def _next_heavy(thresholds: F32, place: int) -> int:
    place += 1
    while place < len(thresholds) and thresholds[place] <= 1:
        place += 1
    return place


@helper
def _draw(trie: Trie, aliases: Aliases, contexts: U32, random: U64, weights: F64) -> int:
    """Return a word; `EOS` if none can follow; or `STUCK`."""
    backed_off = 0.0
    largest = -np.inf
    for depth in range(len(weights) - 1, -1, -1):
        words, backoff = _list_at(trie, aliases, contexts, depth)
        weights[depth] = -np.inf
        if words.size and backed_off > -np.inf:
            if aliases.log_masses[words.at] == _NOT_BUILT:
                aliases.log_masses[words.at] = _build(trie, aliases, words) + 1e-300
            weights[depth] = aliases.log_masses[words.at] + backed_off
            largest = max(largest, weights[depth])
        backed_off += backoff * aliases.sharpness
    if largest == -np.inf:
        return EOS
    total = 0.0
    for depth in range(len(weights)):
        total += math.exp(weights[depth] - largest)
        weights[depth] = total

    for _ in range(_MOST_TRIES):
        target = uniform(random) * total
        depth = 0
        for shorter in range(len(weights) - 1):
            depth += weights[shorter] <= target
        words = _list_at(trie, aliases, contexts, depth)[0]
        if words.size == 0:
            continue
        place = min(signed(uniform(random) * words.size), words.size - 1)
        at = unsigned(words.at + place)
        other = min(signed(aliases.others[at]), words.size - 1)
        place = choose(uniform(random) < aliases.thresholds[at], place, other)
        word, score = _entry(trie, aliases, words, place)
        if score > -np.inf and not is_shadowed(trie, contexts, depth, word):
            return word
    return STUCK


class Job(NamedTuple):
    """Sentences that are being drawn, over several calls."""

    random: U64
    opening: U32  # the contexts that each starts from
    contexts: U32
    most_words: int
    weights: F64  # scratch, one per order


@brief_kernel
def draw_words(
    trie: Trie, aliases: Aliases, job: Job, length: int, wanted: int, word: int, out: U32
) -> tuple[int, int, bool]:
    """Go on from a sentence of `length` words, with `word` unless that is `STUCK`.

    Write ids with an `EOS` after each sentence, until `wanted` are done or `out` is full. Return
    the number written, the length of the open sentence, and whether it is stuck. This holds the
    GIL, so that only one thread at a time builds tables.
    """
    count = 0
    while wanted and count + 2 <= len(out):
        if word == STUCK:
            word = _draw(trie, aliases, job.contexts, job.random, job.weights)
            if word == STUCK:
                return count, length, True
        if word != EOS:
            step(trie, job.contexts, word)
            out[count] = word
            count += 1
            length += 1
        if word == EOS or length == job.most_words:
            for index in range(len(job.opening)):
                job.contexts[index] = job.opening[index]
            out[count] = EOS
            count += 1
            length = 0
            wanted -= 1
        word = STUCK
    return count, length, False

"""Walker's alias tables, with which a word is drawn from a list of any length in constant time.

Pick a place at random; keep it if a second random number is under its threshold, or else take its
other. A list gets its table when it is first needed.
"""

import math
from typing import NamedTuple

import numpy as np

from ngramkit.system.arrays import F32, F64, I64, U32, mapped_zeros
from ngramkit.system.jit import helper, signed
from ngramkit.tables import layout
from ngramkit.tables.access import (
    AnyTrie,
    level_at,
    prob_at,
    word_at,
)
from ngramkit.tables.lookup import layer_at, uses_floor
from ngramkit.text.markers import BOS, UNK

_FLOOR = -1  # as a depth
_NOT_BUILT = 0.0


class Aliases(NamedTuple):
    """A model's tables at one temperature. Arrays go by record, then by word of the floor."""

    sharpness: float  # turns a log10 into a natural logarithm at the temperature
    allow_unk: bool
    record_starts: I64
    thresholds: F32
    others: U32  # the place in the list to take past the threshold
    log_masses: F64  # at the first slot of each list


def empty_aliases(trie: AnyTrie, temperature: float, allow_unk: bool) -> Aliases:
    starts = layout.record_starts(trie.levels)
    size = starts[-1] + len(trie.floor)
    arrays = (mapped_zeros(size, t, is_sparse=True) for t in (np.float32, np.uint32, np.float64))
    return Aliases(math.log(10) / temperature, allow_unk, starts, *arrays)


class WordList(NamedTuple):
    depth: int
    first: int  # slot
    size: int
    at: int  # in the arrays of `Aliases`


@helper
def list_at(trie: AnyTrie, aliases: Aliases, contexts: U32, depth: int) -> tuple[WordList, float]:
    """Return the list of the context of `depth` words, and its back-off."""
    if depth:
        first, end, backoff = layer_at(trie, contexts, depth)
        return WordList(depth, first, end - first, aliases.record_starts[depth] + first), backoff
    base = _FLOOR if uses_floor(trie, contexts) else 0
    return WordList(base, signed(0), level_at(trie, depth).slots, aliases.record_starts[base]), 0.0


@helper
def backed_off_to(trie: AnyTrie, aliases: Aliases, contexts: U32, depth: int) -> float:
    """Return the tempered sum of the back-offs of the contexts longer than `depth` words."""
    total = 0.0
    for longer in range(len(contexts) - 1, depth, -1):
        total += list_at(trie, aliases, contexts, longer)[1] * aliases.sharpness
    return total


@helper
def entry(trie: AnyTrie, aliases: Aliases, words: WordList, place: int) -> tuple[int, float]:
    """Return a word and its tempered score: minus infinity for a gap or a word not to be drawn."""
    if words.depth == _FLOOR:
        word, stored = place, trie.floor[place]
    else:
        level = level_at(trie, words.depth)
        word = word_at(trie, level, words.first + place)
        stored = prob_at(trie, level, words.first + place)
    allowed = word != BOS and word < level_at(trie, 0).slots and (aliases.allow_unk or word != UNK)
    return word, stored * aliases.sharpness if allowed and abs(stored) < np.inf else -np.inf


@helper
def _build(trie: AnyTrie, aliases: Aliases, words: WordList) -> float:
    """Make a list's alias table. Return the logarithm of its mass."""
    thresholds = aliases.thresholds[words.at : words.at + words.size]
    others = aliases.others[words.at : words.at + words.size]
    largest = -np.inf
    for place in range(words.size):
        largest = max(largest, entry(trie, aliases, words, place)[1])
    if largest == -np.inf:
        return largest
    total = 0.0
    for place in range(words.size):
        thresholds[place] = math.exp(entry(trie, aliases, words, place)[1] - largest)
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
def log_mass(trie: AnyTrie, aliases: Aliases, words: WordList) -> float:
    """Return the logarithm of a list's mass, and see to it that the list has its table."""
    if aliases.log_masses[words.at] == _NOT_BUILT:
        aliases.log_masses[words.at] = _build(trie, aliases, words) + 1e-300  # so never 0
    return float(aliases.log_masses[words.at])

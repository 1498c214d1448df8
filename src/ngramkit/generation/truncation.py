"""Drawing from the best words only: `top_p`, alone or among some candidates.

A word is within `top_p` if the words that rank above it weigh less than that share of all. So
nothing is sorted: draw a word, and draw again if it is not.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ngramkit.generation.aliases import Aliases, backed_off_to, entry, list_at
from ngramkit.generation.prediction import base_log_probs, from_best_down, ranks_below
from ngramkit.system.arrays import F64, I64, U32, U64
from ngramkit.system.jit import helper, kernel, signed
from ngramkit.system.randomness import uniform
from ngramkit.tables.access import AnyTrie
from ngramkit.tables.lookup import uses_floor
from ngramkit.text.markers import BOS, UNK

_ROUNDING = 1e-6  # of stored probabilities, which must not let one more word into top_p


@helper
def _is_within(top_p: float, above: float, total: float) -> bool:
    return above <= 0 or above < (top_p - _ROUNDING) * total


@kernel
def pick(ids: U32, weights: F64, top_p: float, random: U64) -> int:
    """Return one of some candidates. After a miss, only those that rank above it are left."""
    bar, bar_word = 0.0, signed(0)
    total = mass = _mass_above(ids, weights, bar, bar_word)
    while True:
        target, chosen = uniform(random) * mass, 0
        for index in range(len(ids)):
            if ranks_below(bar, bar_word, weights[index], signed(ids[index])):
                target, chosen = target - weights[index], index
                if target <= 0:
                    break
        bar, bar_word = weights[chosen], signed(ids[chosen])
        mass = _mass_above(ids, weights, bar, bar_word) if top_p < 1 else 0.0
        if _is_within(top_p, mass, total):
            return bar_word


@helper
def _mass_above(ids: U32, weights: F64, bar: float, bar_word: int) -> float:
    mass = 0.0
    for index in range(len(ids)):
        mass += weights[index] * ranks_below(bar, bar_word, weights[index], signed(ids[index]))
    return mass


class Tail(NamedTuple):
    """The words that no context lists, at one temperature. Row 1 is for the floor."""

    scores: F64  # tempered, as `entry` gives them
    weights: F64  # as shares of the best's
    ranked: U32
    running: F64  # the weight before each rank, then the total
    listed_at: I64  # per word, the last test that met it in a list; then the number of tests


def tail_of(trie: AnyTrie, aliases: Aliases) -> Tail:
    scores = np.array([row for row in base_log_probs(trie) if len(row)]) * aliases.sharpness
    scores[:, [BOS] if aliases.allow_unk else [UNK, BOS]] = -np.inf
    scores[~(scores < np.inf)] = -np.inf
    weights = np.exp(scores - scores.max(axis=1, keepdims=True, initial=-1e300))
    ranked = np.array(list(map(from_best_down, scores)))
    running = np.pad(np.take_along_axis(weights, ranked, 1).cumsum(axis=1), [(0, 0), (1, 0)])
    return Tail(scores, weights, ranked, running, np.zeros(scores.shape[1] + 1, np.int64))


@helper
def is_in_nucleus(
    trie: AnyTrie, aliases: Aliases, tail: Tail, contexts: U32, top_p: float, drawn: Any
) -> bool:
    """`drawn` is a word and its tempered score. This reads the contexts' lists, not all words."""
    word, own = drawn
    row = signed(uses_floor(trie, contexts))
    scores, weights = tail.scores[row], tail.weights[row]
    tail.listed_at[-1] += 1
    test = tail.listed_at[-1]
    to_tail = backed_off_to(trie, aliases, contexts, signed(0))
    total = above = backed_off = 0.0  # in units of the drawn word's weight
    rank = _tail_rank(tail, row, to_tail, word, own)
    tail_total, tail_above = tail.running[row, -1], tail.running[row, rank]
    for depth in range(len(contexts) - 1, 0, -1):
        words, backoff = list_at(trie, aliases, contexts, depth)
        for place in range(words.size):
            other, score = entry(trie, aliases, words, place)
            if score > -np.inf and tail.listed_at[other] != test:
                tail.listed_at[other] = test
                weight = math.exp(score + backed_off - own)
                total += weight
                above += weight * ranks_below(own, word, score + backed_off, other)
                tail_total -= weights[other]
                tail_above -= weights[other] * ranks_below(
                    own, word, scores[other] + to_tail, other
                )
        backed_off += backoff * aliases.sharpness
    scale = math.exp(scores[tail.ranked[row, 0]] + to_tail - own)
    return _is_within(top_p, above + scale * tail_above, total + scale * tail_total)


@helper
def _tail_rank(tail: Tail, row: int, to_tail: float, word: int, own: float) -> int:
    """Return how many words would rank above this one, if no context listed them."""
    low, high = 0, len(tail.ranked[row])
    while low < high:
        middle = (low + high) >> 1
        other = signed(tail.ranked[row, middle])
        if ranks_below(own, word, tail.scores[row, other] + to_tail, other):
            low = middle + 1
        else:
            high = middle
    return low

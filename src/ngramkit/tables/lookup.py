"""Scoring word ids against the trie, by the back-off rule.

    log p(w|h) = PROB(h w)                    if h w is stored
               = BACKOFF(h) + log p(w|h')     if not, where h' is h without its first word

Contexts are tried from short to long, so `extend` has the shorter context's answer in hand.
`score_ids` runs it over many words at once and `step` over one.
"""

from typing import NamedTuple

import numpy as np

from ngramkit.system.arrays import F64, I64, U8, U32
from ngramkit.system.intrinsics import prefetch
from ngramkit.system.jit import helper
from ngramkit.tables.layout import (
    BACKOFF,
    NO_SLOT,
    PROB,
    Level,
    Trie,
    cell,
    child_range,
    find_child,
    level_at,
    prefetch_child,
)
from ngramkit.text.markers import BOS, NO_WORD

WINDOW = 128  # words whose lookups wait for memory together


class Scores(NamedTuple):
    """Per id. The id that opens a sentence gets zeros."""

    log_probs: F64
    lengths: U8  # of the longest n-gram that matched


@helper
def extend(
    trie: Trie, depth: int, context: int, word: int, log_prob: float, length: int
) -> tuple[int, float, int]:
    """Take a word's score to a context of `depth` words, the record at slot `context`.

    Return the slot of the context followed by the word, or `NO_SLOT`, and the new score.
    """
    above, level = level_at(trie, depth - 1), level_at(trie, depth)
    first, end = child_range(trie, above, context, level)
    slot = find_child(trie, level, first, end, word)
    if slot != NO_SLOT:
        stored = np.float64(trie.values[cell(level, slot, PROB)])
        if stored == stored:
            return slot, stored, depth + 1
    return slot, log_prob + trie.values[cell(above, context, BACKOFF)], length


@helper
def score_ids(trie: Trie, ids: U32, scores: Scores, walks: I64) -> None:
    """Score framed sentences. `walks` is scratch, of `2 * WINDOW` numbers.

    A walk starts at each word and goes down the trie along the words after it. A window's walks
    advance together, a level at a time, each prefetching its next record. Windows go from last to
    first, so that every word meets its shorter contexts first.
    """
    order = len(trie.levels)
    unigrams = level_at(trie, 0)
    for window_end in range(len(ids), 0, -WINDOW):
        window = max(window_end - WINDOW, 0)
        for index in range(window, window_end):
            prefetch(trie.cells, cell(unigrams, np.int64(ids[index]), PROB))

        live = 0
        for index in range(window, window_end):
            word = np.int64(ids[index])
            opens = word == BOS or word == NO_WORD
            scores.log_probs[index] = 0.0 if opens else trie.values[cell(unigrams, word, PROB)]
            scores.lengths[index] = 0 if opens else 1
            if word != NO_WORD and order > 1:
                live = _walk_on(trie, ids, 1, index + 1, word, walks, live)

        for depth in range(1, order):
            waiting, live = live, 0
            for walk in range(waiting):
                at = np.uint64(walks[2 * walk])
                slot, scores.log_probs[at], scores.lengths[at] = extend(
                    trie,
                    depth,
                    walks[2 * walk + 1],
                    np.int64(ids[at]),
                    scores.log_probs[at],
                    np.int64(scores.lengths[at]),
                )
                if slot != NO_SLOT and depth + 1 < order:
                    live = _walk_on(trie, ids, depth + 1, walks[2 * walk] + 1, slot, walks, live)


@helper
def _walk_on(
    trie: Trie, ids: U32, depth: int, index: int, context: int, walks: I64, live: int
) -> int:
    """Queue the lookup of `ids[index]` after `context`, unless the sentence ends first."""
    if index == len(ids):
        return live
    word = np.int64(ids[np.uint64(index)])
    if word == BOS or word == NO_WORD:
        return live
    level = level_at(trie, depth)
    first, end = child_range(trie, level_at(trie, depth - 1), context, level)
    prefetch_child(trie, level, first, end, word)
    walks[np.uint64(2 * live)] = index
    walks[np.uint64(2 * live + 1)] = context
    return live + 1


@helper
def step(trie: Trie, contexts: U32, word: int) -> tuple[float, int]:
    """Score one word, and move `contexts` on past it. Return its score and matched length.

    `contexts[k]` is the slot of the last `k + 1` words, or `NO_WORD` where they are not stored or
    can change no later score. So two histories that score alike from here on compare equal.
    """
    log_prob = np.float64(trie.values[cell(level_at(trie, 0), word, PROB)])
    length = 1
    slot = word
    for depth in range(1, len(trie.levels)):
        above, level = level_at(trie, depth - 1), level_at(trie, depth)
        context = np.int64(contexts[depth - 1])
        contexts[depth - 1] = slot if _matters(trie, above, slot, level) else NO_WORD
        slot = NO_SLOT
        if context < above.slots and word != BOS:
            slot, log_prob, length = extend(trie, depth, context, word, log_prob, length)
    return log_prob, length


@helper
def _matters(trie: Trie, level: Level, slot: int, below: Level) -> bool:
    if slot == NO_SLOT:
        return False
    first, end = child_range(trie, level, slot, below)
    return first < end or trie.values[cell(level, slot, BACKOFF)] != 0

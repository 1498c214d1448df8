"""Scoring word ids against the trie, by the back-off rule.

    log p(w|h) = PROB(h w)                    if h w is stored
               = BACKOFF(h) + log p(w|h')     if not, where h' is h without its first word

Contexts are tried from short to long, so the shorter context's answer is in hand: `_back_off` adds
to it, and `_match` may replace it. `score_ids` does that for many words at once, `step` for one.

Two of the textbook's methods depart from this, and care how many words of context are known:

- With a `floor` (MLE, Dirichlet), only the longest known context counts. In place of log p(w|h')
  stands floor(w), whether h is stored or not.
- With an `unseen_backoff` (stupid back-off), that is the BACKOFF of a context that is not stored.
"""

from typing import NamedTuple

import numpy as np

from ngramkit.limits import MAX_ORDER
from ngramkit.system.arrays import F32, F64, U8, U32, U64
from ngramkit.system.intrinsics import choose
from ngramkit.system.jit import helper, signed, unsigned
from ngramkit.tables.access import (
    AnyLevel,
    AnyTrie,
    backoff_at,
    begin_search,
    child_range,
    finish_search,
    level_at,
    prefetch_record,
    prob_at,
)
from ngramkit.tables.layout import Search, keep_search, kept_search
from ngramkit.text.markers import BOS, NO_WORD

WINDOW = 512  # words that go down the trie together

_LAG = 40  # searches that wait for memory at once


class Scores(NamedTuple):
    """Per id. The id that opens a sentence gets zeros."""

    log_probs: F64
    lengths: U8  # of the longest n-gram that matched


class Walks(NamedTuple):
    """Scratch for `score_ids`, `WINDOW` long: the lookups that are under way."""

    indices: U32  # of the word that each has reached
    slots: U32  # of the record that it found there, or NO_WORD
    searches: U32  # three cells each
    keys: U64  # these two are for KenLM's hash tables
    backoffs: F32


def empty_walks() -> Walks:
    indices, slots, searches = (np.empty(cells * WINDOW, np.uint32) for cells in (1, 1, 3))
    keys, backoffs = np.empty(2 * WINDOW, np.uint64), np.empty(WINDOW + 1 + MAX_ORDER, np.float32)
    return Walks(indices, slots, searches, keys, backoffs)


@helper
def _back_off(
    trie: AnyTrie, above: AnyLevel, level: AnyLevel, context: int, word: int
) -> tuple[float, Search]:
    """Return a context's BACKOFF, and begin to search it for a word."""
    first, end = child_range(trie, above, context, level)
    backoff = np.float64(backoff_at(trie, above, context))
    return backoff, begin_search(trie, level, first, end, word)


@helper
def _match(
    trie: AnyTrie, level: AnyLevel, search: Search, word: int, backed_off: float
) -> tuple[int, float, bool]:
    """Return the slot found or `NO_WORD`, the word's score, and whether that is the slot's own."""
    slot, found = finish_search(trie, level, search, word)
    stored = np.float64(prob_at(trie, level, slot))
    matched = found & (stored == stored)
    return choose(found, slot, NO_WORD), choose(matched, stored, backed_off), matched


@helper
def opens_sentence(word: int) -> bool:
    return bool((word == BOS) | (word == NO_WORD))


@helper
def score_ids(trie: AnyTrie, ids: U32, scores: Scores, walks: Walks) -> None:
    """Score framed sentences.

    A walk starts at each word and goes down the trie along the words after it. A window's walks
    advance together, a level at a time, so that their reads overlap. Windows go from last to first,
    so that every word meets its shorter contexts first.
    """
    for end in range(len(ids), 0, -WINDOW):
        live = _start_walks(trie, ids, max(end - WINDOW, 0), end, scores, walks)
        for depth in range(1, len(trie.levels)):
            live = _move_on(ids, walks, live)
            _look_up(trie, depth, ids, scores, walks, live)
    if not _is_plain(trie):
        _apply_departures(trie, ids, scores)


@helper
def _is_plain(trie: AnyTrie) -> bool:
    return len(trie.floor) == 0 and trie.unseen_backoff == 0


@helper
def _apply_departures(trie: AnyTrie, ids: U32, scores: Scores) -> None:
    """These models store every part of an n-gram, so the last match is the longest context."""
    known = stored = 0
    for index in range(len(ids)):
        word = signed(ids[index])
        if opens_sentence(word):
            known = stored = min(signed(word == BOS), len(trie.levels) - 1)
            continue
        if len(trie.floor) == 0:
            scores.log_probs[index] += (known - stored) * trie.unseen_backoff
        elif scores.lengths[index] <= known:
            backoff = scores.log_probs[index] if stored == known else 0.0
            scores.log_probs[index] = backoff + trie.floor[word]
        known = min(known + 1, len(trie.levels) - 1)
        stored = min(signed(scores.lengths[index]), known)


@helper
def _start_walks(
    trie: AnyTrie, ids: U32, first: int, end: int, scores: Scores, walks: Walks
) -> int:
    unigrams = level_at(trie, 0)
    for walk in range(end - first):
        at = unsigned(first + walk)
        opens = opens_sentence(signed(ids[at]))
        word = min(signed(ids[at]), unigrams.slots - 1)
        stored = np.float64(prob_at(trie, unigrams, word))
        scores.log_probs[at] = choose(opens, 0.0, stored)
        scores.lengths[at] = not opens
        walks.indices[walk] = at
        walks.slots[walk] = ids[at]
    return end - first


@helper
def _move_on(ids: U32, walks: Walks, count: int) -> int:
    """Take each walk to its next word. Drop those that found nothing or ended their sentence."""
    live = 0
    for walk in range(count):
        index, slot = signed(walks.indices[walk]) + 1, walks.slots[walk]
        word = signed(ids[unsigned(choose(index < len(ids), index, 0))])  # ids[0] opens one
        walks.indices[unsigned(live)] = index
        walks.slots[unsigned(live)] = slot
        live += (slot != NO_WORD) & (not opens_sentence(word))
    return live


@helper
def _look_up(trie: AnyTrie, depth: int, ids: U32, scores: Scores, walks: Walks, live: int) -> None:
    above, level = level_at(trie, depth - 1), level_at(trie, depth)
    lag = min(_LAG, live)
    for walk in range(live + lag):
        if walk < live:
            at = walks.indices[walk]
            context = signed(walks.slots[walk])
            backoff, search = _back_off(trie, above, level, context, signed(ids[at]))
            scores.log_probs[at] = backoff + (0.0 if len(trie.floor) else scores.log_probs[at])
            keep_search(walks.searches, walk, search)
        if walk >= lag:
            ready = unsigned(walk - lag)
            at = walks.indices[ready]
            search = kept_search(walks.searches, walk - lag)
            walks.slots[ready], scores.log_probs[at], matched = _match(
                trie, level, search, signed(ids[at]), scores.log_probs[at]
            )
            scores.lengths[at] = choose(matched, depth + 1, signed(scores.lengths[at]))


def no_contexts(trie: AnyTrie) -> U32:
    """Return the `contexts` of `step` before any word.

    Cell k is the slot of the last k + 1 words, or `NO_WORD` where they are not stored or can change
    no later score. So histories that differ only in such words compare equal. The last cell is the
    number of words known, up to the longest context; for plain back-off it is always that.
    """
    longest = len(trie.levels) - 1
    is_plain = len(trie.floor) == 0 and trie.unseen_backoff == 0
    return np.array([NO_WORD] * longest + [longest if is_plain else 0], np.uint32)


class Layer(NamedTuple):
    """One context's part in a distribution: its list of words, and the weight of all others."""

    first: int
    end: int
    backoff: float


@helper
def uses_floor(trie: AnyTrie, contexts: U32) -> bool:
    return len(trie.floor) > 0 and contexts[len(contexts) - 1] > 0


@helper
def base_log_prob(trie: AnyTrie, on_floor: bool, word: int) -> float:
    """Return a word's score before any context has had its say."""
    return np.float64(trie.floor[word] if on_floor else prob_at(trie, level_at(trie, 0), word))


@helper
def _counts(trie: AnyTrie, contexts: U32, depth: int) -> bool:
    """Whether the context of `depth` words has a say."""
    known = contexts[len(contexts) - 1]
    return bool(depth == known if len(trie.floor) else depth <= known)


@helper
def layer_at(trie: AnyTrie, contexts: U32, depth: int) -> Layer:
    above = level_at(trie, depth - 1)
    context = signed(contexts[depth - 1])
    if not _counts(trie, contexts, depth):
        return Layer(signed(0), signed(0), 0.0)
    if context >= above.slots:
        return Layer(signed(0), signed(0), trie.unseen_backoff)
    first, end = child_range(trie, above, context, level_at(trie, depth))
    return Layer(first, end, np.float64(backoff_at(trie, above, context)))


@helper
def is_shadowed(trie: AnyTrie, contexts: U32, depth: int, word: int) -> bool:
    """Whether a context of more than `depth` words gives this word a score of its own."""
    for longer in range(depth + 1, len(trie.levels)):
        first, end, _ = layer_at(trie, contexts, longer)
        level = level_at(trie, longer)
        if (
            first < end
            and _match(trie, level, begin_search(trie, level, first, end, word), word, 0.0)[2]
        ):
            return True
    return False


@helper
def prefetch_step(trie: AnyTrie, contexts: U32, word: int) -> None:
    """Start all the reads of `step`, so that they overlap."""
    prefetch_record(trie, level_at(trie, 0), word)
    for depth in range(1, len(trie.levels)):
        above, level = level_at(trie, depth - 1), level_at(trie, depth)
        if contexts[depth - 1] < above.slots:
            _back_off(trie, above, level, signed(contexts[depth - 1]), word)


@helper
def step(trie: AnyTrie, contexts: U32, word: int) -> tuple[float, int]:
    """Return one word's score and matched length, and move `contexts` on past it."""
    longest = len(trie.levels) - 1
    log_prob = base_log_prob(trie, uses_floor(trie, contexts), word)
    slot, length = word, 1
    for depth in range(1, longest + 1):
        above, level = level_at(trie, depth - 1), level_at(trie, depth)
        context = signed(contexts[depth - 1])
        contexts[depth - 1] = slot if _matters(trie, above, slot, level) else NO_WORD
        slot, score = NO_WORD, log_prob + trie.unseen_backoff
        if context < above.slots and word != BOS:
            backoff, search = _back_off(trie, above, level, context, word)
            slot, score, matched = _match(trie, level, search, word, log_prob + backoff)
            length = depth + 1 if matched else length
        log_prob = score if _counts(trie, contexts, depth) else log_prob
    if not _is_plain(trie):
        contexts[longest] = min(1 if word == BOS else contexts[longest] + 1, longest)
    return log_prob, length


@helper
def _matters(trie: AnyTrie, level: AnyLevel, slot: int, below: AnyLevel) -> bool:
    if slot == NO_WORD:
        return False
    first, end = child_range(trie, level, slot, below)
    return first < end or backoff_at(trie, level, slot) != 0

"""The scores of all words after a state's contexts, and the best few of them."""

from typing import Any, NamedTuple

import numpy as np

from ngramkit.system.arrays import F64, U32
from ngramkit.system.binding import bound
from ngramkit.system.jit import brief_kernel, helper, kernel, signed
from ngramkit.tables.access import (
    AnyTrie,
    level_at,
    prob_at,
    word_at,
)
from ngramkit.tables.lookup import base_log_prob, is_shadowed, layer_at, no_contexts, uses_floor
from ngramkit.text.markers import BOS, UNK
from ngramkit.text.word_table import WordTable


@kernel
def fill_distribution(trie: AnyTrie, contexts: U32, log_probs: F64) -> None:
    on_floor = uses_floor(trie, contexts)
    for word in range(len(log_probs)):
        log_probs[word] = base_log_prob(trie, on_floor, word)
    for depth in range(1, len(trie.levels)):
        first, end, backoff = layer_at(trie, contexts, depth)
        for word in range(len(log_probs) if backoff else 0):
            log_probs[word] += backoff
        level = level_at(trie, depth)
        for slot in range(first, end):
            stored, word = prob_at(trie, level, slot), word_at(trie, level, slot)
            if stored == stored and word < len(log_probs) and word != BOS:
                log_probs[word] = stored


class Ranking(NamedTuple):
    """What `find_best` needs of a model."""

    trie: AnyTrie
    words: WordTable
    by_unigram: U32  # ids from the most likely down
    by_floor: U32


class Best(NamedTuple):
    """A heap with the worst of the best at its root. Of equal scores, the lower id is better."""

    ids: U32
    log_probs: F64


def empty_best(k: int) -> Best:
    return Best(np.empty(k, np.uint32), np.empty(k))


def base_log_probs(trie: AnyTrie) -> tuple[F64, F64]:
    """Return each word's score before any context has had its say: as a unigram, on the floor."""
    unigrams = np.empty(trie.levels[0, 1])
    fill_distribution(trie, np.array([*no_contexts(trie)[:-1], 0], np.uint32), unigrams)
    return unigrams, trie.floor.astype(np.float64)


def from_best_down(scores: F64) -> U32:
    return np.argsort(-scores, kind="stable").astype(np.uint32)


def ranking_of(trie: AnyTrie, words: WordTable) -> Ranking:
    """This sorts the vocabulary, so keep the result."""
    return Ranking(trie, words, *map(from_best_down, base_log_probs(trie)))


def best_finder(ranking: Ranking) -> Any:
    """Return `find_best` for one model."""
    return bound(_find_best, ranking, np.empty(0, np.uint32), b"", True, empty_best(0))


@helper
def ranks_below(log_prob: float, word: int, rival_log_prob: float, rival: int) -> bool:
    return bool((log_prob < rival_log_prob) | ((log_prob == rival_log_prob) & (word > rival)))


@helper
def _is_worse(log_prob: float, word: int, best: Best, at: int) -> bool:
    return ranks_below(log_prob, word, best.log_probs[at], signed(best.ids[at]))


@helper
def _clear(best: Best) -> None:
    for at in range(len(best.ids)):
        best.ids[at], best.log_probs[at] = 0, -np.inf


@helper
def _replace_root(best: Best, word: int, log_prob: float) -> None:
    at = 0
    while 2 * at + 1 < len(best.ids):
        child = 2 * at + 1
        if child + 1 < len(best.ids):
            child += _is_worse(best.log_probs[child + 1], signed(best.ids[child + 1]), best, child)
        if _is_worse(log_prob, word, best, child):
            break
        best.ids[at], best.log_probs[at] = best.ids[child], best.log_probs[child]
        at = child
    best.ids[at], best.log_probs[at] = word, log_prob


@helper
def _starts_with(words: WordTable, word: int, prefix: bytes) -> bool:
    start, end = words.offsets[word], words.offsets[word + 1]
    if not 0 <= start <= min(end, len(words.text)) - len(prefix):
        return False
    same = 0
    while same < len(prefix) and words.text[start + same] == prefix[same]:
        same += 1
    return same == len(prefix)


@helper
def _offer(
    model: Ranking, contexts: U32, depth: int, word: int, log_prob: float, prefix: bytes, best: Best
) -> None:
    if (
        not _is_worse(log_prob, word, best, signed(0))
        and (len(prefix) == 0 or _starts_with(model.words, word, prefix))
        and not is_shadowed(model.trie, contexts, depth, word)
    ):
        _replace_root(best, word, log_prob)


@kernel
def best_among(log_probs: F64, words: WordTable, prefix: bytes, best: Best) -> None:
    """Do as `find_best` does, given the score of every word."""
    _clear(best)
    for word in range(len(log_probs)):
        if log_probs[word] > best.log_probs[0] and _starts_with(words, word, prefix):
            _replace_root(best, word, log_probs[word])


@brief_kernel
def _find_best(fixed: Any, contexts: U32, prefix: bytes, allow_unk: bool, best: Best) -> None:
    find_best(fixed[0], contexts, prefix, allow_unk, best)


@helper
def find_best(model: Ranking, contexts: U32, prefix: Any, allow_unk: bool, best: Best) -> None:
    """Fill `best`, in no order. Places that no word with any probability takes get minus infinity.

    The longest context goes first, since its words tend to set a bar that few others pass.
    """
    trie = model.trie
    _clear(best)
    lowest = UNK if allow_unk else BOS + 1
    backed_off = 0.0
    for depth in range(len(trie.levels) - 1, 0, -1):
        first, end, backoff = layer_at(trie, contexts, depth)
        level = level_at(trie, depth)
        for slot in range(first, end):
            log_prob = prob_at(trie, level, slot) + backed_off
            if log_prob >= best.log_probs[0]:
                word = word_at(trie, level, slot)
                if lowest <= word < len(model.by_unigram) and word != BOS:
                    _offer(model, contexts, depth, word, log_prob, prefix, best)
        backed_off += backoff
        if backed_off == -np.inf:
            return

    on_floor = uses_floor(trie, contexts)
    for ranked in model.by_floor if on_floor else model.by_unigram:
        word = signed(ranked)
        log_prob = base_log_prob(trie, on_floor, word) + backed_off
        if not log_prob > -np.inf or _is_worse(log_prob, word, best, signed(0)):
            return
        if word >= lowest:
            _offer(model, contexts, signed(0), word, log_prob, prefix, best)

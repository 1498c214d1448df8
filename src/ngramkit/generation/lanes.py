"""Drawing words from a back-off model exactly, at a cost that does not grow with the vocabulary.

A word's score comes from the longest context that lists it. So: pick a context by the mass of its
list times the back-offs above it, pick a word from that list, and try again if a longer context
lists the word too. A temperature only scales the logarithms.

Each of those steps waits for memory. So several sentences are drawn in lanes, a step at a time, and
each step prefetches for the next.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ngramkit.generation.aliases import Aliases, WordList, backed_off_to, entry, list_at, log_mass
from ngramkit.generation.prediction import Best, Ranking, empty_best, find_best
from ngramkit.generation.truncation import Tail, is_in_nucleus, pick
from ngramkit.system.arrays import F64, I64, U32, U64
from ngramkit.system.intrinsics import choose, prefetch
from ngramkit.system.jit import brief_kernel, helper, signed, unsigned
from ngramkit.system.randomness import uniform
from ngramkit.tables.access import (
    AnyTrie,
    level_at,
    prefetch_record,
)
from ngramkit.tables.lookup import is_shadowed, prefetch_step, step
from ngramkit.text.markers import EOS

# The columns of `Job.lanes`. The last four are a `WordList`.
SENTENCE, LENGTH, TRIES, WORD, _PLACE, _DEPTH, _FIRST, _SIZE, _AT = range(9)
IDLE = NO_CHOICE = -1  # as a sentence, and as a word
MOST_TRIES = 200  # then nearly all the mass is shadowed, and the caller must choose the word

_LANES = 32


class Job(NamedTuple):
    """Sentences that are being drawn, over several calls."""

    random: U64
    wanted: int
    most_words: int
    opening: U32  # the contexts that each sentence starts from
    contexts: U32  # per lane
    lanes: I64
    weights: F64  # scratch, one per order
    top_p: float
    best: Best  # scratch, `top_k` long


def new_job(random: U64, count: int, most_words: int, opening: U32, top_p: float, k: int) -> Job:
    size = min(count, _LANES)
    lanes = np.zeros((size, _AT + 1), np.int64)
    lanes[:, SENTENCE], lanes[:, WORD] = range(size), NO_CHOICE
    contexts = opening[None].repeat(size, axis=0)
    weights = np.empty(len(opening))
    return Job(random, count, most_words, opening, contexts, lanes, weights, top_p, empty_best(k))


@brief_kernel
def draw_words(
    fixed: Any, job: Job, started: int, sentences: Any, words: U32
) -> tuple[int, int, bool]:
    """Write words, and the number of each one's sentence, until done, full or stuck.

    Return how many, the number of sentences now `started`, and whether any is still open. This
    holds the GIL, so that only one thread at a time builds tables.

    With a `ranking`, words come from the top k. With a `tail`, they must be within `top_p`. Numba
    compiles nothing for one that is None.
    """
    trie, aliases, ranking, tail = fixed[0]
    written = 0
    is_open, is_stuck = True, False
    while is_open and not is_stuck and written + len(job.lanes) <= len(words):
        for index in range(len(job.lanes)):
            _pick_from_top(ranking, aliases, job, index)
            _pick_place(trie, aliases, job, index)
        for index in range(len(job.lanes)):
            _follow_alias(trie, aliases, job, job.lanes[index])
        for index in range(len(job.lanes)):
            _read_word(trie, aliases, job.lanes[index], job.contexts[index])
        is_open = False
        for index in range(len(job.lanes)):
            lane, contexts = job.lanes[index], job.contexts[index]
            if lane[SENTENCE] == IDLE:
                continue
            word = _accepted_word(trie, aliases, tail, job, index)
            if word != NO_CHOICE and word != EOS:
                step(trie, contexts, word)
                sentences[written], words[written] = lane[SENTENCE], word
                written += 1
                lane[LENGTH] += 1
            if word == EOS or lane[LENGTH] == job.most_words:
                lane[SENTENCE], lane[LENGTH] = started if started < job.wanted else IDLE, 0
                started += 1
                for depth in range(len(contexts)):
                    contexts[depth] = job.opening[depth]
            for depth in range(1, len(contexts)):
                prefetch(aliases.log_masses, list_at(trie, aliases, contexts, depth)[0].at)
            is_open |= lane[SENTENCE] != IDLE
            is_stuck |= lane[TRIES] >= MOST_TRIES
    return written, started, is_open


@helper
def _pick_from_top(ranking: Ranking | None, aliases: Aliases, job: Job, index: int) -> None:
    if ranking is not None:
        lane, (ids, weights) = job.lanes[index], job.best
        if lane[SENTENCE] == IDLE:
            return
        find_best(ranking, job.contexts[index], ranking.words.text[:0], aliases.allow_unk, job.best)
        largest = -np.inf
        for log_prob in weights:
            largest = max(largest, log_prob)
        for at in range(len(weights)):
            weights[at] = math.exp((weights[at] - largest) * aliases.sharpness)
        lane[WORD] = pick(ids, weights, job.top_p, job.random) if abs(largest) < np.inf else EOS


@helper
def _pick_place(trie: AnyTrie, aliases: Aliases, job: Job, index: int) -> None:
    """Choose a list and a place in it. If no word can follow, end the sentence."""
    lane, contexts, weights = job.lanes[index], job.contexts[index], job.weights
    lane[_SIZE] = 0
    if lane[SENTENCE] == IDLE or lane[WORD] != NO_CHOICE:
        return
    backed_off = 0.0
    largest = -np.inf
    for depth in range(len(weights) - 1, -1, -1):
        words, backoff = list_at(trie, aliases, contexts, depth)
        weights[depth] = -np.inf
        if words.size and backed_off > -np.inf:
            weights[depth] = log_mass(trie, aliases, words) + backed_off
            largest = max(largest, weights[depth])
        backed_off += backoff * aliases.sharpness
    if largest == -np.inf:
        lane[WORD] = EOS
        return

    total = 0.0
    for depth in range(len(weights)):
        total += math.exp(weights[depth] - largest)
        weights[depth] = total
    target = uniform(job.random) * total
    depth = 0
    for shorter in range(len(weights) - 1):
        depth += weights[shorter] <= target
    words = list_at(trie, aliases, contexts, depth)[0]
    lane[_DEPTH], lane[_FIRST], lane[_SIZE], lane[_AT] = words
    lane[_PLACE] = min(signed(uniform(job.random) * words.size), words.size - 1)
    prefetch(aliases.thresholds, words.at + lane[_PLACE])
    prefetch(aliases.others, words.at + lane[_PLACE])


@helper
def _follow_alias(trie: AnyTrie, aliases: Aliases, job: Job, lane: I64) -> None:
    if lane[_SIZE]:
        at = unsigned(lane[_AT] + lane[_PLACE])
        other = min(signed(aliases.others[at]), lane[_SIZE] - 1)
        lane[_PLACE] = choose(uniform(job.random) < aliases.thresholds[at], lane[_PLACE], other)
        level = level_at(trie, max(lane[_DEPTH], 0))
        prefetch_record(trie, level, lane[_FIRST] + lane[_PLACE])


@helper
def _drawn_entry(trie: AnyTrie, aliases: Aliases, lane: I64) -> tuple[int, float]:
    words = WordList(lane[_DEPTH], lane[_FIRST], lane[_SIZE], lane[_AT])
    return entry(trie, aliases, words, lane[_PLACE])


@helper
def _read_word(trie: AnyTrie, aliases: Aliases, lane: I64, contexts: U32) -> None:
    if lane[_SIZE]:
        word, score = _drawn_entry(trie, aliases, lane)
        if score > -np.inf:
            lane[WORD] = word
            prefetch_step(trie, contexts, word)


@helper
def _is_kept(trie: AnyTrie, aliases: Aliases, tail: Tail | None, job: Job, index: int) -> bool:
    if tail is None:
        return True
    lane, contexts = job.lanes[index], job.contexts[index]
    backed_off = backed_off_to(trie, aliases, contexts, max(lane[_DEPTH], 0))
    word, score = _drawn_entry(trie, aliases, lane)
    return is_in_nucleus(trie, aliases, tail, contexts, job.top_p, (word, score + backed_off))


@helper
def _accepted_word(trie: AnyTrie, aliases: Aliases, tail: Tail | None, job: Job, index: int) -> int:
    """Take the lane's word, unless a longer context overrules its list, or `top_p` cuts it off."""
    lane = job.lanes[index]
    word = signed(lane[WORD])
    if word != NO_CHOICE and lane[_SIZE]:
        is_overruled = is_shadowed(trie, job.contexts[index], max(lane[_DEPTH], 0), word)
        if is_overruled or not _is_kept(trie, aliases, tail, job, index):
            word = NO_CHOICE
    lane[WORD] = NO_CHOICE
    lane[TRIES] = lane[TRIES] + 1 if word == NO_CHOICE else 0
    return word

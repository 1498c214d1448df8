"""Listing the n-grams that a trie holds, and finding the record of one."""

from typing import NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError
from ngramkit.system.arrays import F32, I64, U32
from ngramkit.system.jit import brief_kernel, helper, kernel, signed
from ngramkit.tables.access import (
    AnyLevel,
    AnyTrie,
    backoff_at,
    begin_search,
    child_range,
    finish_search,
    first_child,
    level_at,
    prob_at,
    word_at,
)


class Listing(NamedTuple):
    words: U32  # a row of ids per n-gram
    probs: F32
    backoffs: F32  # zeros on the top level


def list_ngrams(trie: AnyTrie, depth: int, slots: slice) -> Listing:
    """Return the n-grams in some slots of a level, in trie order."""
    room = slots.stop - slots.start
    listing = Listing(
        np.empty((room, depth + 1), np.uint32),
        np.empty(room, np.float32),
        np.zeros(room, np.float32),
    )
    count = _list(trie, depth, slots.start, slots.stop, np.empty(depth + 1, np.int64), listing)
    words = listing.words[:count]
    if words.max(initial=0) >= trie.levels[0, 1]:
        raise ModelFileError("the model is damaged: it has words that are not in its vocabulary.")
    return Listing(words, listing.probs[:count], listing.backoffs[:count])


@helper
def _parent(trie: AnyTrie, above: AnyLevel, slot: int) -> int:
    low, high = 0, above.slots - 1
    while low < high:
        middle = (low + high + 1) >> 1
        if first_child(trie, above, middle) <= slot:
            low = middle
        else:
            high = middle - 1
    return low


@helper
def _is_passed(trie: AnyTrie, above: AnyLevel, parent: int, child: int) -> bool:
    next_first = first_child(trie, above, parent + 1)
    return bool((parent + 1 < above.slots) & (next_first <= child))


@kernel
def _list(trie: AnyTrie, depth: int, first: int, end: int, path: I64, listing: Listing) -> int:
    """Fill `listing` and return its length. `path` holds the current slot on each level."""
    path[depth] = first
    for upper in range(depth - 1, -1, -1):
        path[upper] = _parent(trie, level_at(trie, upper), path[upper + 1])

    level = level_at(trie, depth)
    count = 0
    for slot in range(first, end):
        prob = prob_at(trie, level, slot)
        if prob != prob:
            continue
        listing.probs[count] = prob
        if depth + 1 < len(trie.levels):
            listing.backoffs[count] = backoff_at(trie, level, slot)
        listing.words[count, depth] = word_at(trie, level, slot)
        child = slot
        for upper in range(depth - 1, -1, -1):
            above = level_at(trie, upper)
            parent = path[upper]
            parent += _is_passed(trie, above, parent, child)  # the usual step, with no branch
            while _is_passed(trie, above, parent, child):
                parent += 1
            listing.words[count, upper] = word_at(trie, above, parent)
            path[upper] = child = parent
        count += 1
    return count


class Record(NamedTuple):
    slot: int
    prob: float
    backoff: float
    first_child: int
    end_child: int


def find_record(trie: AnyTrie, ids: U32) -> Record | None:
    """Return an n-gram's record, if it is stored."""
    record = Record(*_find_record(trie, np.ascontiguousarray(ids)))
    return None if np.isnan(record.prob) else record


@brief_kernel
def _find_record(trie: AnyTrie, ids: U32) -> tuple[int, float, float, int, int]:
    slot, level = signed(ids[0]), level_at(trie, signed(0))
    for depth in range(1, len(ids)):
        above, level, word = level, level_at(trie, depth), signed(ids[depth])
        first, end = child_range(trie, above, slot, level)
        slot, found = finish_search(trie, level, begin_search(trie, level, first, end, word), word)
        if not found:
            return 0, np.nan, 0.0, 0, 0
    prob = np.float64(prob_at(trie, level, slot))
    if len(ids) == len(trie.levels):
        return slot, prob, 0.0, 0, 0
    first, end = child_range(trie, level, slot, level_at(trie, len(ids)))
    return slot, prob, np.float64(backoff_at(trie, level, slot)), first, end

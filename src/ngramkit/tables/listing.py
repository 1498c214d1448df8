"""Listing the n-grams that a trie holds, and finding the record of one."""

from typing import NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError
from ngramkit.system.arrays import F32, I64, U32
from ngramkit.system.jit import brief_kernel, helper, kernel, signed
from ngramkit.tables.layout import (
    BACKOFF,
    CHILD,
    PROB,
    WIDE,
    WORD,
    Level,
    Trie,
    begin_search,
    cell,
    child_range,
    column,
    finish_search,
    level_at,
)


class Listing(NamedTuple):
    words: U32  # a row of ids per n-gram
    probs: F32
    backoffs: F32  # zeros on the top level


def list_ngrams(trie: Trie, depth: int, slots: slice) -> Listing:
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
def _parent(trie: Trie, above: Level, slot: int) -> int:
    low, high = 0, above.slots - 1
    while low < high:
        middle = (low + high + 1) >> 1
        if trie.cells[cell(above, middle, CHILD)] <= slot:
            low = middle
        else:
            high = middle - 1
    return low


@helper
def _is_passed(trie: Trie, above: Level, parent: int, child: int) -> bool:
    next_first = trie.cells[cell(above, parent + 1, CHILD)]
    return bool((parent + 1 < above.slots) & (next_first <= child))


@kernel
def _list(trie: Trie, depth: int, first: int, end: int, path: I64, listing: Listing) -> int:
    """Fill `listing` and return its length. `path` holds the current slot on each level."""
    path[depth] = first
    for upper in range(depth - 1, -1, -1):
        path[upper] = _parent(trie, level_at(trie, upper), path[upper + 1])

    level = level_at(trie, depth)
    count = 0
    for slot in range(first, end):
        prob = trie.values[cell(level, slot, PROB)]
        if prob != prob:
            continue
        listing.probs[count] = prob
        if level.width == WIDE:
            listing.backoffs[count] = trie.values[cell(level, slot, BACKOFF)]
        listing.words[count, depth] = trie.cells[cell(level, slot, WORD)]
        child = slot
        for upper in range(depth - 1, -1, -1):
            above = level_at(trie, upper)
            parent = path[upper]
            parent += _is_passed(trie, above, parent, child)  # the usual step, with no branch
            while _is_passed(trie, above, parent, child):
                parent += 1
            listing.words[count, upper] = trie.cells[cell(above, parent, WORD)]
            path[upper] = child = parent
        count += 1
    return count


def find_record(trie: Trie, ids: U32) -> int | None:
    """Return an n-gram's slot on its level, if it is stored."""
    slot = _find_record(trie, np.ascontiguousarray(ids))
    return None if slot < 0 or np.isnan(column(trie, len(ids) - 1, PROB)[slot]) else slot


@brief_kernel
def _find_record(trie: Trie, ids: U32) -> int:
    slot = signed(ids[0])
    for depth in range(1, len(ids)):
        level, word = level_at(trie, depth), signed(ids[depth])
        first, end = child_range(trie, level_at(trie, depth - 1), slot, level)
        slot, found = finish_search(trie, level, begin_search(trie, level, first, end, word), word)
        if not found:
            return -1
    return slot

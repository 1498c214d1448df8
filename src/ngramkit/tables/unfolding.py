"""Reading a trie back into plain arrays, with no gaps."""

from typing import NamedTuple

import numpy as np

from ngramkit.errors import ModelFileError
from ngramkit.system.arrays import F32, U32
from ngramkit.system.jit import kernel, signed
from ngramkit.tables.access import AnyTrie, backoff_at, child_range, level_at, prob_at, word_at


class Unfolded(NamedTuple):
    """One order, in trie order. An n-gram that is only the way to longer ones has a NaN."""

    parents: U32  # the index of each one's context in the order below
    words: U32
    probs: F32
    backoffs: F32


def unfold(trie: AnyTrie) -> list[Unfolded]:
    orders = []
    slots = np.zeros(1, np.uint32)  # of the order below
    for depth, room in enumerate(trie.levels[:, 1].tolist()):
        found = Unfolded(*np.empty((2, room), np.uint32), *np.empty((2, room), np.float32))
        own = np.empty(room, np.uint32)
        count = _unfold(trie, depth, slots, found, own)
        orders.append(Unfolded._make(array[:count] for array in found))
        slots = own[:count]
        if orders[-1].words.max(initial=0) >= len(orders[0].words):
            raise ModelFileError("the model is damaged: it has words that it does not list.")
    return orders


@kernel
def _unfold(trie: AnyTrie, depth: int, contexts: U32, found: Unfolded, slots: U32) -> int:
    above, level = level_at(trie, max(depth - 1, 0)), level_at(trie, depth)
    is_top = depth + 1 == len(trie.levels)
    below = level_at(trie, depth if is_top else depth + 1)
    count = done = 0
    for parent in range(len(contexts)):
        first, end = 0, level.slots
        if depth:
            first, end = child_range(trie, above, signed(contexts[parent]), level)
        last_word = -1
        for slot in range(max(first, done), end):
            word, prob = word_at(trie, level, slot) if depth else slot, prob_at(trie, level, slot)
            is_real = prob == prob or depth == 0
            if not (is_real or is_top):
                children = child_range(trie, level, slot, below)
                is_real = children[0] < children[1]
            if is_real and word > last_word:
                found.parents[count], found.words[count], slots[count] = parent, word, slot
                found.probs[count] = prob
                found.backoffs[count] = 0 if is_top else backoff_at(trie, level, slot)
                count, last_word = count + 1, word
        done = max(done, end)
    return count

"""Turning counts and a smoothing rule into a finished trie.

1. Per shard: divide each context's weights by their sum. Store an n-gram's share as its PROB and a
   context's leftover as its BACKOFF.
2. Per order, from the lowest: p(w|h) = share(h w) + leftover(h) p(w|h'). Unigrams back off to the
   uniform distribution. This is the only step that looks across shards.
3. Take logarithms.
"""

from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ngramkit.estimate.counting import Counts, LevelCounts
from ngramkit.estimate.logarithms import take_logarithms
from ngramkit.estimate.smoothing import Division, Smoothing
from ngramkit.system.arrays import F32, U32, Unsigned
from ngramkit.system.intrinsics import prefetch
from ngramkit.system.jit import kernel
from ngramkit.system.threads import run_all
from ngramkit.tables import layout
from ngramkit.tables.assembly import Numbers, Shape, assemble
from ngramkit.tables.layout import BACKOFF, CHILD, PROB, WIDE, WORD, Trie, cell, level_at
from ngramkit.text.markers import BOS, NO_WORD

_TASK_SLOTS = 1 << 16
_AHEAD = 16


def estimate(counts: Counts, smoothing: Smoothing, threads: int) -> Trie:
    """Return the read-only trie of the smoothed model."""
    unigram_probs = _unigram_probs(counts, smoothing)

    def numbers_of(shard: int) -> list[Numbers]:
        unigrams, *longer = counts.shards[shard]
        shares = [unigram_probs[unigrams.shape.words]]
        leftovers = []
        for order, level in enumerate(longer, 2):
            share, leftover = _normalised(smoothing.divide(order, level), level.shape.list_sizes)
            shares.append(share)
            leftovers.append(leftover)
        return list(map(Numbers, shares, [*leftovers, np.empty(0, np.float32)]))

    shapes = [[level.shape for level in shard] for shard in counts.shards]
    trie = assemble(shapes, numbers_of, threads)
    suffixes = np.empty(0, np.uint32)
    for depth in range(1, counts.order):
        suffixes = _interpolate_level(trie, depth, suffixes, threads)
    take_logarithms(trie, threads)
    return layout.read_only(trie)


def _unigram_probs(counts: Counts, smoothing: Smoothing) -> F32:
    """The empty context is the one that spans all shards."""
    parts = counts.of_order(1)
    size = len(counts.vocabulary)
    level = LevelCounts(
        Shape(np.array([size], np.uint32), np.arange(size, dtype=np.uint32), size),
        np.concatenate([part.raw for part in parts]),
        np.concatenate([part.adjusted for part in parts]),
    )
    probs, leftover = _normalised(smoothing.divide(1, level), level.shape.list_sizes)
    probs += leftover / np.float32(size - 1)
    probs[BOS] = 0
    return probs


def _normalised(division: Division, list_sizes: Unsigned) -> tuple[F32, F32]:
    shares = np.empty(len(division.kept), np.float32)
    leftovers = np.empty(len(list_sizes), np.float32)
    _normalise(division, list_sizes.astype(np.uint32), shares, leftovers)
    return shares, leftovers


@kernel
def _normalise(division: Division, list_sizes: U32, shares: F32, leftovers: F32) -> None:
    first = np.uint64(0)
    for context in range(len(list_sizes)):
        end = first + list_sizes[context]
        kept = passed = 0.0
        for index in range(first, end):
            kept += division.kept[index]
            passed += division.passed[index]
        scale = 1 / (kept + passed)
        for index in range(first, end):
            shares[index] = division.kept[index] * scale
        leftovers[context] = passed * scale if first < end else 1.0
        first = end


class _Pending(NamedTuple):
    """Per n-gram h w of a task: the list of the children of h', and the leftover of h."""

    firsts: U32
    ends: U32
    leftovers: F32


def _interpolate_level(trie: Trie, depth: int, suffixes_above: U32, threads: int) -> U32:
    """Finish one level. `suffixes` give, per slot, the slot of its n-gram less the first word."""
    first_children = layout.column(trie, depth - 1, CHILD)
    slots = int(first_children[-1])
    suffixes = np.empty(slots if depth + 1 < len(trie.levels) else 0, np.uint32)
    cuts = {bisect_left(first_children, slot) for slot in range(0, slots, _TASK_SLOTS)}

    def interpolate(contexts: tuple[int, int]) -> None:
        size = first_children[contexts[1]] - first_children[contexts[0]]
        pending = _Pending(
            np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.float32)
        )
        _interpolate(trie, depth, *contexts, suffixes_above, suffixes, pending)

    tasks = list(pairwise(sorted({*cuts, len(first_children) - 1})))
    run_all(interpolate, tasks, threads, f"smoothing order {depth + 1}")
    return suffixes


@kernel
def _interpolate(
    trie: Trie,
    depth: int,
    first_context: int,
    end_context: int,
    suffixes_above: U32,
    suffixes: U32,
    pending: _Pending,
) -> None:
    level, above = level_at(trie, depth), level_at(trie, depth - 1)
    two_above = level_at(trie, max(depth - 2, 0))
    base = np.int64(trie.cells[cell(above, first_context, CHILD)])

    for context in range(first_context, end_context):
        first, end = layout.child_range(trie, above, context, level)
        suffix_first, suffix_end = 0, above.slots
        if depth > 1:
            ahead = np.int64(suffixes_above[min(context + 2 * _AHEAD, end_context - 1)])
            prefetch(trie.cells, cell(two_above, ahead, CHILD))
            prefetch(trie.cells, cell(two_above, ahead + 1, CHILD))
            suffix = np.int64(suffixes_above[context])
            suffix_first, suffix_end = layout.child_range(trie, two_above, suffix, above)
        for slot in range(first, end):
            index = np.uint64(slot - base)
            pending.firsts[index] = suffix_first
            pending.ends[index] = suffix_end
            pending.leftovers[index] = trie.values[cell(above, context, BACKOFF)]

    size = len(pending.firsts)
    for index in range(size):
        ahead = min(index + _AHEAD, size - 1)
        word = np.int64(trie.cells[cell(level, base + ahead, WORD)])
        first, end = np.int64(pending.firsts[ahead]), np.int64(pending.ends[ahead])
        layout.prefetch_child(trie, above, first, end, word)

        slot = base + index
        word = np.int64(trie.cells[cell(level, slot, WORD)])
        suffix = 0
        if word != NO_WORD:
            first, end = np.int64(pending.firsts[index]), np.int64(pending.ends[index])
            suffix = layout.find_child(trie, above, first, end, word) if depth > 1 else word
            lower = np.float64(trie.values[cell(above, suffix, PROB)])
            trie.values[cell(level, slot, PROB)] += pending.leftovers[index] * lower
        if level.width == WIDE:
            suffixes[slot] = suffix

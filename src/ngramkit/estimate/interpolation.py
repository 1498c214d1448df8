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
from ngramkit.system.arrays import F32, F64, U32, mapped_zeros
from ngramkit.system.intrinsics import choose, prefetch
from ngramkit.system.jit import kernel, signed, unsigned
from ngramkit.system.threads import run_all
from ngramkit.tables import layout
from ngramkit.tables.assembly import Numbers, Shape, assemble, parents_of
from ngramkit.tables.layout import (
    BACKOFF,
    CHILD,
    PROB,
    WIDE,
    Trie,
    begin_search,
    cell,
    child_range,
    finish_search,
    keep_search,
    kept_search,
    level_at,
    word_at,
)
from ngramkit.text.markers import BOS

_TASK_SLOTS = 1 << 15
_AHEAD = 24
_RING = 32  # room for the searches that are under way


def estimate(counts: Counts, smoothing: Smoothing, threads: int) -> Trie:
    """Return the read-only trie of the smoothed model."""
    unigram_probs = _unigram_probs(counts, smoothing)

    def numbers_of(shard: int, contexts: list[U32]) -> list[Numbers]:
        unigrams, *longer = counts.shards[shard]
        shares = [unigram_probs[unigrams.shape.words]]
        leftovers = []
        for order, level in enumerate(longer, 2):
            share, leftover = _normalised(
                smoothing.divide(order, level), level, contexts[order - 1]
            )
            shares.append(share)
            leftovers.append(leftover)
        return list(map(Numbers, shares, [*leftovers, np.empty(0, np.float32)]))

    shapes = [[level.shape for level in shard] for shard in counts.shards]
    trie = assemble(shapes, numbers_of, threads, logarithms=False)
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
    probs, leftover = _normalised(smoothing.divide(1, level), level, np.zeros(size, np.uint32))
    probs += leftover / np.float32(size - 1)
    probs[BOS] = 0
    return probs


def _normalised(division: Division, level: LevelCounts, contexts: U32) -> tuple[F32, F32]:
    shares = np.empty(len(contexts), np.float32)
    leftovers = np.empty(len(level.shape.list_sizes), np.float32)
    totals, passed = np.zeros((2, len(leftovers)))
    _normalise(division, contexts, totals, passed, shares, leftovers)
    return shares, leftovers


@kernel
def _normalise(
    division: Division, contexts: U32, totals: F64, passed: F64, shares: F32, leftovers: F32
) -> None:
    for index in range(len(contexts)):
        totals[contexts[index]] += division.kept[index] + division.passed[index]
        passed[contexts[index]] += division.passed[index]
    for index in range(len(contexts)):
        shares[index] = division.kept[index] / totals[contexts[index]]
    for context in range(len(totals)):
        leftovers[context] = passed[context] / totals[context] if totals[context] else 1.0


class _Task(NamedTuple):
    """A run of contexts h on one level, to be done with all their children h w."""

    first_context: int
    first_slot: int  # of the children
    suffixes: U32  # per h, the slot of h'
    parents: U32  # per h w, the index of h
    firsts: U32  # per h, where the children of h' start
    ends: U32  # and end
    searches: U32


def _interpolate_level(trie: Trie, depth: int, suffixes_above: U32, threads: int) -> U32:
    """Finish one level. Return, per slot, the slot of its n-gram less the first word."""
    first_children = layout.column(trie, depth - 1, CHILD)
    slots = int(first_children[-1])
    suffixes = mapped_zeros(slots if depth + 1 < len(trie.levels) else 0, np.uint32)
    cuts = {bisect_left(first_children, slot) for slot in range(0, slots, _TASK_SLOTS)}

    def interpolate(contexts: tuple[int, int]) -> None:
        first, end = contexts
        parents = parents_of(np.diff(first_children[first : end + 1]))
        firsts, ends = np.empty((2, end - first), np.uint32)
        searches = np.empty(3 * _RING, np.uint32)
        first_slot = int(first_children[first])
        task = _Task(first, first_slot, suffixes_above[first:end], parents, firsts, ends, searches)
        _interpolate(trie, depth, task, suffixes)

    tasks = list(pairwise(sorted({*cuts, len(first_children) - 1})))
    run_all(interpolate, tasks, threads, f"smoothing order {depth + 1}")
    return suffixes


@kernel
def _interpolate(trie: Trie, depth: int, task: _Task, suffixes: U32) -> None:
    level, above = level_at(trie, depth), level_at(trie, depth - 1)
    two_above = level_at(trie, max(depth - 2, 0))
    for context in range(len(task.suffixes)):
        ahead = signed(task.suffixes[unsigned(min(context + _AHEAD, len(task.suffixes) - 1))])
        prefetch(trie.cells, cell(two_above, ahead, CHILD))
        prefetch(trie.cells, cell(two_above, ahead + 1, CHILD))
        suffix = signed(task.suffixes[context])
        task.firsts[context], task.ends[context] = child_range(trie, two_above, suffix, above)

    for ahead in range(len(task.parents) + _AHEAD):
        if ahead < len(task.parents):
            word = word_at(trie, level, task.first_slot + ahead)
            context = task.parents[ahead]
            first, end = word, word + 1
            if depth > 1:
                first, end = signed(task.firsts[context]), signed(task.ends[context])
            keep_search(task.searches, ahead % _RING, begin_search(trie, above, first, end, word))
        if ahead < _AHEAD:
            continue
        index = ahead - _AHEAD
        slot = task.first_slot + index
        context = task.parents[unsigned(index)]
        search = kept_search(task.searches, index % _RING)
        suffix = finish_search(trie, above, search, word_at(trie, level, slot))[0]
        lower = np.float64(trie.values[cell(above, suffix, PROB)])
        leftover = trie.values[cell(above, task.first_context + context, BACKOFF)]
        share = trie.values[cell(level, slot, PROB)]
        prob = np.float32(share + leftover * lower)
        trie.values[cell(level, slot, PROB)] = choose(share == share, prob, share)  # gaps stay NaN
        if level.width == WIDE:
            suffixes[unsigned(slot)] = suffix

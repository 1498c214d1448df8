"""Going through a trie a level at a time, with each n-gram h w beside its suffix h' w.

This is the only step of training that looks across shards.
"""

from bisect import bisect_left
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ngramkit.system.arrays import F32, U32, mapped_zeros
from ngramkit.system.intrinsics import prefetch
from ngramkit.system.jit import kernel, signed, unsigned
from ngramkit.system.threads import run_all
from ngramkit.tables import layout
from ngramkit.tables.assembly import parents_of
from ngramkit.tables.layout import CHILD, PROB, WIDE, Trie, cell, level_at, word_at

_TASK_SLOTS = 1 << 15
_AHEAD = 24
_RING = 32  # room for the searches that are under way


class Run(NamedTuple):
    """Some contexts h, with all their children h w, which are on level `depth`."""

    depth: int
    first_context: int
    first_slot: int  # of the children
    context_suffixes: U32  # per h, the slot of h'; 0 if that is empty
    parents: U32  # per h w, the index of h in this run
    lower: F32  # per h w, the PROB of h' w


def visit_with_suffixes(trie: Trie, visit: Callable[[Run], None], threads: int) -> None:
    """Call `visit` on runs that cover each level above the first, finishing one before the next.

    Every n-gram's suffix must be in the trie.
    """
    suffixes = np.zeros(trie.levels[0, 1], np.uint32)
    for depth in range(1, len(trie.levels)):
        suffixes = _visit_level(trie, depth, suffixes, visit, threads)


def _visit_level(
    trie: Trie, depth: int, suffixes_above: U32, visit: Callable[[Run], None], threads: int
) -> U32:
    first_children = layout.column(trie, depth - 1, CHILD)
    slots = int(first_children[-1])
    suffixes = mapped_zeros(slots if depth + 1 < len(trie.levels) else 0, np.uint32)
    cuts = {bisect_left(first_children, slot) for slot in range(0, slots, _TASK_SLOTS)}

    def visit_run(contexts: tuple[int, int]) -> None:
        first, end = contexts
        parents = parents_of(np.diff(first_children[first : end + 1]))
        lower = np.empty(len(parents), np.float32)
        run = Run(
            depth, first, int(first_children[first]), suffixes_above[first:end], parents, lower
        )
        firsts, ends = np.empty((2, end - first), np.uint32)
        _find_suffixes(trie, run, suffixes, firsts, ends, np.empty(3 * _RING, np.uint32))
        visit(run)

    tasks = list(pairwise(sorted({*cuts, len(first_children) - 1})))
    run_all(visit_run, tasks, threads, f"smoothing order {depth + 1}")
    return suffixes


@kernel
def _find_suffixes(
    trie: Trie, run: Run, suffixes: U32, firsts: U32, ends: U32, searches: U32
) -> None:
    """Fill `run.lower` and the run's `suffixes`. The other arrays are scratch."""
    level, above = level_at(trie, run.depth), level_at(trie, run.depth - 1)
    two_above = level_at(trie, max(run.depth - 2, 0))
    for context in range(len(firsts) if run.depth > 1 else 0):
        ahead = signed(run.context_suffixes[unsigned(min(context + _AHEAD, len(firsts) - 1))])
        prefetch(trie.cells, cell(two_above, ahead, CHILD))
        prefetch(trie.cells, cell(two_above, ahead + 1, CHILD))
        suffix = signed(run.context_suffixes[context])
        firsts[context], ends[context] = layout.child_range(trie, two_above, suffix, above)

    for ahead in range(len(run.parents) + _AHEAD):
        if ahead < len(run.parents):
            word = word_at(trie, level, run.first_slot + ahead)
            first, end = word, word + 1
            if run.depth > 1:
                first, end = signed(firsts[run.parents[ahead]]), signed(ends[run.parents[ahead]])
            search = layout.begin_search(trie, above, first, end, word)
            layout.keep_search(searches, ahead % _RING, search)
        if ahead >= _AHEAD:
            slot = run.first_slot + ahead - _AHEAD
            search = layout.kept_search(searches, (ahead - _AHEAD) % _RING)
            suffix = layout.finish_search(trie, above, search, word_at(trie, level, slot))[0]
            run.lower[unsigned(ahead - _AHEAD)] = trie.values[cell(above, suffix, PROB)]
            if level.width == WIDE:
                suffixes[unsigned(slot)] = suffix

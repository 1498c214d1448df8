"""Katz's way to spend a context's leftover: on the words not seen after it, and only those.

    BACKOFF(h) = leftover(h) / (1 - the sum of p(w|h') over the words seen after h)

That difference can be tiny. So in place of 1 stands the sum of h' as it is really stored, and the
rounding of each float32 cancels.
"""

import numpy as np

from ngramkit.estimate.suffixes import Run, visit_with_suffixes
from ngramkit.system.arrays import F64, mapped_zeros
from ngramkit.system.intrinsics import choose, prefetch
from ngramkit.system.jit import kernel, unsigned
from ngramkit.tables import layout
from ngramkit.tables.layout import BACKOFF, PROB, Trie, cell, level_at

_NOTHING = 1e-13
_AHEAD = 24


def back_off(trie: Trie, threads: int) -> None:
    """Turn the leftovers in a trie of shares into back-off weights."""
    unigram_sum = layout.column(trie, 0, PROB)[:-1].sum(dtype=np.float64)
    masses = [np.array([unigram_sum])]
    masses += [mapped_zeros(slots, np.float64) for slots in trie.levels[:-2, 1]]

    def visit(run: Run) -> None:
        size = len(run.context_suffixes)
        own = masses[run.depth][run.first_context :] if run.depth < len(masses) else np.empty(size)
        _back_off(trie, run, masses[run.depth - 1], own, np.zeros(size), np.zeros(size))

    visit_with_suffixes(trie, visit, threads)


@kernel
def _back_off(
    trie: Trie, run: Run, masses_above: F64, masses: F64, kept: F64, covered: F64
) -> None:
    """`masses` gets what each context's distribution sums to. `kept` and `covered` are scratch."""
    level, above = level_at(trie, run.depth), level_at(trie, run.depth - 1)
    for index in range(len(run.parents)):
        share = trie.values[cell(level, run.first_slot + index, PROB)]
        kept[run.parents[index]] += choose(share == share, share, 0.0)
        covered[run.parents[index]] += choose(share == share, run.lower[index], 0.0)

    for context in range(len(kept)):
        prefetch(masses_above, run.context_suffixes[unsigned(min(context + _AHEAD, len(kept) - 1))])
        at = cell(above, run.first_context + context, BACKOFF)
        unseen = masses_above[run.context_suffixes[context]] - covered[context]
        if unseen > _NOTHING:
            masses[context] = kept[context] + trie.values[at]
            trie.values[at] = trie.values[at] / unseen if kept[context] else 1.0
            continue
        masses[context] = 0.0  # every word was seen here, so the leftover goes back to them
        trie.values[at] = 1.0
        first, end = layout.child_range(trie, above, run.first_context + context, level)
        for slot in range(first, end):
            at = cell(level, slot, PROB)
            if trie.values[at] == trie.values[at]:
                trie.values[at] /= kept[context]
                masses[context] += trie.values[at]

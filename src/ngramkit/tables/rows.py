"""Building a trie from n-grams in any order, with their numbers already known.

A row is an n-gram's ids, `NO_WORD`, then its PROB and BACKOFF as float32 bits. Rows lie back to
back in one array, shorter ones first. They are sorted as the sentences of a corpus are. A prefix
that has no row of its own gets a record with no PROB.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ngramkit.system.arrays import F32, U32
from ngramkit.system.intrinsics import choose, prefetch
from ngramkit.system.jit import kernel, signed, unsigned
from ngramkit.system.threads import run_all
from ngramkit.tables.assembly import Numbers, Shape, keep_level
from ngramkit.tables.grouping import Bucket, Groups, bucket_by_first_word, refine
from ngramkit.text.markers import NO_WORD

ROW_EXTRA_CELLS = 3

_AHEAD = 64


class DuplicateRowError(Exception):
    def __init__(self, position: int) -> None:
        self.position = position  # of the later row


def sort_rows(
    rows: U32, sections: Sequence[range], word_count: int, threads: int
) -> tuple[list[list[Shape]], list[list[Numbers]]]:
    """Return shards to `assemble`. `sections` has the positions of each order's rows."""

    def sort_shard(bucket: Bucket) -> tuple[list[Shape], list[Numbers]]:
        shapes, numbers = [], []
        for length, groups in enumerate(refine(bucket, len(sections), stop=NO_WORD), 1):
            size = len(groups.words)
            found = Numbers(np.empty(size, np.float32), np.empty(size, np.float32))
            duplicate = _collect(
                rows, rows.view(np.float32), bucket.positions, groups, length, found
            )
            if duplicate >= 0:
                raise DuplicateRowError(duplicate)
            shape, kept = keep_level(groups, found)
            shapes.append(shape)
            numbers.append(Numbers(*kept))
        return shapes, numbers

    buckets = bucket_by_first_word(rows, sections, word_count, threads)
    shards = run_all(sort_shard, buckets, threads, "sorting")
    return [shapes for shapes, _ in shards], [numbers for _, numbers in shards]


@kernel
def _collect(
    rows: U32, values: F32, positions: Any, groups: Groups, length: int, numbers: Numbers
) -> int:
    """Take each group's numbers from its row that ends here, which can only be its first.

    Return the position of a second such row, or -1.
    """
    last = len(groups.members) - 1
    for group in range(len(groups.words)):
        first, end = signed(groups.starts[group]), signed(groups.starts[group + 1])
        numbers.probs[group] = np.nan
        numbers.backoffs[group] = 0
        if first == end:
            continue
        prefetch(rows, positions[groups.members[unsigned(min(first + _AHEAD, last))]] + length + 1)
        after = unsigned(positions[groups.members[unsigned(first)]] + length)
        if rows[after] == NO_WORD:
            numbers.probs[group] = values[after + unsigned(1)]
            numbers.backoffs[group] = values[after + unsigned(2)]
        second = signed(positions[groups.members[unsigned(min(first + 1, end - 1))]])
        if choose(first + 1 < end, signed(rows[unsigned(second + length)]), 0) == NO_WORD:
            return second
    return -1

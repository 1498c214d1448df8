"""Building a trie from n-grams in any order, with their numbers already known.

A row is an n-gram's ids, `NO_WORD`, then its PROB and BACKOFF as float32 bits. Rows lie back to
back in one array, shorter ones first. They are sorted as the sentences of a corpus are. A prefix
that has no row of its own gets a record with no PROB.
"""

from collections.abc import Sequence

import numpy as np

from ngramkit.system.arrays import F32, U32
from ngramkit.system.intrinsics import prefetch
from ngramkit.system.jit import kernel
from ngramkit.system.threads import run_all
from ngramkit.tables.assembly import Numbers, Shape, shape_of
from ngramkit.tables.grouping import (
    AHEAD,
    Bucket,
    Groups,
    bucket_by_first_word,
    position_of,
    refine,
)
from ngramkit.text.markers import NO_WORD

ROW_EXTRA_CELLS = 3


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
            duplicate = _collect(bucket, rows.view(np.float32), groups, length, found)
            if duplicate >= 0:
                raise DuplicateRowError(duplicate)
            shapes.append(shape_of(groups))
            numbers.append(found)
        return shapes, numbers

    buckets = bucket_by_first_word(rows, sections, word_count, threads)
    shards = run_all(sort_shard, buckets, threads, "sorting")
    return [shapes for shapes, _ in shards], [numbers for _, numbers in shards]


@kernel
def _collect(bucket: Bucket, values: F32, groups: Groups, length: int, numbers: Numbers) -> int:
    """Take each group's numbers from its row that ends here. The sort left that one first.

    Return the position of a second such row, or -1.
    """
    keys = groups.keys
    index = 0
    for group in range(len(groups.sizes)):
        size = groups.sizes[group]
        numbers.probs[group] = np.nan
        numbers.backoffs[group] = 0
        if size:
            prefetch(values, position_of(bucket, keys[min(index + AHEAD, len(keys) - 1)]) + length)
            end = position_of(bucket, keys[index]) + length
            if bucket.ids[end] == NO_WORD:
                numbers.probs[group] = values[end + 1]
                numbers.backoffs[group] = values[end + 2]
        if size > 1 and bucket.ids[position_of(bucket, keys[index + 1]) + length] == NO_WORD:
            return position_of(bucket, keys[index + 1])
        index += size
    return -1

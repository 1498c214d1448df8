"""Building a trie from n-grams in any order, with their numbers already known.

A row is an n-gram's ids, `NO_WORD`, then its PROB and BACKOFF as float32 bits. Rows lie back to
back in one array, shorter ones first. They are sorted as the sentences of a corpus are. A prefix
that has no row of its own gets a record with no PROB.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ngramkit.system.arrays import F32, U32, narrowed
from ngramkit.system.columns import Piece, columns
from ngramkit.system.intrinsics import choose, prefetch
from ngramkit.system.jit import kernel, signed, unsigned
from ngramkit.system.jobs import Keep
from ngramkit.system.workshop import Workshop
from ngramkit.tables.grouping import Bucket, Groups, bucket_by_first_word, refine
from ngramkit.tables.lists import Ngrams, lists_in_parts, word_list
from ngramkit.text.markers import NO_WORD

ROW_EXTRA_CELLS = 3

_AHEAD = 64


class DuplicateRowError(Exception):
    def __init__(self, position: int) -> None:
        self.position = position  # of the later row


class _Numbers(NamedTuple):
    probs: F32
    backoffs: F32


def sort_rows(rows: U32, sections: Sequence[range], word_count: int, threads: int) -> list[Ngrams]:
    """Return the orders to `assemble`. `sections` has the positions of each order's rows."""

    def sort_shard(bucket: Bucket, keep: Keep) -> list[list[Piece]]:
        levels = []
        for length, groups in enumerate(refine(bucket, len(sections), stop=NO_WORD), 1):
            found = _Numbers(*np.empty((2, len(groups.words)), np.float32))
            duplicate = _collect(
                rows, rows.view(np.float32), bucket.positions, groups, length, found
            )
            if duplicate >= 0:
                raise DuplicateRowError(duplicate)
            backoffs = found.backoffs[: None if length < len(sections) else 0]
            levels.append(keep(narrowed(groups.list_sizes), groups.words, found.probs, backoffs))
        return levels

    buckets = bucket_by_first_word(rows, sections, word_count, threads)
    shards = Workshop(threads).map("sorting", sort_shard, buckets)
    orders: list[Ngrams] = []
    for length, parts in enumerate(zip(*shards, strict=True), 1):
        sizes, words, probs, backoffs = columns(parts)
        lists = lists_in_parts(sizes.pieces, words.pieces) if orders else word_list(word_count)
        orders.append(Ngrams(lists, probs, backoffs if length < len(sections) else None))
    return orders


@kernel
def _collect(
    rows: U32, values: F32, positions: Any, groups: Groups, length: int, numbers: _Numbers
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

"""Joining the counts of shards.

Shards are ranges of word sequences, cut anywhere. So the last n-gram of one may be the first of the
next: `the`, or all of a line that is repeated a million times. At such a seam, counts and list
sizes add up, less whatever both sides counted.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ngramkit.counting.columns import OrderCounts
from ngramkit.system.arrays import narrowed
from ngramkit.system.columns import Column, Piece, read
from ngramkit.tables.lists import Lists, spaced, word_list


class Edge(NamedTuple):
    """An n-gram that a neighbouring shard may also have."""

    ngram: tuple[int, ...]
    before: Piece  # the distinct words that its adjusted count counts


class ShardLevel(NamedTuple):
    list_sizes: Piece
    words: Piece
    raw: Piece
    adjusted: Piece
    first: Edge | None = None
    last: Edge | None = None


class _Joined:
    """A column that is being put together."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self.length = 0

    def add(self, piece: Piece) -> None:
        if len(piece) or not self.pieces:
            self.pieces.append(piece)
            self.length += len(piece)

    def merge(self, piece: Piece, overlap: int) -> None:
        """Add a piece whose first number continues the last one here."""
        earlier = self.pieces.pop()
        total = read(earlier[-1:]).item() + read(piece[:1]).item() - overlap
        self.pieces += [earlier[:-1], narrowed(np.array([total]))]
        self.add(piece[1:])


class _WordsBefore:
    """The words seen so far before the n-gram at a seam, which may run through many shards."""

    def __init__(self, word_count: int) -> None:
        self._seams = np.zeros(word_count, np.uint32)  # per word, the last that it was seen at
        self._seam = 0
        self._ngram: tuple[int, ...] = ()

    def overlap(self, last: Edge, first: Edge) -> int:
        if last.ngram != self._ngram:
            self._ngram, self._seam = last.ngram, self._seam + 1
            self._seams[read(last.before)] = self._seam
        words = read(first.before)
        seen = int(np.count_nonzero(self._seams[words] == self._seam))
        self._seams[words] = self._seam
        return seen


def join_shards(
    shards: Sequence[Sequence[ShardLevel]], word_count: int, part_size: int
) -> list[OrderCounts]:
    """Return each order, cut into parts of about `part_size` contexts and n-grams."""
    orders: list[OrderCounts] = []
    words_before = _WordsBefore(word_count)
    shares_context = [False] * len(shards)
    for order, levels in enumerate(zip(*shards, strict=True), 1):
        sizes, words, raw, adjusted = _Joined(), _Joined(), _Joined(), _Joined()
        cuts = []
        last: Edge | None = None
        for index, level in enumerate(levels):
            is_seam = False
            if last and level.first and last.ngram == level.first.ngram:
                is_seam = True
                raw.merge(level.raw, 0)
                adjusted.merge(level.adjusted, words_before.overlap(last, level.first))
            else:
                raw.add(level.raw)
                adjusted.add(level.adjusted)
            if shares_context[index]:
                if len(level.list_sizes) > 1:  # the next part can start after the shared list
                    rest = read(level.list_sizes[:1]).item() - is_seam
                    cuts.append((sizes.length, words.length + rest))
                sizes.merge(level.list_sizes, is_seam)
            else:
                cuts += [(sizes.length, words.length)] * (len(level.list_sizes) > 0)
                sizes.add(level.list_sizes)
            words.add(level.words[int(is_seam) :])
            last = level.last if len(level.words) else last
            shares_context[index] = is_seam

        bounds = np.array([(0, 0), *cuts[1:], (sizes.length, words.length)], np.int64)
        bounds = bounds[spaced(bounds.sum(axis=1), part_size)]
        lists = Lists(Column(sizes.pieces), Column(words.pieces), bounds)
        counts = Column(raw.pieces), Column(adjusted.pieces)
        orders.append(OrderCounts(order, lists if orders else word_list(word_count), *counts))
    return orders

"""Dealing a corpus out into partitions, each small enough to be counted in memory.

A partition is a range of word sequences. It gets a row for each: the word before, then `order`
words. A corpus that fits is its own only partition, and nothing is copied.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramkit.counting.splitters import choose_splitters, ranges_of, regrouped
from ngramkit.system.arrays import I64, U32
from ngramkit.system.columns import Column, Piece
from ngramkit.system.jit import kernel, unsigned
from ngramkit.system.jobs import Keep
from ngramkit.system.threads import slices
from ngramkit.system.workshop import Workshop
from ngramkit.text.corpus import Numbered

DEALING = "dealing out"

_USUAL_POSITIONS = 1 << 21
_MOST_POSITIONS = 1 << 30  # a shard counts in 32 bits
_MOST_USUAL_PARTITIONS = 256
_SORTING_BYTES = 16  # per position, besides its row
_HEADROOM = 2  # for partitions larger than the mean, and for the work on a shard


class Partition(NamedTuple):
    ids: U32
    positions: range
    words: range  # that its sequences start with; its neighbours share the first and the last
    is_open: tuple[bool, bool]  # whether it has those neighbours


class Dealt(NamedTuple):
    """The rows that each task of dealing made, and where each partition's start among them."""

    rows: Sequence[Piece]
    starts: I64
    order: int
    first_words: list[int]  # of each partition, then the last word of all

    def partition(self, index: int) -> Partition:
        bounds = self.starts[:, index : index + 2].tolist()
        ids = Column(rows[slice(*part)] for rows, part in zip(self.rows, bounds, strict=True))[:]
        words = range(self.first_words[index], self.first_words[index + 1] + 1)
        is_open = index > 0, index + 2 < len(self.first_words)
        return Partition(ids, range(1, len(ids), self.order + 1), words, is_open)


def partition_count(positions: int, order: int, shop: Workshop) -> int:
    """Small partitions suit the cache, but all of them take a piece from every task of dealing."""
    if not shop.is_on_disk:
        return -(-positions // _MOST_POSITIONS)
    most = shop.task_room // (_HEADROOM * (4 * (order + 1) + _SORTING_BYTES))
    usual = max(_USUAL_POSITIONS, positions // _MOST_USUAL_PARTITIONS)
    return max(-(-positions // min(usual, most, _MOST_POSITIONS)), 2)


def deal(text: Numbered, word_count: int, order: int, count: int, shop: Workshop) -> Dealt:
    positions = len(text.numbers) - 2  # the first and last ids start nothing

    def sequences_at(indices: I64) -> U32:
        return np.array([_padded(text, index + 1, order) for index in indices.tolist()])

    splitters = choose_splitters(sequences_at, positions, count)
    tasks = slices(positions, -(-positions // (2 * count)))
    rows, starts = zip(*shop.map(DEALING, partial(_deal, text, splitters), tasks), strict=True)
    return Dealt(rows, np.array(starts), order, [0, *splitters[:, 0].tolist(), word_count - 1])


def _padded(text: Numbered, start: int, length: int) -> U32:
    """The last id stops every sequence, so it can be repeated."""
    ids = text.ids(slice(start, start + length))
    return ids if len(ids) == length else np.pad(ids, (0, length - len(ids)), "edge")


def _deal(text: Numbered, splitters: U32, task: slice, keep: Keep) -> tuple[Piece, I64]:
    count, width = task.stop - task.start, splitters.shape[1]
    ids = _padded(text, task.start, count + width - 1)
    places = ranges_of(ids, np.arange(1, count + 1, dtype=np.uint32), splitters)
    starts = regrouped(places, len(splitters) + 1)
    rows = np.empty(count * width, np.uint32)
    _copy_rows(ids, places, width, rows)
    return keep(rows)[0], starts * width


@kernel
def _copy_rows(ids: U32, places: U32, width: int, rows: U32) -> None:
    for index in range(len(places)):
        start = places[index] * width
        for offset in range(width):
            rows[unsigned(start + offset)] = ids[unsigned(index + offset)]

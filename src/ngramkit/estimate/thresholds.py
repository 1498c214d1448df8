"""Leaving rare n-grams out of a model. What they would have kept goes to the shorter context."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngramkit.errors import OptionError, require_whole
from ngramkit.estimate.counting import LevelCounts, ShardedCounts
from ngramkit.system.arrays import U32
from ngramkit.system.threads import run_all
from ngramkit.tables.assembly import Shape, parents_of, shape_of
from ngramkit.text.markers import RESERVED_WORDS
from ngramkit.text.vocabulary import Vocabulary

Mask = NDArray[np.bool_]


class Pruning(NamedTuple):
    vocabulary: Vocabulary  # the words that stay
    words: Mask
    masks: list[list[Mask]]  # per shard and level, the n-grams that stay
    shapes: list[list[Shape]]  # of those, in the ids of `vocabulary`


def checked_min_counts(min_counts: Any, order: int) -> list[int]:
    """Return one threshold per order. The last one given repeats."""
    given = list(min_counts) if isinstance(min_counts, Sequence | np.ndarray) else [min_counts]
    counts = [max(require_whole("a minimum count", count, 0), 1) for count in given]
    if not 1 <= len(counts) <= order or any(a > b for a, b in pairwise(counts)):
        raise OptionError(
            f"the minimum counts are {given}. Give up to {order}, one per order, none less than "
            "the one before: an n-gram needs its parts."
        )
    return counts + counts[-1:] * (order - len(counts))


def prune(
    counts: ShardedCounts, min_counts: Sequence[int], threads: int, allowed: Mask | None = None
) -> Pruning | None:
    """Choose the n-grams that are seen often enough, and whose words are all `allowed`."""
    if max(min_counts) == 1 and allowed is None:
        return None
    words = (counts.of_order(1)[0].raw >= min_counts[0]) | (min_counts[0] == 1)
    words &= True if allowed is None else allowed
    words[: len(RESERVED_WORDS)] = True
    vocabulary, new_ids = counts.vocabulary, np.arange(len(words), dtype=np.uint32)
    if not words.all():
        vocabulary, new_ids = vocabulary.subset(words)
    shards = run_all(lambda s: _prune_shard(s, min_counts, words, new_ids), counts.shards, threads)
    return Pruning(vocabulary, words, [s[0] for s in shards], [s[1] for s in shards])


def _prune_shard(
    shard: list[LevelCounts], min_counts: Sequence[int], words: Mask, new_ids: U32
) -> tuple[list[Mask], list[Shape]]:
    above = words[shard[0].shape.words]
    masks, shapes = [], []
    for depth, level in enumerate(shard):
        parents = parents_of(level.shape.list_sizes.astype(np.uint32))
        mask = above[parents] & words[level.shape.words]
        if depth:
            mask &= level.raw >= np.int64(min_counts[depth])
        list_sizes = np.bincount(parents[mask], minlength=len(above))[above].astype(np.uint32)
        shapes.append(shape_of(list_sizes, new_ids[level.shape.words[mask]]))
        masks.append(above := mask)
    return masks, shapes

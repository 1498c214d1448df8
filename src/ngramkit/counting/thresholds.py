"""Leaving rare n-grams out of a model. What they would have kept goes to the shorter context."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngramkit.counting.columns import LevelCounts, OrderCounts, ShardedCounts
from ngramkit.errors import OptionError, require_whole
from ngramkit.system.arrays import U32, narrowed
from ngramkit.system.columns import Column, Piece, columns
from ngramkit.system.jobs import Keep
from ngramkit.system.workshop import Workshop
from ngramkit.tables.lists import Lists, lists_in_parts, parents_of
from ngramkit.text.collecting import subset
from ngramkit.text.markers import RESERVED_WORDS
from ngramkit.text.vocabulary import Vocabulary

Mask = NDArray[np.bool_]


class Pruned(NamedTuple):
    """What stays of one order."""

    contexts: Column  # masks over the counts
    ngrams: Column
    lists: Lists  # in the same parts as the counts, and in the ids of the words that stay


class Pruning(NamedTuple):
    vocabulary: Vocabulary  # the words that stay
    words: Mask
    orders: list[Pruned]  # from the bigrams up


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
    counts: ShardedCounts, min_counts: Sequence[int], shop: Workshop, allowed: Mask | None = None
) -> Pruning | None:
    """Choose the n-grams that are seen often enough, and whose words are all `allowed`."""
    if max(min_counts) == 1 and allowed is None:
        return None
    words = (counts.unigrams.raw >= min_counts[0]) | (min_counts[0] == 1)
    words &= True if allowed is None else allowed
    words[: len(RESERVED_WORDS)] = True
    return keeping(counts, words, partial(_is_frequent, min_counts), shop)


def _is_frequent(min_counts: Sequence[int], level: LevelCounts) -> Mask:
    return level.raw >= np.int64(min_counts[level.order - 1])


def keeping(
    counts: ShardedCounts, words: Mask, stays: Callable[[LevelCounts], Mask], shop: Workshop
) -> Pruning:
    """Keep the n-grams of `words` that `stays` picks. It must also pick the suffix of each."""
    vocabulary, new_ids = counts.vocabulary, None
    if not words.all():
        vocabulary, new_ids = subset(vocabulary, words)
    orders = []
    contexts = Column([words])
    for order in counts.orders[1:]:
        prune_part = partial(_prune_part, order, contexts, stays, words, new_ids)
        masks, sizes, kept = columns(shop.map("pruning", prune_part, order.lists.parts))
        orders.append(Pruned(contexts, masks, lists_in_parts(sizes.pieces, kept.pieces)))
        contexts = masks
    return Pruning(vocabulary, words, orders)


def _prune_part(
    order: OrderCounts,
    contexts: Column,
    stays: Callable[[LevelCounts], Mask],
    words: Mask,
    new_ids: U32 | None,
    part: int,
    keep: Keep,
) -> list[Piece]:
    level = order.part(part)
    above, parents = contexts[level.span.contexts], parents_of(level.list_sizes)
    mask = stays(level) & above[parents] & words[level.words]
    sizes = np.bincount(parents[mask], minlength=len(above))[above]
    kept = level.words[mask]
    return keep(mask, narrowed(sizes), kept if new_ids is None else new_ids[kept])

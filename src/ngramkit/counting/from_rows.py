"""Rebuilding counts from a list of n-grams, each with its count.

A row is an n-gram's ids, `NO_WORD`, its count and `NO_WORD` again. Each row is sorted twice: from
its first word, and from its second. So an n-gram's group holds its own row, and one for each word
seen before it, which is what its adjusted count needs.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ngramkit.counting.columns import LevelCounts, ShardedCounts
from ngramkit.counting.index import ngrams_at, shown_counts
from ngramkit.counting.seams import ShardLevel, join_shards
from ngramkit.system.arrays import U32, mapped_zeros, narrowed
from ngramkit.system.jobs import Keep
from ngramkit.system.workshop import Workshop
from ngramkit.tables.grouping import Bucket, bucket_by_first_word, refine
from ngramkit.text.markers import BOS, EOS, NO_WORD
from ngramkit.text.vocabulary import Vocabulary


class BadRowError(Exception):
    def __init__(self, ngram: U32, fault: str) -> None:
        self.ngram = ngram
        self.fault = fault


def counts_from_rows(
    vocabulary: Vocabulary, ids: U32, by_order: Sequence[list[U32]], threads: int
) -> ShardedCounts:
    """`by_order` has tables of word numbers and a count, and is used up. `ids` translates them."""
    size = 1 + sum(len(part) * (n + 4) for n, parts in enumerate(by_order) for part in parts)
    cells = mapped_zeros(size, np.uint32)
    cells[:] = NO_WORD
    sections = []
    end = 1
    for order, parts in enumerate(by_order, 1):
        start, width = end, order + 3
        while parts:
            part = parts.pop()
            rows = cells[end : end + len(part) * width].reshape(-1, width)
            rows[:, :order] = ids[part[:, :-1]]
            rows[:, order + 1] = part[:, -1]
            _require_markers_at_ends(rows[:, :order])
            end += rows.size
        sections += [range(start + skip, end + skip, width) for skip in range(min(order, 2))]

    buckets = bucket_by_first_word(cells, sections, len(vocabulary), threads)
    shop = Workshop(threads)
    shards = shop.map("sorting", partial(_shard, len(by_order)), buckets)
    orders = join_shards(shards, len(vocabulary), 1)
    unigrams = orders[0].raw[:]
    boundaries = bool(unigrams[EOS])
    tokens = int(unigrams.sum(dtype=np.int64))
    bigrams = sum(int(order.raw[:].sum(dtype=np.int64)) for order in orders[1:2])
    sentences = int(unigrams[EOS]) if boundaries else tokens - bigrams if bigrams else 0
    counts = ShardedCounts(vocabulary, orders, sentences, tokens, boundaries)
    counts.summaries(partial(_require_whole_contexts, counts), shop)
    return counts


def _require_whole_contexts(counts: ShardedCounts, level: LevelCounts) -> None:
    """Methods take c(h) to be the sum of c(h w), which only the end of a line can fall short of."""
    order, contexts = level.order - 1, level.span.contexts
    if not order:
        return
    last_words = counts.orders[order - 1].lists.words[contexts]
    own = shown_counts(counts, order, contexts) * (last_words != EOS)
    following = level.sums_by_context(level.raw)
    wrong = following != own if counts.boundaries else following > own
    if wrong.any():
        raise BadRowError(
            ngrams_at(counts, order, np.flatnonzero(wrong)[:1] + contexts.start)[0],
            "does not have the count of the longer ones that start with it. To leave out rare "
            "n-grams, keep the table whole and use --min-counts",
        )


def _require_markers_at_ends(ngrams: U32) -> None:
    misplaced = np.any(ngrams[:, 1:] == BOS, axis=1) | np.any(ngrams[:, :-1] == EOS, axis=1)
    if misplaced.any():
        raise BadRowError(ngrams[misplaced.argmax()], "has <s> or </s> inside it")


def _shard(order: int, bucket: Bucket, keep: Keep) -> list[ShardLevel]:
    is_whole_row = bucket.words_at(-1) == NO_WORD
    levels = []
    for length, groups in enumerate(refine(bucket, order, stop=NO_WORD), 1):
        ends_here = bucket.words_at(length)[groups.members] == NO_WORD
        members, group_of = groups.members[ends_here], groups.member_groups[ends_here]
        counts, own = bucket.words_at(length + 1)[members], is_whole_row[members]
        size = len(groups.words)
        own_rows = np.bincount(group_of[own], minlength=size)
        raw = np.bincount(group_of[own], counts[own], size)
        words_before = np.bincount(group_of[~own], minlength=size)
        sentence_starts = raw - np.bincount(group_of[~own], counts[~own], size)
        for wrong, fault in [
            (own_rows > 1, "is listed twice"),
            (
                (own_rows == 0) & (np.diff(groups.starts) > 0),
                "is part of a longer one, but is not listed",
            ),
            (sentence_starts < 0, "has a smaller count than the longer ones that end in it"),
        ]:
            if wrong.any():
                position = bucket.positions[groups.members[groups.starts[wrong.argmax()]]]
                raise BadRowError(bucket.ids[position : position + length], fault)
        adjusted = words_before + sentence_starts
        if length == 1:
            raw[groups.words == BOS] = adjusted[groups.words == BOS] = 0
        numbers = (narrowed(column.astype(np.uint32)) for column in (raw, adjusted))
        levels.append(
            ShardLevel._make(
                [*keep(narrowed(groups.list_sizes), groups.words, *numbers), None, None]
            )
        )
    return levels

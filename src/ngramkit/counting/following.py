"""Following held-out text through the counts, to see the contexts that its tokens meet."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ngramkit.counting.columns import LevelCounts, OrderCounts, ShardedCounts
from ngramkit.system.arrays import I64, U32
from ngramkit.system.jobs import Keep
from ngramkit.system.workshop import Workshop
from ngramkit.tables.lists import indices_among, ngram_keys, parents_of
from ngramkit.text.markers import BOS, NO_WORD

_Answer = TypeVar("_Answer")


def follow(
    counts: ShardedCounts,
    ids: U32,
    describe: Callable[[LevelCounts, I64, I64], _Answer],
    shop: Workshop,
) -> Iterator[tuple[I64, list[_Answer]]]:
    """Yield, per order, the tokens whose context was seen, and what each part says about its own.

    Tokens are indices into the framed `ids`, in the order of their contexts. `describe` gets a
    part, and for each of its tokens the index there of the context, and of the n-gram or -1.
    """
    is_scored = np.append((ids != BOS) & (ids != NO_WORD), False)
    tokens = np.flatnonzero(is_scored)
    contexts = np.zeros_like(tokens)
    for order in counts.orders:
        by_context = np.argsort(contexts, kind="stable")
        tokens, contexts = tokens[by_context], contexts[by_context]
        parts, starts = np.unique(np.append(0, order.lists.parts_with(contexts)), return_index=True)
        cuts = starts[1:] - 1  # the first part is always there, so that there is an answer
        tasks = zip(parts, np.split(contexts, cuts), np.split(ids[tokens], cuts), strict=True)
        found = shop.map("reading dev text", partial(_meet, order, describe), list(tasks))
        yield tokens, [answer for _, answer in found]

        ngrams = np.concatenate([ngrams for ngrams, _ in found])
        if order.order == 1:  # <s> is a context too
            tokens = np.flatnonzero(ids != NO_WORD)
            ngrams = ids[tokens].astype(np.int64)
        goes_on = (ngrams >= 0) & is_scored[tokens + 1]
        tokens, contexts = tokens[goes_on] + 1, ngrams[goes_on]


def _meet(
    order: OrderCounts, describe: Any, task: tuple[int, I64, U32], _: Keep
) -> tuple[I64, Any]:
    part, contexts, words = task
    level = order.part(part)
    contexts = contexts - level.span.contexts.start
    keys = ngram_keys(parents_of(level.list_sizes), level.words)
    ngrams = indices_among(keys, ngram_keys(contexts, words))
    indices = np.where(ngrams < 0, -1, ngrams + level.span.ngrams.start)
    return indices, describe(level, contexts, ngrams)

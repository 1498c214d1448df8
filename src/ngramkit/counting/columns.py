"""N-gram counts, as columns beside the lists of each order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ngramkit.system.arrays import I64, U32, Unsigned
from ngramkit.system.columns import Column
from ngramkit.system.jobs import Keep
from ngramkit.system.workshop import Workshop
from ngramkit.tables.lists import Lists, Span, list_starts
from ngramkit.text.markers import BOS, EOS
from ngramkit.text.vocabulary import Vocabulary

_Result = TypeVar("_Result")


class LevelCounts(NamedTuple):
    """One part of one order. Counts may be as narrow as uint8: widen them to add."""

    order: int
    span: Span
    list_sizes: Unsigned
    words: U32
    raw: Unsigned  # how often each occurs; 0 for the unigram <s>, which is never predicted
    adjusted: Unsigned  # distinct words before it, plus the sentences it starts; `raw` at the top

    def sums_by_context(self, values: NDArray[Any]) -> I64:
        """Add up a whole number per n-gram over each context's list."""
        return np.diff(list_starts(values)[list_starts(self.list_sizes)])


class OrderCounts(NamedTuple):
    order: int
    lists: Lists
    raw: Column
    adjusted: Column

    def part(self, index: int) -> LevelCounts:
        span = self.lists.span(index)
        words, raw, adjusted = (c[span.ngrams] for c in (self.lists.words, self.raw, self.adjusted))
        return LevelCounts(self.order, span, self.lists.sizes[span.contexts], words, raw, adjusted)


@dataclass(frozen=True)
class ShardedCounts:
    vocabulary: Vocabulary
    orders: list[OrderCounts]
    sentences: int
    tokens: int  # words, and </s> if there are boundaries
    boundaries: bool

    @property
    def order(self) -> int:
        return len(self.orders)

    @property
    def predictable(self) -> NDArray[np.bool_]:
        """Per word, whether a model gives it any probability."""
        mask = np.ones(len(self.vocabulary), np.bool_)
        mask[[BOS] if self.boundaries else [BOS, EOS]] = False
        return mask

    @cached_property
    def unigrams(self) -> LevelCounts:
        return self.orders[0].part(0)

    def summaries(
        self, summarise: Callable[[LevelCounts], _Result], shop: Workshop
    ) -> list[list[_Result]]:
        """Return, per order, something small about each part."""
        tasks = [(n, part) for n, order in enumerate(self.orders) for part in order.lists.parts]
        found = iter(shop.map("summing up", partial(_summary, self.orders, summarise), tasks))
        return [[next(found) for _ in order.lists.parts] for order in self.orders]

    def up_to(self, order: int) -> "ShardedCounts":
        """Return what counting only up to `order` would have."""
        *lower, top = self.orders[:order]
        return replace(self, orders=[*lower, top._replace(adjusted=top.raw)])


def _summary(orders: list[OrderCounts], summarise: Any, task: tuple[int, int], _: Keep) -> Any:
    return summarise(orders[task[0]].part(task[1]))

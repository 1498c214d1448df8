"""Refusing a corpus with too many n-grams while it is still being read.

One distinct n-gram in 2^16 is picked by its hash, and all its occurrences are counted.
"""

from collections import Counter

import numpy as np

from ngramkit.system.arrays import U32, U64
from ngramkit.system.jit import kernel, unsigned
from ngramkit.tables.assembly import require_few_enough
from ngramkit.text.hashing import hash_of
from ngramkit.text.markers import EOS

_UNWATCHED_TOKENS = 1 << 27  # a corpus near the limit has little of its text in these
_RARITY = 1 << 16
_DOUBT = 0.98  # five standard errors, at the limit


class Forecast:
    """Watches the n-grams of the top order that will be seen `least_count` times."""

    def __init__(self, order: int, least_count: int) -> None:
        self._order, self._least_count = order, least_count
        self._tokens = self._enough = 0
        self._counts: Counter[int] = Counter()

    def __call__(self, numbers: U32) -> None:
        self._tokens += len(numbers)
        if self._tokens < _UNWATCHED_TOKENS:
            return
        picked = np.empty(len(numbers), np.uint64)
        size = _pick(numbers, self._order, unsigned(2**64 // _RARITY - 1), picked)
        for key, count in np.column_stack(np.unique(picked[:size], return_counts=True)).tolist():
            self._enough += self._counts[key] < self._least_count <= self._counts[key] + count
            self._counts[key] += count
        least = int(self._enough * _RARITY * _DOUBT)
        require_few_enough(self._order, least, f"needs, after {self._tokens:,} tokens, about")


@kernel
def _pick(numbers: U32, order: int, bar: int, picked: U64) -> int:
    size = run = 0  # how many words of the sentence end here
    for end in range(len(numbers)):
        run += 1
        if run >= order:
            key = hash_of(numbers[end - order + 1 : end + 1])
            picked[unsigned(size)] = key
            size += key <= bar
        run *= numbers[end] != EOS
    return size

"""Estimating discounts from t_k, the number of n-grams whose count is k."""

from fractions import Fraction
from functools import partial

import numpy as np

from ngramkit.counting.columns import LevelCounts, ShardedCounts
from ngramkit.errors import warn
from ngramkit.smoothing.rules import Settings
from ngramkit.system.arrays import F64
from ngramkit.system.workshop import Workshop

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)
KATZ_LARGEST_DISCOUNTED = 5


def absolute_discounts(counts: ShardedCounts, kind: str, classes: int, settings: Settings) -> F64:
    """Return D_k = k - (k + 1) Y t_(k+1) / t_k per order, where Y = t_1 / (t_1 + 2 t_2).

    D_1 comes to Y, which is Ney's estimate for a single discount.
    """

    def estimate(t: dict[int, int]) -> list[float] | None:
        ks = range(1, classes + 1)
        if not all(t[k] for k in ks):
            return None
        y = Fraction(t[1], t[1] + 2 * t[2])
        found = {k: k - (k + 1) * y * t[k + 1] / t[k] for k in ks}
        # A discount of 0 could leave a context nothing for unseen words.
        usable = t[2] and all(0 < discount <= k for k, discount in found.items())
        return list(map(float, found.values())) if usable else None

    estimates = [estimate(t) for t in _counts_of_counts(counts, kind, classes + 1, settings.shop)]
    fallback = (settings.fallback or FALLBACK_DISCOUNTS)[:classes]
    quiet = settings.dev is not None  # they are only where the fitting starts
    return _with_fallback(estimates, list(fallback), ", ".join(f"{d:g}" for d in fallback), quiet)


def good_turing_discounts(counts: ShardedCounts, shop: Workshop) -> F64:
    """Return, per order, what Katz takes from the counts 1 to 5, and then 0 for larger ones.

    Where that would not leave each count in (0, k), fewer counts are discounted.
    """
    size = KATZ_LARGEST_DISCOUNTED + 1

    def estimate(t: dict[int, int]) -> list[float] | None:
        for largest in range(KATZ_LARGEST_DISCOUNTED, 1, -1):
            ks = range(1, largest + 1)
            rest = t[1] - (largest + 1) * t[largest + 1]
            if rest > 0 and all(t[k] for k in ks):
                found = {
                    k: Fraction(t[1] * (k * t[k] - (k + 1) * t[k + 1]), t[k] * rest) for k in ks
                }
                if all(0 < discount < k for k, discount in found.items()):
                    return [float(found.get(k, 0)) for k in range(1, size + 1)]
        return None

    estimates = [estimate(t) for t in _counts_of_counts(counts, "raw", size, shop)]
    fallback = FALLBACK_DISCOUNTS[0]
    return _with_fallback(estimates, [fallback] * size, f"{fallback:g}", quiet=False)


def _counts_of_counts(
    counts: ShardedCounts, kind: str, largest: int, shop: Workshop
) -> list[dict[int, int]]:
    orders = counts.summaries(partial(_small_counts, kind, largest), shop)
    return [dict(enumerate(np.sum(parts, axis=0).tolist(), 1)) for parts in orders]


def _small_counts(kind: str, largest: int, level: LevelCounts) -> list[int]:
    return [int(np.count_nonzero(getattr(level, kind) == k)) for k in range(1, largest + 1)]


def _with_fallback(
    estimates: list[list[float] | None], fallback: list[float], name: str, quiet: bool
) -> F64:
    failed = [str(order) for order, found in enumerate(estimates, 1) if not found]
    if failed and not quiet:
        warn(
            f"the discounts of order {', '.join(failed)} cannot be estimated, as happens with "
            f"little text or few distinct words. Using {name} there."
        )
    return np.array([found or fallback for found in estimates])

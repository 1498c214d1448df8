"""Smoothing methods. Each says how an n-gram's count is divided; `interpolation` does the rest.

    p(w|h) = (kept(h w) + passed(h) p(w|h')) / (kept(h) + passed(h))

Here kept(h) and passed(h) are sums over the words seen after h. To add a method, write a function
from `Counts` to a `Smoothing`, and name it in `METHODS`.
"""

import warnings
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ngramkit.errors import NgramkitWarning
from ngramkit.estimate.counting import Counts, LevelCounts
from ngramkit.system.arrays import F64

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


class Division(NamedTuple):
    """Per n-gram: the weight it keeps, and the weight it passes to the shorter context."""

    kept: F64
    passed: F64


class Smoothing(NamedTuple):
    divide: Callable[[int, LevelCounts], Division]  # takes the n-grams' order
    parameters: dict[str, Any]  # stored in the model, as JSON


def modified_kneser_ney(counts: Counts) -> Smoothing:
    """Chen and Goodman's method: per order, a discount each for adjusted counts 1, 2 and 3+."""
    orders = range(1, counts.order + 1)
    estimates = [_estimate_discounts(counts.of_order(order)) for order in orders]
    if failed := [str(order) for order, found in zip(orders, estimates, strict=True) if not found]:
        warnings.warn(
            f"the discounts of order {', '.join(failed)} cannot be estimated, as happens with "
            "little text or few distinct words. Using 0.5, 1 and 1.5 there.",
            NgramkitWarning,
            stacklevel=3,
        )
    discounts = [list(found or FALLBACK_DISCOUNTS) for found in estimates]

    def divide(order: int, level: LevelCounts) -> Division:
        discount = np.take([0.0, *discounts[order - 1]], level.adjusted, mode="clip")
        return Division(level.adjusted - discount, discount)

    return Smoothing(divide, {"discounts": discounts})


def _estimate_discounts(shards: list[LevelCounts]) -> list[float] | None:
    """Return D_k = k - (k + 1) Y t_(k+1) / t_k, where t_k n-grams have the adjusted count k."""
    t = {k: sum(int(np.count_nonzero(s.adjusted == k)) for s in shards) for k in (1, 2, 3, 4)}
    if not (t[1] and t[2] and t[3]):
        return None
    y = Fraction(t[1], t[1] + 2 * t[2])
    discounts = {k: k - (k + 1) * y * t[k + 1] / t[k] for k in (1, 2, 3)}
    # A discount of 0 could leave a context nothing for unseen words.
    usable = all(0 < discount <= k for k, discount in discounts.items())
    return [float(discount) for discount in discounts.values()] if usable else None


METHODS: dict[str, Callable[[Counts], Smoothing]] = {"modified-kneser-ney": modified_kneser_ney}

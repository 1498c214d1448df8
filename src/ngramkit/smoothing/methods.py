"""Smoothing methods. Each says how an n-gram's count is divided; `interpolation` does the rest.

    p(w|h) = (kept(h w) + passed(h) p(w|h')) / (kept(h) + passed(h))

Here kept(h) and passed(h) are sums over the words seen after h. To add a method, write a function
that returns a `Smoothing`, and name it in `METHODS`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramkit.counting.columns import LevelCounts, ShardedCounts
from ngramkit.errors import require_positive
from ngramkit.limits import MAX_ORDER
from ngramkit.smoothing import concentrations, discounts, fitting
from ngramkit.smoothing.rules import Division, Leftover, Settings, Smoothing
from ngramkit.system.arrays import F64

STUPID_BACKOFF_FACTOR = 0.4


def _undiscounted(level: LevelCounts, strengths: Sequence[float] = ()) -> Division:
    strength = strengths[level.order - 1] if strengths else 0.0
    return Division(level.raw.astype(np.float64), np.zeros(len(level.raw)), strength)


def _discounted(level: LevelCounts, kind: str, by_count: F64, reserve: float = 0.0) -> Division:
    """Take its order's `by_count[k - 1]` from a count of k, and the last from any larger."""
    counts = getattr(level, kind)
    discount = np.take([0.0, *by_count[level.order - 1]], counts, mode="clip")
    return Division(counts - discount, discount, reserve=reserve)


def _one_for_each_word(level: LevelCounts) -> Division:
    return Division(level.raw.astype(np.float64), (level.raw > 0).astype(np.float64))


def mle(counts: ShardedCounts, settings: Settings) -> Smoothing:
    """c(h w) / c(h)."""
    floor = np.zeros(len(counts.vocabulary))
    return Smoothing(_undiscounted, {}, Leftover.FLOOR, floor)


def stupid_backoff(counts: ShardedCounts, settings: Settings) -> Smoothing:
    """c(h w) / c(h) if h w was seen, or else alpha times the score after h'."""
    given = STUPID_BACKOFF_FACTOR if settings.alpha is None else settings.alpha
    factor = require_positive("alpha", given, most=1)
    return Smoothing(_undiscounted, {"alpha": factor}, Leftover.NOWHERE, None, factor)


def dirichlet(counts: ShardedCounts, settings: Settings) -> Smoothing:
    """(c(h w) + alpha_w) / (c(h) + the sum of alpha)."""
    alpha = settings.alpha
    if alpha is None:
        alpha = (
            concentrations.most_evident_alpha(counts, settings.shop)
            if settings.dev is None
            else fitting.fit_alpha(counts, settings.dev, settings.shop)
        )
    return dirichlet_with(
        concentrations.alpha_per_word(alpha, counts.vocabulary, counts.predictable)
    )


def dirichlet_with(alphas: F64) -> Smoothing:
    total = float(alphas.sum())
    distinct = np.unique(alphas[alphas > 0])
    parameters = {
        "alpha": distinct.item() if len(distinct) == 1 else "per word",
        "alpha_sum": total,
    }
    divide = partial(_undiscounted, strengths=[total] * MAX_ORDER)
    return Smoothing(divide, parameters, Leftover.FLOOR, alphas / total)


def laplace(counts: ShardedCounts, settings: Settings) -> Smoothing:
    return dirichlet(counts, settings._replace(alpha=1.0))


def hierarchical_dirichlet(counts: ShardedCounts, settings: Settings) -> Smoothing:
    """(c(h w) + alpha p(w|h')) / (c(h) + alpha), with an alpha for each order."""
    if settings.alpha is not None:
        alphas = concentrations.alpha_per_order(settings.alpha, counts.order)
    else:
        alphas = concentrations.alphas_from_variety(counts, settings.shop)
        if settings.dev is not None:
            alphas = fitting.fit_strengths(counts, settings.dev, alphas, settings.shop)
    return Smoothing(partial(_undiscounted, strengths=alphas.tolist()), {"alpha": alphas.tolist()})


def witten_bell(counts: ShardedCounts, settings: Settings) -> Smoothing:
    """A context passes on one count for each distinct word seen after it."""
    return Smoothing(_one_for_each_word, {})


def _discounting(counts: ShardedCounts, settings: Settings, kind: str, classes: int) -> Smoothing:
    """Subtract from the `raw` or `adjusted` counts one of so many discounts per order."""
    if settings.discount is not None:
        found = np.full((counts.order, 1), settings.discount)
    else:
        found = discounts.absolute_discounts(counts, kind, classes, settings)
        if settings.dev is not None:
            found = fitting.fit_discounts(counts, settings.dev, kind, found, settings.shop)
    return Smoothing(partial(_discounted, kind=kind, by_count=found), {"discounts": found.tolist()})


def absolute(counts: ShardedCounts, settings: Settings) -> Smoothing:
    """Every seen n-gram passes on the same discount."""
    return _discounting(counts, settings, "raw", classes=1)


def kneser_ney(counts: ShardedCounts, settings: Settings) -> Smoothing:
    """The same, but lower orders count the distinct words before an n-gram."""
    return _discounting(counts, settings, "adjusted", classes=1)


def modified_kneser_ney(counts: ShardedCounts, settings: Settings) -> Smoothing:
    """The same, with a discount each for counts of 1, 2, and 3 or more."""
    return _discounting(counts, settings, "adjusted", classes=3)


def learned(counts: ShardedCounts, settings: Settings) -> Smoothing:
    """The same, with every weight scaled by networks that are fitted to held-out text."""
    from ngramkit.smoothing.learned import rescaled  # here, to start quickly

    return rescaled(counts, modified_kneser_ney(counts, settings._replace(dev=None)), settings)


def katz(counts: ShardedCounts, settings: Settings) -> Smoothing:
    """Small counts get Good-Turing discounts, and only unseen words share what that frees."""
    found = discounts.good_turing_discounts(counts, settings.shop)
    divide = partial(_discounted, kind="raw", by_count=found, reserve=1.0)
    return Smoothing(divide, {"discounts": found.tolist()}, Leftover.UNSEEN_WORDS)


class Method(NamedTuple):
    smooth: Callable[[ShardedCounts, Settings], Smoothing]
    options: tuple[str, ...] = ()  # the settings that it uses
    fitting_bytes: int = 120  # per order and token of dev text
    needs_dev: bool = False  # or else, some of the corpus held out


METHODS = {
    "mle": Method(mle),
    "laplace": Method(laplace),
    "dirichlet": Method(dirichlet, ("alpha", "dev")),
    "hierarchical-dirichlet": Method(hierarchical_dirichlet, ("alpha", "dev")),
    "witten-bell": Method(witten_bell),
    "katz": Method(katz),
    "absolute": Method(absolute, ("discount", "dev")),
    "kneser-ney": Method(kneser_ney, ("discount", "dev")),
    "modified-kneser-ney": Method(modified_kneser_ney, ("dev",)),
    "learned": Method(learned, ("dev",), fitting_bytes=200, needs_dev=True),
    "stupid-backoff": Method(stupid_backoff, ("alpha",)),
}

"""Held-out perplexity by order and smoothing method, from one count."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ngramkit.counts import Counts, count
from ngramkit.errors import NgramkitError, OptionError, quoted, require_whole, warn
from ngramkit.limits import MAX_ORDER
from ngramkit.results import Evaluation
from ngramkit.smoothing.methods import METHODS
from ngramkit.smoothing.recipe import Recipe
from ngramkit.system.inputs import PathLike
from ngramkit.system.outputs import atomic_output, require_writable
from ngramkit.system.progress import progress
from ngramkit.text.sources import Text, kept_text, with_options

_NO_PERPLEXITY = "stupid-backoff"
_PLOT_FORMATS = ("png", "svg", "pdf")


@dataclass(frozen=True, repr=False)
class Comparison:
    """`results[smoothing][order]` is an `Evaluation`. `str` gives the table of perplexities."""

    results: dict[str, dict[int, Evaluation]]

    def __repr__(self) -> str:
        return self.table()

    def table(self, *, exclude_oovs: bool = False) -> str:
        rows = self._perplexities(exclude_oovs)
        width = max(len("smoothing"), *map(len, rows))
        orders = next(iter(rows.values()))
        lines = ["smoothing".ljust(width) + "".join(f"{n}-gram".rjust(11) for n in orders)]
        for name, row in rows.items():
            lines.append(name.ljust(width) + "".join(f" {value:10.1f}" for value in row.values()))
        return "\n".join(lines)

    def plot(self, path: PathLike, *, exclude_oovs: bool = False) -> None:
        """Draw the table as PNG, SVG or PDF. This needs the `plot` extra."""
        kind = check_plot(Path(path))
        from matplotlib.figure import Figure
        from matplotlib.ticker import LogFormatter

        figure = Figure(figsize=(8.5, 5), layout="constrained")
        axes = figure.subplots()
        for (name, row), marker in zip(
            self._perplexities(exclude_oovs).items(), "osD^v<>PX*", strict=False
        ):
            label = (
                name if all(map(math.isfinite, row.values())) else f"{name} (infinite: not drawn)"
            )
            axes.plot(list(row), list(row.values()), marker=marker, label=label)
            axes.set_xticks(list(row))
        which = "excluding" if exclude_oovs else "including"
        axes.set(xlabel="order", ylabel=f"held-out perplexity, {which} OOVs")
        if any(math.isfinite(y) for line in axes.lines for y in np.asarray(line.get_ydata())):
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(LogFormatter())
            axes.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.4)))
        axes.grid(alpha=0.3, which="both")
        figure.legend(loc="outside right upper")
        with atomic_output(Path(path)) as file:
            figure.savefig(file, format=kind, dpi=130)

    def _perplexities(self, exclude_oovs: bool) -> dict[str, dict[int, float]]:
        field = "perplexity_excluding_oovs" if exclude_oovs else "perplexity"
        return {
            name: {order: getattr(result, field) for order, result in row.items()}
            for name, row in self.results.items()
        }


def check_plot(path: Path) -> str:
    """Return the image's format, or refuse now what would fail after a long job."""
    kind = path.suffix.lower()[1:]
    if kind not in _PLOT_FORMATS:
        raise OptionError(f"the plot {quoted(path)} must end in .png, .svg or .pdf.")
    if not find_spec("matplotlib"):
        raise NgramkitError("plotting needs matplotlib. Install it: pip install matplotlib")
    require_writable(path)
    return kind


def compare(
    text: Text | Counts,
    test: Text,
    orders: Iterable[int] | int | None = None,
    smoothings: Sequence[str] | None = None,
    *,
    dev: Text | None = None,
    threads: int | None = None,
    **options: Any,
) -> Comparison:
    """Count `text` once, and evaluate each order and method on `test`. By default, all methods.

    `options` are those of `count`.
    """
    if not isinstance(orders, Iterable):  # the highest
        highest = text.order if isinstance(text, Counts) else 5
        orders = range(
            1, require_whole("order", highest if orders is None else orders, 1, MAX_ORDER) + 1
        )
    orders = sorted({require_whole("order", order, 1, MAX_ORDER) for order in orders})
    if smoothings is None:
        smoothings = [
            name
            for name, method in METHODS.items()
            if name != _NO_PERPLEXITY and (dev is not None or not method.needs_dev)
        ]
    if _NO_PERPLEXITY in smoothings:
        raise OptionError(f"{_NO_PERPLEXITY} has no perplexity to compare. Leave it out.")
    if not orders or not smoothings or isinstance(smoothings, str):
        raise OptionError("give a list of orders and a list of smoothing names, neither empty.")
    for name in smoothings:
        Recipe(name, None, None, None)
    reading = options.get("encoding"), options.get("field")
    test = kept_text(with_options(test, *reading))
    dev = None if dev is None else kept_text(with_options(dev, *reading))
    counts = (
        text if isinstance(text, Counts) else count(text, orders[-1], threads=threads, **options)
    )

    results: dict[str, dict[int, Evaluation]] = {name: {} for name in smoothings}
    with (
        progress("comparing", len(results) * len(orders)) as advance,
        warnings.catch_warnings(record=True) as caught,
    ):
        for name, order in product(results, orders):
            fitted_on = dev if "dev" in METHODS[name].options else None
            model = counts.estimate(name, order=order, dev=fitted_on, threads=threads)
            results[name][order] = model.evaluate(test, threads)
            advance(1)
    if caught:
        warn(f"in some of these models, {caught[-1].message}")
    return Comparison(results)

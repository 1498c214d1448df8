"""Progress bars, shown only on a terminal and only for steps that take a while."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_DELAY_SECONDS = 0.4


@contextmanager
def progress(
    label: str | None, total: int | None, unit: str = ""
) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with each amount of work done. No label means no bar."""
    if label is None or sys.stderr is None or not sys.stderr.isatty():
        yield lambda amount: None
        return

    from tqdm import tqdm  # here, as it would add to the start-up of every piped run

    with tqdm(
        desc=label,
        total=total,
        unit=unit,
        unit_scale=True,
        bar_format=None if unit else "{l_bar}{bar}| {elapsed}<{remaining}",
        delay=_DELAY_SECONDS,
        leave=False,
    ) as bar:
        yield bar.update

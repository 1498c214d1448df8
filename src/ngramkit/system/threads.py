"""Running kernels on several threads. No pool outlives its job, so forking stays safe."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar, cast

import numba

from ngramkit.errors import require_whole
from ngramkit.system.paging import keep_freed_memory
from ngramkit.system.progress import progress

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

keep_freed_memory(insist=False)


def thread_count(threads: int | None) -> int:
    """Return the number of threads to use: by default, one per core this process may run on."""
    if threads is None:
        return int(cast(Any, numba.config).NUMBA_DEFAULT_NUM_THREADS)
    return require_whole("threads", threads, 1)


def map_in_order(
    function: Callable[[_Task], _Result], tasks: Iterable[_Task], threads: int
) -> Iterator[_Result]:
    """Yield each task's result. Tasks are drawn on the caller's thread, a bounded few ahead."""
    tasks = iter(tasks)
    first = list(islice(tasks, 2 if threads > 1 else 0))
    if len(first) < 2:
        yield from map(function, chain(first, tasks))
        return

    pool = ThreadPoolExecutor(threads, "ngramkit")
    pending: deque[Future[_Result]] = deque()
    try:
        for task in chain(first, tasks):
            pending.append(pool.submit(function, task))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_all(
    function: Callable[[_Task], _Result],
    tasks: Sequence[_Task],
    threads: int,
    label: str | None = None,
) -> list[_Result]:
    """Return every task's result, with a progress bar if there is a label."""
    pool = ThreadPoolExecutor(threads, "ngramkit")
    each = pool.map if threads > 1 and len(tasks) > 1 else map
    results = []
    try:
        with progress(label, len(tasks)) as advance:
            for result in each(function, tasks):
                results.append(result)
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def slices(length: int, step: int) -> list[slice]:
    """Cut `range(length)` into tasks."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]

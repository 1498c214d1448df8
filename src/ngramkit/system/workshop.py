"""Where the stages of a long job run, and where their arrays are kept.

A stage is a function and a list of tasks. Each task reads columns, and hands the arrays that it
makes to `keep`. While everything fits, threads run the tasks and arrays stay in memory. Otherwise
arrays go to scratch files, and any executor can run the tasks. Stages cannot tell which it is.
"""

import contextlib
import errno
import hashlib
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import DTypeLike

from ngramkit.errors import NgramkitError, OptionError, TextError
from ngramkit.system import jobs
from ngramkit.system.arrays import Arenas
from ngramkit.system.inputs import PathLike
from ngramkit.system.jit import SOURCE_DIGEST
from ngramkit.system.jobs import Keep
from ngramkit.system.memory import MIB, budget_bytes
from ngramkit.system.progress import progress
from ngramkit.system.scratch import Scratch
from ngramkit.system.sheets import FileSheet, Sheet
from ngramkit.system.threads import run_all, slices

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

_PROGRAM_BYTES = 260 * MIB  # Python, NumPy, SciPy, and Numba as it compiles our kernels
_LEAST_ROOM = 32 * MIB
_THREAD_BYTES = 96 * MIB  # the least that is worth a thread


class Workshop:
    """With no `budget`, everything stays in memory."""

    def __init__(
        self,
        threads: int,
        budget: int = 1 << 62,
        scratch: Scratch | None = None,
        executor: Executor | None = None,
    ) -> None:
        self.budget = budget
        self._held: dict[str, int] = {}
        self._threads, self._scratch, self._executor = threads, scratch, executor
        self._results: Path | None = None
        self._job_count = 1
        self._settings = hashlib.sha256()
        self._stages: list[tuple[str, str]] = []  # label, path

    @property
    def room(self) -> int:
        """The bytes that are left for the work."""
        return self.budget - _PROGRAM_BYTES - sum(self._held.values())

    @property
    def threads(self) -> int:
        return max(min(self._threads, self.room // _THREAD_BYTES), 1)

    @property
    def task_room(self) -> int:
        """The bytes that one task may use. On an executor, each task has the whole budget."""
        return self.room // (1 if self._executor else self.threads)

    @property
    def is_on_disk(self) -> bool:
        return self._results is not None

    def hold(self, what: str, size: int, detail: str) -> None:
        """Set bytes aside for something that stays in memory, or refuse it."""
        self._held[what] = size
        if self.room < _LEAST_ROOM:
            raise TextError(
                f"{what} does not fit in {self.budget // MIB:,}M: {detail}. Give more --memory."
            )

    def needs_disk(self, size: int) -> bool:
        """Whether a job that would take so many bytes in memory must use files."""
        return self._executor is not None or size > self.room

    def new_file(self) -> Path:
        assert self._scratch is not None
        return self._scratch.folder / os.urandom(6).hex()

    def move_to_disk(self, everything: object, job_count: int) -> None:
        """Use files from now on. Jobs of a killed run are reused if `everything` was the same."""
        assert self._scratch is not None
        self._job_count = max(job_count, 4 * self.threads)
        plan = (SOURCE_DIGEST, self.task_room, self._job_count)
        self._results = self._scratch.results_folder((everything, plan))

    def depend_on(self, setting: object) -> None:
        """Note something that later stages compute with. They are reused only if it is the same."""
        if self.is_on_disk:
            self._settings.update(pickle.dumps(setting))

    def map(
        self,
        label: str,
        function: Callable[[_Task, Keep], _Result],
        tasks: Sequence[_Task],
        *,
        reuse: bool = True,
    ) -> list[_Result]:
        """Run a stage, and return each task's result. All of it must pickle."""
        if self._results is None:
            keep = Arenas().keep
            return run_all(lambda task: function(task, keep), tasks, self.threads, label)

        name = f"{len(self._stages)}-{self._settings.hexdigest()[:20]}"
        stage = str(self._results / (name if reuse else os.urandom(6).hex()))
        self._stages.append((label, stage))
        shares = slices(len(tasks), -(-len(tasks) // self._job_count) or 1)
        found = [jobs.results(stage, job) for job in range(len(shares))]
        posted = jobs.post(stage, function, tasks)
        with self._pool() as pool, progress(label, found.count(None)) as advance:
            futures: dict[Future[None], int] = {}
            try:
                for job, share in enumerate(shares):
                    if found[job] is None:
                        arguments = stage, posted, job, share, SOURCE_DIGEST
                        futures[pool.submit(jobs.run, *arguments)] = job
                for future in as_completed(futures):
                    future.result()
                    advance(1)
            except BaseException:
                self.close()
                for future in futures:
                    future.cancel()
                raise
        jobs.fetched.cache_clear()
        for job in futures.values():
            found[job] = jobs.results(stage, job)
            if found[job] is None:
                raise NgramkitError("a worker's results are not in the scratch folder.")
        return list(chain.from_iterable(filter(None, found)))

    def discard(self, label: str) -> None:
        """Free the files of a stage that nothing will read again."""
        for stage in (stage for name, stage in self._stages if name == label):
            jobs.discard_data(stage)

    def sheet(self, count: int, dtype: DTypeLike) -> Sheet:
        return FileSheet(count, dtype, self.new_file()) if self.is_on_disk else Sheet(count, dtype)

    def close(self) -> None:
        if self._scratch:
            self._scratch.remove()

    def _pool(self) -> contextlib.AbstractContextManager[Executor]:
        if self._executor:
            return contextlib.nullcontext(self._executor)
        return ThreadPoolExecutor(self.threads, "ngramkit")


@contextlib.contextmanager
def open_workshop(
    name: object,
    threads: int,
    memory: int | str | None,
    scratch: PathLike | None,
    scheduler: str | None = None,
    executor: Executor | None = None,
) -> Iterator[Workshop]:
    """Yield a workshop made from the user's options, and leave no files behind."""
    if scheduler is not None and executor is not None:
        raise OptionError("give a scheduler or an executor, not both.")
    if not isinstance(executor, Executor | None):
        raise OptionError(
            f"the executor is a {type(executor).__name__}. Give a concurrent.futures.Executor; "
            "for a Dask client, that is client.get_executor()."
        )
    budget, folder = budget_bytes(memory), Scratch(scratch, name)
    with _connected(scheduler) if scheduler else contextlib.nullcontext(executor) as pool:
        try:
            yield Workshop(threads, budget, folder, pool)
        except OSError as error:
            is_ours = error.filename is None or "ngramkit-" in str(error.filename)
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or not is_ours:
                raise
            advice = "for scratch files. Free some, or choose another folder with --scratch"
            raise OSError(error.errno, f"no room is left {advice}", folder.place) from error
        finally:
            folder.remove()


@contextlib.contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as cause:
        raise NgramkitError("a scheduler needs Dask: pip install 'dask[distributed]'") from cause
    try:
        client: Any = Client(address, set_as_default=False)
    except (OSError, ValueError) as cause:
        raise NgramkitError(f"there is no Dask scheduler at {address!r}: {cause}") from cause
    with client:
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as cause:
            raise NgramkitError(
                "one task killed several workers. Give a --memory that each worker thread has."
            ) from cause

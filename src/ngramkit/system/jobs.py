"""A job: some tasks of one stage, run by any thread or process that sees the scratch folder.

    STAGE.RUN.tasks      the function and all its tasks, pickled
    STAGE.JOB.TRY.data   the arrays that a job kept; each try has its own
    STAGE.JOB.TRY.crc    their checksum
    STAGE.JOB.done       the job's results, written last

A job changes nothing that another reads, so it can be killed, or run twice at once.
"""

import errno
import functools
import os
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from ngramkit.errors import NgramkitError, quoted
from ngramkit.system.columns import Piece, Stored
from ngramkit.system.jit import SOURCE_DIGEST
from ngramkit.system.paging import keep_freed_memory

Keep = Callable[..., list[Piece]]  # takes arrays that later stages need, and returns their pieces

_CHECKED_AT_ONCE = 1 << 22


class DataFile:
    """Its `keep` appends arrays."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.checksum = 0

    def keep(self, *arrays: NDArray[Any]) -> list[Piece]:
        if not os.path.exists(self._file.name):
            raise FileNotFoundError(errno.ENOENT, "the job was stopped", self._file.name)
        pieces: list[Piece] = []
        for array in map(np.ascontiguousarray, arrays):
            pieces.append(Stored(self._file.name, self._file.tell(), array.dtype, len(array)))
            self._file.write(array.data)
            self.checksum = crc32(array.data, self.checksum)
        return pieces


def post(stage: str, function: Callable[[Any, Keep], Any], tasks: Sequence[Any]) -> str:
    """Return the name of a file that holds the work. It is never used twice."""
    posted = f"{stage}.{os.urandom(8).hex()}.tasks"
    Path(posted).write_bytes(pickle.dumps((function, tasks)))
    return posted


@functools.lru_cache(maxsize=1)
def fetched(posted: str) -> Any:
    """A stage of a large corpus has megabytes of notes, so a process reads them only once."""
    return pickle.loads(Path(posted).read_bytes())


def run(stage: str, posted: str, job: int, share: slice, source_digest: str) -> None:
    """Run a `share` of the stage's tasks. This is all that a worker is ever sent."""
    if source_digest != SOURCE_DIGEST:
        raise NgramkitError("a worker has another version of ngramkit. Install the same on all.")
    if not os.path.exists(posted):
        raise NgramkitError(
            f"a worker cannot see {quoted(Path(posted).parent)}. Give --scratch a folder that all "
            "workers share, under the same path and user."
        )
    keep_freed_memory(insist=True)
    function, tasks = fetched(posted)
    attempt = f"{stage}.{job}.{os.urandom(4).hex()}"
    with open(f"{attempt}.data", "xb") as file:
        data = DataFile(file)
        results = []
        for task in tasks[share]:
            data.keep()  # only to notice a stop
            results.append(function(task, data.keep))
    Path(f"{attempt}.crc").write_text(str(data.checksum))
    Path(f"{attempt}.draft").write_bytes(pickle.dumps(results))
    os.replace(f"{attempt}.draft", f"{stage}.{job}.done")


def results(stage: str, job: int) -> list[Any] | None:
    """Return what a job's tasks returned; or None if it has not finished."""
    try:
        return list(pickle.loads(Path(f"{stage}.{job}.done").read_bytes()))
    except FileNotFoundError:
        return None


def discard_data(stage: str) -> None:
    """Free a stage's arrays, once every job that reads them has finished."""
    for suffix in ("crc", "data"):
        for file in list(Path(stage).parent.glob(f"{Path(stage).name}.*.{suffix}")):
            file.unlink()


def count_finished(folder: Path) -> int:
    return len(list(folder.glob("*.done")))


def are_intact(folder: Path) -> bool:
    """Nothing is synced to disk, so a machine that lost power may have kept only parts."""
    try:
        for done in folder.glob("*.done"):
            pickle.loads(done.read_bytes())
        for data in folder.glob("*.data"):
            if not data.with_suffix(".crc").exists():
                data.unlink()  # of a try that was killed
        return all(
            _checksum(record.with_suffix(".data")) == int(record.read_text())
            for record in folder.glob("*.crc")
        )
    except (OSError, ValueError, EOFError, pickle.UnpicklingError):
        return False


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHECKED_AT_ONCE):
            checksum = crc32(chunk, checksum)
    return checksum

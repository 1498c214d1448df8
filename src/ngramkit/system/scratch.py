"""A job's scratch folder. It goes when the job ends; if the job is killed, a rerun finds it."""

import contextlib
import hashlib
import logging
import os
import shutil
import stat
import tempfile
from pathlib import Path
from typing import Any

from ngramkit.errors import MissingFileError, quoted
from ngramkit.system import jobs
from ngramkit.system.inputs import PathLike

_LOCK = "lock"


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()[:20]


class Scratch:
    """The folder is made when first needed. `name` is whatever a rerun will also know."""

    def __init__(self, parent: PathLike | None, name: object) -> None:
        if parent is not None and not os.path.isdir(parent):
            raise MissingFileError(f"there is no scratch folder {quoted(parent)}. Create it first.")
        self._parent, self._name = parent, name
        self._folder: Path | None = None
        self._lock: Any = None

    @property
    def place(self) -> str:
        return os.fspath(self._parent or tempfile.gettempdir())

    @property
    def folder(self) -> Path:
        if self._folder is None:
            parent = Path(self.place).resolve()
            folder = parent / f"ngramkit-{_digest(self._name)}"
            if not self._claim(folder):
                self._folder = Path(tempfile.mkdtemp(prefix="ngramkit-", dir=parent))
            else:
                self._folder = folder
                for file in folder.iterdir():
                    if file.name != _LOCK and not file.is_dir():
                        file.unlink()
        return self._folder

    def results_folder(self, everything: object) -> Path:
        """Return the folder for the jobs whose results `everything` decides. Remove any other."""
        folder = self.folder / _digest(everything)
        for other in filter(Path.is_dir, list(self.folder.iterdir())):
            if other != folder or not jobs.are_intact(folder):
                _remove(other)
        folder.mkdir(exist_ok=True)
        if finished := jobs.count_finished(folder):
            logging.getLogger("ngramkit").warning(
                "ngramkit: reusing %d finished shards of an interrupted run.", finished
            )
        return folder

    def remove(self) -> None:
        """Jobs that are still running notice this, and stop."""
        if self._folder is not None:
            _remove(self._folder, self._lock)
            self._folder = None

    def _claim(self, folder: Path) -> bool:
        """Results are pickles, so the folder must be ours alone; and no other run may be in it."""
        from filelock import FileLock  # here, as most jobs need no scratch

        with contextlib.suppress(FileExistsError):
            folder.mkdir(0o700)
        status = folder.lstat()
        is_private = os.name != "posix" or (
            status.st_uid == os.getuid() and not status.st_mode & 0o077
        )
        if not (stat.S_ISDIR(status.st_mode) and is_private):
            return False
        try:
            lock = FileLock(folder / _LOCK)
            lock.acquire(timeout=0)
        except (OSError, NotImplementedError):  # it is held, or this file system has no locks
            return False
        self._lock = lock
        return True


def _remove(folder: Path, lock: Any = None) -> None:
    """Rename it first, so that nothing new can be made in it."""
    with contextlib.suppress(OSError):
        folder = folder.rename(folder.with_name(f"{folder.name}-{os.urandom(4).hex()}"))
    if lock:
        lock.release()
    shutil.rmtree(folder, ignore_errors=True)

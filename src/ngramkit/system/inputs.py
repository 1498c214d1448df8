"""Reading files and pipes, compressed or not."""

import io
import mmap
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

import numpy as np
from xopen import xopen

from ngramkit.errors import MissingFileError, NgramkitError, quoted
from ngramkit.system.arrays import U8, frozen, prefer_huge_pages

PathLike = str | os.PathLike[str]


class _Nameless:
    """Hides a file's name from xopen, so that the content alone picks the decompressor."""

    name = None

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._file, attribute)


class Input:
    """A stream of decompressed bytes, with the name to call it by in messages."""

    def __init__(self, raw: BinaryIO, name: str, error: type[NgramkitError]) -> None:
        self.raw = raw
        self.name = name
        self.error = error
        self._stream: Any = xopen(cast(BinaryIO, _Nameless(raw)), "rb", threads=0)
        self._is_plain = isinstance(self._stream, _Nameless)
        self._unread = b""
        self._ended = False
        # Known only if the bytes lie on disk as they are read, so that they could be mapped.
        self.size = _regular_file_size(raw) if self._is_plain else None

    def read(self, size: int, *, wait: bool = True) -> bytes:
        """Return up to `size` bytes. Unless told to `wait`, a pipe gives what it has so far."""
        if self._unread or self._ended:
            unread, self._unread = self._unread, b""
            return unread
        # A keyboard signals its end only once, which a read that waits for more would swallow.
        at_once = self._is_plain and (not wait or self.raw.isatty())
        try:
            data: bytes = (self._stream.read1 if at_once else self._stream.read)(size)
        except MemoryError:
            raise
        except Exception as cause:  # each decompressor has exceptions of its own
            message = f"{self.name} cannot be read: it is damaged or cut short ({cause})."
            raise self.error(message) from cause
        self._ended = not data
        return data

    def contents(self) -> U8:
        """Return all the bytes, read-only: mapped if `size` is known, or else read into memory."""
        if self.size:
            memory = mmap.mmap(self.raw.fileno(), 0, access=mmap.ACCESS_READ)
            prefer_huge_pages(memory)
            return np.frombuffer(memory, np.uint8)
        data = bytearray()
        while chunk := self.read(1 << 24):
            data += chunk
        return frozen(np.frombuffer(data, np.uint8))

    def peek(self, size: int, *, wait: bool = True) -> bytes:
        """Return the first bytes, and leave them to be read."""
        self._unread = self.read(size, wait=wait)
        return self._unread


@contextmanager
def open_input(path: PathLike, error: type[NgramkitError]) -> Iterator[Input]:
    """Open a file. Faults in its content are raised as `error`."""
    require_file(path, error)
    with open(path, "rb") as raw:
        yield Input(raw, quoted(path), error)


def require_file(path: PathLike, error: type[NgramkitError], hint: str = "Check the path.") -> None:
    """Refuse a path that is missing or is a folder."""
    if not os.path.exists(path):
        raise MissingFileError(f"there is no file {quoted(path)}. {hint}")
    if os.path.isdir(path):
        raise error(f"{quoted(path)} is a folder. Name the files in it instead.")


def _regular_file_size(raw: BinaryIO) -> int | None:
    if not isinstance(getattr(raw, "raw", None), io.FileIO):
        return None
    status = os.fstat(raw.fileno())
    return status.st_size if stat.S_ISREG(status.st_mode) else None

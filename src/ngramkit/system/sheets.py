"""One large array that many tasks fill, each a part of its own: in memory, or in a file."""

import contextlib
import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ngramkit.system.arrays import mapped_zeros
from ngramkit.system.outputs import release_written


class Sheet:
    def __init__(self, count: int, dtype: DTypeLike) -> None:
        self._array = mapped_zeros(count, dtype)

    @contextlib.contextmanager
    def filling(self, start: int, count: int) -> Iterator[NDArray[Any]]:
        """Yield zeros to fill in."""
        yield self._array[start : start + count]

    def finished(self) -> NDArray[Any]:
        return self._array


class FileSheet(Sheet):
    """Parts are written, not mapped: that is safe on network disks, and on full ones."""

    def __init__(self, count: int, dtype: DTypeLike, path: Path) -> None:
        self._path, self._dtype = path, np.dtype(dtype)
        with path.open("xb") as file:
            file.truncate(count * self._dtype.itemsize)

    @contextlib.contextmanager
    def filling(self, start: int, count: int) -> Iterator[NDArray[Any]]:
        yield (part := np.zeros(count, self._dtype))
        with self._path.open("r+b") as file:
            file.seek(start * self._dtype.itemsize)
            file.write(part.data)
            release_written(file)

    def finished(self) -> NDArray[Any]:
        """The mapping outlives the file's name."""
        with self._path.open("rb") as file:
            return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), self._dtype)

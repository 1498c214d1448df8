"""Long arrays that lie in pieces, in memory or in scratch files."""

import errno
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(slots=True)
class Stored:
    """An array in a file. Slicing it reads nothing."""

    path: str
    offset: int  # in bytes
    dtype: np.dtype[Any]
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, part: slice) -> "Stored":
        start, stop, _ = part.indices(self.length)
        offset = self.offset + start * self.dtype.itemsize
        return Stored(self.path, offset, self.dtype, max(stop - start, 0))

    def __reduce__(self) -> tuple[Any, ...]:
        return Stored, (self.path, self.offset, self.dtype, self.length)  # 3x the default's speed


Piece = NDArray[Any] | Stored


def read(piece: Piece) -> NDArray[Any]:
    """Return a piece as an array, which the caller must not change."""
    if isinstance(piece, np.ndarray):
        return piece
    array = np.empty(len(piece), piece.dtype)
    _read_into(array, piece)
    return array


def _read_into(array: NDArray[Any], piece: Piece) -> None:
    if isinstance(piece, np.ndarray) or piece.dtype != array.dtype:
        array[:] = read(piece)
    elif len(piece):
        with open(piece.path, "rb") as file:
            file.seek(piece.offset)
            if file.readinto(array.data) != array.nbytes:
                raise OSError(errno.EIO, "this scratch file is cut short", piece.path)


class Column:
    """Pieces end to end. They may differ in type, and a slice has the widest of its own."""

    def __init__(self, pieces: Iterable[Piece]) -> None:
        self.pieces = list(pieces)
        self.starts = list(accumulate(map(len, self.pieces), initial=0))

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, part: slice) -> NDArray[Any]:
        pieces = self._within(*part.indices(len(self))[:2])
        if len(pieces) == 1:
            return read(pieces[0])
        array = np.empty(sum(map(len, pieces)), np.result_type(*{p.dtype for p in pieces}))
        for piece, end in zip(pieces, accumulate(map(len, pieces)), strict=True):
            _read_into(array[end - len(piece) : end], piece)
        return array

    def _within(self, start: int, stop: int) -> list[Piece]:
        if start >= stop:
            return [self.pieces[0][:0]]
        indices = range(bisect_right(self.starts, start) - 1, bisect_right(self.starts, stop - 1))
        return [
            self.pieces[n][max(start - self.starts[n], 0) : stop - self.starts[n]] for n in indices
        ]


def columns(rows: Iterable[Iterable[Piece]]) -> list[Column]:
    """Join the first pieces of all rows, then the second, and so on."""
    return list(map(Column, zip(*rows, strict=True)))

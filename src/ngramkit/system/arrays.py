"""Names for the array types that kernels pass around."""

import contextlib
import mmap
import threading
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

U8 = NDArray[np.uint8]
U32 = NDArray[np.uint32]
U64 = NDArray[np.uint64]
I64 = NDArray[np.int64]
F32 = NDArray[np.float32]
F64 = NDArray[np.float64]
Unsigned = NDArray[np.unsignedinteger[Any]]

_FIRST_BLOCK_BYTES, _BLOCK_BYTES = 1 << 14, 1 << 24

_Array = TypeVar("_Array", bound=NDArray[Any])


def prefer_huge_pages(memory: mmap.mmap) -> None:
    """Random reads then miss the TLB far less. Only Linux has this."""
    with contextlib.suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)


def mapped_zeros(count: int, dtype: DTypeLike, *, is_sparse: bool = False) -> NDArray[Any]:
    """Return zeros in a memory map of their own.

    They start on a cache line, as a mapped model's arrays do, and their memory goes back to the
    system when they are dropped. The heap would keep hundreds of megabytes after training.
    If few of them will be touched, `is_sparse` keeps each touch to a small page.
    """
    memory = mmap.mmap(-1, count * np.dtype(dtype).itemsize or 1, access=mmap.ACCESS_COPY)
    if not is_sparse:
        prefer_huge_pages(memory)
    return np.frombuffer(memory, dtype, count)


class Arenas:
    """Copies arrays into blocks of `mapped_zeros`, for any number of threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._spare: dict[int, tuple[U8, int]] = {}  # the rest of a block, and its whole size

    def keep(self, *arrays: NDArray[Any]) -> list[Any]:
        """Each argument has blocks of its own, so that one column can go while another stays."""
        copies = []
        for place, array in enumerate(arrays):
            with self._lock:
                spare, size = self._spare.get(place, (None, _FIRST_BLOCK_BYTES))
                if spare is None or len(spare) < array.nbytes:
                    size = max(min(4 * size, _BLOCK_BYTES), array.nbytes)
                    spare = mapped_zeros(size, np.uint8)
                self._spare[place] = spare[array.nbytes + -array.nbytes % 8 :], size
            copies.append(spare[: array.nbytes].view(array.dtype))
            copies[-1][:] = array
        return copies


def narrowed(counts: NDArray[Any]) -> Unsigned:
    """Return a copy in the smallest type that holds the counts. It halves what a shard takes."""
    most = counts.max(initial=0)
    return counts.astype(np.min_scalar_type(most) if most < 1 << 32 else np.int64)


def frozen(array: _Array) -> _Array:
    """Return a read-only view. Built and mapped models then share one compiled kernel."""
    view = array.view()
    view.flags.writeable = False
    return view

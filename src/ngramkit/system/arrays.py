"""Names for the array types that kernels pass around."""

import contextlib
import mmap
from collections.abc import Sequence
from itertools import accumulate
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

_Array = TypeVar("_Array", bound=NDArray[Any])


def prefer_huge_pages(memory: mmap.mmap) -> None:
    """Random reads then miss the TLB far less. Only Linux has this."""
    with contextlib.suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)


def mapped_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros in a memory map of their own.

    They start on a cache line, as a mapped model's arrays do, and their memory goes back to the
    system when they are dropped. The heap would keep hundreds of megabytes after training.
    """
    memory = mmap.mmap(-1, count * np.dtype(dtype).itemsize or 1, access=mmap.ACCESS_COPY)
    prefer_huge_pages(memory)
    return np.frombuffer(memory, dtype, count)


def detached(arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Return copies that share one block of `mapped_zeros`."""
    starts = list(accumulate((array.nbytes + -array.nbytes % 8 for array in arrays), initial=0))
    memory = mapped_zeros(starts[-1], np.uint8)
    copies = []
    for array, start in zip(arrays, starts, strict=False):
        copies.append(memory[start : start + array.nbytes].view(array.dtype))
        copies[-1][:] = array
    return copies


def frozen(array: _Array) -> _Array:
    """Return a read-only view. Built and mapped models then share one compiled kernel."""
    view = array.view()
    view.flags.writeable = False
    return view

"""Names for the array types that kernels pass around."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

U8 = NDArray[np.uint8]
U32 = NDArray[np.uint32]
U64 = NDArray[np.uint64]
I64 = NDArray[np.int64]
F32 = NDArray[np.float32]
F64 = NDArray[np.float64]
Unsigned = NDArray[np.unsignedinteger[Any]]

CACHE_LINE_BYTES = 64

_Array = TypeVar("_Array", bound=NDArray[Any])


def aligned_zeros(count: int, dtype: type[np.generic]) -> NDArray[Any]:
    """Return zeros that start on a cache line, as the arrays in a mapped model do."""
    size = count * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE_BYTES :][:size].view(dtype)


def frozen(array: _Array) -> _Array:
    """Return a read-only view. Built and mapped models then share one compiled kernel."""
    view = array.view()
    view.flags.writeable = False
    return view

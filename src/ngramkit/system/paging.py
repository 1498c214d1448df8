"""Telling the system which memory to keep, and which to drop."""

import contextlib
import ctypes
import mmap
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEPT_BYTES = 30 << 20
_RELEASE_SECONDS = 0.004


def keep_freed_memory(*, insist: bool) -> None:
    """Tasks allocate and free a few megabytes each. Have glibc keep that, not fault it in anew.

    It learns to from one large block being freed, unless it was given a setting. Dask's workers
    are, so there we `insist`.
    """
    if not insist:
        np.empty(_KEPT_BYTES, np.uint8)
        return
    with contextlib.suppress(AttributeError, OSError, TypeError):  # another C library
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2 * _KEPT_BYTES)


@contextlib.contextmanager
def streaming(*arrays: NDArray[Any] | None) -> Iterator[None]:
    """Keep dropping the pages of those arrays that map a file, for one pass over a large model."""
    mappings = {mapping for mapping in map(_file_mapping, arrays) if mapping is not None}
    done = threading.Event()

    def release() -> None:
        while mappings and hasattr(mmap, "MADV_DONTNEED") and not done.wait(_RELEASE_SECONDS):
            for mapping in mappings:
                mapping.madvise(mmap.MADV_DONTNEED)

    thread = threading.Thread(target=release, name="ngramkit", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _file_mapping(array: Any) -> mmap.mmap | None:
    """Only a read-only mapping: the pages of any other would be lost, and not read again."""
    while getattr(array, "base", None) is not None:
        array = array.base
    is_file = isinstance(array, memoryview) and array.readonly
    return array.obj if is_file and isinstance(array.obj, mmap.mmap) else None

"""How much memory a job may use, and keeping mapped files from using it up."""

import contextlib
import ctypes
import mmap
import re
import threading
from collections.abc import Iterator
from numbers import Integral
from pathlib import Path, PurePosixPath
from typing import Any

import psutil
from numpy.typing import NDArray

from ngramkit.errors import OptionError

MIB = 1 << 20
SMALLEST_BUDGET = 350 * MIB

_SIZE = re.compile(r"(?i)\s*(\d+\.?\d*|\.\d+)\s*(?:(%)|([kmgt]?)(?:i?b)?)\s*")
_DEFAULT_SHARE = 0.8
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_RELEASE_SECONDS = 0.004
# Per version of Linux's control groups: the folder, the limit, and the line of memory.stat that
# counts what cannot be evicted.
_CGROUP_FILES = {
    "": ("", "memory.max", "anon"),
    "memory": ("memory", "memory.limit_in_bytes", "total_rss"),
}


def budget_bytes(memory: int | str | None) -> int:
    """Return the bytes in a size such as `4G` or `50%`; by default, most of what is available."""
    if memory is None:
        wanted = max(int(available_bytes() * _DEFAULT_SHARE), SMALLEST_BUDGET)
        coarseness = wanted.bit_length() - 2  # so that a rerun is likely to plan the same shards
        return max(wanted >> coarseness << coarseness, SMALLEST_BUDGET)
    size = parse_size(memory)
    if size < SMALLEST_BUDGET:
        raise OptionError(
            f"the memory is {memory!r}, which Python and Numba alone would nearly fill. "
            f"Give {SMALLEST_BUDGET // MIB}M or more, with a unit: 500M, 4G."
        )
    return size


def parse_size(size: object) -> int:
    if isinstance(size, Integral):
        return int(size)
    match = _SIZE.fullmatch(size) if isinstance(size, str) else None
    if not match:
        raise OptionError(f"the memory is {size!r}. Give a size such as 500M, 4G or 50%.")
    unit = available_bytes() / 100 if match[2] else 1024 ** " KMGT".index(match[3].upper() or " ")
    return int(float(match[1]) * unit)


def available_bytes(root: Path = Path("/")) -> int:
    """Return what this process could grow to, within any container or batch job that it is in."""
    spare = [psutil.virtual_memory().available, *_spare_in_cgroups(root)]
    return int(min(spare) + psutil.Process().memory_info().rss)


def _spare_in_cgroups(root: Path) -> Iterator[int]:
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if controller not in _CGROUP_FILES:
                continue
            folder, limit, used = _CGROUP_FILES[controller]
            own = PurePosixPath(group.lstrip("/"))
            for place in (root / "sys/fs/cgroup" / folder / g for g in (own, *own.parents)):
                with contextlib.suppress(OSError, ValueError, KeyError):  # no limit here
                    stat = dict(map(str.split, (place / "memory.stat").read_text().splitlines()))
                    yield int((place / limit).read_text()) - int(stat[used])


def keep_freed_memory() -> None:
    """Tasks allocate and free a few megabytes each. Have glibc keep that, not fault it in anew.

    It soon learns this itself, but not where it was given a setting, as Dask's workers are.
    """
    with contextlib.suppress(AttributeError, OSError, TypeError):  # another C library
        for option, size in ((_M_MMAP_THRESHOLD, 30 * MIB), (_M_TRIM_THRESHOLD, 60 * MIB)):
            ctypes.CDLL(None).mallopt(option, size)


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

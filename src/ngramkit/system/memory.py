"""How much memory a job may use."""

import contextlib
import re
from collections.abc import Iterator
from numbers import Integral
from pathlib import Path, PurePosixPath

import psutil

from ngramkit.errors import OptionError

MIB = 1 << 20
SMALLEST_BUDGET = 350 * MIB

_SIZE = re.compile(r"(?i)\s*(\d+\.?\d*|\.\d+)\s*(?:(%)|([kmgt]?)(?:i?b)?)\s*")
_DEFAULT_SHARE = 0.8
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

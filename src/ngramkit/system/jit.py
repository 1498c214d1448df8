"""The decorators that compile every kernel, and the cache that keeps the machine code.

Kernels run without Numba's runtime (`_nrt=False`). They cannot allocate, so they fill their
caller's arrays, and in return they count no references and load faster.
"""

import contextlib
import functools
import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls on a batch of work. It releases the GIL."""
    return _cached(function, nogil=True)


def brief_kernel(function: _Function) -> _Function:
    """Compile a function that returns in microseconds: less than winning back the GIL takes."""
    return _cached(function, nogil=False)


def helper(function: _Function) -> _Function:
    """Compile a function that only kernels call. It is inlined into them."""
    options = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(_Function, numba.njit(**options)(function))


def specialised(compiled: _Function, *example: object) -> _Function:
    """Return a kernel's entry point for arguments typed like `example`.

    It skips Numba's dispatch, which costs more than scoring a sentence does, and with it all
    checks: the caller must pass exactly these types.
    """
    return cast(_Function, cast(Any, compiled).compile(tuple(map(numba.typeof, example))))


def _cached(function: _Function, *, nogil: bool) -> _Function:
    dispatcher: Any = numba.njit(nogil=nogil, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile on every run
        dispatcher._cache = _PackageCache(function)
    return cast(_Function, dispatcher)


class _PackageCache(FunctionCache):
    """Numba's disk cache, made stale by a change anywhere in the package.

    Numba watches only a kernel's own file, and would keep old copies of helpers from others.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _package_stamp()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base class first imports the whole compiler, which cached code does not need.
        with contextlib.suppress(OSError):
            if (compiled := self._load_overload(sig, target_context)) is not None:
                return compiled
        _announce_compiling()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk must not fail the job in hand
            super().save_overload(sig, data)


@functools.cache
def _package_stamp() -> tuple[int, bool]:
    sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
    checksum = zlib.crc32(b"".join(path.read_bytes() for path in sources))
    return checksum, bool(cast(Any, numba.config).BOUNDSCHECK)


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("ngramkit").warning(
        "ngramkit: compiling for this machine. That takes some seconds, on first use only."
    )

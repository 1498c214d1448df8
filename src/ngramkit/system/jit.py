"""The decorators that compile every kernel, and the cache that keeps the machine code.

Kernels run without Numba's runtime (`_nrt=False`). They cannot allocate, so they fill their
caller's arrays, and in return they count no references and load faster. All that a kernel calls is
inlined, since passing a model's arrays on costs more than scoring a word.
"""

import contextlib
import functools
import hashlib
import logging
import pickle
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import FunctionCache, NullCache
from numba.extending import overload

from ngramkit.system.outputs import atomic_output

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {"_nrt": False, "error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}
_HELPER_OPTIONS = {"no_cpython_wrapper": True, **_OPTIONS}

# Numba mixes int64 and uint64 into floats, checks signed indices for wrap-around, and compiles a
# helper anew for each integer type. So kernels compute with `signed` and index with `unsigned`.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], Any], np.uint64)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


# Taken on import: sources that are upgraded under a running program are not the ones it compiles.
SOURCE_DIGEST = _digest(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))
)


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls on a batch of work. It releases the GIL."""
    return _cached(function, nogil=True)


def brief_kernel(function: _Function) -> _Function:
    """Compile a function that returns in microseconds: less than winning back the GIL takes."""
    return _cached(function, nogil=False)


def helper(function: _Function) -> _Function:
    """Compile a function that only kernels call."""
    return cast(_Function, _Helper(function))


class _Helper:
    """Makes its dispatcher when a kernel is compiled, so that cached runs do not wait for it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @functools.cached_property
    def _dispatcher(self) -> Any:
        return numba.njit(**_HELPER_OPTIONS)(self._function)

    @property
    def _numba_type_(self) -> Any:
        return numba.typeof(self._dispatcher)


def by_class(implementations: Mapping[type, Any]) -> Callable[..., Any]:
    """Return a helper that compiles to the implementation for its first argument's NamedTuple."""

    def generic(first: Any, *others: Any) -> Any:
        raise TypeError("only kernels can call this")

    def choose(first: Any, *others: Any) -> Callable[..., Any]:
        chosen = implementations[first.instance_class]
        return lambda first, *others: chosen(first, *others)

    overload(generic, jit_options=_HELPER_OPTIONS, strict=False)(choose)
    return generic


def _cached(function: _Function, *, nogil: bool) -> _Function:
    dispatcher: Any = numba.njit(nogil=nogil, **_OPTIONS)(function)
    try:
        dispatcher._cache = _PackageCache(function)
    except RuntimeError:  # no folder is writable
        dispatcher._cache = _NoCache()
    return cast(_Function, dispatcher)


class _NoCache(NullCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> None:
        _announce_compiling("on every run, until NUMBA_CACHE_DIR names a folder to write in")


class _PackageCache(FunctionCache):  # type: ignore[misc]
    """Keeps machine code where Numba would, in a file named for all that the code depends on.

    Numba's own index watches only a kernel's file, so it keeps old copies of helpers from other
    files, and processes that compile at once can cross its entries.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base class would first import the whole compiler, which cached code does not need.
        try:
            stored = pickle.loads(self._path(sig, target_context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            _announce_compiling("on first use only")
            return None
        return self._impl.rebuild(target_context, stored)

    def save_overload(self, sig: Any, data: Any) -> None:
        path = self._path(sig, data.codegen)
        with contextlib.suppress(OSError):  # a full disk must not fail the job in hand
            if self._impl.check_cachable(data):
                with atomic_output(path) as file:
                    file.write(serialize.dumps(self._impl.reduce(data)))
            for other in path.parent.glob("*.kernel"):
                if not other.name.startswith(SOURCE_DIGEST):
                    other.unlink()

    def _path(self, sig: Any, codegen: Any) -> Path:
        tools = (sys.version, numba.__version__, numba.config.BOUNDSCHECK, codegen.magic_tuple())
        variant = _digest(repr((sig, tools)).encode())
        name = f"{SOURCE_DIGEST}-{self._impl.filename_base}-{variant}.kernel"
        return Path(self.cache_path, name)


@functools.cache
def _announce_compiling(when: str) -> None:
    logging.getLogger("ngramkit").warning(
        "ngramkit: compiling for this machine. That takes some seconds, %s.", when
    )

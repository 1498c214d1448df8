"""Calling a kernel in well under a microsecond.

An ordinary call finds the type of each argument and unpacks each array, and a model has enough of
those to cost more than scoring a short sentence. So the arguments that never change are unpacked
once, into memory whose address is all that later calls pass.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numba.extending import NativeValue, models, register_model, unbox

from ngramkit.system.jit import brief_kernel


class _Address(types.CPointer):  # type: ignore[misc]
    """A pointer that Python passes as an int."""


def _address_model(manager: Any, kind: _Address) -> Any:
    """Point to the form that values have in registers, so that loading needs no conversion."""
    return models.PrimitiveModel(manager, kind, manager[kind.dtype].get_value_type().as_pointer())


def _unbox_address(kind: _Address, value: Any, c: Any) -> Any:
    pointer = c.pyapi.long_as_voidptr(value)
    return NativeValue(c.builder.bitcast(pointer, c.context.get_value_type(kind)))


register_model(_Address)(_address_model)
unbox(_Address)(_unbox_address)


def bound(
    compiled: Callable[..., Any], fixed: tuple[Any, ...], *example: object
) -> Callable[..., Any]:
    """Return `compiled` with its first argument bound to a pointer to `fixed`.

    Nothing checks the other arguments: the caller must pass exactly the types of `example`.
    """
    kind = numba.typeof(fixed)
    context = cast(Any, compiled).targetctx
    memory = np.empty(context.get_abi_sizeof(context.get_value_type(kind)) // 8 + 1, np.uint64)
    address = memory.ctypes.data
    cast(Any, _store).compile((_Address(kind), kind))(address, fixed)
    entry_point = cast(Any, compiled).compile((_Address(kind), *map(numba.typeof, example)))
    call = partial(entry_point, address)
    vars(call)["keep_alive"] = (memory, fixed)
    return call


@brief_kernel
def _store(pointer: Any, value: Any) -> None:
    pointer[0] = value

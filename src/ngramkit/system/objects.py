"""Python's own objects inside a `brief_kernel`, for calls that must take well under a microsecond.

An argument is borrowed. Every object that is made here is a new reference, which the kernel must
return or pass to something that says it takes it.
Only functions of Python's stable interface are called.
"""

from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, box, models, register_model, typeof_impl, unbox

from ngramkit.system.intrinsics import array_at, operation

STACK_BYTES = 256
_NEW_SLOT = 65  # Py_tp_new


class PythonObject:
    """Give `bound` one of these as the example of an argument that may be anything."""


class _ObjectType(types.Opaque):  # type: ignore[misc]
    pass


_OBJECT = _ObjectType("PythonObject")
_BYTES = numba.typeof(b"")  # so that helpers need not be compiled for another type
register_model(_ObjectType)(models.OpaqueModel)
typeof_impl.register(PythonObject)(lambda value, context: _OBJECT)
unbox(_ObjectType)(lambda kind, value, context: NativeValue(value))
box(_ObjectType)(lambda kind, value, context: value)


def _checked(context: Any, builder: Any, result: Any) -> Any:
    """Pass on the exception of a call that returned nothing."""
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        context.call_conv.return_exc(builder)
    return result


@operation
def type_id(_: Any, value: Any) -> Any:
    """Return `id(type(value))`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        kind = python.object_type(args[0])
        python.decref(kind)
        return builder.ptrtoint(kind, cgutils.intp_t)

    return types.intp(_OBJECT), generate


@operation
def utf8_of(_: Any, value: Any) -> Any:
    """Return whether this is a `str` that UTF-8 can spell, and if so its bytes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        is_text, pointer, size = python.string_as_string_and_size(args[0])
        with cgutils.if_unlikely(builder, builder.not_(is_text)):
            python.err_clear()
        data = array_at(context, builder, _BYTES, pointer, size)
        return context.make_tuple(builder, signature.return_type, [is_text, data])

    return types.Tuple([types.boolean, _BYTES])(_OBJECT), generate


def _contents(context: Any, builder: Any, value: Any) -> tuple[Any, Any]:
    python = context.get_python_api(builder)
    places = [cgutils.alloca_once(builder, kind) for kind in (python.cstring, python.py_ssize_t)]
    with cgutils.if_unlikely(
        builder, builder.not_(python.bytes_as_string_and_size(value, *places))
    ):
        context.call_conv.return_exc(builder)
    return builder.load(places[0]), builder.load(places[1])


@operation
def bytes_of(_: Any, value: Any) -> Any:
    """Return the memory of a `bytes`. Write only to one that is fresh from `copied`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return array_at(context, builder, _BYTES, *_contents(context, builder, args[0]))

    return _BYTES(_OBJECT), generate


@operation
def copied(_: Any, value: Any) -> Any:
    """Return `type(value)(bytes(value))`: for a subclass of `bytes`, a new object with no hash."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        plain = python.bytes_from_string_and_size(*_contents(context, builder, args[0]))
        _checked(context, builder, plain)
        kind = python.object_type(args[0])
        copy = python.call_function_objargs(kind, [plain])
        python.decref(kind)
        python.decref(plain)
        return _checked(context, builder, copy)

    return _OBJECT(_OBJECT), generate


@operation
def new_list(_: Any, size: Any) -> Any:
    """Return a list whose every place must be filled by `put`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _checked(context, builder, context.get_python_api(builder).list_new(args[0]))

    return _OBJECT(types.intp), generate


@operation
def item_of(_: Any, items: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        python.incref(item := _checked(context, builder, python.list_getitem(*args)))
        return item

    return _OBJECT(_OBJECT, types.intp), generate


@operation
def put(_: Any, items: Any, index: Any, item: Any) -> Any:
    """Do `items[index] = item`. It takes the item."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        context.get_python_api(builder).list_setitem(*args)

    return types.void(_OBJECT, types.intp, _OBJECT), generate


@operation
def new_tuple(_: Any, values: Any) -> Any:
    """Return numbers and objects as Python's tuple. It takes the objects."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_python_api(builder).from_native_value(values, args[0])

    return _OBJECT(values), generate


@operation
def as_subclass(_: Any, kind: Any, plain: Any) -> Any:
    """Return `tuple.__new__(kind, plain)`. It takes `plain`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        new_type = ir.FunctionType(python.pyobj, [python.pyobj] * 3)
        getter_type = ir.FunctionType(new_type.as_pointer(), [python.pyobj, cgutils.int32_t])
        getter = cgutils.get_or_insert_function(builder.module, getter_type, "PyType_GetSlot")
        new = builder.call(
            getter, [python.get_c_object("PyTuple_Type"), cgutils.int32_t(_NEW_SLOT)]
        )
        arguments = _checked(context, builder, python.tuple_new(1))
        python.tuple_setitem(arguments, 0, args[1])
        result = builder.call(new, [args[0], arguments, python.get_null_object()])
        python.decref(arguments)
        return _checked(context, builder, result)

    return _OBJECT(_OBJECT, _OBJECT), generate


@operation
def stack_bytes(_: Any) -> Any:
    """Return `STACK_BYTES` of scratch for `store8`, which last until the caller returns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = cgutils.alloca_once(builder, cgutils.int8_t, size=STACK_BYTES)
        return array_at(context, builder, _BYTES, pointer, cgutils.intp_t(STACK_BYTES))

    return _BYTES(), generate

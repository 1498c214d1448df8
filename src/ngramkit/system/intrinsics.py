"""Machine operations that Numba lacks, as portable LLVM. Only kernels can call them."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

VECTOR_BYTES = 64

_I1, _I8, _I32, _I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))


def operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(definition))


def _address(context: Any, builder: Any, signature: Any, args: Any, items: int = 0) -> Any:
    """Return the address of `args[0][args[1]]`. Under NUMBA_BOUNDSCHECK, `items` must fit there."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    if items and context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(items - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.gep(array.data, [index])


@operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. An index out of range is harmless."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), _I8.as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # read, keep, data

    return types.void(array, index), generate


@operation
def load8(_: Any, data: Any, offset: Any) -> Any:
    """Return the eight bytes at `offset` as one little-endian uint64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, 8)
        return builder.load(builder.bitcast(address, _I64.as_pointer()), align=1)

    return types.uint64(data, offset), generate


@operation
def store8(_: Any, data: Any, offset: Any, value: Any) -> Any:
    """Write a uint64 as the eight bytes at `offset`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, 8)
        builder.store(args[2], builder.bitcast(address, _I64.as_pointer()), align=1)

    return types.void(data, offset, types.uint64), generate


def _lane_comparison(operator: str) -> Callable[..., Any]:
    """Make `f(array, index, value)`, which compares the 64 bytes of items from `index` at once.

    It returns a uint64 with a bit set for each item where `item <operator> value`, unsigned.
    """

    def compare(_: Any, array: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            lanes = 8 * VECTOR_BYTES // array.dtype.bitwidth
            vector = ir.VectorType(ir.IntType(array.dtype.bitwidth), lanes)
            address = _address(context, builder, signature, args, lanes)
            items = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
            scalar = context.cast(builder, args[2], signature.args[2], array.dtype)
            values = builder.insert_element(vector(None), scalar, _I32(0))
            values = builder.shuffle_vector(values, values, ir.VectorType(_I32, lanes)(None))
            bits = builder.bitcast(
                builder.icmp_unsigned(operator, items, values), ir.IntType(lanes)
            )
            return builder.zext(bits, _I64)

        return types.uint64(array, index, value), generate

    return operation(compare)


lanes_at_most = _lane_comparison("<=")
lanes_at_least = _lane_comparison(">=")
lanes_equal = _lane_comparison("==")


@operation
def trailing_zeros(_: Any, value: Any) -> Any:
    """Return the index of the lowest bit set in a uint64, or 64."""
    return types.int64(types.uint64), lambda _, builder, __, args: builder.cttz(args[0], _I1(0))


@operation
def leading_zeros(_: Any, value: Any) -> Any:
    """Return how many of a uint64's top bits are clear."""
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctlz(args[0], _I1(0))


def array_at(context: Any, builder: Any, kind: Any, pointer: Any, count: Any) -> Any:
    """Return a flat array over memory that it does not own."""
    array, size = context.make_array(kind)(context, builder), count.type(kind.dtype.bitwidth // 8)
    data = builder.bitcast(pointer, array.data.type)
    context.populate_array(
        array, data=data, shape=[count], strides=[size], itemsize=size, meminfo=None
    )
    return array._getvalue()


def _view_as(item: Any) -> Callable[..., Any]:
    """Make `f(data)`, which returns the memory of a buffer as an array of four-byte items."""
    result = types.Array(item, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(signature.args[0])(context, builder, args[0])
        count = builder.udiv(builder.mul(source.nitems, source.itemsize), source.nitems.type(4))
        return array_at(context, builder, result, source.data, count)

    def view(_: Any, data: Any) -> Any:
        return result(data), generate

    return operation(view)


as_uint32, as_float32 = _view_as(types.uint32), _view_as(types.float32)


@operation
def choose(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true if condition else if_false` with no branch, for conditions like coin tosses.

    A mispredicted branch costs about as much as a prefetched read from main memory.
    """
    result = typing.unify_types(types.unliteral(if_true), types.unliteral(if_false))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return result(types.boolean, result, result), generate

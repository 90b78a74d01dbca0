"""Eight float64 values as one Numba value, with the few operations that the kernels need.

LLVM maps the type to whatever the processor has: one AVX-512 register, two AVX2 or four NEON.
Spelling the vectors out keeps sums in registers and fixes the order in which they are added.
Nothing here checks bounds; indices count elements from an array's first.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from oddsmith.native import processors

LANES = 8
# The running sums of `add_products` must fit in the registers: 32 of eight lanes with AVX-512,
# and a quarter as much elsewhere.
TALL, WIDE = (4, 4) if processors.to_build() == processors.WITH_AVX512 else (3, 2)
PRODUCTS = -(-TALL * WIDE // LANES) * LANES
"""The room that one block of `TALL` by `WIDE` sums takes."""

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_BYTE = ir.IntType(8)
_INT = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="oddsmith.Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = Lanes()


def _data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


def _vector_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    element = builder.gep(_data(context, builder, signature.args[0], arguments[0]), [arguments[1]])
    return builder.bitcast(element, _VECTOR.as_pointer())


def _run(context: Any, builder: Any, entry: Any, address: Any) -> Any:
    stored = ir.VectorType(context.get_data_type(entry), LANES)
    vector = builder.load(builder.inttoptr(address, stored.as_pointer()), align=1)
    return vector if stored == _VECTOR else builder.fpext(vector, _VECTOR)


def _from_scalars(builder: Any, scalar: Callable[[int], Any]) -> Any:
    vector = ir.Constant(_VECTOR, ir.Undefined)
    for lane in range(LANES):
        vector = builder.insert_element(vector, scalar(lane), _INT(lane))
    return vector


def _swapped(builder: Any, first: Any, second: Any, size: int) -> list[Any]:
    """Both vectors, with the first's odd runs of this size changed for the second's even runs."""
    upper = [at + (LANES - size if at & size else 0) for at in range(LANES)]
    masks = (ir.VectorType(_INT, LANES)([at + by for at in upper]) for by in (0, size))
    return [builder.shuffle_vector(first, second, mask) for mask in masks]


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_vector_at(context, builder, signature, arguments), align=8)

    return _lanes(array, types.intp), generate


@intrinsic
def store(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _vector_at(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _lanes), generate


@intrinsic
def gather(typing_context: Any, like: Any, rows: Any, column: Any) -> Any:
    """Eight rows of one column, widened to float64 from the type of the number `like`.

    An entry's address is the sum of its row's and its column's.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer_type = context.get_data_type(like).as_pointer()

        def scalar(lane: int) -> Any:
            address = builder.add(arguments[2], builder.extract_value(arguments[1], lane))
            value = builder.load(builder.inttoptr(address, pointer_type), align=1)
            return context.cast(builder, value, like, types.float64)

        return _from_scalars(builder, scalar)

    return _lanes(like, types.UniTuple(types.intp, LANES), types.intp), generate


@intrinsic
def run(typing_context: Any, like: Any, address: Any) -> Any:
    """Eight values that lie side by side from an address, widened likewise."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _run(context, builder, like, arguments[1])

    return _lanes(like, types.intp), generate


@intrinsic
def turn(typing_context: Any, like: Any, rows: Any, column: Any) -> Any:
    """What `gather` gives for each of eight columns that lie side by side, at far less cost."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        starts = (builder.extract_value(arguments[1], lane) for lane in range(LANES))
        square = [_run(context, builder, like, builder.add(each, arguments[2])) for each in starts]
        # Swap the off-diagonal quarters of blocks of two, then four, then eight.
        for size in 1, 2, 4:
            for row in (row for row in range(LANES) if not row & size):
                pair = square[row], square[row + size]
                square[row], square[row + size] = _swapped(builder, *pair, size)
        return context.make_tuple(builder, signature.return_type, square)

    columns = types.UniTuple(_lanes, LANES)
    return columns(like, types.UniTuple(types.intp, LANES), types.intp), generate


@intrinsic
def prefetch(typing_context: Any, address: Any) -> Any:
    """Ask for the cache line at an address. It is only a hint, so any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.inttoptr(arguments[0], _BYTE.as_pointer())
        function_type = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        read, second_level_cache, data = _INT(0), _INT(2), _INT(1)
        builder.call(function, [address, read, second_level_cache, data])

    return types.void(types.intp), generate


@intrinsic
def broadcast(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _from_scalars(builder, lambda lane: arguments[0])

    return _lanes(types.float64), generate


@intrinsic
def subtract(typing_context: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fsub(*arguments)

    return _lanes(_lanes, _lanes), generate


@intrinsic
def multiply(typing_context: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fmul(*arguments)

    return _lanes(_lanes, _lanes), generate


def _multiply_add(builder: Any, left: Any, right: Any, total: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=["contract"]), total, flags=["contract"])


@intrinsic
def multiply_add(typing_context: Any, left: Any, right: Any, total: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _multiply_add(builder, *arguments)

    return _lanes(_lanes, _lanes, _lanes), generate


def _lane_sums(builder: Any, vectors: list[Any]) -> Any:
    """One vector that holds the sum of each of eight."""
    for size in 1, 2, 4:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [builder.fadd(*_swapped(builder, *pair, size)) for pair in pairs]
    return vectors[0]


@intrinsic
def add_products(
    typing_context: Any, left: Any, right: Any, stride: Any, length: Any, out: Any
) -> Any:
    """Add the dot products of `TALL` columns with `WIDE` others to a block of sums, row by row.

    `left`, `right` and `out` are each an array with the index at which to start.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stride, length = arguments[2:4]
        number, zero = stride.type, ir.Constant(_VECTOR, None)
        sums = [cgutils.alloca_once_value(builder, zero) for _ in range(PRODUCTS)]

        def address(argument: int, index: Any) -> Any:
            array, start = cgutils.unpack_tuple(builder, arguments[argument])
            data = _data(context, builder, signature.args[argument][0], array)
            element = builder.gep(data, [builder.add(start, index)])
            return builder.bitcast(element, _VECTOR.as_pointer())

        def entries(argument: int, column: int, row: Any) -> Any:
            index = builder.add(builder.mul(stride, number(column)), row)
            return builder.load(address(argument, index), align=8)

        with cgutils.for_range_slice(builder, number(0), length, number(LANES)) as (row, _):
            rights = [entries(1, j, row) for j in range(WIDE)]
            for i in range(TALL):
                value = entries(0, i, row)
                for other, total in zip(rights, sums[i * WIDE :], strict=False):
                    builder.store(_multiply_add(builder, value, other, builder.load(total)), total)
        for first in range(0, PRODUCTS, LANES):
            added = _lane_sums(builder, [builder.load(each) for each in sums[first:][:LANES]])
            cells = address(4, number(first))
            builder.store(builder.fadd(builder.load(cells, align=8), added), cells, align=8)

    return types.void(left, right, types.intp, types.intp, out), generate

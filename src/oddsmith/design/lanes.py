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

LANES = 8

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


def _from_scalars(builder: Any, scalar: Callable[[int], Any]) -> Any:
    vector = ir.Constant(_VECTOR, ir.Undefined)
    for lane in range(LANES):
        vector = builder.insert_element(vector, scalar(lane), _INT(lane))
    return vector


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
def gather(typing_context: Any, values: Any, rows: Any, column: Any) -> Any:
    """Eight rows of one column, widened to float64. Both are given as offsets in bytes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = _data(context, builder, signature.args[0], arguments[0])
        start = builder.gep(builder.bitcast(data, _BYTE.as_pointer()), [arguments[2]])
        pointer_type = context.get_data_type(values.dtype).as_pointer()

        def scalar(lane: int) -> Any:
            address = builder.gep(start, [builder.extract_value(arguments[1], lane)])
            value = builder.load(builder.bitcast(address, pointer_type), align=1)
            return context.cast(builder, value, values.dtype, types.float64)

        return _from_scalars(builder, scalar)

    return _lanes(values, types.UniTuple(types.intp, LANES), types.intp), generate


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


@intrinsic
def multiply_add(typing_context: Any, left: Any, right: Any, total: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[0], arguments[1], flags=["contract"])
        return builder.fadd(product, arguments[2], flags=["contract"])

    return _lanes(_lanes, _lanes, _lanes), generate


@intrinsic
def lane_sum(typing_context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, count = arguments[0], LANES
        while count > 1:
            count //= 2
            positions = ir.VectorType(_INT, count)
            lower, upper = (
                builder.shuffle_vector(vector, vector, positions(list(range(first, first + count))))
                for first in (0, count)
            )
            vector = builder.fadd(lower, upper)
        return builder.extract_element(vector, _INT(0))

    return types.float64(_lanes), generate

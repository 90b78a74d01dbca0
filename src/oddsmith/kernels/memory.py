"""How compiled code finds the entries of a NumPy array, and gets memory of its own."""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, overload, type_callable

from oddsmith.kernels import scratch
from oddsmith.kernels.declaring import AnyMatrix, Array, Signature
from oddsmith.kernels.elementary import INLINED

CACHE_LINE = 64

_BYTE, _INT, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_ADDRESS = _BYTE.as_pointer()
_IN_C_ORDER = 1


class _ArrayObject(ctypes.Structure):
    """The start of `PyArrayObject`, which is part of NumPy 2's binary interface."""

    _fields_ = (
        ("head", ctypes.c_char * object.__basicsize__),
        ("data", ctypes.c_void_p),
        ("nd", ctypes.c_int),
        ("dimensions", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("base", ctypes.c_void_p),
        ("descr", ctypes.c_void_p),
        ("flags", ctypes.c_int),
    )


class _DtypeObject(ctypes.Structure):
    """The start of `PyArray_Descr`, likewise."""

    _fields_ = (
        ("head", ctypes.c_char * object.__basicsize__),
        ("typeobj", ctypes.c_void_p),
        ("kind", ctypes.c_char),
        ("type", ctypes.c_char),
        ("byteorder", ctypes.c_char),
        ("unused", ctypes.c_char),
        ("type_num", ctypes.c_int),
        ("flags", ctypes.c_uint64),
        ("elsize", ctypes.c_ssize_t),
    )


class _Reader:
    """Writes the instructions that read the array object at an address."""

    def __init__(self, builder: Any, address: Any) -> None:
        self._builder, self._address = builder, address
        self._dtype = self._read(address, _ArrayObject.descr.offset, _WORD)
        self.data = self._read(address, _ArrayObject.data.offset, _WORD)
        self.itemsize = self._read(self._dtype, _DtypeObject.elsize.offset, _WORD)

    def by_axis(self, field: Any, dimensions: int) -> list[Any]:
        first = self._read(self._address, field.offset, _WORD)
        return [self._read(first, 8 * axis, _WORD) for axis in range(dimensions)]

    def fits(self, wanted: Any) -> Any:
        builder, is_any = self._builder, wanted is AnyMatrix
        dtype = np.dtype(float if is_any else wanted.dtype)
        kinds = "iu" if dtype.kind in "iu" else dtype.kind
        flags = self._read(self._address, _ArrayObject.flags.offset, _INT)
        allowed = [
            (_ArrayObject.nd, self._address, _INT, [2 if is_any else wanted.dimensions]),
            (_DtypeObject.kind, self._dtype, _BYTE, kinds.encode()),
            (_DtypeObject.byteorder, self._dtype, _BYTE, b"=|<"),
            (_DtypeObject.elsize, self._dtype, _WORD, [4, 8] if is_any else [dtype.itemsize]),
        ]
        fits = cgutils.true_bit
        if not is_any:
            fits = builder.icmp_unsigned("!=", builder.and_(flags, _INT(_IN_C_ORDER)), _INT(0))
        for field, owner, kind, values in allowed:
            found, is_allowed = self._read(owner, field.offset, kind), cgutils.false_bit
            for value in values:
                is_allowed = builder.or_(
                    is_allowed, builder.icmp_unsigned("==", found, kind(value))
                )
            fits = builder.and_(fits, is_allowed)
        return fits

    def _read(self, address: Any, offset: int, kind: Any) -> Any:
        builder = self._builder
        return builder.load(
            builder.inttoptr(builder.add(address, _WORD(offset)), kind.as_pointer())
        )


def passed_as(signature: Signature) -> tuple[Any, ...]:
    """What the machine code is given: numbers, and the addresses of array objects."""
    return tuple(types.float64 if each is float else types.int64 for each in signature)


def unpacking(signature: Signature) -> tuple[Any, Any]:
    """Two functions of what was passed: whether it fits the signature, and its arguments."""

    @intrinsic
    def fits(typing_context: Any, passed: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            result, values = cgutils.true_bit, cgutils.unpack_tuple(builder, arguments[0])
            for wanted, value in zip(signature, values, strict=True):
                if wanted not in (int, float):
                    result = builder.and_(result, _Reader(builder, value).fits(wanted))
            return result

        return types.boolean(passed), generate

    @intrinsic
    def unpacked(typing_context: Any, passed: Any) -> Any:
        def generate(context: Any, builder: Any, own: Any, arguments: Any) -> Any:
            values = zip(signature, cgutils.unpack_tuple(builder, arguments[0]), strict=True)
            found = [_argument(context, builder, *each) for each in values]
            return context.make_tuple(builder, own.return_type, found)

        return types.Tuple([*map(_numba_type, signature)])(passed), generate

    return fits, unpacked


def _numba_type(wanted: Any) -> Any:
    if isinstance(wanted, Array):
        return types.Array(from_dtype(np.dtype(wanted.dtype)), wanted.dimensions, "C")
    return types.UniTuple(types.int64, 4) if wanted is AnyMatrix else passed_as((wanted,))[0]


def _argument(context: Any, builder: Any, wanted: Any, value: Any) -> Any:
    if wanted in (int, float):
        return value
    reader, kind = _Reader(builder, value), _numba_type(wanted)
    if wanted is AnyMatrix:
        strides = reader.by_axis(_ArrayObject.strides, 2)
        return context.make_tuple(builder, kind, [reader.data, *strides, reader.itemsize])
    shape = reader.by_axis(_ArrayObject.dimensions, wanted.dimensions)
    return _array(context, builder, kind, builder.inttoptr(reader.data, _ADDRESS), shape)


def _array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """An array in C order over memory that Numba does not own."""
    entry = context.get_data_type(kind.dtype)
    strides = [_WORD(context.get_abi_sizeof(entry))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array, data = (
        context.make_array(kind)(context, builder),
        builder.bitcast(data, entry.as_pointer()),
    )
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _shift_before(builder: Any, data: Any) -> Any:
    """The byte before an array, which says how far past the start of its allocation it lies."""
    return builder.gep(data, [_WORD(-1)])


def _allocate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    size = context.cast(builder, arguments[0], signature.args[0], types.int64)
    start = _call(builder, "calloc", _ADDRESS, builder.add(size, _WORD(CACHE_LINE // 8)), _WORD(8))
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, start)):
        context.call_conv.return_user_exc(builder, MemoryError)
    past_a_line = builder.urem(builder.ptrtoint(start, _WORD), _WORD(CACHE_LINE))
    shift = builder.sub(_WORD(CACHE_LINE), past_a_line)
    data = builder.gep(start, [shift])
    builder.store(builder.trunc(shift, _BYTE), _shift_before(builder, data))
    return _array(context, builder, signature.return_type, data, [size])


for _function, _entry in (scratch.zeros, types.float64), (scratch.zero_indices, types.int64):
    type_callable(_function)(lambda _, entry=_entry: lambda size: entry[::1])
    lower_builtin(_function, types.Integer)(_allocate)


@overload(scratch.release, jit_options=INLINED, strict=False)
def _release(*arrays: Any) -> Any:
    return lambda *arrays: _free(arrays)


@overload(scratch.add_times, jit_options=INLINED, strict=False)
def _add_times(total: Any, factor: Any, values: Any) -> Any:
    def compiled(total: Any, factor: Any, values: Any) -> None:
        for index in range(len(total)):
            total[index] += factor * values[index]

    return compiled


@intrinsic
def _free(typing_context: Any, arrays: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for kind, array in zip(arrays, cgutils.unpack_tuple(builder, arguments[0]), strict=True):
            data = builder.bitcast(context.make_array(kind)(context, builder, array).data, _ADDRESS)
            shift = builder.zext(builder.load(_shift_before(builder, data)), _WORD)
            _call(builder, "free", ir.VoidType(), builder.gep(data, [builder.neg(shift)]))

    return types.void(arrays), generate


@intrinsic(prefer_literal=True)
def on_stack(typing_context: Any, size: Any) -> Any:
    """A constant number of zeros, which last until the function that asks for them returns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = size.literal_value
        data = cgutils.alloca_once(builder, ir.DoubleType(), count)
        data.align = CACHE_LINE
        cgutils.memset(builder, builder.bitcast(data, _ADDRESS), _WORD(8 * count), 0)
        return _array(context, builder, signature.return_type, data, [_WORD(count)])

    return types.float64[::1](size), generate

"""Explicit vectors for numba, which LLVM lowers to whatever the host offers.

A *vector* fills one register. A *strip* is several side by side: enough independent work
to hide the latency of the arithmetic. Both take ``+ - * /``, with each other or with a
number; singles among doubles become doubles.
Loads and stores check no bounds; callers pad their arrays to whole strips.
"""

import operator
from collections.abc import Callable
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from pynmfr.kernels.compile import inline


def _register_file() -> tuple[int, int]:
    """Return the doubles in a register, and the registers in a strip (an eighth of all)."""
    features = numba.config.CPU_FEATURES
    if features is None:
        features = llvmlite.binding.get_host_cpu_features().flatten()
    if "+avx512f" in features:
        return 8, 4
    return (4, 2) if "+avx" in features else (2, 4)


LANES, _REGISTERS = _register_file()
STRIP = LANES * _REGISTERS
WIDEST_STRIP = 32  # of any host, for what is packed on one and read on another
CACHE_LINE = 64
_ALIGNMENT = 4  # all that LLVM may assume

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
Codegen = Callable[[Any, Any, Any, Any], Any]
Typed = tuple[Any, Codegen]


class Vector(types.Type):
    """The numba type of `width` doubles, or singles, held in registers."""

    def __init__(self, width: int, element: Any = types.float64) -> None:
        self.width, self.element = width, element
        self.llvm = ir.VectorType(_DOUBLE if element == types.float64 else ir.FloatType(), width)
        super().__init__(name=f"Vector({width}, {element})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, mask)


def _converted(context: Any, builder: Any, value: Any, kind: Any, wanted: Vector) -> Any:
    """Change a vector's precision, or repeat a number across the lanes."""
    if kind == wanted:
        return value
    if isinstance(kind, Vector):
        change = builder.fpext if wanted.element == types.float64 else builder.fptrunc
        return change(value, wanted.llvm)
    number = context.cast(builder, value, kind, wanted.element)
    blank = ir.Constant(wanted.llvm, ir.Undefined)
    first = builder.insert_element(blank, number, _INT32(0))
    return _pick(builder, first, blank, [0] * wanted.width)


def _widened(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Bring all the arguments to the type of the result."""
    pairs = zip(values, signature.args, strict=True)
    return [_converted(context, builder, *pair, signature.return_type) for pair in pairs]


def _result(*kinds: Any) -> Vector | None:
    vectors = [kind for kind in kinds if isinstance(kind, Vector)]
    return max(vectors, key=lambda vector: vector.element.bitwidth, default=None)


def _define_operator(symbols: list[Any], instruction: str) -> None:
    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_widened(context, builder, signature, values))

    for symbol in symbols:
        type_callable(symbol)(lambda _: lambda left, right: _result(left, right))
        for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
            lower_builtin(symbol, *operands)(codegen)


_define_operator([operator.add, operator.iadd], "fadd")
_define_operator([operator.sub, operator.isub], "fsub")
_define_operator([operator.mul, operator.imul], "fmul")
_define_operator([operator.truediv], "fdiv")


def _address(context: Any, builder: Any, kinds: Any, values: Any, width: int) -> Any:
    array = context.make_array(kinds[0])(context, builder, values[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for kind, value in zip(kinds[1], cgutils.unpack_tuple(builder, values[1]), strict=True)
    ]
    pointer = cgutils.get_item_pointer(context, builder, kinds[0], array, index)
    return builder.bitcast(pointer, Vector(width, kinds[0].dtype).llvm.as_pointer())


def _define_width(width_for: Callable[[Any], int]) -> tuple[Any, Any]:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Typed:
        result = Vector(width_for(array.dtype), array.dtype)

        def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature.args, values, result.width)
            return builder.load(address, align=_ALIGNMENT, typ=result.llvm)

        return result(array, index), codegen

    @intrinsic
    def fill(_: Any, number: Any) -> Typed:
        return Vector(width_for(types.float64))(number), lambda *call: _widened(*call)[0]

    return load, fill


vector, vector_of = _define_width(lambda element: LANES * 64 // element.bitwidth)
strip, strip_of = _define_width(lambda _: STRIP)


@intrinsic
def like(_: Any, model: Any, number: Any) -> Typed:
    """Return `number` in every lane of a vector or strip of the type of `model`."""
    return model(model, number), lambda *call: _widened(*call)[1]


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Typed:
    """Write a vector or strip to `array`, starting at the tuple `index`."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature.args, values, value.width)
        written = _converted(context, builder, values[2], value, Vector(value.width, array.dtype))
        builder.store(written, address, align=_ALIGNMENT)
        return context.get_dummy_value()

    return types.none(array, index, value), codegen


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Typed:
    """Ask for the strip at `index` to be brought near. Any index is safe: nothing is read."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        byte = ir.IntType(8).as_pointer()
        start = builder.bitcast(_address(context, builder, signature.args, values, 1), byte)
        kind = ir.FunctionType(ir.VoidType(), [byte, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(0, array.dtype.bitwidth // 8 * STRIP, CACHE_LINE):
            for_reading, keep_close, data = _INT32(0), _INT32(3), _INT32(1)
            builder.call(
                function, [builder.gep(start, [_INT64(line)]), for_reading, keep_close, data]
            )
        return context.get_dummy_value()

    return types.none(array, index), codegen


def _fused(builder: Any, *operands: Any) -> Any:
    kind = operands[0].type
    name = f"llvm.fmuladd.v{kind.count}{kind.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(kind, [kind] * 3), name
    )
    return builder.call(function, operands)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Typed:
    """Return ``a * b + c``, in one instruction where the host has it."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _fused(builder, *_widened(context, builder, signature, values))

    return _result(a, b, c)(a, b, c), codegen  # type: ignore[misc]


@intrinsic
def dot(_: Any, a: Any, b: Any, total: Any) -> Typed:
    """Add the products of the strips `a` and `b` into the lanes of the vector `total`."""

    def codegen(_: Any, builder: Any, __: Any, values: Any) -> Any:
        result = values[2]
        for first in range(0, STRIP, total.width):
            lanes = range(first, first + total.width)
            result = _fused(builder, *(_pick(builder, v, v, lanes) for v in values[:2]), result)
        return result

    return total(a, b, total), codegen


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Typed:
    """Take `then` in the lanes where ``a < b``, and `otherwise` in the rest."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, *choices = _widened(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered("<", left, right), *choices)

    return _result(a, b, then, otherwise)(a, b, then, otherwise), codegen  # type: ignore[misc]


@inline
def maximum(a: Any, b: Any) -> Any:
    """Return the larger in each lane; a NaN in `a` stays, so that no floor can hide it."""
    return if_less(a, b, b, a)


@intrinsic
def lane_sum(_: Any, value: Any) -> Typed:
    """Add up the lanes, by halves."""

    def codegen(_: Any, builder: Any, __: Any, values: Any) -> Any:
        rest = values[0]
        while half := rest.type.count // 2:
            halves = (_pick(builder, rest, rest, range(i, i + half)) for i in (0, half))
            rest = builder.fadd(*halves)
        return builder.extract_element(rest, _INT32(0))

    return types.float64(value), codegen


@intrinsic
def add_lane_sums(_: Any, array: Any, index: Any, four: Any) -> Typed:
    """Add the lanes of each of `four` vectors to its own entry of `array`, from `index` on."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b, c, d = cgutils.unpack_tuple(builder, values[2])
        both = range(2 * four.dtype.width)
        left, right = _pick(builder, a, b, both), _pick(builder, c, d, both)
        rest = _pick(builder, left, right, range(4 * four.dtype.width))
        while (count := rest.type.count) > 4:
            rest = builder.fadd(*(_pick(builder, rest, rest, range(i, count, 2)) for i in (0, 1)))
        sums = _converted(context, builder, rest, Vector(4, four.dtype.element), Vector(4))
        address = _address(context, builder, signature.args, values, 4)
        before = builder.load(address, align=_ALIGNMENT, typ=sums.type)
        builder.store(builder.fadd(before, sums), address, align=_ALIGNMENT)
        return context.get_dummy_value()

    return types.none(array, index, four), codegen


@intrinsic
def _copy_square(_: Any, source: Any, corner: Any, target: Any, place: Any) -> Typed:
    """Copy a square of LANES rows from `corner`, so that its columns become rows from `place`."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def row(side: slice, offset: int) -> Any:
            (array, index), kinds = values[side], signature.args[side]
            first = builder.extract_value(index, 0)
            moved = builder.insert_value(index, builder.add(first, first.type(offset)), 0)
            return _address(context, builder, kinds, (array, moved), LANES)

        kind, half = Vector(LANES), LANES // 2
        rows = [
            builder.load(row(slice(2), i), align=_ALIGNMENT, typ=kind.llvm) for i in range(LANES)
        ]
        zipped = [lane + side for lane in range(LANES) for side in (0, LANES)]
        for _ in range(LANES.bit_length() - 1):  # so many perfect shuffles transpose a square
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [
                _pick(builder, *pair, lanes)
                for pair in pairs
                for lanes in (zipped[:LANES], zipped[LANES:])
            ]
        for i, value in enumerate(rows):
            written = _converted(context, builder, value, kind, Vector(LANES, target.dtype))
            builder.store(written, row(slice(2, 4), i), align=_ALIGNMENT)
        return context.get_dummy_value()

    return types.none(source, corner, target, place), codegen


@inline
def transpose(
    source: Any, top: int, left: int, rows: int, columns: int, target: Any, at: int
) -> None:
    """Write ``source[top:, left:][:rows, :columns].T`` to ``target[:, at:]``."""
    if rows >= LANES and columns >= LANES and source.strides[1] == source.itemsize:
        for i in range(0, rows, LANES):
            for j in range(0, columns, LANES):
                down, across = (
                    min(i, rows - LANES),
                    min(j, columns - LANES),
                )  # the last ones overlap
                _copy_square(source, (top + down, left + across), target, (across, at + down))
    else:
        for i in range(rows):
            for j in range(columns):
                cell = source[np.uint64(top + i), np.uint64(left + j)]
                target[np.uint64(j), np.uint64(at + i)] = cell


@inline
def columns_from(j: int, last: int = 2**62) -> tuple[Any, Any, Any, Any]:
    """Return four indices that stop at `last`, unsigned to spare the test for a negative one."""
    at, end = np.uint64(j), np.uint64(last)
    if last == 2**62:
        return at, at + np.uint64(1), at + np.uint64(2), at + np.uint64(3)
    return at, min(np.uint64(j + 1), end), min(np.uint64(j + 2), end), min(np.uint64(j + 3), end)


@inline
def combinations(X: Any, i: int, M: Any, columns: Any, start: float) -> tuple[Any, Any, Any, Any]:
    """Return ``start + M[:, j] @ X`` at the strip `i`, for each of four `columns` j."""
    j0, j1, j2, j3 = columns
    e0 = e1 = e2 = e3 = like(strip(X, (0, i)), start)
    for k in range(len(X)):
        x = strip(X, (k, i))
        e0, e1 = fma(x, M[k, j0], e0), fma(x, M[k, j1], e1)
        e2, e3 = fma(x, M[k, j2], e2), fma(x, M[k, j3], e3)
    return e0, e1, e2, e3


@intrinsic
def split_exponent(_: Any, value: Any) -> Typed:
    """Return `m` and `e` with ``value = m * 2**e`` and `m` between √½ and √2.

    `value` must be positive and normal.
    """
    root_half, fraction_bits = 0x3FE6A09E667F3BCD, 52

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = ir.VectorType(_INT64, value.width)
        shift = ir.Constant(words, [fraction_bits] * value.width)
        bits = builder.bitcast(values[0], words)
        above = builder.sub(bits, ir.Constant(words, [root_half] * value.width))
        exponent = builder.ashr(above, shift)
        mantissa = builder.sub(bits, builder.shl(exponent, shift))
        small = builder.trunc(exponent, ir.VectorType(_INT32, value.width))
        parts = builder.bitcast(mantissa, values[0].type), builder.sitofp(small, values[0].type)
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(value, 2)(value), codegen

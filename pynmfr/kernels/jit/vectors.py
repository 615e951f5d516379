"""Arithmetic beyond the operators, and work across the lanes of vectors."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from pynmfr.kernels.jit.machine import LANES
from pynmfr.kernels.jit.values import Type, Value, alike, call, converted, emit, where

# log(m) = 2 atanh(s) with s = (m - 1) / (m + 1). As |s| < 0.172, ten terms reach rounding.
_LOG_SERIES = tuple(2 / power for power in range(1, 20, 2))
_BITS_OF_ROOT_HALF, _FRACTION_BITS = 0x3FE6A09E667F3BCD, 52
# exp(x) = 2**k exp(r) with |r| < 0.347, for which thirteen terms reach rounding.
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13))
# Adding this rounds a double to a whole number, and leaves that in its last bits as an exponent.
_ROUNDER = 1.5 * 2**_FRACTION_BITS + 1023


def spread(number: Any, lanes: int = LANES, element: str = "double") -> Value:
    """Return a vector with this number in every lane."""
    return converted(number, Type(element, lanes))


def _intrinsic(name: str, *operands: Any) -> Value:
    values = alike(*operands)
    element, lanes = kind = values[0].type
    suffix = f"v{lanes}" * (lanes > 1) + ("f64" if element == "double" else "f32")
    result: Value = call(kind, f"llvm.{name}.{suffix}", *values)
    return result


def fma(a: Any, b: Any, c: Any) -> Value:
    """Return ``a * b + c``, in one instruction where the processor has it."""
    return _intrinsic("fmuladd", a, b, c)


def sqrt(x: Value) -> Value:
    return _intrinsic("sqrt", x)


def _polynomial(coefficients: Sequence[Any], x: Value) -> Value:
    """Sum the terms, lowest power first, in pairs: short chains end sooner than Horner's one."""
    terms = list(coefficients)
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms, x = [fma(x, b, a) for a, b in pairs] + terms[len(terms) // 2 * 2 :], x * x
    return terms[0]  # type: ignore[no-any-return]


def log(x: Value) -> Value:
    """Return the logarithm of positive, normal doubles, and NaN for an infinite one."""
    integers = x.type._replace(element="i64")
    bits = emit(integers, f"bitcast {x} to {integers}")
    exponent = (bits - _BITS_OF_ROOT_HALF) >> _FRACTION_BITS
    mantissa = emit(x.type, f"bitcast {bits - (exponent << _FRACTION_BITS)} to {x.type}")
    s = (mantissa - 1) / (mantissa + 1)
    series = _polynomial(_LOG_SERIES, s * s) + (x - x)
    # Before AVX-512, only integers of 32 bits convert to doubles a vector at a time.
    return fma(
        converted(converted(exponent, integers._replace(element="i32")), x.type),
        math.log(2),
        series * s,
    )


def log1p(x: Value) -> Value:
    """Return ``log(1 + x)``, to full precision also where x is tiny."""
    rounded = x + 1
    return where(rounded == 1, x, log(rounded) * (x / (rounded - 1)))


def exp(x: Value) -> Value:
    """Return the exponential of doubles between -700 and 700."""
    integers, rounded = x.type._replace(element="i64"), fma(x, 1 / math.log(2), _ROUNDER)
    rest = fma(rounded - _ROUNDER, -math.log(2), x)
    bits = emit(integers, f"bitcast {rounded} to {integers}") << _FRACTION_BITS
    power: Value = emit(x.type, f"bitcast {bits} to {x.type}") * _polynomial(_EXP_SERIES, rest)
    return power


def _pick(a: Value, b: Value, lanes: Iterable[int]) -> Value:
    """Return the chosen lanes of `a` followed by `b`."""
    chosen = [f"i32 {lane}" for lane in lanes]
    mask = f"<{len(chosen)} x i32> <{', '.join(chosen)}>"
    return emit(Type(a.type.element, len(chosen)), f"shufflevector {a}, {b}, {mask}")


def _folded(x: Value, lanes: int) -> Value:
    """Add the halves of `x` until it has at most so many lanes."""
    while (width := x.type.lanes) > lanes:
        x = _pick(x, x, range(width // 2)) + _pick(x, x, range(width // 2, width))
    return x


def lane_sum(x: Value) -> Value:
    """Add up the lanes of a vector."""
    pair = _folded(x, 2)
    return pair[0] + pair[1]


def _interleaved(a: Value, b: Value, run: int) -> tuple[Value, Value]:
    """Swap the odd runs of so many lanes in `a` with the even ones in `b`."""
    lanes = range(width := a.type.lanes)
    even = [i + width - run if i & run else i for i in lanes]
    return _pick(a, b, even), _pick(a, b, [i + run for i in even])


def lane_sums(vectors: Sequence[Value]) -> Value:
    """Return the `lane_sum` of each of one, two or four vectors, side by side."""
    if len(vectors) == 1:
        return lane_sum(vectors[0])
    sums, run = [_folded(x, len(vectors)) for x in vectors], 1
    while len(sums) > 1:
        pairs = list(zip(sums[::2], sums[1::2], strict=True))
        if run < sums[0].type.lanes:
            sums = [low + high for low, high in (_interleaved(a, b, run) for a, b in pairs)]
        else:
            sums = [_pick(a, b, range(2 * run)) for a, b in pairs]
        run *= 2
    return sums[0]


def transposed(rows: Sequence[Value]) -> list[Value]:
    """Return the columns of a square of vectors."""
    square = list(rows)
    for run in (1 << level for level in range(len(square).bit_length() - 1)):
        for i in (i for i in range(len(square)) if not i & run):
            square[i], square[i + run] = _interleaved(square[i], square[i + run], run)
    return square

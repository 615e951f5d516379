"""Arithmetic beyond the operators, and work across the lanes of vectors."""

import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from pynmfr.kernels.jit.machine import LANES
from pynmfr.kernels.jit.values import (
    Type,
    Value,
    alike,
    converted,
    emit,
    intrinsic,
    maximum,
    minimum,
    where,
)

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


def fma(a: Any, b: Any, c: Any) -> Value:
    """Return ``a * b + c``, in one instruction where the processor has it."""
    return intrinsic("fmuladd", a, b, c)


def sqrt(x: Value) -> Value:
    return intrinsic("sqrt", x)


def _polynomial(coefficients: Sequence[Any], x: Value) -> Value:
    """Sum the terms, lowest power first, in pairs: short chains end sooner than Horner's one."""
    terms = list(coefficients)
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms, x = [fma(x, b, a) for a, b in pairs] + terms[len(terms) // 2 * 2 :], x * x
    return terms[0]  # type: ignore[no-any-return]


def _bits_as(element: str, x: Value) -> Value:
    kind = x.type._replace(element=element)
    return emit(kind, f"bitcast {x} to {kind}")


def log_in_range(x: Value) -> Value:
    """Return `log` sooner, for finite x from 2.3e-308 on. Zero gives -709, and infinity NaN."""
    bits = _bits_as("i64", x := x.as_double())
    exponent = (bits - _BITS_OF_ROOT_HALF) >> _FRACTION_BITS
    mantissa = _bits_as("double", bits - (exponent << _FRACTION_BITS))
    s = (mantissa - 1) / (mantissa + 1)
    series = _polynomial(_LOG_SERIES, s * s) + (x - x)
    # Before AVX-512, only integers of 32 bits convert to doubles a vector at a time.
    return fma(converted(exponent, Type("i32", x.type.lanes)).as_double(), math.log(2), series * s)


def log1p_in_range(x: Value) -> Value:
    """Return `log1p` sooner, for finite x above -1."""
    rounded = (x := x.as_double()) + 1
    return where(rounded == 1, x, log_in_range(rounded) * (x / (rounded - 1)))


def exp_in_range(x: Value) -> Value:
    """Return `exp` sooner, for x between -708 and 709."""
    rounded = fma(x := x.as_double(), 1 / math.log(2), _ROUNDER)
    series = _polynomial(_EXP_SERIES, fma(rounded - _ROUNDER, -math.log(2), x))
    return _bits_as("double", _bits_as("i64", rounded) << _FRACTION_BITS) * series


def _with_limits(logarithm: Value, x: Value) -> Value:
    """Mend the logarithm of x where x is not positive, or is infinite."""
    limit = where(x == 0, -math.inf, where(x > 0, x, math.nan))
    return where((x > 0) & (x < math.inf), logarithm, limit)


def log(x: Value) -> Value:
    """Return the logarithm, in doubles."""
    subnormal = (x := x.as_double()) < sys.float_info.min
    scaled = log_in_range(where(subnormal, x * 2.0**_FRACTION_BITS, x))
    return _with_limits(scaled - where(subnormal, _FRACTION_BITS * math.log(2), 0.0), x)


def log1p(x: Value) -> Value:
    """Return ``log(1 + x)`` in doubles, to full precision also where x is tiny."""
    return _with_limits(log1p_in_range(x), x + 1)


def exp(x: Value) -> Value:
    """Return the exponential, in doubles. It errs no more than a change in x's last bits would."""
    root = exp_in_range(minimum(maximum(x.as_double() / 2, -700.0), 700.0))
    return root * root


def _pick(a: Value, b: Value, lanes: Iterable[int]) -> Value:
    """Return the chosen lanes of `a` followed by `b`."""
    chosen = [f"i32 {lane}" for lane in lanes]
    mask = f"<{len(chosen)} x i32> <{', '.join(chosen)}>"
    return emit(Type(a.type.element, len(chosen)), f"shufflevector {a}, {b}, {mask}")


def _folded(x: Value, lanes: int) -> Value:
    """Add the halves of `x` until it has at most so many lanes."""
    if x.type.lanes.bit_count() > 1 or lanes.bit_count() > 1:
        raise TypeError("The lanes to add up, and the vectors, must number a power of two.")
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
    sums, run = [_folded(x, len(vectors)) for x in alike(*vectors)], 1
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
    square = alike(*rows)
    if len(square) != square[0].type.lanes or len(square).bit_count() > 1:
        raise TypeError("A square has as many vectors as lanes, and these are a power of two.")
    for run in (1 << level for level in range(len(square).bit_length() - 1)):
        for i in (i for i in range(len(square)) if not i & run):
            square[i], square[i + run] = _interleaved(square[i], square[i + run], run)
    return square

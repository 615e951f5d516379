"""What a cell adds to a loss, a strip or a vector at a time."""

import math
from typing import Any

from pynmfr.kernels.compile import inline
from pynmfr.kernels.simd import fma, if_less, split_exponent
from pynmfr.kernels.sweep import SQUARES

_LOG_2 = math.log(2)
# log(m) = 2 atanh(s) with s = (m - 1) / (m + 1). As |s| < 0.172, ten terms reach rounding.
_SERIES = tuple(2 / power for power in range(19, 0, -2))


@inline
def _log(x: Any) -> Any:
    mantissa, exponent = split_exponent(x)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    square = s * s
    series = x - x  # zero, or NaN for an infinite x, which the bits alone would not show
    for coefficient in _SERIES:
        series = fma(series, square, coefficient)
    return fma(exponent, _LOG_2, series * s)


@inline
def loss_term(v: Any, fitted: Any, kind: int) -> Any:
    """Return the squared difference, or the divergence (NaN where that is infinite)."""
    difference = fitted - v
    if kind == SQUARES:
        return difference * difference
    return fma(v, _log(if_less(0.0, v, v / fitted, 1.0)), difference)


@inline
def zero_term(fitted: Any, kind: int) -> Any:
    """Return `loss_term` for a cell that is zero."""
    return fitted * fitted if kind == SQUARES else fitted

"""Sums and quotients with the 64 bits of precision that R's have on x86.

NumPy's `longdouble` has 53 bits on Windows and Apple Silicon, and 113 on Linux for ARM. So here a
number is a pair of doubles, high and low, whose sum is rounded to 64 bits after each operation. The
pairs are formed as by Dekker (1971), Numerische Mathematik 18, 224-242.
"""

from typing import Any

import numpy as np

from pynmfr.common.memory import row_blocks
from pynmfr.common.types import Floats
from pynmfr.kernels.jit import Array, Value, Variable, kernel, loop, where


def _exact_sum(a: Value, b: Value) -> tuple[Value, Value]:
    high = a + b
    from_b = high - a
    return high, (a - (high - from_b)) + (b - from_b)


def _halves(x: Value) -> tuple[Value, Value]:
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


def _rounded(high: Value, low: Value, rest: Any = 0.0) -> tuple[Value, Value]:
    """Round to the nearest, or to even on a tie. The tiny `rest` can only decide a tie."""
    high, low = _exact_sum(high, low)
    spread = high * (2.0**52 + 1)
    power = abs(spread - spread * (1 - 2.0**-53))  # the largest of two that is at most `high`
    power = where((abs(high) == power) & (where(high < 0, -low, low) < 0), power / 2, power)
    rounder = power * (1.5 * 2.0**-11)  # whose last bit is the 64th of the number
    nearest = (low + rounder) - rounder
    cut = low - nearest
    return high, where((abs(cut) == power * 2.0**-64) & (cut * rest > 0), low + cut, nearest)


@kernel
def _accumulate(values: Array, totals: Array, before: Array | None) -> None:
    for i in loop(values.shape[0]):
        high, low = Variable(totals[0, i, 0]), Variable(totals[1, i, 0])
        for j in loop(values.shape[1]):
            if before:
                before[0, i, j], before[1, i, j] = high, low
            total, error = _exact_sum(high.get(), values[i, j])
            new_high, new_low = _rounded(total, *_exact_sum(error, low.get()))
            high.set(new_high)
            low.set(new_low)
        totals[0, i, 0], totals[1, i, 0] = high, low


@kernel
def _divide(above: Array, below: Array, out: Array) -> None:
    for i in loop(out.shape[0]):
        for j in loop(out.shape[1]):
            divisor = below[0, i, j]
            first = above[0, i, j] / divisor
            product, (a, b), (c, d) = first * divisor, _halves(first), _halves(divisor)
            error = (a * c - product) + a * d + b * c + b * d
            rest = (above[0, i, j] - product) - error + above[1, i, j] - first * below[1, i, j]
            high, low = _rounded(first, rest / divisor)
            out[i, j] = where(high + low == high + low, high + low, first)  # else it is infinite


def extended(values: Any) -> Floats:
    """Return doubles as pairs, along a new first axis."""
    return np.array([values, np.zeros(np.shape(values))], float)


def row_sums(values: Floats) -> Floats:
    """Add up each row from left to right, and return a column of pairs."""
    _accumulate(np.asarray(values, float), totals := np.zeros((2, len(values), 1)), None).run()
    return totals


def remainders(values: Floats) -> Floats:
    """Return what is left of each row's sum before each of its values is taken from it."""
    _accumulate(-values, row_sums(values), before := np.empty((2, *values.shape))).run()
    return before


def quotients(above: Floats, below: Floats) -> Floats:
    """Divide two matrices of pairs that have one shape, and round the result to doubles."""
    _divide(above, below, out := np.empty(above.shape[1:])).run()
    return out


def row_means(values: Floats) -> Floats:
    """Return R's ``rowMeans`` without NaN. Their last bits decide the order of a heatmap's tree."""
    means = np.empty(len(values))
    for block in row_blocks(*values.shape):
        rows = values[block]
        missing = np.isnan(rows)
        counts = np.maximum(rows.shape[1] - missing.sum(axis=1, keepdims=True), 1)
        means[block] = quotients(row_sums(np.where(missing, 0, rows)), extended(counts))[:, 0]
    return means

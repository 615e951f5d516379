"""The layout of a factor during a fit, and the steps that need nothing but a factor."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pynmfr.common.types import Flags, Floats, Integers
from pynmfr.kernels.blocks import PADDING, padded
from pynmfr.kernels.jit import (
    LANES,
    REGISTERS,
    Array,
    Block,
    Call,
    Value,
    Variable,
    address_of,
    block_kernel,
    fma,
    kernel,
    loop,
    maximum,
    minimum,
    spread,
    sqrt,
    transposed,
    when,
    where,
)
from pynmfr.kernels.jit.flow import CACHE_LINE
from pynmfr.kernels.program import Stage, Steps

# Added to a divisor that may be zero. It is far below any value that a fit needs to tell
# from zero, and the largest cell allowed, divided by it, is still finite.
TINY = 1e-200
# Loadings below this share of the largest are what a floor, or rounding, leaves of zero.
NEGLIGIBLE = 1e-12
# In single precision: what stands in for `TINY`, and the values that are taken for zero because
# the product of two of them would underflow, which is very slow on some processors.
_TINY_SINGLE, _SMALLEST_SINGLE = 1e-26, 1e-19
# The items that a rule takes at once: enough independent work to hide the latency of arithmetic.
STRIP = LANES * REGISTERS // 8


def tiny(dtype: Any) -> float:
    return TINY if dtype == np.float64 else _TINY_SINGLE


def rounded(x: Value, dtype: Any) -> Value:
    """Prepare loadings to be stored in this precision."""
    return x if dtype == np.float64 else where(abs(x) < _SMALLEST_SINGLE, 0.0, x)


def aligned_zeros(*shape: int, dtype: Any = np.float64) -> Any:
    """Return an array that starts on a cache line, so that no vector straddles two."""
    buffer = np.zeros(math.prod(shape) + CACHE_LINE, dtype)
    return np.ndarray(shape, dtype, buffer, offset=-address_of(buffer) % CACHE_LINE)


class Factor:
    """H, or W transposed: the two are laid out alike, so one step serves both.

    Attributes
    ----------
    values : ndarray
        Components by items, which are padded with zeros.
    length : int
        The items without the padding.
    long : bool
        Whether the items lie along the side of V that is cut into blocks.
    cuts : ndarray
        The items at which its own blocks start, and the end of the last.
    free : ndarray
        Marks the components that a step may change.
    unit : ndarray
        The size of each component, against which floors are measured.
    empty : ndarray
        The positions of the items that are held at zero.
    ready : ndarray
        On the short side, a flag: the last sweep has formed the products for the next step.
    """

    def __init__(self, rank: int, length: int, long: bool, cuts: Integers | None = None) -> None:
        # With an odd multiple of the padding, the rows fall in different sets of the cache.
        self.values: Floats = aligned_zeros(rank, padded(length) | PADDING)
        self.rank, self.length, self.long = rank, length, long
        self.cuts = np.array([0, padded(length)]) if cuts is None else cuts
        self.free: Flags = np.ones(rank, bool)
        self.unit: Floats = np.ones(rank)
        self.empty: Integers = np.zeros(0, np.int64)
        self.ready: Integers = np.zeros(1, np.int64)
        self.buffers: dict[Any, Floats] = {}

    @property
    def items(self) -> Floats:
        """The values without their padding."""
        return self.values[:, : self.length]

    def buffer(self, name: Any, *shape: int, dtype: Any = np.float64) -> Floats:
        """Return the working array of this name, by default laid out like the values."""
        if name not in self.buffers:
            self.buffers[name] = aligned_zeros(*shape or self.values.shape, dtype=dtype)
        return self.buffers[name]

    def padded(self, numbers: Floats) -> Floats:
        """Lay out one number for each item like a component."""
        return np.pad(numbers, (0, self.values.shape[1] - self.length))

    def product(self, number: int = 0) -> Floats:
        """Return where a step finds its product with V, or that of its second term."""
        return self.buffer(("product", number))

    def products(self, terms: int) -> tuple[Floats, ...]:
        return tuple(map(self.product, range(terms)))

    def stand_in(self, name: str) -> "Factor":
        """Return a factor that has values of its own, and shares all else with this one."""
        other = copy.copy(self)
        other.values = self.buffer(name)
        return other

    def recut(self, first: int, last: int) -> "Factor":
        """Return this factor as one block, with working arrays of its own."""
        other = copy.copy(self)
        other.cuts, other.buffers = np.array([first, last]), {}
        return other

    def each_block(self, *calls: Call) -> Stage:
        return Stage(calls, self.cuts)


def strip(X: Array, k: Any, i: Any) -> Value:
    """Read component `k` of a strip of items."""
    return X.vector(k, i, lanes=STRIP)


def strip_of(number: Any) -> Value:
    return spread(number, STRIP)


def entry(row: Array, k: Any) -> Value:
    """Read a row of a matrix that all items share, or of one for each item of a strip."""
    return strip(row, k, 0) if len(row.shape) > 1 else row[k]


def combinations(X: Array, i: Any, M: Array, rows: Sequence[Any]) -> list[Value]:
    """Return ``M[j] @ X`` at the strip `i`, for each of the `rows` j."""
    sums, weights = [Variable(strip_of(0)) for _ in rows], [M[j] for j in rows]
    for k in loop(X.shape[0]):
        x = strip(X, k, i)
        for total, row in zip(sums, weights, strict=True):
            total.set(fma(x, entry(row, k), total))
    return [total.get() for total in sums]


def group_from(k: Value, rank: Value, size: int = 4) -> list[Value]:
    """Return so many components from `k` on. The last is repeated where there are too few."""
    return [k, *(minimum(k + offset, rank - 1) for offset in range(1, size))]


@kernel
def _transpose(X: Array, out: Array) -> None:
    """The last squares overlap those before them, so that no edge is left over."""
    for top in loop(0, X.shape[0], LANES):
        for left in loop(0, X.shape[1], LANES):
            i, j = minimum(top, X.shape[0] - LANES), minimum(left, X.shape[1] - LANES)
            for c, column in enumerate(transposed([X.vector(i + u, j) for u in range(LANES)])):
                out[j + c, i] = column


def copy_transposed(X: Floats, out: Floats) -> None:
    """Do ``out[:] = X.T`` for an `out` with contiguous rows, several times sooner than NumPy."""
    if X.size > 4096 and min(X.shape) >= LANES and X.strides[1] == 8 and X.flags.aligned:
        _transpose(X, out).run()
    else:
        out[:] = X.T


@kernel
def _clear_unused(X: Array, length: Value, free: Array, empty: Array) -> None:
    for k in loop(X.shape[0]):
        for i in loop(length, padded(length)):
            X[k, i] = 0
        with when(free[k]):
            for place in loop(empty.shape[0]):
                X[k, empty[place]] = 0


def clear_unused(X: Factor) -> Call:
    """Put the padding and the empty items back to zero."""
    return _clear_unused(X.values, X.length, X.free, X.empty)


@block_kernel
def _raise_to(block: Block, X: Array, free: Array, floors: Array) -> None:
    for k in loop(X.shape[0]):
        with when(free[k]):
            floor = strip_of(floors[k])
            for i in loop(block.first, block.last, STRIP):
                X[k, i] = maximum(strip(X, k, i), floor)


def raise_to(X: Factor, floors: Floats) -> Steps:
    """Raise each free component to at least its floor."""
    return X.each_block(_raise_to(X.values, X.free, floors)), clear_unused(X)


@block_kernel
def _weigh(block: Block, X: Array, weights: Array, out: Array) -> None:
    for k in loop(X.shape[0]):
        for i in loop(block.first, block.last, STRIP):
            out[k, i] = strip(X, k, i) * weights.vector(i, lanes=STRIP)


def weighted(X: Factor, weights: Floats) -> tuple[Stage, Factor]:
    """Return the step that multiplies each item of X by its weight, and the factor it fills."""
    out = X.stand_in("weighted")
    return X.each_block(_weigh(X.values, X.padded(weights), out.values)), out


@block_kernel
def _rescale(block: Block, X: Array, sizes: Array, chosen: Array, how: Any, size: Value) -> None:
    for k in loop(X.shape[0]):
        with when(chosen[k] & (sizes[k] > 0)):
            multiplier = how(sizes[k] / size)
            for i in loop(block.first, block.last, STRIP):
                X[k, i] = strip(X, k, i) * multiplier


def rescale(
    X: Factor, sizes: Floats, chosen: Flags, how: Any, size: float = 1.0, product: bool = False
) -> Stage:
    """Multiply the chosen components of X, or of its `product`, by ``how(sizes / size)``.

    Those whose size is zero are left alone.
    """
    return X.each_block(_rescale(X.product() if product else X.values, sizes, chosen, how, size))


# The ways to `rescale`: bring sums, or sums of squares, to `size`, or make up for that elsewhere.
def divide(excess: Value) -> Value:
    return 1 / excess


def multiply(excess: Value) -> Value:
    return excess


def divide_by_root(excess: Value) -> Value:
    return 1 / sqrt(excess)


def multiply_by_root(excess: Value) -> Value:
    return sqrt(excess)

"""The layout of a factor during a fit, and the small sums over it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pynmfr.kernels.blocks import Cutting, cuts
from pynmfr.kernels.compile import inner, kernel, portable
from pynmfr.kernels.crew import Board, each_block
from pynmfr.kernels.simd import (
    CACHE_LINE,
    LANES,
    STRIP,
    WIDEST_STRIP,
    add_lane_sums,
    columns_from,
    fma,
    lane_sum,
    store,
    strip,
    strip_of,
    vector,
    vector_of,
)

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

# Added to a divisor that may be zero. It is far below any value that a fit needs to tell
# from zero, and the largest cell allowed, divided by it, is still finite.
TINY = 1e-200
# Loadings below this share of the largest are what a floor, or rounding, leaves of zero.
NEGLIGIBLE = 1e-12
_ITEMS_IN_CACHE = 512


class Factor(NamedTuple):
    """H, or W transposed: the two are laid out alike, so one step serves both."""

    values: Floats  # components by items; the items are padded with zeros to whole strips
    length: int  # the items without the padding
    long: bool  # whether the items lie along the side of V that is cut into panels
    free: Flags  # the components that a step may change
    unit: Floats  # the size of each component, against which floors are measured
    empty: Integers  # the items held at zero
    product: Floats  # on the short side: the product with V that the next step needs
    ready: Flags  # whether `product` is already up to date (one element)
    cuts: Integers  # the items at which its blocks start, and the end of the last
    shares: Floats  # on the short side: room for a product from each of the long side's blocks
    board: Board  # of the threads that share the blocks


@portable
def aligned(rows: int, columns: int, dtype: Any = np.float64) -> Any:
    """Return an array that starts on a cache line, so that no vector straddles two."""
    buffer = np.empty(rows * columns + CACHE_LINE, dtype)
    first = -np.int64(buffer.ctypes.data) % CACHE_LINE // buffer.itemsize
    return buffer[first : first + rows * columns].reshape(rows, columns)


@inner
def clear(array: Any) -> None:
    """Fill a contiguous array with zeros, far sooner than numba's own `fill`."""
    flat = array.flat
    for i in range(array.size):
        flat[i] = 0


@portable
def aligned_zeros(rows: int, columns: int, dtype: Any = np.float64) -> Any:
    zeros = aligned(rows, columns, dtype)
    clear(zeros)
    return zeros


@kernel
def blank_like(values: Floats) -> Floats:
    return aligned_zeros(len(values), values.shape[1])  # type: ignore[no-any-return]


@portable
def _blank(rank: int, length: int, edges: Integers, others: int, board: Board) -> Factor:
    # With an odd number of strips, the rows fall in different sets of the cache.
    width = (-(-length // WIDEST_STRIP) | 1) * WIDEST_STRIP
    values, product = aligned_zeros(rank, width), aligned_zeros(rank * (others > 0), width)
    shares = aligned(others * rank, width).reshape(others, rank, width)
    free, unit = np.ones(rank, np.bool_), np.ones(rank)
    empty, ready = edges[:0], np.zeros(1, np.bool_)
    return Factor(
        values, length, not others, free, unit, empty, product, ready, edges, shares, board
    )


@kernel
def blank_factors(
    rank: int, long: int, short: int, cutting: Cutting, board: Board
) -> tuple[Factor, Factor]:
    """Return zeros for the long and the short side of V."""
    A = _blank(rank, long, cuts(long, rank, cutting), 0, board)
    edges = cuts(short, rank, Cutting(0, cutting.pointers[:0], len(A.cuts)))
    return A, _blank(rank, short, edges, len(A.cuts) - 1, board)


def scratch(X: Factor) -> Factor:
    """Return a stand-in for X with values of its own, and the same product."""
    return X._replace(values=blank_like(X.values))


@inner
def _sums_of(left: Floats, right: Floats, out: Floats, block: int, first: int, last: int) -> None:
    for k in range(len(left)):
        total = strip_of(0.0)
        for i in range(first, last, STRIP):
            total = fma(
                strip(left, (k, i)), strip(right, (k, i)) if len(right) else strip_of(1.0), total
            )
        out[block, k] = lane_sum(total)


@kernel
def inner_products(X: Factor, other: Floats) -> Floats:
    """Return the product of each component of X with the same one of `other`, or with ones."""
    parts = np.empty((len(X.cuts) - 1, len(X.values)))
    each_block(X.board, X.cuts, _sums_of, (X.values, other, parts))
    for block in range(1, len(parts)):
        for k in range(len(X.values)):
            parts[0, k] += parts[block, k]
    return parts[0]  # type: ignore[no-any-return]


@kernel
def totals(X: Factor) -> Floats:
    """Sum each component over its items."""
    return inner_products(X, X.values[:0])


@inner
def _gram_of(left: Floats, right: Floats, out: Floats, block: int, first: int, last: int) -> None:
    """Write the upper triangle, two rows by four columns at a time."""
    rank = len(left)
    clear(out[block])
    for top in range(first, last, _ITEMS_IN_CACHE):
        for m in range(0, rank, 4):
            m0, m1, m2, m3 = columns_from(m, rank - 1)
            for k in range(0, min(m + 4, rank), 2):
                k0, k1, _, _ = columns_from(k, rank - 1)
                s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = vector_of(0.0)
                for i in range(top, min(top + _ITEMS_IN_CACHE, last), LANES):
                    s, t = vector(left, (k0, i)), vector(left, (k1, i))
                    b0, b1 = vector(right, (m0, i)), vector(right, (m1, i))
                    b2, b3 = vector(right, (m2, i)), vector(right, (m3, i))
                    s0, s1, s2, s3 = fma(s, b0, s0), fma(s, b1, s1), fma(s, b2, s2), fma(s, b3, s3)
                    t0, t1, t2, t3 = fma(t, b0, t0), fma(t, b1, t1), fma(t, b2, t2), fma(t, b3, t3)
                add_lane_sums(out, (block, k, m), (s0, s1, s2, s3))
                add_lane_sums(out, (block, k + 1, m), (t0, t1, t2, t3))


@kernel
def gram(X: Factor, other: Floats | None = None) -> Floats:
    """Return X times the transpose of itself, or of an `other` that keeps the result symmetric."""
    rank, right = len(X.values), X.values if other is None else other
    parts = np.empty((len(X.cuts) - 1, rank + 3, rank + 3))
    each_block(X.board, X.cuts, _gram_of, (X.values, right, parts))
    result = np.empty((rank, rank))
    for k in range(rank):
        for m in range(k, rank):
            total = 0.0
            for block in range(len(parts)):
                total += parts[block, k, m]
            result[k, m] = result[m, k] = total
    return result


@kernel
def clear_unused(X: Factor) -> None:
    """Put the padding and the empty items back to zero."""
    for k in range(X.values.shape[0]):
        for i in range(X.length, X.values.shape[1]):
            X.values[k, i] = 0.0
        if X.free[k]:
            for i in X.empty:
                X.values[k, i] = 0.0


@kernel
def raise_to(X: Factor, floor: float) -> None:
    """Raise the free components to at least `floor` of their unit."""
    for k in range(X.values.shape[0]):
        if X.free[k]:
            row, least = X.values[k], floor * X.unit[k]
            for i in range(X.length):
                row[i] = least if row[i] < least else row[i]
    clear_unused(X)


@inner
def _divide(
    values: Floats, divisors: Floats, chosen: Flags, block: int, first: int, last: int
) -> None:
    for k in range(len(values)):
        if chosen[k] and divisors[k] > 0:
            inverse = 1 / divisors[k]
            for i in range(first, last, STRIP):
                store(values, (k, i), strip(values, (k, i)) * inverse)


@kernel
def divide_components(X: Factor, divisors: Floats, chosen: Flags, product: bool = False) -> None:
    """Divide the chosen components of X, or of its `product`, by divisors that are not zero."""
    values = X.product if product else X.values
    each_block(X.board, X.cuts, _divide, (values, divisors, chosen))


@kernel
def strongest(values: Floats, length: int, free: Flags) -> Integers:
    """Find each item's first free component of the largest absolute value."""
    labels = np.zeros(length, np.int64)
    for i in range(length):
        largest = -1.0
        for k in range(len(free)):
            if free[k] and abs(values[k, i]) > largest:
                labels[i], largest = k, abs(values[k, i])
    return labels


@kernel
def by_first_appearance(labels: Integers, kinds: int) -> Integers:
    """Renumber labels below `kinds` from 1, so that equal partitions give equal arrays."""
    groups, numbers = np.zeros(len(labels), np.int64), np.zeros(kinds, np.int64)
    seen = 0
    for i in range(len(labels)):
        if numbers[labels[i]] == 0:
            seen += 1
            numbers[labels[i]] = seen
        groups[i] = numbers[labels[i]]
    return groups

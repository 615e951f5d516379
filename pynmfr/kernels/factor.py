"""The layout of a factor during a fit, and the small sums over it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pynmfr.kernels.compile import kernel, portable
from pynmfr.kernels.simd import (
    CACHE_LINE,
    STRIP,
    dot,
    fma,
    if_less,
    lane_sum,
    maximum,
    store,
    strip,
    strip_of,
    vector_of,
)

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

# Added to a divisor that may be zero. It is far below any value that a fit needs to tell
# from zero, and the largest cell allowed, divided by it, is still finite.
TINY = 1e-200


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


@portable
def aligned_zeros(rows: int, columns: int) -> Floats:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    buffer = np.zeros(rows * columns + CACHE_LINE // 8)
    first = -np.int64(buffer.ctypes.data) % CACHE_LINE // 8
    return buffer[first : first + rows * columns].reshape(rows, columns)


def padded(items: Floats, room: int = 0) -> Floats:
    """Copy a components by items array into the layout of `Factor.values`, with `room`."""
    rank, length = items.shape
    # With an odd number of strips, the rows fall in different sets of the cache.
    values = aligned_zeros(rank, (-(-(length + room) // STRIP) | 1) * STRIP)
    values[:, :length] = items
    return values


@kernel
def totals(values: Floats) -> Floats:
    """Sum each component over its items."""
    sums = np.empty(values.shape[0])
    for k in range(values.shape[0]):
        total = strip_of(0.0)
        for i in range(0, values.shape[1], STRIP):
            total += strip(values, (k, i))
        sums[k] = lane_sum(total)
    return sums


@kernel
def extremes(values: Floats) -> tuple[float, float, float, float]:
    """Return the least and greatest of 0 and whole strips, their squares' sum and non-zeros."""
    low = high = squares = count = strip_of(0.0)
    for i in range(0, len(values), STRIP):
        x = strip(values, (i,))
        low, high, squares = if_less(x, low, x, low), maximum(high, x), fma(x, x, squares)
        count += if_less(0.0, maximum(x, 0.0 - x), 1.0, 0.0)
    ends = np.empty((2, STRIP))
    store(ends, (0, 0), low)
    store(ends, (1, 0), high)
    lowest, highest, total = 0.0, 0.0, lane_sum(squares)
    for i in range(STRIP):
        lowest, highest = min(lowest, ends[0, i]), max(highest, ends[1, i])
    return lowest, highest if total == total else total, total, lane_sum(count)


@kernel
def gram(left: Floats, right: Floats) -> Floats:
    """Return ``left @ right.T``, which the caller knows to be symmetric."""
    rank, length = left.shape
    result = np.zeros((rank, rank))
    for first in range(0, length, 2048):
        for k in range(0, rank, 2):
            k1 = min(k + 1, rank - 1)
            for m in range(0, k + 1, 2):
                m1 = min(m + 1, rank - 1)
                s00 = s01 = s10 = s11 = vector_of(0.0)
                for i in range(first, min(first + 2048, length), STRIP):
                    a0, a1 = strip(left, (k, i)), strip(left, (k1, i))
                    b0, b1 = strip(right, (m, i)), strip(right, (m1, i))
                    s00, s01 = dot(a0, b0, s00), dot(a0, b1, s01)
                    s10, s11 = dot(a1, b0, s10), dot(a1, b1, s11)
                result[k, m] += lane_sum(s00)
                if m < k:
                    result[k, m1] += lane_sum(s01)
                if k1 > k:
                    result[k1, m] += lane_sum(s10)
                    result[k1, m1] += lane_sum(s11)
    for k in range(rank):
        for m in range(k):
            result[m, k] = result[k, m]
    return result


@kernel
def inner_products(left: Floats, right: Floats) -> Floats:
    """Return the product of each component of `left` with the same one of `right`."""
    sums = np.empty(left.shape[0])
    for k in range(left.shape[0]):
        total = strip_of(0.0)
        for i in range(0, left.shape[1], STRIP):
            total = fma(strip(left, (k, i)), strip(right, (k, i)), total)
        sums[k] = lane_sum(total)
    return sums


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


@kernel
def divide_components(values: Floats, divisors: Floats, chosen: Flags) -> None:
    """Divide the chosen components, each by its own divisor unless that is zero."""
    for k in range(values.shape[0]):
        if chosen[k] and divisors[k] > 0:
            row, inverse = values[k], 1 / divisors[k]
            for i in range(len(row)):
                row[i] *= inverse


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

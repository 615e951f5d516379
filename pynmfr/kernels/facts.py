"""What one look at every cell of a storage tells."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types

from pynmfr.kernels.compile import MATRIX, generic, inner, kernel, kernel_taking
from pynmfr.kernels.dense import Tiles
from pynmfr.kernels.factor import Floats, aligned_zeros
from pynmfr.kernels.simd import (
    LANES,
    STRIP,
    dot,
    if_less,
    lane_sum,
    maximum,
    store,
    strip,
    strip_of,
    vector,
)
from pynmfr.kernels.sparse import Rows


class Facts(NamedTuple):
    lowest: float  # at most 0
    highest: float  # at least 0
    squares: float  # their sum, which is NaN if any cell is
    nonzeros: int
    size: int  # the cells that a pass reads
    long_sums: Floats  # of each item, and perhaps of padding
    short_sums: Floats


@generic
def facts_of(V: Any, short: int) -> Facts:
    """Look at a storage in memory, whose short side has so many items."""
    raise NotImplementedError


@facts_of.register(Tiles)
@kernel
def _of_tiles(V: Tiles, short: int) -> Facts:
    zero, one, squares, count = strip_of(0.0), strip_of(1.0), 0.0, 0.0
    low = high = zero
    along, across = np.empty(len(V.cells) * STRIP), aligned_zeros(short, LANES)
    for tile in range(len(V.cells)):
        total, square, present = zero, zero, zero
        for j in range(short):
            x = strip(V.cells, (tile, j, 0)) * one  # in double precision
            low, high, total, square = (
                if_less(x, low, x, low),
                maximum(high, x),
                total + x,
                square + x * x,
            )
            present += if_less(0.0, maximum(x, 0.0 - x), one, zero)
            store(across, (j, 0), dot(x, one, vector(across, (j, 0))))
        store(along, (tile * STRIP,), total)
        squares, count = squares + lane_sum(square), count + lane_sum(present)
    ends, short_sums, lowest, highest = np.empty((2, STRIP)), np.empty(short), 0.0, 0.0
    store(ends, (0, 0), low)
    store(ends, (1, 0), high)
    for lane in range(STRIP):
        lowest, highest = min(lowest, ends[0, lane]), max(highest, ends[1, lane])
    for j in range(short):
        short_sums[j] = lane_sum(vector(across, (j, 0)))
    return Facts(lowest, highest, squares, int(count), V.cells.size, along, short_sums)


@facts_of.register(Rows)
@kernel
def _of_rows(V: Rows, short: int) -> Facts:
    lowest, highest, squares, count = 0.0, 0.0, 0.0, 0
    along, across = np.empty(len(V.pointers) - 1), np.zeros(short)
    for i in range(len(along)):
        total = square = 0.0
        for cell in range(V.pointers[i], V.pointers[i + 1]):
            x = V.values[np.uint64(cell)]
            lowest, highest, total, square = (
                min(lowest, x),
                max(highest, x),
                total + x,
                square + x * x,
            )
            across[V.indices[np.uint64(cell)]] += x
            count += x != 0
        along[i], squares = total, squares + square
    return Facts(lowest, highest, squares, count, len(V.values), along, across)


@inner
def all_usable(matrix: Floats, signed: bool) -> bool:
    """Tell whether every cell is finite and, unless `signed`, not negative."""
    least, faults = -np.finfo(np.float64).max if signed else 0.0, strip_of(0.0)
    whole = matrix.shape[1] // STRIP * STRIP if matrix.strides[1] == matrix.itemsize else 0
    for i in range(len(matrix)):
        for j in range(0, whole, STRIP):
            x = strip(matrix, (i, j))
            faults += if_less(x, least, 1.0, x - x)  # x - x is NaN unless x is finite
        for j in range(whole, matrix.shape[1]):
            if not least <= matrix[i, np.uint64(j)] < np.inf:
                return False
    return bool(lane_sum(faults) == 0)


@kernel_taking((MATRIX, types.boolean))
def is_usable(matrix: Floats, signed: bool) -> bool:
    return all_usable(matrix, signed)


def joined(parts: list[Facts], spans: Sequence[slice]) -> Facts:
    """Return the facts of storages that cover the long side by these spans."""
    lowest, highest, squares, nonzeros, size, along, across = zip(*parts, strict=True)
    long_sums = np.concatenate(
        [sums[: s.stop - s.start] for sums, s in zip(along, spans, strict=True)]
    )
    totals = sum(squares), sum(nonzeros), sum(size)
    return Facts(min(lowest), max(highest), *totals, long_sums, np.sum(across, axis=0))

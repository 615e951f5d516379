"""From a matrix of any layout to dense tiles: once for a fit, or on the way for a single step."""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from pynmfr.kernels.compile import MATRIX, inner, kernel, kernel_taking, portable
from pynmfr.kernels.dense import COLUMNS, Tiles, room_for, sweep_panels
from pynmfr.kernels.factor import Floats, aligned, clear
from pynmfr.kernels.simd import (
    STRIP,
    if_less,
    lane_sum,
    maximum,
    store,
    strip,
    strip_of,
    transpose,
)
from pynmfr.kernels.sweep import Pass, sweep_block

_CELLS_AT_ONCE = 2**14  # of a matrix that is not packed beforehand


@portable
def room_for_tiles(long: int, short: int, dtype: Any = np.float64) -> Any:
    """Return room for a `long` by `short` matrix, for `pack` to fill."""
    tiles, columns = -(-long // STRIP), -(-short // COLUMNS) * COLUMNS
    return aligned(tiles, columns * STRIP, dtype).reshape(tiles, columns, STRIP)


@inner
def _fill_tile(matrix: Floats, top: int, tile: Any) -> None:
    """Copy a strip of rows to `tile`, with zeros beyond the matrix."""
    rows, columns = min(len(matrix) - top, STRIP), matrix.shape[1]
    if rows < STRIP:
        clear(tile)
    if rows == STRIP and matrix.strides[0] == matrix.itemsize:
        for j in range(columns):
            store(tile, (j, 0), strip(matrix, (top, j)))
    else:
        transpose(matrix, top, 0, rows, columns, tile, 0)
    clear(tile[columns:])


@kernel_taking(
    *((MATRIX, types.Array(kind, 3, "C"), types.intp) for kind in (types.float64, types.float32))
)
def _pack(matrix: Floats, cells: Any, first: int) -> None:
    for top in range(0, len(matrix), STRIP):
        _fill_tile(matrix, top, cells[(first + top) // STRIP])


def pack(rows: Any, cells: Any, first: int = 0) -> None:
    """Write whole rows of any numeric type to the tiles, from `first`, a multiple of STRIP."""
    _pack()(rows.astype(np.float64, copy=not rows.flags.aligned), cells, first)


@kernel
def unpack(cells: Floats, matrix: Floats) -> None:
    """Undo `pack`, into a contiguous matrix."""
    for top in range(0, len(matrix), STRIP):
        rows = min(len(matrix) - top, STRIP)
        transpose(cells[top // STRIP], 0, 0, matrix.shape[1], rows, matrix[top:], 0)


def tiled(matrix: Any, dtype: Any = np.float64) -> Any:
    """Return the tiles of a matrix, whose rows are the items."""
    pack(matrix, cells := room_for_tiles(len(matrix), matrix.shape[1], dtype))
    return cells


def for_this_host(V: Any) -> Any:
    """Return a storage as it is, unless it is tiles for vectors of another width."""
    if not isinstance(V, Tiles) or V.cells.shape[2] == STRIP:
        return V
    matrix = V.cells.transpose(0, 2, 1).reshape(-1, V.cells.shape[1])
    return Tiles(tiled(matrix, V.cells.dtype), V.start)


class Unpacked(NamedTuple):
    """A matrix that one thread reads once, so that packing all of it first would not pay."""

    matrix: Floats  # with its long side first
    extent: Floats  # receives sums of lows and of highs, which bound the cells' range loosely


@inner
def _measure(tile: Floats, extent: Floats) -> None:
    low = high = strip_of(0.0)
    for j in range(len(tile)):
        x = strip(tile, (j, 0))
        low, high = if_less(x, low, x, low), maximum(high, x)
    extent[0], extent[1] = min(extent[0], lane_sum(low)), max(extent[1], lane_sum(high))


@sweep_block.register(Unpacked)
@kernel
def _sweep(V: Unpacked, job: Pass, shares: Floats, block: int, first: int, last: int) -> None:
    (long, short), out = V.matrix.shape, shares[block]
    cells = room_for_tiles(min(max(_CELLS_AT_ONCE // short, 2 * STRIP), long), short)
    room, height = room_for(job, cells, out), len(cells) * STRIP
    for top in range(first, min(last, long), height):
        count = -(-min(height, min(last, long) - top) // STRIP)
        for tile in range(count):
            _fill_tile(V.matrix, top + tile * STRIP, cells[tile])
            _measure(cells[tile], V.extent)
        sweep_panels(Tiles(cells, top), job, room, top, top + count * STRIP, out)

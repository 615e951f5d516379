"""From a user's matrix to the kernels' storages, with no other copy on the way."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pynmfr.common.memory import require_memory
from pynmfr.data.table import Table
from pynmfr.kernels.blocks import padded
from pynmfr.kernels.dense import Tiles
from pynmfr.kernels.dense_product import COLUMNS
from pynmfr.kernels.sparse import Rows
from pynmfr.kernels.sweep import Statistics

# Input is converted this many cells at a time.
CELLS_AT_ONCE = 2**18
# Each cut of a data frame may cost pandas time for every column, so a frame is read in larger
# parts: so many rows, or whole columns with so many cells.
_ROWS_OF_A_FRAME, _CELLS_OF_A_FRAME = 2**15, 2**23


class Packed(NamedTuple):
    storage: Any
    statistics: Statistics
    missing_cells: Any  # a SciPy matrix with ones where a NaN was replaced by zero, or None
    wide: bool  # whether the long side is that of the samples


def pieces(table: Table, wide: bool = False) -> Iterator[tuple[int, Any]]:
    """Yield the rows of a dense table, or its columns, in pieces, and where each starts."""
    count = padded(CELLS_AT_ONCE // table.shape[not wide] + 1)
    read = count
    if isinstance(table.cells, pd.DataFrame):
        read = padded(_CELLS_OF_A_FRAME // table.shape[0] + 1 if wide else _ROWS_OF_A_FRAME, count)
    for start in range(0, table.shape[wide], read):
        span = slice(start, start + read)
        block = table.block(columns=span).T if wide else table.block(rows=span)
        for first in range(0, len(block), count):
            yield start + first, block[first : first + count]


def _pattern(found: list[tuple[Any, Any]], table: Table, wide: bool) -> Any:
    """Make a sparse matrix of ones from positions along the long and the short side."""
    if not any(len(items) for items, _ in found):
        return None
    from scipy.sparse import csr_array  # slow to import, and dense data never need it

    places = tuple(map(np.concatenate, zip(*found, strict=True)))
    return csr_array((np.ones(len(places[0]), bool), places[::-1] if wide else places), table.shape)


def _dense(table: Table, wide: bool, na_rm: bool, dtype: Any, measure: bool) -> Packed:
    tiles, parts, found = Tiles.blank(table.shape[wide], table.shape[not wide], dtype), [], []
    cells = table.cells
    needs_no_copy = type(cells) is np.ndarray and cells.dtype == np.float64 and cells.flags.forc
    whole = needs_no_copy and cells.flags.aligned and not na_rm
    for first, block in [(0, cells.T if wide else cells)] if whole else pieces(table, wide):
        if na_rm:
            items, others = np.nonzero(missing := np.isnan(block))
            found.append(((items + first).astype(np.int32), others.astype(np.int32)))
            block = np.where(missing, 0, block)
        parts.append(tiles.fill(block, first, measure))
    return Packed(tiles, Statistics.joined(parts), _pattern(found, table, wide), wide)


def _sparse(table: Table, wide: bool, na_rm: bool, dtype: Any) -> Packed:
    rows = Rows.of(table.cells.T if wide else table.cells)._replace(dtype=dtype)
    missing = np.flatnonzero(np.isnan(rows.values)) if na_rm else rows.pointers[:0]
    rows.values[missing] = 0
    found = np.searchsorted(rows.pointers, missing, "right") - 1, rows.indices[missing]
    return Packed(rows, rows.statistics(), _pattern([found], table, wide), wide)


def pack(
    table: Table, wide: bool, na_rm: bool = False, dtype: Any = np.float64, measure: bool = True
) -> Packed:
    """Make a storage whose items are the rows, or the columns if `wide`.

    Without `measure`, its statistics need not be filled in.
    """
    long, short = table.shape[wide], table.shape[not wide]
    if table.is_sparse:  # a cell takes a double and an index; an item, pointers and padding
        size = 12 * table.cells.nnz + 48 * long
    else:
        size = long * padded(short, COLUMNS) * np.dtype(dtype).itemsize
    require_memory(
        size,
        f"The working copy of {table.name}",
        "Leave it on disk, with read_matrix(path, backed=True), or fit fewer features.",
    )
    if table.is_sparse:
        return _sparse(table, wide, na_rm, dtype)
    return _dense(table, wide, na_rm, dtype, measure)

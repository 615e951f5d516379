"""From a user's matrix to the kernels' storages, with no other copy on the way."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels import sparse, tiling
from pynmfr.kernels.blocks import UNCUT, Cutting
from pynmfr.kernels.crew import MOST_BLOCKS
from pynmfr.kernels.dense import COLUMNS, Tiles
from pynmfr.kernels.facts import Facts, facts_of
from pynmfr.kernels.simd import STRIP
from pynmfr.memory import require_memory
from pynmfr.models.table import Table

# Input is converted this many cells at a time.
_CELLS_AT_ONCE = 2**18
# Each sparse block transposes the short factor, which this many cells an item outweigh. The first
# cut is worth making sooner.
_CELLS_AN_ITEM, _CELLS_AN_ITEM_TO_HALVE = 200, 16


class Packed(NamedTuple):
    storage: Any
    facts: Facts
    holes: Any  # a SciPy matrix with ones where a NaN was replaced by zero, or None
    wide: bool  # whether the long side is that of the samples


def pieces(table: Table, wide: bool = False) -> Iterator[tuple[int, Any]]:
    """Yield the rows of a dense table, or its columns, in whole strips, and where each starts."""
    count = -(-_CELLS_AT_ONCE // table.shape[not wide] // STRIP) * STRIP
    for first in range(0, table.shape[wide], count):
        span = slice(first, first + count)
        yield first, table.block(columns=span).T if wide else table.block(rows=span)


def _pattern(found: list[tuple[Any, Any]], shape: tuple[int, int]) -> Any:
    if not any(len(rows) for rows, _ in found):
        return None
    from scipy.sparse import csr_array  # slow to import, and dense data never need it

    rows, columns = map(np.concatenate, zip(*found, strict=True))
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape)


def _dense(table: Table, wide: bool, na_rm: bool, dtype: Any) -> tuple[Tiles, Any]:
    tiles, missing = tiling.room_for_tiles(table.shape[wide], table.shape[not wide], dtype), []
    for first, block in pieces(table, wide):
        if na_rm:
            items, others = np.nonzero(absent := np.isnan(block))
            found = (items + first).astype(np.int32), others.astype(np.int32)
            missing.append(found[::-1] if wide else found)
            block = np.where(absent, 0, block)
        tiling.pack(block, tiles, first)
    return Tiles(tiles, 0), _pattern(missing, table.shape)


def _sparse(table: Table, wide: bool, na_rm: bool) -> tuple[sparse.Rows, Any]:
    rows = sparse.pack(table.cells.T if wide else table.cells)
    absent = np.flatnonzero(np.isnan(rows.values)) if na_rm else rows.pointers[:0]
    rows.values[absent] = 0
    items = np.searchsorted(rows.pointers, absent, "right") - 1, rows.indices[absent]
    return rows, _pattern([items[::-1] if wide else items], table.shape)


def pack(table: Table, wide: bool, na_rm: bool = False, dtype: Any = np.float64) -> tuple[Any, Any]:
    """Return a storage whose items are the rows, or the columns if `wide`, and the holes."""
    return _sparse(table, wide, na_rm) if table.is_sparse else _dense(table, wide, na_rm, dtype)


def _packed_size(table: Table, wide: bool, dtype: Any) -> int:
    """Count the bytes of a storage, with the zeros that pad its items."""
    long, short = table.shape[wide], table.shape[not wide]
    if table.is_sparse:  # a double and an index for each cell, and about two of padding an item
        return int(12 * table.cells.nnz + 48 * long)
    return long * -(-short // COLUMNS) * COLUMNS * int(np.dtype(dtype).itemsize)


def hold(table: Table, na_rm: bool, dtype: Any) -> Packed:
    """Pack a table in memory, with its long side first."""
    wide = table.shape[1] > table.shape[0]
    require_memory(
        _packed_size(table, wide, dtype),
        f"The working copy of {table.name}",
        "Leave it on disk, with read_matrix(path, backed=True), or fit fewer features.",
    )
    storage, holes = pack(table, wide, na_rm, dtype)
    return Packed(storage, facts_of(storage, table.shape[not wide]), holes, wide)


def cutting_of(storage: Any, cells: int, short: int) -> Cutting:
    """Say how kernels may share out the long side of a storage. One outside memory has slabs."""
    if isinstance(storage, sparse.Rows):
        each = cells // short
        most = max(each // _CELLS_AN_ITEM, min(each // _CELLS_AN_ITEM_TO_HALVE, 2))
        return Cutting(cells, storage.pointers, most)
    return Cutting(cells, UNCUT.pointers, MOST_BLOCKS) if isinstance(storage, Tiles) else UNCUT

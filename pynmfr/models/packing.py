"""From a user's matrix to the kernels' storages, with no other copy on the way."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels import dense, sparse
from pynmfr.kernels.blocks import cuts
from pynmfr.kernels.factor import extremes
from pynmfr.kernels.simd import STRIP
from pynmfr.kernels.sweep import PANEL
from pynmfr.models.table import Table

# Input is converted this many cells at a time.
_CELLS_AT_ONCE = 2**18
# Below this many cells a block, handing it to a thread costs more than it saves.
_LEAST_CELLS = 400_000
# Each sparse block transposes the short factor, which this many cells an item outweigh.
_LEAST_CELLS_AN_ITEM = 200


class Facts(NamedTuple):
    """What one look at every cell tells."""

    lowest: float  # at most 0
    highest: float  # at least 0; NaN if any cell is
    squares: float
    nonzeros: int
    size: int  # the cells that a pass reads

    @classmethod
    def total(cls, parts: Sequence["Facts"]) -> "Facts":
        lowest, highest, *sums = zip(*parts, strict=True)
        return cls(min(lowest), float(np.max(highest)), *map(sum, sums))


class Packed(NamedTuple):
    parts: list[Any]  # storages that cover the long side in order
    facts: Facts
    holes: Any  # a SciPy matrix with ones where a NaN was replaced by zero, or None
    wide: bool  # whether the long side is that of the samples


def facts_of(storage: Any) -> Facts:
    """Look at all the cells of dense tiles or of sparse rows."""
    values = storage.cells if isinstance(storage, dense.Tiles) else storage.values
    lowest, highest, squares, nonzeros = extremes(values.reshape(-1))
    return Facts(lowest, highest, squares, int(nonzeros), values.size)


def pieces(table: Table) -> Iterator[tuple[int, int, Any]]:
    """Yield a dense table in blocks that start on whole strips, each with its top and left."""
    n, p = table.shape
    by_rows = isinstance(table.cells, np.ndarray) and table.cells.flags.c_contiguous
    along = min(p if by_rows else n, _CELLS_AT_ONCE // STRIP)
    across = _CELLS_AT_ONCE // along // STRIP * STRIP
    height, width = (across, along) if by_rows else (along, across)
    for left in range(0, p, width):
        for top in range(0, n, height):
            yield top, left, table.block(slice(top, top + height), slice(left, left + width))


def _pattern(found: list[tuple[Any, Any]], shape: tuple[int, int]) -> Any:
    if not any(len(rows) for rows, _ in found):
        return None
    from scipy.sparse import csr_array  # slow to import, and dense data never need it

    rows, columns = map(np.concatenate, zip(*found, strict=True))
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape)


def _tiles(table: Table, wide: bool, na_rm: bool) -> tuple[dense.Tiles, Any]:
    tiles, missing = dense.blank_tiles(*table.shape[:: -1 if wide else 1]), []
    for top, left, block in pieces(table):
        if na_rm:
            rows, columns = np.nonzero(absent := np.isnan(block))
            missing.append(((rows + top).astype(np.int32), (columns + left).astype(np.int32)))
            block = np.where(absent, 0, block)
        if wide:
            dense.pack(block.T, tiles, left, top)
        else:
            dense.pack(block, tiles, top, left)
    return dense.Tiles(tiles, 0), _pattern(missing, table.shape)


def pack_slab(table: Table, axis: int) -> Any:
    """Return one storage whose items are the rows (axis 0) or the columns of the table."""
    if table.is_sparse:
        return sparse.pack(table.cells.T if axis else table.cells)
    return _tiles(table, axis == 1, False)[0]


def pack_dense(table: Table, na_rm: bool) -> Packed:
    """Tile the table with its long side first."""
    long, short, wide = max(table.shape), min(table.shape), table.shape[1] > table.shape[0]
    whole, holes = _tiles(table, wide, na_rm)
    before = np.append(np.arange(0, long, PANEL), long) * short
    parts = [
        dense.Tiles(whole.cells[first // STRIP : last // STRIP], first)
        for first, last in pairwise(cuts(before, _LEAST_CELLS))
    ]
    return Packed(parts, facts_of(whole), holes, wide)


def pack_sparse(matrix: Any, na_rm: bool, long: bool = True) -> Packed:
    """List the cells of a CSR or CSC matrix by the items of its long side, or of its short one."""
    transposed = (matrix.shape[1] > matrix.shape[0]) == long
    matrix = matrix.T if transposed else matrix
    rows, holes = sparse.pack(matrix), None
    if na_rm and len(absent := np.flatnonzero(np.isnan(rows.values))):
        rows.values[absent] = 0
        items = np.searchsorted(rows.pointers, absent, "right") - 1, rows.indices[absent]
        holes = _pattern([items], matrix.shape)
        holes = holes.T if transposed else holes
    before = np.append(rows.pointers[:-1:PANEL], rows.pointers[-1])
    least = max(_LEAST_CELLS, _LEAST_CELLS_AN_ITEM * matrix.shape[1] if long else 0)
    parts = [
        rows._replace(pointers=rows.pointers[first : last + 1], start=first)
        for first, last in pairwise(cuts(before, least))
    ]
    return Packed(parts, facts_of(rows), holes, transposed == long)

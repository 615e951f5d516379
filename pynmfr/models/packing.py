"""From a user's matrix to the kernels' storages, with no other copy on the way."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels import dense, sparse
from pynmfr.kernels.blocks import cuts
from pynmfr.kernels.factor import Floats
from pynmfr.kernels.simd import STRIP
from pynmfr.kernels.sweep import PANEL
from pynmfr.models.table import Table

# Input is converted this many cells at a time.
_CELLS_AT_ONCE = 2**18
# Below this many cells a block, handing it to a thread costs more than it saves.
_LEAST_CELLS = 400_000
# Each sparse block transposes the short factor, which this many cells an item outweigh.
_LEAST_CELLS_AN_ITEM = 200


class Packed(NamedTuple):
    parts: list[Any]
    values: Floats  # all that the parts hold, padding included, in no useful order
    holes: Any  # a SciPy matrix with ones where a NaN was replaced by zero, or None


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


def pack_dense(table: Table, na_rm: bool) -> Packed:
    """Tile the table with its long side first."""
    long, short = max(table.shape), min(table.shape)
    tiles, missing = dense.blank_tiles(long, short), []
    for top, left, block in pieces(table):
        if na_rm:
            rows, columns = np.nonzero(absent := np.isnan(block))
            missing.append(((rows + top).astype(np.int32), (columns + left).astype(np.int32)))
            block = np.where(absent, 0, block)
        if long > table.shape[0]:
            dense.pack(block.T, tiles, left, top)
        else:
            dense.pack(block, tiles, top, left)
    before = np.append(np.arange(0, long, PANEL), long) * short
    parts = [
        dense.Tiles(tiles[first // STRIP : last // STRIP], first)
        for first, last in pairwise(cuts(before, _LEAST_CELLS))
    ]
    return Packed(parts, tiles, _pattern(missing, table.shape))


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
    return Packed(parts, rows.values, holes)

"""From a matrix of any layout to dense tiles."""

from typing import Any

import numpy as np

from pynmfr.kernels.compile import portable
from pynmfr.kernels.dense import COLUMNS, Tiles
from pynmfr.kernels.factor import aligned
from pynmfr.kernels.simd import STRIP


@portable
def blank_tiles(long: int, short: int, dtype: Any = np.float64) -> Any:
    """Return room for a `long` by `short` matrix, with zeros around it."""
    tiles, columns = -(-long // STRIP), -(-short // COLUMNS) * COLUMNS
    cells = aligned(tiles, columns * STRIP, dtype).reshape(tiles, columns, STRIP)
    cells[tiles - 1].fill(0)
    cells[:, short:].fill(0)
    return cells


def pack(block: Any, cells: Any, row: int, column: int) -> None:
    """Write `block`, of any numeric type and layout, at (`row`, `column`) of the tiles.

    `row` is a multiple of STRIP.
    """
    whole, rest = divmod(len(block), STRIP)
    into = cells[row // STRIP :, column : column + block.shape[1]].transpose(0, 2, 1)
    into[:whole] = block[: whole * STRIP].reshape(whole, STRIP, block.shape[1])
    if rest:
        into[whole, :rest] = block[whole * STRIP :]


def for_this_host(V: Any) -> Any:
    """Return a storage as it is, unless it is tiles for vectors of another width."""
    if not isinstance(V, Tiles) or V.cells.shape[2] == STRIP:
        return V
    matrix = V.cells.transpose(0, 2, 1).reshape(-1, V.cells.shape[1])
    pack(matrix, cells := blank_tiles(len(matrix), matrix.shape[1], matrix.dtype), 0, 0)
    return Tiles(cells, V.start)

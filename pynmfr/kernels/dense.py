"""Dense storage: V in tiles, each as tall as one vector and as wide as the short side."""

from typing import Any, NamedTuple, Self

import numpy as np

from pynmfr.common.types import Integers
from pynmfr.kernels.blocks import PADDING, cuts, padded
from pynmfr.kernels.dense_product import COLUMNS, grouping, product
from pynmfr.kernels.factor import Factor, aligned_zeros
from pynmfr.kernels.jit import (
    LANES,
    Array,
    Block,
    Call,
    Value,
    Variable,
    block_kernel,
    fma,
    lane_sum,
    loop,
    maximum,
    minimum,
    spread,
    transposed,
    where,
)
from pynmfr.kernels.program import Program, Stage, Steps
from pynmfr.kernels.sweep import CellLoss, Pass, Statistics, add_shares
from pynmfr.kernels.threads import Threads

# A panel has about this many cells, so that they are still in the cache for its second use, but
# enough items to outweigh adding up the lanes of its sums.
_PANEL_CELLS, _PANEL_ITEMS = 2**15, (128, 256)


class Tiles(NamedTuple):
    """Consecutive long-side items of V, padded with zeros."""

    cells: Any  # doubles or singles: a row for each tile, with a vector for each column
    start: Any  # the first item, a multiple of PADDING
    stop: Any
    columns: Any

    @classmethod
    def blank(cls, long: int, short: int, dtype: Any = np.float64) -> Self:
        """Return room for a `long` by `short` matrix, for `fill`."""
        lanes = 8 * LANES // np.dtype(dtype).itemsize
        columns = padded(short, COLUMNS)
        if columns > 8 * COLUMNS:  # an odd multiple spreads a column over the sets of the cache
            columns |= COLUMNS
        return cls(
            aligned_zeros(padded(long) // lanes, columns * lanes, dtype=dtype), 0, long, short
        )

    @classmethod
    def of_ones(cls, long: int, short: int) -> Self:
        """Return a matrix of ones, whose tiles all share the memory of one."""
        tile = aligned_zeros(padded(short, COLUMNS) * LANES)
        tile[:] = 1
        return cls(np.broadcast_to(tile, (padded(long) // LANES, len(tile))), 0, long, short)

    def fill(self, rows: Any, first: int = 0, measure: bool = True) -> Statistics:
        """Copy in whole rows from `first`, a multiple of PADDING, and look at each cell."""
        if rows.dtype != np.float64 or 8 not in rows.strides:
            rows = rows.astype(np.float64)
        by_column, count = rows.strides[1] != 8, len(rows)
        part = self._replace(start=-first, stop=count)
        extent, along = np.zeros(4), np.zeros(padded(count))
        across = aligned_zeros(self.columns, LANES)
        calls = [_fill(part, rows.T if by_column else rows, by_column)]
        calls += [_measure(part, extent, along, across)] if measure else []
        Program(Stage(calls, np.array([0, count]), PADDING)).run()
        lowest, highest, squares, nonzeros = extent.tolist()
        size = count * self.columns
        return Statistics(
            lowest, highest, squares, int(nonzeros), size, along[:count], across.sum(axis=1)
        )

    def for_this_processor(self) -> "Tiles":
        """Return the tiles in this processor's width, which may not be that of their maker."""
        lanes = padded(self.stop - self.start) // len(self.cells)
        if lanes * self.cells.itemsize == 8 * LANES:
            return self
        matrix = self.cells.reshape(len(self.cells), -1, lanes).transpose(0, 2, 1)
        own = Tiles.blank(self.stop - self.start, self.columns, self.cells.dtype)
        own.fill(matrix.reshape(-1, matrix.shape[2])[: own.stop, : self.columns])
        return self._replace(cells=own.cells)

    def placed_at(self, start: int) -> "Tiles":
        """Return these tiles as the slab of a larger matrix."""
        return self._replace(start=start, stop=start + self.stop - self.start)

    def cuts(self, rank: int) -> Integers:
        return cuts(self.stop, rank, self.stop * self.columns)

    def sweep(self, A: Factor, B: Factor, job: Pass) -> Steps:
        def call(outs: tuple[Any, ...], for_long: bool) -> Call:
            groups = grouping(A.rank, job.operand, len(outs))
            return product(self, A.values, B.values, job.operand, outs, for_long, groups)

        shares = tuple(
            B.buffer(("shares", term), len(A.cuts) - 1, *out.shape)
            for term, out in enumerate(job.for_short)
        )
        calls = [call(job.for_long, True)] if job.for_long else []
        calls += [job.rule] if job.rule else []
        calls += [call(shares, False)] if shares else []
        sums = map(B.each_block, map(add_shares, shares, job.for_short))
        least, most = _PANEL_ITEMS
        panel = min(max(padded(_PANEL_CELLS // self.columns), least), most)
        return Stage(calls, A.cuts, panel), *sums

    def loss(
        self, A: Factor, B: Factor, cell_loss: CellLoss, threads: Threads, weights: Any = None
    ) -> float:
        """With the tiles of `weights`, each fitted value is multiplied by its weight."""
        shares = np.zeros(len(A.cuts) - 1)
        call = _loss(self, weights, A.values, B.values, cell_loss, shares)
        Program(A.each_block(call), threads).run()
        return float(sum(shares.tolist()))


def _from_item(V: Tiles, i: Value) -> Array:
    """Return the cells of the items from `i` on, by column: as many as the tile has left."""
    lanes, size = V.cells.lanes, V.cells.dtype.itemsize
    tile: Array = V.cells[(i - V.start) // lanes]
    shape, strides = (tile.shape[0] // lanes, lanes), (lanes * size, size)
    by_column = Array(tile.start, tile.dtype, shape, strides, tile.argument)
    return by_column.starting_at(0, (i - V.start) % lanes)


@block_kernel
def _fill(block: Block, V: Tiles, matrix: Array, by_column: bool) -> None:
    for i in loop(block.first, block.last, LANES):
        tile, rows = _from_item(V, i), minimum(block.last - i, LANES)
        whole = where(rows < LANES, 0, V.columns if by_column else V.columns // LANES * LANES)
        for j in loop(0, whole, 1 if by_column else LANES):
            if by_column:
                tile[j, 0] = matrix.vector(j, i)
            else:
                for c, x in enumerate(transposed([matrix.vector(i + u, j) for u in range(LANES)])):
                    tile[j + c, 0] = x
        for j in loop(whole, V.columns):
            for u in loop(rows):
                tile[j, u] = matrix[j, i + u] if by_column else matrix[i + u, j]


@block_kernel
def _measure(block: Block, V: Tiles, extent: Array, along: Array, across: Array) -> None:
    low, high, squares, count = (Variable(spread(0)) for _ in range(4))
    for i in loop(block.first, block.last, LANES):
        tile, total = _from_item(V, i), Variable(spread(0))
        for j in loop(V.columns):
            x = tile.vector(j, 0, lanes=LANES).as_double()
            low.set(minimum(low, x))
            high.set(maximum(high, x))
            squares += x * x
            count += where(x != 0, 1.0, 0.0)
            total += x
            across[j, 0] = across.vector(j, 0) + x
        along[i] = total
    for lane in range(LANES):
        extent[0], extent[1] = minimum(extent[0], low[lane]), maximum(extent[1], high[lane])
    extent[2], extent[3] = extent[2] + lane_sum(squares), extent[3] + lane_sum(count)


@block_kernel
def _loss(
    block: Block,
    V: Tiles,
    weights: Tiles | None,
    A: Array,
    B: Array,
    cell_loss: CellLoss,
    out: Array,
) -> None:
    for i in loop(block.first, minimum(block.last, V.stop), LANES):
        total = Variable(spread(0))
        cells, weight = _from_item(V, i), weights and _from_item(weights, i)
        for j in loop(0, V.columns, COLUMNS):
            fitted = [Variable(spread(0)) for _ in range(COLUMNS)]
            for k in loop(A.shape[0]):
                a = A.vector(k, i)
                for c, value in enumerate(fitted):
                    value.set(fma(a, B[k, j + c], value))
            total += sum(
                cell_loss(
                    cells.vector(j + c, 0, lanes=LANES).as_double(),
                    value * weight.vector(j + c, 0, lanes=LANES) if weight else value.get(),
                )
                for c, value in enumerate(fitted)
            )
        out[block.number] = out[block.number] + lane_sum(total)

"""Sparse storage: the non-zero cells of each long-side item, read four at a time.

The vectors run along the components here, so a sweep works on transposed copies of the
factors, whose items are padded to whole vectors. Each cell fetches one such item from the second
level of the cache, and that is what limits the speed: single precision halves those bytes.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from pynmfr.common.types import Floats, Integers
from pynmfr.kernels.blocks import PADDING, cuts, padded
from pynmfr.kernels.factor import Factor, group_from, rounded, tiny
from pynmfr.kernels.jit import (
    LANES,
    REGISTERS,
    Array,
    Block,
    Call,
    Constant,
    Value,
    Variable,
    block_kernel,
    each,
    fma,
    kernel,
    lane_sum,
    lane_sums,
    loop,
    minimum,
    scratch,
    spread,
    transposed,
    when,
    where,
)
from pynmfr.kernels.program import Program, Stage, Steps
from pynmfr.kernels.sums import Sums
from pynmfr.kernels.sweep import CellLoss, Operand, Pass, Statistics, WeightedCells, add_shares
from pynmfr.kernels.threads import Threads

_GROUP = 4  # the cells that are read at a time
_AHEAD = 256  # the cells by which fetching runs ahead: the processor's own is led astray by `other`
# Each block writes a whole product for the short factor, so it is worth having only with this many
# cells in a column. The first cut is worth making with fewer.
_CELLS_A_COLUMN, _CELLS_A_COLUMN_TO_HALVE = 200, 16


class Rows(NamedTuple):
    """Consecutive long-side items, each padded to a multiple of four cells with zeros."""

    pointers: Any  # where each item's cells start, and the end
    indices: Any  # each cell's position on the short side
    values: Any
    start: Any  # the first item, a multiple of PADDING
    columns: Any
    weights: Any = None  # for each cell, what its operand and its loss are multiplied by
    dtype: Any = np.float64  # in which products are formed. Cells, operands and losses are doubles.

    @classmethod
    def of(cls, matrix: Any) -> Self:
        """Copy a valid CSR or CSC matrix without duplicates, with its rows as the items."""
        by_row, (length, columns) = matrix.format == "csr", matrix.shape
        counts = np.diff(matrix.indptr).astype(np.int64) if by_row else np.zeros(length, np.int64)
        if not by_row:
            _count(matrix.indices, counts).run()  # np.bincount would first copy them to 64 bits
        rows = cls._blank(counts, columns)
        # Kernels read aligned arrays of the usual types, in this processor's byte order.
        data = matrix.data
        if data.dtype.char in "eQL" or not (data.dtype.isnative and data.flags.aligned):
            data = data.astype(np.float64)
        _fill(matrix.indptr, matrix.indices, data, by_row, rows, rows.pointers.copy()).run()
        return rows

    @classmethod
    def of_dense(cls, matrix: Floats) -> Self:
        """Copy the non-zero cells of an array of doubles, with its rows as the items."""
        rows = cls._blank(np.count_nonzero(matrix, axis=1), matrix.shape[1])
        _fill_from_dense(np.require(matrix, requirements="A"), rows).run()
        return rows

    @classmethod
    def _blank(cls, counts: Integers, columns: int) -> Self:
        pointers = np.append(0, np.cumsum(padded(counts, _GROUP)))
        return cls(pointers, np.zeros(pointers[-1], np.uint32), np.zeros(pointers[-1]), 0, columns)

    @property
    def stop(self) -> Any:
        return self.start + self.pointers.shape[0] - 1

    def statistics(self) -> Statistics:
        along, across, values = np.zeros(self.stop), np.zeros(self.columns), self.values
        _add_up(self, along, across, squares := np.zeros(1)).run()
        extent = float(values.min(initial=0)), float(values.max(initial=0)), float(squares[0])
        return Statistics(*extent, int(np.count_nonzero(values)), len(values), along, across)

    def for_this_processor(self) -> "Rows":
        return self

    def placed_at(self, start: int) -> "Rows":
        """Return these rows as the slab of a larger matrix."""
        return self._replace(start=start)

    def cuts(self, rank: int) -> Integers:
        per_column = len(self.values) // self.columns
        most = max(per_column // _CELLS_A_COLUMN, min(per_column // _CELLS_A_COLUMN_TO_HALVE, 2))
        return cuts(self.stop, rank, len(self.values), most, self.pointers)

    def sweep(self, A: Factor, B: Factor, job: Pass) -> Steps:
        other = by_item(B, self.dtype)
        (items, width), vectors = other.out.shape, _vectors(other.out)

        def call(out: Floats, for_long: bool) -> Call:
            return _product(self, A.values, other.out.ravel(), job.operand, out, for_long, vectors)

        calls, sums = [call(out, True) for out in job.for_long], []
        calls += [job.rule] if job.rule else []
        for out in job.for_short:  # one at most
            # Missing cells have a storage of doubles, which may share these factors with singles.
            shape = len(A.cuts) - 1, 1, items * width
            shares = B.buffer(("shares by item", self.dtype), *shape, dtype=self.dtype)
            total = B.buffer(("product by item", self.dtype), items, width)
            calls.append(call(shares, False))
            sums.append(Stage([add_shares(shares, total.reshape(1, -1))], B.cuts * width))
            sums.append(B.each_block(_to_components(total, out)))
        return other, Stage(calls, A.cuts, PADDING), sums

    def loss(self, A: Factor, B: Factor, cell_loss: CellLoss, threads: Threads) -> float:
        other, shares = by_item(B), np.zeros(len(A.cuts) - 1)
        call = _loss(self, A.values, other.out.ravel(), cell_loss, shares, _vectors(other.out))
        Program((other, Stage([call], A.cuts, PADDING)), threads).run()
        return float(sum(shares.tolist()))


@kernel
def _count(indices: Array, counts: Array) -> None:
    for cell in loop(indices.shape[0]):
        counts[indices[cell]] = counts[indices[cell]] + 1


@kernel
def _fill(indptr: Array, indices: Array, data: Array, by_row: bool, V: Rows, places: Array) -> None:
    for outer in loop(indptr.shape[0] - 1):
        for cell in loop(indptr[outer], indptr[outer + 1]):
            item, column = (outer, indices[cell]) if by_row else (indices[cell], outer)
            place = places[item]
            V.indices[place], V.values[place], places[item] = column, data[cell], place + 1


@kernel
def _fill_from_dense(matrix: Array, V: Rows) -> None:
    for i in loop(matrix.shape[0]):
        place = Variable(V.pointers[i])
        for j in loop(matrix.shape[1]):
            with when(matrix[i, j] != 0):
                V.indices[place], V.values[place] = j, matrix[i, j]
                place += 1


@kernel
def _add_up(V: Rows, along: Array, across: Array, squares: Array) -> None:
    for i in loop(along.shape[0]):
        total, square = Variable(0.0), Variable(0.0)
        for cell in loop(V.pointers[i], V.pointers[i + 1]):
            x, j = V.values[cell], V.indices[cell]
            total += x
            square += x * x
            across[j] = across[j] + x
        along[i], squares[0] = total, squares[0] + square


def _vectors(items: Floats) -> int:
    """Count the vectors in an item's loadings. A few are unrolled, to stay in registers."""
    count = items[0].nbytes // (8 * LANES)
    return Constant(count) if count <= REGISTERS // 2 else count


def _copy_by_item(X: Array, first: Any, last: Any, out: Array) -> None:
    """Write ``X[:, first:last].T`` to `out`, padded with zeros to whole vectors."""
    rank = X.shape[0]
    for i in loop(first, last, LANES):
        for k in loop(0, out.shape[1], LANES):
            group = enumerate(group_from(minimum(k, rank - 1), rank, LANES))
            square = [where(k + u < rank, X.vector(row, i), 0.0) for u, row in group]
            for u, loadings in enumerate(transposed(square)):
                out[i - first + u, k] = rounded(loadings, out.dtype)


def _copy_by_component(items: Array, first: Any, last: Any, X: Array) -> None:
    """Undo `_copy_by_item`."""
    for i in loop(first, last, LANES):
        for k in loop(0, X.shape[0], LANES):
            square = transposed([items.vector(i - first + u, k, lanes=LANES) for u in range(LANES)])
            # Backward, so that the last component overwrites the padding that lands on it.
            for row, x in reversed([*zip(group_from(k, X.shape[0], LANES), square, strict=True)]):
                X[row, i] = x


@block_kernel
def _to_items(block: Block, X: Array, items: Array) -> None:
    _copy_by_item(X, block.first, block.last, items.starting_at(block.first))


@block_kernel
def _to_components(block: Block, items: Array, X: Array) -> None:
    _copy_by_component(items.starting_at(block.first), block.first, block.last, X)


def by_item(X: Factor, dtype: Any = np.float64) -> Sums:
    """Copy a factor to an array with a row for each item."""
    width = padded(X.rank, 8 * LANES // np.dtype(dtype).itemsize)
    out = X.buffer(("by item", dtype), padded(X.length), width, dtype=dtype)
    return Sums(X.each_block(_to_items(X.values, out)), out)


class _Panel:
    """In a kernel: some items of a sparse storage, with their loadings and the other factor's."""

    def __init__(self, block: Block, V: Rows, A: Array, other: Array, vectors: Any) -> None:
        self.block, self.V, self.other, self.vectors = block, V, other, vectors
        self.width, self.zero = vectors * other.lanes, spread(0, other.lanes, other.element)
        self.loadings = scratch(PADDING, self.width, dtype=other.dtype)
        self.own = scratch(self.width, dtype=other.dtype)
        _copy_by_item(A, block.first, block.last, self.loadings)

    def along(self) -> Iterator[Any]:
        """Go through the vectors of an item's loadings."""
        return (vector * self.other.lanes for vector in each(self.vectors))

    def items(self) -> Iterator[Value]:
        for i in loop(minimum(self.block.last, self.V.stop) - self.block.first):
            for k in self.along():
                self.own[k] = self.loadings.vector(i, k)
            yield i

    def groups(self, i: Value) -> Iterator[tuple[Value, list[Value]]]:
        """Go through an item's cells: yield the first of four, and where their columns start."""
        item = self.block.first + i - self.V.start
        for cell in loop(self.V.pointers[item], self.V.pointers[item + 1], _GROUP):
            for stream in self.V.indices, self.V.values:
                stream.prefetch(cell + _AHEAD)
            yield cell, [self.V.indices[cell + c] * self.width for c in range(_GROUP)]

    def fitted(self, columns: Sequence[Value]) -> Value:
        sums = [Variable(self.zero) for _ in columns]
        for k in self.along():
            for total, column in zip(sums, columns, strict=True):
                total.set(fma(self.own.vector(k), self.other.vector(column + k), total))
        return lane_sums(sums)


def _cells(V: Rows, cell: Value) -> Value:
    four = V.values.vector(cell, lanes=_GROUP)
    return WeightedCells(four, V.weights.vector(cell, lanes=_GROUP)) if V.weights else four


def _weighed(V: Rows, cell: Value, four: Value) -> Value:
    return four * V.weights.vector(cell, lanes=_GROUP) if V.weights else four


@block_kernel
def _product(
    block: Block,
    V: Rows,
    A: Array,
    other: Array,
    operand: Operand,
    out: Array,
    for_long: bool,
    vectors: Any,
) -> None:
    panel = _Panel(block, V, A, other, vectors)
    sums = scratch(panel.width, dtype=other.dtype) if for_long else out[block.number, 0]
    for i in panel.items():
        if for_long and operand:
            # With these in registers, LLVM would also hold on to all that `fitted` read, and spill.
            sums = panel.loadings[i]
        for k in panel.along() if for_long else ():
            sums[k] = panel.zero
        for cell, columns in panel.groups(i):
            if operand:
                four = operand(
                    _cells(V, cell), spread(tiny(other.dtype), _GROUP) + panel.fitted(columns)
                )
            if V.weights:
                four = _weighed(V, cell, four if operand else V.values.vector(cell, lanes=_GROUP))
            is_read = not (operand or V.weights)
            numbers = (V.values[cell + c] if is_read else four[c] for c in range(_GROUP))
            q = [spread(x, other.lanes, other.element) for x in numbers]
            for k in panel.along():
                if for_long:
                    b = [other.vector(column + k) for column in columns]
                    four_terms = fma(b[0], q[0], b[1] * q[1]) + fma(b[2], q[2], b[3] * q[3])
                    sums[k] = sums.vector(k) + four_terms
                else:
                    for column, weight in zip(columns, q, strict=True):
                        sums[column + k] = fma(panel.own.vector(k), weight, sums.vector(column + k))
        for k in panel.along() if for_long else ():
            panel.loadings[i, k] = sums.vector(k)
    if for_long:
        _copy_by_component(panel.loadings, block.first, block.last, out)


@block_kernel
def _loss(
    block: Block, V: Rows, A: Array, other: Array, cell_loss: CellLoss, out: Array, vectors: Any
) -> None:
    panel, zero = _Panel(block, V, A, other, vectors), spread(0, _GROUP)
    for i in panel.items():
        total = Variable(zero)
        for cell, columns in panel.groups(i):
            cells, fitted = _cells(V, cell), panel.fitted(columns)
            total += _weighed(V, cell, cell_loss(cells, fitted) - cell_loss(zero, fitted))
        out[block.number] = out[block.number] + lane_sum(total)

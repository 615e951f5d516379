"""Single cells of V, for work that looks at them one by one and not in a product."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pynmfr.common.types import Flags, Floats, Integers
from pynmfr.data.stored import SLAB_CELLS
from pynmfr.data.table import Table
from pynmfr.kernels.estimates import estimates_at
from pynmfr.target.packing import CELLS_AT_ONCE, pieces


class Cells(NamedTuple):
    """Some cells of a matrix."""

    rows: Integers
    columns: Integers
    values: Floats

    def chosen(self, which: Any) -> "Cells":
        return Cells(*(part[which] for part in self))

    @classmethod
    def joined(cls, parts: list["Cells"]) -> "Cells":
        """Put the cells of several parts in the order of their rows, and then of their columns."""
        nothing = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
        cells = cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))
        return cells.chosen(np.lexsort((cells.columns, cells.rows)))

    def estimates(self, w: Floats, h: Floats) -> Floats:
        """Return ``w @ h`` at these cells."""
        return estimates_at(self.rows, self.columns, w, h)


def nonzero_cells(table: Table) -> Iterator[Cells]:
    """Yield the cells that are not zero, NaN among them, a part at a time."""
    if table.is_stored:
        axis = table.cells.axis
        for span in table.cells.spans(axis, SLAB_CELLS):
            top, left = (0, span.start) if axis else (span.start, 0)
            for rows, columns, values in nonzero_cells(table.slab(axis, span)):
                yield Cells(rows + top, columns + left, values)
    elif table.is_sparse:
        matrix = table.cells
        for first in range(0, matrix.nnz, CELLS_AT_ONCE):
            places = first + np.flatnonzero(matrix.data[first : first + CELLS_AT_ONCE])
            outer = np.searchsorted(matrix.indptr, places, "right") - 1
            inner = matrix.indices[places].astype(np.int64)
            rows, columns = (outer, inner) if matrix.format == "csr" else (inner, outer)
            yield Cells(rows, columns, matrix.data[places].astype(float))
    else:
        for top, block in pieces(table):
            rows, columns = np.nonzero(block)
            yield Cells(rows + top, columns, block[rows, columns].astype(float))


def cells_where(table: Table, which: Callable[[Cells], Flags]) -> Cells:
    """Return those of the non-zero cells that `which` marks, without listing the others."""
    return Cells.joined([cells.chosen(which(cells)) for cells in nonzero_cells(table)])


def first_fraction(table: Table) -> tuple[int, int, float] | None:
    """Return the row, column and value of a cell that is no whole number, if there is one."""
    for rows, columns, values in nonzero_cells(table):
        for at in np.flatnonzero(values % 1 > 0)[:1]:
            return int(rows[at]), int(columns[at]), float(values[at])
    return None


def with_cells(table: Table, cells: Cells) -> Table:
    """Return a copy of a table in memory, with new values at some cells."""
    if not table.is_sparse:
        matrix = table.numbers().copy()
        matrix[cells.rows, cells.columns] = cells.values
        return replace(table, cells=matrix)
    # Arithmetic on the values would drop stored zeros, which may be known cells. So number the
    # cells from 1, the new ones last, and let the higher number win.
    old, build = table.cells, type(table.cells)
    numbers = np.arange(1, old.nnz + len(cells.rows) + 1)
    places = tuple(place.astype(old.indices.dtype) for place in cells[:2])
    merged = build((numbers[: old.nnz], old.indices, old.indptr), old.shape).maximum(
        build((numbers[old.nnz :], places), old.shape)
    )
    merged.data = np.append(old.data, cells.values)[merged.data - 1]
    return replace(table, cells=merged)


def stored_cells(matrix: Any) -> Any:
    """Return ones at the cells that a sparse matrix stores, zeros included and NaN left out."""
    known = type(matrix)((~np.isnan(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
    known = known.copy()  # the next line changes the indices, which are the user's
    known.eliminate_zeros()
    return known.tocsr()

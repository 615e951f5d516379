"""A weight for each cell of V, which multiplies its loss. A missing cell has a weight of zero.

A target with missing cells may list its known ones, as a pattern of ones. A weighted target lists
them with their weights in place of the ones, so every step that handles the first handles this.
"""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.memory import require_memory
from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import Names, share_labels
from pynmfr.data.table import Table, is_sparse, open_table
from pynmfr.errors import NMFValueError
from pynmfr.kernels.sparse import Rows
from pynmfr.target.target import Target

_BYTES_A_CELL = 80  # at the peak: its place, value and weight, and their copies for the kernels


def _as_matrix(weight: Any, shape: tuple[int, int], samples: Names) -> Any:
    """Make a vector a column, unless its labels or its length show that it is for the samples."""
    if is_sparse(weight) or isinstance(weight, Table) or np.ndim(weight) > 1:
        return weight
    column = weight.to_frame() if isinstance(weight, pd.Series) else np.reshape(weight, (-1, 1))
    is_named = isinstance(weight, pd.Series) and share_labels(weight.index, samples)
    return column.T if len(column) == shape[1] and (is_named or shape[0] != shape[1]) else column


def paired_weights(weight: Any, shape: tuple[int, int], features: Names, samples: Names) -> Any:
    """Return weights as a matrix in the order of V. A single row or column stands for all."""
    table = open_table(_as_matrix(weight, shape, samples), "weight").loaded()
    for axis, (items, names) in enumerate([("features", features), ("samples", samples)]):
        if table.shape[axis] > 1:
            table = table.in_order(axis, items, names, extra=True)
    if any(size not in (1, wanted) for size, wanted in zip(table.shape, shape, strict=True)):
        raise NMFValueError(
            "weight must have a value for each of the {} features, or {} samples, or be a matrix "
            "of that shape, features by samples. Its shape is {} x {}.".format(*shape, *table.shape)
        )
    if table.is_sparse and table.shape == shape:
        return table.cells.tocsr().astype(float)
    return table.relabel(np.array(table.block(), float))


def _candidates(target: Target, Z: Any) -> tuple[Any, Any]:
    """Return the rows and columns of the cells that may count."""
    from scipy.sparse import csr_array  # slow to import

    pattern = Z if is_sparse(Z) else target.known_cells
    count = target.known if pattern is None else pattern.nnz
    remedy = "Fit fewer features, or leave the weights out."
    require_memory(_BYTES_A_CELL * count, "A weight for each cell", remedy)
    pattern = csr_array(np.ones(target.shape, bool)) if pattern is None else pattern
    if target.known_cells is not None:
        pattern = pattern.astype(bool) * target.known_cells
    elif target.missing:
        pattern = pattern.astype(bool) > target.missing_cells
    rows, columns = pattern.tocsr().tocoo().coords
    return rows, columns


def weights_at(Z: Any, rows: Integers, columns: Integers, table: Table) -> Floats:
    """Return the weights of some known cells of a table, provided that they can be weights."""
    Z = Z if is_sparse(Z) else np.broadcast_to(np.asarray(Z), table.shape)
    values = np.asarray(Z[rows, columns], float)
    for at in np.flatnonzero(~((values >= 0) & (values < np.inf))):
        raise NMFValueError(
            f"weight is {values[at]:g} at {table.cell(rows[at], columns[at])}. It must be finite "
            "and not negative, as 1 / uncertainty**2 is; a weight of 0 leaves the cell out."
        )
    return values


class Weighted(Target):
    """A target whose known cells are those with a positive weight.

    Attributes
    ----------
    weights : sparse matrix
        Those of the known cells. `pattern` and `known_storage` hold them in place of ones.
    """

    def __init__(self, target: Target, Z: Any) -> None:
        from scipy.sparse import csr_array  # slow to import

        rows, columns = _candidates(target, Z)
        weights = weights_at(Z, rows, columns, target.table)
        if not (counted := weights > 0).any():
            raise NMFValueError("weight is zero at every known cell.")
        places, weights = (rows[counted], columns[counted]), weights[counted]
        values = np.asarray(target.matrix[places])
        self.weights = csr_array((weights, places), target.shape)
        if target.sparse:
            cells: Any = csr_array((values, places), target.shape)
        else:
            cells = np.full(target.shape, np.nan)
            cells[places] = values
        table, absent = replace(target.table, cells=cells), "missing" if target.sparse else "zero"
        super().__init__(table, signed=True, na_rm=True, absent=absent)
        filled = tuple(place[values != 0] for place in places)
        self._filled_cells = [
            csr_array((x[values != 0], filled), self.shape) for x in (values, weights)
        ]
        self.storage, self.known_storage = self._by_item(self.wide), self.pattern(self.wide)
        self.missing_storage, self.stores_zeros, self.listed = None, False, self.known
        self.work += self.known
        self.sum_of_squares = self.typical_size(2)

    def by_sample(self) -> Rows:
        return self._by_item(by_sample=True)

    def _by_item(self, by_sample: bool) -> Rows:
        values, weights = (Rows.of(x.T if by_sample else x) for x in self._filled_cells)
        return values._replace(weights=weights.values)

    def typical_size(self, power: float) -> float:
        values, weights = self._filled_cells
        return float((weights.data * np.abs(values.data) ** power).sum())


def weighted(target: Target, Z: Any) -> Target:
    """Return the target under some `paired_weights`, which all the runs of a call share."""
    if Z is None or target.weights is not None:
        return target
    parts = (Z.indptr, Z.indices, Z.data) if is_sparse(Z) else (np.ascontiguousarray(Z),)
    key = "weighted", Z.shape, *(hashlib.sha256(part.data).digest() for part in parts)
    return target.derived(key, lambda: Weighted(target, Z))

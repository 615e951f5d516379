"""A weight for each cell of V, which multiplies its loss. A missing cell has a weight of zero.

A target with missing cells may list its known ones, as a pattern of ones. A weighted target lists
them with their weights in place of the ones, so every step that handles the first handles this.
Only weights that are one for each feature or sample can go without that list.
"""

import hashlib
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.memory import require_memory
from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import Names, share_labels
from pynmfr.data.table import Table, is_sparse, open_table
from pynmfr.errors import NMFValueError
from pynmfr.kernels.dense import Tiles
from pynmfr.kernels.sparse import Rows
from pynmfr.target.packing import pack
from pynmfr.target.target import Target

_ALL_ZERO = "weight is zero at every known cell."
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


def looked_up(Z: Any, rows: Integers, columns: Integers) -> Floats:
    """Return the weights of some cells, or a single 1 if there are no weights."""
    if Z is None or not len(rows):
        return np.ones(min(len(rows), 1))
    places = (x if size > 1 else 0 * x for x, size in zip((rows, columns), Z.shape, strict=True))
    return np.asarray((Z if is_sparse(Z) else np.asarray(Z))[tuple(places)], float)


def weights_at(Z: Any, rows: Integers, columns: Integers, table: Table) -> Floats:
    """Return the weights of some known cells of a table, provided that they can be weights."""
    values = looked_up(Z, rows, columns)
    for at in np.flatnonzero(~((values >= 0) & (values < np.inf))):
        raise NMFValueError(
            f"weight is {values[at]:g} at {table.cell(rows[at], columns[at])}. It must be finite "
            "and not negative, as 1 / uncertainty**2 is; a weight of 0 leaves the cell out."
        )
    return values


class _Weighted(Target):
    """What the two forms of a weighted target share. Its storage holds the non-zero cells."""

    def _weigh(self, Z: Any, rows: Any, columns: Any, values: Floats) -> None:
        from scipy.sparse import csr_array  # slow to import

        self.weight, is_filled = Z, values != 0
        places = rows[is_filled], columns[is_filled]
        self._values, self._weights = (
            csr_array((x, places), self.shape)
            for x in (values[is_filled], weights_at(Z, *places, self.table))
        )
        self.storage, self.stores_zeros = self._by_item(self.wide), False
        self.sum_of_squares = self.typical_size(2)

    def _by_item(self, by_sample: bool) -> Rows:
        values, weights = (Rows.of(x.T if by_sample else x) for x in (self._values, self._weights))
        return values._replace(weights=weights.values)

    def by_sample(self) -> Rows:
        return self._by_item(by_sample=True)

    def pattern(self, by_sample: bool) -> Rows:
        cells = self._listed.T if by_sample else self._listed
        return self.derived(("weights", by_sample), lambda: Rows.of(cells))

    def typical_size(self, power: float) -> float:
        return float((self._weights.data * np.abs(self._values.data) ** power).sum())

    def weighted_cells(self) -> Any:
        return self._values * self._weights

    _listed: Any  # the weights of the cells of the `pattern`


class _ByCell(_Weighted):
    """Lists every cell with a positive weight as known."""

    def __init__(self, target: Target, Z: Any) -> None:
        from scipy.sparse import csr_array  # slow to import

        rows, columns = _candidates(target, Z)
        weights = weights_at(Z, rows, columns, target.table)
        if not (counted := weights > 0).any():
            raise NMFValueError(_ALL_ZERO)
        places, weights = (rows[counted], columns[counted]), weights[counted]
        values = np.asarray(target.matrix[places])
        if target.sparse:
            cells: Any = csr_array((values, places), target.shape)
        else:
            cells = np.full(target.shape, np.nan)
            cells[places] = values
        table, absent = replace(target.table, cells=cells), "missing" if target.sparse else "zero"
        super().__init__(table, signed=True, na_rm=True, absent=absent)
        self._weigh(Z, *places, values)
        self._listed, self.weight_range = (
            csr_array((weights, places), self.shape),
            (weights.min(), weights.max()),
        )
        self.known_storage, self.missing_storage = self.pattern(self.wide), None
        self.listed, self.work = self.known, self.work + self.known

    @cached_property
    def typical_weights(self) -> tuple[Floats, Floats]:
        """These are geometric means, since a few cells may weigh vastly more than the rest."""
        cells, (n, p) = self._listed.tocoo(), self.shape
        logs, columns, counts = np.log(cells.data), np.zeros(p), self.known_counts
        for _ in range(10):  # missing cells couple the two sides, so they are fitted in turn
            rows = np.bincount(cells.row, logs - columns[cells.col], n) / counts(0).clip(1)
            columns = np.bincount(cells.col, logs - rows[cells.row], p) / counts(1).clip(1)
        return np.exp(rows) * (counts(0) > 0), np.exp(columns)

    @cached_property
    def weight_tiles(self) -> Tiles | None:
        if self.sparse or self.known_cells is not None:
            return None
        tiles: Tiles = pack(
            Table("weight", self._listed.toarray()), self.wide, measure=False
        ).storage
        return tiles

    def weighted_sums(self, axis: int, others: Floats) -> Floats:
        return np.asarray((self._listed.T if axis else self._listed) @ others)


class _ByItem(_Weighted):
    """Has one weight for each row, or for each column, and lists no more cells than without."""

    item_weights: tuple[Floats, Floats]

    def __init__(self, target: Target, Z: Any) -> None:
        from scipy.sparse import coo_array, csr_array  # slow to import

        super().__init__(target.table, signed=True, **target.reading)
        n, p = self.shape
        rows = (
            weights_at(Z, np.arange(n), np.zeros(n, int), self.table) if len(Z) > 1 else np.ones(n)
        )
        columns = (
            np.ones(p) if len(Z) > 1 else weights_at(Z, np.zeros(p, int), np.arange(p), self.table)
        )
        weights = rows if len(Z) > 1 else columns
        if not len(positive := weights[weights > 0]):
            raise NMFValueError(_ALL_ZERO)
        self.item_weights, self.weight_range = (rows, columns), (positive.min(), positive.max())
        cells = coo_array(self.matrix)
        cells.data = cells.data * (rows[cells.row] * columns[cells.col] > 0)
        self._weigh(Z, cells.row, cells.col, cells.data)
        missing: Any = self.missing_cells if self.missing else csr_array(self.shape)
        self._listed = (missing * rows[:, None] * columns).tocsr()
        self.missing_storage = self.pattern(self.wide) if self.missing else None

    def weighted_sums(self, axis: int, others: Floats) -> Floats:
        own, other = self.item_weights[axis], self.item_weights[1 - axis]
        return np.asarray(own * self.known_sums(axis, (other * others.T).T).T).T


def weighted(target: Target, Z: Any, of_rank_one: bool = True) -> Target:
    """Return the target under some `paired_weights`, which all the runs of a call share.

    `of_rank_one` tells whether the loss has a short way over the cells that are zero, which
    a weight for each row or column keeps open.
    """
    if Z is None or target.weight is not None:
        return target
    Z = Z if is_sparse(Z) else np.ascontiguousarray(Z)
    is_by_item = of_rank_one and 1 in Z.shape and target.known_cells is None
    kind = _ByItem if is_by_item and not is_sparse(Z) else _ByCell
    parts = (Z.indptr, Z.indices, Z.data) if is_sparse(Z) else (Z,)
    key = kind, Z.shape, *(hashlib.sha256(part.data).digest() for part in parts)
    return target.derived(key, lambda: kind(target, Z))


def of_samples(Z: Any, samples: Integers) -> Any:
    """Return the weights of some samples, if there are weights."""
    return Z if Z is None or Z.shape[1] == 1 else Z[:, samples]

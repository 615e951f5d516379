"""Whatever a user passes as a matrix, taken apart into numbers and labels."""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NoReturn, cast

import numpy as np
import pandas as pd

from pynmfr.common.types import Flags, Floats, Integers
from pynmfr.data.expression_set import ExpressionSet
from pynmfr.data.labels import Matrix, Names, label_at, labelled, listed, pairing, to_follow
from pynmfr.data.sources import is_instance
from pynmfr.data.stored import Stored
from pynmfr.errors import NMFTypeError, NMFValueError

_NUMERIC = "biuf"
RAW = ".raw"  # the name of an AnnData's `raw` among its layers, one of which may be called "raw"
_OR_SEMI = 'or fit signed data with method="semi".'


@dataclass(frozen=True)
class Table:
    """A matrix with its labels, as `read_matrix` returns sparse data or data left on disk.

    Pass it to `nmf` or `project` as you would a DataFrame.

    Attributes
    ----------
    name : str
        What error messages call it.
    cells : matrix
        The numbers, features by samples, neither copied nor converted.
    rows, columns : Index or None
        The names of the features and of the samples.
    fData, pData : DataFrame or None
        What the file says about each feature, and about each sample.
    selection : dict
        The `layer` and `mask_var` that chose it from an AnnData, which a fit of it remembers.
    if_negative : str
        What an error message advises for a negative cell.

    See Also
    --------
    read_matrix : The function that returns one.

    Examples
    --------
    >>> from scipy.io import mmwrite
    >>> from scipy.sparse import coo_array
    >>> mmwrite(folder / "matrix.mtx", coo_array([[1, 0, 2], [3, 5, 0]]))
    >>> _ = (folder / "genes.tsv").write_text("g1\\tTP53\\ng2\\tMYC\\n")
    >>> _ = (folder / "barcodes.tsv").write_text("a\\nb\\nc\\n")
    >>> table = read_matrix(folder)
    >>> table.shape, table.cells.nnz, list(table.columns)
    ((2, 3), 4, ['a', 'b', 'c'])
    """

    name: str
    cells: Any  # a two-dimensional array, a DataFrame, a valid CSR or CSC array, or `Stored`
    rows: Names = None
    columns: Names = None
    fData: pd.DataFrame | None = field(default=None, repr=False)
    pData: pd.DataFrame | None = field(default=None, repr=False)
    selection: Mapping[str, Any] = field(default_factory=dict, repr=False)
    if_negative: str = field(default=f"Clip or shift it, as nneg does, {_OR_SEMI}", repr=False)

    def __post_init__(self) -> None:
        if is_sparse(self.cells):  # kernels follow its indices without checking them
            object.__setattr__(self, "cells", _compressed(self.cells, self.name))

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells.shape  # type: ignore[no-any-return]

    @property
    def is_sparse(self) -> bool:
        return self.cells.is_sparse if self.is_stored else is_sparse(self.cells)

    @property
    def is_stored(self) -> bool:
        return isinstance(self.cells, Stored)

    def __repr__(self) -> str:
        kind = "not in memory" if self.is_stored else "sparse" if self.is_sparse else "dense"
        lines = ["<Table of {:,} features x {:,} samples, {}>".format(*self.shape, kind)]
        for title, names in ("features", self.rows), ("samples", self.columns):
            if names is not None:
                lines.append(f"{title}: {listed(names, np.arange(len(names)))}")
        return "\n".join(lines)

    def loaded(self) -> "Table":
        """Return the table with all of its cells in memory."""
        if not self.is_stored:
            return self
        return self.filled(self.cells.whole(self.name), self.shape)

    def filled(self, cells: Any, shape: tuple[int, int]) -> "Table":
        """Return the table with cells that were just read, provided they have the promised shape.

        Kernels check no bounds, and dask takes the shape of a computed array on trust.
        """
        cells = as_table(cells, self.name).cells
        if cells.shape != shape:
            raise NMFValueError(
                f"A part of {self.name} has the shape {cells.shape}, and should have {shape}. "
                "Either it changed while it was read, or its chunks are declared wrongly."
            )
        return replace(self, cells=cells)

    def shape_of(self, axis: int, span: slice) -> tuple[int, int]:
        """Return the shape of a slab."""
        count = len(range(self.shape[axis])[span])
        return (self.shape[0], count) if axis else (count, self.shape[1])

    def labels_of(self, axis: int, span: slice) -> "Table":
        """Return a table without cells that names those of a slab as the whole does."""
        labels = [self.rows, self.columns]
        names = labels[axis]
        labels[axis] = (pd.RangeIndex(self.shape[axis]) if names is None else names)[span]
        return Table(self.name, None, labels[0], labels[1], if_negative=self.if_negative)

    def slab(self, axis: int, span: slice) -> "Table":
        """Read some rows (axis 0) or columns of a stored table into memory."""
        cells = self.cells[(slice(None), span) if axis else (span, slice(None))]
        return self.labels_of(axis, span).filled(cells, self.shape_of(axis, span))

    def block(self, rows: slice = slice(None), columns: slice = slice(None)) -> Any:
        """Return part of the matrix as an array of some numeric type; a missing cell is NaN."""
        if self.is_sparse:
            return self.cells[rows, columns].toarray()
        if isinstance(self.cells, pd.DataFrame):
            # Cutting a frame can cost as much for each column as converting it does.
            is_whole = (self.shape_of(0, rows), self.shape_of(1, columns)) == (self.shape,) * 2
            values = _cells_of(self.cells if is_whole else self.cells.iloc[rows, columns])
        else:
            values = self.cells[rows, columns]
        if values.dtype.kind not in _NUMERIC:
            values = self._parsed(values.astype(object), rows.start or 0, columns.start or 0)
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return values

    def _parsed(self, cells: Any, top: int, left: int) -> Floats:
        cells = np.where(pd.isna(cells), np.nan, cells)
        foreign = {kind for kind in set(map(type, cells.flat)) if not issubclass(kind, Real)}
        foreign.discard(np.bool_)
        if foreign:
            found = [index for index, cell in np.ndenumerate(cells) if type(cell) in foreign]
            # One word turns a whole column into text. Name that word, not a number in its column.
            words = pd.to_numeric(pd.Series([str(cells[at]) for at in found]), errors="coerce")
            i, j = found[int(np.argmax(words.isna()))]
            raise NMFTypeError(
                f"{self.name} has {cells[i, j]!r} at {self.cell(top + i, left + j)}, which is "
                "not a real number. Convert it, or move a column of names to the index."
            )
        try:
            return cells.astype(np.float64)  # type: ignore[no-any-return]
        except OverflowError:
            i, j = np.argwhere(abs(cells) > sys.float_info.max)[0]
            self.refuse(top + i, left + j, np.inf)

    def numbers(self) -> Floats:
        """Return the whole matrix as doubles. The result may be the user's own memory."""
        if self.is_sparse:
            raise NMFTypeError(f"{self.name} must be dense here; convert it with .toarray().")
        return np.asarray(self.block(), np.float64)

    def take(self, rows: Integers, columns: Integers) -> Floats:
        """Return the chosen rows and columns as doubles."""
        if self.is_sparse:
            return np.asarray(self.cells[rows][:, columns].toarray(), np.float64)
        return self.numbers()[np.ix_(rows, columns)]

    def of_features(self, positions: Integers) -> "Table":
        """Return some rows of an array in memory, with their labels and annotations."""
        rows = None if self.rows is None else self.rows[positions]
        notes = None if self.fData is None else self.fData.iloc[positions]
        return replace(self, cells=self.cells[positions], rows=rows, fData=notes)

    def in_order(
        self, axis: int, items: str, *wanted: Names, extra: bool = False, as_in_r: bool = False
    ) -> "Table":
        """Pair the rows (axis 0) or the columns with `wanted`, as `labels.in_order` does.

        The cells are copied only if they move, and sparse ones stay sparse.
        """
        table = self
        for names in to_follow((self.rows, self.columns)[axis], wanted):
            labels: list[Any] = [table.rows, table.columns]
            order = pairing(labels[axis], names, self.name, items, extra, as_in_r)
            if order is not None:
                cells, labels[axis] = table.loaded().cells, labels[axis][order]
                moved = getattr(cells, "iloc", cells)[(slice(None), order) if axis else order]
                table = Table(self.name, as_table(moved, self.name).cells, *labels)
        return table

    def following(
        self, features: Names, samples: Names, extra: bool = False, as_in_r: bool = False
    ) -> "Table":
        """Pair the rows with `features` and the columns with `samples`."""
        table = self.in_order(0, "features", features, extra=extra, as_in_r=as_in_r)
        return table.in_order(1, "samples", samples, extra=extra, as_in_r=as_in_r)

    def relabel(self, values: Floats) -> Matrix:
        """Put this matrix's labels on `values`."""
        return labelled(values, self.rows, self.columns)

    def cell(self, i: int, j: int) -> str:
        return f"row {label_at(self.rows, i)}, column {label_at(self.columns, j)}"

    def refuse(self, i: int, j: int, value: float, if_missing: str = "Fill it in.") -> NoReturn:
        """Raise the error for a cell that is missing, infinite or negative."""
        where = f"at {self.cell(i, j)}"
        if np.isnan(value):
            raise NMFValueError(f"{self.name} has a missing value (NaN) {where}. {if_missing}")
        if np.isinf(value):
            raise NMFValueError(f"{self.name} has an infinite value {where}. Make it finite.")
        raise NMFValueError(
            f"{self.name} has a negative value, {value:g}, {where}. {self.if_negative}"
        )

    def checked(self, signed: bool = False) -> Floats:
        """Return `numbers`, provided they are finite and, unless `signed`, not negative."""
        values = self.numbers()
        lowest, highest = values.min(initial=0), values.max(initial=0)  # NaN if any cell is
        if not ((lowest > -np.inf if signed else lowest >= 0) and highest < np.inf):
            i, j = np.argwhere(unusable(values, signed))[0]
            self.refuse(i, j, values[i, j])
        return values


def unusable(values: Floats, signed: bool) -> Flags:
    """Mark the cells that no fit can take."""
    return ~np.isfinite(values) if signed else ~((values >= 0) & (values < np.inf))


def is_sparse(x: Any) -> bool:
    return is_instance(x, "scipy.sparse", "sparray") or is_instance(x, "scipy.sparse", "spmatrix")


def _compressed(x: Any, name: str) -> Any:
    """Return a CSR or CSC array that kernels can trust, sharing the user's memory if it can."""
    from scipy.sparse import csc_array, csr_array

    if x.ndim != 2 or x.dtype.kind not in _NUMERIC:
        raise NMFTypeError(f"{name} must be a matrix of real numbers, not {x!r}.")
    try:
        if x.format == "coo":  # its constructor checks the coordinates, and converting does not
            x = type(x)((x.data, x.coords), x.shape)
        matrix = (csc_array if x.format == "csc" else csr_array)(x)
        matrix.check_format(full_check=True)
        if (np.diff(matrix.indptr) < 0).any():
            raise ValueError("its index pointers decrease")
    except ValueError as error:
        raise NMFValueError(f"{name} is not a valid sparse matrix: {error}.") from None
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix.astype(np.float64) if matrix.dtype.itemsize > 8 else matrix


def _cells_of(x: pd.DataFrame) -> Any:
    """Return a frame's cells as numbers, or else as objects. They may be its own memory."""
    kinds = x.dtypes.tolist()
    if all(isinstance(kind, np.dtype) for kind in kinds) and len(set(kinds)) == 1:
        return x.to_numpy(None if kinds[0].kind in _NUMERIC else object)
    # NA becomes NaN, unless it fills a sparse column. Saying so with `na_value` is much slower.
    if all(kind.kind in _NUMERIC and getattr(kind, "fill_value", 0) is not pd.NA for kind in kinds):
        return x.to_numpy(np.float64)
    return x.to_numpy(object)


def _is_sparse_frame(x: pd.DataFrame) -> bool:
    kinds = x.dtypes.tolist()
    return bool(kinds) and all(
        isinstance(kind, pd.SparseDtype)
        and kind.kind in _NUMERIC
        and not pd.isna(kind.fill_value)
        and kind.fill_value == 0
        for kind in kinds
    )


def is_anndata(x: Any) -> bool:
    """Recognise an AnnData, which has samples in rows, without importing its package."""
    return any(cls.__name__ == "AnnData" for cls in type(x).__mro__)


def is_raw(x: Any) -> bool:
    """Recognise the `raw` of an AnnData: the same cells, before genes were dropped or scaled."""
    return is_instance(x, "anndata", "Raw")


def layer_names(x: Any) -> list[str]:
    """List what an AnnData holds beside its `X`, which since version 0.13 is a layer `None`."""
    if is_raw(x):
        return []
    return [name for name in x.layers if name is not None] + [RAW] * (x.raw is not None)


def if_scaled(layers: Iterable[str]) -> str:
    """Advise on negative cells of single-cell data, which clipping or shifting would not mend."""
    choices = " or ".join(f"layer={name!r}" for name in layers)
    where = f", which may be in {choices}" if choices else ""
    return f"If it was scaled, use the values from before that{where}; {_OR_SEMI}"


def layer_table(x: Any, name: str, layer: str | None = None) -> Table:
    """Return one of the `layer_names` of an AnnData, or else its `X`, features by samples."""
    others = [other for other in layer_names(x) if other != layer]
    layer = RAW if is_raw(x) else layer
    holder = x.raw if layer == RAW and not is_raw(x) else x
    cells = holder.X if layer in (None, RAW) else x.layers[layer]
    return Table(
        name,
        open_table(cells, f"{name}.X" if layer is None else name).cells.T,
        holder.var_names,
        x.obs_names,
        selection={} if layer is None else {"layer": layer},
        if_negative=if_scaled(others),
    )


def in_memory(annotation: Any) -> pd.DataFrame:
    """Return the `obs` or `var` of an AnnData, which is no DataFrame if it was read lazily."""
    is_lazy = not isinstance(annotation, pd.DataFrame)
    return cast(pd.DataFrame, annotation.to_memory() if is_lazy else annotation)


def annotations(x: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables that describe the features of `x` and its samples; they may be empty."""
    if is_anndata(x):
        return in_memory(x.var), in_memory(x.obs)
    if is_raw(x):
        return in_memory(x.var), pd.DataFrame()
    sides = (x.fData, x.pData) if isinstance(x, ExpressionSet | Table) else (None, None)
    features, samples = (pd.DataFrame() if side is None else side for side in sides)
    return features, samples


def _as_array(x: Any) -> Any:
    """Do as `np.asarray`, but keep the mask of an array or of its rows."""
    parts = x if isinstance(x, list | tuple) else [x]
    masked = any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, parts)))
    return np.ma.asarray(x) if masked else np.asarray(x)


def as_table(x: Any, name: str) -> Table:
    """Accept an array, dense or sparse, nested lists, a DataFrame, ExpressionSet or AnnData."""
    return open_table(x, name).loaded()


def open_table(x: Any, name: str) -> Table:
    """Do as `as_table`, but leave an array on disk or on a cluster where it is."""
    if isinstance(x, Table):
        return x
    if type(x) is np.ndarray and x.ndim == 2 and x.dtype.kind in _NUMERIC:
        return Table(name, x)
    if is_anndata(x) or is_raw(x):
        return layer_table(x, name)
    if (stored := Stored.of(x)) and len(x.shape) == 2:
        if np.isnan(x.shape).any():
            raise NMFValueError(f"The shape of {name} is unknown: call its compute_chunk_sizes().")
        return Table(name, stored)
    if isinstance(x, ExpressionSet):
        x = x.exprs
    if isinstance(x, pd.DataFrame):
        cells = cast(Any, x.sparse).to_coo() if _is_sparse_frame(x) else x
        return Table(name, cells, x.index, x.columns)
    if is_sparse(x):
        return Table(name, x)
    try:
        cells = _as_array(x)
    except ValueError:
        raise NMFValueError(f"The rows of {name} differ in length.") from None
    if cells.ndim == 0:
        raise NMFTypeError(f"{name} must be a matrix, not {type(x).__name__}.")
    if cells.ndim != 2:
        raise NMFValueError(
            f"{name} must be a matrix, with two dimensions; its shape is {cells.shape}."
        )
    if cells.dtype.kind in "mM":  # their nanoseconds would pass for numbers
        raise NMFTypeError(f"{name} holds times ({cells.dtype}), not real numbers. Convert them.")
    return Table(name, np.asarray(x, object) if cells.dtype.kind in "USc" else cells)


def as_columns(x: Any, name: str, read: Callable[[Any, str], Table] = as_table) -> Table:
    """Accept a matrix, or a vector as its only column."""
    if isinstance(x, pd.Series):
        x = x.to_frame()
    elif is_sparse(x) and x.ndim == 1:
        x = x.reshape(-1, 1)
    elif len(getattr(x, "shape", ())) != 2 and np.ndim(x) == 1:
        x = _as_array(x)[:, None]
    return read(x, name)

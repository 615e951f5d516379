"""V, checked and packed once, behind the few operations that algorithms need."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pynmfr.common.arguments import flag, match_name
from pynmfr.common.types import Floats
from pynmfr.data.table import Table, open_table, unusable
from pynmfr.errors import NMFValueError
from pynmfr.kernels.blocks import cuts
from pynmfr.kernels.factor import Factor
from pynmfr.kernels.sparse import Rows
from pynmfr.target.cells import nonzero_cells, stored_cells
from pynmfr.target.packing import Packed, pack
from pynmfr.target.remote import client_for, distribute
from pynmfr.target.streaming import stream

T = TypeVar("T")
# Beyond these, the squares of the products of a random start leave the range of the type.
LARGEST_SCALE = {np.float64: 1e70, np.float32: 1e9}
# Beside a cell whose square is so many times all the rest, single precision loses the rest.
_DWARFING = 1e4
IF_MISSING = "Fill it in, or pass na_rm=True to leave missing cells out."


class Target:
    """The matrix to approximate. It never changes, so all runs and ranks share it.

    Parameters
    ----------
    x : matrix
        Features by samples, dense or sparse. A large one on disk stays there, and a dask array
        stays on its workers, unless cells may be missing.
    name : str
        The argument's name, for messages.
    signed, na_rm : bool
        Whether negative cells are allowed, and missing ones.
    absent : {"zero", "missing"}
        What the cells are that a sparse `x` does not store.
    client : dask.distributed.Client, optional
        The cluster that does the runs or holds a dask array; for that, by default the one in use.
    dtype : {"float64", "float32"}, optional
        The precision in which V is multiplied, and a dense one held.
    can_stream, can_be_single : bool
        Whether the methods can fit a V that is outside memory, and one in single precision.

    Attributes
    ----------
    sums : pair of arrays
        The sums of the rows, and of the columns.
    storage : Storage
        What the kernels take for V. It has zeros in place of the missing cells.
    client : dask.distributed.Client or None
        Whose workers hold the storage.
    missing : int
        The number of missing cells.
    missing_cells, known_cells : sparse matrix or None
        Ones at the missing cells, unless most cells are absent; and ones at the known cells, if
        most are missing.
    missing_storage, known_storage : Storage or None
        The one of these patterns that the kernels go through.
    stores_zeros : bool
        Whether a pass over the storage visits the cells that are zero.
    """

    # The module `weights` sets these: the weights as given; their least positive and largest; and
    # those of the rows and the columns, if the known cells are not listed with theirs.
    weight: Any = None
    weight_range = 1.0, 1.0
    item_weights: tuple[Floats, Floats] | None = None

    def __init__(
        self,
        x: Any,
        name: str = "x",
        *,
        signed: bool = False,
        na_rm: bool = False,
        absent: str = "zero",
        client: Any = None,
        dtype: Any = None,
        can_stream: bool = True,
        can_be_single: bool = True,
    ) -> None:
        table, self.na_rm = open_table(x, name), flag(na_rm, "na_rm")
        self.absent = match_name(absent, ("zero", "missing"), "absent")
        if self.absent == "missing" and not table.is_sparse:
            raise NMFValueError(
                f'absent="missing" is for a sparse matrix, and {name} is dense. '
                "Mark its missing cells as NaN, and pass na_rm=True."
            )
        self.dtype, self._original = precision(dtype), table
        if not can_be_single:
            self.dtype = np.float64
        self.shape = n, p = table.shape
        self.features, self.samples = table.rows, table.columns
        if n == 0 or p == 0:
            raise NMFValueError(f"{name} is empty: it has {n} rows and {p} columns.")
        complete = not self.na_rm and self.absent == "zero"
        self.table, self.client = _placed(table, client, can_stream and complete)
        self.sparse, self.streamed = self.table.is_sparse, self.table.is_stored
        self._derived: dict[Any, Any] = {}
        self._load()
        self._check(signed)
        if self.dtype is np.float32 and self.largest**2 > _DWARFING * self.typical_size(2):
            self.dtype = np.float64
            self._load()

    def _load(self) -> None:
        n, p = self.shape
        self.storage, statistics, self.missing_cells, self.wide = self._packed()
        self.lowest, highest, self.sum_of_squares, self.nonzeros, size, along, across = statistics
        self.sums = (across, along) if self.wide else (along, across)
        self._find_known_cells()
        if self.missing == n * p:
            raise NMFValueError(f"Every cell of {self.table.name} is missing.")
        self.missing_storage = self.known_storage = None
        if self.known_cells is not None:
            self.known_storage, size = self.ones(self.wide), self.nonzeros
        elif self.missing:
            self.missing_storage = self.ones(self.wide)
        self.stores_zeros = not self.sparse and self.known_cells is None
        self.listed = self.missing if self.known_cells is None else self.known
        self.work = size + self.listed + n + p  # the numbers that one pass reads
        self.largest = max(highest, -self.lowest)  # in absolute value
        self.maximum = highest if highest > 0 else self.largest

    def _find_known_cells(self) -> None:
        """List the known cells if they are the fewer, so that a fit takes time in proportion."""
        cells, self.known_cells = self.shape[0] * self.shape[1], None
        if self.absent == "missing":
            known = stored_cells(self.table.cells)
            self.missing, self.missing_cells = cells - known.nnz, None
            if 2 * self.missing > cells:
                self.known_cells = known
            elif self.missing:
                self.missing_cells = _complement(known)
            return
        self.missing = 0 if self.missing_cells is None else self.missing_cells.nnz
        if 2 * self.missing > cells:
            self.known_cells = _complement(self.missing_cells)
            if not self.sparse:
                self.dtype = np.float64
                self.storage = Rows.of_dense(self.matrix.T if self.wide else self.matrix)

    def pattern(self, by_sample: bool) -> Rows:
        """Return the weights of the known cells if they are listed, and else of the missing."""
        return self.ones(by_sample)

    def ones(self, by_sample: bool) -> Rows:
        """Return ones at the `known_cells` if there are such, and else at the missing cells."""
        from scipy.sparse import csr_array  # slow to import

        cells = self.missing_cells if self.known_cells is None else self.known_cells
        cells = csr_array(self.shape) if cells is None else cells
        return self.derived(("ones", by_sample), lambda: Rows.of(cells.T if by_sample else cells))

    def known_sums(self, axis: int, others: Floats) -> Floats:
        """For each row (axis 0) or column, add up the `others` that meet it in a known cell."""
        if self.known_cells is not None:
            return np.asarray((self.known_cells.T if axis else self.known_cells) @ others)
        sums = np.full((self.shape[axis], *others.shape[1:]), others.sum(axis=0))
        if self.missing:
            sums -= (self.missing_cells.T if axis else self.missing_cells) @ others
        return sums

    def weighted_sums(self, axis: int, others: Floats) -> Floats:
        """Do as `known_sums`, with each of the `others` multiplied by its cell's weight."""
        return self.known_sums(axis, others)

    @property
    def typical_weights(self) -> tuple[Floats, Floats]:
        """Factors for the rows and for the columns, whose product is about a cell's weight."""
        return self.item_weights or (np.ones(self.shape[0]), np.ones(self.shape[1]))

    @property
    def weight_tiles(self) -> Any:
        """The weights as a dense storage, if a dense target has one for each cell."""
        return None

    def weighted_cells(self) -> Any:
        """Return each cell times its weight."""
        return self.matrix

    def known_counts(self, axis: int) -> Floats:
        """Count the known cells of each row (axis 0) or column."""
        return self.known_sums(axis, np.ones(self.shape[1 - axis]))

    @property
    def known(self) -> int:
        """The number of cells that are not missing."""
        return int(self.shape[0] * self.shape[1] - self.missing)

    @property
    def is_uniform(self) -> bool:
        """Whether all cells count, and alike."""
        return not self.missing and self.weight is None

    @property
    def has_uneven_weights(self) -> bool:
        """Whether some known cells weigh more than others."""
        return bool(self.weight_range[0] < self.weight_range[1])

    def means(self, axis: int) -> Floats:
        """Return the mean known cell of each row (axis 0) or column, or 0 if it has none."""
        return np.asarray(self.sums[axis] / np.maximum(self.known_counts(axis), 1))

    @property
    def reading(self) -> dict[str, Any]:
        """The arguments with which a fit reads any other matrix as it read this one."""
        absent = {"absent": self.absent} if self.absent == "missing" else {}
        return {"na_rm": True, **absent} if self.missing or absent else {}

    def _packed(self) -> Packed:
        if self.client is not None:
            return distribute(self.table, self.client, self.dtype)
        if self.table.is_stored:
            return stream(self.table, self.dtype)
        return pack(self.table, self.shape[1] > self.shape[0], self.na_rm, self.dtype)

    def _check(self, signed: bool) -> None:
        if not np.isfinite(self.sum_of_squares) or (self.lowest < 0 and not signed):
            self.refuse_unusable_cell(signed)
        limit = LARGEST_SCALE[self.dtype]
        # In single precision, a matrix that seems all zero may be one whose cells underflowed.
        if (self.largest or self.dtype is np.float32) and not 1 / limit <= self.largest <= limit:
            raise NMFValueError(
                f"The scale of {self.table.name} is out of range: its largest value is "
                f"{self.largest:g}, and must lie between {1 / limit:g} and "
                f"{limit:g} for {self.dtype.__name__}. Divide it by a constant."
            )

    def refuse_unusable_cell(self, signed: bool) -> None:
        """Name the first cell that cannot be fitted, if there is one."""
        for rows, columns, values in nonzero_cells(self.table):
            for at in np.flatnonzero(unusable(values, signed) & ~(self.na_rm & np.isnan(values))):
                self.table.refuse(rows[at], columns[at], values[at], _if_missing(self.table))

    def verify_files(self) -> None:
        """Raise if V came from files, and they have changed since."""
        if self._original.is_stored:
            self._original.cells.verify()

    def blocks(self, rank: int) -> int:
        """Count the threads that one pass can keep busy."""
        return len(self.storage.spans) if self.streamed else len(self.storage.cuts(rank)) - 1

    def by_sample(self) -> Rows:
        """Return a sparse storage of the non-zero cells, whose items are the samples."""
        if not self.sparse:
            return Rows.of_dense(self.matrix.T)
        return self.storage if self.wide else Rows.of(self.matrix.T)

    def factors(self, W: Floats, H: Floats) -> tuple[Factor, Factor]:
        """Copy W and H into the kernels' layout.

        Kernels check no bounds. Every factor that meets V is made here, so its shape is checked.
        """
        require_shapes(self.table.name, self.shape, W, H)
        rank, long, short = len(H), self.shape[self.wide], self.shape[not self.wide]
        A = Factor(rank, long, True, self.storage.cuts(rank))
        B = Factor(rank, short, False, cuts(short, rank, self.listed, len(A.cuts)))
        basis, coef = (B, A) if self.wide else (A, B)
        basis.items[:], coef.items[:] = W.T, H
        return basis, coef

    def derived(self, key: Any, build: Callable[[], T]) -> T:
        """Build something costly from V once, for all the runs that ask for it by `key`."""
        if key not in self._derived:
            self._derived[key] = build()
        return self._derived[key]  # type: ignore[no-any-return]

    @property
    def mean(self) -> float:
        return float(self.sums[0].sum()) / self.known

    @cached_property
    def typical_total(self) -> float:
        """The sum of V, if every row were like the median one: a few huge cells do not move it."""
        if self.lowest < 0:  # signed cells cancel in the sums
            return float(np.sqrt(self.sum_of_squares * self.nonzeros))
        sums = self.sums[0][self.sums[0] > 0]
        return float(np.median(sums)) * len(sums) if len(sums) else 0.0

    def typical_size(self, power: float) -> float:
        """Return about the sum of this power of the cells, leaving out any huge ones."""
        cells = max(self.nonzeros, 1)
        return float(cells * (self.typical_total / cells) ** power)

    @cached_property
    def matrix(self) -> Any:
        """V as a read-only array, or a sparse one, for code that cannot use the packed form."""
        table = self.table.loaded()
        if self.sparse:
            cells = table.cells
            return type(cells)((self._filled(cells.data), cells.indices, cells.indptr), self.shape)
        return self._filled(table.numbers())

    def _filled(self, cells: Any) -> Floats:
        values = np.asarray(np.nan_to_num(cells) if self.missing else cells, np.float64).view()
        values.flags.writeable = False
        return values


def _complement(pattern: Any) -> Any:
    return type(pattern)(~pattern.toarray())


def _if_missing(table: Table) -> str:
    kinds = getattr(table.cells, "dtypes", ())
    if any(isinstance(kind, pd.SparseDtype) and pd.isna(kind.fill_value) for kind in kinds):
        return (
            "Its sparse columns have NaN for every cell that they do not store, as pandas 3 makes "
            "them in from_spmatrix. If those are zeros, call fillna(0) on the frame. Only if they "
            "are unknown, pass na_rm=True."
        )
    return IF_MISSING


def read_like(parameters: Mapping[str, Any], table: Table, na_rm: bool) -> dict[str, Any]:
    """Return the arguments for `Target` that leave out what a fit with these parameters did."""
    absent = parameters.get("absent", "zero") if table.is_sparse else "zero"
    return {"na_rm": na_rm or parameters.get("na_rm", False), "absent": absent}


def precision(dtype: Any) -> Any:
    for known in LARGEST_SCALE:
        if dtype is known or str(dtype) == known.__name__:
            return known
    if dtype is None or dtype is float:
        return np.float64
    raise NMFValueError(f'dtype must be "float64" or "float32", not {dtype!r}.')


def _placed(table: Table, client: Any, can_stream: bool) -> tuple[Table, Any]:
    """Decide where V is during a fit: on a cluster's workers, on disk, or else in memory.

    Return the table, read whole in the last case, and in the first the cluster's client.
    """
    if table.is_stored and can_stream:
        if (holder := client_for(table, client)) is not None:
            return table, holder
        if not table.cells.is_small and (client is None or table.cells.is_portable):
            return table, None
    return table.loaded(), None


def require_shapes(name: str, shape: tuple[int, ...], W: Floats, H: Floats) -> None:
    """Refuse factors that cannot approximate a matrix of this `shape`."""
    if W.shape[1] != H.shape[0] or (W.shape[0], H.shape[1]) != shape or not len(H):
        sizes = [" x ".join(map(str, size)) for size in (shape, W.shape, H.shape)]
        raise NMFValueError(
            f"The shapes do not match: {name} is {sizes[0]}, W is {sizes[1]} and H is {sizes[2]}. "
            "They must be n x p, n x r and r x p, with r at least 1."
        )

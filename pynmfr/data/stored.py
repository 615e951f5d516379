"""Arrays that are not in this process's memory, and where to cut them for reading."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pynmfr.common.memory import require_memory
from pynmfr.common.types import Integers
from pynmfr.data.sources import MappedSource, Source, is_instance, sources_of_graph

# An array up to this size is read once and held, which makes each iteration several times faster.
MOST_BYTES_HELD = 2**28
# The cells in a slab. A local slab should fit in the cache. A remote one is a task for Dask, and is
# larger so that scheduling it costs little beside its work.
SLAB_CELLS, REMOTE_SLAB_CELLS = 2**20, 2**23
SLAB_ITEMS = 512  # slabs are cut at multiples of this, which the kernels' padding divides
# A slab grows to hold whole chunks of the array, but only up to this many cells.
_LARGEST_SLAB = 2**25
_KINDS = {
    "zarr": ("zarr", "Array"),
    "hdf5": ("h5py", "Dataset"),
    "dask": ("dask.array", "Array"),
    "csr": ("anndata.abc", "CSRDataset"),
    "csc": ("anndata.abc", "CSCDataset"),
}


@dataclass(frozen=True, eq=False)
class Stored:
    """A matrix on disk or on a cluster, from which parts are read as they are needed."""

    array: Any
    kind: str
    sources: Mapping[int, Source]  # the arrays on disk that it is read from, by their `id`
    transposed: bool = False
    kept: Integers | None = None  # the columns of `array` that it has, ascending, if not all
    change: Callable[[Any, slice], Any] | None = None  # of what is read, given its columns

    @classmethod
    def of(cls, x: Any) -> Self | None:
        """Wrap `x` if it is such a matrix."""
        if isinstance(x, np.memmap) and x.filename is not None:
            return cls(x, "memmap", {id(x): MappedSource(x)})
        kind = next((kind for kind, at in _KINDS.items() if is_instance(x, *at)), None)
        if kind is None:
            return None
        if kind == "dask":
            return cls(x, kind, sources_of_graph(x))
        source = Source(x.group if kind in ("csr", "csc") else x)
        return cls(source.array if kind == "zarr" else x, kind, {id(x): source})

    @property
    def name(self) -> str:
        """Its files, for messages."""
        return " or ".join(source.name for source in self.sources.values()) or "The dask array"

    def verify(self) -> None:
        """Raise if its files have changed. It checks every chunk, so call it once for a pass."""
        for source in self.sources.values():
            source.verify()

    def _oriented(self, pair: Any) -> Any:
        return tuple(pair[::-1] if self.transposed else pair)

    @property
    def shape(self) -> Any:
        n, p = self.array.shape
        return self._oriented((n, p if self.kept is None else len(self.kept)))

    @property
    def T(self) -> Self:
        return replace(self, transposed=not self.transposed)

    def keeping(self, columns: Integers) -> Self:
        """Return these ascending columns of the array, still unread."""
        if self.kind == "dask":
            return replace(self, array=self.array[:, columns])
        return replace(self, kept=columns)

    @property
    def is_sparse(self) -> bool:
        """Whether a part of it is a sparse matrix."""
        if self.kind == "dask":
            return hasattr(self.array._meta, "tocsr")
        return self.kind in ("csr", "csc")

    @property
    def size(self) -> int:
        """About the cells that are stored. Dask cannot tell for sparse chunks, unless it reads."""
        if self.kind in ("csr", "csc"):
            share = 1 if self.kept is None else len(self.kept) / self.array.shape[1]
            return int(self.array.group["data"].shape[0] * share)
        return math.prod(self.shape)

    @property
    def is_portable(self) -> bool:
        """Whether another process can read it, given this object."""
        return self.kind in ("zarr", "dask")

    @property
    def is_small(self) -> bool:
        return 8 * self.size <= MOST_BYTES_HELD

    def __getitem__(self, key: tuple[slice, slice]) -> Any:
        try:
            part = self._read(self._oriented(key))
        except Exception:
            self.verify()  # a changed file is the likely cause, and the clearer message
            raise
        if not any(source.is_zarr for source in self.sources.values()):
            self.verify()
        part = part.T if self.transposed else part
        return self.change(part, key[1]) if self.change else part

    def columns(self, positions: Integers) -> Any:
        """Read these ascending columns a slab at a time, so that the others are never all held."""
        from scipy import sparse  # slow to import

        parts = []
        for span in self.spans(1, SLAB_CELLS):
            if len(
                inside := positions[slice(*np.searchsorted(positions, [span.start, span.stop]))]
            ):
                parts.append(self[slice(None), span][:, inside - span.start])
        return sparse.hstack(parts) if self.is_sparse else np.hstack(parts)

    def view(self, axis: int, span: slice) -> Self:
        """Return some rows (axis 0) or columns of a memmap, still unread."""
        key = (slice(None), span) if axis else (span, slice(None))
        return replace(self, array=self.array[self._oriented(key)])

    def _read_kept(self, rows: slice, columns: Integers) -> Any:
        """Read a slab at a time, so that the other columns are never all in memory."""
        from scipy import sparse  # slow to import

        whole = replace(self, kept=None, transposed=False)
        axis, parts = whole.axis, []
        wanted = columns if axis else np.arange(*rows.indices(whole.shape[0]))
        for span in whole.spans(axis, SLAB_CELLS):
            if len(inside := wanted[slice(*np.searchsorted(wanted, [span.start, span.stop]))]):
                part = slice(int(inside[0]), int(inside[-1]) + 1)
                cells = whole._read((rows, part) if axis else (part, slice(None)))
                parts.append(cells[:, inside - part.start if axis else columns])
        library: Any = sparse if self.is_sparse else np
        return library.hstack(parts) if axis else library.vstack(parts)

    def _read(self, key: tuple[slice, slice]) -> Any:
        if self.kept is not None:
            return self._read_kept(key[0], self.kept[key[1]])
        if self.kind in ("csr", "csc"):
            return self._compressed(*key) if self.kind == "csr" else self._compressed(*key[::-1]).T
        if self.kind == "dask":
            return self.array[key].compute()
        (source,) = self.sources.values()
        return source.read(self.array[key])

    def _compressed(self, major: slice, minor: slice) -> Any:
        """Read AnnData's three arrays directly: it would load them whole for a minor slice."""
        from scipy.sparse import csr_array, vstack  # slow to import

        by_major, group = replace(self, transposed=self.kind == "csc"), self.array.group
        if minor != slice(None):
            spans = by_major.spans(0, SLAB_CELLS)
            return vstack([self._compressed(span, slice(None))[:, minor] for span in spans])[major]
        first, last, _ = major.indices(by_major.shape[0])
        pointers = group["indptr"][first : last + 1]
        cells = (group[name][pointers[0] : pointers[-1]] for name in ("data", "indices"))
        return csr_array((*cells, pointers - pointers[0]), (last - first, by_major.shape[1]))

    def whole(self, name: str) -> Any:
        """Read all of it, if there is memory for that and for a packed copy."""
        if not (self.kind == "dask" and self.is_sparse):
            require_memory(
                8 * self.size,
                f"This call needs all of {name} in memory, where it",
                "To stream it, fit with brunet, lee or hals from a random start, without na_rm; "
                "on a cluster, pass it as a Zarr or dask array.",
                copies=2,
            )
        cells = self[slice(None), slice(None)]
        self.verify()
        return cells

    def _chunk_shape(self) -> Any:
        """Return the shape of the pieces that the array is stored in."""
        n, p = self.array.shape
        chunks = self.array.chunksize if self.kind == "dask" else getattr(self.array, "chunks", ())
        by_column = self.kind == "csc" or (self.kind == "memmap" and self.array.flags.fnc)
        return self._oriented(chunks or ((n, 1) if by_column else (1, p)))

    def _least_slab(self, axis: int) -> int:
        """Count the cells in the thinnest slab that covers a chunk."""
        items = min(-(-self._chunk_shape()[axis] // SLAB_ITEMS) * SLAB_ITEMS, self.shape[axis])
        return int(items * self.shape[1 - axis])

    @property
    def axis(self) -> int:
        """The axis to cut: the one that reads each chunk once, or else the longer."""
        best = min((0, 1), key=self._least_slab)
        if self.kind in ("csr", "csc"):
            return int((self.kind == "csc") != self.transposed)
        if self._least_slab(best) <= _LARGEST_SLAB or self.is_sparse:
            return best
        return int(self.shape[1] > self.shape[0])

    def spans(self, axis: int, cells: int, unit: int = SLAB_ITEMS) -> list[slice]:
        """Cut an axis at multiples of `unit` into slabs of about so many `cells`."""
        length, chunk = self.shape[axis], self._chunk_shape()[axis]
        if self.kind == "memmap":
            chunk = 1  # nothing is decoded, so a cut anywhere costs little
        each = max(self.size // length, 1)
        is_a_slab = self.is_sparse or self._chunk_shape()[1 - axis] == self.shape[1 - axis]
        most = chunk if self.kind == "dask" and is_a_slab else _LARGEST_SLAB // each
        items = -(-max(cells // each, min(chunk, most), 1) // unit) * unit
        return [slice(first, min(first + items, length)) for first in range(0, length, items)]

"""The files behind a matrix on disk: noticing when they change, or are out of reach.

Zarr reads a chunk that it cannot find as zeros, and a memory map shows whatever its file holds
now. Neither raises an error, so the checks are made here.
"""

import io
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from stat import S_ISDIR
from typing import Any

import numpy as np

from pynmfr.errors import NMFValueError

_SHORTEST_READ = 2048  # bytes; shorter pieces of a file would spend their time in system calls


class SourceError(NMFValueError):
    """The data are not those that the call began with, so no part of the call can go on."""


def changed(name: str) -> SourceError:
    return SourceError(
        f"{name} was changed or deleted while it was in use. "
        "Open it again once nothing writes to it, and repeat the call."
    )


def out_of_reach(name: str) -> SourceError:
    return SourceError(
        f"The Zarr store {name} is missing or incomplete. On a cluster, every worker must see the "
        "same store at that path: put it on a shared disk, or pass the matrix from memory."
    )


def is_instance(x: Any, module: str, name: str) -> bool:
    """Test for a library's class without importing it: whoever holds one already has."""
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def _path_of(x: Any) -> Path | None:
    """Return the local file or folder that holds an array or a group, if it has one."""
    path, store = getattr(x, "filename", None), getattr(x, "store", None)
    if is_instance(x, "h5py", "HLObject"):
        path = x.file.filename
    elif is_instance(store, "zarr.storage", "LocalStore"):
        path = Path(x.store.root, x.path)
    elif is_instance(store, "zarr.storage", "DirectoryStore"):  # its name in Zarr 2
        path = Path(x.store.path, x.path)
    return None if path is None else Path(path).absolute()


class Source:
    """An array in a file or a store, and what its files were like when the call began."""

    def __init__(self, array: Any) -> None:
        self.array, self.path = array, _path_of(array)
        store = getattr(array, "store", "")
        self.name = repr(str(self.path or store))
        self.is_zarr = is_instance(array, "zarr", "Array") or is_instance(array, "zarr", "Group")
        self.stamps = self.current_stamps()
        if self.is_zarr:
            found = self.reopened()
            if getattr(found, "shape", None) != getattr(array, "shape", None):
                raise changed(self.name)
            if self.path:  # which is absolute, so no working directory matters from here on
                self.array = found

    def reopened(self) -> Any:
        """Open a Zarr array or group anew, which fails if its store is not there."""
        import zarr

        x, place = self.array, self.path or getattr(self.array, "store_path", None)
        try:
            return zarr.open(place or x.store, mode="r", path=None if place else x.path)
        except (OSError, ValueError, KeyError) as error:
            raise out_of_reach(self.name) from error

    def current_stamps(self) -> dict[str, tuple[int, int, int]]:
        """Return the size, the time and the identity of the file, or of each file of a store."""
        stamps: dict[str, tuple[int, int, int]] = {}
        if self.path is None:
            return stamps
        for file in self.path.rglob("*") if self.is_zarr else [self.path]:
            with suppress(OSError):  # one that has gone is missed in the comparison
                if not S_ISDIR((status := file.stat()).st_mode):
                    name = file.relative_to(self.path).as_posix()
                    stamps[name] = status.st_size, status.st_mtime_ns, status.st_ino
        return stamps

    def verify(self) -> None:
        """Raise if the files have changed."""
        if self.current_stamps() != self.stamps:
            raise changed(self.name)
        if self.is_zarr and not self.path:
            self.reopened()

    def read(self, part: Any) -> Any:
        """Return, in memory, what slicing the array gave."""
        return np.asarray(part)


class _ZarrOnWorker:
    """Stands for a Zarr array in a dask graph, and reads only where its store is complete."""

    def __init__(self, source: Source) -> None:
        self._source, self._checked = source, False

    def __reduce__(self) -> Any:
        return _ZarrOnWorker, (self._source,)  # each worker checks for itself

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source.array, name)

    def __getitem__(self, key: Any) -> Any:
        source = self._source
        if not self._checked:
            source.reopened()
            # Only sizes are the same on machines that each hold a copy of the store.
            here = source.current_stamps()
            if any(here.get(name, [-1])[0] != size for name, (size, *_) in source.stamps.items()):
                raise out_of_reach(source.name)
            self._checked = True
        return source.array[key]


def _taken_apart(graph: Any, pickled: io.BytesIO) -> list[Any]:
    """Pickle a dask graph without the arrays and futures in it, and return those.

    Pickling is the one walk that reaches into every kind of layer and task, and into closures.
    """
    from cloudpickle import Pickler

    kinds = [
        ("numpy", "ndarray"),
        ("zarr", "Array"),
        ("h5py", "Dataset"),
        ("distributed", "Future"),
    ]
    classes = tuple(getattr(sys.modules.get(module), name, ()) for module, name in kinds)
    found: list[Any] = []

    class Writer(Pickler):  # type: ignore[misc]
        def persistent_id(self, x: Any) -> int | None:
            if not isinstance(x, classes):
                return None
            found.append(x)
            return len(found) - 1

    Writer(pickled).dump(graph)
    return found


def sources_of_graph(array: Any) -> dict[int, Source]:
    """Return the arrays on disk from which a dask array is computed, each by its `id`."""
    found: dict[int, Any] = {}
    for layer in array.dask.layers.values():
        with suppress(TypeError, pickle.PicklingError):  # a local graph may hold a lock, say
            found |= {id(x): x for x in _taken_apart(layer, io.BytesIO())}
    return {
        key: Source(x) for key, x in found.items() if is_instance(x, "zarr", "Array") or _path_of(x)
    }


def for_workers(array: Any, sources: Mapping[int, Source]) -> Any:
    """Return a dask array like `array`, whose workers check the Zarr stores that they read."""
    guards = {key: _ZarrOnWorker(source) for key, source in sources.items() if source.is_zarr}
    if not guards:
        return array
    found = _taken_apart(array, pickled := io.BytesIO())

    class Reader(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return guards.get(id(found[number]), found[number])

    return Reader(io.BytesIO(pickled.getvalue())).load()


def _place_in_file(address: int) -> tuple[str, int] | None:
    """Return the file that Linux has mapped at `address` and the offset in it, if it has a name."""
    with suppress(OSError), open("/proc/self/maps", errors="surrogateescape") as maps:
        for line in maps:
            start, _, rest = line.partition("-")
            if int(start, 16) <= address < int(rest.partition(" ")[0], 16):
                _, access, offset, _, _, *path = rest.rstrip("\n").split(maxsplit=5)
                if access.endswith("s") and Path(*path).is_file():  # shared, and not deleted
                    return path[0], address - int(start, 16) + int(offset, 16)
    return None


class MappedSource(Source):
    """A memory map. Touching one whose file was cut short kills the process, so the file is read.

    Where that cannot be done, the map is used just after a check of its file.
    """

    def __init__(self, array: Any) -> None:
        super().__init__(array)
        self._place = _place_in_file(array.ctypes.data)
        if array._mmap.size() < len(array._mmap):
            raise changed(self.name)

    def read(self, part: Any) -> Any:
        self.verify()
        part = np.asarray(part)
        lines = part.T if (by_column := part.strides[0] < part.strides[1]) else part
        pieces = lines.reshape(1, -1) if lines.flags.c_contiguous else lines
        is_quick = len(pieces) == 1 or pieces[:1].nbytes >= _SHORTEST_READ
        if not (self._place and is_quick and pieces[:1].flags.c_contiguous):
            return part.copy("K")
        (path, offset), copy = self._place, np.empty(pieces.shape, part.dtype)
        offset += part.ctypes.data - self.array.ctypes.data
        with open(path, "rb") as file:
            for number, piece in enumerate(copy.view(np.uint8)):
                file.seek(offset + number * pieces.strides[0])
                if file.readinto(piece) != len(piece):
                    raise changed(self.name)
        return copy.reshape(lines.shape).T if by_column else copy.reshape(lines.shape)

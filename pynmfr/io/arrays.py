"""Formats that declare their size: NumPy's, Matrix Market, 10x folders and AnnData's."""

import gzip
import math
import zipfile
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import suggestion
from pynmfr.common.extras import needs_extra
from pynmfr.common.memory import require_memory
from pynmfr.data.table import Table, as_table, open_table
from pynmfr.errors import NMFValueError
from pynmfr.io.delimited import TextFile

_MOST_DEFLATED = 1032  # bytes that one compressed byte can stand for


def choose(name: str | None, names: list[str], what: str) -> str:
    """Return the part of a file that was asked for, or its only one."""
    if name is None and len(names) != 1:
        raise NMFValueError(f"It has {len(names)} {what}s, {names}. Choose one with name=.")
    if name is not None and name not in names:
        raise NMFValueError(f"It has no {what} {name!r}. {suggestion(name, names)}")
    return names[0] if name is None else name


def _require_in_file(size: int, shape: tuple[int, ...], file_size: int) -> None:
    if size > file_size:
        raise NMFValueError(f"It declares a size of {shape}, which is more than the file holds.")


def _require_memory(size: float, shape: tuple[int, ...] | None = None) -> None:
    what = "Reading it" if shape is None else f"It declares a size of {shape}. Reading that"
    require_memory(size, what, "A .npy or .h5ad file can stay on disk, with backed=True.")


def _checked(x: Any) -> Any:
    if x.dtype.kind not in "biuf":
        raise NMFValueError(f"It holds values of type {x.dtype}, not real numbers.")
    if not isinstance(x, np.ndarray):
        _require_memory(8 * sum(x.shape), x.shape)
    return as_table(x, "Its array").cells


def _check_header(stream: IO[bytes], file_size: int, backed: bool = False) -> int:
    """Return the bytes that the array of a .npy stream takes."""
    npy = np.lib.format
    old = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise NMFValueError("It holds pickled objects, which could run code. Save plain numbers.")
    size = int(math.prod(shape) * dtype.itemsize)
    if not backed:
        _require_in_file(size, shape, file_size)
        _require_memory(size, shape)
    return size


def read_npy(path: Path, backed: bool) -> Any:
    """Read the file of ``numpy.save``."""
    with path.open("rb") as stream:
        _check_header(stream, path.stat().st_size, backed)
    cells = np.load(path, "r" if backed else None, allow_pickle=False)
    return cells if backed else _checked(cells)


def read_npz(path: Path, name: str | None) -> Any:
    """Read the file of ``numpy.savez`` or of ``scipy.sparse.save_npz``."""
    from scipy.sparse import load_npz

    with zipfile.ZipFile(path) as archive:
        members = {member.removesuffix(".npy"): member for member in archive.namelist()}
        sparse = {"format", "shape", "data"} <= set(members)
        keys = list(members) if sparse else [choose(name, list(members), "array")]
        size = 0
        for key in keys:
            with archive.open(members[key]) as stream:
                size += _check_header(stream, archive.getinfo(members[key]).file_size)
    if sparse:
        _require_memory(size * (1 if "indptr" in members else 2))  # other layouts are converted
        return _checked(load_npz(path))
    with np.load(path, allow_pickle=False) as arrays:
        return _checked(arrays[keys[0]])


def read_market(path: Path) -> Any:
    """Read a Matrix Market file."""
    from scipy.io import mminfo, mmread

    n, p, entries, form, field, symmetry = mminfo(path)
    file_size = path.stat().st_size * (_MOST_DEFLATED if path.suffix == ".gz" else 1)
    entries = n * p if form == "array" else entries
    _require_in_file(entries, (n, p, entries), file_size)
    # A sparse entry is held as a triplet, and then compressed. A symmetric one stands for two.
    each = 8 if form == "array" else 28 if symmetry == "general" else 56
    _require_memory(8 * (n + p) + each * entries, (n, p, entries))
    _require_whole_values(path, field)
    return _checked(mmread(path))


def _require_whole_values(path: Path, field: str) -> None:
    """Refuse the values that SciPy would cut short unasked, such as 1,5."""
    allowed = b"0123456789+- \t\r\n" + (b".eEinfaINFA" if field != "integer" else b"")
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
        line = next((i for i, text in enumerate(stream, 2) if text.strip()[:1].isdigit()), 0)
        while block := stream.read(2**20):
            if foreign := block.translate(None, allowed)[:1]:
                line += block.count(b"\n", 0, block.index(foreign))
                raise NMFValueError(
                    f"On line {line}, {chr(foreign[0])!r} is no part of a plain {field} value."
                )
            line += block.count(b"\n")


def _member(folder: Path, *names: str) -> Path:
    found = [path for name in names for end in ("", ".gz") for path in folder.glob(f"*{name}{end}")]
    found = [path for path in found if not path.name.startswith(".")]
    if len({path.name.removesuffix(".gz") for path in found}) != 1:
        raise NMFValueError(f"A 10x folder has one {' or '.join(names)}; this has {len(found)}.")
    return found[0]


def read_10x(folder: Path, encoding: str) -> Any:
    """Read Cell Ranger's matrix, with its feature IDs and barcodes."""
    cells = read_market(_member(folder, "matrix.mtx"))
    files = _member(folder, "features.tsv", "genes.tsv"), _member(folder, "barcodes.tsv")
    labels = []
    for path, size in zip(files, cells.shape, strict=True):
        labels.append(pd.Index([row[0] for _, row in TextFile(path, encoding).records("\t")]))
        if len(labels[-1]) != size:
            raise NMFValueError(
                f"{path.name} has {len(labels[-1]):,} lines, where the matrix needs {size:,}."
            )
    return _labelled(cells, *labels)


def read_h5ad(path: Path, name: str | None, backed: bool) -> Any:
    """Read X or one layer of an AnnData file, and turn it to features by samples."""
    with needs_extra():
        import h5py
        from anndata.io import read_elem, sparse_dataset

    sizes = []

    def count(_: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.shape:
            sizes.append(math.prod(node.shape) * node.dtype.itemsize)
            _require_memory(sum(sizes), node.shape)

    file = h5py.File(path, "r")  # if backed, it closes once nothing refers to its matrix
    with nullcontext() if backed else file:
        places = {"X": "X"} if "X" in file else {}
        places |= {layer: f"layers/{layer}" for layer in file.get("layers", ())}
        node = file[places[choose(name or "X", list(places), "layer")]]
        for part in file["var"], file["obs"], *([] if backed else [node]):
            count("", part) if isinstance(part, h5py.Dataset) else part.visititems(count)
        if backed:
            stored = node if isinstance(node, h5py.Dataset) else sparse_dataset(node)
            cells = open_table(stored, "Its array").cells.T
        else:
            cells = _checked(read_elem(node)).T
        rows, columns = (pd.DataFrame(read_elem(file[axis])).index for axis in ("var", "obs"))
    if cells.shape != (len(rows), len(columns)):
        raise NMFValueError("Its matrix does not have the size of its obs and var.")
    return _labelled(cells, rows, columns)


def _labelled(cells: Any, rows: pd.Index, columns: pd.Index) -> pd.DataFrame | Table:
    if isinstance(cells, np.ndarray):
        return pd.DataFrame(cells, rows, columns, copy=False)
    # A sparse DataFrame has an object for each column, which is too slow for single cells.
    return Table("x", cells, rows, columns)

"""Formats that declare their size: NumPy's, MATLAB's, Matrix Market, Parquet and Feather."""

import inspect
import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from pynmfr.common.extras import needs_extra
from pynmfr.common.memory import require_memory
from pynmfr.data.expression_set import ExpressionSet
from pynmfr.data.table import Table, annotations, as_table, open_table
from pynmfr.errors import NMFValueError
from pynmfr.io.textfiles import decompressed


def choose(name: str | None, names: list[str], what: str) -> str:
    """Return the part of a file that was asked for, or its only one."""
    if name is None and len(names) != 1:
        raise NMFValueError(f"It has {len(names)} {what}s, {names}. Choose one with name=.")
    if name is not None and name not in names:
        raise NMFValueError(f"It has no {what} {name!r}, only {names}.")
    return names[0] if name is None else name


def _require_in_file(size: int, shape: tuple[int, ...], file_size: int) -> None:
    if size > file_size:
        raise NMFValueError(f"It declares a size of {shape}, which is more than the file holds.")


def require_room(size: float, shape: tuple[int, ...] | None = None) -> None:
    """Refuse to read `size` bytes, for an array of that `shape`, unless they fit in memory."""
    what = "Reading it" if shape is None else f"It declares a size of {shape}. Reading that"
    require_memory(size, what, "A .npy, .loom or AnnData file can stay on disk, with backed=True.")


def checked(x: Any) -> Any:
    """Return an array that was read, provided it is a valid matrix of real numbers."""
    if x.dtype.kind not in "biuf":
        raise NMFValueError(f"It holds values of type {x.dtype}, not real numbers.")
    if not isinstance(x, np.ndarray):
        require_room(8 * sum(x.shape), x.shape)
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
        require_room(size, shape)
    return size


def read_npy(path: Path, backed: bool) -> Any:
    """Read the file of ``numpy.save``."""
    with path.open("rb") as stream:
        _check_header(stream, path.stat().st_size, backed)
    cells = np.load(path, "r" if backed else None, allow_pickle=False)
    return cells if backed else checked(cells)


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
        require_room(size * (1 if "indptr" in members else 2))  # other layouts are converted
        return checked(load_npz(path))
    with np.load(path, allow_pickle=False) as arrays:
        return checked(arrays[keys[0]])


def _as_arrays(reader: Any) -> Any:
    """Ask for sparse arrays, as SciPy allows from 1.15 and expects from 1.18."""
    return {"spmatrix": False} if "spmatrix" in inspect.signature(reader).parameters else {}


def read_matlab(path: Path, name: str | None) -> Any:
    """Read the named variable of a .mat file, or its only matrix."""
    from scipy.io import loadmat, matlab, whosmat

    try:
        found = {key: (shape, kind) for key, shape, kind in whosmat(str(path))}
        numeric = [key for key in found if found[key][1] not in ("char", "cell", "struct")]
        matrices = [key for key in numeric if min(found[key][0]) > 1]
        name = choose(name, [*found] if name else matrices or [*found], "variable")
        return checked(loadmat(str(path), variable_names=[name], **_as_arrays(loadmat))[name])
    except (NotImplementedError, TypeError, matlab.MatReadError) as error:
        raise NMFValueError(f"{error}. In MATLAB, save a plain matrix with -v7.") from None


def read_market(path: Path) -> Any:
    """Read a Matrix Market file."""
    from scipy.io import mminfo, mmread

    n, p, entries, form, field, symmetry = mminfo(path)
    entries = n * p if form == "array" else entries
    # A sparse entry is held as a triplet, and then compressed. A symmetric one stands for two.
    each = 8 if form == "array" else 28 if symmetry == "general" else 56
    require_room(8 * (n + p) + each * entries, (n, p, entries))
    with decompressed(path) as stream:
        _require_plain_values(stream, field)
        _require_in_file(entries, (n, p, entries), stream.tell())
    return checked(mmread(path, **_as_arrays(mmread)))


def _require_plain_values(stream: IO[bytes], field: str) -> None:
    """Refuse the values that SciPy would cut short unasked, such as 1,5."""
    allowed = b"0123456789+- \t\r\n" + (b".eEinfaINFA" if field != "integer" else b"")
    line = next((i for i, text in enumerate(stream, 2) if text.strip()[:1].isdigit()), 0)
    while block := stream.read(2**20):
        if foreign := block.translate(None, allowed)[:1]:
            line += block.count(b"\n", 0, block.index(foreign))
            raise NMFValueError(
                f"On line {line}, {chr(foreign[0])!r} is no part of a plain {field} value."
            )
        line += block.count(b"\n")


def read_arrow(path: Path) -> pd.DataFrame:
    """Read a Parquet or Feather file."""
    with needs_extra():
        from pyarrow import feather, parquet

    table = (parquet if path.suffix.lower() in (".parquet", ".pq") else feather).read_table(path)
    frame: pd.DataFrame = table.to_pandas(split_blocks=True, self_destruct=True)
    return frame


def as_result(x: Any, annotated: bool = False) -> Any:
    """Give a table the type that users get: the same for the same data, whatever the format."""
    if isinstance(x, ExpressionSet) or not (annotated or isinstance(x, Table)):
        return x
    x = open_table(x, "x")
    if x.is_sparse or x.is_stored:
        # A sparse DataFrame has an object for each column, which is too slow for single cells.
        return x.cells if x.rows is None and x.columns is None and not annotated else x
    if not annotated:
        return x.relabel(x.cells)
    frame = pd.DataFrame(x.cells, x.rows, x.columns, copy=False)
    features, samples = (
        pd.DataFrame(index=names) if notes.empty else notes.set_axis(names)
        for notes, names in zip(annotations(x), frame.axes, strict=True)
    )
    return ExpressionSet(frame, samples, features)

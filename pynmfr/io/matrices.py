"""Reading a matrix from a file of any supported format."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pynmfr.common.arguments import flag, whole_number
from pynmfr.common.suffixes import split_suffix
from pynmfr.errors import NMFError, NMFTypeError, NMFValueError
from pynmfr.io import arrays, single_cell
from pynmfr.io.columns import Roles, from_frame
from pynmfr.io.delimited import read_delimited, read_gct
from pynmfr.io.r.matrices import read_r_matrix
from pynmfr.io.textfiles import TextFile
from pynmfr.io.workbooks import read_workbook

_ROLES = {"row_names", "drop", "keep", "columns", "na_values"}
# For each format: its extensions, and the options that apply to it.
_FORMATS: dict[str, tuple[str, set[str]]] = {
    "text": ("", {"sep", "decimal", "header", "skip", *_ROLES}),
    "GCT": (".gct", {"decimal", *_ROLES}),
    "Excel": (".xlsx .xlsm", {"name", "header", "skip", *_ROLES}),
    "Arrow": (".parquet .pq .feather .arrow", _ROLES),
    "R": (".rds .rdata .rda", {"name", *_ROLES}),
    "HDF5": (".h5ad .h5 .hdf5 .loom .h5mu .h5seurat .gctx", {"name", "backed"}),
    "Zarr": (".zarr", {"name", "backed"}),
    "10x": ("", {"name"}),
    "Matrix Market": (".mtx .mm", set()),
    "MATLAB": (".mat", {"name"}),
    ".npy": (".npy", {"backed"}),
    ".npz": (".npz", {"name"}),
}
# What the libraries raise on a damaged file.
_DAMAGE = (ValueError, LookupError, EOFError, OverflowError, SyntaxError, NotImplementedError)


def format_of(file: Path) -> tuple[str, set[str]]:
    """Return the format of a file, and the options that apply to it."""
    suffix, compression = split_suffix(file)
    kind = next((kind for kind, (ends, _) in _FORMATS.items() if suffix in ends.split()), "text")
    if file.is_dir() and kind != "Arrow":
        kind = "Zarr" if (file / ".zgroup").exists() or (file / "zarr.json").exists() else "10x"
    is_market = kind == "Matrix Market" and compression in (".gz", ".bz2")
    if compression and kind not in ("text", "GCT", "R") and not is_market:
        raise NMFValueError(f"Cannot read {str(file)!r}. It must be unpacked from {compression}.")
    return kind, _FORMATS[kind][1]


def _listed(given: Any, name: str) -> list[Any]:
    keys = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if name == "na_values":
        return [*map(str, keys)]
    if not all(isinstance(key, str | int | np.integer) and type(key) is not bool for key in keys):
        raise NMFTypeError(f"{name} must be the titles or positions of columns, not {given!r}.")
    if name == "columns" and not keys:
        raise NMFValueError("columns is empty, and so chooses no sample.")
    return [key if isinstance(key, str) else int(key) for key in keys]


def read_matrix(
    path: str | os.PathLike[str],
    *,
    columns: str | Sequence[str | int] | None = None,
    na_values: str | float | Sequence[str | float] | None = None,
    name: str | None = None,
    header: bool | None = None,
    row_names: bool | str | Sequence[str | int] | None = None,
    drop: str | int | Sequence[str | int] | None = None,
    keep: str | int | Sequence[str | int] | None = None,
    annotated: bool = False,
    sep: str | None = None,
    decimal: str | None = None,
    skip: int = 0,
    encoding: str = "utf-8-sig",
    backed: bool = False,
) -> Any:
    """Read a matrix of features by samples, ready for `nmf`.

    Columns that hold text, or have a well-known title such as ``Length``, describe the rows.
    One of them gives the row names. The others are set aside, and a warning names them. If the
    rest are not all of one kind, the error lists their families, each with its `columns`.

    Parameters
    ----------
    path : str or path
        Delimited text, .gct or .mtx, each perhaps gzipped; .xlsx, .parquet, .feather, .npy, .npz,
        .mat, .h5ad, .h5, .loom, .rds or .RData; or a 10x or Zarr folder. The extension decides.
    columns : str or list, optional
        The samples: a shell pattern such as ``"LFQ intensity *"``, or a list of titles, patterns
        or positions from 0. They keep the file's order.
    na_values : str, number or list, optional
        What marks a missing cell, beside an empty one and ``NA``.
    name : str, optional
        The sheet, array, variable, layer, feature type or R object, where a file has several.
    header : bool, optional
        Whether the first row holds titles. Needed where the file is ambiguous.
    row_names : bool, str or list, optional
        Whether the first column names the rows; or the title of the column that does; or a list
        of titles or of positions from 0, whose cells are joined with colons.
    drop, keep : str, int or list, optional
        Columns that are not samples, and columns that are, whatever they look like.
    annotated : bool
        Return an ExpressionSet, with what the file says about the features as ``fData`` and about
        the samples as ``pData``. A Table always has these.
    sep, decimal : str, optional
        The field separator and the decimal mark. By default the first rows decide.
    skip : int
        Lines to leave out at the top. A plain title is left out unasked.
    encoding : str
        Of a text file.
    backed : bool
        Leave the numbers of an .npy, .loom or AnnData file on disk, for `nmf` to stream.

    Returns
    -------
    DataFrame, ndarray, sparse array, Table or ExpressionSet
        A DataFrame if the file has labels. Sparse data with labels is a Table, with the sparse
        array as ``cells`` and the labels as ``rows`` and ``columns``.

    See Also
    --------
    readRDS : Fits, and data frames as they are, from R's files.
    write_table : Write a text file or a workbook that reads back.

    Examples
    --------
    >>> _ = (folder / "counts.csv").write_text("gene;a;b\\n007;1,5;2\\n")
    >>> read_matrix(folder / "counts.csv").to_dict("index")
    {'007': {'a': 1.5, 'b': 2.0}}
    """
    if not isinstance(path, str | os.PathLike):
        raise NMFTypeError(f"path must be the name of a file, not {type(path).__name__}.")
    file = Path(path).expanduser()
    header = header if header is None else flag(header, "header")
    given: dict[str, Any] = {"row_names": row_names, "drop": drop, "keep": keep, "columns": columns}
    given |= {"na_values": na_values}
    # As in R, row_names=1 is the first column. A position is given in a list.
    is_switch = isinstance(row_names, int | np.integer | np.bool_)
    switch: dict[str, Any] = (
        {"row_names": flag(given.pop("row_names"), "row_names")} if is_switch else {}
    )
    roles = Roles(**switch, **{key: _listed(x, key) for key, x in given.items() if x is not None})
    if sep is not None and (not isinstance(sep, str) or len(sep) != 1):
        raise NMFValueError(f"sep must be one character, not {sep!r}.")
    if decimal not in (None, ".", ","):
        raise NMFValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    text = TextFile(file, encoding, whole_number(skip, "skip"))
    (kind, options), annotated = format_of(file), flag(annotated, "annotated")
    given |= switch | {"name": name, "header": header, "sep": sep, "decimal": decimal}
    given |= {"backed": flag(backed, "backed") or None, "skip": skip or None}
    for option, value in given.items():
        if value is not None and option not in options:
            raise NMFTypeError(f"{option} does not apply to {kind} files.")
    if kind == "R":
        return read_r_matrix(file, name, roles, annotated)
    readers: dict[str, Callable[[], Any]] = {
        "text": lambda: read_delimited(text, sep, decimal, header, roles),
        "GCT": lambda: read_gct(text, decimal, roles),
        "Excel": lambda: read_workbook(file, name, text.skip, header, roles),
        "Arrow": lambda: from_frame(arrays.read_arrow(file), roles),
        "HDF5": lambda: single_cell.read_hdf5(file, name, backed),
        "Zarr": lambda: single_cell.read_zarr(file, name, backed),
        "10x": lambda: single_cell.read_10x(file, name, encoding),
        "Matrix Market": lambda: arrays.read_market(file),
        "MATLAB": lambda: arrays.read_matlab(file, name),
        ".npy": lambda: arrays.read_npy(file, backed),
        ".npz": lambda: arrays.read_npz(file, name),
    }
    try:
        file.stat()
        return arrays.as_result(readers[kind](), annotated)
    except OSError as error:
        cause = f"{error.strerror or error}."
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        cause = str(error) if isinstance(error, NMFError) else f"{str(error).rstrip('.')}."
    raise NMFValueError(f"Cannot read {os.fspath(path)!r}. {cause}")

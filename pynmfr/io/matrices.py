"""Reading a matrix from a file of any supported format."""

import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

from pynmfr.common.arguments import flag, whole_number
from pynmfr.errors import NMFError, NMFTypeError, NMFValueError
from pynmfr.io import arrays
from pynmfr.io.delimited import TextFile, read_delimited, read_gct
from pynmfr.io.r.matrices import read_r_matrix
from pynmfr.io.workbooks import read_workbook

_TEXT = {"sep", "decimal", "header", "row_names", "skip", "exact"}
_OPTIONS = {
    **{kind: {"name"} for kind in (".rds", ".rdata", ".rda", ".npz")},
    ".h5ad": {"name", "backed"},
    ".npy": {"backed"},
    **{kind: {"name", "header", "row_names", "skip"} for kind in (".xlsx", ".xlsm")},
    **{kind: set[str]() for kind in (".mtx", ".mm", "10x")},
    ".gct": {"decimal", "exact"},
}
_UNSUPPORTED = ".xls", ".ods", ".h5", ".loom", ".mat", ".parquet", ".pkl", ".zip", ".bz2", ".xz"
# What the libraries raise on a damaged file.
_DAMAGE = (ValueError, LookupError, EOFError, OverflowError, SyntaxError)


def read_matrix(
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    header: bool | None = None,
    row_names: bool | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skip: int = 0,
    encoding: str = "utf-8-sig",
    exact: bool | None = None,
    backed: bool = False,
) -> Any:
    """Read a matrix of features by samples, ready for `nmf`.

    Parameters
    ----------
    path : str or path
        Delimited text, .gct or .mtx, each perhaps gzipped; .xlsx, .npy, .npz, .h5ad, .rds or
        .RData; or a 10x folder. The extension decides.
    name : str, optional
        The sheet, array, layer or R object, where a file has several.
    header, row_names : bool, optional
        Whether the first row and the first column are labels. Needed where the file is ambiguous.
    sep, decimal : str, optional
        The field separator and the decimal mark. By default the first rows decide.
    skip : int
        Lines to leave out at the top. A plain title is left out unasked.
    encoding : str
        Of a text file.
    exact : bool, optional
        Whether to round every number correctly, which is slower than pandas' conversion.
        By default, files under 20 MB are read exactly.
    backed : bool
        Leave the numbers of an .npy or .h5ad file on disk, for `nmf` and `project` to stream.

    Returns
    -------
    DataFrame, ndarray, sparse array or Table
        A DataFrame if the file has labels. Sparse data with labels is a Table, with the sparse
        array as ``cells`` and the labels as ``rows`` and ``columns``.

    Examples
    --------
    >>> _ = (folder / "counts.csv").write_text("gene;a;b\\n007;1,5;2\\n")
    >>> read_matrix(folder / "counts.csv").to_dict("index")
    {'007': {'a': 1.5, 'b': 2.0}}
    """
    if not isinstance(path, str | os.PathLike):
        raise NMFTypeError(f"path must be the name of a file, not {type(path).__name__}.")
    file = Path(path).expanduser()
    switches = {"header": header, "row_names": row_names, "exact": exact}
    header, row_names, exact = (v if v is None else flag(v, k) for k, v in switches.items())
    if sep is not None and (not isinstance(sep, str) or len(sep) != 1):
        raise NMFValueError(f"sep must be one character, not {sep!r}.")
    if decimal not in (None, ".", ","):
        raise NMFValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    text = TextFile(file, encoding, whole_number(skip, "skip"))
    kind = "10x" if file.is_dir() else Path(file.name.lower().removesuffix(".gz")).suffix
    given: dict[str, Any] = switches | {"name": name, "sep": sep, "decimal": decimal}
    given |= {"backed": flag(backed, "backed") or None, "skip": skip or None}
    for option, value in given.items():
        if value is not None and option not in _OPTIONS.get(kind, _TEXT):
            raise NMFTypeError(f"{option} does not apply to {kind or 'text'} files.")
    if kind in (".rds", ".rdata", ".rda"):
        return read_r_matrix(file, name=name)
    try:
        file.stat()
        match kind:
            case "10x":
                return arrays.read_10x(file, encoding)
            case ".mtx" | ".mm":
                return arrays.read_market(file)
            case ".npy":
                return arrays.read_npy(file, backed)
            case ".npz":
                return arrays.read_npz(file, name)
            case ".h5ad":
                return arrays.read_h5ad(file, name, backed)
            case ".xlsx" | ".xlsm":
                return read_workbook(file, name, text.skip, header, row_names)
            case ".gct":
                return read_gct(text, decimal, exact)
        if kind in _UNSUPPORTED:
            raise NMFValueError(f"{kind} files are not supported. Save it as CSV or .xlsx.")
        return read_delimited(text, sep, decimal, header, row_names, exact)
    except UnicodeError:
        cause = f"It is not {encoding} text. Pass encoding=, such as 'cp1252' or 'utf-16'."
    except OSError as error:
        cause = f"{error.strerror or error}."
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error) if isinstance(error, NMFError) else f"{str(error).rstrip('.')}."
    raise NMFValueError(f"Cannot read {os.fspath(path)!r}. {cause}")

"""Writing tables, as delimited text or as a workbook."""

import bz2
import gzip
import io
import lzma
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import orjson
import pandas as pd

from pynmfr.common.arguments import flag
from pynmfr.common.extras import needs_extra
from pynmfr.common.files import write_atomically
from pynmfr.common.suffixes import refuse_other_format, split_suffix
from pynmfr.data.labels import Names, as_names, in_order, unless_numbered
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.io.cells import as_text

_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t"}
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, compresslevel=6, mtime=0),  # the level of the gzip program
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
}
_SEPARATOR = re.compile(r"""[^\w"'\r\n.=+@-]+""")  # no part of a number, a quote or a formula
_NEEDS_QUOTES = re.compile(r'["\r\n]')
_IN_R = {"True": "TRUE", "False": "FALSE", "inf": "Inf", "-inf": "-Inf"}
# Excel's limits.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 2**20, 2**14, 2**15 - 1
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _require_fit_for_sheet(rows: list[list[Any]]) -> None:
    if rows and (len(rows) > _MOST_ROWS or len(rows[0]) > _MOST_COLUMNS):
        raise NMFValueError(
            f"A sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns, and with its labels "
            f"this table has {len(rows):,} and {len(rows[0]):,}. Write it as .csv."
        )
    for text in (value for row in rows for value in row if isinstance(value, str)):
        if len(text) > _LONGEST_TEXT or _NOT_IN_XML.search(text):
            raise NMFValueError(
                f"A workbook cannot hold {text[:40]!r}, which has a control character or more "
                f"than {_LONGEST_TEXT:,} characters. Change it, or write the table as .csv."
            )


def _workbook_contents(rows: list[list[Any]]) -> bytes:
    """Return an .xlsx file with these rows of numbers and strings. No string becomes a formula."""
    with needs_extra():
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell

    _require_fit_for_sheet(rows)
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")

    def cell(value: Any) -> Any:
        if value == "" or isinstance(value, bool):
            return None if value == "" else value
        # Left to itself, openpyxl makes a formula of =B1, and rounds a number to 16 digits.
        written = WriteOnlyCell(sheet, str(value))
        if isinstance(value, str) or math.isinf(value):
            written.data_type, written.number_format = "s", "@"  # stays text when it is edited
        else:
            written.data_type = "n"
        return written

    for row in rows:
        sheet.append([*map(cell, row)])
    book.save(contents := io.BytesIO())
    return contents.getvalue()


def _as_frame(x: Any) -> pd.DataFrame:
    """Return `x` as a DataFrame, with the labels that R writes where there are none."""
    if not isinstance(x, pd.DataFrame):
        kinds = pd.Series, pd.Index, pd.Categorical, np.ndarray, list, tuple, range
        if not (isinstance(x, kinds) or pd.api.types.is_scalar(x)) or np.ndim(x) > 2:
            raise NMFTypeError(
                f"write_table takes a DataFrame, a Series or an array, not {type(x).__name__}."
            )
        if np.ndim(x) == 2:
            x = pd.DataFrame(x)
        else:
            vector = pd.Series(x if np.ndim(x) else np.ravel(x))
            x = vector.to_frame("x" if vector.name is None else vector.name)
    frame: pd.DataFrame = x.copy(deep=False)
    if unless_numbered(frame.index) is None:
        frame.index = pd.RangeIndex(1, len(frame) + 1, name=frame.index.name)
    if unless_numbered(frame.columns) is None:
        frame.columns = pd.Index([f"V{k + 1}" for k in range(frame.shape[1])])
    return frame


def _labels(given: Any, own: "pd.Index[Any]", name: str, what: str) -> Names:
    """Return the labels that `given` asks for: the table's own, none, or others."""
    if isinstance(given, str) or np.iterable(given):
        return as_names(in_order(given, name, what, own, as_in_r=True), len(own), what)
    return own if flag(given, name) else None


def _rows(frame: pd.DataFrame, names: Names, header: list[Any] | None) -> Iterator[list[Any]]:
    """Yield the header and each row, as numbers, strings, and None for what is missing."""

    def label(value: Any) -> str:
        return str(value) if isinstance(value, str) or pd.isna(value) is not True else ""

    def cell(value: Any) -> Any:
        value = value.item() if isinstance(value, np.number | np.bool_) else value
        return value if isinstance(value, int | float | None) else label(value)

    if header is not None:
        yield [*map(label, header)]
    kinds = frame.dtypes.unique()
    are_numbers = all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in kinds)
    # Floats and integers side by side would all become floats.
    cells = (frame if are_numbers and len(kinds) == 1 else frame.astype(object)).to_numpy()
    missing = frame.isna().to_numpy(bool)
    starts = [[]] * len(frame) if names is None else [[label(name)] for name in names.tolist()]
    has_gaps = np.any(missing, axis=1).tolist()
    for k, (start, row) in enumerate(zip(starts, cells, strict=True)):
        values = (np.where(missing[k], np.array(None), row) if has_gaps[k] else row).tolist()
        yield start + (values if are_numbers else [*map(cell, values)])


def _digits(numbers: list[float], sep: str) -> str:
    """Spell finite numbers by the fewest digits that read back, ten times sooner than `repr`."""
    return orjson.dumps(numbers)[1:-1].decode().replace(",", sep)


def _text_contents(rows: Iterable[list[Any]], sep: str, quote: bool, na: str) -> bytes:
    def text(value: str, quote: bool) -> str:
        value = as_text(value)
        # Unquoted, these would split the cell, and could bare a formula in it.
        if quote or sep in value or _NEEDS_QUOTES.search(value):
            return '"' + value.replace('"', '""') + '"'
        return value

    missing = text(na, False)

    def field(value: Any) -> str:
        if type(value) is float and math.isfinite(value):
            return _digits([value], sep)
        if isinstance(value, str):
            return text(value, quote)
        return missing if value is None else _IN_R.get(spelt := str(value), spelt)

    def line(row: list[Any]) -> str:
        rest = row[1:]  # the first may be a label
        if {*map(type, rest)} == {float} and math.isfinite(sum(rest)):
            return field(row[0]) + sep + _digits(rest, sep)
        return sep.join(map(field, row)) or '""'  # readers skip a line that is empty

    contents = "".join(line(row) + "\n" for row in rows)
    # Excel needs a byte-order mark to read UTF-8. R outside a UTF-8 locale takes the mark for part
    # of the first title, so it is left out where it changes nothing.
    return contents.encode("utf-8" if contents.isascii() else "utf-8-sig")


def write_table(
    frame: Any,
    path: str | os.PathLike[str],
    *,
    row_names: Any = True,
    col_names: Any = None,
    sep: str | None = None,
    quote: bool = True,
    na: str = "",
) -> None:
    """Write a table and its labels as text or as a workbook, in one step and with every digit.

    By default the file is laid out as by R's ``write.csv``. Text that a spreadsheet would run as a
    formula gets a leading apostrophe, which `read_matrix` removes from labels. In a workbook,
    labels are text cells, so that none is run or turned into a date.

    Parameters
    ----------
    frame : DataFrame, Series or array
        It may hold numbers or text. Where labels are lacking, or are a range from 0 or 1, R's are
        written: 1, 2, ... for rows, V1, V2, ... for columns, and x for a vector.
    path : str or path
        It ends in .csv or .tsv, perhaps with .gz, .bz2 or .xz after that; or in .xlsx. The suffix
        of another format is refused, and an unknown one gets CSV. A file that is already there is
        replaced.
    row_names : bool or sequence, default True
        Whether the first column names the rows, or other names for them.
    col_names : bool or sequence, optional
        Whether there is a header, or other titles for it. By default, as with R's NA, the header
        also has a cell above the row names. Otherwise it has none, as in R's ``write.table``.
    sep : str, optional
        Between the cells. By default the suffix decides. With it, .xls is text too, as in R.
    quote : bool, default True
        If False, text is quoted only where it holds `sep`, a quote or a line break.
    na : str, default ""
        What stands for a missing cell. R's default is "NA".

    See Also
    --------
    read_matrix : Reads it back.
    save : Keeps a whole result, and not one table.

    Examples
    --------
    >>> write_table(pd.Series([0.5, 2], ["7157", "=B1"]), folder / "scores.csv")
    >>> print((folder / "scores.csv").read_text(), end="")
    "","x"
    "7157",0.5
    "'=B1",2.0
    """
    suffix, compression = split_suffix(path)
    own = [*_SEPARATORS, ".xlsx", *_COMPRESSORS]
    refuse_other_format(path, "write_table", own if sep is None else [*own, ".xls"])
    if sep is not None and (not isinstance(sep, str) or not _SEPARATOR.fullmatch(sep)):
        raise NMFValueError(f"sep must be a mark such as ',' or '\\t', not {sep!r}.")
    if not isinstance(na, str):
        raise NMFTypeError(f"na must be text, such as 'NA', not {na!r}.")
    frame = _as_frame(frame)
    names = _labels(row_names, frame.index, "row_names", "rows")
    header: list[Any] | None
    if col_names is None:
        header = [*([] if names is None else [names.name]), *frame.columns]
    else:
        titles = _labels(col_names, frame.columns, "col_names", "columns")
        header = None if titles is None else [*titles]
    if suffix == ".xlsx":
        if sep is not None:
            raise NMFValueError("sep is for text. End the name in .csv or .tsv, or leave sep out.")
        if header is not None and names is not None and len(header) == frame.shape[1]:
            header.insert(0, "")  # on a sheet, each title stands above its column
        rows = _rows(frame, names, header)
        contents = _workbook_contents([[na if x is None else x for x in row] for row in rows])
    else:
        # R quotes the values of a factor, even if they are numbers.
        for j in np.flatnonzero([isinstance(kind, pd.CategoricalDtype) for kind in frame.dtypes]):
            frame.isetitem(j, frame.iloc[:, j].map(str, na_action="ignore"))
        rows, sep = _rows(frame, names, header), sep or _SEPARATORS.get(suffix, ",")
        contents = _text_contents(rows, sep, flag(quote, "quote"), na)
    write_atomically(path, _COMPRESSORS[compression](contents) if compression else contents)

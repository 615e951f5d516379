"""Writing tables, as delimited text or as a workbook."""

import bz2
import csv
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
import pandas as pd

from pynmfr.common.extras import needs_extra
from pynmfr.common.files import write_atomically
from pynmfr.common.suffixes import refuse_other_format, split_suffix
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.io.cells import as_text

_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t"}
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, compresslevel=6, mtime=0),  # the level of the gzip program
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
}
# Excel's limits.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 2**20, 2**14, 2**15 - 1
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _require_fit_for_sheet(rows: list[list[Any]]) -> None:
    if len(rows) > _MOST_ROWS or len(rows[0]) > _MOST_COLUMNS:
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


def workbook_contents(rows: list[list[Any]]) -> bytes:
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


def _rows(frame: pd.DataFrame, text: Callable[[str], str]) -> Iterator[list[Any]]:
    """Yield the header and each row, as numbers and as strings that went through `text`."""

    def label(value: Any) -> str:
        return "" if pd.isna(value) is True else text(str(value))

    def cell(value: Any) -> Any:
        return value if isinstance(value, int | float | np.number) else label(value)

    yield [*map(label, [frame.index.name, *frame.columns])]
    cells = frame.to_numpy(object, copy=True)
    missing = frame.isna().to_numpy(bool)
    cells[missing] = ""
    are_numbers = all(kind.kind in "iuf" for kind in frame.dtypes)
    for name, row in zip(frame.index.tolist(), cells, strict=True):
        yield [label(name), *(row.tolist() if are_numbers else map(cell, row))]


def _text_contents(rows: Iterable[list[Any]], sep: str) -> bytes:
    lines = io.StringIO()
    writer = csv.writer(lines, delimiter=sep, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(rows)
    text = lines.getvalue()
    # Excel needs a byte-order mark to read UTF-8. R outside a UTF-8 locale takes the mark for part
    # of the first title, so it is left out where it changes nothing.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a DataFrame and its index as text or as a workbook, in one step and with every digit.

    In a text file, labels and other text are quoted, as by R's ``write.csv``. Text that a
    spreadsheet would run as a formula gets a leading apostrophe, which `read_matrix` removes from
    labels. In a workbook they are text cells, so that none is run or turned into a date.

    Parameters
    ----------
    frame : DataFrame
        Its columns may hold numbers or text.
    path : str or path
        It ends in .csv or .tsv, perhaps with .gz, .bz2 or .xz after that; or in .xlsx. The suffix
        of another format is refused, and an unknown one gets CSV. A file that is already there is
        replaced.

    See Also
    --------
    read_matrix : Reads it back.
    save : Keeps a whole result, and not one table.

    Examples
    --------
    >>> write_table(pd.DataFrame({"a": [0.5, 2]}, ["7157", "=B1"]), folder / "W.csv")
    >>> print((folder / "W.csv").read_text(), end="")
    "","a"
    "7157",0.5
    "'=B1",2.0
    """
    if not isinstance(frame, pd.DataFrame):
        raise NMFTypeError(f"frame must be a DataFrame, not {type(frame).__name__}.")
    suffix, compression = split_suffix(path)
    refuse_other_format(path, "write_table", [*_SEPARATORS, ".xlsx", *_COMPRESSORS])
    if suffix == ".xlsx":
        contents = workbook_contents([*_rows(frame, str)])
    else:
        contents = _text_contents(_rows(frame, as_text), _SEPARATORS.get(suffix, ","))
    write_atomically(path, _COMPRESSORS[compression](contents) if compression else contents)

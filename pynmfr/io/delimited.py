"""Delimited text: reading CSV, TSV and GCT, and writing CSV."""

import csv
import gzip
import io
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO, cast

import numpy as np
import pandas as pd

from pynmfr.common.files import write_atomically
from pynmfr.data.labels import Matrix
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.io.layout import HEAD, MISSING, Layout, Record, as_text, find_layout, is_number, is_word

# Correct rounding takes pandas two or three times as long, which only a large file notices.
_EXACT_BYTES = 20_000_000


@dataclass(frozen=True)
class TextFile:
    """A text file, perhaps gzipped, that can be read more than once."""

    path: Path
    encoding: str = "utf-8-sig"
    skip: int = 0

    def open(self, skip: int) -> TextIO:
        opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        stream: TextIO = opener(self.path, "rt", encoding=self.encoding, newline="")
        for _ in islice(stream, skip):
            pass
        return stream

    def records(self, sep: str, strict: bool = True) -> Iterator[Record]:
        """Yield the records that are not blank."""
        with self.open(self.skip) as stream:
            lines = (text.strip(" ") for text in stream) if sep == " " else stream
            reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict)
            line = self.skip + 1
            try:
                for cells in reader:
                    if any(map(str.strip, cells)):
                        yield line, cells
                    line = self.skip + reader.line_num + 1
            except csv.Error as error:
                if strict:
                    raise NMFValueError(f"Check the quotes on line {line}: {error}.") from None


def _separator(file: TextFile) -> str:
    def score(sep: str) -> tuple[int, int]:
        rows = [cells[1:20] for _, cells in islice(file.records(sep, strict=False), HEAD)]
        numeric = [row for row in rows if any(map(is_number, row))]
        return sum(not any(map(is_word, row)) for row in numeric), len(numeric)

    # Ties go to the first: "a;1,5" also splits into a name and a number at its comma.
    return max("\t;, ", key=score)


def _decimal(head: list[Record], layout: Layout, sep: str) -> str:
    if sep == ",":
        return "."
    usual, other = ",." if sep == ";" else ".,"
    marked = [
        (line, cell)
        for line, cells in head
        for cell in cells[layout.left :]
        if line >= layout.start and other in cell and is_number(cell)
    ]
    if marked and all(re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell) for _, cell in marked):
        raise NMFValueError(
            f"On line {marked[0][0]}, {marked[0][1]!r} may have a decimal mark or a thousands "
            f"separator. Pass decimal={other!r}, or save the file without thousands separators."
        )
    return other if marked else usual


def _lines_are_whole(file: TextFile, layout: Layout, sep: str) -> bool:
    """Tell real empty cells from the padding of a short line, and from an empty row."""
    with file.open(layout.start - 1) as stream:
        return all(
            sum(part.count(sep) for part in line.split('"')[::2]) >= layout.width - 1
            and line.strip(f'{sep} "\r\n')
            for line in stream
            if line.strip("\r\n")
        )


def _simple_body(file: TextFile, layout: Layout, sep: str) -> Matrix | None:
    """Read simple lines of names and numbers, quickly and exactly; None if one is not simple."""
    mark = re.escape(sep)
    name = rf'(?:"([^"]*)"|(?! )([^"{mark}]*)){mark}'
    # A row begins with its names, and goes on to something that is not blank.
    names_end = re.compile(name * layout.left + r"(?=\S)").match
    with file.open(layout.start - 1) as stream:
        rows = [names_end(line) for line in stream if line[0] not in "\r\n"]
    if not rows or not all(rows):
        return None
    found = cast(list[re.Match[str]], rows)
    numbers = (row.string[row.end() :] for row in found)
    try:
        values = np.loadtxt(numbers, delimiter=sep, comments=None, ndmin=2)
    except ValueError:
        return None
    if values.shape != (len(found), layout.width - layout.left):
        return None
    return layout.matrix(values, (row[1] or row[2] or "" for row in found))


def _body(file: TextFile, layout: Layout, sep: str, decimal: str, exact: bool | None) -> Matrix:
    if exact is None:
        exact = file.path.stat().st_size < _EXACT_BYTES
    if exact:
        quick = _simple_body(file, layout, sep) if sep in ",;\t" and decimal == "." else None
        return layout.read(file.records(sep), decimal) if quick is None else quick
    try:
        with file.open(layout.start - 1) as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame = pd.read_csv(
                stream,
                sep=sep,
                decimal=decimal,
                header=None,
                skipinitialspace=True,
                # The mark keeps a gene called NA from becoming a missing value.
                converters=dict.fromkeys(range(layout.left), ":{}".format),
                keep_default_na=False,
                # Between spaces no cell is empty, except those with which pandas pads a short line.
                na_values=sorted(MISSING - {""} if sep == " " else MISSING),
            )
    except (pd.errors.ParserError, pd.errors.EmptyDataError):
        frame = pd.DataFrame()
    numbers = frame.iloc[:, layout.left :]
    as_expected = frame.shape[1] == layout.width and all(
        kind.kind in "iuf" for kind in numbers.dtypes
    )
    if as_expected and (numbers.iloc[:, -1].notna().all() or _lines_are_whole(file, layout, sep)):
        # Joining the columns into one array would add a third to the time.
        return layout.matrix(numbers.astype(np.float64), (name[1:] for name in frame[0]))
    # pandas does not say which line is at fault.
    return layout.read(file.records(sep), decimal)


def read_delimited(
    file: TextFile,
    sep: str | None,
    decimal: str | None,
    header: bool | None,
    row_names: bool | None,
    exact: bool | None,
) -> Matrix:
    """Read a table, and work out whatever is None."""
    sep = sep or _separator(file)
    head = list(islice(file.records(sep), HEAD))
    layout = find_layout(head, header, row_names)
    return _body(file, layout, sep, decimal or _decimal(head, layout, sep), exact)


def read_gct(file: TextFile, decimal: str | None, exact: bool | None) -> Matrix:
    """Read GCT 1.2 or 1.3, without its descriptions of rows and columns."""
    head = list(islice(file.records("\t"), 3))
    if len(head) < 3 or head[0][1][0].strip() not in ("#1.2", "#1.3"):
        raise NMFValueError("A GCT file has #1.2 or #1.3 on line 1, then its size, then a header.")
    (line, cells), (header_line, titles) = head[1:]
    sizes = " ".join(cells).split()
    if len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)):
        raise NMFValueError(f"On line {line} the numbers of rows and columns are expected.")
    n, p, row_notes, column_notes = map(int, [*sizes, "1", "0"][:4])
    left = 1 + row_notes
    if len(titles) < left + p or any(titles[left + p :]):
        raise NMFValueError(
            f"On line {line} it declares {p:,} columns, but the header has {len(titles) - left:,}."
        )
    start = header_line + 1 + column_notes
    layout = Layout(start, left + p, left, titles[left : left + p], titles[0])
    matrix = _body(file, layout, "\t", decimal or ".", exact)
    if len(matrix) != n:
        raise NMFValueError(f"On line {line} it declares {n:,} rows, but has {len(matrix):,}.")
    return matrix


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a DataFrame and its index as CSV, in one step and with every digit.

    Text that a spreadsheet would run as a formula or turn into a number gets a leading
    apostrophe, which `read_matrix` removes from labels.

    Parameters
    ----------
    frame : DataFrame
        Its columns may hold numbers or text.
    path : str or path
        A file that is already there is replaced.

    Examples
    --------
    >>> write_table(pd.DataFrame({"a": [0.5]}, ["=B1"]), folder / "W.csv")
    >>> print((folder / "W.csv").read_text("utf-8-sig"), end="")
    "","a"
    "'=B1",0.5
    """
    if not isinstance(frame, pd.DataFrame):
        raise NMFTypeError(f"frame must be a DataFrame, not {type(frame).__name__}.")
    corner = "" if frame.index.name is None else as_text(str(frame.index.name))

    def cell(value: Any) -> Any:
        if isinstance(value, int | float | np.number):
            return "" if value != value else value
        return "" if value is None or value is pd.NA else as_text(str(value))

    def label(value: Any) -> Any:
        # Only an empty corner shows that numbers along the edges are labels.
        return as_text(str(value)) if corner else cell(value)

    lines = io.StringIO()
    writer = csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow([corner, *map(label, frame.columns)])
    numeric = all(kind.kind in "iuf" for kind in frame.dtypes) and not frame.isna().to_numpy().any()
    for name, row in zip(frame.index.tolist(), frame.to_numpy(object), strict=True):
        writer.writerow([label(name), *(row.tolist() if numeric else map(cell, row))])
    # Excel takes a file for UTF-8 only if it has a byte-order mark.
    write_atomically(path, lines.getvalue().encode("utf-8-sig"))

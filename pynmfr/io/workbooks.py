"""A matrix on a sheet of an Excel workbook."""

from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from pynmfr.common.extras import needs_extra
from pynmfr.data.table import Table
from pynmfr.errors import NMFValueError, warn
from pynmfr.io.arrays import choose
from pynmfr.io.cells import is_number
from pynmfr.io.columns import HEAD, Roles
from pynmfr.io.layout import Record, find_layout, marked_labels


def _opened(path: Path, values: bool) -> Any:
    with needs_extra():
        from openpyxl import load_workbook

    try:
        book = load_workbook(path, read_only=True, data_only=values)
    except BadZipFile:
        raise NMFValueError(
            "It is no workbook, or is damaged. If it holds text, rename it to end in .csv."
        ) from None
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # the declared size may be wrong, or enormous
    return closing(book)


def _sheet_with_matrix(book: Any, name: str | None) -> str:
    """Choose among the sheets that have two rows of two numbers, or else anything at all."""
    counts = {}  # of the numbers in each of the first rows
    for sheet in book.worksheets:
        if rows := list(islice(filter(any, sheet.values), HEAD)):
            counts[sheet.title] = [sum(is_number(str(value)) for value in row) for row in rows]
    numeric = [title for title in counts if any(counts[title])]
    matrices = [title for title in numeric if sum(count > 1 for count in counts[title]) > 1]
    if name is not None:
        return choose(name, [sheet.title for sheet in book.worksheets], "sheet")
    name = choose(None, matrices or numeric or list(counts), "sheet")
    if len(numeric) > 1:
        warn(f"Of the sheets {numeric}, {name!r} was read. Choose another with name=.")
    return name


def read_workbook(
    path: Path, name: str | None, skip: int, header: bool | None, roles: Roles
) -> Table:
    """Read the named sheet, or the only one that holds a matrix."""
    with _opened(path, values=True) as book:
        name = _sheet_with_matrix(book, name)
        rows = list(book[name].values)
    # Often only the corner is empty, and the rest need not be read again.
    if last := max((line for line, row in enumerate(rows, 1) if None in row), default=0):
        with _opened(path, values=False) as book:
            for line, pair in enumerate(zip(rows[:last], book[name].values, strict=False), 1):
                if any(value is None and typed for value, typed in zip(*pair, strict=True)):
                    raise NMFValueError(
                        f"A formula on line {line} has no saved value. Save it from a spreadsheet."
                    )
    records: list[Record] = []
    for line, row in enumerate(rows[skip:], skip + 1):
        cells = ["" if value is None else str(value) for value in row]
        if any(map(str.strip, cells)):
            records.append((line, cells))
    width = max((len(cells) for _, cells in records), default=0)
    margin = min((next(j for j, c in enumerate(row) if c.strip()) for _, row in records), default=0)
    records = [(line, (cells + [""] * (width - len(cells)))[margin:]) for line, cells in records]
    header, roles = marked_labels([*filter(any, rows[skip : skip + HEAD])], header, roles)
    layout, _ = find_layout(lambda: records, header, roles)
    return layout.columns.table(*layout.read(records))

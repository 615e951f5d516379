"""A matrix on a sheet of an Excel workbook."""

from contextlib import closing
from itertools import islice
from pathlib import Path

from pynmfr.common.extras import needs_extra
from pynmfr.data.labels import Matrix
from pynmfr.errors import NMFValueError
from pynmfr.io.arrays import choose
from pynmfr.io.layout import HEAD, Record, find_layout


def _sheets(
    path: Path, values: bool, most: int | None = None
) -> dict[str, list[tuple[object, ...]]]:
    with needs_extra():
        from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True, data_only=values)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # the declared size may be wrong, or enormous
        return {sheet.title: list(islice(sheet.values, most)) for sheet in book.worksheets}


def read_workbook(
    path: Path, name: str | None, skip: int, header: bool | None, row_names: bool | None
) -> Matrix:
    """Read the named sheet, or the only one that holds anything."""
    sheets = _sheets(path, values=True)
    name = choose(name, [title for title, rows in sheets.items() if any(rows)], "sheet")
    rows = sheets[name]
    # Often only the corner is empty, and the rest need not be read again.
    if last := max((line for line, row in enumerate(rows, 1) if None in row), default=0):
        formulas = _sheets(path, values=False, most=last)[name]
        for line, pair in enumerate(zip(rows[:last], formulas, strict=True), 1):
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
    return find_layout(records[:HEAD], header, row_names).read(records)

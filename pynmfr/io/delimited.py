"""Reading delimited text: CSV, TSV and GCT."""

import csv
import re
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import pandas as pd

from pynmfr.data.table import Table
from pynmfr.errors import NMFValueError
from pynmfr.io.blocks import read_body
from pynmfr.io.cells import as_label, is_number, is_word
from pynmfr.io.columns import HEAD, Columns, Roles
from pynmfr.io.layout import Layout, Record, find_layout, head_of, marked_labels, rows_with_numbers
from pynmfr.io.textfiles import TextFile


def _separator(file: TextFile) -> str:
    def score(sep: str) -> tuple[int, int]:
        rows = [cells for _, cells in head_of(file.records(sep, strict=False)) if cells[1:]]
        numeric, width = rows_with_numbers(rows)
        alike = sum(len(row) == width for row in numeric)
        titles = (row for row in rows if not row[0].startswith("#") and row not in numeric)
        has_header = any(len(row) in (width - 1, width) for row in titles)
        if all(row[0].startswith("#") for row in numeric):  # comments prove little
            alike = min(alike, 1)
        return alike + has_header, sum(not any(map(is_word, row[1:20])) for row in numeric)

    # Ties go to the first: "a;1,5" also splits into a name and a number at its comma.
    return max("\t;, ", key=score)


def _decimal(body: list[Record], layout: Layout, sep: str) -> str:
    if sep == ",":
        return "."
    usual, other = ",." if sep == ";" else ".,"
    text = set(layout.text)
    marked = [
        (line, cell.strip())
        for line, cells in body
        for j, cell in enumerate(cells)
        if other in cell and is_number(cell) and (j not in text or j not in layout.columns.known)
    ]
    if marked and all(re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell) for _, cell in marked):
        raise NMFValueError(
            f"On line {marked[0][0]}, {marked[0][1]!r} may have a decimal mark or a thousands "
            f"separator. Pass decimal={other!r}, or save the file without thousands separators."
        )
    return other if marked else usual


def _typed_head(file: TextFile, sep: str) -> list[list[Any]]:
    """Return the first rows as strings and numbers, if the file quotes all of its text."""
    with file.open(file.skip) as stream:
        lines = [*islice(stream, HEAD)]
    try:
        return [*filter(None, csv.reader(lines, delimiter=sep, quoting=csv.QUOTE_NONNUMERIC))]
    except (ValueError, csv.Error):
        return []


def read_delimited(
    file: TextFile, sep: str | None, decimal: str | None, header: bool | None, roles: Roles
) -> Table:
    """Read a table, and work out whatever is None."""
    sep = sep or _separator(file)
    header, roles = marked_labels(_typed_head(file, sep), header, roles)
    layout, body = find_layout(partial(file.records, sep), header, roles)
    decimal = decimal or _decimal(body, layout, sep)
    return layout.columns.table(*read_body(file, layout, sep, decimal), decimal)


def read_gct(file: TextFile, decimal: str | None, roles: Roles) -> Table:
    """Read GCT 1.2 or 1.3, which declares how many rows and columns are descriptions."""
    records = file.records("\t")
    head = list(islice(records, 3))
    if len(head) < 3 or head[0][1][0].strip() not in ("#1.2", "#1.3"):
        raise NMFValueError("A GCT file has #1.2 or #1.3 on line 1, then its size, then a header.")
    (line, cells), (_, titles) = head[1:]
    sizes = " ".join(cells).split()
    if len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)):
        raise NMFValueError(f"On line {line} the numbers of rows and columns are expected.")
    n, p, row_notes, column_notes = map(int, [*sizes, "1", "0"][:4])
    left, titles = 1 + row_notes, [*map(as_label, titles)]
    if len(titles) < left + p or any(titles[left + p :]):
        raise NMFValueError(
            f"On line {line} it declares {p:,} columns, but the header has {len(titles) - left:,}."
        )
    head += islice(records, column_notes)
    declared = Roles(roles.row_names or [0], [*range(left), *roles.drop], range(left, left + p))
    columns = Columns(titles[: left + p], declared)
    layout = Layout(head[-1][0] + 1, columns, sorted(columns.known))
    numbers, text = read_body(file, layout, "\t", decimal or ".")
    if len(numbers) != n:
        raise NMFValueError(f"On line {line} it declares {n:,} rows, but has {len(numbers):,}.")
    table = columns.table(numbers, text, decimal or ".")
    notes = pd.DataFrame({cells[0]: pd.Series(cells) for _, cells in head[3:]}, range(left + p))
    samples = notes.set_axis(columns.titles).iloc[sorted(columns.kept)]
    return replace(table, pData=samples)

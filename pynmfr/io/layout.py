"""Finding the header, the row names and the numbers in rows of text cells."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pynmfr.common.types import Floats
from pynmfr.data.labels import Matrix
from pynmfr.errors import NMFValueError

Record = tuple[int, list[str]]  # a line number and the cells on that line

HEAD = 50  # records that decide the layout
MISSING = frozenset(["", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "NULL", "null"])
_DIGITS = r"[-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|inf)"
_NUMBER = re.compile(rf"\s*{_DIGITS}\s*", re.I)
# What a spreadsheet would run or turn into a number, or reading would trim, after apostrophes.
_NOT_TEXT = re.compile(rf"'*(?:[-=+@\s]|{_DIGITS}\Z|.*\s\Z)", re.I | re.S)
_TOTAL = re.compile(r"(grand |row |col(umn)? )?(totals?|sums?):?|all", re.I)
_NAMES_TITLE = re.compile(r"(.*[\W_])?(id|gene|probe|feature|name|index)s?(_?id)?|entrez.*", re.I)


def as_text(label: str) -> str:
    """Add the apostrophe that keeps a cell text in a spreadsheet, if it needs one."""
    return f"'{label}" if _NOT_TEXT.match(label) else label


def _label(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _NOT_TEXT.match(cell) else cell.strip(" ")


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number, with either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Tell whether a cell is neither a number nor a missing value."""
    return not is_number(cell) and cell.strip() not in MISSING


def _filled(cells: list[str]) -> int:
    """Count the cells up to the last that holds something."""
    return next((j for j in range(len(cells), 0, -1) if cells[j - 1].strip()), 0)


@dataclass(frozen=True)
class Layout:
    """Where the matrix lies in a table."""

    start: int  # the line of the first row of numbers
    width: int  # of such a row, with its name
    left: int  # the cells before the numbers; the first of them is the name
    columns: list[str]  # empty without a header
    corner: str

    def matrix(self, values: Matrix, names: Iterable[str]) -> Matrix:
        """Put the labels on the numbers."""
        if not values.size:
            raise NMFValueError(f"There are no numbers from line {self.start} on.")
        if not self.left and not self.columns:
            return np.asarray(values)
        frame = pd.DataFrame(values, copy=False)
        if self.left:
            frame.index = pd.Index([*map(_label, names)], name=_label(self.corner) or None)
        frame.columns = pd.Index([*map(_label, self.columns)] or range(frame.shape[1]))
        _refuse_totals(frame)
        return frame

    def read(self, records: Iterable[Record], decimal: str = ".") -> Matrix:
        """Convert the records one by one, and name the first line that does not fit."""
        rows, names = [], []
        for line, cells in records:
            if line < self.start:
                continue
            if len(cells) < self.width or "".join(cells[self.width :]).strip():
                raise NMFValueError(
                    f"On line {line} there are {len(cells)} fields, where {self.width} are "
                    "expected. Complete or remove the line, and quote names that hold a separator."
                )
            names.append(cells[0])
            rows.append(_values(cells[self.left : self.width], decimal, line, self.left))
        return self.matrix(np.array(rows), names)


def _refuse_totals(frame: pd.DataFrame) -> None:
    """A spreadsheet's row or column of totals would pass for the largest feature or sample."""
    for names, side in (frame.index, "row"), (frame.columns, "column"):
        if _TOTAL.fullmatch(label := str(names[-1])) and len(names) > 2:
            values = frame.to_numpy() if side == "row" else frame.to_numpy().T
            if np.allclose(np.nansum(values[:-1], axis=0), values[-1], rtol=0.01):
                raise NMFValueError(f"The last {side}, {label!r}, adds up the others. Remove it.")


def _values(cells: list[str], decimal: str, line: int, left: int) -> Floats:
    text = "".join(cells)
    # float() would take 1_2 for twelve.
    if "_" not in text and (decimal == "." or "." not in text):
        with suppress(ValueError):
            return np.array(
                cells if decimal == "." else [c.replace(",", ".") for c in cells], float
            )
    return np.array([_value(cell, decimal, line, j) for j, cell in enumerate(cells, left + 1)])


def _value(cell: str, decimal: str, line: int, field: int) -> float:
    if is_number(cell) and ("," if decimal == "." else ".") not in cell:
        return float(cell.replace(",", "."))
    if cell.strip() in MISSING:
        return np.nan
    raise NMFValueError(
        f"On line {line}, field {field} is {cell[:40]!r}, which is not a plain number with "
        f"decimal={decimal!r}. Only the header and the first column may hold text."
    )


def _has_header(first: Record, width: int) -> bool:
    line, cells = first
    if len(cells) == width - 1 or not cells[0].strip() or _NAMES_TITLE.fullmatch(cells[0]):
        return True
    words, numbers = sum(map(is_word, cells[1:])), sum(map(is_number, cells[1:]))
    if words >= max(numbers, 1) or (is_word(cells[0]) and not numbers):
        return True
    counting = len(cells) > 2 and cells == [str(j) for j in range(len(cells))]
    if counting or any(is_word(cell) or re.fullmatch(r"0\d+", cell) for cell in cells):
        raise NMFValueError(
            f"On line {line}, {cells[:4]} may be column names or data. "
            "Pass header=True or header=False."
        )
    return False


def _has_names(titles: list[str], body: list[Record]) -> bool:
    if titles and (not titles[0].strip() or _NAMES_TITLE.fullmatch(titles[0].strip())):
        return True
    cells = [row[0].strip() for _, row in body]
    words, numbers = sum(map(is_word, cells)), [cell for cell in cells if is_number(cell)]
    if words > len(numbers) or any(re.fullmatch(r"0\d+", cell) for cell in numbers):
        return True
    like_ids = all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
    # V1, V2: the first column is named as the next one is, so it is a sample too.
    siblings = len({re.sub(r"\d+", "", title) for title in titles[:2]}) < 2
    if words or (like_ids and not siblings):
        line, row = next((record for record in body if is_word(record[1][0])), body[0])
        raise NMFValueError(
            f"The first column, with {row[0]!r} on line {line}, may be row names or data. "
            "Pass row_names=True or row_names=False."
        )
    return False


def find_layout(head: list[Record], header: bool | None, row_names: bool | None) -> Layout:
    """Work out the layout from the first records that are not blank."""
    data = [cells for _, cells in head if any(map(is_number, cells))]
    if not data:
        raise NMFValueError("There are no numbers at the top of the file. Check sep and skip.")
    # Ties go to the longer row: R's header is one short, and may be made of numbers.
    counts = Counter(map(len, data))
    width = max(counts, key=lambda n: (counts[n], n))
    used = max(map(_filled, data))
    while len(head) > 1 and _is_title(head[0][1], head[1][1], min(width, used)):
        head = head[1:]
    if header is None:
        header = _has_header(head[0], width)
    titles, body = (head[0][1], head[1:]) if header else ([], head)
    if not body:
        raise NMFValueError(f"There are no numbers below the header on line {head[0][0]}.")
    # A separator at the end of each line, or a spreadsheet's unused columns.
    width = min(width, max(_filled(cells) for _, cells in head))
    titles = titles[: _filled(titles)]
    width = max(width, len(titles))
    if header and len(titles) == width - 1 and row_names is not False:
        if len(head[0][1]) >= len(body[0][1]):
            raise NMFValueError(f"The last column has no name on line {head[0][0]}.")
        titles = ["", *titles]
    if header and len(titles) != width:
        raise NMFValueError(
            f"The header on line {head[0][0]} has {len(titles)} fields, and the rows below "
            f"have {width}. Correct it, or leave out a title with skip=."
        )
    left = int(_has_names(titles, body) if row_names is None else row_names)
    return Layout(body[0][0], width, left, titles[left:], titles[0] if header else "")


def _is_title(cells: list[str], following: list[str], width: int) -> bool:
    if is_number(cells[0]) or any(map(is_number, cells[1:])):
        return False
    above_header = any(map(is_word, following[1:]))
    if cells[0].startswith("#") and above_header:
        return True
    if _filled(cells) == 1 and width > 1:
        return width > 2 or above_header
    return _filled(cells) < width - 1 and above_header

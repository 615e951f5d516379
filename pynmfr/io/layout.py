"""Finding the header and the first row of numbers in rows of text cells."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import multimode
from typing import Any

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.errors import NMFValueError, warn
from pynmfr.io.cells import (
    ENOUGH,
    MISSING,
    as_label,
    as_numbers,
    is_number,
    is_ordered,
    is_text,
    is_word,
)
from pynmfr.io.columns import HEAD, Columns, Roles, Text
from pynmfr.io.titles import is_axis, is_corner, is_counter

Record = tuple[int, list[str]]  # a line number and the cells on that line
Body = tuple[Floats, Text]  # as `Columns.table` takes them


def _filled(cells: list[str]) -> int:
    """Count the cells up to the last that holds something."""
    return next((j for j in range(len(cells), 0, -1) if cells[j - 1].strip()), 0)


def is_comment(cells: list[str], width: int) -> bool:
    """Tell a comment from a row whose name begins with #, as a hashtag does."""
    if not cells[0].startswith("#") or cells[0] in MISSING:
        return False
    name, *rest = cells
    fits = _filled(cells) <= width <= len(cells)
    if any(map(is_word, rest)):
        return not (fits and name.strip("#") and any(map(is_number, rest)))
    return _filled(cells) == 1 or not (fits or name[1:].isalnum())


def head_of(records: Iterable[Record]) -> list[Record]:
    """Return the records that decide the layout. Comments do not use up their number."""
    head, count = [], 0
    for record in records:
        head.append(record)
        if (count := count + (not record[1][0].startswith("#"))) == HEAD or len(head) > 20 * HEAD:
            break
    return head


def rows_with_numbers(rows: Iterable[list[str]]) -> tuple[list[list[str]], int]:
    """Return the rows that hold a number and are no comments, and their usual width."""
    found = [cells for cells in rows if any(map(is_number, cells))]
    found = [cells for cells in found if not cells[0].startswith("#")] or found
    # Ties go to the longer row: R's header is one short, and may be made of numbers.
    return found, max(multimode(map(len, found)), default=0)


@dataclass(frozen=True)
class Layout:
    """Where the matrix lies in a table."""

    start: int  # the line of the first row of numbers
    columns: Columns
    text: Text  # the first cells of the columns that may not be samples, and so are read as text

    @property
    def width(self) -> int:
        return len(self.columns.titles)

    def _place(self, line: int, j: int) -> str:
        return f"In the column {self.columns.called(j)} on line {line}, field {j + 1}"

    def read(self, records: Iterable[Record], decimal: str = ".") -> Body:
        """Convert the records one by one, and name the first line that does not fit."""
        text: Text = {j: [] for j in self.text}

        def rows() -> Iterator[Floats]:
            for line, cells in records:
                if line < self.start or is_comment(cells, self.width):
                    continue
                if not _filled(cells) <= self.width <= len(cells):
                    raise NMFValueError(
                        f"On line {line} there are {len(cells)} fields, where {self.width} are "
                        "expected. Complete or remove the line, and quote names that hold a "
                        "separator."
                    )
                row = cells[: self.width]
                for j, column in text.items():
                    column.append(as_label(row[j]))
                    row[j] = "0"
                yield as_numbers(row, decimal, partial(self._place, line), self.columns.missing)

        try:
            return np.fromiter(rows(), np.dtype((np.float64, (self.width,)))), text
        except NMFValueError:
            self.columns.divide(self.text)  # the cell may be in a column that is no sample
            raise


def _is_title(cells: list[str], following: list[str], width: int, used: int) -> bool:
    above_header = is_corner(following[0]) or not any(map(is_number, following))
    has_numbers = any(map(is_number, cells))
    if cells[0].startswith("#"):  # as the header of an OTU table does
        is_ragged = len(cells) != width or _filled(cells) < used
        return above_header or is_ragged or (has_numbers and is_comment(cells, width))
    if _filled(cells) == 1 and used > 1:
        return not has_numbers and (used > 2 or above_header)
    return not has_numbers and _filled(cells) < used - 1 and above_header


def _has_header(head: list[Record], width: int, again: Callable[[], Iterable[Record]]) -> bool:
    line, cells = head[0]
    if len(cells) == width - 1 or is_corner(cells[0]) or not any(map(is_number, cells)):
        return True
    below = zip(cells, *(row for _, row in head[1:] if len(row) >= width), strict=False)
    above_numbers = [title for title, *column in below if any(map(is_number, column))]
    words, numbers = sum(map(is_word, above_numbers)), [*filter(is_number, cells)]
    # The titles may be an axis, such as wavelengths, which the other rows do not follow.
    is_axis_row = len({*numbers}) == len(numbers) >= ENOUGH and is_ordered(numbers)
    is_axis_row = is_axis_row and not is_ordered([x for x in head[-1][1] if is_number(x)])
    if words >= (1 if is_axis_row else max(sum(map(is_number, above_numbers)), 1)):
        return True
    counting = is_axis_row or (len(cells) > 2 and cells == [str(j) for j in range(len(cells))])
    if not counting and not any(is_word(cell) or re.fullmatch(r"0\d+", cell) for cell in cells):
        return False
    # HTSeq and STAR write no header. Samples that are numbered, though, come in order.
    numbered = len(cells) > 2 and all(map(str.isdecimal, cells[1:]))
    numbered = numbered and (np.diff([*map(int, cells[1:])]) == 1).all()
    if not numbered and any(is_counter(row[0]) for _, row in again()):
        return False
    raise NMFValueError(
        f"On line {line}, {cells[:4]} may be column names or data. "
        "Pass header=True or header=False."
    )


def _is_second_header(cells: list[str], below: list[str], roles: Roles) -> bool:
    """Recognise words above numbers, such as units, or an axis in other units."""
    above = [title for title, cell in zip(cells, below, strict=False) if is_number(cell)]
    if any(map(is_number, cells)):
        return (
            is_axis(cells[0])
            and not is_axis(below[0])
            and is_ordered(cells[1:])
            and len(cells) > ENOUGH
        )
    return len(above) > 1 and any(map(is_word, {*above} - {*roles.na_values}))


def _is_marked_number(cell: Any) -> bool:
    return isinstance(cell, str) and is_number(as_label(cell))


def marked_labels(
    rows: Sequence[Sequence[Any]], header: bool | None, roles: Roles
) -> tuple[bool | None, Roles]:
    """Decide `header` and the row names where labels look like numbers, but are marked as text.

    Quotes or a workbook's text cells mark them, and make them strings in these first `rows`. That
    says something only if the numbers within the table are not marked too.
    """
    titles, *body = rows or [[]]
    # A workbook can hold an infinity only as text.
    inner = [cell for row in body for cell in row[1:] if cell not in (None, "", "inf", "-inf")]
    if header is False or not inner or any(map(_is_marked_number, inner)):
        return header, roles
    has_every_title = len(titles) == max(map(len, body)) and all(titles)
    if not has_every_title or not all(isinstance(title, str) for title in titles):
        return header, roles
    corner, names = titles[0], [row[0] for row in body]
    if roles.row_names is not None or is_corner(corner) or {0, corner} & {*roles.keep, *roles.drop}:
        return True, roles
    # Beside s2, the column s1 is a sample whose numbers were stored as text.
    is_sample = re.sub(r"\d+", "", corner) == re.sub(r"\d+", "", titles[1])
    are_names = all(isinstance(name, str) for name in names) and any(map(_is_marked_number, names))
    return True, replace(roles, row_names=True) if are_names and not is_sample else roles


def find_layout(
    records: Callable[[], Iterable[Record]], header: bool | None, roles: Roles
) -> tuple[Layout, list[Record]]:
    """Work out the layout from the first records. Return it with the first rows of numbers."""
    head = head_of(records())
    data, width = rows_with_numbers(cells for _, cells in head)
    if not head:
        raise NMFValueError("It is empty: there are no numbers in it.")
    if head[-1][1][0] == "ID_REF":
        raise NMFValueError("Its table is empty. GEO keeps sequencing in supplementary files.")
    if not data:
        raise NMFValueError("There are no numbers at the top of the file. Check sep and skip.")
    used = min(width, max(map(_filled, data)))
    while len(head) > 1 and _is_title(head[0][1], head[1][1], width, used):
        head = head[1:]
    head = head[:1] + [record for record in head[1:] if not is_comment(record[1], used)]
    if header is None:
        header = _has_header(head, width, records)
    titles, body = (head[0][1], head[1:]) if header else ([], head)
    while header and body[1:] and _is_second_header(body[0][1], body[-1][1], roles):
        warn(f"Left out as a second header: line {body[0][0]}, with {body[0][1][:3]}.")
        body = body[1:]
    if not body:
        raise NMFValueError(f"There are no numbers below the header on line {head[0][0]}.")
    # A separator at the end of each line, or a spreadsheet's unused columns.
    titles = titles[: _filled(titles)]
    width = max(min(width, max(_filled(cells) for _, cells in head)), len(titles))
    if header and len(titles) == width - 1 and roles.row_names is not False:
        first = body[0][1]  # R gives no title to the row names, and people none to their notes
        ends_in_note = is_corner(titles[0]) and is_word(first[-1]) and is_number(first[1])
        if len(head[0][1]) >= len(first) or ends_in_note:
            raise NMFValueError(f"The last column has no name on line {head[0][0]}.")
        titles = ["", *titles]
    if header and len(titles) != width:
        raise NMFValueError(
            f"The header on line {head[0][0]} has {len(titles)} fields, and the rows below "
            f"have {width}. Correct it, or leave out a title with skip=."
        )
    columns = Columns([*map(as_label, titles)] or [""] * width, roles, header)
    tops = zip(*(cells[:width] for _, cells in body if len(cells) >= width), strict=True)
    as_text = {0} - columns.kept | columns.known | columns.axis
    # Testing every cell of a wide table is slow.
    text = {
        j: [*top]
        for j, top in enumerate(tops)
        if j in as_text
        or (
            j not in columns.kept
            and not is_number(top[0]) * is_number(top[-1])
            and (is_text(top) or not "".join(top).strip())
        )
    }
    return Layout(body[0][0], columns, text), body

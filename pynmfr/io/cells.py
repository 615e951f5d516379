"""One cell of a text table: a number, a missing value or a word."""

import re
from collections.abc import Callable, Iterable, Set
from contextlib import suppress

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.errors import NMFValueError

MISSING = frozenset(["", "NA", "na", "NaN", "nan", "N/A", "n/a", "#N/A", "NULL", "null"])
ENOUGH = 10  # values, which are in order by chance twice in 10! times
_DIGITS = r"[-+]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|inf)"
_NUMBER = re.compile(rf"\s*{_DIGITS}\s*", re.I)
# A number, perhaps dressed up: >8, 5%, $1,200 or 12 mg; but no date or time, such as 18.00.00.
_GROUPED = r"\d+([.,'\u2019\s]\d{3})+([.,]\d+)?"
_AMOUNT = re.compile(rf"\W{{0,3}}({_GROUPED}|{_DIGITS})(\W{{0,2}}|\s\w{{1,3}})", re.I)
# A spreadsheet runs what begins with one of =+-@, except signs alone and a number with a unit,
# such as +/- and -80C.
_FORMULA = re.compile(rf"\s*(?!(?:[-+/ ]+|[=@]|{_DIGITS} ?[\w%°]*)\Z)[-=+@]", re.I)
# An apostrophe that is no part of the label. Release 0.2 put one before numbers too, and before
# labels with a space at either end.
_GUARDED = re.compile(rf"'+(?:[-=+@\s]|{_DIGITS}\Z|.*\s\Z)", re.I | re.S)


def as_text(label: str) -> str:
    """Add an apostrophe if a spreadsheet would run the label, or `as_label` would take one off."""
    return f"'{label}" if _FORMULA.match(label) or _GUARDED.match(label) else label


def as_label(cell: str) -> str:
    """Undo `as_text`, and trim the spaces around any other cell."""
    return cell[1:] if cell[:1] == "'" and _GUARDED.match(cell) else cell.strip(" ")


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number, with either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Tell whether a cell is neither a number nor a missing value."""
    return not is_number(cell) and cell.strip() not in MISSING


def is_text(column: Iterable[str]) -> bool:
    """Tell a column of words from a sample with a few words in it, such as "n.d."."""
    distinct = {cell.strip() for cell in column} - MISSING
    return len(distinct) > 4 * sum(map(bool, map(_AMOUNT.fullmatch, distinct)))


def is_ordered(cells: Iterable[str | float]) -> bool:
    """Tell whether cells are numbers that only rise or only fall, as along an axis."""
    texts = [str(cell).replace(",", ".") for cell in cells]
    steps = np.diff([*map(float, texts)] if all(map(is_number, texts)) else [])
    return bool((steps > 0).any() != (steps < 0).any())


def as_numbers(
    cells: list[str], decimal: str, place: Callable[[int], str], missing: Set[str] = MISSING
) -> Floats:
    """Convert cells, rounding correctly. `place` says where a cell is, given its position."""
    other, plain = "," if decimal == "." else ".", cells
    for _ in "as they are", "without the words for a missing cell":
        if "_" not in (text := "".join(plain)) and other not in text:  # float() takes 1_2 for 12
            dotted = plain if decimal == "." else [cell.replace(",", ".") for cell in plain]
            with suppress(ValueError):
                return np.fromiter(map(float, dotted), float, len(cells))
        plain = ["nan" if cell.strip() in missing else cell for cell in cells]
    j = next(j for j, cell in enumerate(plain) if is_word(cell) or other in cell)
    words = {cell.strip() for cell in plain if is_word(cell) and not re.search(r"\d", cell)}
    advice = f"If it marks a missing cell, pass na_values={sorted(words | missing - MISSING)}. "
    raise NMFValueError(
        f"{place(j)} is {cells[j][:40]!r}, which is not a plain number with decimal={decimal!r}. "
        f"{advice * (cells[j].strip() in words)}Correct it, or leave the column out with drop=."
    )

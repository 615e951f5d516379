"""Tables as R and pandas write them: reading them whole, and setting two side by side.

`read_matrix` does not serve here, since it leaves out whatever is no part of a matrix.
"""

import csv
import io
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.types import Flags, Floats, Integers
from pynmfr.data.labels import Names, unless_numbered
from pynmfr.io.cells import as_label, is_number
from pynmfr.rbase.names import unique_names

_SPELLINGS = dict.fromkeys(["NA", "NaN", "nan", "<NA>"], "") | {"True": "TRUE", "False": "FALSE"}
_ABOVE_ROW_NAMES = "", "Unnamed: 0"
_ROUNDING = 50 * np.finfo(float).eps  # what a sum leaves of a zero, beside its typical term
_LARGEST_WHOLE = 1e14  # R writes 15 digits, so a larger number may only look whole


def _labels(names: Any) -> "pd.Index[Any]":
    return pd.Index(unique_names([*map(str, names)]), dtype=object)


def _are_whole(numbers: Floats) -> Flags:
    """Tell for each column whether it has no fraction."""
    is_whole = (numbers == np.round(numbers)) & (np.abs(numbers) < _LARGEST_WHOLE)
    return np.asarray((is_whole | np.isnan(numbers)).all(axis=0))


@dataclass(frozen=True)
class Cells:
    """A table of which each cell is a number, or text, or missing."""

    numbers: Floats  # NaN where there is none
    text: Any  # an array of strings, empty where there is none
    rows: Names
    columns: "pd.Index[Any]"

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Cells":
        """Read a frame, in which numbers may be spelt as text."""
        numbers, text = np.empty(frame.shape, order="F"), np.full(frame.shape, "", object, "F")
        for j, (_, column) in enumerate(frame.items()):
            if column.dtype.kind in "iuf":
                numbers[:, j] = column.to_numpy(float, na_value=np.nan)
                continue
            spelt = column.astype(object).where(column.notna(), "").astype(str)
            numbers[:, j] = pd.to_numeric(spelt, errors="coerce")
            if _are_whole(numbers[:, j]):  # 007 is a name, and not the same as 7
                numbers[spelt.str.match(r"0\d"), j] = np.nan
            words = np.isnan(numbers[:, j])
            text[words, j] = [_SPELLINGS.get(word, word) for word in map(as_label, spelt[words])]
        rows, columns = unless_numbered(frame.index), unless_numbered(frame.columns)
        return cls(
            numbers,
            text,
            None if rows is None else _labels(rows),
            _labels(range(1, frame.shape[1] + 1) if columns is None else columns),
        )

    @property
    def are_whole(self) -> Flags:
        """For each column, whether it has no fraction."""
        return _are_whole(self.numbers)

    def spelt(self, i: int, j: int) -> str:
        number = self.numbers[i, j]
        return str(self.text[i, j] or "NA") if np.isnan(number) else f"{number:.15g}"

    def column(self, j: int) -> list[str]:
        return [self.spelt(i, j) for i in range(len(self.numbers))]

    def take(self, rows: Integers, columns: Integers) -> "Cells":
        place, names = np.ix_(rows, columns), None if self.rows is None else self.rows[rows]
        return Cells(self.numbers[place], self.text[place], names, self.columns[columns])


@dataclass(frozen=True)
class Sheet:
    """The cells of a file, before it is known whether the first row and column are labels."""

    rows: list[list[str]]

    @property
    def has_row_names(self) -> bool:
        """Whether the header lacks a first title, as ``write.table`` and ``write.csv`` have it."""
        first, last = self.rows[0], self.rows[-1]
        return len(first) < len(last) or (len(first) > 1 and first[0] in _ABOVE_ROW_NAMES)

    @property
    def has_header(self) -> bool:
        first = self.rows[0]
        numbers = [cell for cell in first if is_number(cell)]
        has_words = any(
            not is_number(cell) and cell not in _SPELLINGS for cell in first[1:] or first
        )
        return self.has_row_names or (has_words and all(map(str.isdecimal, numbers)))

    def frame(self, has_header: bool) -> pd.DataFrame:
        if not has_header and len(self.rows[0]) == len(self.rows[-1]):
            return pd.DataFrame(self.rows, dtype=object)
        width = len(self.rows[-1])
        frame = pd.DataFrame(self.rows[1:], columns=range(width), dtype=object)
        if self.has_row_names:
            frame, width = frame.iloc[:, 1:].set_axis([*map(as_label, frame[0])]), width - 1
        return frame.set_axis([*map(as_label, self.rows[0][-width:])], axis=1)


def as_sheet(text: str) -> Sheet | None:
    """Split text at the first separator that makes a table of it, if any does."""
    has_one_column = None
    for sep in "\t;, ":
        with suppress(csv.Error):
            lines = csv.reader(io.StringIO(text, newline=""), delimiter=sep, strict=True)
            rows = [row for row in lines if row]
            width = len(rows[-1]) if rows else 0
            if width and {*map(len, rows[1:])} <= {width} and width - len(rows[0]) in (0, 1):
                if sep == ";":  # write.csv2 has decimal commas
                    rows = [[c.replace(",", ".") if is_number(c) else c for c in r] for r in rows]
                if width > 1:
                    return Sheet(rows)
                has_one_column = Sheet(rows)
    return has_one_column


def is_count(names: "pd.Index[Any]") -> bool:
    """Tell whether these are labels that R or pandas makes up for a table that has none."""
    counts = ("", 0), ("", 1), ("V", 1), ("X", 1)
    return [*names] == ["x"] or any(
        all(name == f"{prefix}{k}" for k, name in enumerate(names, start))
        for prefix, start in counts
    )


def _first_column_as_names(x: Cells, other: Cells) -> Cells:
    """Take a titled first column, as pandas writes a named index, for the other's row names."""
    has_one_more = len(x.columns) == len(other.columns) + 1 and x.columns[0] not in other.columns
    if x.rows is not None or other.rows is None or not has_one_more:
        return x
    rest = x.take(np.arange(len(x.text)), np.arange(1, len(x.columns)))
    return replace(rest, rows=_labels(x.column(0)))


def _are_same_numbers(a: "pd.Index[Any]", b: "pd.Index[Any]") -> bool:
    """Tell whether two sides have the same row numbers, of which one may count from 0."""
    if len(a) != len(b) or not all(map(str.isdecimal, [*a, *b])):
        return False
    steps = {k - j for k, j in zip(sorted(map(int, a)), sorted(map(int, b)), strict=True)}
    return steps in ({-1}, {0}, {1})


def _without_copied_names(x: Cells) -> Cells:
    """Drop row names that a column repeats, as in R's ``data.frame(names(v), v)``."""
    if x.rows is None:
        return x
    alike = (j for j in range(len(x.columns)) if x.spelt(0, j) == x.rows[0])
    return replace(x, rows=None) if any(x.column(j) == [*x.rows] for j in alike) else x


def with_row_names(a: Cells, b: Cells) -> tuple[Cells, Cells]:
    """Leave each side those row names that say which row is which, spelt alike."""
    a, b = _first_column_as_names(a, b), _first_column_as_names(b, a)
    if a.rows is not None and b.rows is not None and _are_same_numbers(a.rows, b.rows):
        step = min(map(int, a.rows)) - min(map(int, b.rows))
        if not (is_count(a.rows) and is_count(b.rows)):  # of a table that was sorted or subset
            return a, replace(b, rows=_labels(int(k) + step for k in b.rows)) if step else b
    a, b = (replace(x, rows=None) if x.rows is None or is_count(x.rows) else x for x in (a, b))
    if (a.rows is None) != (b.rows is None):
        return _without_copied_names(a), _without_copied_names(b)
    return a, b


def named_by_columns(a: Cells, b: Cells) -> tuple[Cells, Cells]:
    """Name the rows by as few columns of text, and then of whole numbers, as tell them apart."""
    is_text = (a.text != "").all(axis=0) & (b.text != "").all(axis=0)
    keys = [*np.flatnonzero(is_text), *np.flatnonzero(~is_text & a.are_whole & b.are_whole)]
    names: list[Any] = [None, None]
    # A table of nothing but its keys is a list, in which the order counts.
    for j in keys[: len(a.columns) - 1] if is_text.any() else []:
        more = [pd.Index(x.column(j), dtype=object) for x in (a, b)]
        names = [
            new if old is None else old + ", " + new for old, new in zip(names, more, strict=True)
        ]
        if all(side.is_unique for side in names):
            return replace(a, rows=names[0]), replace(b, rows=names[1])
    return a, b


def differing(a: Cells, b: Cells, tolerance: float) -> Flags:
    """Mark the cells that differ.

    The tolerance is a share of the largest number in the cell's row or in its column, whichever is
    less: one of the two may mix measures of any size. In a vector that is the cell itself.
    """
    sizes = np.nan_to_num(np.maximum(np.abs(a.numbers), np.abs(b.numbers)), posinf=0)
    scale = np.minimum(sizes.max(axis=0), sizes.max(axis=1, keepdims=True))
    scale[:, a.are_whole & b.are_whole] = 0  # counts, clusters and identifiers
    same = np.isclose(a.numbers, b.numbers, 0, tolerance * scale, equal_nan=True)
    is_zero = (sizes > 0) & (sizes < min(tolerance, _ROUNDING) * np.median(sizes))
    return np.asarray(
        ~(same | (is_zero & np.isfinite(a.numbers) & np.isfinite(b.numbers))) | (a.text != b.text)
    )

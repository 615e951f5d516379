"""Telling the samples of a table from the columns that describe its rows.

A column describes the rows if it holds text, or if it has a well-known title. This is the same
for text files, workbooks, Parquet and R's data frames.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from pynmfr.common.arguments import suggestion
from pynmfr.common.types import Floats
from pynmfr.data.labels import real_labels
from pynmfr.data.table import Table
from pynmfr.errors import NMFValueError, warn
from pynmfr.io.cells import MISSING, as_numbers, is_text, is_word
from pynmfr.io.titles import (
    COUNTERS,
    SUMMARY,
    coordinate_titles,
    counts_a_word,
    is_corner,
    is_counter,
    is_untitled,
    known_titles,
)

HEAD = 50  # rows that decide the layout
_ENOUGH_ROWS = 10  # in fewer, a sample's counts are often distinct, as IDs are
Text = dict[int, list[str]]  # columns by their position


@dataclass(frozen=True)
class Roles:
    """What the user has said about the columns, each given by its title or its position."""

    row_names: bool | Sequence[str | int] | None = None
    drop: Sequence[str | int] = ()
    keep: Sequence[str | int] = ()


class Columns:
    """The columns of a table, and what their titles and the user say about them."""

    def __init__(self, titles: list[str], roles: Roles, has_header: bool = True) -> None:
        self.titles, self.has_header = titles, has_header
        given = roles.row_names
        if isinstance(given, bool):
            self.names: list[int] | None = [0] if given else []
        else:
            self.names = None if given is None else self._positions(given)
        self.chosen = {*(self.names or ()), *self._positions(roles.drop)}
        self.kept = {*self._positions(roles.keep), *[0] * (given is False)} - self.chosen
        names, self.notes = known_titles(titles)
        known = names | self.notes
        # WT_gene would be a corner, but not beside KO_gene.
        is_one_of_a_kind = not titles[0] or 1 in known or not any(map(is_corner, titles[1:2]))
        if has_header and is_corner(titles[0]) and is_one_of_a_kind:
            known.add(0)
        self.known = (known | self.chosen) - self.kept

    def _positions(self, wanted: Sequence[str | int]) -> list[int]:
        places: dict[str | int, list[int]] = {j: [j] for j in range(len(self.titles))}
        for j, title in enumerate(self.titles):
            places.setdefault(title, []).append(j)
        for key in wanted:
            if key not in places:
                hint = suggestion(str(key), dict.fromkeys(self.titles))
                raise NMFValueError(f"It has no column {key!r}. {hint}")
        return [j for key in wanted for j in places[key]]

    def called(self, j: int) -> str:
        """Return what messages call a column."""
        return repr(self.titles[j]) if self.titles[j] else f"at position {j}"

    def _place(self, j: int, i: int) -> str:
        return f"In the column {self.called(j)}, value {i + 1}"

    def table(self, numbers: Floats, text: Text, decimal: str = ".") -> Table:
        """Make the table from the columns that were read as `text`, and the `numbers` of the rest.

        `numbers` has a column for each title, and those of `text` are left blank.
        """
        described = {j: cells for j, cells in text.items() if self._describes(j, cells)}
        for j in sorted(text.keys() - described.keys()):
            numbers[:, j] = as_numbers(text[j], decimal, partial(self._place, j))
        described |= self._row_numbers(numbers, described)
        described = dict(sorted((described | self._coordinates(numbers, described)).items()))
        samples = [j for j in range(len(self.titles)) if j not in described]
        if not samples or not len(numbers):
            raise NMFValueError(
                "It has no column of samples. If one was taken for a description, name it with "
                "keep=."
            )
        named = self._naming(described, samples[0]) if self.names is None else self.names
        # Numbers that only their title sets aside could be a sample, even if they name the rows.
        by_title = [j for j, cells in described.items() if not is_text(cells[:HEAD])]
        by_title = [j for j in by_title if j not in self.chosen]
        for j in by_title:
            if samples[0] < j < samples[-1]:
                self._doubt(j, "stands among the samples, but has the title of a description")
        self._refuse_doubtful(numbers, samples, bool(named) or self.names is not None)
        unsaid = {*self.chosen, *(j for j in named if j == 0 or j not in by_title)}
        if aside := [j for j in described if j not in unsaid]:
            warn(
                f"Set aside as descriptions of the rows: column{'s' * (len(aside) > 1)} "
                f"{', '.join(map(self.called, aside))}. If one is a sample, pass keep=. "
                "annotated=True returns them as fData."
            )
        table = _without_counters(self._labelled(numbers, samples, described, named, decimal))
        _refuse_totals(table)
        return table

    def _row_numbers(self, numbers: Floats, described: Text) -> Text:
        """Return the numbers before the names, if they do nothing but count the rows."""
        first_name = next((j for j, cells in described.items() if is_text(cells[:HEAD])), 0)
        before, count = {*range(first_name)} - described.keys(), np.arange(1, len(numbers) + 1)
        if before & self.kept or not all(np.array_equal(numbers[:, j], count) for j in before):
            return {}
        self.notes |= before
        return {j: [*map(str, count)] for j in before}

    def _coordinates(self, numbers: Floats, described: Text) -> Text:
        """Return the columns before or after the samples that place the rows on a genome."""
        taken, found = described.keys() | self.kept, set()
        for group in coordinate_titles(self.titles):
            if taken.isdisjoint(group) and _are_coordinates(numbers[:, group]):
                found.update(group)
        rest = [j for j in range(len(self.titles)) if j not in described and j not in found]
        found = {j for j in found if rest and not rest[0] < j < rest[-1]}
        self.notes |= found
        return {j: [f"{x:.0f}" for x in numbers[:, j].tolist()] for j in found}

    def _labelled(
        self, numbers: Floats, samples: list[int], described: Text, named: list[int], decimal: str
    ) -> Table:
        in_one_piece = samples[-1] - samples[0] == len(samples) - 1
        values = numbers[:, samples[0] : samples[-1] + 1] if in_one_piece else numbers[:, samples]
        rows = None
        if named:
            title = ":".join(self.titles[j] for j in named) or None
            rows = pd.Index(_joined([described[j] for j in named]), name=title)
        notes = {j: _typed(cells, decimal) for j, cells in described.items() if [j] != named}
        features = pd.DataFrame(notes, pd.RangeIndex(len(values)))
        features.columns = pd.Index([self.titles[j] or str(j) for j in notes])
        if rows is not None:
            features.index = rows
        names = pd.Index([self.titles[j] for j in samples]) if self.has_header else None
        return Table("x", values, rows, names, features)

    def _describes(self, j: int, cells: list[str]) -> bool:
        if j in self.known and j not in self.chosen and j and counts_a_word(self.titles[j], cells):
            return is_text(cells)
        if j in self.known or j in self.kept:
            return j in self.known
        # Names that are partly numbers, or have leading zeros, are names all the same.
        top = [cell for cell in cells[:HEAD] if j == 0 and cell not in MISSING]
        if 2 * sum(map(is_word, top)) > len(top) or (top and is_counter(cells[-1])):
            return True
        return any(re.fullmatch(r"0\d+", cell) for cell in top) or is_text(cells)

    def _naming(self, described: Text, first_sample: int) -> list[int]:
        """Choose the columns that name the rows: the first, unless others do it better."""

        def distinct(columns: list[int]) -> float:
            names = _joined([described[j] for j in columns])
            return len(set(names)) / len(names)

        free = [j for j in described if j not in self.chosen]
        able = [j for j in free if j not in self.notes]
        if able[:1] == [0] and able[1:] and is_untitled(self.titles[0]) and _is_count(described[0]):
            free, able = free[1:], able[1:]
        leading = [j for j in free if j < first_sample]
        if able[1:] and _substitutions(*map(described.__getitem__, able[:2])):
            return able[:2] if distinct(able[:2]) == 1 else leading
        if able and able[0] in leading and distinct(able[:1]) > 0.5:
            return able[:1]
        if unique := [j for j in able if distinct([j]) == 1]:
            return unique[:1]
        is_measure = len(leading) == 1 and not able and not is_text(described[leading[0]])
        return [] if is_measure else leading

    def _refuse_doubtful(self, numbers: Floats, samples: list[int], has_names: bool) -> None:
        """Refuse numbers that stand apart from the samples, by their place or by their values."""
        stems = [re.sub(r"\d+", "", title) for title in self.titles]
        between = {*range(len(stems))} - {*samples} - self.chosen
        pieces = groupby(sorted({*samples} | between), between.__contains__)
        main = max((list(piece) for is_between, piece in pieces if not is_between), key=len)
        usual = {stems[j] for j in main}
        for j in sorted({*samples} - {*main} - self.kept):
            if stems[j] not in usual:
                self._doubt(j, "stands apart from the samples")
        j, *others = samples
        top = numbers[:HEAD, j]
        if j in self.kept or not others or stems[j] == stems[others[0]]:
            return
        if not ((top >= 0).all() and (top == top.round()).all() and len(set(top)) == len(top)):
            return
        if not has_names:
            raise NMFValueError(
                f"The column {self.called(j)} may be row names or data. "
                "Pass row_names=True or row_names=False."
            )
        are_alike = len(others) > 2 and len({stems[k] for k in others}) == 1
        if len(top) >= _ENOUGH_ROWS and (j == 0 or _is_odd(top, numbers[:HEAD, others], are_alike)):
            self._doubt(j, "holds distinct whole numbers, unlike the samples")

    def _doubt(self, j: int, reason: str) -> NoReturn:
        key = repr(self.titles[j] or j)
        raise NMFValueError(
            f"The column {self.called(j)} {reason}, so it may describe the rows. "
            f"Pass drop={key} if it does, or pass keep={key} if it is a sample."
        )


def _is_odd(column: Floats, samples: Floats, are_alike: bool) -> bool:
    """Tell whether distinct whole numbers are unlike the samples, whose titles may be alike."""
    # Samples rise and fall together, and IDs follow none of them.
    if pd.DataFrame({0: column, 1: samples[:, 0]}).corr("spearman").to_numpy()[0, 1] > 0.7:
        return False
    ordered = np.sort(samples, axis=0)
    have_fractions = (ordered > np.floor(ordered)).any(axis=0).all()
    have_ties = (ordered[1:] == ordered[:-1]).any(axis=0).all()
    return bool(have_fractions or (have_ties and are_alike) or (np.diff(column) == 1).all())


def _are_coordinates(columns: Floats) -> bool:
    """Tell whether a column could be widths in bases, or two columns starts and ends."""
    known = columns[~np.isnan(columns).any(axis=1)]  # an annotation often lacks a few genes
    first_to_last = np.diff(known) if known.shape[1] == 2 else known - 1
    are_whole = (known == known.round()).all()
    return bool(are_whole and (first_to_last >= 0).all() and first_to_last.any())


def _is_count(cells: list[str]) -> bool:
    """Recognise the row numbers that R and pandas write, of which a subset may be left."""
    return all(map(str.isdecimal, cells)) and sorted(cells, key=int) == cells


def _substitutions(changes: list[str], contexts: list[str]) -> bool:
    """Recognise COSMIC's two columns, as in C>A and ACA."""
    return all(re.fullmatch("[ACGT]>[ACGT]", cell) for cell in changes) and all(
        re.fullmatch("[ACGT]([ACGT]{2})+", cell) for cell in contexts
    )


def _joined(columns: list[list[str]]) -> list[str]:
    rows = zip(*columns, strict=True)
    if len(columns) == 2 and _substitutions(*columns):  # as catalogues have them: A[C>A]A
        return [f"{at[: len(at) // 2]}[{change}]{at[len(at) // 2 + 1 :]}" for change, at in rows]
    return [*map(":".join, rows)]


def _typed(cells: list[str], decimal: str) -> Any:
    """Return an annotation as numbers if it is numbers, and otherwise as text."""
    try:
        values = as_numbers(cells, decimal, str)
    except NMFValueError:
        return [cell or None for cell in cells]
    whole = (abs(values) < 2**53).all() and (values == values.round()).all()
    return values.astype(np.int64) if whole else values


def _without_counters(table: Table) -> Table:
    if table.rows is None or not any(map(is_counter, names := table.rows.tolist())):
        return table
    _refuse_totals(table)  # which may include the counters
    counters = np.array([bool(COUNTERS.fullmatch(name)) for name in names])
    warn(f"Left out as unassigned reads or weights: {', '.join(table.rows[counters])}.")
    return table.of_features(np.flatnonzero(~counters))


def _refuse_totals(table: Table) -> None:
    """A spreadsheet's row or column of totals or means would pass for a feature or a sample."""
    for names, side in (table.rows, "row"), (table.columns, "column"):
        if names is None or len(names) < 3:
            continue
        values = table.cells if side == "row" else table.cells.T
        ends = {k % len(names) for k in (0, 1, -2, -1)}
        found = sorted(k for k in ends if SUMMARY.fullmatch(names[k]))
        if not found or len(found) > len(names) - 2:
            continue
        others = np.delete(values, found, axis=0)
        total, count = np.nansum(others, axis=0), np.isfinite(others).sum(axis=0).clip(1)
        for k in found:
            for verb, summary in ("adds up", total), ("averages", total / count):
                if np.allclose(summary, values[k], rtol=0.01):
                    remedy = "Remove it." if side == "row" else f"Pass drop={names[k]!r}."
                    raise NMFValueError(f"The {side} {names[k]!r} {verb} the others. {remedy}")


def from_frame(frame: pd.DataFrame, roles: Roles) -> Table:
    """Take apart a data frame, whose columns have types. An index counts as its first column."""
    if real_labels(frame.index) is not None:
        levels = [name or "" for name in frame.index.names]
        if roles.row_names is None and levels != [""]:
            roles = Roles(range(len(levels)), roles.drop, roles.keep)
        frame = frame.reset_index(names=levels, allow_duplicates=True)
    if frame.empty:
        raise NMFValueError("Its table is empty.")
    columns = Columns([*map(str, frame.columns)], roles)
    if len(frame) < _ENOUGH_ROWS and frame.dtypes.iloc[0].kind in "iuf" and 0 not in columns.known:
        columns.kept.add(0)
    has_amounts = any(kind.kind in "iuf" for kind in frame.dtypes)
    numbers, text = np.empty(frame.shape, order="F"), {}
    for j, (_, column) in enumerate(frame.items()):
        # A factor is no sample even if its levels are numbers, and nor is a flag beside amounts.
        is_flag = column.dtype.kind == "b" and has_amounts
        if (is_flag or isinstance(column.dtype, pd.CategoricalDtype)) and j not in columns.kept:
            columns.known.add(j)
        if column.dtype.kind in "biuf" and j not in columns.known:
            numbers[:, j] = column.to_numpy(np.float64, na_value=np.nan)
        else:
            spelt = column.convert_dtypes().astype(str)  # an ID is 7157, and not 7157.0
            text[j] = spelt.mask(column.isna(), "").tolist()
    return columns.table(numbers, text)

"""Telling the samples of a table from the columns that describe its rows.

A column describes the rows if it holds text, has a well-known title, or is not among those that
the user chose. Numbers under titles of more than one family are an error. This is the same for
text files, workbooks, Parquet and R's data frames.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import suggestion
from pynmfr.common.types import Floats
from pynmfr.data.labels import listed, real_labels
from pynmfr.data.table import Table
from pynmfr.errors import NMFValueError, warn
from pynmfr.io import families
from pynmfr.io.cells import ENOUGH, MISSING, as_numbers, is_number, is_ordered, is_text, is_word
from pynmfr.io.titles import COORDINATE, COUNTERS, SUMMARY, is_axis, is_counter, known_titles

HEAD = 50  # rows that decide the layout
Text = dict[int, list[str]]  # columns by their position
Keys = Sequence[str | int]  # columns by their title or their position


@dataclass(frozen=True)
class Roles:
    """What the user has said about the columns."""

    row_names: bool | Keys | None = None
    drop: Keys = ()
    keep: Keys = ()
    columns: Keys = ()
    na_values: Sequence[str] = ()


class Columns:
    """The columns of a table, and what their titles and the user say about them."""

    def __init__(self, titles: list[str], roles: Roles, has_header: bool = True) -> None:
        self.titles, self.roles, self.has_header = titles, roles, has_header
        self.missing = MISSING | {*roles.na_values}
        self.titled, self.notes, self.names = known_titles(titles * has_header)
        if (given := roles.row_names) is not None:
            self.names = [0] * given if isinstance(given, bool) else self._positions(given)
        chosen = {*(self.names or ()), *self._positions(roles.drop)}
        wanted = {*self._positions(roles.columns, patterns=True), *self._positions(roles.keep)}
        self.unwanted = {*range(len(titles))} - wanted - chosen if roles.columns else set()
        self.said = chosen | self.unwanted  # to be no samples
        # What is named in full is a sample, whatever it looks like. A pattern's match need not be.
        named = {*roles.keep, *roles.columns, *[0] * (given is False)}
        self.kept = {j for j, title in enumerate(titles) if j in named or title in named} - chosen
        self.known = (self.titled | self.said) - self.kept
        # Times, wavelengths and the like stand first, or after the row numbers.
        first = [j for j, title in enumerate(titles[:2]) if title][:1]
        self.axis = {j for j in first if [*map(is_axis, titles[j : j + 2])] == [True, False]}

    def _positions(self, wanted: Keys, patterns: bool = False) -> list[int]:
        places: dict[str | int, list[int]] = {}
        for j, title in enumerate(self.titles if wanted else ()):
            places[j], places[title] = [j], [*places.get(title, ()), j]
        for key in wanted:
            if patterns and key not in places:
                places[key] = [j for j, t in enumerate(self.titles) if fnmatchcase(t, str(key))]
            if not places.get(key):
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
        samples, described = self.divide(text)
        for j in sorted(text.keys() - described.keys()):
            numbers[:, j] = as_numbers(text[j], decimal, partial(self._place, j), self.missing)
        for code in filter(is_number, self.roles.na_values):  # -200 may be written -200.0
            numbers[numbers == float(code.replace(",", "."))] = np.nan
        named = self._naming(described, samples[0]) if self.names is None else self.names
        if not named and samples[1:] and samples[0] == 0:
            self._refuse_labels_as_data(numbers[:HEAD], samples[1])
        # Numbers that only their title sets aside could be a sample, even if they name the rows.
        unsaid = self.said | {j for j in named if j in {0, *self.axis} or is_text(text[j][:HEAD])}
        if aside := [j for j in described if j not in unsaid and (self.titles[j] or any(text[j]))]:
            warn(
                f"Set aside as descriptions of the rows: column{'s' * (len(aside) > 1)} "
                f"{', '.join(map(self.called, aside))}. If one is a sample, pass keep=. "
                "annotated=True returns them as fData."
            )
        first, last = samples[0], samples[-1] + 1
        values = numbers[:, first:last] if last - first == len(samples) else numbers[:, samples]
        title = ":".join(self.titles[j] for j in named) or None
        rows = pd.Index(_joined([text[j] for j in named]), name=title) if named else None
        notes = {j: _typed(cells, decimal) for j, cells in described.items() if [j] != named}
        features = pd.DataFrame(notes, pd.RangeIndex(len(values)) if rows is None else rows)
        features.columns = pd.Index([self.titles[j] or str(j) for j in notes])
        names = pd.Index([self.titles[j] for j in samples]) if self.has_header else None
        return _without_totals(Table("x", values, rows, names, features))

    def divide(self, text: Text) -> tuple[list[int], Text]:
        """Return the samples, and those of the columns in `text` that are none."""
        described = {j: cells for j, cells in sorted(text.items()) if self._describes(j, cells)}
        if not (samples := [j for j in range(len(self.titles)) if j not in described]):
            raise NMFValueError("It has no column of samples. Name them in full with columns=.")
        if not self.roles.columns:
            self._refuse_mixed(samples, described)
        return samples, described

    def _describes(self, j: int, cells: list[str]) -> bool:
        if j in self.known or j in self.kept:
            return j in self.known
        if not any(cells) or (j in self.axis and is_ordered(cells[:HEAD])):
            return True
        # Names that are partly numbers, or have leading zeros, are names all the same.
        top = [cell for cell in cells[:HEAD] if j == 0 and cell not in self.missing]
        if 2 * sum(map(is_word, top)) > len(top) or (top and is_counter(cells[-1])):
            return True
        return any(re.fullmatch(r"0\d+", cell) for cell in top) or is_text({*cells} - self.missing)

    def _refuse_mixed(self, samples: list[int], described: Text) -> None:
        """Refuse numbers whose titles are of several families, and say how to choose each."""
        titles = {j: self.titles[j] for j in samples}
        notes = {j for j, cells in described.items() if any(cells)} - self.said
        blocks = groupby(sorted({*samples} | notes), notes.__contains__)
        main = max(([*block] for are_notes, block in blocks if not are_notes), key=len)
        strays = families.strays(titles, main) | {j for j in titles if COORDINATE.match(titles[j])}
        # Among the samples, or beside nothing but words, a well-known title may be a sample's.
        are_words = all(re.fullmatch("[a-z]{2,}", title) for title in titles.values())
        titled = [j for j in sorted(notes & self.titled) if j and not is_text(described[j][:HEAD])]
        titled = [j for j in titled if are_words or samples[0] < j < samples[-1]]
        unlike = sorted(strays - self.kept | {*titled})
        has_spaces = " " in "".join(titles.values())  # as a phrase has
        measures, are_phrases = families.measures(titles if unlike or has_spaces else {})
        if not (unlike or are_phrases):
            return
        usual = [j for j in samples if j not in unlike and not are_phrases]
        choices = [
            f"for the {len(family):,} from {self.called(family[0])} to {self.called(family[-1])}, "
            f"pass {families.selection(family, titles)}; "
            for family in filter(None, [*measures, usual])
        ]
        raise NMFValueError(
            "Its columns of numbers are not all of one kind. "
            + f"Unlike the rest: {listed(pd.Index(self.titles), unlike)}. " * bool(unlike)
            + f"Say which are the samples: {''.join(choices)}for all, pass columns='*'"
            + f", keep={[self.titles[j] for j in titled]}" * bool(titled)
            + f". If {self.called(0)} names the rows, also pass row_names=True" * (0 in unlike)
            + "."
        )

    def _refuse_labels_as_data(self, top: Floats, second: int) -> None:
        """Refuse a first column of numbers that may be IDs or an axis, and is like no sample."""
        first, is_alone = top[:, 0], not families.are_alike(self.titles[0], self.titles[second])
        are_ids = is_alone and (first >= 0).all() and (first == first.round()).all()
        is_sorted = len(top) >= ENOUGH and is_ordered(first) and not is_ordered(top[:, second])
        may_label = are_ids or (is_sorted and (is_alone or not self.has_header))
        if 0 not in self.kept and (self.axis or (may_label and len({*first}) == len(first))):
            raise NMFValueError(
                f"The column {self.called(0)} may be row names or data. "
                "Pass row_names=True or row_names=False."
            )

    def _naming(self, described: Text, first_sample: int) -> list[int]:
        """Choose the columns that name the rows: the first, unless others do it better."""

        def distinct(columns: list[int]) -> float:
            return len({*zip(*map(described.get, columns), strict=True)}) / len(described[free[0]])

        free = [j for j in described if j not in self.said - self.unwanted and any(described[j])]
        # Numbers that the user passed over can only help other columns to tell the rows apart.
        numbers = {
            j for j in self.unwanted - self.titled - self.axis if not is_text(described[j][:HEAD])
        }
        able = [j for j in free if j not in self.notes | numbers]
        is_untitled = self.titles[0].lower() in ("", "index", "unnamed: 0")
        if able[1:] and able[0] == 0 and is_untitled and _is_count(described[0]):
            free, able = free[1:], able[1:]
        leading = [j for j in free if j < first_sample]
        if able[1:] and _substitutions(*map(described.__getitem__, able[:2])):
            return able[:2] if distinct(able[:2]) == 1 else leading
        if able and able[0] in leading and distinct(able[:1]) > 0.5:
            return able[:1]
        if unique := [j for j in able if distinct([j]) == 1]:
            return unique[:1]
        labels = [j for j in leading if j not in numbers]
        if not able and not labels[1:] and not any(is_text(described[j]) for j in labels):
            return []
        return leading if labels and distinct(labels) < distinct(leading) == 1 else labels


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


def _without_totals(table: Table) -> Table:
    """Leave out the counters of HTSeq and STAR, and refuse a spreadsheet's totals or means."""
    for names, values, is_row in (table.rows, table.cells, 1), (table.columns, table.cells.T, 0):
        if names is None:
            continue
        ends = {k % len(names) for k in (0, 1, -2, -1)}
        found = sorted(k for k in ends if SUMMARY.fullmatch(names[k]))
        for k in found if len(found) <= len(names) - 2 else ():
            others = np.ma.masked_invalid(np.delete(values, found, axis=0))
            known = np.isfinite(values[k])  # a spreadsheet may leave a total empty
            for verb, summary in ("adds up", others.sum(0)), ("averages", others.mean(0)):
                is_same = np.isclose(summary.filled(0), values[k], rtol=0.01)
                if known.any() and is_same[known].all():
                    side, remedy = (
                        ("row", "Remove it") if is_row else ("column", f"Pass drop={names[k]!r}")
                    )
                    raise NMFValueError(f"The {side} {names[k]!r} {verb} the others. {remedy}.")
    if table.rows is None or not any(map(is_counter, labels := table.rows.tolist())):
        return table
    counters = np.array([bool(COUNTERS.fullmatch(name)) for name in labels])
    warn(f"Left out as unassigned reads or weights: {', '.join(table.rows[counters])}.")
    return _without_totals(table.of_features(np.flatnonzero(~counters)))


def from_frame(frame: pd.DataFrame, roles: Roles) -> Table:
    """Take apart a data frame, whose columns have types. An index counts as its first column."""
    if real_labels(frame.index) is not None:
        levels = [name or "" for name in frame.index.names]
        if roles.row_names is None and levels != [""]:
            roles = replace(roles, row_names=range(len(levels)))
        frame = frame.reset_index(names=levels, allow_duplicates=True)
    if frame.empty:
        raise NMFValueError("Its table is empty.")
    columns = Columns([*map(str, frame.columns)], roles)
    if len(frame) < ENOUGH and frame.dtypes.iloc[0].kind in "iuf" and 0 not in columns.known:
        columns.kept.add(0)
    has_amounts = any(kind.kind in "iuf" for kind in frame.dtypes)
    numbers, text = np.empty(frame.shape, order="F"), {}
    for j, (_, column) in enumerate(frame.items()):
        # A factor is no sample even if its levels are numbers, and nor is a flag beside amounts.
        is_flag = column.dtype.kind == "b" and has_amounts
        if (is_flag or isinstance(column.dtype, pd.CategoricalDtype)) and j not in columns.kept:
            columns.known.add(j)
        if column.dtype.kind in "biuf" and j not in columns.known and j not in columns.axis:
            numbers[:, j] = column.to_numpy(np.float64, na_value=np.nan)
        else:
            spelt = column.convert_dtypes().astype(str)  # an ID is 7157, and not 7157.0
            text[j] = spelt.mask(column.isna(), "").tolist()
    return columns.table(numbers, text)

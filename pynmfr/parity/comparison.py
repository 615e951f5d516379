"""Whether two files, or two folders of files, hold the same results."""

import filecmp
import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.survey import NMFRank
from pynmfr.common.arguments import number
from pynmfr.common.extras import needs_extra
from pynmfr.common.memory import require_matrix
from pynmfr.common.suffixes import split_suffix
from pynmfr.common.types import Integers
from pynmfr.data.expression_set import ExpressionSet
from pynmfr.data.labels import listed
from pynmfr.data.table import Table, as_table, is_sparse
from pynmfr.errors import NMFValueError, holding_warnings
from pynmfr.io.rds import load_workspace, readRDS
from pynmfr.io.store.archive import load
from pynmfr.io.textfiles import decompressed
from pynmfr.models.standard import NMFstd
from pynmfr.parity.checking import TOLERANCE
from pynmfr.parity.written_tables import (
    Cells,
    Sheet,
    as_sheet,
    differing,
    is_count,
    named_by_columns,
    with_row_names,
)
from pynmfr.rbase.names import make_names
from pynmfr.results.collections import NMFList
from pynmfr.results.fits import NMFfit, NMFfitX1, NMFfitXn

_PICTURES = [
    ".pdf",
    ".png",
    ".svg",
    ".jpg",
    ".jpeg",
    ".tif",
    ".tiff",
    ".eps",
    ".ps",
    ".bmp",
    ".gif",
]
# The names that R's `summary`, `compare` and `system.time` give to times.
_TIMES = ["cpu", "cpu.all", "user.self", "sys.self", "elapsed", "user.child", "sys.child"]
_MOST_SHOWN = 3  # of the cells or lines of one table that differ


@dataclass
class Comparison:
    """What `compare_files` found. Each entry is a sentence that begins with a file's name."""

    agreed: list[str] = field(default_factory=list)  # the files in which nothing differs
    differences: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # might differ, so these are failures too
    not_compared: list[str] = field(default_factory=list)  # pictures and times
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether something was compared, and all agrees but for pictures and times."""
        return bool(self.agreed) and not self.differences and not self.unreadable

    def __str__(self) -> str:
        sections = {
            "The same": self.agreed,
            "Notes": self.notes,
            "Not compared": self.not_compared,
            "Could not be compared": self.unreadable,
            "Different": self.differences,
        }
        lines = ["\n  ".join([f"{title}:", *found]) for title, found in sections.items() if found]
        if self.ok:
            verdict = "All that was compared agrees." if self.not_compared else "A and B agree."
        elif self.differences:
            verdict = "A and B differ."
        else:
            verdict = (
                "Some results could not be compared." if self.agreed else "Nothing was compared."
            )
        return "\n".join([*lines, verdict])


def _read(path: Path) -> Any:
    """Return what a file holds: R's objects or ours, sheets of cells, or else lines of text."""
    suffix = split_suffix(path)[0] or path.name.lower()  # R's own workspace is called .RData
    readers = {".rds": readRDS, ".rdata": load_workspace, ".rda": load_workspace, ".nmf": load}
    if suffix in readers:
        return readers[suffix](path)
    if suffix == ".xlsx":
        with needs_extra():
            import openpyxl  # noqa: F401
        book = pd.read_excel(path, None, header=None, dtype=str, na_filter=False)
        sheets = {k: Sheet(x.to_numpy().tolist()) if x.size else None for k, x in book.items()}
        return sheets if len(sheets) > 1 else sheets.popitem()[1]
    with io.TextIOWrapper(decompressed(path), "utf-8-sig", newline="") as stream:
        try:
            text = stream.read()
        except UnicodeError:
            raise NMFValueError(
                f"{str(path)!r} is not UTF-8 text, nor of a format that can be compared by value."
            ) from None
    return as_sheet(text) or _Lines(text.splitlines())


@dataclass
class _Lines:
    lines: list[str]


def _parts(x: Any) -> Any:
    """Reduce a value to a dict of its parts, or to a DataFrame. Anything else stays as it is."""
    if isinstance(x, NMFRank):
        return {"measures": x.measures, "fit": x.fit}  # each fit has its consensus
    if isinstance(x, NMFList):
        return _parts(x.fits)
    if isinstance(x, NMFfitXn):
        return _parts(x.runs)
    if isinstance(x, NMFfit):
        runs = {"nrun": x.nrun, "consensus": x.consensus} if isinstance(x, NMFfitX1) else {}
        run = {"method": x.method, "iterations": x.niter, "residuals": x.residuals}
        return run | _parts(x.model) | runs
    if isinstance(x, NMFstd):
        return {"model": type(x).__name__, "W": x.W, "H": x.H, **x.parts()["slots"]}
    if isinstance(x, ExpressionSet):
        return vars(x)
    if isinstance(x, Mapping):
        return {str(key): item for key, item in x.items()}
    if isinstance(x, list) and not (x and all(map(np.isscalar, x))):
        return {str(key): item for key, item in enumerate(x, 1)}
    if isinstance(x, Table) or is_sparse(x):
        table = as_table(x, "A sparse matrix")
        require_matrix(table.shape, "Comparing a sparse matrix", copies=10)
        return pd.DataFrame(table.take(*map(np.arange, table.shape)), table.rows, table.columns)
    if isinstance(x, np.ndarray) and x.ndim > 2:
        return _parts([x[..., k] for k in range(x.shape[-1])])
    if isinstance(x, pd.Series | pd.Index | np.ndarray | list):
        return pd.DataFrame(x)
    return pd.DataFrame([x]) if pd.api.types.is_scalar(x) else x


class _Comparer:
    """Compares the two sides of one file, and adds what it finds to `found`."""

    def __init__(self, found: Comparison, tolerance: float) -> None:
        self.found, self.tolerance, self.cells_compared = found, tolerance, 0

    def differ(self, place: str, how: str) -> None:
        self.found.differences.append(f"{place}: {how}")

    def shared(self, place: str, what: str, a: Any, b: Any) -> tuple[Integers, Integers]:
        """Return each side's positions of the labels that both have, and report the others."""
        for side, own, other in ("A", a, b), ("B", b, a):
            if len(odd := np.flatnonzero(~own.isin(other))):
                renamed = pd.Index(make_names(own[odd])).isin(other).all()
                cause = " The other has them as make_names does." if renamed else ""
                self.differ(place, f"only {side} has the {what} {listed(own, odd)}.{cause}")
        both = np.flatnonzero(a.isin(b))
        return both, b.get_indexer(a[both])

    def paired(self, place: str, what: str, a: Any, b: Any) -> tuple[Integers, Integers]:
        """Pair rows or columns by label, but for those that hold times."""
        in_a, in_b = self.shared(place, what, a, b)
        if (np.diff(in_b) < 0).any():
            self.found.notes.append(f"{place}: the {what} are in another order.")
        if (is_time := a[in_a].isin(_TIMES)).any():
            self.found.not_compared.append(f"{place}: the times {listed(a, in_a[is_time])}.")
        return in_a[~is_time], in_b[~is_time]

    def tables(self, place: str, a: Cells, b: Cells) -> None:
        a, b = with_row_names(a, b)
        if (a.rows is None) != (b.rows is None):
            self.differ(place, f"only {'A' if b.rows is None else 'B'} names its rows.")
            a, b = replace(a, rows=None), replace(b, rows=None)
        if len(a.columns) == len(b.columns) and is_count(a.columns) and is_count(b.columns):
            b = replace(b, columns=a.columns)
        in_a, in_b = self.paired(place, "columns", a.columns, b.columns)
        a, b = a.take(np.arange(len(a.text)), in_a), b.take(np.arange(len(b.text)), in_b)
        if a.rows is None:
            a, b = named_by_columns(a, b)
        if a.rows is not None:
            in_a, in_b = self.paired(place, "rows", a.rows, b.rows)
        else:
            if len(a.text) != len(b.text):
                self.differ(place, f"A has {len(a.text):,} rows, and B {len(b.text):,}.")
            in_a = in_b = np.arange(min(len(a.text), len(b.text)))
        columns = np.arange(len(a.columns))
        self.cells(place, a.take(in_a, columns), b.take(in_b, columns))

    def cells(self, place: str, a: Cells, b: Cells) -> None:
        if not a.text.size:
            return
        self.cells_compared += a.text.size
        places = np.argwhere(differing(a, b, self.tolerance))
        shown = []
        for i, j in places[:_MOST_SHOWN]:
            row = i + 1 if a.rows is None else repr(a.rows[i])
            cell = f"row {row}, column {a.columns[j]!r}: " if a.text.size > 1 else ""
            shown.append(f"{cell}{a.spelt(i, j)[:60]} in A, {b.spelt(i, j)[:60]} in B")
        if shown and a.text.size > 1:
            shown.insert(0, f"{len(places):,} of {a.text.size:,} cells differ.")
        if shown:
            self.differ(place, "\n    ".join(shown))

    def lines(self, place: str, a: list[str], b: list[str]) -> None:
        """Compare text that is no table word by word, and its numbers within the tolerance."""
        for line, pair in enumerate(zip_longest(a, b, fillvalue=""), 1):
            words = [text.split() for text in pair]
            self.cells_compared += len(words[0])
            if words[0] == words[1]:
                continue
            first, second = (Cells.of(pd.DataFrame(side)) for side in words)
            if (
                len(first.text) != len(second.text)
                or differing(first, second, self.tolerance).any()
            ):
                shown = f"\n    A: {pair[0][:200]}\n    B: {pair[1][:200]}"
                self.differ(place, f"line {line} is the first to differ.{shown}")
                return

    def values(self, place: str, a: Any, b: Any) -> None:
        if isinstance(a, NMFfit) and isinstance(b, NMFfit):
            times = f"{place.partition('$')[0]}: the times, calls and random states of the fits."
            if times not in self.found.not_compared:
                self.found.not_compared.append(times)
        has_header = any(x.has_header for x in (a, b) if isinstance(x, Sheet))
        a, b = (x.frame(has_header) if isinstance(x, Sheet) else _parts(x) for x in (a, b))
        if unknown := [x for x in (a, b) if not isinstance(x, dict | pd.DataFrame | _Lines)]:
            self.found.unreadable.append(f"{place}: it is a {type(unknown[0]).__name__}.")
        elif type(a) is not type(b):
            kinds = {
                dict: "a list or a fit",
                pd.DataFrame: "a table",
                _Lines: "text that is no table",
            }
            self.differ(place, f"A is {kinds[type(a)]}, and B {kinds[type(b)]}.")
        elif isinstance(a, dict):
            keys = pd.Index([*a], dtype=object)
            for key in keys[self.paired(place, "parts", keys, pd.Index([*b], dtype=object))[0]]:
                self.values(f"{place}${key}", a[key], b[key])
        elif isinstance(a, _Lines):
            self.lines(place, a.lines, b.lines)
        else:
            self.tables(place, Cells.of(a), Cells.of(b))


def _compare_file(name: str, a: Path, b: Path, tolerance: float, found: Comparison) -> None:
    if all(split_suffix(path)[0] in _PICTURES for path in (a, b)):
        found.not_compared.append(f"{name}: a picture.")
        return
    failures, comparer = len(found.differences) + len(found.unreadable), _Comparer(found, tolerance)
    with holding_warnings() as left_out:
        try:
            if filecmp.cmp(a, b, shallow=False):
                found.agreed.append(f"{name}: byte for byte.")
                return
            comparer.values(name, _read(a), _read(b))
        except Exception as error:  # each library has its own, and one file must not end the rest
            left_out.append(str(error) or type(error).__name__)
    found.unreadable += [f"{name}: {cause}" for cause in dict.fromkeys(left_out)]
    if len(found.differences) + len(found.unreadable) == failures and comparer.cells_compared:
        found.agreed.append(f"{name}: {comparer.cells_compared:,} values.")


def _files_in(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def compare_files(
    a: str | os.PathLike[str], b: str | os.PathLike[str], tolerance: float = TOLERANCE
) -> Comparison:
    """Compare two files, or the files of the same names in two folders and those within them.

    Tables are paired by their labels, and R's files are compared by value. Numbers may differ by
    `tolerance`, as a share of the largest in their row or column, whichever is less.
    """
    a, b = Path(a).expanduser(), Path(b).expanduser()
    tolerance, found = number(tolerance, "tolerance"), Comparison()
    for path in a, b:
        if not (path.is_file() or path.is_dir()):
            raise NMFValueError(f"There is no file or folder {str(path)!r}.")
    if a.is_dir() != b.is_dir():
        raise NMFValueError(f"Of {str(a)!r} and {str(b)!r}, one is a folder and the other a file.")
    if a.is_file():
        _compare_file(a.name, a, b, tolerance, found)
        return found
    in_a, in_b = _files_in(a), _files_in(b)
    for name in sorted(in_a ^ in_b):
        found.differences.append(f"{name}: only {'A' if name in in_a else 'B'} has this file.")
    for name in sorted(in_a & in_b):
        _compare_file(name, a / name, b / name, tolerance, found)
    return found

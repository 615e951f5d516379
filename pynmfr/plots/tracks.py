"""Annotation tracks: from what a user passes to named columns of values."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import match_name
from pynmfr.data.expression_set import ExpressionSet
from pynmfr.data.labels import as_factor, in_order
from pynmfr.data.table import Table, annotations, is_anndata
from pynmfr.errors import NMFValueError, warn
from pynmfr.plots.switches import is_na, is_off
from pynmfr.rbase.names import unique_names

# By name: floats for a continuous track, and a categorical for the others.
Tracks = dict[str, "pd.Series[Any]"]
# The functions that compute a fit's own tracks along one side, by name.
Makers = Mapping[str, Callable[[], Any]]
COMPUTED = "basis", "consensus", "silhouette"
_MOST_INTEGER_LEVELS = 20  # more would not fit in the legend, and are likely ages or counts


def _is_code(value: Any) -> bool:
    """Tell whether `value` stands for a computed track, as ":basis" does."""
    return isinstance(value, str) and re.fullmatch(r":\w+", value) is not None


def _listed(given: Any, axis: int) -> list[tuple[str, Any]]:
    """Flatten an annotation to vectors and codes, each with its name or else with ""."""
    if is_off(given):
        return []
    if isinstance(given, ExpressionSet | Table) or is_anndata(given):
        given = annotations(given)[axis]
    if isinstance(given, np.ndarray) and given.ndim == 2:
        given = {f"V{number}": column for number, column in enumerate(given.T, 1)}
    if isinstance(given, Mapping | pd.DataFrame):
        return [(str(name), values) for name, values in given.items() if not is_na(values)]
    if isinstance(given, list | tuple):
        holds_vectors = not all(map(pd.api.types.is_scalar, given))
        if holds_vectors or all(_is_code(part) or is_na(part) for part in given):
            return [track for part in given for track in _listed(part, axis)]
    return [(str(getattr(given, "name", None) or ""), given)]


def read_track(vector: Any, name: str, table: Table, axis: int) -> "pd.Series[Any]":
    """Return a value for each row (axis 0) or each column of `table`."""
    count, names = table.shape[axis], (table.rows, table.columns)[axis]
    items = "columns" if axis else "rows"
    values = in_order(vector, f"the annotation {name!r}", items, names, extra=True, as_in_r=True)
    need = f"The annotation {name!r} needs a value for each of {count} {items}"
    if np.ndim(values) > 1 or isinstance(values, Mapping):
        raise NMFValueError(f"{need}.")
    column = pd.Series(list(values) if isinstance(values, set) else values).reset_index(drop=True)
    if len(column) != count:
        if names is not None and column.dtype.kind == "O" and names.isin(column).any():
            return pd.Series(pd.Categorical.from_codes(names.isin(column) - 1, pd.Index([1])))
        if len(column) > count or column.dtype.kind in "iub" or isinstance(vector, pd.Series):
            raise NMFValueError(f"{need}. To mark some of them, give their names or a mask.")
        warn(f"{need}; it has {len(column)}, so the others are left blank.")
        column = column.reindex(range(count))
    is_count = column.dtype.kind in "iu" and column.nunique() > _MOST_INTEGER_LEVELS
    if column.dtype.kind == "f" or is_count:
        return column.astype(float)
    return pd.Series(as_factor(column, name))


def read_tracks(given: Sequence[Any], table: Table, makers: Sequence[Makers]) -> list[Tracks]:
    """Return the tracks of the rows and of the columns, from the annotation of each.

    A computed track shows once on a side, and a name that it is given holds on both sides.
    """
    sides = [_listed(annotation, axis) for axis, annotation in enumerate(given)]
    titles = {
        match_name(code[1:], COMPUTED, "track"): name
        for side in sides
        for name, code in reversed(side)
        if name and _is_code(code)
    }
    tracks: list[Tracks] = [{}, {}]
    for axis in 1, 0:  # R numbers the tracks without a name from the columns on
        shown = set()
        for name, vector in sides[axis]:
            if _is_code(vector):
                kind = match_name(vector[1:], COMPUTED, "track")
                if kind not in makers[axis]:
                    warn(f"The {('rows', 'columns')[axis]} have no {kind} track to show here.")
                if kind not in makers[axis] or kind in shown:
                    continue
                shown.add(kind)
                name, vector = titles.get(kind, kind), makers[axis][kind]()
            elif not name or name in tracks[axis]:
                name = f"X{sum(map(len, tracks)) + 1}"
            name = unique_names([*tracks[axis], name])[-1]
            tracks[axis][name] = read_track(vector, name, table, axis)
    return tracks

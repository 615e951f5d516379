"""Whole objects of R and of Python, each as the other: fits, tables, vectors and lists of them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pynmfr.analysis.features import Features
from pynmfr.common.arguments import as_fit
from pynmfr.data.labels import Names, labelled, unless_numbered
from pynmfr.errors import NMFTypeError, warn
from pynmfr.io.arrays import as_result
from pynmfr.io.r.fit_reading import READERS
from pynmfr.io.r.fit_writing import WRITTEN, as_r_object
from pynmfr.io.r.matrices import as_matrix, is_matrix_or_frame, objects_in
from pynmfr.io.r.values import (
    NULL,
    NUMERIC,
    RValue,
    as_column,
    names_of,
    r_data_frame,
    r_list,
    r_matrix,
    r_strings,
    r_vector,
)


def is_plain_list(x: RValue) -> bool:
    """Tell whether `x` is a list that no class gives another meaning."""
    return x.kind == "list" and x.r_class == "list"


def _named(x: RValue, names: Names) -> RValue:
    if (names := unless_numbered(names)) is not None:
        x.attributes["names"] = r_strings(names)
    return x


def _r_table(x: pd.DataFrame, data_frame: bool | None) -> RValue:
    kinds = {kind.kind if isinstance(kind, np.dtype) else "O" for kind in x.dtypes}
    if data_frame is None:
        data_frame = len(kinds) > 1 or not kinds <= set("biuf")
    if data_frame:
        return r_data_frame(x, unless_numbered(x.index), r_vector)
    return r_matrix(x.to_numpy(), unless_numbered(x.index), unless_numbered(x.columns))


def to_r(x: Any, name: str, data_frame: bool | None = None) -> RValue:
    """Return `x` as R holds it. What R cannot hold is refused under its `name`."""
    if isinstance(x := as_fit(x), WRITTEN):
        return as_r_object(x)
    if x is None:
        return NULL
    if isinstance(x, Features):  # R will index by them. It counts from 1, and has NA for none.
        x = [
            np.asarray(rows) + 1 if len(rows) else pd.array([None], "boolean")
            for rows in x.values()
        ]
    if isinstance(x, Mapping):
        items = [to_r(item, f"{name}[{key!r}]", data_frame) for key, item in x.items()]
        return RValue("list", items, r_list(dict.fromkeys(x, NULL)).attributes)
    if isinstance(x, list | tuple) and not _is_vector(x):
        return RValue("list", [to_r(item, f"{name}[{k}]", data_frame) for k, item in enumerate(x)])
    if isinstance(x, pd.DataFrame):
        return _r_table(x, data_frame)
    if isinstance(x, np.ndarray) and x.ndim > 1:
        return r_matrix(x)
    if isinstance(x, pd.Series):
        return _named(r_vector(x), x.index)
    if isinstance(x, list | tuple | range | np.ndarray | pd.Index | ExtensionArray):
        return r_vector(pd.Series(x.ravel() if isinstance(x, np.ndarray) else x))
    if pd.api.types.is_scalar(x):
        return r_vector(pd.Series([x]))
    raise NMFTypeError(
        f"{name} is a {type(x).__name__}, which cannot be saved for R. That takes fits, dense "
        "tables, vectors, and lists or dicts of them; save(x, 'name.nmf') keeps other results."
    )


def _is_vector(items: list[Any] | tuple[Any, ...]) -> bool:
    """Tell whether these are all strings, or all numbers."""
    kinds = str, (int, float, np.number, np.bool_)
    return bool(items) and any(all(isinstance(item, kind) for item in items) for kind in kinds)


def _vector(x: RValue) -> Any:
    values, shape = as_column(x), [*map(int, x["dim"].data)]
    sides = [*map(names_of, x["dimnames"].data)] or [None] * len(shape)
    if len(shape) > 1:
        cells = np.asarray(values, object if x.kind == "character" else None).reshape(shape[::-1]).T
        return labelled(cells, *sides) if len(shape) == 2 else cells
    names = sides[0] if shape else names_of(x["names"])
    if isinstance(values, pd.Categorical):
        if all(re.fullmatch("[1-9][0-9]{0,8}", level) for level in values.categories):
            values = values.rename_categories(int)  # as `predict` has its clusters
        return pd.Series(values, names)
    if names is not None:
        return pd.Series(values, names)
    return pd.Series(values).item() if len(values) == 1 else values


def from_r(x: RValue, name: str) -> Any:
    """Return `x` for Python. What has no counterpart, such as code, is None with a warning."""
    if x.r_class in READERS:
        return READERS[x.r_class](x)
    if is_matrix_or_frame(x):
        return as_result(as_matrix(x, NULL))
    if x.kind in (*NUMERIC, "character"):
        return _vector(x)
    if x.kind == "list" and x["names"].data:
        return {key: from_r(item, f"{name}${key}") for key, item in x.items().items()}
    if x.kind == "list":
        return [from_r(item, f"{name}[[{k}]]") for k, item in enumerate(x.data, 1)]
    if x is not NULL:
        remedy = " read_matrix reads a matrix in it." if objects_in(x) else ""
        warn(f"{name} is of R's class {x.r_class!r}, and is read as None.{remedy}")
    return None

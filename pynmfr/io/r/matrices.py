"""Matrices, data frames and ExpressionSets that R has saved."""

import os
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.data.expression_set import ExpressionSet
from pynmfr.data.labels import labelled
from pynmfr.errors import NMFValueError
from pynmfr.io.r.values import NUMERIC, RValue, data_frame, matrix_parts, names_of, numbers, reading

_TABLES = "a numeric matrix, data frame, dgCMatrix or ExpressionSet"


def _sparse(x: RValue) -> Any:
    from scipy.sparse import csc_array

    starts, indices = (numbers(x[slot]).astype(np.int32) for slot in "pi")
    n, p = map(int, x["Dim"].data)
    matrix = csc_array((numbers(x["x"]), indices, starts), shape=(n, p))
    matrix.check_format(full_check=True)  # SciPy's kernels trust the indices
    rows, columns = map(names_of, x["Dimnames"].data)
    if rows is None and columns is None:
        return matrix
    # From version 3, pandas takes the cells that are not stored for NaN, and not for zero.
    converted = pd.DataFrame.sparse.from_spmatrix(matrix)  # type: ignore[attr-defined]
    arrays = {
        j: pd.arrays.SparseArray(column.array, fill_value=0.0) for j, column in converted.items()
    }
    frame = pd.DataFrame(arrays, rows, copy=False)
    if columns is not None:
        frame.columns = columns
    return frame


def _expression_set(x: RValue) -> ExpressionSet:
    store = x["assayData"]
    assays = store.data if store.kind == "environment" else store.items()
    exprs = pd.DataFrame(*matrix_parts(assays["exprs"]))
    samples, features = (data_frame(x[slot]["data"]) for slot in ("phenoData", "featureData"))
    return ExpressionSet(exprs, samples.set_axis(exprs.columns), features.set_axis(exprs.index))


def _reader(x: RValue) -> Any:
    if x.kind in NUMERIC and len(x["dim"].data) == 2:
        return lambda matrix: labelled(*matrix_parts(matrix))
    if x.kind == "list" and "data.frame" in x["class"].data:
        return data_frame
    return {"dgCMatrix": _sparse, "ExpressionSet": _expression_set}.get(x.r_class)


def as_matrix(x: RValue, wanted: str = _TABLES) -> Any:
    """Convert any kind of table, and refuse anything else as not what is `wanted`."""
    if (reader := _reader(x)) is None:
        raise NMFValueError(f"it holds an object of the class {x.r_class!r}, not {wanted}.")
    return reader(x)


def _chosen(objects: dict[str, RValue], name: str | None) -> RValue:
    tables = [key for key, value in objects.items() if _reader(value)]
    listing = ", ".join(map(repr, tables))
    if name in objects:
        return objects[name]
    if not tables:
        raise NMFValueError(f"none of its objects is {_TABLES}.")
    if name is not None:
        raise NMFValueError(f"it has no object named {name!r}; its matrices are {listing}.")
    if len(tables) > 1:
        raise NMFValueError(f"it holds several matrices; choose with name= among {listing}.")
    return objects[tables[0]]


def read_r_matrix(path: str | os.PathLike[str], name: str | None = None) -> Any:
    """Read the table in an .rds file, or the one of that `name` in an .RData file."""
    from pynmfr.io.r.parsing import parse

    contents = parse(path)
    with reading(path):
        if isinstance(contents, dict):
            return as_matrix(_chosen(contents, name))
        if name is not None:
            raise NMFValueError("an .rds file holds one object, without a name; omit name=.")
        return as_matrix(contents)

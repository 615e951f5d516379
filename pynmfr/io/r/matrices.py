"""Matrices that R has saved: by themselves, in lists, or in Bioconductor's containers."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pynmfr.data.expression_set import ExpressionSet
from pynmfr.data.labels import Names, listed, real_labels
from pynmfr.data.table import Table, as_table
from pynmfr.errors import NMFValueError
from pynmfr.io.arrays import as_result
from pynmfr.io.columns import Roles, from_frame
from pynmfr.io.r.fit_reading import READERS
from pynmfr.io.r.values import (
    NULL,
    NUMERIC,
    RValue,
    as_column,
    data_frame,
    matrix_parts,
    names_of,
    numbers,
    reading,
    require_declared_size,
)

# The package Matrix names a class for its values, its structure and its storage.
_MATRIX_CLASS = re.compile(r"[dlni]([gst][CRT]|ge|di)Matrix")
_MOST_LISTED = 20


class Found(NamedTuple):
    """A matrix or a fit, somewhere in a file."""

    value: RValue
    owner: RValue  # the container that names and describes its rows and columns, or NULL
    in_list: bool


def _is_frame(x: RValue) -> bool:
    return x.kind == "list" and "data.frame" in x["class"].data


def _is_matrix(x: RValue) -> bool:
    is_plain = x.kind in NUMERIC and len(x["dim"].data) == 2
    return is_plain or bool(_MATRIX_CLASS.fullmatch(x.r_class))


def is_matrix_or_frame(x: RValue) -> bool:
    """Tell whether `as_matrix` takes `x` by itself."""
    return _is_matrix(x) or _is_frame(x) or x.r_class == "ExpressionSet"


def _assays(x: RValue) -> dict[str, RValue]:
    """Return the matrices of a SummarizedExperiment or its kin, a DGEList or an EList."""
    if "colData" in x.attributes and "assays" in x.attributes:
        store = x["assays"]
        # Before Bioconductor 3.10, the list was a field of a reference class.
        fields = store[".xData"].data or (store.data if store.kind == "environment" else {})
        return (fields.get(".->data") or fields.get("data") or store["data"])["listData"].items()
    key = {"DGEList": "counts", "EList": "E", "EListRaw": "E"}.get(x.r_class)
    return {key: x.items()[key]} if key else {}


def _within(x: RValue, place: str, in_list: bool) -> Iterator[tuple[str, Found]]:
    prefix = f"{place}$" if place else ""
    if is_matrix_or_frame(x) or x.r_class in READERS:
        yield place, Found(x, NULL, in_list)
    elif assays := _assays(x):
        yield from ((prefix + key, Found(value, x, in_list)) for key, value in assays.items())
    elif x.kind == "list":
        for key, value in x.items().items():
            yield from _within(value, prefix + key, True)


def objects_in(contents: RValue | dict[str, RValue]) -> dict[str, Found]:
    """Return the matrices and fits of a file, each under its path, as in ``study$counts``."""
    objects = contents if isinstance(contents, dict) else {"": contents}
    return dict(pair for name, x in objects.items() for pair in _within(x, name, False))


def _listing(names: Any) -> str:
    return listed(pd.Index([*names]), range(len(names)), _MOST_LISTED)


def chosen(
    found: dict[str, Found], name: str | None, contents: RValue | dict[str, RValue], wanted: str
) -> Found:
    """Return the object that `name`, a path or a part of one, stands for; or the only one."""
    if not found:
        objects = contents.values() if isinstance(contents, dict) else [contents]
        classes = {x.r_class: None for x in objects}
        remedy = "Read a fit with readRDS" if classes.keys() & READERS else "Save the matrix alone"
        raise NMFValueError(
            f"it holds no more than objects of the class {_listing(classes)}, not {wanted}. "
            f"{remedy}."
        )
    if name is None:
        outer = [place for place, x in found.items() if not x.in_list]
        # A data frame beside a list more often describes the samples than holds them.
        places = outer if any(not _is_frame(found[place].value) for place in outer) else [*found]
    elif "" in found:
        raise NMFValueError("it holds one object, without a name; omit name=.")
    else:
        places = [name] if name in found else [p for p in found if f"${name}$" in f"${p}$"]
    if not places:
        raise NMFValueError(f"it has no matrix or fit named {name!r}, only {_listing(found)}.")
    if len(places) > 1:
        raise NMFValueError(f"it holds several; choose with name= among {_listing(places)}.")
    return found[places[0]]


def _matrix_package(x: RValue) -> tuple[Any, Names, Names]:
    from scipy import sparse

    kind, structure, storage = list(x.r_class[:3])
    n, p = map(int, x["Dim"].data)
    rows, columns = map(names_of, x["Dimnames"].data)
    require_declared_size(n + p, 8)
    if storage == "e":
        return numbers(x["x"]).reshape((n, p), order="F"), rows, columns
    i, j, starts = (np.asarray(x[slot].data, np.int32) for slot in "ijp")
    has_values = kind != "n" or storage == "i"  # otherwise only the pattern is stored
    values = numbers(x["x"]) if has_values else np.ones(max(len(i), len(j)))
    cells: Any
    if storage == "C":
        cells = sparse.csc_array((values, i, starts), (n, p))
    elif storage == "R":
        cells = sparse.csr_array((values, j, starts), (n, p))
    else:
        i, j = (i, j) if storage == "T" else [np.arange(len(values), dtype=np.int32)] * 2
        cells = sparse.coo_array((values, (i, j)), (n, p))
    cells = Table("its matrix", cells).cells  # which checks the indices, and adds up repeats
    if kind in "ln":
        cells.data = np.minimum(cells.data, 1)
    if structure == "s":  # one triangle is stored, and perhaps the names of one side
        cells = cells + sparse.triu(cells, 1).T + sparse.tril(cells, -1).T
        rows = columns = rows if columns is None else columns
    if "U" in x["diag"].data:  # a diagonal of ones is not stored
        cells = cells + sparse.eye_array(n)
    return cells, rows, columns


def _annotation(x: RValue) -> pd.DataFrame:
    """Return the plain columns of R's data frame or of Bioconductor's."""
    columns = x.items() if _is_frame(x) else x["listData"].items()
    plain = (*NUMERIC, "character")
    return pd.DataFrame(
        {key: as_column(v) for key, v in columns.items() if v.kind in plain and not v["dim"].data}
    )


def _described(cells: Any, rows: Names, columns: Names, owner: RValue) -> Table:
    if owner.kind == "list":
        parts = owner.items()
        features, samples = parts.get("genes", NULL), parts.get("samples", parts.get("targets"))
    else:
        ranges, samples = owner["rowRanges"], owner["colData"]
        features = (owner if ranges is NULL else ranges)["elementMetadata"]
        for holder in owner, ranges["ranges"], ranges["partitioning"]:
            rows = names_of(holder["NAMES"]) if holder["NAMES"].data else rows
        columns = names_of(samples["rownames"]) if samples["rownames"].data else columns
    notes = _annotation(features), _annotation(samples or NULL)
    fData, pData = (
        side if side.empty or names is None else side.set_axis(names)
        for side, names in zip(notes, (rows, columns), strict=True)
    )
    return Table("x", cells, rows, columns, fData, pData)


def as_matrix(x: RValue, owner: RValue) -> Table | pd.DataFrame | ExpressionSet:
    """Convert a matrix, a data frame or an ExpressionSet."""
    if _is_frame(x) and owner is NULL:
        return data_frame(x)
    if _is_frame(x):
        assay = as_table(data_frame(x), "its assay")
        return _described(assay.numbers(), real_labels(assay.rows), assay.columns, owner)
    if x.r_class == "ExpressionSet":
        store = x["assayData"]
        assays = store.data if store.kind == "environment" else store.items()
        exprs = pd.DataFrame(*matrix_parts(assays["exprs"]))
        samples, features = (data_frame(x[slot]["data"]) for slot in ("phenoData", "featureData"))
        return ExpressionSet(exprs, samples.set_axis(exprs.columns), features.set_axis(exprs.index))
    if not _is_matrix(x):
        raise NMFValueError(
            f"its assay is of the class {x.r_class!r}, whose numbers may be in another file. "
            'In R, convert it with as(x, "CsparseMatrix") or as.matrix(x), and save that.'
        )
    cells, rows, columns = _matrix_package(x) if "Dim" in x.attributes else matrix_parts(x)
    if owner is NULL:
        return Table("x", cells, rows, columns)
    return _described(cells, rows, columns, owner)


def read_r_matrix(path: Path, name: str | None, roles: Roles, annotated: bool) -> Any:
    """Read the only matrix in an .rds or .RData file, or the one of that `name`."""
    from pynmfr.io.r.parsing import parse

    contents = parse(path)
    with reading(path):
        found = {k: x for k, x in objects_in(contents).items() if x.value.r_class not in READERS}
        value, owner, _ = chosen(found, name, contents, "a numeric matrix or a container of one")
        x = as_matrix(value, owner)
        if roles != Roles():
            if not isinstance(x := as_result(x), pd.DataFrame):
                raise NMFValueError("row_names, drop and keep are for dense tables with names.")
            x = from_frame(x, roles)
        # With one column of numbers at most, a data frame is no matrix, and stays as it is.
        elif isinstance(x, pd.DataFrame) and x.select_dtypes(["number", "bool"]).shape[1] > 1:
            x = from_frame(x, roles)
        return as_result(x, annotated)

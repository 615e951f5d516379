"""Catalogues of known components, and the closest of them to a fit's own."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.stability import ConsensusBasis
from pynmfr.common.arguments import on_best_fit
from pynmfr.common.types import Floats
from pynmfr.data.labels import component_names
from pynmfr.data.table import Table, as_columns
from pynmfr.errors import NMFValueError
from pynmfr.models.accessors import factor_table
from pynmfr.models.standard import NMF


def as_components(x: Any, name: str) -> Table:
    """Accept a fit, model or consensus for its basis, a matrix, or one component as a vector."""
    x = x.basis if isinstance(x, ConsensusBasis) else x
    return factor_table(x, "W", name) if isinstance(x, NMF) else as_columns(x, name)


def _in_numbers(table: Table, signed: bool) -> Table:
    if 0 in table.shape:
        raise NMFValueError(f"{table.name} is empty: its shape is {table.shape}.")
    values = Table(table.name, table.block(), table.rows, table.columns).checked(signed)
    return Table(table.name, values, table.rows, table.columns)


def paired_catalogue(
    catalogue: Any, target: Table, signed: bool = False, name: str = "catalogue"
) -> Table:
    """Return a catalogue as an array of finite numbers, with the rows of `target`."""
    table = as_components(catalogue, name).in_order(0, "features", target.rows, extra=True)
    if table.shape[0] != target.shape[0]:
        raise NMFValueError(
            f"{name} has {table.shape[0]} rows for the {target.shape[0]} features of "
            f"{target.name}. Both need the features in rows, and names in common to pair them by."
        )
    return _in_numbers(table, signed)


def _labels(table: Table) -> "pd.Index[Any]":
    names = component_names(table.columns)
    return pd.RangeIndex(1, table.shape[1] + 1) if names is None else names


def _directions(values: Floats) -> Floats:
    """Scale each column to length 1, without overflow. One of zeros becomes NaN."""
    with np.errstate(invalid="ignore"):
        values = values / np.abs(values).max(axis=0)
    directions: Floats = values / np.linalg.norm(values, axis=0)
    return directions


@on_best_fit
def matchBasis(x: Any, catalogue: Any) -> pd.DataFrame:
    """Find the known component that is closest to each component of `x`, by cosine.

    Several components may have the same match. A low cosine means a new component, or a mixture
    of known ones, which ``fcnnls(catalogue, basis(x))`` takes apart.

    Parameters
    ----------
    x : fit, model, ConsensusBasis, matrix or vector
        Its basis, features by components.
    catalogue : matrix, fit or model
        Features by known components, on any scale. Its rows are paired with the features by
        label, so it may have more of them, in any order. The cosines leave those out. If they
        are zero in `x`, pass ``basis(x).reindex(catalogue.index, fill_value=0)``.

    Returns
    -------
    DataFrame
        For each component, the label of its "match" and their "cosine". Both are missing for a
        component that is all zero. Unnamed components are labelled from 1.

    See Also
    --------
    basiscor : The correlations of all pairs.

    Examples
    --------
    >>> known = pd.DataFrame({"flat": [1, 1, 1], "first": [1, 0, 0]})
    >>> matchBasis([[4, 2], [3, 2], [0, 2]], known).round(2)
      match  cosine
    1  flat    0.81
    2  flat    1.00
    >>> fcnnls(known, [5, 2, 2]).x.round(9)[0].to_dict()
    {'flat': 2.0, 'first': 3.0}
    """
    own = _in_numbers(as_components(x, "x"), signed=True)
    known = paired_catalogue(catalogue, own, signed=True)
    cosines = _directions(own.cells).T @ _directions(known.cells)
    closest = np.nan_to_num(cosines, nan=-np.inf).argmax(axis=1)
    cosine = cosines[np.arange(len(closest)), closest].clip(-1, 1)
    match = pd.Series(_labels(known).to_flat_index()[closest], _labels(own))
    return pd.DataFrame({"match": match.where(~np.isnan(cosine)), "cosine": cosine})

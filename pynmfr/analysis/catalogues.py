"""Catalogues of known components, and the closest of them to a fit's own."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.mixtures import best_mixture
from pynmfr.analysis.stability import ConsensusBasis
from pynmfr.common.arguments import on_best_fit, whole_number
from pynmfr.common.types import Floats
from pynmfr.data.labels import component_names
from pynmfr.data.table import Table, as_columns
from pynmfr.errors import NMFValueError
from pynmfr.models.accessors import factor_table
from pynmfr.models.standard import NMF

_MOST_KNOWN = 1000  # the search for a mixture holds the products of all pairs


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


def _as_mixture(x: Floats, known: Floats, labels: list[Any], most: int) -> dict[str, Any]:
    """Return a row of `matchBasis`. The component and the known ones have a length of 1."""
    unnamed = {"match": np.nan, "cosine": np.nan, "shares": {}, "new": False}
    if np.isnan(x).any():
        return unnamed
    amounts, is_new = best_mixture(x, known, most)
    cosine = np.minimum(x @ _directions(known @ amounts), 1)
    if is_new:
        return unnamed | {"cosine": cosine, "new": True}
    totals = amounts * np.abs(known).sum(axis=0)
    parts = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    names = [labels[k] for k in parts]
    match = names[0] if len(names) == 1 else " + ".join(map(str, names))
    shares = dict(zip(names, (totals[parts] / totals.sum()).round(2).tolist(), strict=True))
    return {"match": match, "cosine": cosine, "shares": shares, "new": False}


@on_best_fit
def matchBasis(x: Any, catalogue: Any, most: int | None = None) -> pd.DataFrame:
    """Name each component of `x` by the closest known one, or as a mixture of a few, or as new.

    Parameters
    ----------
    x : fit, model, Extraction, ConsensusBasis, matrix or vector
        Its basis, features by components.
    catalogue : matrix, fit or model
        Features by known components, on any scale. Its rows are paired with the features by
        label, so it may have more of them, in any order. The cosines leave those out. If they
        are zero in `x`, pass ``basis(x).reindex(catalogue.index, fill_value=0)``.
    most : int, optional
        The most parts of a mixture; 3 is usual. A part is named only if it explains far more than
        some column would by chance. A component is new if no mixture explains most of how it
        differs from a flat profile, however high their cosine. The catalogue may then have up to
        1,000 components. Without `most`, each component gets the known one of highest cosine.

    Returns
    -------
    DataFrame
        For each component, its "match" and their "cosine". Several may have the same match, and one
        that is all zero has none. Unnamed components are labelled from 1.

        With `most`, a match may read "SBS2 + SBS13". "shares" holds a dict of each part's share of
        the mixture's sum, to two decimals. "new" is True for a new component, which has no match
        and no shares; its cosine is to the mixture that was turned down.

    See Also
    --------
    basiscor : The correlations of all pairs.
    nmfAttribute : The known components in each sample's counts.

    Examples
    --------
    >>> known = pd.DataFrame({"a": [8, 2, 0, 0, 0], "b": [0, 0, 9, 1, 0]})
    >>> found = pd.DataFrame({"x": [7, 2, 0, 0, 0], "y": [24, 6, 9, 1, 0], "z": [2, 0, 0, 5, 9]})
    >>> matchBasis(found, known).round(2)
      match  cosine
    x     a    1.00
    y     a    0.94
    z     a    0.18
    >>> matchBasis(found, known, most=3).round(2)
       match  cosine                  shares    new
    x      a    1.00              {'a': 1.0}  False
    y  a + b    1.00  {'a': 0.75, 'b': 0.25}  False
    z    NaN    0.18                      {}   True
    """
    own = _in_numbers(as_components(x, "x"), signed=True)
    known = paired_catalogue(catalogue, own, signed=True)
    ours, theirs = _directions(own.cells), _directions(known.cells)
    labels = _labels(known).to_flat_index()
    if most is not None:
        most, theirs = whole_number(most, "most", 1), np.nan_to_num(theirs)
        if len(labels) > _MOST_KNOWN:
            raise NMFValueError(
                f"catalogue has {len(labels):,} components, and most= takes up to {_MOST_KNOWN:,}."
            )
        rows = [_as_mixture(one, theirs, labels.tolist(), most) for one in ours.T]
        return pd.DataFrame(rows, _labels(own), dtype=object).astype({"cosine": float, "new": bool})
    cosines = ours.T @ theirs
    closest = np.nan_to_num(cosines, nan=-np.inf).argmax(axis=1)
    cosine = cosines[np.arange(len(closest)), closest].clip(-1, 1)
    match = pd.Series(labels[closest], _labels(own))
    return pd.DataFrame({"match": match.where(~np.isnan(cosine)), "cosine": cosine})

"""Annotation tracks: from what a user passes to named columns of values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.data.expression_set import ExpressionSet
from pynmfr.data.labels import Names, as_factor, in_order
from pynmfr.data.table import annotations, is_anndata
from pynmfr.errors import NMFValueError
from pynmfr.plots.ordering import is_na

# By name: floats for a continuous track, and a categorical for the others.
Tracks = dict[str, "pd.Series[Any]"]


def named_vectors(given: Any, axis: int) -> dict[str, Any]:
    """Accept a vector, a list or dict of vectors, a table, or an annotated matrix.

    `axis` is 0 for the features and 1 for the samples.
    """
    if is_na(given) or given is False:
        return {}
    if isinstance(given, ExpressionSet) or is_anndata(given):
        given = annotations(given)[axis]
    if isinstance(given, Mapping | pd.DataFrame):
        return {str(name): values for name, values in given.items()}
    are_several = isinstance(given, list | tuple) and len(given) and np.ndim(given[0])
    vectors = given if are_several else [given]
    fallback = "X" if axis else "Y"
    return {str(getattr(v, "name", None) or f"{fallback}{i}"): v for i, v in enumerate(vectors, 1)}


def read_tracks(given: Any, axis: int, count: int, names: Names) -> Tracks:
    """Return each track with a value for each item. Only floats are continuous, as in R."""
    tracks, items = {}, "columns" if axis else "rows"
    for name, vector in named_vectors(given, axis).items():
        values = in_order(vector, f"the annotation {name!r}", items, names, extra=True)
        if np.ndim(values) != 1 or len(values) != count:
            raise NMFValueError(
                f"The annotation {name!r} needs a value for each of {count} {items}."
            )
        column = pd.Series(values).reset_index(drop=True)
        continuous = column.dtype.kind == "f"
        tracks[name] = column.astype(float) if continuous else pd.Series(as_factor(column, name))
    return tracks

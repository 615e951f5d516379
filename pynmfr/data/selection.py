"""The part of an AnnData that scanpy's arguments `layer` and `mask_var` choose."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import suggestion
from pynmfr.common.types import Integers
from pynmfr.data.labels import in_order
from pynmfr.data.table import Table, is_anndata, open_table
from pynmfr.errors import NMFTypeError, NMFValueError


def _entry(entries: Any, key: Any, argument: str, place: str) -> Any:
    if not isinstance(key, str) or key not in entries:
        raise NMFValueError(
            f"{argument} is {key!r}, which is not in {place}. {suggestion(key, map(str, entries))}"
        )
    return entries[key]


def kept_features(x: Any, mask_var: Any) -> Integers:
    """Return the positions of the features of an AnnData that a mask, or its name, keeps."""
    if isinstance(mask_var, str):
        mask_var = _entry(x.var, mask_var, "mask_var", ".var")
    mask = in_order(mask_var, "mask_var", "features", x.var_names, extra=True)
    if np.shape(mask) != (x.n_vars,) or pd.api.types.infer_dtype(list(mask), False) != "boolean":
        raise NMFValueError(
            f"mask_var must hold True or False for each of the {x.n_vars} features, "
            "or name a column of .var that does."
        )
    if not np.any(mask := np.asarray(mask, bool)):
        raise NMFValueError("mask_var is False for every feature.")
    return np.flatnonzero(mask)


def selected(x: Any, name: str, layer: str | None, mask_var: Any) -> Any:
    """Return a table of that layer and those features, or else `x` itself. On disk, it stays."""
    if layer is None and mask_var is None:
        return x
    if not is_anndata(x):
        raise NMFTypeError(
            f"layer and mask_var choose from an AnnData, but {name} is {type(x).__name__}. "
            "Pass the part that you want."
        )
    cells = x.X if layer is None else _entry(x.layers, layer, "layer", ".layers")
    table, features = open_table(cells, name), x.var_names
    cells = table.cells
    if mask_var is not None:
        kept = kept_features(x, mask_var)
        cells, features = cells.keeping(kept) if table.is_stored else cells[:, kept], features[kept]
    return Table(name, cells.T, features, x.obs_names)

"""The part of an AnnData that the arguments `layer` and `mask_var` choose."""

import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import suggestion
from pynmfr.common.types import Flags
from pynmfr.data.labels import Names, in_order, pick
from pynmfr.data.table import (
    RAW,
    Table,
    in_memory,
    is_anndata,
    is_raw,
    layer_names,
    layer_table,
    open_table,
)
from pynmfr.errors import NMFTypeError, NMFValueError


def _require_among(names: Collection[Any], key: Any, argument: str, place: str) -> None:
    if not isinstance(key, str) or key not in names:
        raise NMFValueError(
            f"{argument} is {key!r}, which is not in {place}. {suggestion(key, map(str, names))}"
        )


def _key(reference: Any, attribute: str, names: Collection[Any]) -> Any:
    """Return "k" for ``A.layers["k"]`` or "layers.k", as scanpy 1.13 writes it, and so for var."""
    if isinstance(reference, str):
        return reference if reference in names else reference.removeprefix(f"{attribute}.")
    if acc := sys.modules.get("anndata.acc"):
        if attribute == "layers" and isinstance(reference, acc.LayerAcc):
            return reference.k
        if attribute == "var" and isinstance(reference, acc.AdRef) and reference.acc == acc.A.var:
            return reference.idx
    return reference


def layer_meant(layer: Any, names: Collection[str]) -> str | None:
    """Return which of the `names` is asked for, or None for X.

    "X" and "raw" yield to a layer of that name, and ".X" and ".raw" do not.
    """
    if isinstance(layer, str) and layer not in names:
        layer = {"X": None, ".X": None, "raw": RAW if RAW in names else layer}.get(layer, layer)
    layer = _key(layer, "layers", names)
    if layer is not None:
        _require_among(names, layer, "layer", ".layers")
    return layer  # type: ignore[no-any-return]


def fitted_layer(
    parameters: Mapping[str, Any], names: Collection[str], name: str, for_x: str = 'layer="X"'
) -> str | None:
    """Return the layer that a fit with these `parameters` was of, if it is among the `names`."""
    layer: str | None = parameters.get("layer")
    if layer is not None and layer not in names:
        raise NMFValueError(
            f"The fit is of the layer {layer!r}, which {name} lacks. If its main matrix holds "
            f"the same kind of values, pass {for_x}."
        )
    return layer


def fitted_mask(parameters: Mapping[str, Any], features: Names) -> Flags | None:
    """Return which `features` a fit was of, if their names repeat and so cannot tell."""
    mask = parameters.get("mask_var")
    return mask.to_numpy() if isinstance(mask, pd.Series) and mask.index.equals(features) else None


def feature_mask(x: Any, mask_var: Any, layer: str | None) -> Flags:
    """Read a mask, or its name, for the features that this layer of an AnnData has."""
    holder = x.raw if layer == RAW and is_anndata(x) else x
    if isinstance(mask_var := _key(mask_var, "var", holder.var.columns), str):
        var = in_memory(holder.var)
        _require_among(var.columns, mask_var, "mask_var", ".raw.var" if layer == RAW else ".var")
        mask_var = var[mask_var].to_numpy()
    mask = np.asarray(in_order(mask_var, "mask_var", "features", holder.var_names, extra=True))
    if mask.shape != (holder.n_vars,) or pd.api.types.infer_dtype(mask, False) != "boolean":
        raise NMFValueError(
            f"mask_var must hold True or False for each of the {holder.n_vars} features, "
            "or name a column of .var that does."
        )
    if not mask.any():
        raise NMFValueError("mask_var is False for every feature.")
    return mask.astype(bool)


def _masked(table: Table, mask: Flags) -> Table:
    kept, cells = np.flatnonzero(mask), table.cells
    cells = cells.T.keeping(kept).T if table.is_stored else cells.T[:, kept].T
    features, selection = table.rows, dict(table.selection)
    if features is not None and not features.is_unique:
        selection["mask_var"] = pd.Series(mask, features)
    return replace(table, cells=cells, rows=pick(features, kept), selection=selection)


def selected(x: Any, name: str, layer: str | None, mask_var: Any) -> Any:
    """Return a table of that layer and those features, or else `x` itself. On disk, it stays."""
    if layer is None and mask_var is None:
        return x
    if not (is_anndata(x) or is_raw(x)):
        raise NMFTypeError(
            f"layer and mask_var choose from an AnnData, but {name} is {type(x).__name__}. "
            "Pass the part that you want."
        )
    table = layer_table(x, name, layer_meant(layer, layer_names(x)))
    if mask_var is None:
        return table
    return _masked(table, feature_mask(x, mask_var, table.selection.get("layer")))


def as_fitted(
    x: Any, name: str, parameters: Mapping[str, Any], layer: str | None = None, mask_var: Any = None
) -> Any:
    """Do as `selected`, but by default take the layer of a fit with these `parameters`."""
    if layer is None and is_anndata(x):
        layer = fitted_layer(parameters, layer_names(x), name)
    return selected(x, name, layer, mask_var)


def as_measured(x: Any, name: str, parameters: Mapping[str, Any]) -> Any:
    """Do as `as_fitted` for a call that has no argument `layer`."""
    if not is_anndata(x):
        return x
    return layer_table(x, name, fitted_layer(parameters, layer_names(x), name, "its .to_df().T"))


def as_projected(
    x: Any, name: str, parameters: Mapping[str, Any], layer: str | None, mask_var: Any
) -> Any:
    """Do as `as_fitted`, and by default tell apart features of one name as the fit did."""
    chosen = as_fitted(x, name, parameters, layer, mask_var)
    if mask_var is not None or not (is_anndata(x) or is_raw(x)):
        return chosen
    table = open_table(chosen, name)
    mask = fitted_mask(parameters, table.rows)
    return table if mask is None else _masked(table, mask)

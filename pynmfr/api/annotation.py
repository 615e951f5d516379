"""A fit, written into an AnnData where scanpy looks for it."""

from typing import Any

import numpy as np

from pynmfr.common.arguments import on_best_fit
from pynmfr.common.types import Flags, Floats
from pynmfr.data.labels import Names, pairing, real_labels
from pynmfr.data.selection import fitted_mask
from pynmfr.data.table import is_anndata
from pynmfr.errors import NMFTypeError, NMFValueError
from pynmfr.models.accessors import fit, icoef
from pynmfr.models.standard import NMF
from pynmfr.results.accessors import Fit, algorithm, fit_parameters, nrun


def _for_items(values: Floats, own: Names, wanted: Any, items: str) -> Floats:
    order = pairing(own, wanted, "the fit", f"{items} of adata", extra=True)
    if order is None and len(values) != len(wanted):
        raise NMFValueError(f"adata has {len(wanted)} {items}, and the fit has {len(values)}.")
    return np.ascontiguousarray(values if order is None else values[order])


def _loadings(W: Floats, features: Names, wanted: Any, mask: Flags | None) -> Floats:
    """Give zeros to the features that were not fitted, as scanpy does for those masked."""
    is_fitted = np.zeros(0, bool) if real_labels(features) is None else wanted.isin(features)
    is_fitted = is_fitted if mask is None else is_fitted & mask
    if len(W) == len(wanted) or not is_fitted.any():
        return _for_items(W, features, wanted, "features")
    loadings = np.zeros((len(wanted), W.shape[1]))
    loadings[is_fitted] = _for_items(W, features, wanted[is_fitted], "features")
    return loadings


@on_best_fit
def annotate(adata: Any, x: NMF, key: str = "nmf") -> None:
    """Write a fit into an AnnData, as scanpy writes principal components.

    ``obsm["X_nmf"]`` gets H, with samples in rows, and ``varm["nmf"]`` gets W, with zeros for the
    features that were not fitted. ``uns["nmf"]`` names the components and describes the fit. All
    can be written to .h5ad. Fixed coefficient terms are left out, so the coefficients of
    ``"V ~ batch"`` are free of the batch.

    Parameters
    ----------
    adata : AnnData
        It is changed in place. Its samples are those of the fit or some of them, in any order.
    x : fit or model
        Of several runs, the best is written.
    key : str
        What replaces "nmf" in the three names. Entries of those names are overwritten.

    See Also
    --------
    basisScores : Scores for all the features.

    Examples
    --------
    >>> from anndata import AnnData
    >>> adata = AnnData(rmatrix(30, 8))
    >>> annotate(adata, nmf(adata, 2, seed=1))
    >>> adata.obsm["X_nmf"].shape, adata.varm["nmf"].shape
    ((30, 2), (8, 2))
    """
    if not is_anndata(adata):
        raise NMFTypeError(f"adata must be an AnnData, not {type(adata).__name__}.")
    if not isinstance(key, str) or key in ("", ".") or "/" in key:
        raise NMFValueError(f"key must be a name without a slash, as .h5ad needs, not {key!r}.")
    model = fit(x)
    free = icoef(model)
    coefficients = _for_items(model.h[free].T, model.samples, adata.obs_names, "samples")
    mask = fitted_mask(fit_parameters(x), adata.var_names)
    loadings = _loadings(model.w[:, free], model.features, adata.var_names, mask)
    params: dict[str, Any] = {"rank": len(free)}
    if isinstance(x, Fit):
        params |= {"method": algorithm(x), "nrun": nrun(x)}
    adata.obsm[f"X_{key}"], adata.varm[key] = coefficients, loadings
    names = np.array([str(label) for label in model.component_labels[free]], object)
    adata.uns[key] = {"components": names, "params": params}

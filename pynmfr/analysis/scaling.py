"""Rescaling a model, and applying a function along it."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pynmfr.common.arguments import also_object, match_name, number, on_best_fit, whole_number
from pynmfr.common.types import Floats
from pynmfr.data.labels import Matrix, in_order
from pynmfr.data.table import as_columns, as_table
from pynmfr.errors import NMFValueError
from pynmfr.models.accessors import basis, coef, factor_table, fit
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.models.variants import NMFns

Model = TypeVar("Model", bound=NMF)


def _per_component(given: Any, name: str, model: NMFstd) -> Floats:
    rank = model.shape[2]
    given = in_order(given, name, "components", model.component_labels, as_in_r=True)
    values = as_columns(np.atleast_1d(given), name).checked()[:, 0]
    if len(values) not in (1, rank) or not values.all():
        raise NMFValueError(f"{name} needs one positive number, or one for each component.")
    return np.resize(values, rank)


@on_best_fit
def scale(x: Model, center: Any = "basis", scale: Any = 1) -> Model:
    """Move scale between W and H, leaving the fitted matrix as it is.

    Components with a fixed term, and those that are all zero, are not touched.

    Parameters
    ----------
    x : model or fit
        It is not changed. An `NMFns` is refused if its fitted values would change.
    center : {"basis", "coef"}, float or vector, default "basis"
        Make the columns of W, or the rows of H, sum to `scale`; or multiply the columns of W by
        ``scale / center``. With "basis", H is in the units of the target.
    scale : float or vector, default 1
        The sum to reach: one positive number, or one for each component.

    Returns
    -------
    model or fit
        A rescaled copy of `x`. Its clusters can differ, since `predict` compares the rows of H.

    See Also
    --------
    scoef : Each sample's coefficients as shares.

    Examples
    --------
    >>> x = scale(nmfModel([[1], [3]], [[2]]))
    >>> basis(x).tolist(), coef(x).tolist()
    ([[0.25], [0.75]], [[8.0]])
    """
    result = x.copy()
    model = fit(result)
    size = _per_component(scale, "scale", model)
    with np.errstate(divide="ignore"):
        if not isinstance(center, str):
            factors = size / _per_component(center, "center", model)
        elif match_name(center, ("basis", "coef"), "center") == "basis":
            factors = size / model.w.sum(axis=0)
        else:
            factors = model.h.sum(axis=1) / size
    factors[~np.isfinite(factors) | (factors == 0) | ~model.free("W") | ~model.free("H")] = 1
    if isinstance(model, NMFns) and model.theta and not np.allclose(factors, factors[:1], 1e-12, 0):
        raise NMFValueError(
            "Scaling the components of an NMFns would change its fitted values. "
            "Scale nmfModel(basis(x), smoothing(x) @ coef(x)) instead."
        )
    model.w, model.h = model.w * factors, model.h / factors[:, None]
    return result


@also_object
def scoef(x: Any, scale: float = 1) -> Matrix:
    """Return the coefficients of a model, or a matrix, with each column summing to `scale`.

    Parameters
    ----------
    x : model, fit or matrix
        Components by samples. Shares compare like with like only if the columns of W have one sum,
        as they do after ``scale(x)``.
    scale : float, default 1
        The sum of each column; 100 gives percentages.

    Returns
    -------
    ndarray or DataFrame
        Components by samples. A sample whose coefficients are all zero has NaN.

    See Also
    --------
    coef : The coefficients as they were fitted.
    scale : Moves scale between W and H.

    Examples
    --------
    >>> scoef([[1], [3]]).tolist()
    [[0.25], [0.75]]
    """
    table = factor_table(x, "H") if isinstance(x, NMF) else as_table(x, "x")
    H = table.numbers()
    with np.errstate(invalid="ignore", divide="ignore"):
        return table.relabel(H / (H.sum(axis=0) / number(scale, "scale")))


@on_best_fit
def nmfApply(
    X: NMF,
    MARGIN: int,
    FUN: Callable[..., Any],
    *extra: Any,
    simplify: bool = True,
    USE_NAMES: bool = True,
    **named: Any,
) -> Any:
    """Call `FUN` on each part of a model.

    Parameters
    ----------
    X : model or fit
        Its parts are passed as plain arrays.
    MARGIN : int
        1 for the rows of W, 2 for the columns of H, 3 for each column of W with its row
        of H, 4 for the columns of W, and 5 for the rows of H.
    FUN : callable
        Called with one vector, or with two if `MARGIN` is 3.
    *extra
        Further arguments for `FUN`.
    simplify : bool, default True
        Return numbers as a vector, and vectors of one length as the columns of a matrix.
        Otherwise the result is a list.
    USE_NAMES : bool, default True
        Label that vector or matrix, if the model has labels.
    **named
        Keywords for `FUN`.

    Returns
    -------
    ndarray, Series, DataFrame or list
        What `FUN` returned for each part, in order.

    See Also
    --------
    basis, coef : The two factors, for NumPy's or pandas' own ways to do this.

    Examples
    --------
    >>> nmfApply(nmfModel([[1, 2]], [[3], [4]]), 3, lambda w, h: w @ h).tolist()
    [3.0, 8.0]
    """
    W, H = basis(X), coef(X)
    parts = [(W,), (H.T,), (W.T, H), (W.T,), (H,)][whole_number(MARGIN, "MARGIN", 1, 5) - 1]
    results = [FUN(*rows, *extra, **named) for rows in zip(*map(np.asarray, parts), strict=True)]
    if not (simplify and results):
        return results
    try:
        stacked = np.array(results).T
    except ValueError:  # they differ in shape
        return results
    names = getattr(parts[0], "index", None)
    if names is None or not USE_NAMES or stacked.ndim > 2:
        return stacked
    return pd.Series(stacked, names) if stacked.ndim == 1 else pd.DataFrame(stacked, columns=names)

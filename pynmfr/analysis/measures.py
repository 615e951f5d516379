"""Measures of the factors, and of how closely they fit."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.correlation import correlations, for_reducing
from pynmfr.arguments import match_name
from pynmfr.errors import NMFValueError
from pynmfr.kernels.sweep import SQUARES
from pynmfr.models.accessors import factor_table
from pynmfr.models.labels import Matrix, labelled
from pynmfr.models.standard import NMF
from pynmfr.models.table import as_columns
from pynmfr.models.target import Target, as_target


def sparseness(x: Any) -> Any:
    """Return Hoyer's sparseness: 0 if all entries are equal, 1 if only one is not zero.

    Parameters
    ----------
    x : vector, matrix or model
        A matrix gives the mean over its columns, and a model a Series with that of its
        "basis" and of its "coef". A column of zeros, or of one entry, gives NaN.

    Examples
    --------
    >>> sparseness([0, 3, 0, 0])
    1.0
    """
    if isinstance(x, NMF):
        return pd.Series([sparseness(x.fit.w), sparseness(x.fit.h)], ["basis", "coef"])
    sizes = np.abs(for_reducing(as_columns(x, "x").numbers()))
    if len(sizes) < 2 or not sizes.size:
        return np.nan
    with np.errstate(invalid="ignore"):
        sizes /= sizes.max(axis=0)  # squares of the raw entries could overflow
    root = np.sqrt(len(sizes))
    each = (root - sizes.sum(axis=0) / np.linalg.norm(sizes, axis=0)) / (root - 1)
    return float(np.clip(each, 0, 1).mean())


def _rss(x: Any, target: Target) -> float:
    if isinstance(x, NMF):
        return target.loss(*target.factors(*x.fit.as_product()), SQUARES)
    estimate = Target(x, signed=True)
    if estimate.shape != target.shape:
        raise NMFValueError(f"The shapes do not match: {estimate.shape} and {target.shape}.")
    squares = (estimate.matrix - target.matrix) ** 2
    return float(
        squares.sum() - (target.holes * squares).sum() if target.missing else squares.sum()
    )


def rss(x: Any, target: Any, na_rm: bool = False) -> float:
    """Return the sum of squared differences between a model, or an estimate, and the target.

    Missing cells are left out if the fit left them out, or with `na_rm`.

    Examples
    --------
    >>> rss(nmfModel([[1]], [[1, 2]]), [[1, 4]])
    4.0
    """
    return _rss(x, as_target(target, "target", x, na_rm))


def evar(x: Any, target: Any, na_rm: bool = False) -> float:
    """Return the share of the target's sum of squares, not centred, that is explained.

    Examples
    --------
    >>> evar(nmfModel([[1]], [[3, 2]]), [[3, 4]])
    0.84
    """
    V = as_target(target, "target", x, na_rm)
    return explained(_rss(x, V), V)


def explained(squares: float, target: Target) -> float:
    """Turn a residual sum of squares into `evar`."""
    return 1 - squares / target.sum_of_squares if target.sum_of_squares else np.nan


def _correlations(x: Any, y: Any, method: str) -> Matrix:
    left, right = as_columns(x, "x"), as_columns(x if y is None else y, "y")
    if left.shape[0] != right.shape[0]:
        raise NMFValueError(f"x has {left.shape[0]} items to correlate, and y {right.shape[0]}.")
    name = match_name(method, ("pearson", "spearman", "kendall"), "method")
    return labelled(
        correlations(left.numbers(), right.numbers(), name), left.columns, right.columns
    )


def basiscor(x: Any, y: Any = None, method: str = "pearson") -> Matrix:
    """Correlate the columns of two bases, each a model's or a matrix; by default `x` twice.

    Examples
    --------
    >>> basiscor(nmfModel(W=[[1, 3], [2, 2], [3, 1]])).tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    first, second = (factor_table(z, "W") if isinstance(z, NMF) else z for z in (x, y))
    return _correlations(first, second, method)


def profcor(x: Any, y: Any = None, method: str = "pearson") -> Matrix:
    """Correlate the rows of two matrices of coefficients, as `basiscor` does columns.

    Examples
    --------
    >>> profcor(nmfModel(H=[[1, 2, 3]]), [[3, 2, 1]]).tolist()
    [[-1.0]]
    """
    first, second = (
        factor_table(z.fit.T, "W") if isinstance(z, NMF) else z if z is None else np.transpose(z)
        for z in (x, y)
    )
    return _correlations(first, second, method)

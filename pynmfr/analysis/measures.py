"""Measures of the factors, and of how closely they fit."""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.analysis.correlation import correlations, in_fast_layout
from pynmfr.common.arguments import also_object, match_name, on_best_fit
from pynmfr.data.labels import Matrix, labelled
from pynmfr.data.selection import as_measured
from pynmfr.data.table import Table, as_columns, open_table
from pynmfr.errors import NMFValueError
from pynmfr.models.accessors import Regression, factor_table
from pynmfr.models.standard import NMF
from pynmfr.results.accessors import fit_parameters
from pynmfr.solvers.losses import EUCLIDEAN
from pynmfr.target.target import Target, read_like

_USES = "everything", "all.obs", "complete.obs", "na.or.complete", "pairwise.complete.obs"


def as_target(x: Any, name: str, model: Any, na_rm: bool = False, signed: bool = True) -> Target:
    """Accept a matrix to measure `model` against. A fit keeps to its layer and its `na_rm`."""
    if isinstance(x, Target):
        return x
    parameters = fit_parameters(model)
    table = open_table(as_measured(x, name, parameters), name)
    return Target(table, name, signed=signed, **read_like(parameters, table, na_rm))


@on_best_fit
def sparseness(x: Any) -> Any:
    """Return Hoyer's sparseness: 0 if all entries are equal, 1 if only one is not zero.

    Parameters
    ----------
    x : vector, matrix or model
        A matrix gives the mean over its columns. A column of zeros, or of one entry, gives NaN.

    Returns
    -------
    float or Series
        For a model, a Series with the sparseness of its "basis" and of its "coef".

    See Also
    --------
    summary : Reports it with the other measures.
    featureScore : How far each feature keeps to one component.

    Examples
    --------
    >>> sparseness([0, 3, 0, 0])
    1.0
    """
    if isinstance(x, NMF):
        return pd.Series([sparseness(x.fit.w), sparseness(x.fit.h)], ["basis", "coef"])
    sizes = np.abs(in_fast_layout(as_columns(x, "x").numbers()))
    if len(sizes) < 2 or not sizes.size:
        return np.nan
    with np.errstate(invalid="ignore"):
        sizes /= sizes.max(axis=0)  # squares of the raw entries could overflow
    root = np.sqrt(len(sizes))
    each = (root - sizes.sum(axis=0) / np.linalg.norm(sizes, axis=0)) / (root - 1)
    return float(np.clip(each, 0, 1).mean())


@also_object
def rss(x: Any, target: Any, na_rm: bool = False) -> float:
    """Return the sum of squared differences between a model, or an estimate, and the target.

    Parameters
    ----------
    x : model, fit or matrix
        What estimates the target.
    target : matrix
        The data, features by samples. A fit does not keep them. Of an AnnData, the layer that was
        fitted is taken.
    na_rm : bool, default False
        Leave out the target's missing cells, as is done anyway if the fit left some out.

    Returns
    -------
    float
        The residual sum of squares. It falls as the rank rises, so its minimum chooses no rank.

    See Also
    --------
    evar : The same, as a share that is explained.
    deviance : The objective that the fit minimised.

    Examples
    --------
    >>> rss(nmfModel([[1]], [[1, 2]]), [[1, 4]])
    4.0
    """
    V = as_target(target, "target", x, na_rm)
    if isinstance(x, NMF):
        model = x.fit.following("x", V.features, V.samples, as_in_r=True)
        return 2 * EUCLIDEAN.total(V, *model.as_product())  # the loss is half the sum
    x = x.fitted if isinstance(x, Regression) else x
    paired = open_table(x, "x").following(V.features, V.samples, as_in_r=True)
    estimate = Target(paired, signed=True)
    if estimate.shape != V.shape:
        raise NMFValueError(f"The shapes do not match: {estimate.shape} and {V.shape}.")
    squares = (estimate.matrix - V.matrix) ** 2
    if V.known_cells is not None:
        return float((V.known_cells * squares).sum())
    return float(squares.sum() - ((V.missing_cells * squares).sum() if V.missing else 0))


@also_object
def evar(x: Any, target: Any, na_rm: bool = False) -> float:
    """Return the share of the target's sum of squares, not centred, that is explained.

    Parameters
    ----------
    x : model, fit or matrix
        What estimates the target.
    target : matrix
        The data, features by samples.
    na_rm : bool, default False
        As for `rss`.

    Returns
    -------
    float
        ``1 - rss(x, target) / sum(target ** 2)``. As the means count as explained, it is often high
        even at rank 1.

    See Also
    --------
    rss : The sum of squares that is left.
    nmfCrossValidate : The error on cells that the fit did not see.

    Examples
    --------
    >>> evar(nmfModel([[1]], [[3, 2]]), [[3, 4]])
    0.84
    """
    V = as_target(target, "target", x, na_rm)
    return explained(rss(x, V), V)


def explained(squares: float, target: Target) -> float:
    """Turn a residual sum of squares into `evar`."""
    return 1 - squares / target.sum_of_squares if target.sum_of_squares else np.nan


def _vectors(x: Any, name: str, factor: str) -> Table:
    """Return the columns of a basis "W", or the rows of coefficients "H", as columns."""
    if not isinstance(x, NMF):
        return as_columns(x if factor == "W" else np.transpose(x), name)
    table = factor_table(x, factor, name)
    return table if factor == "W" else Table(name, table.cells.T, table.columns, table.rows)


def _correlations(x: Any, y: Any, factor: str, method: str, use: str) -> Matrix:
    left, right = _vectors(x, "x", factor), _vectors(x if y is None else y, "y", factor)
    items = "features of x" if factor == "W" else "samples of x"
    right = right.in_order(0, items, left.rows, extra=not isinstance(y, NMF), as_in_r=True)
    if left.shape[0] != right.shape[0]:
        raise NMFValueError(f"x has {left.shape[0]} items to correlate, and y {right.shape[0]}.")
    name = match_name(method, ("pearson", "spearman", "kendall"), "method")
    a, b, use = left.numbers(), right.numbers(), match_name(use, _USES, "use")
    complete = ~(np.isnan(a).any(axis=1) | np.isnan(b).any(axis=1))
    if use == "all.obs" and not complete.all():
        raise NMFValueError('There are missing values. Try use="complete.obs".')
    if use in ("complete.obs", "na.or.complete"):
        a, b = a[complete], b[complete]
    values = correlations(a, b, name)
    if use == "everything":
        values[np.isnan(a).any(axis=0)] = values[:, np.isnan(b).any(axis=0)] = np.nan
    return labelled(values, left.columns, right.columns)


@on_best_fit
def basiscor(x: Any, y: Any = None, method: str = "pearson", *, use: str = "everything") -> Matrix:
    """Correlate the columns of two bases.

    Parameters
    ----------
    x : model, fit or matrix
        Features by components.
    y : model, fit or matrix, optional
        By default `x` again. A labelled matrix, such as a catalogue, may have more features.
    method : {"pearson", "spearman", "kendall"}, default "pearson"
        The last two use ranks, so that a few large loadings do not decide.
    use : str, default "everything"
        What to do with missing values, as in R's ``cor``: give NaN; refuse them, with "all.obs";
        leave out every feature that has one, with "complete.obs"; or do so for each pair of
        columns, with "pairwise.complete.obs".

    Returns
    -------
    ndarray or DataFrame
        The components of `x` by those of `y`.

    See Also
    --------
    profcor : The same for the rows of H.
    consensusBasis : Matches the components of many runs.

    Examples
    --------
    >>> basiscor(nmfModel(W=[[1, 3], [2, 2], [3, 1]])).tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    return _correlations(x, y, "W", method, use)


@on_best_fit
def profcor(x: Any, y: Any = None, method: str = "pearson", *, use: str = "everything") -> Matrix:
    """Correlate the rows of two matrices of coefficients.

    Parameters
    ----------
    x : model, fit or matrix
        Components by samples.
    y : model, fit or matrix, optional
        By default `x` again. A labelled matrix, such as known proportions, may have more samples.
    method : {"pearson", "spearman", "kendall"}, default "pearson"
        As for `basiscor`.
    use : str, default "everything"
        What to do with missing values, as for `basiscor`.

    Returns
    -------
    ndarray or DataFrame
        The components of `x` by those of `y`.

    See Also
    --------
    basiscor : The same for the columns of W.
    profplot : Draws one set of coefficients against another.

    Examples
    --------
    >>> profcor(nmfModel(H=[[1, 2, 3]]), [[3, 2, 1]]).tolist()
    [[-1.0]]
    """
    return _correlations(x, y, "H", method, use)

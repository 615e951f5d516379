"""R's functions for reading the fixed terms of a model. Each takes a fit as well."""

import numpy as np
import pandas as pd

from pynmfr.common.arguments import also_object
from pynmfr.common.types import Integers
from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMF


@also_object
def bterms(x: NMF) -> pd.DataFrame:
    """Return the variables behind the fixed basis terms.

    Parameters
    ----------
    x : model or fit
        Its fixed terms come from a formula, or from `bterms` and `cterms` of `nmfModel`.

    Returns
    -------
    DataFrame
        A copy, with a row for each feature. The variables are as given, so a categorical one is a
        single column, though W has several for it.

    See Also
    --------
    cterms : The same for H.
    ibterms : Where they are in W.

    Examples
    --------
    >>> x = nmfModel(2, (3, 4), bterms={"b": [1, 2, 3]}, cterms={"g": list("aabb")})
    >>> list(bterms(x))
    ['b']
    """
    return fit(x).bterms.variables.copy()


@also_object
def cterms(x: NMF) -> pd.DataFrame:
    """Return the variables behind the fixed coefficient terms.

    Parameters
    ----------
    x : model or fit
        Its fixed terms come from a formula, or from `bterms` and `cterms` of `nmfModel`.

    Returns
    -------
    DataFrame
        A copy, with a row for each sample. The variables are as given, so a categorical one is a
        single column, though H has several rows for it.

    See Also
    --------
    bterms : The same for W.
    icterms : Where they are in H.

    Examples
    --------
    >>> x = nmfModel(2, (3, 4), bterms={"b": [1, 2, 3]}, cterms={"g": list("aabb")})
    >>> list(cterms(x))
    ['g']
    """
    return fit(x).cterms.variables.copy()


@also_object
def nbterms(x: NMF) -> int:
    """Count the fixed columns of W.

    Parameters
    ----------
    x : model or fit
        Its fixed terms come from a formula, or from `bterms` and `cterms` of `nmfModel`.

    Returns
    -------
    int
        The number of columns, of which a categorical variable may have several.

    See Also
    --------
    ibterms : Their positions.
    bterms : The variables behind them.

    Examples
    --------
    >>> x = nmfModel(2, (3, 4), bterms={"b": [1, 2, 3]}, cterms={"g": list("aabb")})
    >>> nbterms(x)
    1
    """
    return len(fit(x).bterms)


@also_object
def ncterms(x: NMF) -> int:
    """Count the fixed rows of H.

    Parameters
    ----------
    x : model or fit
        Its fixed terms come from a formula, or from `bterms` and `cterms` of `nmfModel`.

    Returns
    -------
    int
        The number of rows, of which a categorical variable may have several.

    See Also
    --------
    icterms : Their positions.
    cterms : The variables behind them.

    Examples
    --------
    >>> x = nmfModel(2, (3, 4), bterms={"b": [1, 2, 3]}, cterms={"g": list("aabb")})
    >>> ncterms(x)
    2
    """
    return len(fit(x).cterms)


@also_object
def nterms(x: NMF) -> int:
    """Count the fixed terms of both kinds.

    Parameters
    ----------
    x : model or fit
        Its fixed terms come from a formula, or from `bterms` and `cterms` of `nmfModel`.

    Returns
    -------
    int
        The number of components of which one factor is given.

    See Also
    --------
    nbterms, ncterms : The count of each kind.

    Examples
    --------
    >>> x = nmfModel(2, (3, 4), bterms={"b": [1, 2, 3]}, cterms={"g": list("aabb")})
    >>> nterms(x)
    3
    """
    return nbterms(x) + ncterms(x)


@also_object
def ibterms(x: NMF) -> Integers:
    """Return the positions, from 0, of the fixed columns of W.

    Parameters
    ----------
    x : model or fit
        Its fixed terms come from a formula, or from `bterms` and `cterms` of `nmfModel`.

    Returns
    -------
    ndarray of int
        Empty if no column is fixed.

    See Also
    --------
    ibasis : The other columns.
    bterms : The variables behind them.

    Examples
    --------
    >>> x = nmfModel(2, (3, 4), bterms={"b": [1, 2, 3]}, cterms={"g": list("aabb")})
    >>> ibterms(x).tolist()
    [2]
    """
    return fit(x).ibterms


@also_object
def icterms(x: NMF) -> Integers:
    """Return the positions, from 0, of the fixed rows of H.

    Parameters
    ----------
    x : model or fit
        Its fixed terms come from a formula, or from `bterms` and `cterms` of `nmfModel`.

    Returns
    -------
    ndarray of int
        Empty if no row is fixed.

    See Also
    --------
    icoef : The other rows.
    cterms : The variables behind them.

    Examples
    --------
    >>> x = nmfModel(2, (3, 4), bterms={"b": [1, 2, 3]}, cterms={"g": list("aabb")})
    >>> icterms(x).tolist()
    [3, 4]
    """
    return fit(x).icterms


@also_object
def iterms(x: NMF) -> Integers:
    """Return the positions, from 0, of the fixed terms of both kinds.

    Parameters
    ----------
    x : model or fit
        Its fixed terms come from a formula, or from `bterms` and `cterms` of `nmfModel`.

    Returns
    -------
    ndarray of int
        Those of W, and then those of H.

    See Also
    --------
    ibterms, icterms : The positions of each kind.

    Examples
    --------
    >>> x = nmfModel(2, (3, 4), bterms={"b": [1, 2, 3]}, cterms={"g": list("aabb")})
    >>> iterms(x).tolist()
    [2, 3, 4]
    """
    return np.concatenate([ibterms(x), icterms(x)])

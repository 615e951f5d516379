"""R's functions for reading a model. Each takes a fit as well."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from pynmfr.common.arguments import also_object
from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import Matrix
from pynmfr.data.table import Table
from pynmfr.errors import NMFTypeError
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.models.variants import NMFOffset


@runtime_checkable
class Regression(Protocol):
    """The result of `fcnnls`, which R's generic functions read as well."""

    @property
    def coef(self) -> Matrix: ...
    @property
    def fitted(self) -> Matrix: ...
    @property
    def residuals(self) -> Matrix: ...
    @property
    def deviance(self) -> float: ...


def wrong_kind(needed: str, x: object) -> NMFTypeError:
    """Say what is needed in place of `x`, and how to take one fit from it if it holds several."""
    key = getattr(x, "_first_fit", None)
    remedy = f" Choose one of its fits, as in x{key}." if isinstance(key, str) else ""
    return NMFTypeError(f"{needed} is needed, not {type(x).__name__}.{remedy}")


@also_object
def fit(x: NMF) -> NMFstd:
    """Return the model of a fit, without the record of how it was found.

    Parameters
    ----------
    x : model or fit
        A model, or a result of `nmf`. Several runs stand for the best of them.

    Returns
    -------
    NMFstd
        The model itself, not a copy: changing it changes the fit. A model is returned as it is.

    See Also
    --------
    minfit : The best of several runs, with its record.
    basis, coef : Copies of the two factors.

    Examples
    --------
    >>> type(fit(nmf([[1, 2], [3, 4]], 1, "nsNMF"))).__name__
    'NMFns'
    """
    model = getattr(x, "fit", None)
    if not isinstance(model, NMFstd):
        raise wrong_kind("A model or a fit", x)
    return model


@also_object
def basis(x: NMF, all: bool = True) -> Matrix:
    """Return the basis W, features by components.

    Each column is one component: the pattern over the features that is called a metagene, a
    signature or a topic. `loadings` and `metagenes` are other names for this function.

    Parameters
    ----------
    x : model or fit
        A model, or a result of `nmf`. Several runs stand for the best of them.
    all : bool, default True
        If False, leave out the columns that are fixed terms.

    Returns
    -------
    ndarray or DataFrame
        A copy; ``x.W = w`` changes the model. It is a DataFrame if the model has labels, and
        unnamed components are then labelled from 1.

    See Also
    --------
    coef : How much of each component is in each sample.
    extractFeatures : The features that mark each component.
    scale : Give the columns a common scale, and keep the product with H.
    basismap : Draw W.

    Examples
    --------
    >>> W = basis(nmf(esGolub()[:200, :], 3, seed=1))
    >>> W.shape, list(W.columns), W.index[0]
    ((200, 3), [1, 2, 3], 'M12759_at')
    """
    W = fit(x).W
    return W.copy() if all else W.take(ibasis(x), axis=1)


@also_object
def coef(x: NMF | Regression, all: bool = True) -> Matrix:
    """Return the coefficients H, components by samples.

    Each column says how much of each component makes up one sample. `coefficients` and
    `metaprofiles` are other names for this function.

    Parameters
    ----------
    x : model, fit or result of `fcnnls`
        Several runs stand for the best of them. `fcnnls` gives its solution.
    all : bool, default True
        If False, leave out the rows that are fixed terms.

    Returns
    -------
    ndarray or DataFrame
        A copy; ``x.H = h`` changes the model. It is a DataFrame if the model has labels, and
        unnamed components are then labelled from 1.

    See Also
    --------
    basis : The components themselves.
    scoef : H with columns that sum to 1.
    predict : The strongest component of each sample.
    project : H for new samples.

    Examples
    --------
    >>> H = coef(nmf(esGolub()[:200, :], 3, seed=1))
    >>> H.shape, list(H.index), H.columns[-1]
    ((3, 38), [1, 2, 3], 'AML_7')
    """
    if not isinstance(x, NMF) and isinstance(x, Regression):
        return x.coef.copy()
    H = fit(x).H
    return H.copy() if all else H.take(icoef(x), axis=0)


def factor_table(x: NMF, factor: str, name: str = "x") -> Table:
    """Return "W" or "H" with the labels of `basis` or `coef`, in the model's own memory."""
    model = fit(x)
    values, items = (model.w, model.features) if factor == "W" else (model.h, model.samples)
    if not model.is_labelled:
        return Table(name, values)
    if items is None:
        items = pd.RangeIndex(model.shape[factor == "H"])
    labels = items, model.component_labels
    return Table(name, values, *(labels if factor == "W" else labels[::-1]))


loadings = metagenes = basis
coefficients = metaprofiles = coef


@also_object
def fitted(x: NMF | Regression, W: Any = None, H: Any = None, *own: Any, **slots: Any) -> Matrix:
    """Return the model's estimate of V.

    That is ``W H``; for `NMFns`, ``W S H``; and for `NMFOffset`, ``W H + offset``. It has a value
    for each cell, so it also imputes those that were missing.

    Parameters
    ----------
    x : model, fit or result of `fcnnls`
        Several runs stand for the best of them.
    W, H : matrix, optional
        Used in place of the model's own, such as an H from `project`.
    *own, **slots
        Likewise `S` or `theta` for NMFns, and `offset` for NMFOffset.

    Returns
    -------
    ndarray or DataFrame
        Features by samples, with the model's labels. It is dense even if V was sparse, so subset a
        large fit first, as in ``fitted(x[:100, :])``.

    See Also
    --------
    rss, evar : How close the estimate is to V.
    deviance : The distance from V under the fit's own objective.

    Examples
    --------
    >>> x = nmfModel([[1, 0]], [[4], [0]], model="NMFns")
    >>> fitted(x).item(), fitted(x, theta=0).item()
    (3.0, 4.0)
    """
    if isinstance(x, NMF) or not isinstance(x, Regression):
        names = ("offset",) if isinstance(fit(x), NMFOffset) else ("S", "theta")
        if len(own) > len(names):
            raise NMFTypeError(f"After W and H, fitted takes at most {' and '.join(names)}.")
        return fit(x).fitted(W, H, **dict(zip(names, own, strict=False)), **slots)
    if W is not None or H is not None or own or slots:
        raise NMFTypeError("A result of fcnnls has no factors to replace.")
    return x.fitted.copy()


def smoothing(x: NMF, theta: float | None = None) -> Floats:
    """Return the matrix S of the nonsmooth model ``V ≈ W S H``.

    Parameters
    ----------
    x : model or fit
        It gives the rank, r.
    theta : float, optional
        From 0, for the identity, to 1, for a uniform matrix. The default is that of an `NMFns`; any
        other model needs one.

    Returns
    -------
    ndarray
        The r x r matrix ``(1 - theta) I + theta / r``.

    See Also
    --------
    NMFns : The model that uses it.

    Examples
    --------
    >>> smoothing(nmfModel(2), 0.5).tolist()
    [[0.75, 0.25], [0.25, 0.75]]
    """
    return fit(x).smoothing(theta)


@also_object
def offset(x: NMF) -> "Floats | pd.Series[float] | None":
    """Return the baseline of each feature, as the method "offset" fits it.

    Parameters
    ----------
    x : model or fit
        A model, or a result of `nmf`. Several runs stand for the best of them.

    Returns
    -------
    ndarray, Series or None
        A copy, with the model's labels. It is None if the model has no offset.

    See Also
    --------
    NMFOffset : The model that has one.

    Examples
    --------
    >>> offset(nmfModel(1, 2, model="NMFOffset", offset=[5, 6])).tolist()
    [5.0, 6.0]
    """
    model = fit(x)
    values = model.offset if isinstance(model, NMFOffset) else None
    return None if values is None else values.copy()


def nbasis(x: NMF, all: bool = True) -> int:
    """Return the rank, which is the number of components. `nmeta` is another name for this.

    Parameters
    ----------
    x : model or fit
        A model, or a result of `nmf`. Several runs stand for the best of them.
    all : bool, default True
        If False, do not count the fixed columns of W.

    Returns
    -------
    int
        The number of columns of W.

    See Also
    --------
    nterms : How many of them are fixed terms.
    nmfEstimateRank, nmfCrossValidate : Choose a rank.

    Examples
    --------
    >>> nbasis(nmfModel(3))
    3
    """
    return fit(x).shape[2] if all else len(ibasis(x))


nmeta = nbasis


@also_object
def misc(x: Any) -> Any:
    """Return the dict of further things that are kept with a model.

    Your own functions may keep anything there. Some methods do too: ``robust=True`` marks the
    "outliers", snmf counts its "restarts", and "rounding_decides" says that rounding may have
    decided the "start" or the "stop".

    Parameters
    ----------
    x : model or fit
        As in R, anything else gives its entry or attribute "misc", or None.

    Returns
    -------
    dict
        The model's own, not a copy.

    See Also
    --------
    nmfModel : Its argument `misc` fills the dict.

    Examples
    --------
    >>> x = nmfModel(2)
    >>> misc(x)["note"] = "mine"
    >>> misc(x.copy())
    {'note': 'mine'}
    """
    return x.get("misc") if isinstance(x, Mapping) else getattr(x, "misc", None)


@also_object
def show(x: Any) -> None:
    """Print an object, as R's ``show`` does.

    Parameters
    ----------
    x : object
        Anything that `print` takes.

    See Also
    --------
    summary : Measures of the quality of a fit.

    Examples
    --------
    >>> show(nmfModel(3))  # doctest: +ELLIPSIS
    <Object of class:NMFstd>
    ...
    """
    print(x)


@also_object
def modelname(x: Any) -> str:
    """Return the name of a model's class, or of the class that an algorithm fits.

    Parameters
    ----------
    x : model, fit or NMFStrategy
        An algorithm is passed as `nmfAlgorithm` returns it, not by name.

    Returns
    -------
    str
        Such as "NMFstd", "NMFns" or "NMFOffset".

    See Also
    --------
    nmfModels : The names of the package's classes.
    canFit : Whether an algorithm takes a class.

    Examples
    --------
    >>> modelname(nmfModel(3))
    'NMFstd'
    """
    cls = getattr(x, "model", None)
    return cls.__name__ if isinstance(cls, type) else type(fit(x)).__name__


@also_object
def ibasis(x: NMF) -> Integers:
    """Return the positions, from 0, of the free columns of W.

    Parameters
    ----------
    x : model or fit
        A model, or a result of `nmf`. Several runs stand for the best of them.

    Returns
    -------
    ndarray of int
        All the components but the fixed basis terms.

    See Also
    --------
    ibterms : The other columns.
    icoef : The same for H.

    Examples
    --------
    >>> x = nmfModel(2, (3, 4), bterms={"b": [1, 2, 3]}, cterms={"g": list("aabb")})
    >>> ibasis(x).tolist()
    [0, 1, 3, 4]
    """
    return np.flatnonzero(fit(x).free("W"))


@also_object
def icoef(x: NMF) -> Integers:
    """Return the positions, from 0, of the free rows of H.

    Parameters
    ----------
    x : model or fit
        A model, or a result of `nmf`. Several runs stand for the best of them.

    Returns
    -------
    ndarray of int
        All the components but the fixed coefficient terms.

    See Also
    --------
    icterms : The other rows.
    ibasis : The same for W.

    Examples
    --------
    >>> x = nmfModel(2, (3, 4), bterms={"b": [1, 2, 3]}, cterms={"g": list("aabb")})
    >>> icoef(x).tolist()
    [0, 1, 2]
    """
    return np.flatnonzero(fit(x).free("H"))

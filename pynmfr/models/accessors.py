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
    """Return the model of a fit, or of the best of several.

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
    """Return a copy of W, features by components; with ``all=False``, without fixed terms.

    It is a DataFrame if the model has labels. Unnamed components are labelled from 1.

    Examples
    --------
    >>> basis(nmfModel([[1, 2]], [[3], [4]])).tolist()
    [[1.0, 2.0]]
    """
    W = fit(x).W
    return W.copy() if all else W.take(ibasis(x), axis=1)


@also_object
def coef(x: NMF | Regression, all: bool = True) -> Matrix:
    """Return a copy of H, components by samples; with ``all=False``, without fixed terms.

    Examples
    --------
    >>> coef(nmfModel([[1, 2]], [[3], [4]])).tolist()
    [[3.0], [4.0]]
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

    Parameters
    ----------
    x : model, fit or result of `fcnnls`
    W, H : matrix, optional
        Used in place of the model's own.
    *own, **slots
        Likewise `S` or `theta` for NMFns, and `offset` for NMFOffset.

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
    """Return ``(1 - theta) I + theta / r``, with the model's own `theta` by default.

    Examples
    --------
    >>> smoothing(nmfModel(2), 0.5).tolist()
    [[0.75, 0.25], [0.25, 0.75]]
    """
    return fit(x).smoothing(theta)


@also_object
def offset(x: NMF) -> "Floats | pd.Series[float] | None":
    """Return a copy of the offset, or None if the model has none.

    Examples
    --------
    >>> offset(nmfModel(1, 2, model="NMFOffset", offset=[5, 6])).tolist()
    [5.0, 6.0]
    """
    model = fit(x)
    values = model.offset if isinstance(model, NMFOffset) else None
    return None if values is None else values.copy()


def nbasis(x: NMF, all: bool = True) -> int:
    """Return the rank; with ``all=False``, without the fixed columns of W.

    Examples
    --------
    >>> nbasis(nmfModel(3))
    3
    """
    return fit(x).shape[2] if all else len(ibasis(x))


nmeta = nbasis


@also_object
def misc(x: Any) -> Any:
    """Return the dict in which a user's own functions may keep things with the model.

    As in R, anything else gives its entry or attribute "misc", or None.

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
    """Print an object, as R does.

    Examples
    --------
    >>> show(nmfModel(3))  # doctest: +ELLIPSIS
    <Object of class:NMFstd>
    ...
    """
    print(x)


@also_object
def modelname(x: Any) -> str:
    """Return the name of the model's class, or of the class that an algorithm fits.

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

    Examples
    --------
    >>> x = nmfModel(2, (3, 4), bterms={"b": [1, 2, 3]}, cterms={"g": list("aabb")})
    >>> icoef(x).tolist()
    [0, 1, 2]
    """
    return np.flatnonzero(fit(x).free("H"))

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

    Examples
    --------
    >>> x = nmfModel(2, (3, 4), bterms={"b": [1, 2, 3]}, cterms={"g": list("aabb")})
    >>> iterms(x).tolist()
    [2, 3, 4]
    """
    return np.concatenate([ibterms(x), icterms(x)])

"""R's questions about what a model holds."""

from collections.abc import Sequence

from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMF


def is_nmf(x: object) -> bool:
    """Tell whether `x` is a model or a fit. As in R, a list of kept runs is neither.

    Examples
    --------
    >>> is_nmf(nmfModel()), is_nmf([[1]])
    (True, False)
    """
    return isinstance(x, NMF) and not isinstance(x, Sequence)


def hasBasis(x: NMF) -> bool:
    """Tell whether W has any cells.

    Examples
    --------
    >>> hasBasis(nmfModel(W=[[1]]))
    True
    """
    return fit(x).w.size > 0


def hasCoef(x: NMF) -> bool:
    """Tell whether H has any cells.

    Examples
    --------
    >>> hasCoef(nmfModel(W=[[1]]))
    False
    """
    return fit(x).h.size > 0


def is_empty_nmf(x: NMF) -> bool:
    """Tell whether the model has neither features nor samples.

    Examples
    --------
    >>> is_empty_nmf(nmfModel(3))
    True
    """
    return fit(x).shape[:2] == (0, 0)


def is_partial_nmf(x: NMF) -> bool:
    """Tell whether W or H has no cells.

    Examples
    --------
    >>> is_partial_nmf(nmfModel(W=[[1]]))
    True
    """
    return not (hasBasis(x) and hasCoef(x))

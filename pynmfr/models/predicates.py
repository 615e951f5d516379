"""R's questions about what a model holds."""

from collections.abc import Sequence

from pynmfr.models.accessors import fit
from pynmfr.models.standard import NMF


def is_nmf(x: object) -> bool:
    """Tell whether `x` is a model or a fit.

    Parameters
    ----------
    x : object
        Anything.

    Returns
    -------
    bool
        As in R, it is False for an `NMFfitXn`, which is a list of kept runs.

    See Also
    --------
    isNMFfit : Whether it is a result of `nmf`, of one run or of several.

    Examples
    --------
    >>> is_nmf(nmfModel()), is_nmf([[1]])
    (True, False)
    """
    return isinstance(x, NMF) and not isinstance(x, Sequence)


def hasBasis(x: NMF) -> bool:
    """Tell whether W has any cells.

    Parameters
    ----------
    x : model or fit
        A model, such as `nmfModel` makes from one factor.

    Returns
    -------
    bool
        True if it has features and components, even if W is still filled with NaN.

    See Also
    --------
    hasCoef : The same for H.
    is_partial_nmf : Whether either factor is lacking.

    Examples
    --------
    >>> hasBasis(nmfModel(W=[[1]]))
    True
    """
    return fit(x).w.size > 0


def hasCoef(x: NMF) -> bool:
    """Tell whether H has any cells.

    Parameters
    ----------
    x : model or fit
        A model, such as `nmfModel` makes from one factor.

    Returns
    -------
    bool
        True if it has samples and components, even if H is still filled with NaN.

    See Also
    --------
    hasBasis : The same for W.
    is_partial_nmf : Whether either factor is lacking.

    Examples
    --------
    >>> hasCoef(nmfModel(W=[[1]]))
    False
    """
    return fit(x).h.size > 0


def is_empty_nmf(x: NMF) -> bool:
    """Tell whether the model has neither features nor samples.

    Parameters
    ----------
    x : model or fit
        A model, such as `nmfModel` makes from a rank alone.

    Returns
    -------
    bool
        True if it has neither, whatever its rank.

    See Also
    --------
    is_partial_nmf : Whether either factor is lacking.

    Examples
    --------
    >>> is_empty_nmf(nmfModel(3))
    True
    """
    return fit(x).shape[:2] == (0, 0)


def is_partial_nmf(x: NMF) -> bool:
    """Tell whether W or H has no cells.

    Parameters
    ----------
    x : model or fit
        A model, such as `nmfModel` makes from one factor.

    Returns
    -------
    bool
        True if a factor is lacking, or both are. Given such a start, `nmf` draws the rest.

    See Also
    --------
    hasBasis, hasCoef : Which factor it has.
    is_empty_nmf : Whether it has neither features nor samples.

    Examples
    --------
    >>> is_partial_nmf(nmfModel(W=[[1]]))
    True
    """
    return not (hasBasis(x) and hasCoef(x))

"""Single steps for one factor, on the kernels that `nmf` itself runs."""

from typing import Any

import numpy as np

from pynmfr.common.arguments import flag, number, whole_number
from pynmfr.common.types import Floats
from pynmfr.data.labels import Matrix, in_order
from pynmfr.data.table import Table, as_table, open_table
from pynmfr.errors import NMFValueError
from pynmfr.kernels.program import Program
from pynmfr.models.standard import NMFstd
from pynmfr.models.variants import NMFOffset
from pynmfr.solvers.losses import EUCLIDEAN, KL
from pynmfr.solvers.methods.lee import DELTA, LEE, basis_step, sample_weights
from pynmfr.solvers.methods.ls_nmf import paired_weight
from pynmfr.solvers.run import Run
from pynmfr.target.target import Target, require_shapes

_BLANK = NMFstd()


def require_writable(array: Any, name: str, remedy: str, dtype: type = np.float64) -> None:
    """Refuse an argument that cannot take a result in place."""
    if not isinstance(array, np.ndarray):
        problem = f"it is a {type(array).__name__}, not a NumPy array"
    elif not np.issubdtype(array.dtype, dtype):
        problem = f"it holds {array.dtype}, not float64"
    elif not array.flags.writeable:
        problem = "it is read-only"
    else:
        return
    raise NMFValueError(f"{name} cannot be updated in place: {problem}. Use {remedy}.")


def require_finite(*factors: Floats) -> None:
    """Refuse the result of an update that overflowed."""
    if not all(np.isfinite(values).all() for values in factors):
        raise NMFValueError("The update overflowed: the scale of the factors is out of range.")


def paired_operands(which: str, v: Any, w: Any, h: Any) -> tuple[Table, Table, Table]:
    """Put the factors in the order of `v`, and the components in that of the factor `which`."""
    V, W, H = open_table(v, "v"), as_table(w, "w"), as_table(h, "h")
    if which == "w":
        H = H.in_order(0, "components", W.columns, as_in_r=True)
    else:
        W = W.in_order(1, "components", H.rows, as_in_r=True)
    return V, W.following(V.rows, None, as_in_r=True), H.following(None, V.columns, as_in_r=True)


def as_given(values: Floats, paired: Table, given: Any) -> Matrix:
    """Return the new `values` of a `paired` factor, with the labels and order it was `given` in."""
    own = open_table(given, paired.name)
    result = Table(paired.name, values, paired.rows, paired.columns)
    return own.relabel(result.following(own.rows, own.columns, as_in_r=True).cells)


def _update(
    which: str,
    eps: float | None,
    v: Any,
    w: Any,
    h: Any,
    nbterms: int = 0,
    ncterms: int = 0,
    copy: bool = True,
    offset: Any = None,
    weight: Any = None,
) -> Matrix:
    """Return the factor `which` after a least-squares step, or a divergence step for no `eps`."""
    given = w if which == "w" else h
    fixed = (whole_number(nbterms, "nbterms"), whole_number(ncterms, "ncterms"))[which == "h"]
    if not flag(copy, "copy"):
        require_writable(given, which, "copy=True")
    v, w, h = paired_operands(which, v, w, h)
    offset = in_order(offset, "offset", "features", v.rows, w.rows, as_in_r=True)
    weight = paired_weight(LEE, weight, (v.rows, v.columns), (w.rows, h.columns), as_in_r=True)
    target, factors, rank = Target(v, "v"), (w.checked(), h.checked()), h.shape[0]
    require_shapes("v", target.shape, *factors)
    if offset is not None:
        model = NMFOffset(*factors, offset=offset)
        model.check("the model")
        factors = model.as_product()
    run = Run(target, _BLANK.with_factors(*factors), literal=True)
    X, Y = (run.W, run.H) if which == "w" else (run.H, run.W)
    X.free[max(rank - fixed, 0) :] = False
    if eps is None:
        Program(KL.step(run, X, Y, ahead=False)).run()
    elif which == "w":
        Program(basis_step(run, sample_weights(weight, Y.length), eps, ahead=False)).run()
    else:
        Program(EUCLIDEAN.step(run, X, Y, False, eps)).run()
    values, paired = (X.items[:rank].T, w) if which == "w" else (X.items[:rank], h)
    require_finite(values)
    result = as_given(values.copy(), paired, given)
    if copy:
        return result
    given[...] = result
    return given  # type: ignore[no-any-return]


def nmf_update_KL_h(
    v: Any, w: Any, h: Any, nbterms: int = 0, ncterms: int = 0, copy: bool = True
) -> Matrix:
    """Do one multiplicative step for H under the Kullback-Leibler divergence.

    The step is ``h * (w' (v / wh)) / colsum(w)``, and never raises the divergence.

    Parameters
    ----------
    v, w, h : matrix
        The target, n x p, and the factors, n x r and r x p.
    nbterms, ncterms : int, default 0
        How many last columns of `w`, and last rows of `h`, are fixed and stay as they are.
    copy : bool, default True
        If False, write into `h`, which must be a writable float64 array, and return it.

    Returns
    -------
    ndarray or DataFrame
        The new H, with the labels of `h`.

    See Also
    --------
    nmf_update_KL_w : The step for W.
    nmf_update_brunet : A whole iteration.
    project : The best H for a fitted W, and not only a step toward it.
    NMFStrategy : Make an algorithm from such steps.

    Examples
    --------
    >>> nmf_update_KL_h([[2, 4]], [[1]], [[1, 1]]).tolist()
    [[2.0, 4.0]]
    """
    return _update("h", None, v, w, h, nbterms, ncterms, copy)


def nmf_update_KL_w(
    v: Any, w: Any, h: Any, nbterms: int = 0, ncterms: int = 0, copy: bool = True
) -> Matrix:
    """Do one multiplicative step for W under the Kullback-Leibler divergence.

    The step is ``w * ((v / wh) h') / rowsum(h)``, and never raises the divergence.

    Parameters
    ----------
    v, w, h : matrix
        The target, n x p, and the factors, n x r and r x p.
    nbterms, ncterms : int, default 0
        How many last columns of `w`, and last rows of `h`, are fixed and stay as they are.
    copy : bool, default True
        If False, write into `w`, which must be a writable float64 array, and return it.

    Returns
    -------
    ndarray or DataFrame
        The new W, with the labels of `w`.

    See Also
    --------
    nmf_update_KL_h : The step for H.
    nmf_update_brunet : A whole iteration.

    Examples
    --------
    >>> nmf_update_KL_w([[2, 4]], [[1]], [[1, 1]]).tolist()
    [[3.0]]
    """
    return _update("w", None, v, w, h, nbterms, ncterms, copy)


def nmf_update_euclidean_h(
    v: Any,
    w: Any,
    h: Any,
    eps: float = DELTA,
    nbterms: int = 0,
    ncterms: int = 0,
    copy: bool = True,
) -> Matrix:
    """Do one multiplicative step for H under least squares.

    The step is ``max(h * (w' v), eps) / (w' w h + eps)``.

    Parameters
    ----------
    v, w, h : matrix
        The target, n x p, and the factors, n x r and r x p.
    eps : float, default 1e-9
        Keeps the numerator and the denominator from zero. With 0, a zero stays zero.
    nbterms, ncterms : int, default 0
        How many last columns of `w`, and last rows of `h`, are fixed and stay as they are.
    copy : bool, default True
        If False, write into `h`, which must be a writable float64 array, and return it.

    Returns
    -------
    ndarray or DataFrame
        The new H, with the labels of `h`.

    See Also
    --------
    nmf_update_euclidean_w : The step for W.
    nmf_update_lee : A whole iteration.
    fcnnls : The best H for a given W, and not only a step toward it.

    Examples
    --------
    >>> nmf_update_euclidean_h([[2, 4]], [[1]], [[1, 1]], eps=0).tolist()
    [[2.0, 4.0]]
    """
    return _update("h", number(eps, "eps"), v, w, h, nbterms, ncterms, copy)


def nmf_update_euclidean_w(
    v: Any,
    w: Any,
    h: Any,
    eps: float = DELTA,
    nbterms: int = 0,
    ncterms: int = 0,
    weight: Any = None,
    copy: bool = True,
) -> Matrix:
    """Do one multiplicative step for W under least squares.

    The step is ``max(w * (v h'), eps) / (w h h' + eps)``.

    Parameters
    ----------
    v, w, h : matrix
        The target, n x p, and the factors, n x r and r x p.
    eps : float, default 1e-9
        Keeps the numerator and the denominator from zero. With 0, a zero stays zero.
    nbterms, ncterms : int, default 0
        How many last columns of `w`, and last rows of `h`, are fixed and stay as they are.
    weight : vector, optional
        A weight for each sample in the step for W. By default they count alike.
    copy : bool, default True
        If False, write into `w`, which must be a writable float64 array, and return it.

    Returns
    -------
    ndarray or DataFrame
        The new W, with the labels of `w`.

    See Also
    --------
    nmf_update_euclidean_h : The step for H.
    nmf_update_lee : A whole iteration.
    afhals : A step by coordinate descent, which mostly gets further.

    Examples
    --------
    >>> nmf_update_euclidean_w([[2, 4]], [[1]], [[1, 1]], eps=0, weight=[3, 1]).tolist()
    [[2.5]]
    """
    return _update("w", number(eps, "eps"), v, w, h, nbterms, ncterms, copy, weight=weight)


def nmf_update_euclidean_offset_h(
    v: Any, w: Any, h: Any, offset: Any, eps: float = DELTA, copy: bool = True
) -> Matrix:
    """Do one least-squares step for H in a model with an offset.

    The step is ``max(h * (w' v), eps) / (w' (w h + offset) + eps)``.

    Parameters
    ----------
    v, w, h : matrix
        The target, n x p, and the factors, n x r and r x p.
    offset : vector
        A value for each feature, which is added to each column of ``w @ h``.
    eps : float, default 1e-9
        Keeps the numerator and the denominator from zero. With 0, a zero stays zero.
    copy : bool, default True
        If False, write into `h`, which must be a writable float64 array, and return it.

    Returns
    -------
    ndarray or DataFrame
        The new H, with the labels of `h`.

    See Also
    --------
    nmf_update_euclidean_offset_w : The step for W.
    nmf_update_offset : A whole iteration, which updates the offset too.

    Examples
    --------
    >>> nmf_update_euclidean_offset_h([[2, 4]], [[1]], [[1, 1]], [1], eps=0).tolist()
    [[1.0, 2.0]]
    """
    return _update("h", number(eps, "eps"), v, w, h, copy=copy, offset=offset)


def nmf_update_euclidean_offset_w(
    v: Any, w: Any, h: Any, offset: Any, eps: float = DELTA, copy: bool = True
) -> Matrix:
    """Do one least-squares step for W in a model with an offset.

    The step is ``max(w * (v h'), eps) / ((w h + offset) h' + eps)``.

    Parameters
    ----------
    v, w, h : matrix
        The target, n x p, and the factors, n x r and r x p.
    offset : vector
        A value for each feature, which is added to each column of ``w @ h``.
    eps : float, default 1e-9
        Keeps the numerator and the denominator from zero. With 0, a zero stays zero.
    copy : bool, default True
        If False, write into `w`, which must be a writable float64 array, and return it.

    Returns
    -------
    ndarray or DataFrame
        The new W, with the labels of `w`.

    See Also
    --------
    nmf_update_euclidean_offset_h : The step for H.
    nmf_update_offset : A whole iteration, which updates the offset too.

    Examples
    --------
    >>> nmf_update_euclidean_offset_w([[2, 4]], [[1]], [[1, 1]], [1], eps=0).tolist()
    [[1.5]]
    """
    return _update("w", number(eps, "eps"), v, w, h, copy=copy, offset=offset)

"""The updates as plain NumPy: the statement of the mathematics, and the kernels' oracle.

They bear the names of R's plain-R versions, and like those know no fixed terms.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from pynmfr.common.arguments import flag, number, whole_number
from pynmfr.common.types import Floats
from pynmfr.data.labels import Matrix, in_order
from pynmfr.data.table import as_table
from pynmfr.errors import NMFValueError
from pynmfr.models.standard import NMF, NMFstd
from pynmfr.models.term_accessors import nterms
from pynmfr.models.variants import NMFns, NMFOffset
from pynmfr.solvers.methods.brunet import FLOOR_INTERVAL
from pynmfr.solvers.methods.lee import DELTA
from pynmfr.solvers.stopping import EPSILON
from pynmfr.target.target import require_shapes
from pynmfr.updates.compiled import as_given, paired_operands
from pynmfr.updates.iterations import require_class


def _over(above: Floats, below: Floats) -> Floats:
    """Divide, taking anything over zero as zero: such a cell has no part in the fit."""
    return np.divide(above, below, out=np.zeros_like(above), where=below != 0)


def _kl_h(V: Floats, W: Floats, H: Floats, E: Floats) -> Floats:
    return _over(H * (W.T @ _over(V, E)), W.sum(axis=0)[:, None])


def _kl_w(V: Floats, W: Floats, H: Floats, E: Floats) -> Floats:
    return _over(W * (_over(V, E) @ H.T), H.sum(axis=1))


def _euclidean_h(V: Floats, W: Floats, H: Floats, E: Floats, eps: float) -> Floats:
    return _over(np.maximum(H * (W.T @ V), number(eps, "eps")), W.T @ E + eps)


def _euclidean_w(V: Floats, W: Floats, H: Floats, E: Floats, eps: float) -> Floats:
    return _over(np.maximum(W * (V @ H.T), number(eps, "eps")), E @ H.T + eps)


def _step(
    which: str,
    formula: Callable[..., Floats],
    v: Any,
    w: Any,
    h: Any,
    wh: Any,
    offset: Any = None,
) -> Matrix:
    """Return the factor `which` after a `formula` of V, W, H and the fitted matrix E."""
    target, basis, coef = paired_operands(which, v, w, h)
    V, W, H = (table.loaded().checked() for table in (target, basis, coef))
    require_shapes("v", V.shape, W, H)
    offset = in_order(offset, "offset", "features", target.rows, basis.rows, as_in_r=True)
    model = NMFOffset(W, H, offset)
    model.check("the model")
    if wh is None:
        E = np.asarray(model.fitted())
    else:
        estimate = as_table(wh, "wh").following(target.rows, target.columns, as_in_r=True)
        E = estimate.following(basis.rows, coef.columns, as_in_r=True).checked()
    if E.shape != V.shape:
        raise NMFValueError(f"wh must have the shape of v, {V.shape}, not {E.shape}.")
    paired, given = (basis, w) if which == "w" else (coef, h)
    return as_given(formula(V, W, H, E), paired, given)


def nmf_update_KL_h_R(v: Any, w: Any, h: Any, wh: Any = None) -> Matrix:
    """Do one Kullback-Leibler step for H, in plain NumPy.

    Parameters
    ----------
    v, w, h : matrix
        The target, n x p, and the factors, n x r and r x p.
    wh : matrix, optional
        The fitted matrix, if you have it already. By default it is computed.

    Returns
    -------
    ndarray or DataFrame
        The new H, with the labels of `h`.

    See Also
    --------
    nmf_update_KL_h : The compiled step, with its formula.

    Examples
    --------
    >>> nmf_update_KL_h_R([[2, 4]], [[1]], [[1, 1]], wh=[[2, 2]]).tolist()
    [[1.0, 2.0]]
    """
    return _step("h", _kl_h, v, w, h, wh)


def nmf_update_KL_w_R(v: Any, w: Any, h: Any, wh: Any = None) -> Matrix:
    """Do one Kullback-Leibler step for W, in plain NumPy.

    Parameters
    ----------
    v, w, h : matrix
        The target, n x p, and the factors, n x r and r x p.
    wh : matrix, optional
        The fitted matrix, if you have it already. By default it is computed.

    Returns
    -------
    ndarray or DataFrame
        The new W, with the labels of `w`.

    See Also
    --------
    nmf_update_KL_w : The compiled step, with its formula.

    Examples
    --------
    >>> nmf_update_KL_w_R([[2, 4]], [[1]], [[1, 1]]).tolist()
    [[3.0]]
    """
    return _step("w", _kl_w, v, w, h, wh)


def nmf_update_euclidean_h_R(v: Any, w: Any, h: Any, wh: Any = None, eps: float = DELTA) -> Matrix:
    """Do one least-squares step for H, in plain NumPy.

    Parameters
    ----------
    v, w, h : matrix
        The target, n x p, and the factors, n x r and r x p.
    wh : matrix, optional
        The fitted matrix, if you have it already. By default it is computed.
    eps : float, default 1e-9
        Keeps the numerator and the denominator from zero. With 0, a zero stays zero.

    Returns
    -------
    ndarray or DataFrame
        The new H, with the labels of `h`.

    See Also
    --------
    nmf_update_euclidean_h : The compiled step, with its formula.

    Examples
    --------
    >>> nmf_update_euclidean_h_R([[2, 4]], [[1]], [[1, 1]], eps=0).tolist()
    [[2.0, 4.0]]
    """
    return _step("h", partial(_euclidean_h, eps=eps), v, w, h, wh)


def nmf_update_euclidean_w_R(v: Any, w: Any, h: Any, wh: Any = None, eps: float = DELTA) -> Matrix:
    """Do one least-squares step for W, in plain NumPy.

    Parameters
    ----------
    v, w, h : matrix
        The target, n x p, and the factors, n x r and r x p.
    wh : matrix, optional
        The fitted matrix, if you have it already. By default it is computed.
    eps : float, default 1e-9
        Keeps the numerator and the denominator from zero. With 0, a zero stays zero.

    Returns
    -------
    ndarray or DataFrame
        The new W, with the labels of `w`.

    See Also
    --------
    nmf_update_euclidean_w : The compiled step, with its formula.

    Examples
    --------
    >>> nmf_update_euclidean_w_R([[2, 4]], [[1]], [[1, 1]], eps=0).tolist()
    [[3.0]]
    """
    return _step("w", partial(_euclidean_w, eps=eps), v, w, h, wh)


def nmf_update_euclidean_offset_h_R(
    v: Any, w: Any, h: Any, offset: Any, eps: float = DELTA, wh: Any = None
) -> Matrix:
    """Do one least-squares step for H in a model with an offset, in plain NumPy.

    Parameters
    ----------
    v, w, h : matrix
        The target, n x p, and the factors, n x r and r x p.
    offset : vector
        A value for each feature, which is added to each column of ``w @ h``.
    eps : float, default 1e-9
        Keeps the numerator and the denominator from zero. With 0, a zero stays zero.
    wh : matrix, optional
        The fitted matrix with the offset added, if you have it already.

    Returns
    -------
    ndarray or DataFrame
        The new H, with the labels of `h`.

    See Also
    --------
    nmf_update_euclidean_offset_h : The compiled step, with its formula.

    Examples
    --------
    >>> nmf_update_euclidean_offset_h_R([[2, 4]], [[1]], [[1, 1]], [1], eps=0).tolist()
    [[1.0, 2.0]]
    """
    return _step("h", partial(_euclidean_h, eps=eps), v, w, h, wh, offset)


def nmf_update_euclidean_offset_w_R(
    v: Any, w: Any, h: Any, offset: Any, eps: float = DELTA, wh: Any = None
) -> Matrix:
    """Do one least-squares step for W in a model with an offset, in plain NumPy.

    Parameters
    ----------
    v, w, h : matrix
        The target, n x p, and the factors, n x r and r x p.
    offset : vector
        A value for each feature, which is added to each column of ``w @ h``.
    eps : float, default 1e-9
        Keeps the numerator and the denominator from zero. With 0, a zero stays zero.
    wh : matrix, optional
        The fitted matrix with the offset added, if you have it already.

    Returns
    -------
    ndarray or DataFrame
        The new W, with the labels of `w`.

    See Also
    --------
    nmf_update_euclidean_offset_w : The compiled step, with its formula.

    Examples
    --------
    >>> nmf_update_euclidean_offset_w_R([[2, 4]], [[1]], [[1, 1]], [1], eps=0).tolist()
    [[1.5]]
    """
    return _step("w", partial(_euclidean_w, eps=eps), v, w, h, wh, offset)


def _unpack(v: Any, x: NMF, needed: type[NMFstd]) -> tuple[NMFstd, Floats, Floats, Floats]:
    model = require_class(x, needed)
    if nterms(model):
        raise NMFValueError("The plain updates cannot keep fixed terms; drop the _R from the name.")
    model.check("x")
    # These updates build several dense matrices of the size of V, so one more is no loss.
    V = as_table(v, "v").following(model.features, model.samples, as_in_r=True).checked()
    require_shapes("v", V.shape, model.w, model.h)
    return model, V, model.w, model.h


def nmf_update_brunet_R(i: int, v: Any, x: NMF, eps: float = EPSILON) -> NMFstd:
    """Do one iteration of "brunet", in plain NumPy.

    Parameters
    ----------
    i : int
        The iteration's number. At multiples of 10, both factors are raised to at least `eps`.
    v : matrix
        The target.
    x : NMFstd or a fit of one
        The model so far, without fixed terms.
    eps : float, default 2.2e-16
        The floor, from which an entry can grow again.

    Returns
    -------
    NMFstd
        A new model.

    See Also
    --------
    nmf_update_brunet : The compiled iteration, which also keeps fixed terms.

    Examples
    --------
    >>> fitted(nmf_update_brunet_R(1, [[2, 4]], nmfModel([[1]], [[1, 1]]))).tolist()
    [[2.0, 4.0]]
    """
    model, V, W, H = _unpack(v, x, NMFstd)
    H = _kl_h(V, W, H, W @ H)
    W = _kl_w(V, W, H, W @ H)
    floor = number(eps, "eps") * (whole_number(i, "i") % FLOOR_INTERVAL == 0)
    return model.with_factors(np.maximum(W, floor), np.maximum(H, floor))


def nmf_update_lee_R(i: int, v: Any, x: NMF, rescale: bool = True, eps: float = DELTA) -> NMFstd:
    """Do one iteration of "lee", in plain NumPy.

    Parameters
    ----------
    i : int
        The iteration's number, which makes no difference to this method.
    v : matrix
        The target.
    x : NMFstd or a fit of one
        The model so far, without fixed terms.
    rescale : bool, default True
        Scale the columns of W to sum to 1 afterwards. H makes up for it an iteration later.
    eps : float, default 1e-9
        Keeps the numerator and the denominator from zero. With 0, a zero stays zero.

    Returns
    -------
    NMFstd
        A new model.

    See Also
    --------
    nmf_update_lee : The compiled iteration, which also keeps fixed terms.

    Examples
    --------
    >>> x = nmf_update_lee_R(1, [[1], [3]], nmfModel([[1], [1]], [[1]]))
    >>> basis(x).round(6).tolist()
    [[0.25], [0.75]]
    """
    model, V, W, H = _unpack(v, x, NMFstd)
    H = _euclidean_h(V, W, H, W @ H, eps)
    W = _euclidean_w(V, W, H, W @ H, eps)
    return model.with_factors(_over(W, W.sum(axis=0)) if flag(rescale, "rescale") else W, H)


def nmf_update_ns_R(i: int, v: Any, x: NMF) -> NMFstd:
    """Do one iteration of "nsNMF", in plain NumPy.

    Parameters
    ----------
    i : int
        The iteration's number, which makes no difference to this method.
    v : matrix
        The target.
    x : NMFns or a fit of one
        The model so far, without fixed terms. It supplies `theta`.

    Returns
    -------
    NMFns
        A new model.

    See Also
    --------
    nmf_update_ns : The compiled iteration, which also keeps fixed terms.

    Examples
    --------
    >>> basis(nmf_update_ns_R(1, [[1], [3]], NMFns([[1], [1]], [[1]]))).tolist()
    [[0.25], [0.75]]
    """
    model, V, W, H = _unpack(v, x, NMFns)
    S = model.smoothing()
    H = _kl_h(V, W @ S, H, W @ S @ H)
    W = _kl_w(V, W, S @ H, W @ S @ H)
    return model.with_factors(_over(W, W.sum(axis=0)), H)


def nmf_update_offset_R(i: int, v: Any, x: NMF, eps: float = DELTA) -> NMFstd:
    """Do one iteration of "offset", in plain NumPy.

    Parameters
    ----------
    i : int
        The iteration's number, which makes no difference to this method.
    v : matrix
        The target.
    x : NMFOffset or a fit of one
        The model so far, without fixed terms. If it has no offset, it starts from the means of the
        rows of `v`.
    eps : float, default 1e-9
        Keeps the numerator and the denominator from zero. With 0, a zero stays zero.

    Returns
    -------
    NMFOffset
        A new model.

    See Also
    --------
    nmf_update_offset : The compiled iteration, which also keeps fixed terms.

    Examples
    --------
    >>> x = nmf_update_offset_R(1, [[2, 2]], NMFOffset([[1]], [[1, 1]], offset=[1]), eps=0)
    >>> offset(x).tolist()
    [1.0]
    """
    model, V, W, H = _unpack(v, x, NMFOffset)
    given = cast(NMFOffset, model).baseline
    o = (V.mean(axis=1) if given is None else given)[:, None]
    H = _euclidean_h(V, W, H, W @ H + o, eps)
    W = _euclidean_w(V, W, H, W @ H + o, eps)
    updated = cast(NMFOffset, model.with_factors(W, H))
    updated.offset = _over(o[:, 0] * np.maximum(V.sum(axis=1), eps), (W @ H + o).sum(axis=1) + eps)
    return updated

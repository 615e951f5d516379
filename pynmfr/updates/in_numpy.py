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
    model = NMFOffset(W, H, in_order(offset, "offset", "features", target.rows, basis.rows))
    model.check("the model")
    if wh is None:
        E = np.asarray(model.fitted())
    else:
        estimate = as_table(wh, "wh").following(target.rows, target.columns)
        E = estimate.following(basis.rows, coef.columns).checked()
    if E.shape != V.shape:
        raise NMFValueError(f"wh must have the shape of v, {V.shape}, not {E.shape}.")
    paired, given = (basis, w) if which == "w" else (coef, h)
    return as_given(formula(V, W, H, E), paired, given)


def nmf_update_KL_h_R(v: Any, w: Any, h: Any, wh: Any = None) -> Matrix:
    """Do `nmf_update_KL_h` in plain NumPy; `wh` replaces the product of `w` and `h`.

    Examples
    --------
    >>> nmf_update_KL_h_R([[2, 4]], [[1]], [[1, 1]], wh=[[2, 2]]).tolist()
    [[1.0, 2.0]]
    """
    return _step("h", _kl_h, v, w, h, wh)


def nmf_update_KL_w_R(v: Any, w: Any, h: Any, wh: Any = None) -> Matrix:
    """Do `nmf_update_KL_w` in plain NumPy; `wh` replaces the product of `w` and `h`.

    Examples
    --------
    >>> nmf_update_KL_w_R([[2, 4]], [[1]], [[1, 1]]).tolist()
    [[3.0]]
    """
    return _step("w", _kl_w, v, w, h, wh)


def nmf_update_euclidean_h_R(v: Any, w: Any, h: Any, wh: Any = None, eps: float = DELTA) -> Matrix:
    """Do `nmf_update_euclidean_h` in plain NumPy; `wh` replaces the product of `w` and `h`.

    Examples
    --------
    >>> nmf_update_euclidean_h_R([[2, 4]], [[1]], [[1, 1]], eps=0).tolist()
    [[2.0, 4.0]]
    """
    return _step("h", partial(_euclidean_h, eps=eps), v, w, h, wh)


def nmf_update_euclidean_w_R(v: Any, w: Any, h: Any, wh: Any = None, eps: float = DELTA) -> Matrix:
    """Do `nmf_update_euclidean_w` in plain NumPy; `wh` replaces the product of `w` and `h`.

    Examples
    --------
    >>> nmf_update_euclidean_w_R([[2, 4]], [[1]], [[1, 1]], eps=0).tolist()
    [[3.0]]
    """
    return _step("w", partial(_euclidean_w, eps=eps), v, w, h, wh)


def nmf_update_euclidean_offset_h_R(
    v: Any, w: Any, h: Any, offset: Any, eps: float = DELTA, wh: Any = None
) -> Matrix:
    """Do `nmf_update_euclidean_offset_h` in plain NumPy; `wh` replaces the fitted matrix.

    Examples
    --------
    >>> nmf_update_euclidean_offset_h_R([[2, 4]], [[1]], [[1, 1]], [1], eps=0).tolist()
    [[1.0, 2.0]]
    """
    return _step("h", partial(_euclidean_h, eps=eps), v, w, h, wh, offset)


def nmf_update_euclidean_offset_w_R(
    v: Any, w: Any, h: Any, offset: Any, eps: float = DELTA, wh: Any = None
) -> Matrix:
    """Do `nmf_update_euclidean_offset_w` in plain NumPy; `wh` replaces the fitted matrix.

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
    V = as_table(v, "v").following(model.features, model.samples).checked()
    require_shapes("v", V.shape, model.w, model.h)
    return model, V, model.w, model.h


def nmf_update_brunet_R(i: int, v: Any, x: NMF, eps: float = EPSILON) -> NMFstd:
    """Do `nmf_update_brunet` in plain NumPy.

    Examples
    --------
    >>> fitted(nmf_update_brunet_R(1, [[2, 4]], nmfModel([[1]], [[1, 1]]))).tolist()
    [[2.0, 4.0]]
    """
    model, V, W, H = _unpack(v, x, NMFstd)
    H = _kl_h(V, W, H, W @ H)
    W = _kl_w(V, W, H, W @ H)
    floor = number(eps, "eps") if whole_number(i, "i") % FLOOR_INTERVAL == 0 else 0
    return model.with_factors(np.maximum(W, floor), np.maximum(H, floor))


def nmf_update_lee_R(i: int, v: Any, x: NMF, rescale: bool = True, eps: float = DELTA) -> NMFstd:
    """Do `nmf_update_lee` in plain NumPy.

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
    """Do `nmf_update_ns` in plain NumPy.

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
    """Do `nmf_update_offset` in plain NumPy.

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

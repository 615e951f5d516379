"""One accelerated fast HALS update, from the two products that it needs."""

from typing import Any

import numpy as np

from pynmfr.algorithms.updates import require_writable
from pynmfr.arguments import flag, number
from pynmfr.errors import NMFValueError
from pynmfr.kernels.coordinate import Coordinate, sweep_until_settled
from pynmfr.kernels.factor import Floats
from pynmfr.kernels.simd import STRIP
from pynmfr.kernels.sweep import PLAIN
from pynmfr.kernels.tiling import tiled, unpack
from pynmfr.models.labels import Matrix
from pynmfr.models.table import as_table

ALPHA, EPS = 0.5, 0.1
_ALMOST_ZERO = 1e-16
_MOST_SWEEPS = 10**9


def sweeps_for(rho: float, alpha: float = ALPHA) -> int:
    """Return the most sweeps worth making where the products cost `rho` sweeps."""
    return int(min(1 + alpha * rho, _MOST_SWEEPS))


def updated(W: Floats, product: Floats, rule: Coordinate, eps: float) -> Floats:
    """Sweep over all of W at once, and leave no column exactly zero."""
    tiles, result = tiled(W), np.empty(W.shape)
    sweep_until_settled(rule, tiles, tiled(product), eps)
    unpack(tiles, result)
    for k in np.flatnonzero(~result[:STRIP].any(axis=0)):  # the first rows clear nearly all
        if not tiles[:, k].any():
            result[:, k] = _ALMOST_ZERO
    return result


def afhals(
    vht: Any,
    hht: Any,
    w0: Any,
    rho: float = 0.0,
    alpha: float = ALPHA,
    eps: float = EPS,
    lmbda: float = 0,
    inplace: bool = False,
) -> Matrix:
    """Update W in ``V ≈ W H`` by sweeps of exact steps, one column at a time.

    A step sets column j to ``max(W_j + (vht_j - W @ hht_j - lmbda) / hht_jj, 0)``. A column
    that ends all zero is set to 1e-16. To update H, pass ``V.T @ W``, ``W.T @ W`` and ``H.T``.

    Parameters
    ----------
    vht, hht, w0 : matrix
        ``V @ H.T``, n x r; ``H @ H.T``, r x r; and the current W, n x r.
    rho, alpha : float
        At most ``int(1 + alpha * rho)`` sweeps are made; `rho` is the cost of the two
        products, in sweeps.
    eps : float
        A sweep that changes W by at most this share of the first sweep's change is the last.
    lmbda : float
        The L1 penalty.
    inplace : bool
        Write into `w0`, which must be a writable array of floats, and return it.

    Examples
    --------
    >>> afhals([[3, -1]], [[1, 0], [0, 1]], [[1, 1]], lmbda=1).tolist()
    [[2.0, 1e-16]]
    """
    if flag(inplace, "inplace"):
        require_writable(w0, "w0", "inplace=False", np.floating)
    start = as_table(w0, "w0")
    right = as_table(vht, "vht").in_order(0, "rows of w0", start.rows)
    right = right.in_order(1, "components", start.columns)
    square = as_table(hht, "hht").in_order(0, "components", start.columns, right.columns)
    square = square.in_order(1, "components", start.columns, right.columns, square.rows)
    W, product, gram = (table.checked(signed=True) for table in (start, right, square))
    if product.shape != W.shape or gram.shape != (W.shape[1], W.shape[1]):
        raise NMFValueError(
            f"The shapes do not match: vht is {product.shape}, hht {gram.shape} and w0 {W.shape}. "
            "They must be n x r, r x r and n x r."
        )
    if (gram.diagonal() < 0).any():
        raise NMFValueError("hht has a negative diagonal entry, so it is no product H @ H.T.")
    sweeps = sweeps_for(number(rho, "rho"), number(alpha, "alpha"))
    rule = Coordinate(
        PLAIN,
        np.array(gram, order="C"),
        np.zeros((0, 0)),
        number(lmbda, "lmbda"),
        sweeps,
    )
    result = updated(W, product, rule, number(eps, "eps")) if W.size else W.copy()
    if not inplace:
        return start.relabel(result)
    w0[...] = result
    return w0  # type: ignore[no-any-return]

"""One accelerated fast HALS update, from the two products that it needs."""

from typing import Any

import numpy as np

from pynmfr.common.arguments import flag, number
from pynmfr.data.labels import Matrix
from pynmfr.data.table import as_table
from pynmfr.errors import NMFValueError
from pynmfr.kernels.coordinate import (
    ALMOST_ZERO,
    ALPHA,
    EPS,
    Problem,
    descend_until_settled,
    rounds_worth_making,
)
from pynmfr.kernels.factor import Factor, copy_transposed
from pynmfr.updates.compiled import require_finite, require_writable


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
        The product ``V @ H.T``, n x r; ``H @ H.T``, r x r; and the current W, n x r.
    rho : float, default 0
        The cost of the two products, in sweeps. At most ``int(1 + alpha * rho)`` sweeps are made,
        so by default one. Raise it where the products are dear, to get more out of them.
    alpha : float, default 0.5
        The share of that cost to spend on further sweeps.
    eps : float, default 0.1
        A sweep that changes W by at most this share of the first sweep's change is the last.
    lmbda : float, default 0
        The L1 penalty. A larger one makes W sparser.
    inplace : bool, default False
        Write into `w0`, which must be a writable array of floats, and return it.

    Returns
    -------
    ndarray or DataFrame
        The new W, with the labels of `w0`.

    See Also
    --------
    nmf : Its methods "hals" and "semi" are whole fits by such sweeps.
    fcnnls : The exact solution, which the sweeps approach.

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
    rounds = rounds_worth_making(number(rho, "rho"), number(alpha, "alpha"))
    X = Factor(W.shape[1], len(W), long=True)
    copy_transposed(W, X.items)
    copy_transposed(product, X.product()[:, : X.length])
    problem = Problem(np.array(gram.T, order="C"), X.product(), number(lmbda, "lmbda"))
    limits = rounds, number(eps, "eps"), ALMOST_ZERO
    descend_until_settled(X.values, X.length, X.free, problem, *limits).run()
    copy_transposed(X.items, result := np.empty(W.shape))
    require_finite(result)
    if not inplace:
        return start.relabel(result)
    w0[...] = result
    return w0  # type: ignore[no-any-return]

"""A start from the singular vectors, each cut to its larger sign.

Boutsidis and Gallopoulos (2008), Pattern Recognition 41(4), 1350-1362.
"""

from typing import Any

import numpy as np

from pynmfr.common.arguments import match_name
from pynmfr.common.types import Floats
from pynmfr.errors import NMFValueError
from pynmfr.kernels.estimates import estimates_at
from pynmfr.models.rounding import has_ties, warn_of_unsure_start
from pynmfr.models.standard import NMFstd
from pynmfr.rbase.random import runif
from pynmfr.target.target import Target

_NEGLIGIBLE = 1e-10
# With a side this short, a whole decomposition is quicker than an iterative one.
_SHORT_SIDE = 100
# Rounds of subspace iteration for missing cells: in all, and before the first estimates change.
_ROUNDS, _ROUNDS_BEFORE_ESTIMATES = 30, 5


def _filled(target: Target, cells: Any, left: Floats, right: Floats) -> Any:
    """Return V with ``left @ right.T`` in its missing cells, as an operator that is never formed.

    `cells` is the pattern of the known cells if the target lists those, and else of the missing.
    """
    from scipy.sparse.linalg import aslinearoperator as operator  # slow to import

    rows, columns = cells.coords
    estimates = estimates_at(rows, columns, left, right.T)
    listed = operator(type(cells)((estimates, cells.coords), cells.shape))
    if target.known_cells is None:
        return operator(target.matrix) + listed
    return operator(target.matrix) + operator(left) @ operator(right.T) - listed


def _completed(target: Target, rank: int) -> Any:
    """Return V with its missing cells estimated from its leading singular vectors.

    The estimates begin as the products of the means of their rows and columns. Each round then
    refines the vectors by one step of subspace iteration, and the estimates from the vectors.
    The first singular value beyond the rank is noise, and is taken off the others lest they
    overfit: Mazumder, Hastie and Tibshirani (2010), Journal of Machine Learning Research 11,
    2287-2322.
    """
    cells = (target.missing_cells if target.known_cells is None else target.known_cells).tocoo()
    row_means, column_means = (target.means(axis)[:, None] for axis in (0, 1))
    V = _filled(target, cells, row_means / (target.mean or 1), column_means)
    right = np.random.default_rng(0).random((target.shape[1], rank + 1))
    for done in range(_ROUNDS):
        left = np.linalg.qr(V @ right).Q
        right = V.T @ left
        if done >= _ROUNDS_BEFORE_ESTIMATES:
            vectors, values, rotation = np.linalg.svd(right, full_matrices=False)
            shrunk = values - (values[rank] if len(values) > rank else 0)
            V = _filled(target, cells, left @ rotation.T, vectors * shrunk)
    return V


def _dense(V: Any) -> Any:
    """Form a sparse matrix or an operator, by a product along its shorter side."""
    n, p = V.shape
    return V @ np.eye(p) if p <= n else (V.T @ np.eye(n)).T


def _leading_triplets(target: Target, rank: int) -> tuple[Floats, Floats, Floats]:
    """Return so many vectors and values. A whole decomposition gives the next value too."""
    short = min(target.shape)
    if not target.largest:
        return np.zeros((target.shape[0], rank)), np.zeros(rank), np.zeros((rank, target.shape[1]))
    V = _completed(target, rank) if target.missing else target.matrix
    if short <= max(2 * rank, 0 if target.sparse else _SHORT_SIDE):
        # A sparse V that comes here is no larger, once dense, than twice its factors.
        U, s, Vt = np.linalg.svd(V if isinstance(V, np.ndarray) else _dense(V), full_matrices=False)
        s = np.append(s, 0.0)
    else:
        from scipy.sparse.linalg import svds  # slow to import

        U, s, Vt = svds(V / target.largest, rank, v0=np.random.default_rng(0).random(short))
        s *= target.largest
    order = np.argsort(-s, kind="stable")
    return U[:, order[:rank]], np.asarray(s, float)[order[: rank + 1]], Vt[order[:rank]]


def _one_signed(u: Floats, s: float, v: Floats) -> tuple[Floats, Floats, bool]:
    """Return the larger of the positive and the negative parts, and whether they are as large."""
    halves = [(np.maximum(sign * u, 0), np.maximum(sign * v, 0)) for sign in (1, -1)]
    sizes = np.array([np.linalg.norm(x) * np.linalg.norm(y) for x, y in halves])
    (x, y), weight = halves[sizes.argmax()], np.sqrt(s * sizes.max())
    if not weight:
        return 0 * x, 0 * y, False
    tied = has_ties(np.sort(sizes)[::-1])
    return weight / np.linalg.norm(x) * x, weight / np.linalg.norm(y) * y, tied


def nndsvd_start(model: NMFstd, target: Target, densify: str = "none") -> NMFstd:
    """`densify` fills the zeros with the mean of V ("average"), or up to 1% of it ("random")."""
    filling = match_name(densify, ("none", "average", "random"), "densify")
    rank = model.shape[2]
    if rank > min(target.shape):
        raise NMFValueError(
            f"nndsvd cannot start rank {rank}: x has only {min(target.shape)} singular vectors."
        )
    U, s, Vt = target.derived(("svd", rank), lambda: _leading_triplets(target, rank))
    parts = [(np.sqrt(s[0]) * np.abs(U[:, 0]), np.sqrt(s[0]) * np.abs(Vt[0]), False)]
    parts += [_one_signed(U[:, k], s[k], Vt[k]) for k in range(1, rank)]
    columns, rows, tied_signs = zip(*parts, strict=True)
    W, H = np.array(columns).T, np.array(rows)
    if target.largest and (has_ties(s) or any(tied_signs)):
        cause = f"x is too symmetric, or of too low a rank, to settle {rank} components of nndsvd."
        warn_of_unsure_start(model, cause, "Use a random start, or another rank.")
    # On data so small that everything would count as zero, the threshold shrinks with it.
    negligible = _NEGLIGIBLE * min(1, 1e5 * np.sqrt(target.largest))
    for factor in W.T, H.T:  # transposed, so that the draws go column by column
        zeros = factor < negligible
        factor[zeros] = 0 if filling == "none" else target.mean
        if filling == "random":
            factor[zeros] *= runif(int(zeros.sum())) / 100
    model.W, model.H = W, H
    return model

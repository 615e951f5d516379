"""A start from the singular vectors, each cut to its larger sign.

Boutsidis and Gallopoulos (2008), Pattern Recognition 41(4), 1350-1362.
"""

from typing import Any

import numpy as np

from pynmfr.common.arguments import match_name
from pynmfr.common.types import Floats
from pynmfr.errors import NMFValueError
from pynmfr.models.rounding import has_ties, warn_of_unsure_start
from pynmfr.models.standard import NMFstd
from pynmfr.rbase.random import runif
from pynmfr.target.target import Target

_NEGLIGIBLE = 1e-10
# With a side this short, a whole decomposition is quicker than an iterative one.
_SHORT_SIDE = 100
_ROUNDS, _ROUNDS_BEFORE_ESTIMATES = 30, 5  # of estimating missing cells


def _completed(target: Target, rank: int) -> Any:
    """Return V with its missing cells estimated from its leading singular vectors.

    The estimates begin as the products of the means of their rows and columns. Each round then
    refines the vectors by one step of subspace iteration, and the estimates from the vectors.
    """
    if target.missing_cells is None:
        raise NMFValueError('nndsvd cannot start a fit with absent="missing": use a random start.')
    filled, p = target.missing_cells.astype(float).tocoo(), target.shape[1]
    rows, columns = filled.coords
    row_means = target.sums[0] / np.maximum(target.known_counts(0), 1)
    column_means = target.sums[1] / np.maximum(target.known_counts(1), 1)
    filled.data = row_means[rows] * column_means[columns] / (target.mean or 1)
    V, right = target.matrix, np.random.default_rng(0).random((p, rank))
    for done in range(_ROUNDS):
        left = np.linalg.qr(V @ right + filled @ right).Q
        right = V.T @ left + filled.T @ left
        if done >= _ROUNDS_BEFORE_ESTIMATES:
            estimates = sum(left[rows, k] * right[columns, k] for k in range(rank))
            filled.data = np.clip(estimates, target.lowest, target.maximum)
    return V + filled


def _leading_triplets(target: Target, rank: int) -> tuple[Floats, Floats, Floats]:
    """Return so many vectors and values. A whole decomposition gives the next value too."""
    short = min(target.shape)
    if not target.largest:
        return np.zeros((target.shape[0], rank)), np.zeros(rank), np.zeros((rank, target.shape[1]))
    V = _completed(target, rank) if target.missing else target.matrix
    if short <= max(2 * rank, 0 if target.sparse else _SHORT_SIDE):
        # A sparse V that comes here is no larger, once dense, than twice its factors.
        U, s, Vt = np.linalg.svd(V.toarray() if target.sparse else V, full_matrices=False)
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

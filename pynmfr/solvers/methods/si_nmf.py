"""Simultaneous NMF of several groups of samples, which share W and weigh alike in it.

Badea (2008), Pacific Symposium on Biocomputing 13, 267-278.
"""

import numpy as np

from pynmfr.common.arguments import flag, is_number, number
from pynmfr.common.types import Floats
from pynmfr.data.labels import as_factor
from pynmfr.errors import NMFValueError
from pynmfr.kernels.factor import divide_by_root, multiply_by_root, rescale
from pynmfr.kernels.program import Steps
from pynmfr.kernels.sums import inner_products
from pynmfr.solvers.losses import EUCLIDEAN
from pynmfr.solvers.methods.lee import DELTA, basis_step, prepare_floor
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import FIXED, SINGLE, SPARSE, Solver


def _weights(run: Run, beta0: float) -> Floats:
    term = run.start.cterms.variables.iloc[:, 0]
    groups, matrix = as_factor(term, "groups").remove_unused_categories().codes, run.target.matrix
    by_sample = run.target.derived("squares by sample", lambda: (matrix * matrix).sum(axis=0))
    sizes = np.bincount(groups, by_sample)
    if not sizes.all():
        raise NMFValueError("siNMF cannot weigh a group whose samples are all zero.")
    weights: Floats = np.where(groups == 0, 1, beta0 * sizes[0] / sizes[groups])
    return weights


def update(run: Run, beta0: float | None = 1, scale: bool = True, eps: float = DELTA) -> Steps:
    """The first fixed coefficient term gives the groups.

    Each later group weighs `beta0` times as much as the first; None or NaN means no
    weights. With `scale`, the free columns of W have unit length.
    """
    W, H, eps = run.W, run.H, prepare_floor(run, eps)
    if not len(run.start.cterms):
        raise NMFValueError('siNMF needs groups of samples, from a formula such as "V ~ g".')
    unweighted = beta0 is None or (is_number(beta0) and np.isnan(beta0))
    weights = None if unweighted else _weights(run, number(beta0, "beta0"))
    squares, scaled = inner_products(W, W.values), W.free & H.free & flag(scale, "scale")
    return [
        basis_step(run, weights, eps, ahead=True),
        EUCLIDEAN.step(run, H, W, False, eps),
        squares,
        rescale(W, squares.out, scaled, divide_by_root),
        rescale(H, squares.out, scaled, multiply_by_root),
    ]


SI_NMF = Solver(EUCLIDEAN, update, supports=frozenset({FIXED, SPARSE, SINGLE}))

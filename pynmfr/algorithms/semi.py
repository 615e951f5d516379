"""Sparse semi-NMF for signed data: W is non-negative and sparse, and H is free.

Ding, Li and Jordan (2010), IEEE Transactions on Pattern Analysis and Machine Intelligence
32(1), 45-55, with the updates of the package stnmf.
"""

import numpy as np

from pynmfr.algorithms.afhals import EPS, sweeps_for, updated
from pynmfr.algorithms.solver import MAX_ITER_TO_SETTLE, SPARSE, STREAMED, Run, Solver, distance
from pynmfr.algorithms.stopping import Settled
from pynmfr.arguments import number
from pynmfr.kernels.coordinate import Coordinate
from pynmfr.kernels.factor import Floats, divide_components, gram, inner_products, totals
from pynmfr.kernels.sweep import PLAIN, product_for

# A start that is this many times too large drowns V, and data this small meet the floor of AF-HALS.
_FAR_OFF, _SMALL = 1e3, 1e-6


def unconstrained(gram: Floats, product: Floats) -> Floats:
    """Solve the normal equations by a pseudoinverse that no component's scale affects."""
    norms = np.sqrt(gram.diagonal())[:, None]
    norms = np.where(norms > 0, norms, 1)
    inverse = np.linalg.pinv(gram / norms / norms.T, 1e-14, hermitian=True)
    solution: Floats = inverse @ (product / norms) / norms
    return solution


class Semi(Solver):
    """H is the least-squares solution with its rows scaled to unit length.

    `sparsity` is the L1 penalty on W, in the units of V.
    """

    distance = "semi"
    stop, max_iter = Settled(), MAX_ITER_TO_SETTLE
    signed = True
    supports = frozenset({SPARSE, STREAMED})

    def __init__(self, run: Run, sparsity: float = 0) -> None:
        super().__init__(run)
        self.sparsity = number(sparsity, "sparsity")
        n, p, rank = run.start.shape
        self.sweeps = sweeps_for(1 + (n * p + n * rank) / (p * rank + p))
        self.unit = self.target.largest if 0 < self.target.largest < _SMALL else 1.0

    def _match_scale(self) -> None:
        """Shrink a W that is far too large: it alone carries the scale, and sweeps stop early."""
        wanted, size = np.sqrt([self.target.sum_of_squares, gram(self.W).trace()])
        if size > _FAR_OFF * wanted > 0:
            self.W.values[:] *= wanted / size

    def _solve_h(self) -> None:
        W, H = self.W, self.H
        H.values[:] = unconstrained(gram(W), product_for(self.V, H, W, PLAIN))
        H.values[:] /= np.abs(H.values).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        divide_components(H, np.sqrt(inner_products(H, H.values)), H.free)

    def advance(self, done: int, upto: int) -> None:
        W, H, unit = self.W, self.H, self.unit
        if done == 0:
            self._match_scale()
            self._solve_h()
        for _ in range(done, upto):
            rule = Coordinate(PLAIN, gram(H), np.zeros((0, 0)), self.sparsity / unit, self.sweeps)
            basis, product = (
                X[:, : W.length].T for X in (W.values, product_for(self.V, W, H, PLAIN))
            )
            if unit == 1:
                basis[:] = updated(basis, product, rule, EPS)
            else:
                basis[:] = unit * updated(basis / unit, product / unit, rule, EPS)
            self._solve_h()

    def objective(self) -> float:
        half_rss = distance(self.target, self.W, self.H, "euclidean", self.run.mapper)
        return half_rss + self.sparsity * float(totals(self.W).sum())

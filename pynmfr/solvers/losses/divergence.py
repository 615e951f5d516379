"""The generalised Kullback-Leibler divergence, which is the loss of Poisson counts."""

from functools import partial

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.kernels.blocks import padded
from pynmfr.kernels.factor import NEGLIGIBLE, TINY, Factor, raise_to
from pynmfr.kernels.jit import LANES, Value, fma, log, where
from pynmfr.kernels.multiplicative import Quotient, multiplicative
from pynmfr.kernels.newton import Problem, minimise
from pynmfr.kernels.program import Program, Steps
from pynmfr.kernels.sums import totals
from pynmfr.kernels.sweep import over_fitted, step
from pynmfr.solvers.losses.loss import Loss, solve_each_sample
from pynmfr.solvers.run import Run
from pynmfr.target.target import Target

# A feature whose counts were all held out is fitted as zero, at an infinite divergence.
# Estimates are raised to this share of the mean, so that it cannot decide the matter alone.
_LEAST_ESTIMATE = 1e-3
_LIFT = 1e-9  # of a factor's largest entry
_LEAST_PEAK = 1e-100  # a column far below this has died, and its penalty would overflow
_CANCELLED = 1e-3  # a difference below this share of its terms has lost too many digits


class Divergence(Loss):
    """``v * log(v / fitted) - v + fitted``, of which a cell that is zero has only the last term."""

    name, metric, degree, signed = "KL", "KL", 1, False

    @staticmethod
    def of_cells(cells: Value, fitted: Value) -> Value:
        return fma(cells, log(where(cells > 0, cells / fitted, 1.0)), fitted - cells)

    def of_zeros(self, W: Factor, H: Factor) -> float:
        return float(np.vdot(totals(W).now(), totals(H).now()))

    def step(self, run: Run, X: Factor, Y: Factor, ahead: bool) -> Steps:
        penalty, sums, missing = run.penalty_on(X), totals(Y), run.over_missing(X, Y, None)
        rule = Quotient(
            guard=np.full(X.rank, penalty.l1 + TINY),
            totals=sums.out,
            gram=penalty.quadratic(X.rank),
            missing=missing.out,
        )
        return sums, missing, step(run.V, X, Y, multiplicative(X, rule), [over_fitted], ahead)

    def project(self, run: Run) -> None:
        H, penalty, rank = run.H, run.penalty_on(run.H), int(run.H.free.sum())
        # With columns that peak at 1, no product in the kernel can overflow.
        peaks = run.W.items.max(axis=1, initial=_LEAST_PEAK)
        basis = np.zeros((run.W.length, padded(H.rank, LANES)))
        basis[:, : H.rank] = run.W.items.T / peaks
        linear = _known_totals(run.target, basis[:, :rank]) + penalty.l1 / peaks[:rank]
        if (quadratic := penalty.quadratic(rank)) is not None:
            quadratic = quadratic / peaks[:rank] / peaks[:rank, None]
        cells, X = run.target.by_sample(), H.items * peaks[:, None]
        problem = Problem(cells, basis, linear, quadratic)
        solve_each_sample(run, cells, partial(minimise, problem, X))
        H.items[:rank] = X[:rank] / peaks[:rank, None]

    def errors(self, truth: Floats, estimate: Floats, mean: float) -> Floats:
        from scipy.special import kl_div  # slow to import

        return kl_div(truth, np.maximum(estimate, _LEAST_ESTIMATE * mean))

    def lift_zeros(self, run: Run) -> None:
        """If zeros in the start leave a positive cell unfitted, as nndsvd's can, raise them.

        No multiplicative step could, and the divergence would stay infinite.
        """
        factors = run.W, run.H
        if run.literal or all(X.items.all() for X in factors):
            return
        if self.total(run.target, *run.model().as_product(), run.threads) == np.inf:
            Program([raise_to(X, np.full(X.rank, _LIFT * X.values.max())) for X in factors]).run()


KL = Divergence()


def _known_totals(target: Target, basis: Floats) -> Floats:
    """Add up the rows at each sample's known cells, of a basis whose columns peak at 1."""
    whole = basis.sum(axis=0)
    known = np.tile(whole, (target.shape[1], 1))
    if target.missing:
        missing = target.missing_cells.T.tocsr()
        known -= missing @ basis
        for i in np.flatnonzero((known < _CANCELLED * whole).any(axis=1)):
            absent = missing.indices[missing.indptr[i] : missing.indptr[i + 1]]
            known[i] = np.delete(basis, absent, axis=0).sum(axis=0)
    # A component with only a floor at the known cells would need an absurd coefficient.
    # Charged for its peak, it gets none.
    return np.where(known > NEGLIGIBLE, known, 1.0)

"""The generalised Kullback-Leibler divergence, which is the loss of Poisson counts."""

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.kernels.blocks import cuts
from pynmfr.kernels.factor import TINY, Factor, raise_to
from pynmfr.kernels.jit import Value, fma, log, where
from pynmfr.kernels.multiplicative import Quotient, multiplicative
from pynmfr.kernels.newton import descend
from pynmfr.kernels.program import Program, Stage, Steps
from pynmfr.kernels.sparse import by_item
from pynmfr.kernels.sums import totals
from pynmfr.kernels.sweep import over_fitted, step
from pynmfr.solvers.losses.loss import Loss, repeat_until_settled
from pynmfr.solvers.run import Run

# A feature whose counts were all held out is fitted as zero, at an infinite divergence.
# Estimates are raised to this share of the mean, so that it cannot decide the matter alone.
_LEAST_ESTIMATE = 1e-3
_LIFT = 1e-9  # of a factor's largest entry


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
        W, H, penalty, cells = run.W, run.H, run.penalty_on(run.H), run.target.by_sample()
        H.values[:, : H.length] = 1
        Program(self.step(run, H, W, False), run.threads).run()  # brings each sample to its scale
        linear = H.buffer("linear") + totals(W).now()[:, None]
        if run.target.missing:
            linear = np.maximum(linear - H.buffer("missing"), 0)
        quadratic = penalty.quadratic(H.rank)
        quadratic = np.zeros((H.rank, H.rank)) if quadratic is None else quadratic
        quadratic[~H.free] = quadratic[:, ~H.free] = 0
        call = descend(cells, H.values, H.free, by_item(W).now(), linear + penalty.l1, quadratic, 2)
        blocks = cuts(H.length, H.rank, len(cells.values), pointers=cells.pointers)
        repeat_until_settled(Program(Stage([call], blocks), run.threads).run, H)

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

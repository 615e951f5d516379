"""Coefficients that sum to one in each sample, by the method of multipliers.

Hestenes (1969), Journal of Optimization Theory and Applications 4(5), 303-320.

A step lowers the loss plus ``multiplier * excess + stiffness * excess**2 / 2`` for each sample,
where the excess is the sum of its coefficients less 1. The multiplier then moves against the excess
that is left, and the coefficients are divided by their sum. So they are shares after every step,
and they stop moving only where they are the best shares. Dividing alone would stop elsewhere.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.kernels.factor import STRIP, TINY, Factor, clear_unused, strip, strip_of
from pynmfr.kernels.jit import Array, Block, Value, Variable, block_kernel, loop, when, where
from pynmfr.kernels.program import Program, Steps
from pynmfr.kernels.terms import Terms
from pynmfr.solvers.neighbours import Neighbours
from pynmfr.solvers.penalties import Penalty, Scaling
from pynmfr.solvers.run import Run

# An exact solution leaves about ``curvature / stiffness`` of a multiplier's error, and loses as
# many digits to rounding. A fit's stiffness is the curvature itself: more slows its inexact steps,
# and with less the multipliers lag behind the momentum, so that the fit circles.
_STIFFNESS_IF_EXACT = 1e3
_ROUNDS_TO_RESCALE = 20  # any number gives a valid start


@block_kernel
def _divide_by_sums(
    block: Block, X: Array, chosen: Array, count: Value, stiffness: Array, linear: Array
) -> None:
    for i in loop(block.first, block.last, STRIP):
        total = Variable(strip_of(0))
        for k in loop(X.shape[0]):
            with when(chosen[k]):
                total += strip(X, k, i)
        inverse, change = 1 / (total + TINY), (total - 1) * stiffness[0]
        for k in loop(X.shape[0]):
            with when(chosen[k]):
                X[k, i] = where(total > TINY, strip(X, k, i) * inverse, 1 / count)
                linear[k, i] = strip(linear, k, i) + change


def _curvature(run: Run) -> float:
    """Return that of the loss of the mean fitted sample in its scale, for the heaviest weights."""
    target, mean = run.target, run.W.items.T @ run.H.items.mean(axis=1)
    by_feature = mean**2 / (run.loss.variance(mean) + TINY)
    return float(target.weighted_sums(1, by_feature).max()) or 1.0


class Shares(Penalty):
    """The constraint that each sample's coefficients, but for fixed terms, sum to 1.

    It is given any penalty of a graph that it stands beside, since that adds to the curvature.
    """

    scaling = Scaling.CONSTRAINED

    def __init__(self, neighbours: Neighbours | None = None) -> None:
        self.neighbours = neighbours

    def value(self, X: Floats) -> float:
        return 0.0

    def prepare(self, run: Run, X: Factor) -> None:
        self.chosen, self.stiffness = X.free & run.start.free("H"), np.zeros(1)
        self.linear, self.quadratic = np.zeros(X.values.shape), np.zeros((X.rank, X.rank))
        X.empty = X.empty[:0]  # a sample of zeros has shares too
        # A projection calls neither this hook nor `review`, and its steps are exact.
        run.hooks.before_first = partial(self._begin_fit, run, run.hooks.before_first)
        self._stiffen(_curvature(run) * _STIFFNESS_IF_EXACT)

    def _begin_fit(self, run: Run, earlier: Callable[[], object] | None) -> None:
        """Move the scale of each component into W, so that the start's sums are nearest to 1."""
        if earlier:
            earlier()
        W, H, sizes = run.W, run.H.items[self.chosen], np.ones(self.chosen.sum())
        is_open = W.free[self.chosen] & H.any(axis=1)
        for _ in range(_ROUNDS_TO_RESCALE):  # multiplicative steps that fit a row of ones
            sizes[is_open] *= H[is_open] @ (1 / (sizes @ H + TINY)) / H[is_open].sum(axis=1)
        W.values[self.chosen] /= sizes[:, None]
        run.H.values[self.chosen] *= sizes[:, None]
        self.linear[:], self.stiffness[0] = 0, 0  # so the multipliers start from zero
        Program(self.after(run.H)).run()
        self.review(run)

    def review(self, run: Run) -> None:
        self._stiffen(_curvature(run) * (1 + self.neighbours.curvature if self.neighbours else 1))

    def _stiffen(self, stiffness: float) -> None:
        """The linear term is the multiplier less the stiffness, and the multiplier stays."""
        self.linear[self.chosen] += self.stiffness[0] - stiffness
        self.quadratic[np.ix_(self.chosen, self.chosen)] = self.stiffness[0] = stiffness

    def terms(self, X: Factor) -> tuple[Steps, Terms]:
        return None, Terms(self.linear, None, self.quadratic)

    def after(self, X: Factor) -> Steps:
        count = float(max(self.chosen.sum(), 1))
        dividing = _divide_by_sums(X.values, self.chosen, count, self.stiffness, self.linear)
        return X.each_block(dividing), clear_unused(X)

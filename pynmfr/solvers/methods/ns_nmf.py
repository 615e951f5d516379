"""Nonsmooth NMF: each factor is updated against a smoothed copy of the other.

Pascual-Montano, Carazo, Kochi, Lehmann and Pascual-Marqui (2006), IEEE Transactions on
Pattern Analysis and Machine Intelligence 28(3), 403-415.
"""

from typing import cast

from pynmfr.kernels.factor import STRIP, divide, rescale, strip, strip_of
from pynmfr.kernels.jit import Array, Block, Value, Variable, block_kernel, fma, loop
from pynmfr.kernels.program import Steps
from pynmfr.kernels.sums import totals
from pynmfr.models.variants import NMFns
from pynmfr.solvers.losses import KL
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import EVERYTHING, Solver


@block_kernel
def _smooth(block: Block, X: Array, theta: Value, out: Array) -> None:
    rank = X.shape[0]
    kept, shared = 1 - theta, theta / rank
    for i in loop(block.first, block.last, STRIP):
        total = Variable(strip_of(0))
        for k in loop(rank):
            total += strip(X, k, i)
        for k in loop(rank):
            out[k, i] = fma(strip(X, k, i), kept, total * shared)


def update(run: Run) -> Steps:
    """The model supplies `theta`. The columns of W are kept summing to 1."""
    W, H, theta = run.W, run.H, cast(NMFns, run.start).theta
    KL.lift_zeros(run)
    steps: list[Steps] = []
    for X, Y in (H, W), (W, H):
        smoothed = Y.stand_in("smoothed")
        steps.append(Y.each_block(_smooth(Y.values, theta, smoothed.values)))
        steps.append(KL.step(run, X, smoothed, ahead=False))  # the next needs a smoothed X
    sums = totals(W)
    return steps, sums, rescale(W, sums.out, W.free, divide, run.scale.column_sum)


NS_NMF = Solver(KL, update, supports=EVERYTHING)

"""Multiplicative updates for the Kullback-Leibler divergence, with a periodic floor.

Brunet, Tamayo, Golub and Mesirov (2004), PNAS 101(12), 4164-4169.
"""

import numpy as np

from pynmfr.common.arguments import number
from pynmfr.kernels.factor import raise_to
from pynmfr.kernels.jit import Array, Block, block_kernel
from pynmfr.kernels.program import Steps, unless
from pynmfr.solvers.losses import KL
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import EVERYTHING, Solver
from pynmfr.solvers.stopping import EPSILON
from pynmfr.solvers.units import measure_in

FLOOR_INTERVAL = 10  # iterations
# With a mean below this, the floor is more than a millionth of a typical coefficient.
_SWAMPED_BELOW = 1e6 * EPSILON


@block_kernel
def _mark_iteration(block: Block, floored: Array, ordinary: Array) -> None:
    floored[0] = block.iteration % FLOOR_INTERVAL == 0
    ordinary[0] = block.iteration % FLOOR_INTERVAL != 0


def update(run: Run, eps: float = EPSILON) -> Steps:
    """Every tenth iteration raises both factors to at least `eps`."""
    W, H, eps = run.W, run.H, number(eps, "eps")
    if eps == EPSILON and run.target.mean < _SWAMPED_BELOW:
        measure_in(run, run.target.mean, KL)
    if not run.literal:  # the floor must give no loadings to an item that has no data
        W.empty, H.empty = (np.flatnonzero(sums == 0) for sums in run.target.sums)
    KL.lift_zeros(run)
    floored, ordinary = np.zeros((2, 1), np.int64)
    floors = [raise_to(X, eps * X.unit) for X in (W, H)]
    return [
        _mark_iteration(floored, ordinary),
        KL.step(run, H, W, ahead=True),
        unless(floored, KL.step(run, W, H, ahead=True)),
        unless(ordinary, [KL.step(run, W, H, ahead=False), floors]),
    ]


BRUNET = Solver(KL, update, supports=EVERYTHING)

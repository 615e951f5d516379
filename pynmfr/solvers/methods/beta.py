"""The beta-divergence, by steps with momentum.

Févotte and Idier (2011), Neural Computation 23(9), 2421-2456.
"""

from pynmfr.kernels.program import Steps
from pynmfr.solvers.losses import BETA_DIVERGENCE
from pynmfr.solvers.momentum import with_momentum
from pynmfr.solvers.requested import requested_penalties
from pynmfr.solvers.robust import screen_for
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import EVERYTHING, SINGLE, WEIGHTS, Solver


def update(run: Run, beta: float, robust: bool = False) -> Steps:
    """`beta` lies from 0 to 2. With `robust`, outlying cells are set aside."""
    loss = BETA_DIVERGENCE.with_parameters({"beta": beta})
    return with_momentum(run, loss.screened(screen_for(run, robust)))


# A low beta makes the smallest cells count as much as any, beyond the range of single precision.
BETA = Solver(BETA_DIVERGENCE, update, requested_penalties, EVERYTHING - {SINGLE} | {WEIGHTS})

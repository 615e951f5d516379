"""The Kullback-Leibler objective, which suits Poisson counts, by steps with momentum.

Lee and Seung (2001), Advances in Neural Information Processing Systems 13, 556-562.
"""

from pynmfr.kernels.program import Steps
from pynmfr.solvers.losses import KL
from pynmfr.solvers.momentum import with_momentum
from pynmfr.solvers.requested import requested_penalties
from pynmfr.solvers.robust import screen_for
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import EVERYTHING, WEIGHTS, Solver


def update(run: Run, robust: bool = False) -> Steps:
    """With `robust`, outlying cells are set aside."""
    return with_momentum(run, KL.screened(screen_for(run, robust)))


POISSON = Solver(KL, update, requested_penalties, EVERYTHING | {WEIGHTS})

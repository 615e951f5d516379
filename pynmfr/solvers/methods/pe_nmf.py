"""Pattern-expression NMF: penalties for overlap between the columns of W, and for dense H.

Zhang, Wei, Feng, Ma and Wang (2008), Computational Intelligence and Neuroscience, 168769.
"""

from pynmfr.common.arguments import number
from pynmfr.kernels.program import Steps
from pynmfr.solvers.losses import EUCLIDEAN
from pynmfr.solvers.penalties import Penalty
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import EVERYTHING, SINGLE, Solver
from pynmfr.solvers.units import measure_in


def penalties(alpha: float, beta: float) -> tuple[Penalty, Penalty]:
    """``alpha / 2 * (off-diagonal sum of W'W) + beta * sum(H)``."""
    return Penalty(overlap=number(alpha, "alpha")), Penalty(l1=number(beta, "beta"))


def update(run: Run) -> Steps:
    # There is no floor, so the unit matters to the stopping rule alone.
    measure_in(run, min(run.target.mean, 1), EUCLIDEAN, move_start=False)
    return [EUCLIDEAN.step(run, X, Y, ahead=True) for X, Y in ((run.H, run.W), (run.W, run.H))]


# A penalty shrinks one factor while the other grows to make up for it, with no floor to stop
# them. They can leave the range of single precision, where a component is then lost for good.
PE_NMF = Solver(EUCLIDEAN, update, penalties, EVERYTHING - {SINGLE})

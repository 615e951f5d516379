"""What a loss must provide, and what follows from that."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pynmfr.common.types import Flags, Floats
from pynmfr.errors import warn
from pynmfr.kernels.factor import Factor
from pynmfr.kernels.jit import Call, Value, spread
from pynmfr.kernels.program import Program, Stage, Steps
from pynmfr.kernels.sparse import Rows
from pynmfr.kernels.sweep import CellLoss
from pynmfr.kernels.threads import MOST_BLOCKS, ONE_THREAD, Threads
from pynmfr.solvers.run import Run
from pynmfr.target.target import Target

_MOST_STEPS = 500  # for one sample of a projection
_BLOCK_WORK = 2**21  # multiply-adds, if each of a block's samples took one step


class _AsZeros(NamedTuple):
    """On a pattern of ones: what its cells would cost if they were zeros."""

    cell_loss: CellLoss

    def __call__(self, ones: Value, fitted: Value) -> Value:
        return ones * self.cell_loss(spread(0, ones.type.lanes), fitted)


class Loss(ABC):
    """A measure of the distance between V and its estimate, which is a sum over the cells."""

    name: ClassVar[str]
    metric: ClassVar[str]  # what cross-validation calls its mean `errors`
    degree: ClassVar[int]  # it grows with this power of the scale of V
    signed: ClassVar[bool]  # whether it is defined for negative cells

    @staticmethod
    @abstractmethod
    def of_cells(cells: Value, fitted: Value) -> Value:
        """In a kernel: return the loss of each cell in a vector, or NaN where it is infinite."""

    @abstractmethod
    def of_zeros(self, W: Factor, H: Factor) -> float:
        """Return the loss of a matrix of zeros, without visiting its cells."""

    @abstractmethod
    def step(self, run: Run, X: Factor, Y: Factor, ahead: bool) -> Steps:
        """Return the multiplicative step for X, given Y, with the run's penalty on X.

        `ahead` is a promise that the same step for Y comes next, with nothing in between.
        """

    @abstractmethod
    def project(self, run: Run) -> None:
        """Set the free components of H to the best for the run's W and its penalty on H."""

    @abstractmethod
    def errors(self, truth: Floats, estimate: Floats, mean: float) -> Floats:
        """Return the error of each held-out cell of a matrix with this `mean`."""

    def mean_error(self, target: Target, w: Floats, h: Floats) -> float:
        """Return the mean of `errors` over the cells that were fitted."""
        return self.total(target, w, h) / (target.shape[0] * target.shape[1] - target.missing)

    def total(self, target: Target, w: Floats, h: Floats, threads: Threads = ONE_THREAD) -> float:
        """Return the loss of ``w @ h`` over the cells that are not missing."""
        W, H = target.factors(w, h)
        A, B = (W, H) if W.long else (H, W)
        total: float = target.storage.loss(A, B, self.of_cells, threads)
        if target.sparse:
            total += self.of_zeros(W, H)
        if target.missing_storage is not None:
            as_zeros: Any = _AsZeros(self.of_cells)
            total -= target.missing_storage.loss(A, B, as_zeros, threads)
        if np.isnan(total) and np.isfinite(w).all() and np.isfinite(h).all():
            return np.inf
        return max(total, 0.0)  # cancellation can leave -1e-16

    def size(self, target: Target) -> float:
        """Return the size of the sums that make up the loss, leaving out any huge cells."""
        return target.typical_size(self.degree)


def solve_each_sample(run: Run, cells: Rows, solver: Callable[[int, Flags], Call]) -> None:
    """Run a block kernel on the samples, given the most steps and a flag for each that settles.

    For the sharing among threads, it is taken to form a Gram matrix over each sample's `cells`.
    """
    rank, length = run.H.items.shape
    call = solver(_MOST_STEPS, settled := np.zeros(length, bool))
    work = (len(cells.values) + length * rank) * (rank + 4) ** 2
    starts = np.append(np.arange(0, length, _BLOCK_WORK * length // work + 1), length)
    for first in range(0, len(starts) - 1, MOST_BLOCKS):  # Ctrl-C is heard between these
        Program(Stage([call], starts[first : first + MOST_BLOCKS + 1]), run.threads).run()
    if not settled.all():
        warn(
            f"The coefficients of {(~settled).sum()} of {length} samples had not settled after "
            f"{_MOST_STEPS} steps, so they may not be the best."
        )

"""Multiplicative updates for the Kullback-Leibler divergence, with a periodic floor.

Brunet, Tamayo, Golub and Mesirov (2004), PNAS 101(12), 4164-4169.
"""

import sys
from typing import Any

import numpy as np

from pynmfr.algorithms.solver import Run, Solver
from pynmfr.arguments import number
from pynmfr.kernels.compile import kernel
from pynmfr.kernels.factor import Factor, raise_to
from pynmfr.kernels.multiplicative import divergence_step

EPSILON = sys.float_info.epsilon
FLOOR_INTERVAL = 10
# With a mean below this, the floor is more than a millionth of a typical coefficient.
_SWAMPED_BELOW = 1e6 * EPSILON


@kernel
def _iterations(V: Any, W: Factor, H: Factor, done: int, upto: int, eps: float) -> None:
    for i in range(done + 1, upto + 1):
        floored = i % FLOOR_INTERVAL == 0
        divergence_step(V, H, W, True)
        divergence_step(V, W, H, not floored)
        if floored:
            raise_to(W, eps)
            raise_to(H, eps)


class Brunet(Solver):
    """Every tenth iteration raises both factors to at least `eps`."""

    distance = "KL"

    def __init__(self, run: Run, eps: float = EPSILON) -> None:
        super().__init__(run)
        self.eps = number(eps, "eps")
        if eps == EPSILON and self.target.mean < _SWAMPED_BELOW:
            self.measure_in(self.target.mean)
        if not run.literal:  # the floor must give no loadings to an item that has no data
            self.W, self.H = (
                X._replace(empty=np.flatnonzero(sums == 0))
                for X, sums in zip((self.W, self.H), self.target.sums, strict=True)
            )
        self.lift_zeros()

    def advance(self, done: int, upto: int) -> None:
        self.call(_iterations, done, upto, self.eps)

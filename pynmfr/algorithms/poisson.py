"""The Kullback-Leibler objective, by whichever method is faster on the data.

On sparse counts, coordinate descent reaches a given loss several times sooner than
extrapolated multiplicative updates. On dense ones, its division for every cell and
component makes it the slower. The choice follows the share of zeros and not the storage,
so that a sparse and a dense copy of a matrix give the same fit.
"""

from typing import Any

import numpy as np

from pynmfr.algorithms.solver import FIXED, MISSING, SPARSE, Run, Solver
from pynmfr.algorithms.stopping import Relative
from pynmfr.kernels.compile import kernel, spliced
from pynmfr.kernels.factor import Factor, Floats, totals
from pynmfr.kernels.multiplicative import Extrapolated, divergence_rule
from pynmfr.kernels.newton import descend
from pynmfr.kernels.sweep import RATIO, step
from pynmfr.models.target import Target

_DENSEST_FOR_DESCENT = 0.25
# Coordinate descent makes good use of a start only once its scale is right.
_WARM_UP = 10
_SWEEPS = 2


@spliced
def _extrapolated_step(V: Any, X: Factor, Y: Factor, previous: Floats, i: int) -> None:
    # The floor, which sinks as the fit settles, lets an entry come back from near zero. It waits
    # an iteration, because the start may be on quite another scale than the result.
    floor = totals(X) * (0.01 * (i > 1) / (i * i * X.length))
    rule = Extrapolated(RATIO, divergence_rule(V, X, Y), previous, (i - 1) / (i + 2), floor)
    step(V, X, Y, rule, True)


@kernel
def _iterations(
    V: Any, W: Factor, H: Factor, previous_w: Floats, previous_h: Floats, done: int, upto: int
) -> None:
    for i in range(done + 1, upto + 1):
        _extrapolated_step(V, H, W, previous_h, i)
        _extrapolated_step(V, W, H, previous_w, i)


def descent_step(target: Target, X: Factor, Y: Factor) -> None:
    """Update X by coordinate descent."""
    rule = divergence_rule(target.storage(), X, Y)
    descend(target.cells_by_item(X.long), X, Y, rule, _SWEEPS)


class Poisson(Solver):
    distance = "KL"
    stop = Relative(tol=1e-6, check_interval=5)
    supports = frozenset({FIXED, SPARSE, MISSING})

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.lift_zeros()
        n, p = self.target.shape
        self.descends = self.target.nonzeros <= _DENSEST_FOR_DESCENT * n * p
        self.previous = [X.values.copy() for X in (self.W, self.H)]
        self.W, self.H = (
            X._replace(empty=np.flatnonzero(sums == 0))
            for X, sums in zip((self.W, self.H), self.target.sums, strict=True)
        )

    def advance(self, done: int, upto: int) -> None:
        switch = min(max(done, _WARM_UP), upto) if self.descends else upto
        self.call(_iterations, *self.previous, done, switch)
        for _ in range(switch, upto):
            descent_step(self.target, self.H, self.W)
            descent_step(self.target, self.W, self.H)

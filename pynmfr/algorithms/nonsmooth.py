"""Nonsmooth NMF: each factor is updated against a smoothed copy of the other.

Pascual-Montano, Carazo, Kochi, Lehmann and Pascual-Marqui (2006), IEEE Transactions on
Pattern Analysis and Machine Intelligence 28(3), 403-415.
"""

from typing import Any, cast

from pynmfr.algorithms.solver import Run, Solver, distance
from pynmfr.kernels.compile import kernel
from pynmfr.kernels.factor import Factor, Floats, divide_components, scratch, totals
from pynmfr.kernels.multiplicative import divergence_step
from pynmfr.kernels.simd import STRIP, fma, store, strip, strip_of
from pynmfr.models.variants import NMFns


@kernel
def _smooth(values: Floats, theta: float, out: Floats) -> None:
    rank = len(values)
    for i in range(0, values.shape[1], STRIP):
        total = strip_of(0.0)
        for k in range(rank):
            total += strip(values, (k, i))
        for k in range(rank):
            store(out, (k, i), fma(strip(values, (k, i)), 1 - theta, total * (theta / rank)))


@kernel
def _iterations(
    V: Any,
    W: Factor,
    H: Factor,
    WS: Factor,
    SH: Factor,
    count: int,
    theta: float,
    column_sum: float,
) -> None:
    # Each step needs the whole of the factor just updated, so none can look ahead.
    for _ in range(count):
        _smooth(W.values, theta, WS.values)
        divergence_step(V, H, WS, False)
        _smooth(H.values, theta, SH.values)
        divergence_step(V, W, SH, False)
        divide_components(W, totals(W) / column_sum, W.free)


class Nonsmooth(Solver):
    """The model supplies `theta`. The columns of W are kept summing to 1."""

    distance = "KL"
    model_class = NMFns

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.theta = cast(NMFns, run.start).theta
        self.WS, self.SH = scratch(self.W), scratch(self.H)
        self.lift_zeros()

    def advance(self, done: int, upto: int) -> None:
        self.call(_iterations, self.WS, self.SH, upto - done, self.theta, self.column_sum)

    def objective(self) -> float:
        _smooth(self.H.values, self.theta, self.SH.values)
        return distance(self.target, self.W, self.SH, self.distance, self.run.mapper)

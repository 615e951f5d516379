"""The Kullback-Leibler objective, by multiplicative updates with Nesterov's momentum.

Each iteration starts from beyond the last one's result. Both factors move together: momentum on
each in turn feeds the drift of scale between them, and diverges. A falling entry is carried on by
its reciprocal, so that it stays positive.
"""

from typing import Any

from pynmfr.algorithms.solver import MAX_ITER_TO_SETTLE, Run, Solver
from pynmfr.algorithms.stopping import Settled
from pynmfr.kernels.compile import inner, kernel
from pynmfr.kernels.crew import each_block
from pynmfr.kernels.factor import TINY, Factor, Floats, scratch, totals
from pynmfr.kernels.multiplicative import divergence_step
from pynmfr.kernels.simd import STRIP, fma, if_less, maximum, store, strip, strip_of

_MOST_MOMENTUM = 0.96  # with more, the loss swings
# A floor lets an entry come back from near zero: a component keeps this much of an even share of
# each item's counts, over the square of the iteration.
_FLOOR = 0.1


@inner
def _carry(
    X: Factor, previous: Floats, sums: Floats, i: int, block: int, first: int, last: int
) -> None:
    # The start may be on quite another scale than the result, so the first steps set no pace.
    momentum = min((i - 2) / (i + 1), _MOST_MOMENTUM) if i > 3 else 0.0
    for at in range(first, last, STRIP):
        counts = strip_of(0.0)
        for k in range(len(sums)):
            counts = fma(strip(X.values, (k, at)), sums[k], counts)
        for k in range(len(sums)):
            if X.free[k] and sums[k] > 0:
                floor = counts * (_FLOOR / (len(sums) * i * i * sums[k]))
                now = maximum(strip(X.values, (k, at)), floor)
                change = (now - strip(previous, (k, at))) * momentum
                falling = now * (now / (now - change + TINY))
                store(X.values, (k, at), if_less(change, 0.0, falling, now + change))
                store(previous, (k, at), now)


@kernel
def _extrapolate(X: Factor, Y: Factor, previous: Floats, i: int) -> None:
    each_block(X.board, X.cuts, _carry, (X, previous, totals(Y), i))


@kernel
def _iterations(
    V: Any, W: Factor, H: Factor, previous_w: Floats, previous_h: Floats, done: int, upto: int
) -> None:
    # With the longer factor first, both steps share one pass over V.
    X, Y = (W, H) if W.length >= H.length else (H, W)
    for i in range(done + 1, upto + 1):
        if i > 1:
            _extrapolate(W, H, previous_w, i)
            _extrapolate(H, W, previous_h, i)
        divergence_step(V, X, Y, True)
        divergence_step(V, Y, X, False)


class Poisson(Solver):
    distance = "KL"
    stop, max_iter = Settled(), MAX_ITER_TO_SETTLE

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.normalises = True
        self.lift_zeros()
        self.previous = [scratch(X).values for X in (self.W, self.H)]

    def advance(self, done: int, upto: int) -> None:
        self.call(_iterations, *self.previous, done, upto)

"""The Kullback-Leibler objective, by multiplicative updates with momentum.

Lee and Seung (2001), Advances in Neural Information Processing Systems 13, 556-562, with the
momentum of Nesterov (1983), Soviet Mathematics Doklady 27(2), 372-376.

Each iteration starts from beyond the last one's result. Both factors move together: momentum on
each in turn feeds the drift of scale between them, and diverges. A falling entry is carried on by
its reciprocal, so that it stays positive.
"""

from pynmfr.kernels.factor import STRIP, TINY, combinations, strip
from pynmfr.kernels.jit import (
    Array,
    Block,
    block_kernel,
    finish,
    loop,
    maximum,
    minimum,
    scratch,
    when,
    where,
)
from pynmfr.kernels.program import Steps
from pynmfr.kernels.sums import totals
from pynmfr.solvers.losses import KL
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import EVERYTHING, Solver

_MOST_MOMENTUM = 0.96  # with more, the loss swings
# A floor lets an entry come back from near zero: a component keeps this much of an even share of
# each item's counts, over the square of the iteration.
_FLOOR = 0.1


@block_kernel
def _extrapolate(block: Block, X: Array, free: Array, previous: Array, other_sums: Array) -> None:
    i, rank = block.iteration.as_double(), X.shape[0]
    with when(i == 1):
        finish(0)
    # The start may be on quite another scale than the result, so the first steps set no pace.
    momentum = where(i > 3, minimum((i - 2) / (i + 1), _MOST_MOMENTUM), 0.0)
    floors = scratch(rank)
    for k in loop(rank):
        floors[k] = _FLOOR / (rank * i * i * other_sums[0, k])
    for at in loop(block.first, block.last, STRIP):
        (counts,) = combinations(X, at, other_sums, [0])
        for k in loop(rank):
            with when(free[k] & (other_sums[0, k] > 0)):
                now = maximum(strip(X, k, at), counts * floors[k])
                change = (now - strip(previous, k, at)) * momentum
                falling = now * (now / (now - change + TINY))
                X[k, at], previous[k, at] = where(change < 0, falling, now + change), now


def update(run: Run) -> Steps:
    KL.lift_zeros(run)
    run.hooks.normalise = True
    steps: list[Steps] = []
    for X, Y in (run.W, run.H), (run.H, run.W):
        sums = totals(Y)
        carry_on = _extrapolate(X.values, X.free, X.buffer("previous"), sums.out[None])
        steps += [sums, X.each_block(carry_on)]
    X, Y = run.longer_first()
    return steps, KL.step(run, X, Y, ahead=True), KL.step(run, Y, X, ahead=False)


POISSON = Solver(KL, update, supports=EVERYTHING)

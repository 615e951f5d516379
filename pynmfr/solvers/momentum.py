"""Multiplicative steps with momentum, for any loss.

Lee and Seung (2001), Advances in Neural Information Processing Systems 13, 556-562, with the
momentum of Nesterov (1983), Soviet Mathematics Doklady 27(2), 372-376, restarted as by O'Donoghue
and Candès (2015), Foundations of Computational Mathematics 15(3), 715-732.

Each iteration starts from beyond the last one's result. Both factors move together: momentum on
each in turn feeds the drift of scale between them, and diverges. A falling loading is carried on by
its reciprocal, so that it stays positive.

A multiplicative step is in proportion to the loading, so one near zero would take very long to come
back. A loading that rose by the share r, taken as at most 1, is therefore lifted to at least

    r * momentum * limit / rank / (iteration + _LIFT_HALVED),

where `limit` is the value at which it alone would make up its item's total. Lin (2007), IEEE
Transactions on Neural Networks 18(6), 1589-1596, likewise lengthens the steps of small loadings
whose gradient is negative. At a minimum nothing rises, so nothing is lifted; and the lift shrinks
with the iterations, so that it cannot overshoot for ever.
"""

from functools import partial
from typing import Any

import numpy as np

from pynmfr.kernels.factor import NEGLIGIBLE, STRIP, TINY, combinations, strip, strip_of
from pynmfr.kernels.jit import (
    Array,
    Block,
    Value,
    Variable,
    block_kernel,
    exp,
    loop,
    maximum,
    minimum,
    when,
    where,
)
from pynmfr.kernels.program import Steps
from pynmfr.kernels.sums import sums_of, totals
from pynmfr.solvers.losses import Loss
from pynmfr.solvers.penalties import Scaling
from pynmfr.solvers.run import Run
from pynmfr.solvers.units import match_start

# The lift has halved by this iteration. Of 240 simulated spectrograms, all settled with 30, one did
# not with 50, and two did not with 100. Counts took as long with each.
_LIFT_HALVED = 30
# The start may be on quite another scale than the result, so these first iterations have no
# momentum. Measured with a beta of 0.2 on sparse, mostly missing cells: one is too few to keep the
# estimates under twice the largest cell, and three leave one to spare.
_PLAIN_ITERATIONS = 3
# Under a beta near 0, zeros drive estimates below 1e-155 in six iterations, before the prior holds
# those of missing cells, and its slope overflows. So the limit by cost is at least
# ``exp(-iteration * _FADING)`` of that by the total. On 40 x 30 cells, 95% of them zero and a tenth
# missing, every fit overflowed without that, and none with any rate from 1 to 10.
_FADING = 5


@block_kernel
def _extrapolate(
    block: Block, X: Array, free: Array, buffers: Any, sums: Array, costs: Any, age: Array
) -> None:
    """Lift the loadings of X, and carry them on. `sums` are those of the other factor.

    `age` counts the iterations since the momentum was dropped. A loading's cost is the divisor of
    its last step, ``sum(other * fitted**(beta - 1))``. Below a beta of 1 the smallest estimates
    dominate that, and a trace of the item's total could be many times one of them. So with `costs`,
    the limit is also at most the value at which the loading would make up the item's total cost.
    """
    (previous, start), i, rank = buffers, block.iteration.as_double(), X.shape[0]
    momentum = age[0] / (age[0] + 3)  # Nesterov's (k - 1) / (k + 2), for k = age + 1
    lift, least_share = momentum / rank / (i + _LIFT_HALVED), exp(strip_of(-i * _FADING))
    for at in loop(block.first, block.last, STRIP):
        (total,) = combinations(X, at, sums, [0])
        total_cost = Variable(strip_of(0))
        if costs:
            for k in loop(rank):
                total_cost += strip(X, k, at) * strip(costs, k, at)
        for k in loop(rank):
            now, before = Variable(strip(X, k, at)), strip(previous, k, at)
            with when(free[k] & (sums[0, k] > 0)):
                limit = total * (1 / sums[0, k])
                if costs:
                    by_cost = total_cost / (strip(costs, k, at) + TINY)
                    limit = minimum(limit, maximum(by_cost, limit * least_share))
                # To come back from where the momentum overshot is no rise.
                rise = minimum(now / (maximum(before, strip(start, k, at)) + TINY) - 1, 1.0)
                # A loading that is zero could never rise, so each keeps a negligible share.
                now.set(maximum(now, limit * maximum(rise * lift, NEGLIGIBLE)))
                change = (now - before) * momentum
                X[k, at] = where(change < 0, now * (now / (now - change + TINY)), now + change)
            previous[k, at], start[k, at] = now, strip(X, k, at)


def _times_momentum(now: Value, previous: Value, start: Value) -> Value:
    """The iteration's move times the momentum, over the value, by which steps are scaled."""
    return (start - previous) / (start + now + TINY) * (now - previous)


def _times_itself(now: Value, previous: Value, start: Value) -> Value:
    return (now - previous) / (start + now + TINY) * (now - previous)


@block_kernel
def _restart_if_overshot(block: Block, products: Any, other_sums: Any, age: Array) -> None:
    """Drop the momentum if it was longer than the whole move, or pointed the other way.

    In the first case it went uphill. In the second the steps swing to and fro, as they can under a
    loss that is more curved than they assume.
    """
    along, whole = Variable(0.0), Variable(0.0)
    for (by_momentum, by_itself), weights in zip(products, other_sums, strict=True):
        for k in loop(weights.shape[0]):
            along += by_momentum[k] * weights[k]
            whole += by_itself[k] * weights[k]
    overshot = (along > whole) | (along < 0)
    age[0] = where(overshot | (block.iteration <= _PLAIN_ITERATIONS), 0.0, age[0] + 1)


def with_momentum(run: Run, loss: Loss) -> Steps:
    """Return the steps of one iteration."""
    loss.check(run.target)
    loss.lift_zeros(run)
    run.loss, run.scale.of_method = loss, Scaling.FREE
    is_free = all(penalty.scaling == Scaling.FREE for penalty in run.penalties())
    if loss.degree < 1 and run.target.nonzeros < run.target.known and is_free:
        # Zeros shrink one factor as the other grows, which the momentum carries on to overflow.
        run.scale.of_method = Scaling.HELD
    if any(run.penalties()) and not loss.screen:  # a robust start has its scale already
        run.hooks.before_first = partial(match_start, run, 0.5, 2, run.H.free)
    age, steps, products, weights = np.zeros(1), [], [], []
    for X, Y in (run.W, run.H), (run.H, run.W):
        sums, buffers = totals(Y), (X.buffer("previous"), X.buffer("start"))
        costs = X.product(1) if loss.degree < 1 else None  # where `Loss.step` leaves them
        carry_on = _extrapolate(X.values, X.free, buffers, sums.out[None], costs, age)
        steps.append((sums, X.each_block(carry_on)))
        products.append([sums_of(term, X, *buffers) for term in (_times_momentum, _times_itself)])
        weights.append(sums.out)
    X, Y = run.longer_first()
    outs = tuple((along.out, whole.out) for along, whole in products)
    restart = _restart_if_overshot(outs, tuple(weights), age)
    return steps, loss.step(run, X, Y, True), loss.step(run, Y, X, False), products, restart

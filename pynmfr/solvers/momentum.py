"""Multiplicative steps with momentum, for any loss.

Lee and Seung (2001), Advances in Neural Information Processing Systems 13, 556-562, with the
momentum of Nesterov (1983), Soviet Mathematics Doklady 27(2), 372-376, restarted as by O'Donoghue
and Candès (2015), Foundations of Computational Mathematics 15(3), 715-732.

Each iteration starts from beyond the last one's result. Both factors move together: momentum on
each in turn feeds the drift of scale between them, and diverges. A falling entry is carried on by
its reciprocal, so that it stays positive.
"""

from functools import partial
from typing import Any

import numpy as np

from pynmfr.kernels.factor import STRIP, TINY, combinations, strip, strip_of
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
    scratch,
    when,
    where,
)
from pynmfr.kernels.program import Steps
from pynmfr.kernels.sums import sums_of, totals
from pynmfr.solvers.losses import Loss
from pynmfr.solvers.penalties import Scaling
from pynmfr.solvers.run import Run
from pynmfr.solvers.units import match_start

# A floor lets an entry come back from near zero: a component keeps this much of an even share of
# each item's total, over the square of the iteration. It keeps no more than that share of the
# item's cost either, for a trace of a loud frame would swamp its quiet cells under a low beta.
_FLOOR = 0.1
# Zeros are the quietest cells of all, and would lock in an early fit. So the second limit spares a
# floor that swamps only them, for about so many iterations.
_FADING = 30
# A floor that the cost has cut to this share of itself is dropped. Zeros hold that entry down for
# good, and so near underflow its cost is computed too low, so the floor would raise the loss.
_LOCKED = 1e-60
# The state: the iterations since the momentum was dropped, and the most that the floor may be.
# That follows from the first move, so that the floor does not shake a start that is a fit already.
# Last, the share of the floor that swamps no positive cell.
_STREAK, _MOST_FLOOR, _HARMLESS = 0, 1, 2


def _cost(costs: Any, k: Value, at: Value) -> Value:
    whole, missing = costs
    return maximum(strip(whole, k, at) - (strip(missing, k, at) if missing else 0.0), 0.0)


@block_kernel
def _extrapolate(
    block: Block,
    X: Array,
    free: Array,
    buffers: Any,
    other_sums: Array,
    costs: Any,
    state: Array,
) -> None:
    (previous, start), i, rank = buffers, block.iteration.as_double(), X.shape[0]
    # The start may be on quite another scale than the result, so the first steps set no pace.
    momentum, floors = where(i > 3, state[_STREAK] / (state[_STREAK] + 3), 0.0), scratch(rank)
    share = minimum(_FLOOR / (i * i), state[_MOST_FLOOR]) / rank
    for k in loop(rank):
        floors[k] = share / other_sums[0, k]
    kept = state[_HARMLESS] * exp(strip_of(maximum(-i * i / _FADING**2, -700.0)))
    for at in loop(block.first, block.last, STRIP):
        (total,) = combinations(X, at, other_sums, [0])
        total_cost = Variable(strip_of(0))
        if costs:
            for k in loop(rank):
                total_cost += strip(X, k, at) * _cost(costs, k, at)
        for k in loop(rank):
            now = Variable(strip(X, k, at))
            with when(free[k] & (other_sums[0, k] > 0)):
                floor = total * floors[k]
                if costs:
                    by_cost = total_cost * share / (_cost(costs, k, at) + TINY)
                    most = maximum(by_cost, floor * kept)
                    floor = where(most > floor * _LOCKED, minimum(floor, most), 0.0)
                now.set(maximum(now, floor))
                change = (now - strip(previous, k, at)) * momentum
                X[k, at] = where(change < 0, now * (now / (now - change + TINY)), now + change)
            previous[k, at], start[k, at] = now, strip(X, k, at)


def _times_momentum(now: Value, previous: Value, start: Value) -> Value:
    """The iteration's move times the momentum, over the value, by which steps are scaled."""
    return (start - previous) / (start + now + TINY) * (now - previous)


def _times_itself(now: Value, previous: Value, start: Value) -> Value:
    return (now - previous) / (start + now + TINY) * (now - previous)


@block_kernel
def _restart_if_overshot(block: Block, products: Any, other_sums: Any, state: Array) -> None:
    """Drop the momentum if it was longer than the whole move, or pointed the other way.

    In the first case it went uphill. In the second the steps swing to and fro, as they can under a
    loss that is more curved than they assume.
    """
    along, whole = Variable(0.0), Variable(0.0)
    for (by_momentum, by_itself), weights in zip(products, other_sums, strict=True):
        for k in loop(weights.shape[0]):
            along += by_momentum[k] * weights[k]
            whole += by_itself[k] * weights[k]
    state[_STREAK] = where((along > whole) | (along < 0), 0.0, state[_STREAK] + 1)
    with when(block.iteration == 1):
        total = Variable(TINY)
        for k in loop(other_sums[0].shape[0]):
            total += other_sums[0][k] * other_sums[1][k]
        state[_MOST_FLOOR] = whole / total * 100


def with_momentum(run: Run, loss: Loss) -> Steps:
    """Return the steps of one iteration."""
    loss.check(run.target)
    loss.lift_zeros(run)
    run.loss, run.scale.of_method = loss, Scaling.FREE
    if loss.degree < 1 and run.target.nonzeros < run.target.known and not any(run.penalties()):
        # Zeros shrink one factor as the other grows, which the momentum carries on to overflow.
        run.scale.of_method = Scaling.HELD
    if any(run.penalties()) and not loss.screen:  # a robust start has its scale already
        run.hooks.before_first = partial(match_start, run, 0.5, 2, run.H.free)
    state, steps, products, weights = np.zeros(3), [], [], []
    if loss.costs(run, run.W) and run.target.nonzeros:
        state[_HARMLESS] = min(run.target.smallest / run.target.mean, 1)
    for X, Y in (run.W, run.H), (run.H, run.W):
        sums, buffers = totals(Y), (X.buffer("previous"), X.buffer("start"))
        costs = loss.costs(run, X)
        carry_on = _extrapolate(X.values, X.free, buffers, sums.out[None], costs, state)
        steps.append((sums, X.each_block(carry_on)))
        products.append([sums_of(term, X, *buffers) for term in (_times_momentum, _times_itself)])
        weights.append(sums.out)
    X, Y = run.longer_first()
    outs = tuple((along.out, whole.out) for along, whole in products)
    restart = _restart_if_overshot(outs, tuple(weights), state)
    return steps, loss.step(run, X, Y, True), loss.step(run, Y, X, False), products, restart

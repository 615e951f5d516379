"""Least squares by accelerated fast HALS, with momentum, and with L1 and L2 penalties.

Cichocki and Phan (2009), IEICE Transactions on Fundamentals E92-A(3), 708-721; Gillis and
Glineur (2012), Neural Computation 24(4), 1085-1105. The momentum is restarted as by O'Donoghue
and Candès (2015), Foundations of Computational Mathematics 15(3), 715-732.
"""

from functools import partial
from typing import Any

import numpy as np

from pynmfr.kernels.coordinate import MOST_ROUNDS, Problem, coordinate_descent, rounds_worth_making
from pynmfr.kernels.factor import STRIP, Factor, strip
from pynmfr.kernels.jit import (
    Array,
    Block,
    Value,
    Variable,
    block_kernel,
    finish,
    fma,
    kernel,
    loop,
    maximum,
    when,
    where,
)
from pynmfr.kernels.program import Steps, unless
from pynmfr.kernels.sums import Sums, gram, inner_products, plus, sums_of, totals
from pynmfr.kernels.sweep import product_for
from pynmfr.rbase.random import runif
from pynmfr.solvers.losses import EUCLIDEAN, Loss
from pynmfr.solvers.losses.squares import descent_by_item
from pynmfr.solvers.penalties import Scaling, matrix_of, spread_out
from pynmfr.solvers.requested import requested_penalties
from pynmfr.solvers.robust import screen_for
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import EVERYTHING, WEIGHTS, Solver
from pynmfr.solvers.units import match_start

# A penalty can kill a component for good, so each is drawn anew only so many times.
_LIVES = 3
# The state of the momentum: its age, in iterations since it was last dropped, and the objective.
_AGE, _OBJECTIVE = 0, 1


@kernel
def _interrupt_if_dead(of_w: Array, of_h: Array, lives: Array) -> None:
    for k in loop(lives.shape[0]):
        with when(((of_w[k] == 0) | (of_h[k] == 0)) & (lives[k] > 0)):
            finish()


@block_kernel
def _extrapolate(block: Block, X: Array, previous: Array, start: Array, state: Array) -> None:
    momentum = state[_AGE] / (state[_AGE] + 3)
    for k in loop(X.shape[0]):
        for i in loop(block.first, block.last, STRIP):
            now = strip(X, k, i)
            X[k, i] = start[k, i] = maximum(fma(now - strip(previous, k, i), momentum, now), 0.0)
            previous[k, i] = now


@block_kernel
def _go_back(block: Block, X: Array, previous: Array) -> None:
    for k in loop(X.shape[0]):
        for i in loop(block.first, block.last, STRIP):
            X[k, i] = strip(previous, k, i)


def _against_momentum(now: Value, start: Value, previous: Value) -> Value:
    return (start - now) * (now - previous)


def _add_up(terms: Any) -> Value:
    total = Variable(0.0)
    for weight, a, b in terms:
        for i in loop(a.shape[0]):
            total += weight * a[i] * b[i]
    return total


@kernel
def _judge(
    objective: Any, uphill: Any, rounding: Value, changed: Array, state: Array, accepted: Array
) -> None:
    """Undo an iteration that overshot, and drop the momentum.

    Either the steps then went against the momentum, which shows in single precision too, or the
    objective rose, which says nothing if a review has `changed` it.
    """
    value = _add_up(objective)
    overshot = (_add_up(uphill) > 0) | ((value > state[_OBJECTIVE] + rounding) & (changed[0] == 0))
    undone = overshot & (state[_AGE] > 0)
    accepted[0], state[_OBJECTIVE] = ~undone, where(undone, state[_OBJECTIVE], value)
    changed[0] = (changed[0] != 0) & undone
    state[_AGE] = where(undone, 0.0, state[_AGE] + 1)


def _step(run: Run, loss: Loss, X: Factor, Y: Factor, gram_of_y: Sums, ahead: bool) -> Steps:
    bounding, terms = run.terms(X)
    rounds = min(
        rounds_worth_making(1 + (run.target.nonzeros + Y.items.size) / (X.items.size + X.length)),
        MOST_ROUNDS,
    )
    if run.target.is_uniform:
        sums: Steps = (system := plus(gram_of_y.out, terms.quadratic))
        problem = Problem(system.out, X.product(), *terms[:2])
        rule = coordinate_descent(X.values, X.free, problem, rounds)
    else:  # each item has a Gram matrix of its own, which costs more than many rounds
        sums, rule = descent_by_item(run, X, Y, gram_of_y.out, terms)
    return gram_of_y, bounding, sums, run.step(X, Y, rule, loss.operand(None), ahead)


def _revive(run: Run, lives: Any, state: Any, iteration: int) -> int:
    """Draw each dead component anew in one factor. The other is zero, so the fit is unchanged."""
    X, Y = run.longer_first()
    sizes = Y.values.sum(axis=1)
    for k in np.flatnonzero(((sizes == 0) | ~X.values.any(axis=1)) & (lives > 0)):
        typical = sizes.max() / Y.length or np.sqrt(run.target.mean)
        X.values[k], Y.items[k] = 0, typical * runif(Y.length) ** 4
        lives[k] -= 1
    state[_AGE] = 0
    return iteration - 1


def _objective(
    run: Run, loss: Loss, grams: list[Sums], sums: list[Sums]
) -> tuple[Steps, list[Any]]:
    """Return the steps to the objective, less a constant, and its terms ``c * vdot(a, b)``.

    It follows from the last step's product, with no pass over V. There are no terms if a penalty
    has only a bound.
    """
    factors = X, Y = run.longer_first()
    last = Sums(None, Y.product())
    if loss.screen:  # but that product has the outliers at their fitted values
        last = product_for(run.V, Y, X, loss.screen.overlap())
    overlap = inner_products(Y, last.out)
    objective = [(-1.0, np.ones(Y.rank), overlap.out)]
    scoring: list[Steps] = [last, overlap]
    if not run.target.is_uniform:
        squares = inner_products(Y, Y.buffer("known"))
        objective.append((1.0, np.ones(Y.rank), squares.out))
        scoring.append(squares)
    else:
        objective.append((0.5, grams[0].out, grams[1].out))
    for Z, products, total in zip(factors, grams, sums, strict=True):
        if not (penalty := run.penalty_on(Z)).is_constant:
            return None, []
        if penalty:
            terms = penalty.terms(Z)[1]
            objective.append((1.0, spread_out(terms.linear, Z), total.out))
            objective.append((0.5, matrix_of(terms, Z), products.out))
            scoring.append(total)
    return scoring, [(weight, a.ravel(), b.ravel()) for weight, a, b in objective]


def update(run: Run, robust: bool = False) -> Steps:
    """With `robust`, outlying cells are set aside."""
    factors = X, Y = run.longer_first()
    loss = EUCLIDEAN.screened(screen_for(run, robust))
    if run.target.missing:
        run.W.empty, run.H.empty = (np.flatnonzero(sums == 0) for sums in run.target.sums)
    state, accepted = np.array([0, np.inf]), np.zeros(1, np.int64)
    lives, sums, grams = _LIVES * (X.free & Y.free), [totals(X), totals(Y)], [gram(X), gram(Y)]
    if not robust:  # its start has the right scale, which the outliers would spoil
        run.hooks.before_first = partial(match_start, run, 0.5, 2, run.H.free)
    run.hooks.on_interruption = partial(_revive, run, lives, state)
    run.loss, run.scale.of_method = loss, Scaling.FREE
    buffers = [(Z, Z.buffer("previous"), Z.buffer("start")) for Z in factors]
    turns = [sums_of(_against_momentum, Z, start, previous) for Z, previous, start in buffers]
    scoring, objective = _objective(run, loss, grams, sums)
    uphill = [
        (1.0, turn.out, other.out.diagonal())
        for turn, other in zip(turns, grams[::-1], strict=True)
    ]
    rounding = 10 * float(np.finfo(run.target.dtype).eps) * run.target.sum_of_squares
    judge = _judge(
        tuple(objective),
        tuple(uphill),
        rounding,
        run.changed,
        state,
        accepted,
    )
    return [
        sums,
        _interrupt_if_dead(sums[0].out, sums[1].out, lives),
        [Z.each_block(_extrapolate(Z.values, *own, state)) for Z, *own in buffers],
        _step(run, loss, X, Y, grams[1], ahead=True),
        _step(run, loss, Y, X, grams[0], ahead=False),
        [grams[1], scoring, turns, judge],
        unless(
            accepted, [Z.each_block(_go_back(Z.values, previous)) for Z, previous, _ in buffers]
        ),
    ]


HALS = Solver(EUCLIDEAN, update, requested_penalties, EVERYTHING | {WEIGHTS})

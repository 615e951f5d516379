"""Sparse NMF by alternating non-negative least squares.

Kim and Park (2007), Bioinformatics 23(12), 1495-1502.

One factor is *sparse*: `beta` penalises the squared sum of each of its items. The other is
kept *small* by a ridge, `eta`. snmf/r makes H sparse, and snmf/l makes W sparse.
"""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pynmfr.common.arguments import number
from pynmfr.errors import NMFValueError, warn
from pynmfr.kernels.clusters import strongest
from pynmfr.kernels.factor import Factor, divide_by_root, rescale
from pynmfr.kernels.jit import Array, finish, kernel, loop, when
from pynmfr.kernels.nnls import exact
from pynmfr.kernels.program import Program, Steps
from pynmfr.kernels.sums import gram, inner_products, plus, totals
from pynmfr.kernels.sweep import product_for, step
from pynmfr.kernels.threads import Threads
from pynmfr.models.standard import NMFstd
from pynmfr.rbase.random import runif
from pynmfr.solvers.losses import EUCLIDEAN
from pynmfr.solvers.penalties import Penalty
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import SINGLE, SPARSE, STREAMED, Solver
from pynmfr.target.target import Target

_BETA = 0.01
_CHECK_INTERVAL = 5
_MOST_RESTARTS = 10


def _resolved(eta: float, target: Target) -> float:
    """A negative `eta` stands for max(V)."""
    return target.maximum if number(eta, "eta", -math.inf) < 0 else float(eta)


def _penalties(sparse_w: bool, eta: float = -1, beta: float = _BETA) -> tuple[Penalty, Penalty]:
    if not number(beta, "beta"):
        raise NMFValueError("beta must be above 0.")
    if sparse_w and eta < 0:  # R's saved fits do not hold the value used
        raise NMFValueError('The fit lacks its eta: set fit.parameters["eta"] to max(V).')
    small, sparse = Penalty(l2=eta * eta), Penalty(l2=beta, overlap=beta)
    return (sparse, small) if sparse_w else (small, sparse)


def _reported(
    sparse_w: bool,
    model: NMFstd,
    target: Target,
    threads: Threads,
    eta: float = -1,
    beta: float = _BETA,
) -> float:
    """R reports the ridge with `eta`, although the update penalises with its square."""
    on_w, on_h = _penalties(sparse_w, math.sqrt(_resolved(eta, target)), beta)
    loss = EUCLIDEAN.total(target, model.w, model.h, threads)
    return loss + on_w.value(model.w.T) + on_h.value(model.h)


@kernel
def _interrupt_if_zero(sums: Array) -> None:
    for k in loop(sums.shape[0]):
        with when(sums[k] == 0):
            finish()


def _normalise(X: Factor) -> None:
    squares = inner_products(X, X.values)
    Program([squares, rescale(X, squares.out, X.free, divide_by_root)]).run()


def _update(
    sparse_w: bool, run: Run, eta: float = -1, bi_conv: Any = (0, 10), eps_conv: float = 1e-4
) -> Steps:
    """If a component of the sparse factor dies, the small one is drawn anew."""
    sparse, small = (run.W, run.H) if sparse_w else (run.H, run.W)
    if np.shape(bi_conv) != (2,):
        raise NMFValueError(f"bi_conv must be two numbers, not {bi_conv!r}.")
    limits = *(number(value, "bi_conv") for value in bi_conv), number(eps_conv, "eps_conv")
    hooks = run.hooks

    def restart(i: int) -> int:
        hooks.misc["restarts"] = hooks.misc.get("restarts", 0) + 1
        if hooks.misc["restarts"] < _MOST_RESTARTS:
            small.items[:] = runif(small.items.size).reshape(small.items.shape)
            _normalise(small)
        Program(run.forget_products()).run()
        return i

    def solve_for(X: Factor, Y: Factor) -> Steps:
        products = gram(Y)
        system = plus(products.out, run.penalty_on(X).quadratic(X.rank))
        rule = exact(X.values, X.product(), system.out)
        return products, system, step(run.V, X, Y, rule, [None], ahead=True)

    hooks.resolved["eta"], hooks.on_interruption = _resolved(eta, run.target), restart
    hooks.watch = partial(_watch, run, sparse, small, *limits)
    _normalise(small)
    sums = totals(sparse)
    return solve_for(sparse, small), sums, _interrupt_if_zero(sums.out), solve_for(small, sparse)


def _violation(run: Run) -> float:
    """Return the mean size of the unmet Karush-Kuhn-Tucker conditions."""
    total, count = 0.0, 0
    for X, Y in (run.H, run.W), (run.W, run.H):
        system = plus(gram(Y).now(run.threads), run.penalty_on(X).quadratic(X.rank)).now()
        slope = system @ X.values - product_for(run.V, X, Y, None).now(run.threads)
        unmet = np.minimum(X.values, slope)
        # Where X is positive and was just solved for, only rounding is left. R counts that too,
        # unless it happens to be zero. Counting all keeps the stop the same on every processor.
        total += np.abs(unmet).sum()
        count += int(np.count_nonzero((unmet != 0) | (X.values > 0)))
    return total / max(count, 1)


def _watch(
    run: Run, sparse: Factor, small: Factor, may_move: float, checks: float, eps_conv: float
) -> Iterator[int]:
    """Stop when, at so many `checks` in a row, at most `may_move` items of the small factor and
    none of the sparse one changed cluster, and the conditions for a minimum are violated
    `eps_conv` times as much as at first.
    """
    restarts, steady, first, before = 0, 0, math.nan, None
    for i in itertools.count(1):
        yield i
        if run.hooks.misc.get("restarts", 0) > restarts:
            restarts, steady, before = restarts + 1, 0, None
        elif before is None or i % _CHECK_INTERVAL == 0:
            now = [strongest(X.items, X.free) for X in (small, sparse)]
            if before is None:
                first = _violation(run)
            else:
                moved = [np.count_nonzero(a != b) for a, b in zip(now, before, strict=True)]
                steady = steady + 1 if moved[0] <= may_move and not moved[1] else 0
            before = now
            if steady >= checks and _violation(run) <= eps_conv * first:
                return
        if restarts == _MOST_RESTARTS:
            warn(
                f"A component died {_MOST_RESTARTS} times, and the fit was given up. "
                f"beta, {run.penalty_on(sparse).l2:g}, or the rank is too large for these data."
            )
            run.hooks.given_up = True
            return


SNMF_R, SNMF_L = (
    Solver(
        EUCLIDEAN,
        partial(_update, sparse_w),
        partial(_penalties, sparse_w),
        frozenset({SPARSE, STREAMED, SINGLE}),
        partial(_reported, sparse_w),
    )
    for sparse_w in (False, True)
)

"""Sparse NMF by alternating non-negative least squares.

Kim and Park (2007), Bioinformatics 23(12), 1495-1502.

One factor is *sparse*: `beta` penalises the squared sum of each of its items. The other is
kept *small* by a ridge, `eta`. snmf/r makes H sparse, and snmf/l makes W sparse.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from pynmfr.common.arguments import flag, number
from pynmfr.errors import NMFValueError
from pynmfr.kernels.factor import Factor
from pynmfr.kernels.jit import Array, finish, kernel, loop, when
from pynmfr.kernels.nnls import exact
from pynmfr.kernels.program import Steps
from pynmfr.kernels.sums import gram, plus, totals
from pynmfr.kernels.sweep import step
from pynmfr.kernels.threads import Threads
from pynmfr.models.standard import NMFstd
from pynmfr.solvers.losses import EUCLIDEAN
from pynmfr.solvers.methods.snmf_control import Control
from pynmfr.solvers.penalties import Penalty, matrix_of
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import SINGLE, SPARSE, STREAMED, Solver
from pynmfr.target.target import Target

_BETA = 0.01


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


def _update(
    sparse_w: bool,
    run: Run,
    eta: float = -1,
    bi_conv: Any = (0, 10),
    eps_conv: float = 1e-4,
    verbose: bool = False,
) -> Steps:
    """As in R, `verbose` is accepted, and it is the option "v" that decides what is shown."""
    sparse, small = (run.W, run.H) if sparse_w else (run.H, run.W)
    if np.shape(bi_conv) != (2,):
        raise NMFValueError(f"bi_conv must be two numbers, not {bi_conv!r}.")
    limits = *(number(value, "bi_conv") for value in bi_conv), number(eps_conv, "eps_conv")
    flag(verbose, "verbose")

    def solve_for(X: Factor, Y: Factor) -> Steps:
        products = gram(Y)
        system = plus(products.out, matrix_of(run.terms(X)[1], X))
        rule = exact(X.values, X.product(), system.out)
        return products, system, step(run.V, X, Y, rule, None, ahead=True)

    run.resolved["eta"] = _resolved(eta, run.target)
    control = Control(run, sparse, small, *limits)
    run.hooks.on_interruption, run.hooks.watch = control.restart, control.watch
    sums = totals(sparse)
    return solve_for(sparse, small), sums, _interrupt_if_zero(sums.out), solve_for(small, sparse)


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

"""Sparse semi-NMF for signed data: W is non-negative and sparse, and H is free.

Ding, Li and Jordan (2010), IEEE Transactions on Pattern Analysis and Machine Intelligence
32(1), 45-55, with the updates of the package stnmf.
"""

from functools import partial

import numpy as np

from pynmfr.common.arguments import number
from pynmfr.kernels import coordinate
from pynmfr.kernels.factor import divide_by_root, multiply_by_root, rescale
from pynmfr.kernels.program import InPython, Program, Steps
from pynmfr.kernels.sums import gram, inner_products
from pynmfr.kernels.sweep import product_for
from pynmfr.kernels.terms import Terms
from pynmfr.solvers.imputation import Guesses, Prior
from pynmfr.solvers.losses import EUCLIDEAN
from pynmfr.solvers.losses.squares import descent_by_item, unconstrained
from pynmfr.solvers.penalties import Penalty
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import MISSING, SINGLE, SPARSE, STREAMED, WEIGHTS, Solver
from pynmfr.solvers.units import match_start, measure_in

# From a start this many times too large, the first steps set most of W to zero. Data this small are
# only 1e10 times the floor of AF-HALS.
_FAR_OFF, _SMALL = 1e3, 1e-6


def penalties(sparsity: float = 0) -> tuple[Penalty, Penalty]:
    """`sparsity` is the L1 penalty on W, in the units of V."""
    return Penalty(l1=number(sparsity, "sparsity")), Penalty(signed=True)


def _by_item(run: Run) -> Steps:
    """With weights or missing cells each item has a matrix of its own, so both factors descend."""
    W, H = run.W, run.H
    if run.prior and run.target.lowest < 0:
        run.prior = Prior(Guesses(run.target, run.parameters, signed=True), run.target)
    run.hooks.before_first = partial(match_start, run, 0.5, 2, H.free)
    steps: list[Steps] = []
    for X, Y, terms in (H, W, Terms()), (W, H, run.terms(W)[1]):
        whole = gram(Y)
        sums, rule = descent_by_item(run, X, Y, whole.out, terms)
        steps.append((whole, sums, run.step(X, Y, rule, None, ahead=False)))
    squares, hows = inner_products(H, H.values), ((H, divide_by_root), (W, multiply_by_root))
    return steps[0], squares, [rescale(X, squares.out, H.free, how) for X, how in hows], steps[1]


def update(run: Run) -> Steps:
    """H is the least-squares solution with its rows scaled to unit length."""
    W, H, (n, p, rank) = run.W, run.H, run.start.shape
    if not run.target.is_uniform:
        return _by_item(run)
    if run.target.largest < _SMALL:
        measure_in(run, run.target.largest, EUCLIDEAN, move_start=False)
    gram_of_w, for_h = gram(W), product_for(run.V, H, W, None)
    gram_of_h, for_w = gram(H), product_for(run.V, W, H, None)

    def solve(*_: object) -> None:
        H.values[:] = unconstrained(gram_of_w.out, for_h.out)
        H.values /= np.abs(H.values).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        H.values /= np.linalg.norm(H.values, axis=1, keepdims=True).clip(1)  # 0 or at least 1

    def begin() -> None:
        Program(coef_step, run.threads).run()
        match_start(run, 1 / _FAR_OFF, np.inf, free_in_h=~H.free)  # W alone carries the scale

    run.hooks.before_first, coef_step = begin, (gram_of_w, for_h, InPython(solve))
    problem = coordinate.Problem(gram_of_h.out, for_w.out, run.terms(W)[1].linear)
    rounds = coordinate.rounds_worth_making(1 + (n * p + n * rank) / (p * rank + p))
    limits = rounds, coordinate.EPS, coordinate.ALMOST_ZERO * run.unit
    basis_step = coordinate.descend_until_settled(W.values, n, W.free, problem, *limits)
    return gram_of_h, for_w, basis_step, coef_step


SEMI = Solver(EUCLIDEAN, update, penalties, frozenset({SPARSE, MISSING, STREAMED, SINGLE, WEIGHTS}))

"""Half the sum of squared differences, which is the loss of normal noise."""

from functools import partial
from typing import Any

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.kernels.coordinate import MOST_ROUNDS, Problem
from pynmfr.kernels.factor import TINY, Factor
from pynmfr.kernels.incomplete import (
    Drawn,
    Formed,
    Grams,
    Incomplete,
    Own,
    coordinate_descent,
    least_squares,
    pairs,
)
from pynmfr.kernels.jit import Call, Value
from pynmfr.kernels.multiplicative import Quotient, multiplicative
from pynmfr.kernels.nnls import exact
from pynmfr.kernels.program import Program, Steps
from pynmfr.kernels.rank_one import RankOne
from pynmfr.kernels.sparse import by_item
from pynmfr.kernels.sums import NO_SUMS, gram
from pynmfr.kernels.sweep import apply, product_for, times_fitted
from pynmfr.kernels.terms import Terms
from pynmfr.solvers.imputation import SamplePrior
from pynmfr.solvers.losses.loss import Loss, solve_each_sample
from pynmfr.solvers.penalties import matrix_of, spread_out
from pynmfr.solvers.run import Run
from pynmfr.target.target import Target


class Squares(Loss):
    """``(v - fitted)**2 / 2``."""

    name, metric, degree, signed = "euclidean", "mse", 2, True

    @staticmethod
    def of_cells(cells: Value, fitted: Value) -> Value:
        difference = fitted - cells
        return difference * difference * 0.5

    @staticmethod
    def of_zeros(X: Factor, weighted: Factor) -> Floats:
        return gram(X, weighted.values).now() * (0.5 if X.long else 1)

    @property
    def pull(self) -> None:
        return None

    def step(
        self,
        run: Run,
        X: Factor,
        Y: Factor,
        ahead: bool,
        eps: float = 0,
        weighted: Factor | None = None,
    ) -> Steps:
        """`eps` is R's floor. If Y's items have weights, `weighted` is Y times those."""
        (bounding, terms), other = run.terms(X), weighted or Y
        drawing, prior = run.attraction(X, Y, self)
        known = run.over_known(X, other, times_fitted)
        missing = run.over_missing(X, other, times_fitted)
        products = NO_SUMS if known.steps else gram(Y, other.values)
        rule = floored(X, Y, eps)._replace(
            gram=products.out, added=known.out, missing=missing.out, penalty=terms, prior=prior
        )
        update = run.step(X, other, multiplicative(X, rule), self.operand(None), ahead)
        return products, bounding, known, missing, drawing, update

    def solve(self, run: Run, terms: Terms, prior: SamplePrior | None) -> None:
        W, H, signed, rank = run.W, run.H, run.penalty_on(run.H).signed, int(run.H.free.sum())
        whole, product = gram(W).now(run.threads), H.product()[:rank]
        product[:] = product_for(run.V, H, W, None).now(run.threads)[:rank]
        product[:, : H.length] -= spread_out(terms.linear, H)[:rank]
        H.values[:rank] = 0
        if not run.target.is_uniform or spread_out(terms.diagonal, H).shape[1] > 1:
            _solve_one_by_one(run, whole, product, terms, prior)
            return
        product -= whole[:rank, rank:] @ H.values[rank:]
        system = (whole + matrix_of(terms, H))[:rank, :rank].copy()
        if signed:
            H.values[:rank] = unconstrained(system, product)
        else:
            Program(H.each_block(exact(H.values, product, system)), run.threads).run()

    def errors(self, truth: Floats, estimate: Floats, mean: float, weights: Any = 1.0) -> Floats:
        return np.asarray(2 * weights * apply(self._of_cells, truth, estimate, weights))

    def mean_error(self, target: Target, w: Floats, h: Floats) -> float:
        return 2 * super().mean_error(target, w, h)


EUCLIDEAN = Squares()


def _grams_of_items(run: Run, X: Factor, Y: Factor, whole: Floats) -> tuple[Steps, Grams]:
    """Describe each item's Gram matrix over its known cells, given that of the `whole` of Y."""
    other, pattern = by_item(Y), run.target.pattern(by_sample=X is run.H)
    if not (weights := run.target.item_weights):
        return other, Grams(pattern, other.out, None if run.target.known_storage else whole)
    scales = RankOne.along(X is run.H, *weights)
    products = scales.gram(Y)
    return (other, products), Grams(pattern, other.out, products.out, scales=tuple(scales))


def _formed_at_once(run: Run, X: Factor, Y: Factor) -> tuple[Steps, Formed] | None:
    """Form all items' Gram matrices by one dense product, if the weights are dense.

    That is several times as fast as item by item. It is done unless the matrices would take more
    memory than the list of the weighted cells, which is about ten doubles a cell.
    """
    target, prior = run.target, run.prior
    if target.weight_tiles is None or X.rank**2 * (X.length + Y.length) > 10 * target.known:
        return None
    pairing, of_x, of_y = pairs(X, Y)
    known = product_for(target.weight_tiles, of_x, of_y, None)
    if not prior:
        return (pairing, known), Formed(known.out)
    faint = product_for(prior.guesses.weights(target.wide), of_x, of_y, None, "faint")
    return (pairing, known, faint), Formed(known.out, faint.out, prior.strength)


def descent_by_item(
    run: Run, X: Factor, Y: Factor, whole: Floats, terms: Terms
) -> tuple[Steps, Call]:
    """Return the rule of coordinate descent for items that each have a Gram matrix of their own.

    Return the steps to it too. It leaves its share of the objective in the buffer "known" of X.
    """
    forming, grams = _formed_at_once(run, X, Y) or _grams_of_items(run, X, Y, whole)
    steps, axis, drawn = [forming], X is run.H, None
    if prior := run.prior:
        steps.append(pull := prior.pull(X, Y, axis, EUCLIDEAN))
        drawn = Drawn(prior.strength, pull.out)
        if prior.of_all_cells:
            weights = prior.of_every_cell(axis, EUCLIDEAN)
            steps.append(products := weights.gram(Y))
            drawn = drawn._replace(gram=products.out, weights=X.padded(weights.own))
        elif isinstance(grams, Grams):
            grams = grams._replace(faint=(prior.strength, prior.guesses.weights(axis)))
    problem = Problem(terms.quadratic, X.product(), *terms[:2], run.penalty_on(X).signed)
    return steps, coordinate_descent(
        X.values, X.free, grams, problem, drawn, MOST_ROUNDS, X.buffer("known")
    )


def _solve_one_by_one(
    run: Run, whole: Floats, product: Floats, terms: Terms, prior: SamplePrior | None
) -> None:
    """Solve for samples that each have a matrix of their own."""
    target, H = run.target, run.H
    copying, grams = _grams_of_items(run, H, run.W, whole)
    Program(copying).run()
    diagonal = np.broadcast_to(spread_out(terms.diagonal, H), H.items.shape)
    own = Own(np.zeros((len(product), H.length)), diagonal)
    if prior:
        own = prior.added_to(own, target, grams.other[: run.W.length], EUCLIDEAN.variance)
        product[:, : H.length] += own.pull
    problem = Incomplete(
        grams=grams,
        squares=whole.diagonal() * target.weight_range[0],
        quadratic=matrix_of(terms._replace(diagonal=None), H),
        own=own,
        product=product,
        lowest=-np.inf if run.penalty_on(H).signed else 0.0,
    )
    solve_each_sample(run, grams.pattern, partial(least_squares, problem, H.values))


def floored(X: Factor, Y: Factor, eps: float) -> Quotient:
    """Begin a rule with R's `eps`, in the dimensions of a numerator and of a denominator."""
    return Quotient(guard=eps * X.unit * Y.unit**2 + TINY, floor=eps * (X.unit * Y.unit) ** 2)


def unconstrained(gram: Floats, product: Floats) -> Floats:
    """Solve the normal equations by a pseudoinverse that no component's scale affects."""
    norms = np.sqrt(gram.diagonal())[:, None]
    norms = np.where(norms > 0, norms, 1)
    inverse = np.linalg.pinv(gram / norms / norms.T, 1e-14, hermitian=True)
    solution: Floats = inverse @ (product / norms) / norms
    return solution

"""Half the sum of squared differences, which is the loss of normal noise."""

from functools import partial

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.kernels.factor import TINY, Factor
from pynmfr.kernels.incomplete import Incomplete, least_squares
from pynmfr.kernels.jit import Value
from pynmfr.kernels.multiplicative import Quotient, multiplicative
from pynmfr.kernels.nnls import exact
from pynmfr.kernels.program import Program, Steps
from pynmfr.kernels.sparse import Rows, by_item
from pynmfr.kernels.sums import gram, plus
from pynmfr.kernels.sweep import product_for, step, times_fitted
from pynmfr.solvers.losses.loss import Loss, solve_each_sample
from pynmfr.solvers.run import Run
from pynmfr.target.target import Target


class Squares(Loss):
    """``(v - fitted)**2 / 2``."""

    name, metric, degree, signed = "euclidean", "mse", 2, True

    @staticmethod
    def of_cells(cells: Value, fitted: Value) -> Value:
        difference = fitted - cells
        return difference * difference * 0.5

    def of_zeros(self, W: Factor, H: Factor) -> float:
        return float(np.vdot(gram(W).now(), gram(H).now())) / 2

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
        penalty, other = run.penalty_on(X), weighted or Y
        products, missing = gram(Y, other.values), run.over_missing(X, other, times_fitted)
        penalised = plus(products.out, penalty.quadratic(X.rank))
        rule = floored(X, Y, eps, penalty.l1)._replace(gram=penalised.out, missing=missing.out)
        update = step(run.V, X, other, multiplicative(X, rule), [None], ahead)
        return products, penalised, missing, update

    def project(self, run: Run) -> None:
        W, H, penalty, rank = run.W, run.H, run.penalty_on(run.H), int(run.H.free.sum())
        whole, product = gram(W).now(run.threads)[:rank], H.product()[:rank]
        product[:] = product_for(run.V, H, W, None).now(run.threads)[:rank] - penalty.l1
        H.values[:rank] = 0
        if run.target.missing:
            _project_incomplete(run, whole, product)
            return
        product -= whole[:, rank:] @ H.values[rank:]
        system = plus(whole[:, :rank].copy(), penalty.quadratic(rank)).now()
        if penalty.signed:
            H.values[:rank] = unconstrained(system, product)
        else:
            Program(H.each_block(exact(H.values, product, system)), run.threads).run()

    def errors(self, truth: Floats, estimate: Floats, mean: float) -> Floats:
        return np.square(truth - estimate)

    def mean_error(self, target: Target, w: Floats, h: Floats) -> float:
        return 2 * super().mean_error(target, w, h)


EUCLIDEAN = Squares()


def _project_incomplete(run: Run, whole: Floats, product: Floats) -> None:
    penalty, rank, missing = run.penalty_on(run.H), len(whole), run.target.missing_cells.T
    problem = Incomplete(
        missing=Rows.of(missing),
        mostly_missing=(missing @ run.W.items[:rank].T ** 2 > whole.diagonal() / 2).any(axis=1),
        basis=by_item(run.W).now(),
        whole=whole,
        quadratic=plus(np.zeros((rank, rank)), penalty.quadratic(rank)).now(),
        product=product,
        lowest=-np.inf if penalty.signed else 0.0,
    )
    solve_each_sample(run, problem.missing, partial(least_squares, problem, run.H.values))


def floored(X: Factor, Y: Factor, eps: float, l1: float = 0) -> Quotient:
    """Begin a rule with R's `eps`, in the dimensions of a numerator and of a denominator."""
    return Quotient(guard=eps * X.unit * Y.unit**2 + l1 + TINY, floor=eps * (X.unit * Y.unit) ** 2)


def unconstrained(gram: Floats, product: Floats) -> Floats:
    """Solve the normal equations by a pseudoinverse that no component's scale affects."""
    norms = np.sqrt(gram.diagonal())[:, None]
    norms = np.where(norms > 0, norms, 1)
    inverse = np.linalg.pinv(gram / norms / norms.T, 1e-14, hermitian=True)
    solution: Floats = inverse @ (product / norms) / norms
    return solution

"""What a loss must provide, and what follows from that."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from pynmfr.common.types import Flags, Floats
from pynmfr.errors import warn
from pynmfr.kernels.blocks import padded
from pynmfr.kernels.dense import Tiles
from pynmfr.kernels.factor import TINY, Factor, raise_to, weighted
from pynmfr.kernels.incomplete import Own
from pynmfr.kernels.jit import LANES, Call, Value, spread, where
from pynmfr.kernels.multiplicative import Quotient, multiplicative
from pynmfr.kernels.newton import minimise
from pynmfr.kernels.newton_any_loss import AnyLoss, Problem
from pynmfr.kernels.program import Program, Stage, Steps
from pynmfr.kernels.sparse import Rows
from pynmfr.kernels.sums import Sums
from pynmfr.kernels.sweep import CellLoss, Operand, apply, bind, long_first, product_for
from pynmfr.kernels.terms import Terms
from pynmfr.kernels.threads import MOST_BLOCKS, ONE_THREAD, Threads
from pynmfr.solvers.imputation import SamplePrior
from pynmfr.solvers.outliers import Screen
from pynmfr.solvers.penalties import spread_out
from pynmfr.solvers.run import Run
from pynmfr.target.target import Target
from pynmfr.terminal import Progress

# A short way to a loss's sum over a matrix of zeros, which is the inner product of this for W and
# for H. It is given a factor, and that factor with each item multiplied by its weight.
OfZeros = Callable[[Factor, Factor], Floats]
_MOST_STEPS = 500  # for one sample of a projection
_SETTLED = 1e-8  # the root of the rounding of a double: the objective then changes by rounding
_BLOCK_WORK = 2**21  # multiply-adds, if each of a block's samples took one step
_LIFT = 1e-9  # of a factor's largest entry
_LEAST_PEAK = 1e-100  # a column far below this has died, and its penalty would overflow
# A feature whose counts were all held out is fitted as zero, at an infinite divergence.
# Estimates are raised to this share of the mean, so that it cannot decide the matter alone.
_LEAST_ESTIMATE = 1e-3


def _as_zeros(cell_loss: CellLoss, ones: Value, fitted: Value) -> Value:
    """On a pattern of ones: what its cells would cost if they were zeros."""
    cost: Value = ones * cell_loss(spread(0, ones.type.lanes), fitted)
    return cost


def _pull(slopes: Any, cells: Value, fitted: Value) -> Any:
    return slopes(cells, fitted)[0]


def _cost(slopes: Any, ones: Value, fitted: Value) -> Any:
    return ones * slopes(ones, fitted)[1]


def _ones(W: Factor, H: Factor) -> Tiles:
    return Tiles.of_ones(*(X.length for X in long_first(W, H)))


def _times(X: Factor, weights: Floats | None) -> Factor:
    if weights is None:
        return X
    weighing, product = weighted(X, weights)
    Program(weighing).run()
    return product


def sum_over_cells(
    function: CellLoss,
    target: Target,
    w: Floats,
    h: Floats,
    threads: Threads = ONE_THREAD,
    of_zeros: OfZeros | None = None,
) -> float:
    """Add up a function of the known cells and their values in ``w @ h``. It is 0 at (0, 0).

    `of_zeros` is a short way to the sum over a matrix of zeros, for a sparse target.
    """
    W, H = target.factors(w, h)
    (A, B), as_zeros = long_first(W, H), bind(_as_zeros, function)
    total: float = target.storage.loss(A, B, function, threads)
    if target.known_storage is not None:
        total += target.known_storage.loss(A, B, as_zeros, threads)
    elif of_zeros and not target.stores_zeros:
        weights = target.item_weights or (None, None)
        total += float(
            np.vdot(*(of_zeros(X, _times(X, z)) for X, z in zip((W, H), weights, strict=True)))
        )
    elif target.sparse:
        total += _ones(W, H).loss(A, B, as_zeros, threads)
    if target.missing_storage is not None:
        total -= target.missing_storage.loss(A, B, as_zeros, threads)
    return total


class Loss:
    """A measure of the distance between V and its estimate, which is a sum over the cells.

    Its slope at a cell is ``(fitted - v) / variance(fitted)``, for the noise that it suits. All
    else follows from three functions for kernels, though KL and least squares have shorter ways.

    Attributes
    ----------
    of_cells : callable
        Returns the loss of each cell in a vector, or NaN where it is infinite.
    slopes : callable
        Returns ``v / variance``, which pulls the fitted value up, and ``fitted / variance``.
    elasticity : callable
        Returns the power of the fitted value with which the second of those grows.
    screen : Screen or None
        What sets outliers aside.
    """

    name: ClassVar[str]
    metric: ClassVar[str]  # what cross-validation calls its mean `errors`
    signed: ClassVar[bool] = False  # whether it is defined for negative cells
    degree: float = 1  # it grows with this power of the scale of V
    of_cells: CellLoss
    slopes: Any
    elasticity: Any
    of_zeros: OfZeros | None = None
    screen: Screen | None = None

    def with_parameters(self, arguments: Mapping[str, Any]) -> "Loss":
        """Return the member of this family of losses that a fit's arguments name."""
        return self

    def given(self, arguments: Mapping[str, Any]) -> "Loss":
        """Return the loss of a fit with these arguments: its parameters, and its outliers."""
        return self.with_parameters(arguments).screened(Screen.recorded(arguments))

    def screened(self, screen: Screen | None) -> Self:
        """Return the loss with the outliers that `screen` finds set aside."""
        other = copy.copy(self)
        other.screen = screen
        return other

    def check(self, target: Target) -> None:
        """Refuse a target on which the loss means nothing."""

    def variance(self, mean: Floats) -> Floats:
        """Return that of the noise that the loss suits, up to a constant factor."""
        return mean ** (2 - self.degree)

    @property
    def pull(self) -> Operand:
        """The first of the `slopes`, as an operand."""
        return bind(_pull, self.slopes)

    def operand(self, function: Operand) -> Any:
        """Make the operand of a step ignore the outliers."""
        return self.screen.operand(function) if self.screen else function

    def quotient(self, run: Run, X: Factor, Y: Factor, **parts: Sums) -> tuple[Steps, Call]:
        """Return the multiplicative rule with these parts of its divisor, and the steps to them."""
        (bounding, terms), (drawing, prior) = run.terms(X), run.attraction(X, Y, self)
        rule = Quotient(
            guard=np.full(X.rank, TINY),
            penalty=terms,
            prior=prior,
            falls=True,
            falls_steeply=self.degree < 1,
            **{name: sums.out for name, sums in parts.items()},
        )
        return [*parts.values(), bounding, drawing], multiplicative(X, rule)

    def step(self, run: Run, X: Factor, Y: Factor, ahead: bool) -> Steps:
        """Return the multiplicative step for X, given Y, with the run's penalty on X.

        `ahead` is a promise that the same step for Y comes next, with nothing in between.
        """
        target, cost = run.target, bind(_cost, self.slopes)
        if target.stores_zeros:
            operand, terms, below = self.slopes, 2, Sums(None, X.product(1))
        else:  # the divisor does not depend on the cells, so V need not be made dense for it
            operand, terms = self.pull, 1
            below = product_for(target.known_storage or _ones(X, Y), X, Y, cost, ("product", 1))
        sums, rule = self.quotient(run, X, Y, added=below, missing=run.over_missing(X, Y, cost))
        return sums, run.step(X, Y, rule, self.operand(operand), ahead, terms)

    def solver_of_samples(self, run: Run, cells: Rows, *objective: Any) -> Callable[..., Call]:
        """Return `minimise` for a basis, and on its scale the other parts of a `Problem`."""
        target = run.target
        patterns = (
            x and target.pattern(True) for x in (target.known_storage, target.missing_storage)
        )
        functions = self.of_cells, self.slopes, self.elasticity
        return partial(minimise, AnyLoss, Problem._make([cells, *objective, *patterns, *functions]))

    def project(self, run: Run, prior: SamplePrior | None = None) -> None:
        """Set the free components of H to the best for the run's W and its penalty on H."""
        H, penalty, run.loss = run.H, run.penalty_on(run.H), self
        if not penalty.is_constant:  # its first bound is taken at the fit without it
            self.solve(run, Terms(), prior)
        penalty.prepare(run, H)
        bounding, terms = penalty.terms(H)
        before, after = Program(bounding, run.threads), Program(penalty.after(H), run.threads)
        for _ in range(_MOST_STEPS):
            previous = H.items.copy()
            before.run()
            self.solve(run, terms, prior)
            solved = H.items.copy()
            after.run()
            moves = (np.abs(solved - other).max() for other in (previous, H.items))
            if penalty.is_constant or max(moves) <= _SETTLED * np.abs(solved).max():
                return
        warn(f"The coefficients had not settled under their penalty after {_MOST_STEPS} rounds.")

    def solve(self, run: Run, terms: Terms, prior: SamplePrior | None) -> None:
        """Set the free components of H to the best for the run's W, under these terms."""
        H, rank, target = run.H, int(run.H.free.sum()), run.target
        # With columns that peak at 1, no product in the kernel can overflow.
        peaks = run.W.items.max(axis=1, initial=_LEAST_PEAK)[:, None]
        basis = np.zeros((run.W.length, padded(H.rank, LANES)))
        basis[:, : H.rank] = (run.W.items / peaks).T
        linear, diagonal = (spread_out(part, H) for part in terms[:2])
        if (quadratic := terms.quadratic) is not None:
            # Newton's steps need entries that are not negative. Adding a constant to all keeps the
            # terms a bound, if the linear one makes up for its slope.
            shift = max(-quadratic.min(), 0)
            linear = linear - shift * H.items.sum(axis=0)
            quadratic = ((quadratic + shift) / peaks / peaks.T)[:rank, :rank]
        linear, diagonal = (
            np.broadcast_to(x[:rank], (rank, H.length))
            for x in (linear / peaks, diagonal / peaks / peaks)
        )
        own = (
            Own((-linear).clip(0), diagonal)
            if prior or diagonal.any() or linear.min() < 0
            else None
        )
        if own and prior:
            own = prior.added_to(own, target, basis, self.variance)
        cells, X = target.by_sample(), H.items * peaks
        solver = self.solver_of_samples(run, cells, basis, linear.clip(0).T, quadratic, own)
        solve_each_sample(run, cells, partial(solver, X))
        H.items[:rank] = (X / peaks)[:rank]

    def lift_zeros(self, run: Run) -> None:
        """If zeros in the start leave a positive cell unfitted, as nndsvd's can, raise them.

        No multiplicative step could, and the loss would stay infinite.
        """
        factors = run.W, run.H
        if run.literal or all(X.items.all() for X in factors):
            return
        if sum_over_cells(_unfitted, run.target, *run.model().as_product(), run.threads, _nothing):
            Program([raise_to(X, np.full(X.rank, _LIFT * X.values.max())) for X in factors]).run()

    def errors(self, truth: Floats, estimate: Floats, mean: float, weights: Any = 1.0) -> Floats:
        """Return the error of each held-out cell of a matrix with this `mean`."""
        raised = np.maximum(estimate, _LEAST_ESTIMATE * mean)
        return np.asarray(weights * apply(self._of_cells, truth, raised, weights))

    def mean_error(self, target: Target, w: Floats, h: Floats) -> float:
        """Return the mean of `errors` over the cells that were fitted."""
        return self.total(target, w, h) / target.known

    @property
    def _of_cells(self) -> CellLoss:
        return self.screen.limiting(self.of_cells) if self.screen else self.of_cells

    def total(self, target: Target, w: Floats, h: Floats, threads: Threads = ONE_THREAD) -> float:
        """Return the loss of ``w @ h`` over the cells that are not missing."""
        total = sum_over_cells(self._of_cells, target, w, h, threads, self.of_zeros)
        if np.isnan(total) and np.isfinite(w).all() and np.isfinite(h).all():
            return np.inf
        return max(total, 0.0)  # cancellation can leave -1e-16

    def size(self, target: Target) -> float:
        """Return the size of the sums that make up the loss, leaving out any huge cells."""
        return target.typical_size(self.degree)


def _unfitted(cells: Value, fitted: Value) -> Value:
    return where(fitted > 0, 0.0, cells)


def _nothing(X: Factor, weighted: Factor) -> Floats:
    return np.zeros(1)


def solve_each_sample(run: Run, cells: Rows, solver: Callable[[int, Flags], Call]) -> None:
    """Run a block kernel on the samples, given the most steps and a flag for each that settles.

    For the sharing among threads, it is taken to form a Gram matrix over each sample's `cells`.
    """
    rank, length = run.H.items.shape
    call = solver(_MOST_STEPS, settled := np.zeros(length, bool))
    work = (len(cells.values) + length * rank) * (rank + 4) ** 2
    starts = np.append(np.arange(0, length, _BLOCK_WORK * length // work + 1), length)
    with Progress(len(starts) - 1) as progress:
        for first in range(0, len(starts) - 1, MOST_BLOCKS):  # Ctrl-C is heard between these
            Program(Stage([call], starts[first : first + MOST_BLOCKS + 1]), run.threads).run()
            progress.update(MOST_BLOCKS)
    if not settled.all():
        warn(
            f"The coefficients of {(~settled).sum()} of {length} samples had not settled after "
            f"{_MOST_STEPS} steps, so they may not be the best."
        )

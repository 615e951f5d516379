"""The prior that keeps the estimates of missing cells from running away.

The loss does not see those cells, so a component could grow there without end. Each therefore
counts as a faint observation of its *guess*: its value if V were the product of an effect of its
row and one of its column. That decides what the known cells leave open, and little else. Beside 1
for a known cell, it weighs

    strength * min(1, q / n / missing cells in its row, q / p / missing cells in its column)

for n rows, p columns and q parameters. So the guesses of a row or a column count for no more cells
than it has parameters. The strength follows the noise, and vanishes with it: see `Prior.review`.

The prior's slope at a cell is that weight times ``fitted / variance(guess) - guess /
variance(fitted)``, with the variance that the loss assumes. The second term is a known cell's, and
keeps the estimate of a count from zero. The first is a normal observation's, which grows with the
estimate: a known cell's would level off, and hold back too little.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.kernels.factor import NEGLIGIBLE, TINY, Factor
from pynmfr.kernels.incomplete import Grams, Own
from pynmfr.kernels.jit import Array, Value, kernel, loop, minimum, where
from pynmfr.kernels.rank_one import RankOne
from pynmfr.kernels.sparse import Rows
from pynmfr.kernels.sums import Sums
from pynmfr.kernels.sweep import CellLoss, bind, long_first, product_for, times_fitted
from pynmfr.kernels.threads import Threads
from pynmfr.target.target import Target

if TYPE_CHECKING:
    from pynmfr.solvers.losses import Loss

LEAST_FREEDOM = 0.25  # with less `Run.freedom`, the residuals say little about the noise
ByAxis = tuple[Floats, Floats]  # a number for each row, and one for each column
Variance = Callable[[Floats], Floats]


def _ratio(above: Any, below: Floats) -> Floats:
    return np.asarray(np.divide(above, below, np.zeros(len(below)), where=below > TINY))


def _most_weight(target: Target, axis: int, parameters: float) -> Floats:
    """Return what a missing cell of each row (axis 0) or column with these `parameters` weighs."""
    missing = target.shape[1 - axis] - target.known_counts(axis)
    return _ratio(parameters, np.maximum(missing, parameters))


def _precisions(effects: ByAxis, variance: Variance) -> ByAxis:
    """Split ``1 / variance(guess)`` into a factor for the row and one for the column.

    That is exact if the variance is a power of the mean.
    """
    (rows, columns), mean = effects, effects[0].mean()
    return _ratio(1, variance(rows)), _ratio(variance(mean), variance(mean * columns))


@kernel
def _fill(pattern: Rows, combine: Any, of_items: Array, of_others: Array, out: Array) -> None:
    for i in loop(of_items.shape[0]):
        for cell in loop(pattern.pointers[i], pattern.pointers[i + 1]):
            value = combine(of_items[i], of_others[pattern.indices[cell]])
            out[cell] = value * pattern.values[cell]


def _filled(pattern: Rows, by_sample: bool, combine: Any, parts: ByAxis) -> Rows:
    """Multiply each cell of a pattern by a function of its row's part and its column's."""
    values = np.empty(len(pattern.values))
    _fill(pattern, combine, parts[by_sample], parts[not by_sample], values).run()
    return pattern._replace(values=values)


def _product(a: Value, b: Value) -> Value:
    return a * b


def _effects(target: Target, axis: int, others: Floats) -> Floats:
    """Return the effects of the rows (axis 0) or columns, given those of the other side.

    Their guesses add up to their known cells. Under uneven weights that would overshoot the cells
    that weigh most, which are often the smallest, so there they are weighted least squares.
    """
    if not target.has_uneven_weights:
        return _ratio(target.sums[axis].clip(0), target.known_sums(axis, others))
    products = (target.weighted_cells().T if axis else target.weighted_cells()) @ others
    return _ratio(products.clip(0), target.weighted_sums(axis, others**2))


class Guesses:
    """The guesses of a target's missing cells, and their weights at strength 1.

    Runs with as many `parameters` share them. For `signed` data they are all but zero.
    """

    def __init__(self, target: Target, parameters: int, signed: bool = False) -> None:
        self.target, self.scales, (n, p) = target, target.typical_weights, target.shape
        columns = _effects(target, 1, _effects(target, 0, np.ones(p)))
        self.effects = _effects(target, 0, columns), columns
        if signed:
            self.effects = np.full(n, NEGLIGIBLE * target.largest), np.ones(p)
        self.mean_weight = min(parameters / target.missing, 1.0)
        self._most = (
            _most_weight(target, 0, parameters / n),
            _most_weight(target, 1, parameters / p),
        )
        self._weights: dict[bool, Rows] = {}

    def mean_loss(self, loss: "Loss", threads: Threads) -> float:
        """Return that of the known cells about their guesses."""
        rows, columns = self.effects
        total = loss.screened(None).total(self.target, rows[:, None], columns[None], threads)
        return total / self.target.known

    def relative_size(self, variance: Variance) -> float:
        """Return what an error of 1% costs at a missing cell, over its cost at a known one."""
        precisions = _precisions(self.effects, variance)
        parts = zip(self.effects, precisions, self.scales, strict=True)
        rows, columns = (effect * effect * precision * scale for effect, precision, scale in parts)
        of_known = rows @ self.target.known_sums(0, columns)
        of_missing = max(rows.sum() * columns.sum() - of_known, 0)
        return float(of_missing / self.target.missing / (of_known / self.target.known + TINY))

    def _scaled(self, by_sample: bool) -> Rows:
        ones = self.target.ones(by_sample)
        return (
            ones if self.target.weight is None else _filled(ones, by_sample, _product, self.scales)
        )

    def weights(self, by_sample: bool) -> Rows:
        """Return the weight of each missing cell."""
        if by_sample not in self._weights:
            self._weights[by_sample] = _filled(
                self._scaled(by_sample), by_sample, minimum, self._most
            )
        return self._weights[by_sample]

    @cached_property
    def values(self) -> Rows:
        """The guess of each missing cell, with the weight that it would have if it were known."""
        wide = self.target.wide
        guesses = _filled(self.target.ones(wide), wide, _product, self.effects)
        return guesses._replace(weights=self._scaled(wide).values)

    @cached_property
    def weighted(self) -> Rows:
        """Each guess times its weight."""
        return _filled(self.weights(self.target.wide), self.target.wide, _product, self.effects)


def _about_guess(of_cells: CellLoss, guesses: Value, fitted: Value) -> Value:
    return where(guesses > 0, of_cells(fitted, guesses), 0.0)


class Prior:
    """The prior of one run. Its slope in a factor is ``strength * (push - pull)``.

    Where most cells are missing, going through them would take too long. Then every cell is drawn,
    with the mean weight, and wholly as a normal observation: its slope is
    ``(fitted - guess) / variance(guess)``. The sum of that needs only Gram matrices.

    Attributes
    ----------
    strength : ndarray
        One number, which kernels read, so that it can change during the run. It is zero until the
        first `review`, since a start says nothing about the noise.
    """

    def __init__(self, guesses: Guesses, target: Target) -> None:
        self.guesses, self.target, self.strength = guesses, target, np.zeros(1)
        self.of_all_cells = self.target.known_cells is not None
        self._of_guesses: tuple[float, float] | None = None
        self._by_variance: Rows | None = None

    def review(self, loss: "Loss", w: Floats, h: Floats, freedom: float, threads: Threads) -> None:
        """Set the strength for the fit ``w @ h``, whose residuals keep this share of the noise.

        An observation weighs in inverse proportion to its variance. A guess is off by the noise,
        and by the spread of the true values about the guesses, so it weighs
        ``noise / (noise + spread)``. The spread is that of the estimates, but no more than the
        known cells show: else an estimate that ran away would weaken its own prior.
        """
        target, guesses = self.target, self.guesses
        noise = loss.total(target, w, h, threads) / target.known / max(freedom, LEAST_FREEDOM)
        if self._of_guesses is None:
            self._of_guesses = (
                guesses.mean_loss(loss, threads),
                guesses.relative_size(loss.variance),
            )
        spread = (self._of_guesses[0] - noise) * self._of_guesses[1]
        if not self.of_all_cells:
            factors, function = long_first(*target.factors(w, h)), bind(_about_guess, loss.of_cells)
            spread = min(guesses.values.loss(*factors, function, threads) / target.missing, spread)
        share = noise / (noise + max(spread, 0) + TINY)
        # Where the variance grows with the mean, a guess pulls without bound on a small estimate.
        # Spare components then reproduce the guesses, unless those are nearly as good as the fit.
        # On held-out cells of real data, the power 2 is best under KL, and 1 under least squares.
        self.strength[0] = share if self.of_all_cells else share ** (3 - loss.degree)

    def _precisions(self, loss: "Loss") -> Rows:
        """Return the weight of each missing cell over the variance of its guess."""
        if self._by_variance is None:
            weights, variances = (
                self.guesses.weights(self.target.wide),
                loss.variance(self.guesses.values.values),
            )
            self._by_variance = weights._replace(values=_ratio(weights.values, variances))
        return self._by_variance

    def of_every_cell(self, axis: int, loss: "Loss") -> RankOne:
        """Return the weight of each cell over the variance of its guess, if all are drawn."""
        guesses = self.guesses
        (rows, columns), scales = _precisions(guesses.effects, loss.variance), guesses.scales
        return RankOne.along(axis, rows * scales[0] * guesses.mean_weight, columns * scales[1])

    def pull(self, X: Factor, Y: Factor, axis: int, loss: "Loss") -> Sums:
        """Form the part of the slope that raises X, which lies along this axis of V."""
        if not self.of_all_cells:
            return product_for(self.guesses.weighted, X, Y, loss.pull, "pull")
        (own, other), effects = self.of_every_cell(axis, loss), self.guesses.effects
        return RankOne(own * effects[axis], other * effects[1 - axis]).product(X, Y, None, "pull")

    def push(self, X: Factor, Y: Factor, axis: int, loss: "Loss") -> Sums:
        """Form the part of the slope that lowers X."""
        if not self.of_all_cells:
            return product_for(self._precisions(loss), X, Y, times_fitted, "push")
        return self.of_every_cell(axis, loss).product(X, Y, times_fitted, "push")


def prior_of(target: Target, parameters: int) -> Prior:
    """Return a new prior for a run with so many parameters."""
    guesses = target.derived(("guesses", parameters), lambda: Guesses(target, parameters))
    return Prior(guesses, target)


class SamplePrior(NamedTuple):
    """The prior of a fit, for new samples. Their guesses count as normal observations."""

    strength: float
    effects: Floats  # of the features
    parameters: float  # of the fit, for each of its samples

    def added_to(self, own: Own, target: Target, basis: Floats, variance: Variance) -> Own:
        """Add it to what each sample has of its own, given a basis padded to whole vectors."""
        depths = _effects(target, 1, self.effects)
        parts = zip(
            _precisions((self.effects, depths), variance), target.typical_weights, strict=True
        )
        of_rows, weights = (precision * scale for precision, scale in parts)
        weights *= self.strength * _most_weight(target, 1, self.parameters)
        pulls, scaled = basis * (of_rows * self.effects)[:, None], basis * np.sqrt(of_rows)[:, None]
        pull = (pulls.sum(axis=0) - target.known_sums(1, pulls)).clip(0).T * weights * depths
        whole = None if target.known_cells is None else scaled.T @ scaled
        grams = Grams(target.ones(by_sample=True), scaled, whole)
        return own._replace(pull=own.pull + pull[: len(own.pull)], grams=grams, weights=weights)

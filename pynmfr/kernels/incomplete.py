"""Least squares for items with missing cells, which gives each a Gram matrix of its own."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels import coordinate
from pynmfr.kernels.factor import NEGLIGIBLE, STRIP, TINY, combinations, entry, group_from
from pynmfr.kernels.jit import (
    LANES,
    Array,
    Block,
    Value,
    Variable,
    block_kernel,
    fma,
    loop,
    maximum,
    minimum,
    repeat_while,
    scratch,
    spread,
    sqrt,
    when,
    where,
)
from pynmfr.kernels.nnls import SLACK, WEAK_PIVOT
from pynmfr.kernels.pivoting import Quadratic
from pynmfr.kernels.sparse import Rows

# A difference below this share of its terms has lost too many digits.
_CANCELLED = 1e-4
_ROWS = 4  # of a Gram matrix, whose sums stay in registers


class Grams(NamedTuple):
    """What each item's Gram matrix is made of: the other factor at the item's known cells."""

    pattern: Rows  # ones at each item's known cells or, with `whole`, at its missing ones
    other: Any  # the other factor: a row for each item, padded with zeros to whole vectors
    whole: Any  # its Gram matrix, or None


class _Gram:
    """In a kernel: the Gram matrix of one item at a time, of which the lower triangle is formed."""

    def __init__(self, parts: Grams, rank: Value) -> None:
        self.parts, self.rank = parts, rank
        self.matrix = scratch(rank, parts.other.shape[1])

    def _add_up(self, cells: Callable[[], Iterator[tuple[Any, Any]]]) -> None:
        """Sum over some items of the other factor with their weights, a few rows at a time."""
        other, rows = self.parts.other, range(_ROWS)
        for k in loop(0, self.rank, _ROWS):
            down = group_from(k, self.rank, _ROWS)
            for m in loop(0, down[-1] + 1, 2 * LANES):
                across = m, minimum(m + LANES, other.shape[1] - LANES)
                sums = [[Variable(spread(0)) for _ in rows] for _ in across]
                for j, weight in cells():
                    for place, column in zip(across, sums, strict=True):
                        weighted = other[j].vector(place) * weight
                        for row, total in zip(down, column, strict=True):
                            total.set(fma(weighted, other[j][row], total))
                for place, column in zip(across, sums, strict=True):
                    for row, total in zip(down, column, strict=True):
                        self.matrix[row, place] = total

    def form(self, i: Value) -> None:
        pattern, _, whole = self.parts
        first, last = pattern.pointers[i], pattern.pointers[i + 1]

        def listed() -> Iterator[tuple[Any, Any]]:
            return ((pattern.indices[c], pattern.values[c]) for c in loop(first, last))

        def not_listed() -> Iterator[tuple[Any, Any]]:
            upcoming = Variable(first)
            for j in loop(pattern.columns):
                cell = minimum(upcoming, last - 1)
                is_listed = (pattern.indices[cell] == j) & (pattern.values[cell] > 0)
                upcoming += is_listed
                yield j, where(is_listed, 0.0, 1.0)

        self._add_up(listed)
        if not whole:
            return
        cancelled = Variable(False)
        for k in loop(self.rank):
            for m in loop(k + 1):
                self.matrix[k, m] = whole[k, m] - self.matrix[k, m]
            cancelled.set(cancelled | (self.matrix[k, k] < _CANCELLED * whole[k, k]))
        with when(cancelled):  # then add up the known cells after all
            self._add_up(not_listed)

    def __getitem__(self, place: tuple[Any, Any]) -> Value:
        k, m = place
        below_diagonal: Value = self.matrix[maximum(k, m), minimum(k, m)]
        return below_diagonal


@block_kernel
def coordinate_descent(
    block: Block,
    X: Array,
    free: Array,
    parts: Grams,
    problem: coordinate.Problem,
    rounds: Value,
    out: Array,
) -> None:
    """The rule of `coordinate`, where each item's own matrix is added to the problem's.

    It leaves in `out` the product of that matrix with the item's new loadings.
    """
    rank, length = X.shape[0], parts.pattern.stop
    own, grams = _Gram(parts, rank), scratch(rank, rank, STRIP)
    for i in loop(block.first, minimum(block.last, length), STRIP):
        for u in loop(STRIP):
            own.form(minimum(i + u, length - 1))
            for k in loop(rank):
                for m in loop(k + 1):
                    grams[k, m, u] = own.matrix[k, m]
        for k in loop(rank):
            for m in loop(k + 1):
                grams[k, m, 0] = grams[m, k, 0] = entry(grams[k], m) + problem.gram[k, m]
        for _ in loop(rounds):
            coordinate.one_round(problem._replace(gram=grams), X, free, i)
        for k in loop(rank):
            whole, shared = (combinations(X, i, M, [k])[0] for M in (grams, problem.gram))
            out[k, i] = whole - shared


class Incomplete(NamedTuple):
    """Lower ``x @ (gram + quadratic) @ x / 2 - x @ product`` for each item, down to `lowest`.

    The free components come first, and `product` has a row for each.
    """

    grams: Grams
    squares: Any  # the diagonal of the Gram matrix of all the features
    quadratic: Any
    prior: Any  # what is added to that, times the item's `prior_weights`
    prior_weights: Any
    product: Any
    lowest: Any


def _improve(problem: Incomplete, i: Value, gram: _Gram, model: Quadratic, X: Array) -> Value:
    """Solve from the present coefficients, and tell whether they moved."""
    free, size, moved = problem.product.shape[0], Variable(0.0), Variable(False)
    for k in loop(free):
        size += abs(X[k, i]) * sqrt(gram.matrix[k, k])
    for k in loop(free):
        slope, diagonal = Variable(-problem.product[k, i]), gram.matrix[k, k]
        for m in loop(gram.rank):
            slope += gram[k, m] * X[m, i]
        for m in loop(free):
            model.matrix[k, m] = gram[k, m]
        model.slopes[k], model.room[k] = slope, X[k, i] - problem.lowest
        # A component that has only a floor at the known cells would need an absurd coefficient.
        seen = diagonal > NEGLIGIBLE**2 * problem.squares[k]
        rounding = SLACK * (size * sqrt(diagonal) + abs(problem.product[k, i])) + TINY
        model.least_slope[k] = where(seen, rounding, np.inf)
        model.least_pivot[k] = WEAK_PIVOT * diagonal
    model.solve(free)
    for k in loop(free):
        X[k, i] = X[k, i] + model.step[k]
        moved.set(moved | (model.step[k] != 0))
    return moved


@block_kernel
def least_squares(
    block: Block, problem: Incomplete, X: Array, most_steps: Value, settled: Array
) -> None:
    """Set the free components of X for each item, and mark the items that settled."""
    free, steps, moved = problem.product.shape[0], Variable(0), Variable(True)
    model, gram = Quadratic(free), _Gram(problem.grams, X.shape[0])
    for i in loop(block.first, block.last):
        gram.form(i)
        for k in loop(free):
            for m in loop(k + 1):
                added = fma(problem.prior[k, m], problem.prior_weights[i], problem.quadratic[k, m])
                gram.matrix[k, m] = gram.matrix[k, m] + added
        steps.set(0)
        moved.set(True)
        with repeat_while(lambda: moved & (steps < most_steps)):
            moved.set(_improve(problem, i, gram, model, X))
            steps.set(steps + 1)
        settled[i] = ~moved

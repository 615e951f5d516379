"""Least squares for items with missing cells, which gives each a Gram matrix of its own."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels import coordinate
from pynmfr.kernels.factor import (
    NEGLIGIBLE,
    STRIP,
    TINY,
    Factor,
    combinations,
    entry,
    group_from,
    strip,
    strip_of,
)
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
from pynmfr.kernels.program import Stage
from pynmfr.kernels.sparse import Rows

# A difference below this share of its terms has lost too many digits.
_CANCELLED = 1e-4
_ROWS = 4  # of a Gram matrix, whose sums stay in registers


class Grams(NamedTuple):
    """What each item's Gram matrix is made of: the other factor at the item's known cells."""

    pattern: Rows  # the weights of each item's known cells or, with `whole`, ones at its missing
    other: Any  # the other factor: a row for each item, padded with zeros to whole vectors
    whole: Any  # its Gram matrix, or None
    faint: Any = (
        None  # a strength, and `Rows` of what it multiplies to give a missing cell's weight
    )
    scales: Any = None  # with `whole`: weights of the items, and of those of the other factor


class Own(NamedTuple):
    """For each item: ``x @ (weight * gram + diag(diagonal)) @ x / 2 - x @ pull``."""

    pull: Any  # these two have a column for each item, and are never negative
    diagonal: Any
    grams: Grams | None = None  # of which each item's is made
    weights: Any = None


class Gram:
    """In a kernel: the Gram matrix of one item at a time, of which the lower triangle is formed."""

    def __init__(self, parts: Grams, rank: Value) -> None:
        self.parts, self.rank = parts, rank
        self.matrix = scratch(rank, parts.other.shape[1])

    def _add_up(self, cells: Callable[[], Iterator[tuple[Any, Any]]]) -> None:
        """Sum over some items of the other factor with their weights, a few rows at a time."""
        for k in loop(0, self.rank, _ROWS):
            down = group_from(k, self.rank, _ROWS)
            for m in loop(0, down[-1] + 1, 2 * LANES):
                with when(m + LANES <= down[-1]):
                    self._add_block(cells(), down, [m, m + LANES])
                with when(m + LANES > down[-1]):
                    self._add_block(cells(), down, [m])

    def _add_block(self, cells: Iterator[Any], down: list[Value], across: list[Value]) -> None:
        other, sums = self.parts.other, [[Variable(spread(0)) for _ in down] for _ in across]
        for j, weight in cells:
            for place, column in zip(across, sums, strict=True):
                weighted = other[j].vector(place) * weight
                for row, total in zip(down, column, strict=True):
                    total.set(fma(weighted, other[j][row], total))
        for place, column in zip(across, sums, strict=True):
            for row, total in zip(down, column, strict=True):
                self.matrix[row, place] = total

    def form(self, i: Value) -> None:
        pattern, _, whole, faint, scales = self.parts
        scale = scales[0][i] if scales else 1.0
        first, last = pattern.pointers[i], pattern.pointers[i + 1]

        def kept(cell: Value) -> Any:
            return faint[0][0] * faint[1].values[cell] if faint else 0.0

        def listed() -> Iterator[tuple[Any, Any]]:
            for c in loop(first, last):
                yield pattern.indices[c], pattern.values[c] - (kept(c) if whole else 0.0)
            for c in (
                loop(faint[1].pointers[i], faint[1].pointers[i + 1]) if faint and not whole else ()
            ):
                yield faint[1].indices[c], kept(c)

        def not_listed() -> Iterator[tuple[Any, Any]]:
            upcoming = Variable(first)
            for j in loop(pattern.columns):
                cell = minimum(upcoming, last - 1)
                is_listed = pattern.indices[cell] == j  # the padding after them is at 0
                upcoming += is_listed
                yield j, where(is_listed, kept(cell), scale * scales[1][j] if scales else 1.0)

        self._add_up(listed)
        if not whole:
            return
        cancelled = Variable(False)
        for k in loop(self.rank):
            for m in loop(k + 1):
                self.matrix[k, m] = whole[k, m] * scale - self.matrix[k, m]
            cancelled.set(cancelled | (self.matrix[k, k] < _CANCELLED * whole[k, k] * scale))
        with when(cancelled):  # then add up the known cells after all
            self._add_up(not_listed)

    def __getitem__(self, place: tuple[Any, Any]) -> Value:
        k, m = place
        below_diagonal: Value = self.matrix[maximum(k, m), minimum(k, m)]
        return below_diagonal


@block_kernel
def _multiply_pairs(block: Block, Y: Array, out: Array) -> None:
    for k in loop(Y.shape[0]):
        for m in loop(k + 1):
            for i in loop(block.first, block.last, STRIP):
                out[k * (k + 1) // 2 + m, i] = strip(Y, k, i) * strip(Y, m, i)


def pairs(X: Factor, Y: Factor) -> tuple[Stage, Factor, Factor]:
    """Return factors with a component for each entry of a Gram matrix, and the step that fills Y's.

    The product of the weights with Y's pairs holds the Gram matrices of all the items of X.
    """
    of_x, of_y = (Factor(Z.rank * (Z.rank + 1) // 2, Z.length, Z.long, Z.cuts) for Z in (X, Y))
    return Y.each_block(_multiply_pairs(Y.values, of_y.values)), of_x, of_y


class Formed(NamedTuple):
    """The Gram matrices of all items, laid out like `pairs`: ``known + strength[0] * faint``."""

    known: Any
    faint: Any = None
    strength: Any = None


def _gather(parts: Grams | Formed, own: Gram | None, i: Value, grams: Array) -> None:
    """Fill the lower triangles of the Gram matrices of a strip of items."""
    rank = grams.shape[0]
    if isinstance(parts, Formed):
        for k in loop(rank):
            for m in loop(k + 1):
                pair = k * (k + 1) // 2 + m
                added = strip(parts.faint, pair, i) * parts.strength[0] if parts.faint else 0.0
                grams[k, m, 0] = strip(parts.known, pair, i) + added
        return
    assert own
    for u in loop(STRIP):
        own.form(minimum(i + u, parts.pattern.stop - 1))
        for k in loop(rank):
            for m in loop(k + 1):
                grams[k, m, u] = own.matrix[k, m]


class Drawn(NamedTuple):
    """What a prior adds for an item x: ``strength[0] * (weight * x @ gram @ x / 2 - x @ pull)``."""

    strength: Any
    pull: Any  # laid out like the factor
    gram: Any = None
    weights: Any = None  # of that, for each item


@block_kernel
def coordinate_descent(
    block: Block,
    X: Array,
    free: Array,
    parts: Grams | Formed,
    problem: coordinate.Problem,
    prior: Drawn | None,
    rounds: Value,
    out: Array,
) -> None:
    """The rule of `coordinate`, where each item's own matrix is added to the problem's.

    It fills `out` so that the objective, but for the problem's own terms, is ``vdot(X, out)``.
    """
    rank = X.shape[0]
    own, grams = Gram(parts, rank) if isinstance(parts, Grams) else None, scratch(rank, rank, STRIP)
    product, pull = scratch(rank, STRIP), scratch(rank, STRIP)
    for i in loop(block.first, block.last, STRIP):
        _gather(parts, own, i, grams)
        for k in loop(rank):
            pull[k, 0] = strip(prior.pull, k, i) * prior.strength[0] if prior else strip_of(0)
            product[k, 0] = strip(pull, k, 0) + strip(problem.product, k, i)
            for m in loop(k + 1):
                added = problem.gram[k, m] if problem.gram else 0.0
                if prior and prior.gram:
                    weights = prior.weights.vector(i, lanes=STRIP)
                    added = weights * (prior.gram[k, m] * prior.strength[0]) + added
                grams[k, m, 0] = grams[m, k, 0] = entry(grams[k], m) + added
        of_strip = problem._replace(gram=grams, product=product.starting_at(0, -i))
        for _ in loop(rounds):
            coordinate.one_round(of_strip, X, free, i)
        for k in loop(rank):
            (whole,) = combinations(X, i, grams, [k])
            (given,) = combinations(X, i, problem.gram, [k]) if problem.gram else (0.0,)
            out[k, i] = (whole - given) * 0.5 - strip(pull, k, 0)


class Incomplete(NamedTuple):
    """Lower ``x @ (gram + quadratic) @ x / 2 - x @ product`` for each item, down to `lowest`.

    The free components come first, and `product` has a row for each.
    """

    grams: Grams
    squares: Any  # the diagonal of the Gram matrix of all the features
    quadratic: Any
    own: Own  # whose pull is in `product` already
    product: Any
    lowest: Any


def _improve(problem: Incomplete, i: Value, gram: Gram, model: Quadratic, X: Array) -> Value:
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
    model, gram = Quadratic(free), Gram(problem.grams, X.shape[0])
    own, of_prior = problem.own, problem.own.grams and Gram(problem.own.grams, X.shape[0])
    for i in loop(block.first, block.last):
        gram.form(i)
        if of_prior:
            of_prior.form(i)
        for k in loop(X.shape[0]):
            for m in loop(k + 1):
                if of_prior:
                    gram.matrix[k, m] = fma(of_prior[k, m], own.weights[i], gram.matrix[k, m])
                with when(k < free):
                    added = problem.quadratic[k, m] + where(k == m, own.diagonal[k, i], 0.0)
                    gram.matrix[k, m] = gram.matrix[k, m] + added
        steps.set(0)
        moved.set(True)
        with repeat_while(lambda: moved & (steps < most_steps)):
            moved.set(_improve(problem, i, gram, model, X))
            steps.set(steps + 1)
        settled[i] = ~moved

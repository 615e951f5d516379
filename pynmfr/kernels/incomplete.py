"""Least squares for samples with missing cells, which gives each a Gram matrix of its own."""

from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels.factor import NEGLIGIBLE, TINY
from pynmfr.kernels.jit import (
    LANES,
    Array,
    Block,
    Value,
    Variable,
    block_kernel,
    fma,
    loop,
    repeat_while,
    scratch,
    sqrt,
    when,
    where,
)
from pynmfr.kernels.nnls import SLACK, WEAK_PIVOT
from pynmfr.kernels.pivoting import Quadratic
from pynmfr.kernels.sparse import Rows


class Incomplete(NamedTuple):
    """Lower ``x @ (gram + quadratic) @ x / 2 - x @ product`` for each item, down to `lowest`.

    The free components come first, and `whole`, `quadratic` and `product` have a row for each.
    """

    missing: Rows
    mostly_missing: Any  # marks the items whose `gram` is summed, not subtracted from the whole
    basis: Any  # a row for each feature, padded with zeros to whole vectors
    whole: Any  # the Gram matrix of all the features
    quadratic: Any
    product: Any
    lowest: Any


def _find_gram(problem: Incomplete, i: Value, gram: Array, signs: Array) -> None:
    missing, basis, (free, rank) = problem.missing, problem.basis, problem.whole.shape
    summed = problem.mostly_missing[i]
    for j in loop(missing.columns):
        signs[j] = summed
    for cell in loop(missing.pointers[i], missing.pointers[i + 1]):
        signs[missing.indices[cell]] = signs[missing.indices[cell]] - missing.values[cell]
    for k in loop(free):
        for m in loop(gram.shape[1]):
            gram[k, m] = 0
        with when(~summed):
            for m in loop(rank):
                gram[k, m] = problem.whole[k, m]
    for j in loop(missing.columns):
        with when(signs[j] != 0):
            for k in loop(free):
                weight = basis[j, k] * signs[j]
                for m in loop(0, rank, LANES):
                    gram[k, m] = fma(basis.vector(j, m), weight, gram.vector(k, m))
    for k in loop(free):
        for m in loop(free):
            gram[k, m] = gram[k, m] + problem.quadratic[k, m]


def _improve(problem: Incomplete, i: Value, gram: Array, model: Quadratic, X: Array) -> Value:
    """Solve from the present coefficients, and tell whether they moved."""
    (free, rank), size, moved = problem.whole.shape, Variable(0.0), Variable(False)
    for k in loop(free):
        size += abs(X[k, i]) * sqrt(gram[k, k])
    for k in loop(free):
        slope, diagonal = Variable(-problem.product[k, i]), gram[k, k]
        for m in loop(rank):
            slope += gram[k, m] * X[m, i]
        for m in loop(free):
            model.matrix[k, m] = gram[k, m]
        model.slopes[k], model.room[k] = slope, X[k, i] - problem.lowest
        # A component that has only a floor at the known cells would need an absurd coefficient.
        seen = diagonal > NEGLIGIBLE**2 * problem.whole[k, k]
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
    free, steps, moved = problem.whole.shape[0], Variable(0), Variable(True)
    model, gram = Quadratic(free), scratch(free, problem.basis.shape[1])
    signs = scratch(problem.missing.columns)
    for i in loop(block.first, block.last):
        _find_gram(problem, i, gram, signs)
        steps.set(0)
        moved.set(True)
        with repeat_while(lambda: moved & (steps < most_steps)):
            moved.set(_improve(problem, i, gram, model, X))
            steps.set(steps + 1)
        settled[i] = ~moved

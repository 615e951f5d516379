"""R's matrix product, inverse and ``max.col``.

The first two round as R does with its own BLAS on x86: each sum runs from first to last, and no
multiplication is fused with an addition.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pynmfr.common.types import Floats, Integers
from pynmfr.kernels.blocks import padded
from pynmfr.kernels.factor import group_from
from pynmfr.kernels.jit import (
    LANES,
    Array,
    Value,
    Variable,
    kernel,
    loop,
    maximum,
    minimum,
    when,
    where,
)
from pynmfr.rbase.generators import Stream

TIE = 1e-5  # entries of a row that differ by at most this share of its largest one are tied
_ROWS_AT_ONCE, _TERMS_IN_CACHE = 8, 128


def with_padded_rows(rows: int, columns: int) -> Floats:
    """Return zeros with at least so many columns, so that a row is a number of whole vectors."""
    return np.zeros((rows, padded(columns, LANES)))


@kernel
def _add_product(A: Array, B: Array, out: Array) -> None:
    for first in loop(0, B.shape[0], _TERMS_IN_CACHE):
        for top in loop(0, out.shape[0], _ROWS_AT_ONCE):
            rows = group_from(top, out.shape[0], _ROWS_AT_ONCE)
            for column in loop(0, out.shape[1], LANES):
                sums = [Variable(out.vector(row, column)) for row in rows]
                for term in loop(first, minimum(first + _TERMS_IN_CACHE, B.shape[0])):
                    right = B.vector(term, column)
                    for row, total in zip(rows, sums, strict=True):
                        total += A[row, term] * right
                for row, total in zip(rows, sums, strict=True):
                    out[row, column] = total


def product(A: Any, B: Floats) -> Floats:
    """Return ``A %*% B`` with padded rows, for a narrow B. A may be sparse."""
    out = with_padded_rows(A.shape[0], B.shape[1])
    if isinstance(A, np.ndarray):
        right = with_padded_rows(*B.shape)
        right[:, : B.shape[1]] = B
        _add_product(np.require(A, float, "A"), right, out).run()
    else:
        out[:, : B.shape[1]] = A @ B  # SciPy adds from first to last too
    return out[:, : B.shape[1]]


def eliminate(table: Array, size: Value) -> None:
    """In a kernel: turn the rows ``[A, I]`` into ``[., inverse of A]``, as ``solve(A)`` does.

    The rows of `table` need room for one vector beyond their ``2 * size`` entries.
    """

    def subtract(row: Value, multiple: Value, other: Value, start: Value) -> None:
        for j in loop(start, 2 * size, LANES):
            table[row, j] = table.vector(row, j) - multiple * table.vector(other, j)

    for k in loop(size):
        largest = Variable(k)
        for row in loop(k + 1, size):
            largest.set(where(abs(table[row, k]) > abs(table[largest, k]), row, largest))
        with when(largest != k):
            for j in loop(2 * size):
                table[k, j], table[largest, j] = table[largest, j], table[k, j]
        inverse = 1 / table[k, k]
        for row in loop(k + 1, size):
            subtract(row, table[row, k] * inverse, k, k + 1)
    for from_the_end in loop(size):
        k = size - 1 - from_the_end
        for j in loop(size, 2 * size, LANES):
            table[k, j] = table.vector(k, j) / table[k, k]
        for row in loop(k):
            subtract(row, table[row, k], k, size)


def largest_of(uniform: Callable[[], Value], row: Array) -> Value:
    """In a kernel: find a row's largest entry, with a draw for each tie with the largest so far."""
    size = Variable(0.0)
    for k in loop(row.shape[0]):
        size.set(where(abs(row[k]) < math.inf, maximum(size, abs(row[k])), size))
    best, value, tied = Variable(0), Variable(row[0]), Variable(1)
    for k in loop(1, row.shape[0]):
        leads = row[k] > value + TIE * size
        with when(~leads & (row[k] >= value - TIE * size)):
            tied += 1
            best.set(where(tied * uniform() < 1, k, best))
        for state, fresh in (best, k), (value, row[k]), (tied, 1):
            state.set(where(leads, fresh, state))
    return best.get()


@kernel
def _largest_of_each(draw: Any, words: Array, rows: Array, out: Array) -> None:
    for i in loop(out.shape[0]):
        out[i] = largest_of(partial(draw, words), rows[i])


def max_col(stream: Stream, rows: Floats) -> Integers:
    """Return the position of each row's largest entry, breaking near ties at random."""
    stream.feed(_largest_of_each, rows, found := np.empty(len(rows), np.int64))
    return found

"""Sums over the items of a factor. Each block's share is formed apart, and added in order."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.kernels.factor import STRIP, Factor, group_from, strip, strip_of
from pynmfr.kernels.jit import (
    LANES,
    REGISTERS,
    Array,
    Block,
    Constant,
    Value,
    Variable,
    block_kernel,
    fma,
    kernel,
    lane_sum,
    lane_sums,
    loop,
    minimum,
    spread,
)
from pynmfr.kernels.program import Program, Steps
from pynmfr.kernels.threads import ONE_THREAD, Threads

_ITEMS_IN_CACHE = 512


@dataclass(frozen=True)
class Sums:
    """Steps for a program, and the array `out` that they fill."""

    steps: Steps
    out: Floats

    def __iter__(self) -> Iterator[Steps]:
        yield self.steps

    def now(self, threads: Threads = ONE_THREAD) -> Floats:
        """Take the steps, and return the sums."""
        Program(self.steps, threads).run()
        return self.out


NO_SUMS = Sums(None, cast(Floats, None))  # for a part of a rule that is left out


@block_kernel
def _sum_terms(block: Block, term: Any, arrays: tuple[Array, ...], shares: Array) -> None:
    for k in loop(arrays[0].shape[0]):
        total = Variable(strip_of(0))
        for i in loop(block.first, block.last, STRIP):
            total += term(*(strip(X, k, i) for X in arrays))
        shares[block.number, k] = lane_sum(total)


@kernel
def _add_blocks(shares: Array, out: Array) -> None:
    for k in loop(out.shape[0]):
        total = Variable(0.0)
        for number in loop(shares.shape[0]):
            total += shares[number, k]
        out[k] = total


def sums_of(term: Any, X: Factor, *others: Floats) -> Sums:
    """Sum, for each component, a `term` of X's values and of `others` that are laid out like it."""
    shares, out = np.zeros((len(X.cuts) - 1, X.rank)), np.zeros(X.rank)
    each_block = X.each_block(_sum_terms(term, (X.values, *others), shares))
    return Sums((each_block, _add_blocks(shares, out)), out)


def _itself(x: Value) -> Value:
    return x


def _times(x: Value, y: Value) -> Value:
    return x * y


def totals(X: Factor) -> Sums:
    """Sum each component over its items."""
    return sums_of(_itself, X)


def inner_products(X: Factor, other: Floats) -> Sums:
    """Multiply each component of X with the same one of `other`."""
    return sums_of(_times, X, other)


@block_kernel
def _upper_triangle(block: Block, left: Array, right: Array, shares: Array, rows: int) -> None:
    rank, out = left.shape[0], shares[block.number]
    for k in loop(out.shape[0]):
        for m in loop(0, rank, 4):
            out[k, m] = spread(0, 4)
    for first in loop(block.first, block.last, _ITEMS_IN_CACHE):
        for m in loop(0, rank, 4):
            for k in loop(0, minimum(m + 4, rank), rows):
                sums = [[Variable(spread(0)) for _ in range(4)] for _ in range(rows)]
                down, across = group_from(k, rank, rows), group_from(m, rank)
                for i in loop(first, minimum(first + _ITEMS_IN_CACHE, block.last), LANES):
                    xs = [left.vector(row, i) for row in down]
                    for c, column in enumerate(across):
                        y = right.vector(column, i)
                        for x, row in zip(xs, sums, strict=True):
                            row[c].set(fma(x, y, row[c]))
                for offset, row in enumerate(sums):
                    out[k + offset, m] = out.vector(k + offset, m, lanes=4) + lane_sums(row)


@kernel
def _add_triangles(shares: Array, out: Array) -> None:
    for k in loop(out.shape[0]):
        for m in loop(k, out.shape[0]):
            total = Variable(0.0)
            for number in loop(shares.shape[0]):
                total += shares[number, k, m]
            out[k, m] = out[m, k] = total


def gram(X: Factor, other: Floats | None = None) -> Sums:
    """Multiply X by the transpose of itself, or of an `other` that keeps the result symmetric."""
    shares, out = np.zeros((len(X.cuts) - 1, X.rank + 3, X.rank + 3)), np.zeros((X.rank, X.rank))
    rows = Constant(REGISTERS // 8)
    triangle = _upper_triangle(X.values, X.values if other is None else other, shares, rows)
    return Sums((X.each_block(triangle), _add_triangles(shares, out)), out)


@kernel
def _add(a: Array, b: Array, out: Array) -> None:
    for i in loop(out.shape[0]):
        out[i] = a[i] + b[i]


def plus(sums: Floats | None, more: Floats | None) -> Sums:
    """Add a constant array to sums that earlier steps have formed. Either may be left out."""
    if more is None or sums is None:
        return Sums(None, cast(Floats, more if sums is None else sums))
    out = np.zeros(sums.shape)
    return Sums(_add(sums.ravel(), more.ravel(), out.ravel()), out)

"""Least squares by rounds of exact coordinate steps: accelerated fast HALS.

Cichocki and Phan (2009), IEICE Transactions on Fundamentals E92-A(3), 708-721; Gillis and
Glineur (2012), Neural Computation 24(4), 1085-1105.
"""

from typing import Any, NamedTuple

from pynmfr.kernels.factor import STRIP, combinations, entry, group_from, strip, strip_of
from pynmfr.kernels.jit import (
    Array,
    Block,
    Value,
    Variable,
    block_kernel,
    fma,
    kernel,
    lane_sum,
    loop,
    maximum,
    repeat_while,
    when,
    where,
)
from pynmfr.kernels.terms import part_at

ALPHA, EPS = 0.5, 0.1  # Gillis and Glineur's settings
# The products cost far less here than Gillis and Glineur's count assumes. Of limits from 1 to 12,
# this one did best over the benchmarks of hals.
MOST_ROUNDS = 8
ALMOST_ZERO = 1e-16


def rounds_worth_making(rho: float, alpha: float = ALPHA) -> int:
    """Return the most rounds to make where the products cost as much as `rho` of them."""
    return int(min(1 + alpha * rho, 10**9))


class Problem(NamedTuple):
    """Lower ``x @ (gram + diag(diagonal)) @ x / 2 - x @ (product - linear)`` over x >= 0."""

    gram: Any  # for all items; or with a third axis, for each item of one strip
    product: Any
    linear: Any = None  # these two are as in `Terms`
    diagonal: Any = None
    signed: bool = False  # whether x may be negative after all


def one_round(problem: Problem, X: Array, free: Array, i: Value) -> Value:
    """Step along each component of one strip, and return the squares of the changes.

    The slopes of four components are formed together, and then corrected for the steps of
    those before them.
    """
    rank, G, moved = X.shape[0], problem.gram, Variable(strip_of(0))
    for first in loop(0, rank, 4):
        group = group_from(first, rank)
        slopes = combinations(X, i, G, group)
        for c, k in enumerate(group):
            change = Variable(strip_of(0))
            with when((first + c < rank) & free[k]):
                gain, old, bend = strip(problem.product, k, i), strip(X, k, i), entry(G[k], k)
                if problem.linear is not None:
                    gain = gain - part_at(problem.linear, k, i)
                if problem.diagonal:
                    own = part_at(problem.diagonal, k, i)
                    gain, bend = gain - old * own, bend + own
                stepped = fma(gain - slopes[c], 1 / bend, old)
                stepped = stepped if problem.signed else maximum(stepped, 0.0)
                X[k, i] = new = where(bend > 0, stepped, old if problem.signed else 0.0)
                change.set(new - old)
            moved.set(fma(change, change, moved))
            for later in range(c + 1, len(group)):
                slopes[later] = fma(change, entry(G[group[later]], k), slopes[later])
    return moved


@block_kernel
def coordinate_descent(
    block: Block, X: Array, free: Array, problem: Problem, rounds: Value
) -> None:
    """The rule that makes so many rounds over the free components."""
    for i in loop(block.first, block.last, STRIP):
        for _ in loop(rounds):
            one_round(problem, X, free, i)


@kernel
def descend_until_settled(
    X: Array, length: Value, free: Array, problem: Problem, rounds: Value, eps: Value, floor: Value
) -> None:
    """Make rounds over all the items, until one moves them by `eps` of what the first did.

    A component that ends all zero is set to `floor`.
    """
    number, enough, settled = Variable(0), Variable(0.0), Variable(False)
    with repeat_while(lambda: (number < rounds) & ~settled):
        moved = Variable(strip_of(0))
        for i in loop(0, length, STRIP):
            moved += one_round(problem, X, free, i)
        with when(number == 0):
            enough.set(eps * eps * lane_sum(moved))
        settled.set((number > 0) & (lane_sum(moved) <= enough))
        number += 1
    for k in loop(X.shape[0]):
        with when(_is_zero(X[k], length)):
            for i in loop(length):
                X[k, i] = floor


def _is_zero(x: Array, length: Value) -> Value:
    """Tell whether a component is all zero. Usually its first items show that it is not."""
    zeros = Variable(0)
    with repeat_while(lambda: (zeros < length) & (x[where(zeros < length, zeros, 0)] == 0)):
        zeros += 1
    return zeros >= length

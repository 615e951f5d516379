"""The path that R's solver of non-negative least squares takes, with the draws that it makes.

Van Benthem and Keenan (2004), Journal of Chemometrics 18(10), 441-450: Lawson and Hanson's method,
with all problems in step so that those with the same passive variables share an inverse.

`kernels.nnls` reaches the same optimum sooner. But R picks each pivot with ``max.col``, which draws
at every tie, so only this path tells where R's generator stands afterwards.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from pynmfr.common.types import Floats, Integers
from pynmfr.kernels.blocks import padded
from pynmfr.kernels.jit import (
    LANES,
    Array,
    Value,
    Variable,
    kernel,
    loop,
    repeat_while,
    scratch,
    spread,
    when,
    where,
)
from pynmfr.rbase.generators import Stream
from pynmfr.rbase.matrices import eliminate, largest_of, with_padded_rows

_RETREATS_A_VARIABLE = 3  # R's limit. Beyond it, negative values stay in the solution.
_ROUNDS_A_VARIABLE = 100  # R has no limit, and may never return


class _Problems:
    """In a kernel: a list of problems, which a pass can thin out."""

    def __init__(self, most: Value) -> None:
        self.numbers, self.count = scratch(most, dtype=np.int64), Variable(0)

    def add_if(self, wanted: Value, j: Value) -> None:
        self.numbers[self.count] = j
        self.count += wanted

    def keep(self, step: Callable[[Value], Value]) -> None:
        """Take a `step` on each problem in turn, and keep those for which it returns True."""
        count = self.count.get()
        self.count.set(0)
        for place in loop(count):
            self.add_if(step(j := self.numbers[place]), j)


class _Search:
    """In a kernel: the problems' passive variables, last feasible points and solutions X."""

    def __init__(
        self, uniform: Callable[[], Value], gram: Array, wanted: Array, X: Array, codes: Array
    ) -> None:
        self.uniform, self.gram, self.wanted, self.X, self.codes = uniform, gram, wanted, X, codes
        count, self.rank = wanted.shape
        rank, width = self.rank, padded(self.rank, LANES)
        self.passive, self.feasible = scratch(count, rank, dtype=bool), scratch(count, rank)
        self.scores, self.members = scratch(rank), scratch(rank, dtype=np.int64)
        self.table = scratch(rank, 2 * rank + LANES)
        # The inverses that were last used, transposed, each with the code of its passive set.
        self.slots = where(rank <= 16, 1021, where(rank <= 64, 61, 1))  # a few megabytes at most
        self.inverses = scratch(self.slots, rank, width)
        self.held = scratch(self.slots, dtype=np.int64)
        for slot in loop(self.slots):
            self.held[slot] = -1

    def _invert(self, passive: Array, out: Array) -> None:
        members, table, size = self.members, self.table, Variable(0)
        for k in loop(self.rank):
            members[size] = k
            size += passive[k]
            for m in loop(0, self.rank, LANES):
                out[k, m] = spread(0)
        for a in loop(size):
            for b in loop(size):
                table[a, b], table[a, size + b] = self.gram[members[a], members[b]], a == b
            table[a, 2 * size] = spread(0)
        eliminate(table, size.get())
        for a in loop(size):
            for b in loop(size):
                out[members[b], members[a]] = table[a, size + b]

    def solve(self, j: Value) -> Value:
        """Solve for the passive variables, and tell whether one is negative."""
        code, negative = Variable(0), Variable(False)
        for k in loop(self.rank):
            code += self.passive[j, k] * self.codes[k]
        inverse = self.inverses[slot := code % self.slots]
        with when(self.held[slot] != code):
            self.held[slot] = code
            self._invert(self.passive[j], inverse)
        for m in loop(0, self.rank, LANES):
            total = Variable(spread(0))
            for k in loop(self.rank):
                total += self.wanted[j, k] * inverse.vector(k, m)
            self.X[j, m] = total
        for k in loop(self.rank):
            negative.set(negative | (self.X[j, k] < 0))
        return negative.get()

    def begin(self, j: Value) -> Value:
        """Clip the solution without bounds, and tell whether that held any variable at zero."""
        for k in loop(self.rank):
            self.passive[j, k] = True
        self.solve(j)
        clipped = Variable(False)
        for k in loop(self.rank):
            self.passive[j, k] = positive = self.X[j, k] > 0
            self.feasible[j, k] = where(positive, self.X[j, k], 0.0)
            clipped.set(clipped | ~positive)
        return clipped.get()

    def retreat(self, j: Value) -> Value:
        """Go toward X until a variable reaches zero, hold it there, and `solve` again."""
        now, x = self.feasible[j], self.X[j]
        for k in loop(self.rank):
            self.scores[k] = -where(x[k] < 0, now[k] / (now[k] - x[k]), math.inf)
        first = largest_of(self.uniform, self.scores)
        for k in loop(self.rank):
            now[k] = now[k] + self.scores[first] * (now[k] - x[k])
        now[first], self.passive[j, first] = 0.0, False
        return self.solve(j)

    def release(self, j: Value) -> Value:
        """Let the held variable in that has most to gain, and tell whether any had."""
        gains = Variable(False)
        for k in loop(self.rank):
            fitted = Variable(0.0)
            for m in loop(self.rank):
                fitted += self.gram[k, m] * self.X[j, m]
            self.scores[k] = gain = where(self.passive[j, k], 0.0, self.wanted[j, k] - fitted)
            self.feasible[j, k] = self.X[j, k]
            gains.set(gains | (gain > 0))
        with when(gains):
            self.passive[j, largest_of(self.uniform, self.scores)] = True
        return gains.get()


@kernel
def _in_step(draw: Any, words: Array, gram: Array, wanted: Array, X: Array, codes: Array) -> None:
    search = _Search(partial(draw, words), gram, wanted, X, codes)
    unsolved, infeasible = _Problems(X.shape[0]), _Problems(X.shape[0])
    for j in loop(X.shape[0]):
        unsolved.add_if(search.begin(j), j)
    retreats = Variable(_RETREATS_A_VARIABLE * search.rank)
    rounds = Variable(_ROUNDS_A_VARIABLE * search.rank)
    with repeat_while(lambda: (unsolved.count > 0) & (rounds > 0)):
        infeasible.count.set(0)
        for place in loop(unsolved.count):
            infeasible.add_if(search.solve(j := unsolved.numbers[place]), j)
        with repeat_while(lambda: (infeasible.count > 0) & (retreats > 0)):
            infeasible.keep(search.retreat)
            retreats -= 1
        unsolved.keep(search.release)
        rounds -= 1


@cache
def _codes(rank: int) -> Integers:
    """Return a number for each variable, such that two sets of them all but never sum alike."""
    return np.array([pow(3, k, 2**47 - 115) for k in range(rank)])


def solve_as_r(stream: Stream, gram: Floats, wanted: Floats) -> Floats:
    """Minimise ``x @ gram @ x / 2 - x @ b`` over x >= 0 for each row b of `wanted`; a row each."""
    X = with_padded_rows(*wanted.shape)
    stream.feed(_in_step, gram, wanted, X, _codes(len(gram)))
    return X[:, : wanted.shape[1]]

"""Exact non-negative least squares on the normal equations, a strip of problems at a time.

Each lane holds one problem, and factorises the whole Gram matrix with a zero pivot for
every variable held at zero, so that all lanes do the same arithmetic.

The search starts from the variables that are positive in X and exchanges all the wrong
ones at once (Kim and Park 2011, SIAM Journal on Scientific Computing 33(6), 3261-3281).
In an alternating fit that takes a round or two. It can cycle, so a lane that does not
settle starts again by Lawson and Hanson's method, which is slower but always descends.
"""

from typing import Any

from pynmfr.kernels.factor import STRIP, TINY, strip, strip_of
from pynmfr.kernels.jit import (
    Array,
    Block,
    Value,
    Variable,
    block_kernel,
    fma,
    lane_sum,
    loop,
    maximum,
    minimum,
    repeat_while,
    scratch,
    sqrt,
    when,
    where,
)

# A pivot below this share of its diagonal entry is rounding: the variable depends on others.
WEAK_PIVOT = 1e-14
# A slope within this share of the terms that make it up is rounding too.
SLACK = 1e-14
_EXCHANGES = 10


class _Strips:
    """In a kernel: an array whose entries are strips."""

    def __init__(self, *shape: Value) -> None:
        self.array = scratch(*shape, STRIP)

    def __getitem__(self, key: Any) -> Value:
        return self.array.vector(*key if isinstance(key, tuple) else (key,), lanes=STRIP)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.array[key] = strip_of(value)


class _Search:
    """In a kernel: the state of a strip of problems. `passive` is 1 where a variable may rise."""

    def __init__(self, gram: Array) -> None:
        self.gram, self.rank = gram, gram.shape[0]
        self.wanted, self.passive, self.inverse = (_Strips(self.rank) for _ in range(3))
        self.trial, self.feasible, self.gain = (_Strips(self.rank) for _ in range(3))
        self.triangle, self.row = _Strips(self.rank, self.rank | 1), _Strips(self.rank)

    def solve(self) -> None:
        """Solve for the passive variables by an LDL' factorisation, with the rest at zero."""
        gram, rank, triangle, row, trial = self.gram, self.rank, self.triangle, self.row, self.trial
        for k in loop(rank):
            forward = Variable(self.wanted[k])
            for m in loop(k):
                row[m] = -triangle[k, m] * self.inverse[m]
                forward.set(fma(row[m], trial[m], forward))
            trial[k] = forward
            for j in loop(k, rank):
                entry = Variable(strip_of(gram[j, k]))
                for m in loop(k):
                    entry.set(fma(triangle[j, m], row[m], entry))
                triangle[j, k] = entry
            pivot = triangle[k, k]
            self.inverse[k] = where(pivot > WEAK_PIVOT * gram[k, k], self.passive[k] / pivot, 0.0)
        for from_the_end in loop(rank):
            k, known = rank - 1 - from_the_end, Variable(strip_of(0))
            for j in loop(k + 1, rank):
                known.set(fma(triangle[j, k], trial[j], known))
            trial[k] = (trial[k] - known) * self.inverse[k]

    def find_gains(self) -> None:
        """Find how steeply the loss falls with each variable that is held at zero."""
        gram, size = self.gram, Variable(strip_of(0))
        for m in loop(self.rank):
            size.set(fma(maximum(self.trial[m], 0.0), sqrt(gram[m, m]), size))
        for k in loop(self.rank):
            gain = Variable(self.wanted[k])
            for m in loop(self.rank):
                gain.set(fma(self.trial[m], -gram[k, m], gain))
            scaled = gain * (1 / sqrt(gram[k, k] + TINY)) - size * SLACK
            self.gain[k] = where(self.inverse[k] > 0, 0.0, scaled)

    def exchange(self) -> Value:
        """Swap every wrong variable in or out, and count them."""
        count = Variable(strip_of(0))
        for k in loop(self.rank):
            trial, rising = self.trial[k], self.gain[k] > 0
            count += (trial < 0) | rising
            self.passive[k], self.feasible[k] = (trial > 0) | rising, maximum(trial, 0.0)
        return count

    def _reach(self, k: Value) -> Value:
        """Return the share of the way to the trial that keeps variable k non-negative."""
        now, trial = self.feasible[k], self.trial[k]
        return where(trial < 0, now / (now - trial), 1.0)

    def descend(self) -> Value:
        """Move toward the trial until a variable drops out, or else let the steepest one in."""
        share, steepest = Variable(strip_of(1)), Variable(strip_of(0))
        for k in loop(self.rank):
            share.set(minimum(share, self._reach(k)))
            steepest.set(maximum(steepest, self.gain[k]))
        blocked = share < 1
        may_enter = Variable(~blocked & (steepest > 0))
        unfinished = blocked | may_enter
        for k in loop(self.rank):
            now, trial = self.feasible[k], self.trial[k]
            partly = where(share < self._reach(k), maximum(fma(trial - now, share, now), 0.0), 0.0)
            self.feasible[k] = moved = where(blocked, partly, maximum(trial, 0.0))
            enters = may_enter & (self.gain[k] >= steepest)
            may_enter.set(may_enter & ~enters)
            self.passive[k] = (moved > 0) | enters
        return unfinished


@block_kernel
def exact(block: Block, X: Array, product: Array, gram: Array) -> None:
    """The rule that minimises ``x @ gram @ x / 2 - x @ product`` over x >= 0.

    It updates as many components as `gram` has, whether or not they are fixed.
    """
    search = _Search(gram)
    rank, most = search.rank, _EXCHANGES + 8 * search.rank + 20
    attempt, unfinished = Variable(0), Variable(strip_of(0))
    for i in loop(block.first, block.last, STRIP):
        for k in loop(rank):
            search.wanted[k], search.passive[k] = strip(product, k, i), strip(X, k, i) > 0
        attempt.set(1)
        unfinished.set(1)
        with repeat_while(lambda: (lane_sum(unfinished) != 0) & (attempt < most)):
            search.solve()
            search.find_gains()
            with when(attempt <= _EXCHANGES):
                unfinished.set(search.exchange())
            with when(attempt > _EXCHANGES):
                unfinished.set(search.descend())
            with when(attempt == _EXCHANGES):
                for k in loop(rank):
                    for state in search.passive, search.feasible:
                        state[k] = where(unfinished > 0, 0.0, state[k])
            attempt.set(attempt + 1)
        for k in loop(rank):
            X[k, i] = search.feasible[k] + 0.0  # the sum turns -0.0 into 0.0

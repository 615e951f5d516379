"""Exact non-negative least squares on the normal equations, a strip of problems at a time.

Each lane holds one problem, and factorises the whole Gram matrix with a zero pivot for
every variable held at zero, so that all lanes do the same arithmetic.

The search starts from the variables that are positive in X and exchanges all the wrong
ones at once (Kim and Park 2011, SIAM Journal on Scientific Computing 33(6), 3261-3281).
In an alternating fit that takes a round or two. It can cycle, so a lane that does not
settle starts again by Lawson and Hanson's method, which is slower but always descends.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels.compile import inline, inner, kernel
from pynmfr.kernels.factor import TINY, Flags, Floats, aligned
from pynmfr.kernels.simd import STRIP, fma, if_less, lane_sum, maximum, store, strip, strip_of
from pynmfr.kernels.sweep import PLAIN, apply

# A pivot below this share of its diagonal entry is rounding: the variable depends on others.
WEAK_PIVOT = 1e-14
# A slope within this share of the terms that make it up is rounding too.
_SLACK = 1e-14
_EXCHANGES = 10
# The rows of the workspace, each with a strip for every variable. The rows of the
# factorisation follow from _TRIANGLE on.
_WANTED, _PASSIVE, _INVERSE, _TRIAL, _FEASIBLE, _SPARE, _TRIANGLE = range(7)


class Exact(NamedTuple):
    """Minimise ``x @ gram @ x / 2 - x @ product`` over x >= 0. No component may be fixed."""

    kind: int
    gram: Floats


@inline
def _get(work: Floats, row: int, k: int) -> Any:
    return strip(work, (row, k * STRIP))


@inline
def _put(work: Floats, row: int, k: int, value: Any) -> None:
    store(work, (row, k * STRIP), value)


@inner
def _solve(gram: Floats, work: Floats) -> None:
    """Solve for the passive variables by an LDL' factorisation, with the rest at zero."""
    rank = len(gram)
    for k in range(rank):
        forward = _get(work, _WANTED, k)
        for m in range(k):
            factor = 0.0 - _get(work, _TRIANGLE + k, m) * _get(work, _INVERSE, m)
            _put(work, _SPARE, m, factor)
            forward = fma(factor, _get(work, _TRIAL, m), forward)
        _put(work, _TRIAL, k, forward)
        for j in range(k, rank):
            entry = strip_of(gram[j, k])
            for m in range(k):
                entry = fma(_get(work, _TRIANGLE + j, m), _get(work, _SPARE, m), entry)
            _put(work, _TRIANGLE + j, k, entry)
        pivot = _get(work, _TRIANGLE + k, k)
        inverse = _get(work, _PASSIVE, k) / pivot
        _put(work, _INVERSE, k, if_less(WEAK_PIVOT * gram[k, k], pivot, inverse, 0.0))
    for k in range(rank - 1, -1, -1):
        known = strip_of(0.0)
        for j in range(k + 1, rank):
            known = fma(_get(work, _TRIANGLE + j, k), _get(work, _TRIAL, j), known)
        _put(work, _TRIAL, k, (_get(work, _TRIAL, k) - known) * _get(work, _INVERSE, k))


@inner
def _gains(gram: Floats, work: Floats) -> None:
    """Write, in the spare row, how steeply the loss falls with each variable held at zero."""
    size = strip_of(0.0)
    for m in range(len(gram)):
        size = fma(maximum(_get(work, _TRIAL, m), 0.0), math.sqrt(gram[m, m]), size)
    for k in range(len(gram)):
        gain = _get(work, _WANTED, k)
        for m in range(len(gram)):
            gain = fma(_get(work, _TRIAL, m), -gram[k, m], gain)
        gain = gain * (1 / math.sqrt(gram[k, k] + TINY)) - size * _SLACK
        _put(work, _SPARE, k, if_less(0.0, _get(work, _INVERSE, k), 0.0, gain))


@inner
def _exchange(gram: Floats, work: Floats) -> Any:
    """Swap every wrong variable in or out, and count them."""
    count = strip_of(0.0)
    for k in range(len(gram)):
        trial, rising = _get(work, _TRIAL, k), if_less(0.0, _get(work, _SPARE, k), 1.0, 0.0)
        count += if_less(trial, 0.0, 1.0, rising)
        _put(work, _PASSIVE, k, if_less(0.0, trial, 1.0, rising))
        _put(work, _FEASIBLE, k, maximum(trial, 0.0))
    return count


@inline
def _reach(work: Floats, k: int) -> Any:
    """Return the share of the way to the trial that keeps variable k non-negative."""
    now, trial = _get(work, _FEASIBLE, k), _get(work, _TRIAL, k)
    return if_less(trial, 0.0, now / (now - trial), 1.0)


@inner
def _descend(gram: Floats, work: Floats) -> Any:
    """Move toward the trial until a variable drops out, or else let the steepest one in."""
    share, steepest = strip_of(1.0), strip_of(0.0)
    for k in range(len(gram)):
        share = if_less(_reach(work, k), share, _reach(work, k), share)
        steepest = maximum(steepest, _get(work, _SPARE, k))
    admit = if_less(share, 1.0, 0.0, if_less(0.0, steepest, 1.0, 0.0))
    unfinished = if_less(share, 1.0, 1.0, admit)
    for k in range(len(gram)):
        now, trial = _get(work, _FEASIBLE, k), _get(work, _TRIAL, k)
        moved = if_less(share, _reach(work, k), maximum(fma(trial - now, share, now), 0.0), 0.0)
        moved = if_less(share, 1.0, moved, maximum(trial, 0.0))
        enters = if_less(_get(work, _SPARE, k), steepest, 0.0, admit)
        admit -= enters
        _put(work, _FEASIBLE, k, moved)
        _put(work, _PASSIVE, k, if_less(0.0, moved, 1.0, enters))
    return unfinished


@apply.register(Exact)
@kernel
def _exact(
    rule: Exact, X: Floats, free: Flags, product: Floats, first: int, last: int, origin: int
) -> None:
    gram, rank = rule.gram, len(rule.gram)
    work = aligned(_TRIANGLE + rank, (rank | 1) * STRIP)
    for i in range(first, last, STRIP):
        for k in range(rank):
            _put(work, _WANTED, k, strip(product, (k, i - origin)))
            _put(work, _PASSIVE, k, if_less(0.0, strip(X, (k, i)), 1.0, 0.0))
        for attempt in range(1, _EXCHANGES + 8 * rank + 20):
            _solve(gram, work)
            _gains(gram, work)
            unfinished = _exchange(gram, work) if attempt <= _EXCHANGES else _descend(gram, work)
            if lane_sum(unfinished) == 0:
                break
            if attempt == _EXCHANGES:
                for k in range(rank):
                    for row in _PASSIVE, _FEASIBLE:
                        _put(work, row, k, if_less(0.0, unfinished, 0.0, _get(work, row, k)))
        for k in range(rank):
            store(X, (k, i), _get(work, _FEASIBLE, k) + 0.0)  # the sum turns -0.0 into 0.0


@kernel
def solve_all(gram: Floats, product: Floats, sizes: Floats) -> Floats:
    """Solve for each column of `product`, and divide each variable by its size."""
    rank, count = product.shape
    X, wanted, solution = aligned(rank, STRIP), aligned(rank, STRIP), np.empty(product.shape)
    for first in range(0, count, STRIP):
        width = min(STRIP, count - first)
        for k in range(rank):
            for i in range(STRIP):
                X[k, i], wanted[k, i] = 1.0, product[k, first + i] if i < width else 0.0
        apply(Exact(PLAIN, gram), X, np.ones(rank, np.bool_), wanted, 0, STRIP, 0)
        for k in range(rank):
            for i in range(width):
                solution[k, first + i] = X[k, i] / sizes[k]
    return solution

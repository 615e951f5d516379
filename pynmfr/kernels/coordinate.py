"""Least squares by sweeps of exact coordinate steps: accelerated fast HALS.

Cichocki and Phan (2009), IEICE Transactions on Fundamentals E92-A(3), 708-721; Gillis and
Glineur (2012), Neural Computation 24(4), 1085-1105.
"""

from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels.compile import inline, inner, kernel
from pynmfr.kernels.factor import Flags, Floats
from pynmfr.kernels.simd import (
    STRIP,
    columns_from,
    combinations,
    dot,
    fma,
    lane_sum,
    maximum,
    store,
    strip,
    strip_of,
    vector_of,
)
from pynmfr.kernels.sweep import apply


class Coordinate(NamedTuple):
    """Lower ``x @ gram @ x / 2 - x @ (product + filled) + l1 * sum(x)`` over x >= 0."""

    kind: int
    gram: Floats
    filled: Floats  # the product with the estimates of missing cells, or empty
    l1: float
    sweeps: int


@inline
def _move(rule: Coordinate, X: Floats, free: Flags, k: int, i: int, gain: Any) -> Any:
    """Take the step for component `k`, on which the loss falls by `gain`; return the change."""
    old = strip(X, (k, i))
    if not free[k]:
        return strip_of(0.0)
    new = (
        maximum(fma(gain, 1 / rule.gram[k, k], old), 0.0) if rule.gram[k, k] > 0 else strip_of(0.0)
    )
    store(X, (k, i), new)
    return new - old


@inline
def _wanted(rule: Coordinate, product: Floats, k: int, i: int, at: int) -> Any:
    wanted = strip(product, (k, at)) - rule.l1
    return wanted + strip(rule.filled, (k, i)) if len(rule.filled) else wanted


@inner
def sweep_strip(rule: Coordinate, X: Floats, free: Flags, product: Floats, i: int, at: int) -> Any:
    """Step along each component of one strip, and return the squares of the changes.

    The slopes of four components are formed together, and then corrected for the steps of
    those before them.
    """
    rank, G, moved = len(X), rule.gram, vector_of(0.0)
    for k in range(0, rank, 4):
        e0, e1, e2, e3 = combinations(X, i, G, columns_from(k, rank - 1), 0.0)
        d = _move(rule, X, free, k, i, _wanted(rule, product, k, i, at) - e0)
        moved = dot(d, d, moved)
        for m in range(k + 1, min(k + 4, rank)):
            e1 = fma(d, G[m - 1, m], e1)
            e2, e3 = (
                fma(d, G[m - 1, min(m + 1, rank - 1)], e2),
                fma(d, G[m - 1, min(m + 2, rank - 1)], e3),
            )
            d = _move(rule, X, free, m, i, _wanted(rule, product, m, i, at) - e1)
            e1, e2, moved = e2, e3, dot(d, d, moved)
    return moved


@apply.register(Coordinate)
def _coordinate(
    rule: Coordinate, X: Floats, free: Flags, product: Floats, first: int, last: int, origin: int
) -> None:
    for i in range(first, last, STRIP):
        for _ in range(rule.sweeps):
            sweep_strip(rule, X, free, product, i, i - origin)


@kernel
def sweep_until_settled(rule: Coordinate, X: Floats, product: Floats, eps: float) -> None:
    """Sweep over all the tiles of X, until they move by `eps` of what they first did."""
    free, enough = np.ones(X.shape[1], np.bool_), -1.0
    for sweep in range(rule.sweeps):
        moved = vector_of(0.0)
        for tile in range(len(X)):
            moved += sweep_strip(rule, X[tile, : len(rule.gram)], free, product[tile], 0, 0)
        if sweep == 0:
            enough = eps * eps * lane_sum(moved)
        elif lane_sum(moved) <= enough:
            break

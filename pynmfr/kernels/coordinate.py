"""Least squares by sweeps of exact coordinate steps: accelerated fast HALS.

Cichocki and Phan (2009), IEICE Transactions on Fundamentals E92-A(3), 708-721; Gillis and
Glineur (2012), Neural Computation 24(4), 1085-1105.
"""

from typing import NamedTuple

from pynmfr.kernels.compile import kernel
from pynmfr.kernels.factor import Flags, Floats
from pynmfr.kernels.simd import (
    STRIP,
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
    sweeps: int  # at most
    eps: float  # a sweep that moves X by no more than this share of the first is the last


@apply.register(Coordinate)
@kernel
def _coordinate(
    rule: Coordinate, X: Floats, free: Flags, product: Floats, first: int, last: int, origin: int
) -> None:
    rank, enough = X.shape[0], -1.0
    for sweep in range(rule.sweeps):
        moved = vector_of(0.0)
        for i in range(first, last, STRIP):
            for k in range(rank):
                if not free[k]:
                    continue
                # Two sums, so that neither waits for its own last addition.
                even = strip(product, (k, i - origin)) - rule.l1
                odd = strip(rule.filled, (k, i)) if len(rule.filled) else strip_of(0.0)
                for m in range(0, rank - 1, 2):
                    even = fma(strip(X, (m, i)), -rule.gram[m, k], even)
                    odd = fma(strip(X, (m + 1, i)), -rule.gram[m + 1, k], odd)
                if rank % 2:
                    even = fma(strip(X, (rank - 1, i)), -rule.gram[rank - 1, k], even)
                old, new = strip(X, (k, i)), strip_of(0.0)
                if rule.gram[k, k] > 0:
                    new = maximum(fma(even + odd, 1 / rule.gram[k, k], old), 0.0)
                store(X, (k, i), new)
                moved = dot(new - old, new - old, moved)
        if sweep == 0:
            enough = rule.eps * rule.eps * lane_sum(moved)
        elif lane_sum(moved) <= enough:
            break

"""Lee and Seung's two multiplicative steps."""

from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels.compile import inline, kernel, spliced
from pynmfr.kernels.factor import TINY, Factor, Flags, Floats, totals
from pynmfr.kernels.masked import hidden, without
from pynmfr.kernels.simd import (
    STRIP,
    columns_from,
    combinations,
    maximum,
    store,
    strip,
    strip_of,
)
from pynmfr.kernels.sweep import PLAIN, RATIO, WEIGHTED, apply, product_for, step


class Divergence(NamedTuple):
    """``x * product / total``, the step for the Kullback-Leibler divergence."""

    kind: int
    totals: Floats
    hidden: Floats  # the missing cells' share of the totals, or empty


@apply.register(Divergence)
def _divergence(
    rule: Divergence, X: Floats, free: Flags, product: Floats, first: int, last: int, origin: int
) -> None:
    for k in range(X.shape[0]):
        if free[k]:
            for i in range(first, last, STRIP):
                above = strip(X, (k, i)) * strip(product, (k, i - origin))
                if len(rule.hidden):
                    seen = without(strip_of(rule.totals[k]), strip(rule.hidden, (k, i)))
                    store(X, (k, i), above / (seen + TINY))
                else:
                    store(X, (k, i), above * (1 / (rule.totals[k] + TINY)))


@spliced
def divergence_rule(V: Any, X: Factor, Y: Factor) -> Divergence:
    return Divergence(RATIO, totals(Y), hidden(V, X, Y, PLAIN))


@spliced
def divergence_step(V: Any, X: Factor, Y: Factor, ahead: bool) -> None:
    """Update X so as to lower the divergence of the fitted matrix from V."""
    step(V, X, Y, divergence_rule(V, X, Y), ahead)


class Euclidean(NamedTuple):
    """``max(x * product, floor) / (gram @ x + extra - hidden + guard)``, for least squares."""

    kind: int
    gram: Floats  # symmetric
    extra: Floats  # laid out like the factor, or empty
    hidden: Floats  # likewise
    floor: Floats
    guard: Floats


@inline
def _quotient(
    rule: Euclidean, X: Floats, product: Floats, k: int, i: int, at: int, below: Any
) -> None:
    """Replace the product in column `at` by the new values of the strip at (`k`, `i`)."""
    if k < len(X):
        if len(rule.extra):
            below += strip(rule.extra, (k, i))
        if len(rule.hidden):
            below = without(below, strip(rule.hidden, (k, i)))
        above = maximum(strip(X, (k, i)) * strip(product, (k, at)), rule.floor[k])
        store(product, (k, at), above / (below + rule.guard[k]))


@apply.register(Euclidean)
def _euclidean(
    rule: Euclidean, X: Floats, free: Flags, product: Floats, first: int, last: int, origin: int
) -> None:
    rank = X.shape[0]
    for i in range(first, last, STRIP):
        for k in range(0, rank, 4):
            e0, e1, e2, e3 = combinations(X, i, rule.gram, columns_from(k, rank - 1), 0.0)
            _quotient(rule, X, product, k, i, i - origin, e0)
            _quotient(rule, X, product, k + 1, i, i - origin, e1)
            _quotient(rule, X, product, k + 2, i, i - origin, e2)
            _quotient(rule, X, product, k + 3, i, i - origin, e3)
        for k in range(rank):
            if free[k]:
                store(X, (k, i), strip(product, (k, i - origin)))


@kernel
def _margins(own_unit: Floats, other_unit: Floats, eps: float) -> tuple[Floats, Floats]:
    """Give `eps` the dimensions of a numerator and of a denominator."""
    floor, guard = np.empty(len(own_unit)), np.empty(len(own_unit))
    for k in range(len(own_unit)):
        guard[k] = eps * own_unit[k] * other_unit[k] * other_unit[k] + TINY
        floor[k] = eps * (own_unit[k] * other_unit[k]) * (own_unit[k] * other_unit[k])
    return floor, guard


@spliced
def euclidean_step(V: Any, X: Factor, Y: Factor, gram: Floats, eps: float, ahead: bool) -> None:
    """Update X so as to lower the sum of squares; `gram` is that of Y."""
    floor, guard = _margins(X.unit, Y.unit, eps)
    step(
        V,
        X,
        Y,
        Euclidean(PLAIN, gram, np.zeros((0, 0)), hidden(V, X, Y, WEIGHTED), floor, guard),
        ahead,
    )


@spliced
def weighted_step(ZV: Any, Z: Any, X: Factor, Y: Factor, eps: float) -> None:
    """Update X so as to lower the sum of squares with the weights Z; ZV is ``Z * V``."""
    floor, guard = _margins(X.unit, Y.unit, eps)
    no_gram, below = np.zeros((len(floor), len(floor))), product_for(Z, X, Y, WEIGHTED)
    step(ZV, X, Y, Euclidean(PLAIN, no_gram, below, np.zeros((0, 0)), floor, guard), True)


@spliced
def penalised_step(V: Any, X: Factor, Y: Factor, gram: Floats, l1: float) -> None:
    """Do a least-squares step with no floor; `gram` includes any quadratic penalty."""
    floor, guard = np.zeros(len(gram)), np.full(len(gram), l1 + TINY)
    step(
        V,
        X,
        Y,
        Euclidean(PLAIN, gram, np.zeros((0, 0)), hidden(V, X, Y, WEIGHTED), floor, guard),
        True,
    )

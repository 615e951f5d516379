"""One pass over V: the contract between how V is stored and how a factor is updated.

V is seen with its long side first. `A` is the factor along that side and `B` the other,
so that V is close to ``A.T @ B``. Given B, the items of A are independent. A *sweep* can
therefore update one panel of A and then, while that part of V is still in the cache, add
the panel's share to the product that B needs next. An iteration reads V once.

A *storage* implements `sweep` and `loss`; a *rule* implements `apply`. Neither knows the
other, and an algorithm, which only calls `step`, knows neither the storage nor which of
W and H is the long one.
"""

from typing import Any, NamedTuple

from pynmfr.kernels.compile import generic, kernel, portable
from pynmfr.kernels.factor import Factor, Flags, Floats, aligned_zeros, clear_unused
from pynmfr.kernels.simd import STRIP, store, strip

PANEL = 512

# What is multiplied by the other factor, with E the fitted matrix: V, V / E or V * E.
PLAIN, RATIO, WEIGHTED = 0, 1, 2
# What a loss adds up.
SQUARES, DIVERGENCE = 0, 1


@generic
def sweep(
    V: Any, A: Floats, free: Flags, B: Floats, rule: Any, update: bool, ahead: bool, out: Floats
) -> None:
    """If `update`, apply `rule` to A; then, if `ahead`, write B's product to `out`."""
    raise NotImplementedError


@generic
def loss(V: Any, A: Floats, B: Floats, kind: int) -> float:
    """Return the sum of squared differences, or the Kullback-Leibler divergence."""
    raise NotImplementedError


@generic
def apply(
    rule: Any, X: Floats, free: Flags, product: Floats, first: int, last: int, origin: int
) -> None:
    """Update the items from `first` to `last`, whole strips, of the free components of X.

    `product` holds their product with V, with item `origin` in column 0, and may be overwritten.
    A rule's `kind` says which product it needs.
    """
    raise NotImplementedError


@portable
def step(V: Any, X: Factor, Y: Factor, rule: Any, ahead: bool) -> None:
    """Update X by `rule`, given Y.

    `ahead` is a promise that the next step updates Y from the same kind of product, with
    both factors as this step leaves them.
    """
    A, B = (X, Y) if X.long else (Y, X)
    if X.long or not X.ready[0]:
        sweep(V, A.values, A.free, B.values, rule, X.long, ahead or not X.long, B.product)
    if not X.long:
        # By panels here too, so that a rule's result does not depend on which side is long.
        for first in range(0, X.length, PANEL):
            last = min(first + PANEL, X.values.shape[1])
            apply(rule, X.values, X.free, X.product, first, last, 0)
    B.ready[0] = X.long and ahead
    clear_unused(X)


class Keep(NamedTuple):
    """The rule that changes nothing and keeps the product."""

    kind: int
    kept: Floats


@apply.register(Keep)
@kernel
def _keep(
    rule: Keep, X: Floats, free: Flags, product: Floats, first: int, last: int, origin: int
) -> None:
    for k in range(X.shape[0]):
        for i in range(first, last, STRIP):
            store(rule.kept, (k, i), strip(product, (k, i - origin)))


@portable
def product_for(V: Any, X: Factor, Y: Factor, kind: int) -> Floats:
    """Return the product of V with Y, laid out like X."""
    A, B = (X, Y) if X.long else (Y, X)
    kept = aligned_zeros(Y.values.shape[0], X.values.shape[1])
    sweep(V, A.values, A.free, B.values, Keep(kind, kept), X.long, not X.long, kept)
    return kept

"""One pass over V: the contract between how V is stored and how a factor is updated.

V is seen with its long side first. `A` is the factor along that side and `B` the other,
so that V is close to ``A.T @ B``. Given B, the items of A are independent. A *sweep* can
therefore update one panel of A and then, while that part of V is still in the cache, add
the panel's share to the product that B needs next. An iteration reads V once.

A *storage* in memory implements `sweep_block` and `block_loss`, and any other one `sweep` and
`loss`. A *rule* implements `apply`. Neither knows the other, and an algorithm, which only calls
`step`, knows neither the storage nor which of W and H is the long one.
"""

from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels.compile import extensible, generic, inner, kernel, spliced
from pynmfr.kernels.crew import each_block
from pynmfr.kernels.factor import Factor, Flags, Floats, blank_like, clear_unused
from pynmfr.kernels.simd import STRIP, store, strip

PANEL = 512

# What is multiplied by the other factor, with E the fitted matrix: V, V / E or V * E.
PLAIN, RATIO, WEIGHTED = 0, 1, 2
# What a loss adds up.
SQUARES, DIVERGENCE = 0, 1


class Pass(NamedTuple):
    """If `update`, apply `rule` to A; then, if `ahead`, form B's product."""

    A: Floats
    free: Flags  # of A
    B: Floats
    rule: Any
    update: bool
    ahead: bool


@generic
def sweep_block(V: Any, job: Pass, shares: Floats, block: int, first: int, last: int) -> None:
    """Do `job` for A's items from `first` to `last`, whose share is ``shares[block]``."""
    raise NotImplementedError


@generic
def block_loss(V: Any, A: Floats, B: Floats, kind: int, first: int, last: int) -> float:
    """Return the share of these items in the sum of squares, or in the divergence."""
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


@inner
def _add_shares(shares: Floats, out: Floats, block: int, first: int, last: int) -> None:
    for k in range(len(out)):
        for i in range(first, last, STRIP):
            total = strip(shares, (0, k, i))
            for share in range(1, len(shares)):
                total += strip(shares, (share, k, i))
            store(out, (k, i), total)


@extensible
def sweep(V: Any, A: Factor, B: Factor, job: Pass, out: Floats) -> None:
    """Do `job` for all of V, with the product going to `out`."""
    each_block(A.board, A.cuts, sweep_block, (V, job, B.shares))
    if job.ahead:
        each_block(B.board, B.cuts, _add_shares, (B.shares, out))


@inner
def _note_loss(
    V: Any, A: Floats, B: Floats, kind: int, out: Floats, block: int, first: int, last: int
) -> None:
    out[block] = block_loss(V, A, B, kind, first, last)


@extensible
def loss(V: Any, A: Factor, B: Factor, kind: int) -> float:
    """Return the sum of squared differences, or the Kullback-Leibler divergence."""
    parts, total = np.empty(len(A.cuts) - 1), 0.0
    each_block(A.board, A.cuts, _note_loss, (V, A.values, B.values, kind, parts))
    for part in parts:
        total += part
    return total


@inner
def _apply_to(
    rule: Any, X: Floats, free: Flags, product: Floats, block: int, first: int, last: int
) -> None:
    apply(rule, X, free, product, first, last, 0)


@kernel
def apply_to_all(rule: Any, X: Factor, product: Floats) -> None:
    """Update X from a product that is laid out like it."""
    each_block(X.board, X.cuts, _apply_to, (rule, X.values, X.free, product))


@inner
def step(V: Any, X: Factor, Y: Factor, rule: Any, ahead: bool) -> None:
    """Update X by `rule`, given Y.

    `ahead` is a promise that the next step updates Y from the same kind of product, with
    both factors as this step leaves them.
    """
    A, B = (X, Y) if X.long else (Y, X)
    if X.long or not X.ready[0]:
        job = Pass(A.values, A.free, B.values, rule, X.long, ahead or not X.long)
        sweep(V, A, B, job, B.product)
    if not X.long:
        apply_to_all(rule, X, X.product)
    B.ready[0] = X.long and ahead
    clear_unused(X)


class Keep(NamedTuple):
    """The rule that changes nothing and keeps the product."""

    kind: int
    kept: Floats


@apply.register(Keep)
def _keep(
    rule: Keep, X: Floats, free: Flags, product: Floats, first: int, last: int, origin: int
) -> None:
    for k in range(X.shape[0]):
        for i in range(first, last, STRIP):
            store(rule.kept, (k, i), strip(product, (k, i - origin)))


@spliced
def product_for(V: Any, X: Factor, Y: Factor, kind: int) -> Floats:
    """Return the product of V with Y, laid out like X."""
    A, B = (X, Y) if X.long else (Y, X)
    kept: Floats = blank_like(X.values)
    sweep(V, A, B, Pass(A.values, A.free, B.values, Keep(kind, kept), X.long, not X.long), kept)
    return kept

"""The multiplicative rule: each value times the ratio of the two parts of its gradient.

Lee and Seung (2001), Advances in Neural Information Processing Systems 13, 556-562.
"""

from typing import Any, NamedTuple

from pynmfr.kernels.factor import STRIP, TINY, Factor, combinations, group_from, strip, strip_of
from pynmfr.kernels.jit import (
    Array,
    Block,
    Call,
    Value,
    block_kernel,
    fma,
    loop,
    maximum,
    scratch,
    sqrt,
    when,
)

# A difference below this share of its terms is rounding. Raising it only shortens the step.
_TRUSTED = 1e-13


class Attraction(NamedTuple):
    """The slope of a further term of the objective: ``strength[0] * (push - pull)``."""

    strength: Any
    pull: Any  # laid out like the factor, and never negative
    push: Any  # likewise


class Quotient(NamedTuple):
    """``max(x * product, floor) / (totals + gram @ x + added - missing + guard)``.

    A part that is None is left out. A `ridge` adds ``ridge * x`` to the divisor, for the new x:
    with the old one, a step that the ridge dominates would swing to and fro. A `lasso` adds itself
    times the new x over the old, for a product that falls with up to the square of x.
    """

    guard: Any  # for each component, above zero
    floor: Any = None  # for each component
    totals: Any = None  # likewise
    gram: Any = None  # symmetric
    added: Any = None  # laid out like the factor
    missing: Any = None  # likewise: the missing cells' share of the other parts
    ridge: Any = None  # a number
    lasso: Any = None  # likewise
    prior: Attraction | None = None  # it adds to the product, and pushes as a lasso does


def _new_values(rule: Quotient, X: Array, product: Array, k: Value, i: Value, below: Any) -> Value:
    pull, prior = strip(product, k, i), rule.prior
    pull = fma(strip(prior.pull, k, i), prior.strength[0], pull) if prior else pull
    above = strip(X, k, i) * pull
    above = maximum(above, rule.floor[k]) if rule.floor else above
    if rule.totals:
        below = below + rule.totals[k]
    if rule.added:
        below = below + strip(rule.added, k, i)
    if rule.missing:
        below = maximum(below - strip(rule.missing, k, i), below * _TRUSTED)
    divisor: Value = below + rule.guard[k]
    bends = [] if rule.ridge is None else [above * (4 * rule.ridge)]
    bends += [] if rule.lasso is None else [pull * (4 * rule.lasso)]
    bends += [pull * (4 * prior.strength[0]) * strip(prior.push, k, i)] if prior else []
    if bends:
        divisor = (divisor + sqrt(sum(bends, divisor * divisor))) * 0.5 + TINY
    return above / divisor


@block_kernel
def _multiply(block: Block, X: Array, free: Array, product: Array, rule: Quotient) -> None:
    rank = X.shape[0]
    by_item = rule.gram, rule.added, rule.missing, rule.floor, rule.ridge, rule.lasso, rule.prior
    if all(part is None for part in by_item):  # then all items share the divisor
        for k in loop(rank):
            with when(free[k]):
                inverse = 1 / (rule.totals[k] + rule.guard[k])
                for i in loop(block.first, block.last, STRIP):
                    X[k, i] = strip(X, k, i) * strip(product, k, i) * inverse
        return
    new = scratch(rank, STRIP)  # every component needs the old values of the others
    for i in loop(block.first, block.last, STRIP):
        for k in loop(0, rank, 4):
            group = group_from(k, rank)
            sums = combinations(X, i, rule.gram, group) if rule.gram else [strip_of(0)] * 4
            for c, below in enumerate(sums):
                with when(k + c < rank):
                    new[k + c, 0] = _new_values(rule, X, product, k + c, i, below)
        for k in loop(rank):
            with when(free[k]):
                X[k, i] = strip(new, k, 0)


def multiplicative(X: Factor, rule: Quotient) -> Call:
    """Return the rule that updates X from its first product."""
    return _multiply(X.values, X.free, X.product(), rule)

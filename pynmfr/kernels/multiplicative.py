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
    Variable,
    block_kernel,
    loop,
    maximum,
    scratch,
    sqrt,
    when,
)
from pynmfr.kernels.terms import Terms, part_at

# A difference below this share of its terms is rounding. Raising it only shortens the step.
_TRUSTED = 1e-13


class Attraction(NamedTuple):
    """The slope of a further term of the objective: ``strength[0] * (push - pull)``."""

    strength: Any
    pull: Any  # laid out like the factor, and never negative
    push: Any  # likewise


class Quotient(NamedTuple):
    """``max(x * (product + pull), floor) / (totals + gram @ x + added - missing + guard + push)``.

    A part that is None is left out. ``push - pull`` is the slope of the penalty and of the prior.
    """

    guard: Any  # for each component, above zero
    floor: Any = None  # for each component
    totals: Any = None  # likewise
    gram: Any = None  # symmetric
    added: Any = None  # laid out like the factor
    missing: Any = None  # likewise: the missing cells' share of the other parts
    penalty: Terms = Terms()
    prior: Attraction | None = None
    # If the product falls as x grows, a push that grows with x would make the steps swing to and
    # fro. So it is taken at the new x, as ``push * new / x``. If the product falls with the square
    # of x, so is a constant push.
    falls: bool = False
    falls_steeply: bool = False


def _slope_of_penalty(rule: Quotient, X: Array, k: Value, i: Value) -> tuple[list[Any], ...]:
    """List the parts of its pull, of its push that is constant, and of its push that grows."""
    linear, diagonal, quadratic = rule.penalty
    pulls, costs, pushes = (list[Value]() for _ in range(3))
    if linear:
        slope = part_at(linear, k, i)
        pulls.append(maximum(-slope, 0.0))
        (pushes if rule.falls_steeply else costs).append(maximum(slope, 0.0))
    if diagonal:
        pushes.append(strip(X, k, i) * part_at(diagonal, k, i))
    if quadratic:  # Q is |Q| less twice its negative part, and the step descends under that split
        pull, push = Variable(strip_of(0)), Variable(strip_of(0))
        for m in loop(X.shape[0]):
            push += strip(X, m, i) * abs(quadratic[k, m])
            pull += strip(X, m, i) * (abs(quadratic[k, m]) - quadratic[k, m])
        pulls.append(pull)
        pushes.append(push)
    if prior := rule.prior:
        pulls.append(strip(prior.pull, k, i) * prior.strength[0])
        pushes.append(strip(prior.push, k, i) * prior.strength[0])
    return pulls, costs, pushes


def _new_values(rule: Quotient, X: Array, product: Array, k: Value, i: Value, below: Any) -> Value:
    pulls, costs, pushes = _slope_of_penalty(rule, X, k, i)
    pull = sum(pulls, strip(product, k, i))
    above: Value = strip(X, k, i) * pull
    above = maximum(above, rule.floor[k]) if rule.floor else above
    if rule.totals:
        below = below + rule.totals[k]
    if rule.added:
        below = below + strip(rule.added, k, i)
    if rule.missing:
        below = maximum(below - strip(rule.missing, k, i), below * _TRUSTED)
    divisor: Value = sum(costs, below + rule.guard[k])
    if pushes and rule.falls:  # the root of d = divisor + push * pull / d
        return above / ((divisor + sqrt(divisor * divisor + pull * 4 * sum(pushes))) * 0.5 + TINY)
    return above / sum(pushes, divisor)


@block_kernel
def _multiply(block: Block, X: Array, free: Array, product: Array, rule: Quotient) -> None:
    rank = X.shape[0]
    by_item = rule.gram, rule.added, rule.missing, rule.floor, *rule.penalty, rule.prior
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

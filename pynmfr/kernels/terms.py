"""The form in which a penalty reaches a rule."""

from typing import Any, NamedTuple

from pynmfr.kernels.factor import strip
from pynmfr.kernels.jit import Array, Value


class Terms(NamedTuple):
    """For each item's loadings x: ``linear @ x + x @ (quadratic + diag(diagonal)) @ x / 2``.

    A part that is None is left out. In a kernel the first two have a number for each component, or
    are laid out like the factor, or are tuples of such parts, which add up.
    """

    linear: Any = None  # of any sign
    diagonal: Any = None  # never negative
    quadratic: Any = None  # symmetric, and shared by all items


def part_at(part: Any, k: Value, i: Value) -> Any:
    """Read component `k` of a strip of items from `linear` or `diagonal`, or from one number."""
    if isinstance(part, tuple):
        return sum(part_at(one, k, i) for one in part)
    if isinstance(part, Array):
        return strip(part, k, i) if len(part.shape) > 1 else part[k]
    return part

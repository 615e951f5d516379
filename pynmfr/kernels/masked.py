"""A storage with missing cells: zeros stand in their place, and a sparse pattern lists them.

A zero adds nothing to a product with V. What is left for a step to do is to take the
missing cells' share out of its denominator.
"""

from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels.compile import generic, inline, kernel, portable
from pynmfr.kernels.factor import Factor, Floats
from pynmfr.kernels.simd import maximum
from pynmfr.kernels.sweep import Pass, product_for, sweep_block

# A difference below this share of its terms is rounding. Raising it only shortens the step.
_TRUSTED = 1e-13


class Masked(NamedTuple):
    known: Any  # a storage
    holes: Any  # a sparse storage of ones


@sweep_block.register(Masked)
def _sweep(V: Masked, job: Pass, shares: Floats, block: int, first: int, last: int) -> None:
    sweep_block(V.known, job, shares, block, first, last)


@generic
@portable
def hidden(V: Any, X: Factor, Y: Factor, kind: int) -> Floats:
    """Return the product for X over the missing cells, taken as ones; empty if there are none."""
    return np.zeros((0, 0))


@hidden.register(Masked)
@kernel
def _hidden(V: Masked, X: Factor, Y: Factor, kind: int) -> Floats:
    return product_for(V.holes, X, Y, kind)


@inline
def without(whole: Any, part: Any) -> Any:
    """Subtract a part of a sum of non-negative terms from that sum."""
    return maximum(whole - part, whole * _TRUSTED)

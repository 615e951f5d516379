"""Data and starts whose scale is far from 1.

R's floors and thresholds are absolute, so they outweigh tiny data. A run therefore has a unit, in
which all of those are measured. No copy of V is ever scaled.
"""

import numpy as np

from pynmfr.common.types import Flags
from pynmfr.kernels.jit import Value
from pynmfr.kernels.sums import gram, inner_products
from pynmfr.kernels.sweep import product_for
from pynmfr.models.rounding import SMALL_VALUES
from pynmfr.solvers.losses import EUCLIDEAN
from pynmfr.solvers.losses.loss import Loss, sum_over_cells
from pynmfr.solvers.run import Run


def measure_in(run: Run, unit: float, loss: Loss, move_start: bool = True) -> None:
    """Take V to be measured in this unit, which is the same as fitting ``V / unit``.

    H carries the unit, and W is brought near 1, except in components whose H is fixed.
    """
    if run.literal or not unit:
        return
    W, H = run.W, run.H
    run.unit, run.loss_unit = unit, unit**loss.degree
    H.unit[H.free], W.unit[~H.free] = unit, unit
    if move_start:
        run.misc[SMALL_VALUES] = True
        peaks = W.values.max(axis=1, keepdims=True)
        peaks[(peaks[:, 0] == 0) | ~W.free | ~H.free] = 1
        W.values /= peaks
        H.values *= peaks


def _half_square(cells: Value, fitted: Value) -> Value:
    return fitted * fitted * 0.5


def match_start(run: Run, low: float, high: float, free_in_h: Flags) -> None:
    """Multiply the start by the number that fits V best, unless that lies between the bounds.

    Coordinate steps would otherwise set most of a start that is far too large to zero. W and H
    share the change, in the components in which both are free.
    """
    W, H, threads = run.W, run.H, run.threads
    overlap = inner_products(H, product_for(run.V, H, W, None).now(threads)).now(threads).sum()
    if run.target.is_uniform:
        size = float(np.vdot(gram(W).now(threads), gram(H).now(threads)))
    else:
        factors = W.items.T, H.items
        size = 2 * sum_over_cells(_half_square, run.target, *factors, threads, EUCLIDEAN.of_zeros)
    if overlap > 0 and size > 0 and not low < overlap / size < high:
        for X, own, other in (W, W.free, free_in_h), (H, free_in_h, W.free):
            X.values[own] *= (overlap / size) ** np.where(other, 0.5, 1)[own, None]

"""Outliers that fill a block of rows and columns are no spikes, but a component that was missed."""

from typing import Any

import numpy as np

from pynmfr.common.types import Flags, Floats
from pynmfr.models.standard import NMFstd
from pynmfr.target.cells import Cells

# A block has at least so many rows and columns. If a share s of n x p cells are spikes, then by
# chance about (n p)**2 s**4 / 4 blocks of side 2 are filled: 3 for 96 x 1,200 at 0.55%.
_LEAST_SIDE = 3
# Measured on 20 matrices with a block of 3 x 6 among 1% spikes: these steps recover 19, and a
# majority vote of the columns that share the first one's rows recovers 12.
_POWER_STEPS = 4


def _block(cells: Cells, n: int, p: int) -> Cells | None:
    """Return those of the cells that fill most of a block, or None.

    The power method finds the block, in the leading singular vectors of the cells' pattern.
    """
    rows, columns, _ = cells
    if len(rows) < _LEAST_SIDE**2:
        return None
    # From one column, and for few steps, so that two blocks of a size are not taken for one.
    by_column: Any = 1.0 * (np.arange(p) == np.bincount(columns).argmax())
    for _ in range(_POWER_STEPS):
        by_row = np.bincount(rows, by_column[columns] / by_column.max(), n)
        by_column = np.bincount(columns, by_row[rows], p)
    # Those vectors are 0 outside a clean block and level inside it, so round to the nearer.
    has_row, has_column = (x > x.max() / 2 for x in (by_row, by_column))
    inside, sides = has_row[rows] & has_column[columns], (has_row.sum(), has_column.sum())
    is_filled = min(sides) >= _LEAST_SIDE and 2 * inside.sum() > np.prod(sides)
    return cells.chosen(inside) if is_filled else None


def _most_redundant(w: Floats, h: Floats, free: Flags) -> tuple[int, Floats]:
    """Return the free k, and the shares >= 0 of the others, that change ``w @ h`` least.

    Putting ``w @ shares`` for ``w[:, k]`` changes it by ``|w @ shares - w[:, k]| * |h[k]|``.
    """
    from scipy.optimize import nnls  # slow to import

    root, found = np.linalg.qr(w).R, []
    for k in np.flatnonzero(free):
        shares, distance = nnls(root * (free & (np.arange(len(h)) != k)), root[:, k])
        found.append((distance * np.linalg.norm(h[k]), int(k), shares))
    return min(found, key=lambda candidate: candidate[0])[1:]


def with_rare_component(model: NMFstd, outliers: Cells) -> NMFstd | None:
    """Return a model in which a block of the outliers replaces the most redundant component."""
    (n, p, _), free = model.shape, model.free("W") & model.free("H")
    excess = outliers._replace(values=outliers.values - outliers.estimates(model.w, model.h))
    if not free.any() or (block := _block(excess.chosen(excess.values > 0), n, p)) is None:
        return None
    k, shares = _most_redundant(model.w, model.h, free)
    w, h = model.w.copy(), model.h + np.outer(shares, model.h[k])
    w[:, k] = np.bincount(block.rows, block.values, n) / block.values.sum()
    h[k] = np.bincount(block.columns, block.values, p)
    return model.with_factors(w, h)

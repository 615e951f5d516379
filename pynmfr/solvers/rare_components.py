"""Outliers that fill a block of rows and columns are no spikes, but a component that was missed."""

from typing import Any

import numpy as np

from pynmfr.common.types import Flags, Floats
from pynmfr.models.standard import NMFstd
from pynmfr.target.cells import Cells

# A block has at least so many rows and columns, and outliers in over half of its cells.
_LEAST_SIDE = 3
_POWER_STEPS = 4
_MEMBERSHIP = 0.5  # of the largest entry in a leading singular vector of the outliers' pattern


def _block(cells: Cells, n: int, p: int) -> Cells | None:
    """Return those of the cells that fill a block, which the power method finds, or None."""
    rows, columns, _ = cells
    if len(rows) < _LEAST_SIDE**2:
        return None
    # From one column, and for few steps, so that two blocks of a size are not taken for one.
    by_column: Any = 1.0 * (np.arange(p) == np.bincount(columns).argmax())
    for _ in range(_POWER_STEPS):
        by_row = np.bincount(rows, by_column[columns] / by_column.max(), n)
        by_column = np.bincount(columns, by_row[rows], p)
    has_row, has_column = (x > _MEMBERSHIP * x.max() for x in (by_row, by_column))
    inside, sides = has_row[rows] & has_column[columns], (has_row.sum(), has_column.sum())
    is_filled = min(sides) >= _LEAST_SIDE and 2 * inside.sum() > np.prod(sides)
    return cells.chosen(inside) if is_filled else None


def _most_redundant(w: Floats, h: Floats, free: Flags) -> tuple[int, Floats]:
    """Find the free component that the others replace best, and how much of each it takes."""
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

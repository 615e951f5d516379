"""The product of two factors at listed cells, without forming the rest of it."""

import numpy as np

from pynmfr.common.types import Floats, Integers
from pynmfr.kernels.factor import group_from
from pynmfr.kernels.jit import Array, Variable, finish, fma, kernel, loop, when


@kernel
def _estimate(rows: Array, columns: Array, by_row: Array, by_column: Array, out: Array) -> None:
    """Take four cells at a time, so that no sum waits for its previous term."""
    for first in loop(0, out.shape[0], 4):
        cells = group_from(first, out.shape[0])
        places = [(rows[cell], columns[cell]) for cell in cells]
        for i, j in places:
            with when((i < 0) | (j < 0) | (i >= by_row.shape[0]) | (j >= by_column.shape[0])):
                finish()
        sums = [Variable(0.0) for _ in cells]
        for k in loop(by_row.shape[1]):
            for (i, j), total in zip(places, sums, strict=True):
                total.set(fma(by_row[i, k], by_column[j, k], total))
        for cell, total in zip(cells, sums, strict=True):
            out[cell] = total


def estimates_at(rows: Integers, columns: Integers, w: Floats, h: Floats) -> Floats:
    """Return ``(w @ h)[rows, columns]``."""
    by_row, by_column = np.ascontiguousarray(w, float), np.ascontiguousarray(h.T, float)
    out, paired = np.empty(len(rows)), len(rows) == len(columns) and w.shape[1] == len(h)
    if not (paired and _estimate(rows, columns, by_row, by_column, out).run()):
        raise IndexError(f"The cells do not lie in a product of {w.shape} by {h.shape}.")
    return out

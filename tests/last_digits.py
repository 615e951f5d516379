"""Changes the last digits of every matrix that is fitted, for ``pytest --nudge SEED``.

Another processor or BLAS rounds otherwise, and so does the same one on such a matrix. A test that
fails under some seed therefore rests on rounding.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from pynmfr.data.table import open_table

_BITS = 3  # so a cell moves by up to 7 units in the last place, or 1.6e-15 of itself


def nudged(values, seed):
    """Return the doubles with new last bits. Whole numbers stay, since counts must be whole.

    The new bits are a hash of the others. So a cell gets the same ones in any storage or order,
    and a matrix that a fit passes on to another does not change again.
    """
    multiplier = np.random.default_rng(seed).integers(2**64, dtype=np.uint64) | np.uint64(1)
    kept = values.view(np.uint64) >> _BITS << _BITS
    # The hash takes the top bits of a product, which depend on every bit of its factors.
    changed = (kept | (kept >> _BITS) * multiplier >> 64 - _BITS).view(np.float64)
    result = values.copy(order="K")
    np.copyto(result, changed, where=np.isfinite(values) & (values != np.round(values)))
    return result


def open_nudged(seed, *arguments, **keywords):
    """Open a table, and nudge its cells if they are doubles in memory."""
    table = open_table(*arguments, **keywords)
    cells = table.cells
    if isinstance(cells, pd.DataFrame):
        if all(dtype == np.float64 for dtype in cells.dtypes):
            cells = pd.DataFrame(nudged(cells.to_numpy(), seed), cells.index, cells.columns)
    elif not table.is_stored and cells.dtype == np.float64:
        if table.is_sparse:
            cells = cells.copy()
            cells.data = nudged(cells.data, seed)
        else:
            cells = nudged(cells, seed)
    return replace(table, cells=cells)

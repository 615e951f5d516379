"""The data of runs that are repeated to see what recurs."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from pynmfr.common.types import Flags, Floats, Integers
from pynmfr.data.table import Table
from pynmfr.rbase.random import runif
from pynmfr.target.target import Target

# A sample is huge if its total is so many times the upper quartile. Of log-normal totals with a
# log deviation of 1, that is z > 0.67 + log(10): one in 700.
_HUGE = 10
# The share of the samples that a run leaves out. A component of three samples then keeps two of
# them in nine runs of ten. If half were left out, it would in five.
_LEFT_OUT = 0.2


def draw_seed() -> int:
    """Draw a seed for another generator from the one in use."""
    return int(runif(1)[0] * (2**31 - 1))


def _changed(table: Table, change: Callable[[Floats, Integers], Floats]) -> Table:
    """Give `change` the known non-zeros, row by row, with their columns, and take its values."""
    if table.is_sparse:
        cells = table.cells.tocsr().astype(float)
        cells.sort_indices()
        values, columns = cells.data, cells.indices
    else:
        cells = np.array(table.numbers(), order="C")
        values, columns = cells, np.broadcast_to(np.arange(table.shape[1]), table.shape)
    filled = np.abs(values) > 0
    values[filled] = change(values[filled], columns[filled])
    return replace(table, cells=cells)


def emptied(target: Target, samples: Flags) -> Target:
    """Set these samples to zero, so that they have no say in W, and all keep their places."""
    table = _changed(target.table, lambda values, columns: values * ~samples[columns])
    if table.is_sparse and target.absent == "zero":
        table.cells.eliminate_zeros()
    return Target(table, dtype=target.dtype, **target.reading)


def subsampled(target: Target) -> Target:
    """Leave out a share of the samples, at random."""
    filled = np.flatnonzero(target.sums[1] > 0)
    left_out = np.random.default_rng(draw_seed()).permutation(filled)[
        : int(_LEFT_OUT * len(filled))
    ]
    return emptied(target, np.isin(np.arange(target.shape[1]), left_out))


def copied_samples(target: Target, rank: int) -> Flags:
    """Mark each sample that repeats an earlier one, so that its noise would pass for structure.

    Two samples agree in a cell that is not zero at most half the time. So with more than
    ``2 * log2(samples)`` such cells, no pair is expected to agree by chance. If the distinct
    samples do not outnumber the `rank`, they may be the components of data without noise.
    """
    cells = target.by_sample()
    spans = [slice(*ends) for ends in pairwise(cells.pointers)]
    digests = [hash((cells.indices[at].tobytes(), cells.values[at].tobytes())) for at in spans]
    repeats = pd.Index(digests).duplicated()
    if (~repeats).sum() > rank:
        for j in np.flatnonzero(repeats):
            repeats[j] = np.count_nonzero(cells.values[spans[j]]) > 2 * np.log2(len(spans))
        return repeats
    return np.zeros_like(repeats)


def resampled(target: Target) -> Target:
    """Draw each count anew from a Poisson distribution, of which it is the mean."""
    draw = np.random.default_rng(draw_seed())
    table = _changed(target.table, lambda counts, _: draw.poisson(counts).astype(float))
    return Target(table, dtype=target.dtype, **target.reading)


def without_huge_samples(target: Target, counts: bool) -> Target:
    """Scale huge samples down to the upper quartile: the loss weighs a sample by its total."""
    means = target.means(1)
    ordinary = np.quantile(means[means > 0], 0.75)
    if not (huge := means > _HUGE * ordinary).any():
        return target
    shares = ordinary / np.where(huge, means, ordinary)

    def scaled(values: Floats, columns: Integers) -> Floats:
        return np.round(values * shares[columns]) if counts else values * shares[columns]

    return Target(_changed(target.table, scaled), **target.reading)


def with_equal_totals(target: Target) -> Target:
    """Scale each sample that is not empty to the mean total."""
    means = target.means(1)
    table = _changed(target.table, lambda values, columns: values * target.mean / means[columns])
    return Target(table, **target.reading)

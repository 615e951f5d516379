"""The data and the starts of runs that are repeated to see what recurs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pynmfr.common.types import Floats, Integers
from pynmfr.data.table import Table
from pynmfr.models.standard import NMFstd
from pynmfr.rbase.random import runif
from pynmfr.solvers.registry import as_strategy
from pynmfr.starts.random import random_start
from pynmfr.starts.registry import BuiltInSeed
from pynmfr.target.target import Target

# A sample is huge if its total is so many times the upper quartile. Of log-normal totals with a
# log deviation of 1, that is z > 0.67 + log(10): one in 700.
_HUGE = 10
_FIRST_STEPS = 20  # of hals; see `_least_squares_start`
# This share of the mean entry is added to a start, since multiplicative steps are slow to leave
# zero. Measured on Liu's simulations: without it the same signatures are found, 3 to 7% later.
_LIFT = 0.01


def draw_seed() -> int:
    """Draw a seed for another generator from the one in use."""
    return int(runif(1)[0] * (2**31 - 1))


def _changed(table: Table, change: Callable[[Floats, Integers], Floats]) -> Table:
    """Give `change` the positive cells, row by row, with their columns, and take its values."""
    if table.is_sparse:
        cells = table.cells.tocsr().astype(float)
        cells.sort_indices()
        values, columns = cells.data, cells.indices
    else:
        cells = np.array(table.numbers(), order="C")
        values, columns = cells, np.broadcast_to(np.arange(table.shape[1]), table.shape)
    positive = values > 0
    values[positive] = change(values[positive], columns[positive])
    return replace(table, cells=cells)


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


def _least_squares_start(model: NMFstd, target: Target) -> NMFstd:
    """Take a few steps of hals from a random start.

    From a random start alone, up to a third of the runs of a count likelihood end with two
    components merged. The steps of hals are long enough to part them.
    """
    run = as_strategy("hals").begin(target, random_start(model, target), {})
    run.go_to(_FIRST_STEPS)
    start = run.model()
    start.w[:, start.free("W")] += _LIFT * start.w.mean()
    start.h[start.free("H")] += _LIFT * start.h.mean(axis=0)
    return start


LEAST_SQUARES_START = BuiltInSeed("hals", _least_squares_start)

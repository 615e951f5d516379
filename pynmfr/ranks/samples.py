"""The samples from which components are sought, and the subsets of them that are fitted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from pynmfr.common.types import Floats, Integers
from pynmfr.data.labels import pick
from pynmfr.data.stored import SLAB_CELLS
from pynmfr.data.table import Table, is_sparse
from pynmfr.kernels.sparse import Rows
from pynmfr.rbase.random import runif
from pynmfr.target.target import Target

# A sample is huge if its total is so many times the upper quartile. Of log-normal totals with a
# log deviation of 1, that is z > 0.67 + log(10): one in 700.
_HUGE = 10
# The least share of the samples that a run leaves out. A component of three samples then keeps two
# of them in nine runs of ten. If half were left out, it would in five.
_LEFT_OUT = 0.2
# No fit takes more than this times the cube root of the samples: 8,000 of 10,000, and 37,000 of a
# million. From 100,000 up, twenty such subsets hold fewer than 3.5 times all the samples.
_SUBSET_SCALE = 371


def draw_seed() -> int:
    """Draw a seed for another generator from the one in use."""
    return int(runif(1)[0] * (2**31 - 1))


def scaled(cells: Any, factors: Floats, rounded: bool = False) -> Any:
    """Multiply each column of a matrix in memory by its factor. A sparse one shares its indices."""
    if (factors == 1).all():
        return cells
    if not is_sparse(cells):
        return np.round(cells * factors) if rounded else cells * factors
    factors = factors.astype(np.result_type(cells.dtype, np.float32))
    by_column = cells.format == "csc"
    values = factors.repeat(np.diff(cells.indptr)) if by_column else factors[cells.indices]
    values *= cells.data
    values = values.round(out=values) if rounded else values
    return type(cells)((values, cells.indices, cells.indptr), cells.shape)


def _by_sample(target: Target) -> Iterator[Rows]:
    """Yield the non-zero cells of the samples, of a target on disk a slab at a time."""
    if not target.streamed:
        yield target.by_sample()
        return
    for span in target.table.cells.spans(1, SLAB_CELLS):
        cells = target.table.slab(1, span).cells.T
        yield Rows.of(cells) if target.sparse else Rows.of_dense(np.asarray(cells, float))


def _originals(target: Target, rank: int) -> tuple[Integers, Integers]:
    """Give each sample the first one that it repeats, or itself, and count its non-zero cells.

    Two samples agree in such a cell at most half the time. So with more than ``2 * log2(samples)``
    of them, no pair is expected to agree by chance. If the distinct samples do not outnumber the
    `rank`, they may be the components of data without noise, and none counts as a copy.
    """
    digests, filled = [], []
    for cells in _by_sample(target):
        for start, stop in pairwise(cells.pointers.tolist()):
            values = cells.values[start:stop]
            digests.append(hash((cells.indices[start:stop].tobytes(), values.tobytes())))
            filled.append(np.count_nonzero(values))
    kinds, counts = pd.factorize(np.array(digests))[0], np.array(filled)
    firsts = np.unique(kinds, return_index=True)[1]
    can_be_copy = (counts > 2 * np.log2(len(kinds))) & (len(firsts) > rank)
    return np.where(can_be_copy, firsts[kinds], np.arange(len(kinds))), counts


def _evening_factors(target: Target) -> Floats:
    """Return what scales huge samples down to the upper quartile: a loss weighs them by totals."""
    means = target.means(1)
    ordinary = np.quantile(means[means > 0], 0.75)
    return np.asarray(ordinary / np.where(means > _HUGE * ordinary, means, ordinary))


@dataclass(frozen=True)
class Samples:
    """The samples of a call, in memory or on disk.

    Attributes
    ----------
    table : Table
        All of them, as they were given.
    usable : array
        The positions of those that may be fitted. An empty sample has no say in W, and the noise of
        a copy would pass for structure.
    originals : array
        For each sample, the position of the one that it is a copy of, or its own.
    factors : array
        By which each is multiplied while components are sought.
    are_counts : bool
        Whether the cells are whole numbers, which stay whole when they are multiplied.
    most : int
        How many one fit may take.
    """

    table: Table
    usable: Integers
    originals: Integers
    factors: Floats
    are_counts: bool
    most: int

    @classmethod
    def of(cls, target: Target, rank: int, are_counts: bool, evens: bool, linked: bool) -> Self:
        """`rank` is the highest to be tried, and `evens` says to scale huge samples down.

        Samples that are `linked` by a graph differ by their neighbours, which a small subset would
        lose. So all are usable, and a fit may take any number.
        """
        table, count = target.table, target.shape[1]
        if not (table.is_sparse or table.is_stored):
            table = replace(table, cells=table.block())
        factors = _evening_factors(target) if evens else np.ones(count)
        usable = originals = np.arange(count)
        if linked:
            return cls(table, usable, originals, factors, are_counts, count)
        originals, filled = _originals(target, rank)
        is_empty = (filled == 0) & (target.absent == "zero") & filled.any()
        usable = np.flatnonzero((originals == usable) & ~is_empty)
        most = min(len(usable), round(_SUBSET_SCALE * np.cbrt(len(usable))))
        return cls(table, usable, originals, factors, are_counts, most)

    @property
    def in_a_run(self) -> int:
        """How many a run of an extraction takes."""
        return min(self.most, len(self.usable) - int(_LEFT_OUT * len(self.usable)))

    def drawn(self, count: int, seed: int) -> Integers:
        """Return the ascending positions of so many usable samples, chosen at random."""
        return np.sort(np.random.default_rng(seed).choice(self.usable, count, replace=False))

    def subset(self, positions: Integers) -> Table:
        """Return these samples in memory, multiplied by their factors."""
        table = self.table
        cells = table.cells.columns(positions) if table.is_stored else table.cells[:, positions]
        labels = pick(table.columns, positions)
        return replace(table, cells=self._scaled(cells, positions), columns=labels, pData=None)

    def evened(self) -> Table:
        """Return all samples multiplied by their factors. Those on disk are, as they are read."""
        cells = self.table.cells
        if self.table.is_stored:
            return replace(self.table, cells=replace(cells, change=self._scaled))
        return replace(self.table, cells=self._scaled(cells, slice(None)))

    def _scaled(self, cells: Any, columns: slice | Integers) -> Any:
        return scaled(cells, self.factors[columns], self.are_counts)

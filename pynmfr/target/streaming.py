"""A target on disk: each slab is read and packed for one sweep, and then let go."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.data.sources import changed
from pynmfr.data.stored import SLAB_CELLS
from pynmfr.data.table import Table
from pynmfr.kernels.factor import Factor
from pynmfr.kernels.sweep import CellLoss, Pass, Statistics
from pynmfr.kernels.threads import ONE_THREAD, Threads
from pynmfr.target.packing import Packed, pack
from pynmfr.target.slabs import InSlabs, loss_of_slab, sweep_slab

R = TypeVar("R")


@dataclass(frozen=True)
class OnDisk(InSlabs):
    """A storage that holds only the places of its cells."""

    table: Table
    axis: int
    dtype: Any

    def read(self, span: slice, measure: bool) -> Packed:
        cells = self.table.cells
        is_as_stored = cells.kept is None and cells.change is None
        if cells.kind == "memmap" and is_as_stored and cells.array.dtype.kind in "biuf":
            # Packing then reads it in pieces that stay in the cache, and no second slab is made.
            table = Table(self.table.name, cells.view(self.axis, span))
        else:
            table = self.table.slab(self.axis, span)
        return pack(table, self.axis == 1, dtype=self.dtype, measure=measure)

    def _map(self, work: Callable[[Any], R], threads: Threads) -> Iterator[R]:
        yield from threads.map_slabs(
            lambda span: work(self.read(span, False).storage.placed_at(span.start)), self.spans
        )
        self.table.cells.verify()

    def sweep_slabs(
        self, A: Factor, B: Factor, job: Pass, iteration: int, threads: Threads
    ) -> Iterator[list[Floats]]:
        return self._map(lambda slab: sweep_slab(slab, A, B, job, iteration), threads)

    def losses(
        self, A: Factor, B: Factor, cell_loss: CellLoss, threads: Threads
    ) -> Iterator[float]:
        return self._map(lambda slab: loss_of_slab(slab, A, B, cell_loss), threads)

    def statistics(self, threads: Threads = ONE_THREAD) -> Statistics:
        parts = list(threads.map_slabs(lambda span: self.read(span, True).statistics, self.spans))
        self.table.cells.verify()
        return Statistics.joined(parts)


def stream(table: Table, dtype: Any) -> Packed:
    """Cut a table on disk into slabs, and read each once for its statistics."""
    axis = table.cells.axis
    V = OnDisk(table.cells.spans(axis, SLAB_CELLS), table, axis, dtype)
    return Packed(V, V.statistics(), None, axis == 1)


def require_same_cells(V: Any, sums: Sequence[Floats], threads: Threads) -> None:
    """If V is on disk, read it once more, and raise unless its rows and columns have these `sums`.

    The times of files miss writes through a memory map, and some stores have no files.
    """
    if isinstance(V, OnDisk):
        *_, along, across = V.statistics(threads)
        if not (np.array_equal(along, sums[V.axis]) and np.array_equal(across, sums[1 - V.axis])):
            raise changed(V.table.cells.name)

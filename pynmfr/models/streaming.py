"""A target on disk: each slab is read and packed for one sweep, and then let go."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pynmfr.kernels.factor import Factor, Floats
from pynmfr.kernels.facts import facts_of, joined
from pynmfr.kernels.sweep import Pass, block_loss, loss, sweep, sweep_block
from pynmfr.models.packing import Packed, pack
from pynmfr.models.sources import changed
from pynmfr.models.stored import SLAB_CELLS
from pynmfr.models.table import Table

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


@dataclass(frozen=True)
class Slabs:
    """A storage that holds only the places of its cells, and a `map` that keeps their order."""

    table: Table
    axis: int
    spans: Sequence[slice]
    dtype: Any
    map: Mapper = map

    def read(self, span: slice) -> Any:
        cells = self.table.cells
        if cells.kind == "memmap" and cells.array.dtype.kind in "biuf":
            # Packing then reads it in pieces that stay in the cache, and no second slab is made.
            table = Table(self.table.name, cells.view(self.axis, span))
        else:
            table = self.table.slab(self.axis, span)
        slab = pack(table, self.axis == 1, dtype=self.dtype)[0]
        return slab._replace(start=span.start)


@sweep.register(Slabs)
def _sweep(V: Slabs, A: Factor, B: Factor, job: Pass, out: Floats) -> None:
    def share_of(span: slice) -> Floats:
        share = np.empty_like(out)
        sweep_block(V.read(span), job, share[None], 0, span.start, A.cuts[-1])
        return share

    if job.ahead:
        out.fill(0.0)
    for share in V.map(share_of, V.spans):
        if job.ahead:
            out += share
    V.table.cells.verify()


@loss.register(Slabs)
def _loss(V: Slabs, A: Factor, B: Factor, kind: int) -> float:
    def share_of(span: slice) -> Any:
        return block_loss(V.read(span), A.values, B.values, kind, span.start, A.cuts[-1])

    total = float(sum(V.map(share_of, V.spans)))
    V.table.cells.verify()
    return total


def stream(table: Table, dtype: Any) -> Packed:
    """Cut a table on disk into slabs, and read each once for its facts."""
    axis = table.cells.axis
    V = Slabs(table, axis, table.cells.spans(axis, SLAB_CELLS), dtype)
    parts = [facts_of(V.read(span), table.shape[1 - axis]) for span in V.spans]
    table.cells.verify()
    return Packed(V, joined(parts, V.spans), None, axis == 1)


def require_same_cells(V: Any, sums: Sequence[Floats]) -> None:
    """If V is streamed, read it once more, and raise unless its rows and columns have these `sums`.

    The times of files miss writes through a memory map, and some stores have no files.
    """
    if isinstance(V, Slabs):
        facts = stream(V.table, V.dtype).facts
        along, across = facts.long_sums[: V.table.shape[V.axis]], facts.short_sums
        if not (np.array_equal(along, sums[V.axis]) and np.array_equal(across, sums[1 - V.axis])):
            raise changed(V.table.cells.name)

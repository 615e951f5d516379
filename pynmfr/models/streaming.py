"""A target on disk: each slab is read and packed for one sweep, and then let go."""

from dataclasses import dataclass
from typing import Any

from pynmfr.kernels.factor import Floats
from pynmfr.kernels.sweep import loss, sweep
from pynmfr.models.packing import Facts, Packed, facts_of, pack_slab
from pynmfr.models.stored import SLAB_CELLS
from pynmfr.models.table import Table


@dataclass(frozen=True)
class Slab:
    """A storage that holds only the place of its cells."""

    table: Table
    axis: int
    span: slice

    def read(self) -> Any:
        part = pack_slab(self.table.slab(self.axis, self.span), self.axis)
        return part._replace(start=self.span.start)


@sweep.register(Slab)
def _sweep(V: Slab, *arguments: Any) -> None:
    sweep(V.read(), *arguments)


@loss.register(Slab)
def _loss(V: Slab, A: Floats, B: Floats, kind: int) -> float:
    return float(loss(V.read(), A, B, kind))


def stream(table: Table) -> Packed:
    """Cut a table on disk into slabs, and read each once for its facts."""
    axis = table.cells.axis
    slabs = [Slab(table, axis, span) for span in table.cells.spans(axis, SLAB_CELLS)]
    return Packed(slabs, Facts.total([facts_of(slab.read()) for slab in slabs]), None, axis == 1)

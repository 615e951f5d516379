"""A dask array on a cluster: the slabs stay on the workers, and the factors go to them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.data.sources import for_workers
from pynmfr.data.stored import REMOTE_SLAB_CELLS, SLAB_ITEMS
from pynmfr.data.table import Table
from pynmfr.errors import NMFValueError
from pynmfr.kernels.factor import Factor
from pynmfr.kernels.sweep import CellLoss, Pass, Statistics
from pynmfr.kernels.threads import Threads
from pynmfr.target.packing import Packed, pack
from pynmfr.target.slabs import InSlabs, loss_of_slab, sweep_slab

_RESULTS_AT_ONCE = 64


def client_for(table: Table, given: Any = None) -> Any:
    """Return the client whose workers should hold this table, or None if it is no dask array."""
    if not table.is_stored or table.cells.kind != "dask":
        return None
    if given is not None:
        return given
    from dask.base import get_scheduler

    return getattr(get_scheduler(), "__self__", None)  # a client's bound `get`, if one is in use


def _on_cells(
    work: Callable[[Table], Any], blank: Table, shape: tuple[int, int], turned: bool, cells: Any
) -> Any:
    return work(blank.filled(cells.T if turned else cells, shape))


def on_workers(
    client: Any, table: Table, axis: int, work: Callable[[Table], Any], unit: int = SLAB_ITEMS
) -> tuple[list[slice], list[Any]]:
    """Start `work` on each slab of a dask array, and return the spans with their futures.

    The scheduler keeps the recipes, so it can make up for a worker that dies.
    """
    from dask import delayed

    stored = table.cells
    spans, own_axis = stored.spans(axis, REMOTE_SLAB_CELLS, unit), int(axis != stored.transposed)
    chunks = {own_axis: tuple(span.stop - span.start for span in spans), 1 - own_axis: -1}
    slabs = for_workers(stored.array, stored.sources).rechunk(chunks).to_delayed().ravel()
    places = [(table.labels_of(axis, span), table.shape_of(axis, span)) for span in spans]
    tasks = [
        delayed(partial(_on_cells, work, *place, stored.transposed))(slab)
        for place, slab in zip(places, slabs, strict=True)
    ]
    return spans, client.compute(tasks)


class _Factors(NamedTuple):
    """What a worker needs of the factors: all of B, and the items of A that its slab has."""

    span: slice
    length: int
    items: Floats
    other: Floats

    def beside(self, packed: Packed) -> tuple[Any, Factor, Factor]:
        """Lay them out. Only the slab's part of A is touched, so the rest takes no memory."""
        rank, short = self.other.shape
        A, B = Factor(rank, self.length, True), Factor(rank, short, False)
        A.items[:, self.span], B.items[:] = self.items, self.other
        return packed.storage.for_this_processor().placed_at(self.span.start), A, B


@dataclass(frozen=True)
class _Own:
    """In a rule's arguments: the worker's own values of A (0), or one of its products."""

    number: int


def _replaced(arguments: Any, replace: Callable[[Any], Any]) -> Any:
    if not isinstance(arguments, tuple):
        return replace(arguments)
    return tuple.__new__(type(arguments), [_replaced(x, replace) for x in arguments])


def _for_a_worker(own: list[Floats], argument: Any) -> Any:
    for number, array in enumerate(own):
        if argument is array:
            return _Own(number)
        if isinstance(argument, np.ndarray) and np.may_share_memory(argument, array):
            raise NMFValueError("On a dask array, a rule must take its factor and products whole.")
    return argument


def _sweep_there(
    outline: Any, kernel: Any, arguments: Any, iteration: int, factors: _Factors, packed: Packed
) -> tuple[list[Floats], list[Floats]]:
    (slab, A, B), (operand, long_terms, short_terms) = factors.beside(packed), outline
    own = [A.values, *A.products(long_terms)]
    arguments = _replaced(arguments, lambda x: own[x.number] if isinstance(x, _Own) else x)
    rule = kernel and kernel(*arguments)
    shares = sweep_slab(
        slab, A, B, Pass(operand, A.products(long_terms), rule, B.products(short_terms)), iteration
    )
    written = own if kernel else own[1:]
    return [array[:, factors.span].copy() for array in written], shares


def _loss_there(cell_loss: CellLoss, factors: _Factors, packed: Packed) -> float:
    return loss_of_slab(*factors.beside(packed), cell_loss)


@dataclass(frozen=True)
class OnCluster(InSlabs):
    """A storage whose slabs are futures."""

    client: Any
    slabs: Sequence[Any]

    def _map(self, work: Callable[..., Any], A: Factor, B: Factor) -> Iterator[Any]:
        futures = [
            self.client.submit(
                partial(work, _Factors(span, A.length, A.items[:, span], B.items)), slab, pure=False
            )
            for span, slab in zip(self.spans, self.slabs, strict=True)
        ]
        for first in range(0, len(futures), _RESULTS_AT_ONCE):
            yield from self.client.gather(futures[first : first + _RESULTS_AT_ONCE])

    def sweep_slabs(
        self, A: Factor, B: Factor, job: Pass, iteration: int, threads: Threads
    ) -> Iterator[list[Floats]]:
        """A worker has its own A and products. Any other array of the rule travels whole."""
        own = [A.values, *job.for_long]
        arguments = job.rule and _replaced(job.rule.arguments, partial(_for_a_worker, own))
        outline = job.operand, len(job.for_long), len(job.for_short)
        work = partial(_sweep_there, outline, job.rule and job.rule.kernel, arguments, iteration)
        for span, (parts, shares) in zip(self.spans, self._map(work, A, B), strict=True):
            for array, part in zip(own if job.rule else own[1:], parts, strict=True):
                array[:, span] = part
            yield shares

    def losses(
        self, A: Factor, B: Factor, cell_loss: CellLoss, threads: Threads
    ) -> Iterator[float]:
        return self._map(partial(_loss_there, cell_loss), A, B)


def distribute(table: Table, client: Any, dtype: Any) -> Packed:
    """Pack the slabs of a dask array on the workers."""
    axis = table.cells.axis
    spans, slabs = on_workers(client, table, axis, partial(pack, wide=axis == 1, dtype=dtype))
    parts = client.gather(client.map(attrgetter("statistics"), slabs, pure=False))
    table.cells.verify()
    return Packed(OnCluster(spans, client, slabs), Statistics.joined(parts), None, axis == 1)

"""A dask array on a cluster: the slabs stay on the workers, and the factors go to them."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from pynmfr.kernels.dense import Tiles, for_this_host
from pynmfr.kernels.factor import Flags, Floats, padded
from pynmfr.kernels.simd import WIDEST_STRIP
from pynmfr.kernels.sweep import PANEL, Keep, loss, sweep
from pynmfr.models.packing import Facts, Packed, facts_of, pack_slab
from pynmfr.models.stored import REMOTE_SLAB_CELLS
from pynmfr.models.table import Table, as_table

_RESULTS_AT_ONCE = 64


def client_for(table: Table, given: Any = None) -> Any:
    """Return the client whose workers should hold this table, or None if it is no dask array."""
    if not table.is_stored or table.cells.kind != "dask":
        return None
    if given is not None:
        return given
    from dask.base import get_scheduler

    return getattr(get_scheduler(), "__self__", None)  # a client's bound `get`, if one is in use


def _on_cells(work: Callable[[Table], Any], blank: Table, turned: bool, cells: Any) -> Any:
    return work(replace(blank, cells=as_table(cells.T if turned else cells, blank.name).cells))


def on_workers(
    client: Any, table: Table, axis: int, work: Callable[[Table], Any], unit: int = PANEL
) -> tuple[list[slice], list[Any]]:
    """Start `work` on each slab of a dask array, and return the spans with their futures.

    The scheduler keeps the recipes, so it can make up for a worker that dies.
    """
    from dask import delayed

    stored = table.cells
    spans, own_axis = stored.spans(axis, REMOTE_SLAB_CELLS, unit), int(axis != stored.transposed)
    chunks = {own_axis: tuple(span.stop - span.start for span in spans), 1 - own_axis: -1}
    slabs = stored.array.rechunk(chunks).to_delayed().ravel()
    tasks = [
        delayed(partial(_on_cells, work, table.labels_of(axis, span), stored.transposed))(slab)
        for span, slab in zip(spans, slabs, strict=True)
    ]
    return spans, client.compute(tasks)


@dataclass(frozen=True)
class Remote:
    """A storage whose slabs are futures."""

    client: Any
    spans: Sequence[slice]
    slabs: Sequence[Any]

    def map(self, work: Callable[..., Any], A: Floats, *shared: Any) -> Iterator[tuple[slice, Any]]:
        """Call `work` beside each slab with its items of A, and yield the results in order."""
        futures = [
            self.client.submit(partial(work, A[:, span], *shared), slab, pure=False)
            for span, slab in zip(self.spans, self.slabs, strict=True)
        ]
        spans = iter(self.spans)
        for first in range(0, len(futures), _RESULTS_AT_ONCE):
            results = self.client.gather(futures[first : first + _RESULTS_AT_ONCE])
            yield from zip(islice(spans, len(results)), results, strict=True)


def _local(slab: Any, A: Floats, B: Floats) -> tuple[Any, Floats, Floats]:
    """Lay out what has arrived for this host, whose vectors may be of another width."""
    slab = for_this_host(slab) if isinstance(slab, Tiles) else slab
    return slab, padded(A, room=WIDEST_STRIP), padded(B)


def _sweep_there(
    items: Floats, free: Flags, other: Floats, rule: Any, update: bool, ahead: bool, slab: Any
) -> tuple[Floats | None, Floats | None]:
    V, A, B = _local(slab, items, other)
    free, rule, out = free.copy(), copy.deepcopy(rule), np.zeros_like(B)  # writable, for numba
    changed = np.zeros_like(A) if isinstance(rule, Keep) else A
    rule = Keep(rule.kind, changed) if isinstance(rule, Keep) else rule
    sweep(V, A, free, B, rule, update, ahead, out)
    return (
        changed[:, : items.shape[1]] if update else None,
        out[:, : other.shape[1]] if ahead else None,
    )


@sweep.register(Remote)
def _sweep(
    V: Remote, A: Floats, free: Flags, B: Floats, rule: Any, update: bool, ahead: bool, out: Floats
) -> None:
    """The rule travels whole, so none of its arrays may be laid out like A, but for `Keep`'s."""
    changed = rule.kept if isinstance(rule, Keep) else A
    rule = Keep(rule.kind, np.zeros((0, 0))) if isinstance(rule, Keep) else rule
    if ahead:
        out.fill(0.0)
    for span, (items, share) in V.map(_sweep_there, A, free, B, rule, update, ahead):
        if update:
            changed[:, span] = items
        if ahead:
            out += share


def _loss_there(items: Floats, other: Floats, kind: int, slab: Any) -> float:
    return float(loss(*_local(slab, items, other), kind))


@loss.register(Remote)
def _loss(V: Remote, A: Floats, B: Floats, kind: int) -> float:
    return float(sum(part for _, part in V.map(_loss_there, A, B, kind)))


def distribute(table: Table, client: Any) -> Packed:
    """Pack the slabs of a dask array on the workers."""
    axis = table.cells.axis
    spans, slabs = on_workers(client, table, axis, partial(pack_slab, axis=axis))
    facts = Facts.total(client.gather(client.map(facts_of, slabs, pure=False)))
    return Packed([Remote(client, spans, slabs)], facts, None, axis == 1)

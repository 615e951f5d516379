"""A dask array on a cluster: the slabs stay on the workers, and the factors go to them."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from pynmfr.kernels.blocks import UNCUT
from pynmfr.kernels.crew import ALONE
from pynmfr.kernels.factor import Factor, Floats, blank_factors
from pynmfr.kernels.facts import facts_of, joined
from pynmfr.kernels.sweep import PANEL, Keep, Pass, block_loss, loss, sweep, sweep_block
from pynmfr.kernels.tiling import for_this_host
from pynmfr.models.packing import Packed, pack
from pynmfr.models.sources import for_workers
from pynmfr.models.stored import REMOTE_SLAB_CELLS
from pynmfr.models.table import Table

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
    client: Any, table: Table, axis: int, work: Callable[[Table], Any], unit: int = PANEL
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


def _local(slab: Any, items: Floats, other: Floats) -> tuple[Any, Floats, Floats]:
    """Lay out what has arrived for this host, whose vectors may be of another width."""
    A, B = blank_factors(len(items), items.shape[1], other.shape[1], UNCUT, ALONE)
    A.values[:, : A.length], B.values[:, : B.length] = items, other
    return for_this_host(slab), A.values, B.values


def _sweep_there(items: Floats, job: Pass, slab: Any) -> tuple[Floats | None, Floats | None]:
    V, A, B = _local(slab, items, job.B)
    rule, changed, out = copy.deepcopy(job.rule), A, np.empty_like(B)  # writable, as numba needs
    if isinstance(rule, Keep):
        rule = Keep(rule.kind, changed := np.zeros_like(A))
    sweep_block(
        V, job._replace(A=A, free=job.free.copy(), B=B, rule=rule), out[None], 0, 0, A.shape[1]
    )
    return changed[:, : items.shape[1]] if job.update else None, out if job.ahead else None


@sweep.register(Remote)
def _sweep(V: Remote, A: Factor, B: Factor, job: Pass, out: Floats) -> None:
    """The rule travels whole, so none of its arrays may be laid out like A, but for `Keep`'s."""
    rule, changed, nothing = job.rule, A.values, np.zeros((0, 0))
    if isinstance(rule, Keep):
        rule, changed = Keep(rule.kind, nothing), rule.kept
    if job.ahead:
        out.fill(0.0)
    for span, (items, share) in V.map(_sweep_there, A.values, job._replace(A=nothing, rule=rule)):
        if job.update:
            changed[:, span] = items
        if job.ahead:
            out += share


def _loss_there(items: Floats, other: Floats, kind: int, slab: Any) -> float:
    V, A, B = _local(slab, items, other)
    return float(block_loss(V, A, B, kind, 0, A.shape[1]))


@loss.register(Remote)
def _loss(V: Remote, A: Factor, B: Factor, kind: int) -> float:
    return float(sum(part for _, part in V.map(_loss_there, A.values, B.values, kind)))


def _packed(table: Table, wide: bool, dtype: Any) -> Any:
    return pack(table, wide, dtype=dtype)[0]


def _facts_there(slab: Any, short: int) -> Any:
    return facts_of(for_this_host(slab), short)


def distribute(table: Table, client: Any, dtype: Any) -> Packed:
    """Pack the slabs of a dask array on the workers."""
    axis = table.cells.axis
    spans, slabs = on_workers(client, table, axis, partial(_packed, wide=axis == 1, dtype=dtype))
    looks = client.map(_facts_there, slabs, short=table.shape[1 - axis], pure=False)
    facts = joined(client.gather(looks), spans)
    table.cells.verify()
    return Packed(Remote(client, spans, slabs), facts, None, axis == 1)

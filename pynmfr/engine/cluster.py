"""Runs on the workers of a Dask cluster."""

import threading
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from pynmfr.data.sources import out_of_reach
from pynmfr.data.stored import Stored
from pynmfr.engine.loop import Outcome, Task, fit_once
from pynmfr.engine.plan import Plan
from pynmfr.engine.threads import ThreadPool
from pynmfr.errors import NMFValueError
from pynmfr.target.target import Target

# A backlog keeps hundreds of workers busy, and tells an adaptive cluster to grow.
_BACKLOG = 2048
_PACKING = threading.Lock()
# Workers that stay paused and idle for so many checks have nothing left to free.
_CHECKS_OF_PAUSED_WORKERS, _SECONDS_BETWEEN_CHECKS = 5, 2
_SHORT_OF_MEMORY = (
    "Each worker process needs memory for x and a packed copy of it. Give the workers more, or "
    "pass x as a Zarr or dask array."
)


class _SharedData:
    """What all the runs of a call share. It travels unpacked, and each worker packs V once."""

    def __init__(self, target: Target, plans: Sequence[Plan]) -> None:
        self.table, self.reading, self.plans = target.table, target.reading, plans
        self.dtype, self.sums, self.largest = target.dtype, target.sums, target.largest
        # A sparse cell is a double and its index.
        each = 12 if target.sparse else np.dtype(self.dtype).itemsize
        self.packed_bytes = 0 if target.streamed else each * target.work
        self.version = version("pynmfr")
        self._target: Target | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_target": None}

    def __sizeof__(self) -> int:
        """Dask measures a result only when it arrives, so the packed copy is counted in advance."""
        from dask.sizeof import sizeof

        arguments = [value for plan in self.plans for value in plan.arguments.values()]
        return sum(map(sizeof, [self.table.cells, *arguments])) + self.packed_bytes

    def arrive(self) -> "_SharedData":
        """The task that puts this object on a worker, as its result."""
        return self

    def _unpacked(self) -> Target:
        if self.version != (there := version("pynmfr")):
            raise NMFValueError(f"A worker has pynmfr {there}, not {self.version}.")
        table = self.table
        if table.is_stored:  # its files are watched as this machine sees them
            cells = Stored.of(table.cells.array)
            assert cells
            cells = replace(table.cells, array=cells.array, sources=cells.sources)
            table = replace(table, cells=cells)
        target = Target(table, signed=True, dtype=self.dtype, **self.reading)
        rounding = np.sqrt(np.finfo(self.dtype).eps)
        if table.is_stored and not all(
            np.allclose(here, sent, rounding, rounding * self.largest)
            for here, sent in zip(target.sums, self.sums, strict=True)
        ):
            raise out_of_reach(table.cells.name)
        return target

    def run(self, task: Task) -> Outcome:
        with _PACKING:
            self._target = self._target or self._unpacked()
        with ThreadPool(1, 1, 1) as threads:
            return fit_once(self._target, self.plans[task.plan], task.stream, threads)


def _is_stuck(dask_worker: Any) -> bool:
    return dask_worker.status.name == "paused" and not dask_worker.state.executing_count


def _next_arrival(client: Any, arrivals: "SimpleQueue[Any]") -> Any:
    """Wait for a run. Dask pauses a worker that is short of memory, and would wait for ever."""
    checks = 0
    while checks < _CHECKS_OF_PAUSED_WORKERS:
        with suppress(Empty):
            return arrivals.get(timeout=_SECONDS_BETWEEN_CHECKS)
        stuck = client.run(_is_stuck, on_error="ignore")
        checks = checks + 1 if stuck and all(stuck.values()) else 0
    raise NMFValueError(f"All workers have paused for lack of memory. {_SHORT_OF_MEMORY}")


def run_on_cluster(
    client: Any, target: Target, plans: Sequence[Plan], tasks: Iterable[Task]
) -> Generator[tuple[Task, Outcome | Exception]]:
    """Yield each task's outcome as it arrives. Closing the iterator withdraws the rest."""
    import dask
    from distributed import KilledWorker

    waiting = iter(tasks)
    pending: dict[Any, Task] = {}
    arrivals: SimpleQueue[Any] = SimpleQueue()
    shared = None
    try:
        while True:
            if len(pending) <= _BACKLOG // 2 and (more := list(islice(waiting, _BACKLOG // 2))):
                if shared is None:
                    # Dask can redo a task whose workers died, but scattered data would be lost.
                    with dask.config.set(
                        {"distributed.admin.large-graph-warning-threshold": "1PB"}
                    ):
                        shared = client.submit(_SharedData(target, plans).arrive, pure=False)
                futures = client.map(_SharedData.run, [shared] * len(more), more, pure=False)
                pending |= zip(futures, more, strict=True)
                for future in futures:
                    future.add_done_callback(arrivals.put)
            if not pending:
                return
            future = _next_arrival(client, arrivals)
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = NMFValueError(f"Workers died on this run. {_SHORT_OF_MEMORY}")
            except Exception as error:
                outcome = error
            yield pending.pop(future), outcome
    finally:
        if pending and client.status == "running":
            client.cancel([shared, *pending])

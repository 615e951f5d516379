"""Runs on the workers of a Dask cluster."""

import threading
from collections.abc import Generator, Iterable, Sequence
from importlib.metadata import version
from itertools import islice
from typing import Any

from pynmfr.engine.loop import Outcome, Task, fit_once
from pynmfr.engine.plan import Plan
from pynmfr.engine.team import Team
from pynmfr.errors import NMFValueError
from pynmfr.models.target import Target

# A backlog keeps hundreds of workers busy, and tells an adaptive cluster to grow.
_BACKLOG = 2048
_PACKING = threading.Lock()


class _Parcel:
    """What all the runs of a call share. It travels unpacked, and each worker packs V once."""

    def __init__(self, target: Target, plans: Sequence[Plan]) -> None:
        self.table, self.na_rm, self.plans = target.table, target.na_rm, plans
        self.dtype = target.dtype
        self.version = version("pynmfr")
        self._target: Target | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_target": None}

    def arrive(self) -> "_Parcel":
        return self

    def run(self, task: Task) -> Outcome:
        with _PACKING:
            if self._target is None:
                if self.version != (there := version("pynmfr")):
                    raise NMFValueError(f"A worker has pynmfr {there}, not {self.version}.")
                self._target = Target(self.table, signed=True, na_rm=self.na_rm, dtype=self.dtype)
        with Team(1, 1, 1) as team:
            return fit_once(self._target, self.plans[task.plan], task.stream, team)


def run_on_cluster(
    client: Any,
    target: Target,
    plans: Sequence[Plan],
    tasks: Iterable[Task],
) -> Generator[tuple[Task, Outcome | Exception]]:
    """Yield each task's outcome as it arrives. Closing the iterator withdraws the rest."""
    import dask
    from distributed import as_completed

    waiting = iter(tasks)
    pending: dict[Any, Task] = {}
    arrivals, parcel = as_completed(loop=client.loop), None
    try:
        while True:
            if len(pending) <= _BACKLOG // 2 and (more := list(islice(waiting, _BACKLOG // 2))):
                if parcel is None:
                    # As a task, unlike scattered data, V outlives the death of all its holders.
                    with dask.config.set(
                        {"distributed.admin.large-graph-warning-threshold": "1PB"}
                    ):
                        parcel = client.submit(_Parcel(target, plans).arrive, pure=False)
                futures = client.map(_Parcel.run, [parcel] * len(more), more, pure=False)
                pending |= zip(futures, more, strict=True)
                arrivals.update(futures)
            if not pending:
                return
            future = next(arrivals)
            try:
                outcome = future.result()
            except Exception as error:
                outcome = error
            yield pending.pop(future), outcome
    finally:
        if pending and client.status == "running":
            client.cancel([parcel, *pending])

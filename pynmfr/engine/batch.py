"""Many runs of many plans: read from a checkpoint, or done on threads or on a cluster."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, starmap, zip_longest
from typing import Any

from pynmfr.common.memory import require_memory
from pynmfr.data.sources import SourceError
from pynmfr.engine.checkpoint import Checkpoint
from pynmfr.engine.cluster import run_on_cluster
from pynmfr.engine.loop import Outcome, Task, fit_once
from pynmfr.engine.request import PlanKey, Request
from pynmfr.engine.runs import Runs
from pynmfr.engine.start import COPIES_IN_A_RUN
from pynmfr.engine.threads import ThreadPool
from pynmfr.errors import warn
from pynmfr.rbase.generators import Stream
from pynmfr.results.accessors import Fit
from pynmfr.terminal import Progress, say


class Batch:
    """The runs of one request. Every plan starts from the same state of `stream`."""

    def __init__(self, request: Request, stream: Stream) -> None:
        target, options = request.target, request.options
        self.request, self.target, self.plans = request, target, list(request.plans.values())
        self.total = request.nrun * len(self.plans)
        self.saved = None
        if request.checkpoint is not None:
            self.saved = Checkpoint(request.checkpoint, target, self.plans, stream)
        streams = [*(stream.copy() for _ in self.plans[1:]), stream]
        self.groups = [Runs(request, *pair) for pair in zip(self.plans, streams, strict=True)]
        blocks = target.blocks(max(plan.rank for plan in self.plans))
        self.threads = ThreadPool(options.threads, self.total, blocks, target.streamed)
        self._require_memory()
        if options.verbose:
            self._announce()
        if self.total > 1:
            self.progress = Progress(self.total, unit="runs")
        else:
            self.progress = Progress(self.plans[0].stopping.max_iter, unit="iterations")
        self.on_cluster = ExitStack()  # closing it withdraws the runs that are left

    def _require_memory(self) -> None:
        """Refuse before the first run what would run out of memory after many."""
        options, ranks = self.request.options, [plan.rank for plan in self.plans]
        kept = self.request.nrun if options.keep_all else 1
        at_once = self.threads.size if self.threads.shares_runs and not options.client else 1
        components = kept * sum(ranks) + (at_once * COPIES_IN_A_RUN - 1) * max(ranks)
        require_memory(
            8 * components * sum(self.target.shape),
            f"Keeping {kept * len(ranks):,} runs, with {at_once} under way,",
            f"Use lower ranks, or fewer {'runs or ' * (kept > 1)}threads.",
        )

    def _announce(self) -> None:
        for name in dict.fromkeys(plan.strategy.name for plan in self.plans):
            say(f"NMF algorithm: {name!r}")
        say(f"NMF seeding method: {self.plans[0].start.name}")
        where = "on a cluster" if self.request.options.client else f"threads: {self.threads.size}"
        say(f"Runs: {self.request.nrun}; {where}")

    def tasks(self) -> Iterator[Task]:
        """Yield the runs to do. Those that the checkpoint holds are recorded instead."""
        by_plan = [starmap(partial(Task, i), each.streams()) for i, each in enumerate(self.groups)]
        # The same run of each plan draws the same samples, which are then read once.
        turns = zip_longest(*by_plan) if self.plans[0].resample else by_plan
        for task in filter(None, chain.from_iterable(turns)):
            group = self.groups[task.plan]
            if self.saved and (outcome := self.saved.read(group.plan, task.number)):
                group.add(task.number, outcome)
                self._count_run()
            else:
                yield task

    def perform(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Outcome | Exception]]:
        """Do the runs, and give their outcomes in the order in which they end."""
        # If the workers hold V, they share each pass over it, and the runs are led from here.
        if (client := self.request.options.client) and not self.target.client:
            arrivals = run_on_cluster(client, self.target, self.plans, tasks)
            return self.on_cluster.enter_context(closing(arrivals))
        if self.threads.shares_runs:
            return self.threads.map_runs(self._attempt, tasks)
        return map(self._attempt, tasks)

    def _attempt(self, task: Task) -> tuple[Task, Outcome | Exception]:
        plan = self.plans[task.plan]
        try:
            return task, fit_once(self.target, plan, task.stream, self.threads, self._count_to)
        except Exception as error:
            return task, error

    def _count_to(self, iterations: int) -> None:
        if self.total == 1:
            self.progress.update(iterations - self.progress.done)

    def _count_run(self) -> None:
        if self.total > 1:
            self.progress.update()

    def record(self, task: Task, outcome: Outcome | Exception) -> None:
        """Keep an outcome. An error ends the call, unless other plans may yet succeed."""
        self.target.verify_files()
        group = self.groups[task.plan]
        if isinstance(outcome, SourceError):
            raise outcome
        if isinstance(outcome, Exception):
            if self.total > 1 or self.request.options.client:
                outcome.add_note(f"In run {task.number or 1} at rank {group.plan.rank}.")
            if len(self.plans) == 1 and not self.request.refused:
                raise outcome
            group.errors[task.number] = outcome
        else:
            if self.saved:
                self.saved.write(group.plan, task.number, outcome)
            group.add(task.number, outcome)
        self._count_run()


def run_request(request: Request) -> dict[str, dict[int, Fit]]:
    """Do all the runs, and return the fits by the two parts of their plans' keys."""
    with request.seeding.reserved() as stream:
        batch = Batch(request, stream)
        with batch.threads, batch.progress, batch.on_cluster:
            if batch.saved:
                batch.saved.verify_code(batch.perform)
            for task, outcome in batch.perform(batch.tasks()):
                batch.record(task, outcome)
    request.target.verify_files()
    results = {key: runs.result() for key, runs in zip(request.plans, batch.groups, strict=True)}
    return _successes(request.refused | results)


def _successes(outcomes: dict[PlanKey, Any]) -> dict[str, dict[int, Fit]]:
    """Report each failure by name and keep the rest; if there is no rest, raise."""
    if all(isinstance(outcome, Exception) for outcome in outcomes.values()):
        raise next(iter(outcomes.values()))
    fits: dict[str, dict[int, Fit]] = {}
    for (name, rank), outcome in outcomes.items():
        if isinstance(outcome, Exception):
            where = f"{name} at rank {rank}" if rank else name
            cause = " ".join([str(outcome), *getattr(outcome, "__notes__", ())])
            warn(f"{where} failed, and is left out: {type(outcome).__name__}: {cause}")
        else:
            fits.setdefault(name, {})[rank] = outcome
    return fits

"""Many runs of many plans: read from a checkpoint, or done on threads or on a cluster."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from tqdm import tqdm

from pynmfr.common.memory import require_memory
from pynmfr.data.sources import SourceError
from pynmfr.engine.checkpoint import Checkpoint
from pynmfr.engine.cluster import run_on_cluster
from pynmfr.engine.loop import Outcome, Task, fit_once
from pynmfr.engine.options import Options
from pynmfr.engine.plan import Plan
from pynmfr.engine.runs import Runs
from pynmfr.engine.start import COPIES_IN_A_RUN
from pynmfr.engine.threads import ThreadPool
from pynmfr.rbase.generators import Stream
from pynmfr.results.accessors import Fit
from pynmfr.target.remote import client_for
from pynmfr.target.target import Target

_SECONDS_BEFORE_PROGRESS = 1.0


def _progress_bar(total: int, unit: str, verbose: bool) -> "tqdm[Any]":
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        total=total if total < 2**53 else None,
        desc="nmf",
        unit=unit,
        disable=not (watched or verbose),
        delay=0 if verbose else _SECONDS_BEFORE_PROGRESS,
        leave=verbose,
        miniters=0,
    )


def run_plans(
    target: Target,
    plans: Sequence[Plan],
    stream: Stream,
    nrun: int,
    options: Options,
    callback: Any,
    verify_files: Callable[[], None],
    tolerant: bool = False,
) -> list[Fit | Exception]:
    """Do `nrun` runs of each plan, every plan starting from the same state of `stream`.

    `verify_files` raises if the target's files have changed, which ends the call. Otherwise,
    if `tolerant`, a plan that fails has its error in place of a result.
    """
    client, folder, total = options.client, options.checkpoint, nrun * len(plans)
    saved = None if folder is None else Checkpoint(folder, target, plans, stream, client)
    streams = [*(stream.copy() for _ in plans[1:]), stream]
    groups = [
        Runs(plan, own, nrun, options.keep_all, callback)
        for plan, own in zip(plans, streams, strict=True)
    ]
    threads = ThreadPool(
        options.threads, total, target.blocks(max(plan.rank for plan in plans)), target.streamed
    )
    at_once = threads.size if threads.shares_runs and not client else 1
    _require_room_for_runs(target, plans, nrun if options.keep_all else 1, at_once)
    if options.verbose:
        _announce(plans, nrun, "on a cluster" if client else f"threads: {threads.size}")
    steps, unit = (plans[0].max_iter, "iteration") if total == 1 else (total, "run")
    bar = _progress_bar(steps, unit, options.verbose)

    def tasks() -> Iterator[Task]:
        for index, group in enumerate(groups):
            for number, own in group.streams():
                if saved and (outcome := saved.read(group.plan, number)):
                    group.add(number, outcome)
                    bar.update(total > 1)
                else:
                    yield Task(index, number, own)

    def progress(iterations: int) -> None:
        if not threads.shares_runs:
            bar.update(iterations - bar.n if total == 1 else 0)

    def work(task: Task) -> tuple[Task, Outcome | Exception]:
        try:
            return task, fit_once(target, plans[task.plan], task.stream, threads, progress)
        except Exception as error:
            return task, error

    def perform(todo: Iterable[Task]) -> Generator[tuple[Task, Outcome | Exception]]:
        # The workers that hold a dask array share its slabs, and its runs are steered from here.
        if client and not client_for(target.table, client):
            arrivals = run_on_cluster(client, target, plans, todo)
        else:
            arrivals = threads.map_runs(work, todo, lambda: bar.update(0))
        with closing(arrivals):
            for task, outcome in arrivals:
                verify_files()
                if isinstance(outcome, SourceError):
                    raise outcome
                yield task, outcome

    with threads, bar, closing(perform(tasks())) as outcomes:
        if saved:
            saved.verify_code(perform)
        for (index, number, _), outcome in outcomes:
            if isinstance(outcome, Exception):
                if total > 1 or client:
                    outcome.add_note(f"In run {number or 1} at rank {plans[index].rank}.")
                if not tolerant:
                    raise outcome
                groups[index].fail(number, outcome)
            else:
                if saved:
                    saved.write(plans[index], number, outcome)
                groups[index].add(number, outcome)
            bar.update(total > 1)
    verify_files()
    return [group.result() for group in groups]


def _require_room_for_runs(target: Target, plans: Sequence[Plan], kept: int, at_once: int) -> None:
    """Refuse before the first run what would run out of memory after many."""
    ranks = [plan.rank for plan in plans]
    components = kept * sum(ranks) + (at_once * COPIES_IN_A_RUN - 1) * max(ranks)
    require_memory(
        8 * components * sum(target.shape),
        f"Keeping {kept * len(plans):,} runs, with {at_once} under way,",
        'Use lower ranks or fewer threads, or do without options="k".',
    )


def _announce(plans: Sequence[Plan], nrun: int, where: str) -> None:
    for name in dict.fromkeys(plan.strategy.name for plan in plans):
        tqdm.write(f"NMF algorithm: {name!r}", sys.stderr)
    tqdm.write(f"NMF seeding method: {plans[0].start.name}", sys.stderr)
    tqdm.write(f"Runs: {nrun}; {where}", sys.stderr)

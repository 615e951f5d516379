"""Many runs of many plans on one team of threads, reduced as they finish."""

import inspect
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tqdm import tqdm

from pynmfr.engine.loop import fit_once
from pynmfr.engine.options import Options
from pynmfr.engine.plan import Plan
from pynmfr.engine.team import Team
from pynmfr.models.fit_accessors import Fit
from pynmfr.models.fits import NMFfit, NMFfitX1, NMFfitXn, Timing, sample_groups
from pynmfr.models.tally import Tally
from pynmfr.rbase.generators import Stream, first_of_many

_SECONDS_BEFORE_PROGRESS = 1.0


class _Runs:
    """The runs of one plan. The order in which they arrive does not change the result."""

    def __init__(
        self, plan: Plan, stream: Stream, nrun: int, keep_all: bool, callback: Any
    ) -> None:
        self.plan, self.nrun, self.keep_all, self.callback = plan, nrun, keep_all, callback
        self.stream = stream if nrun == 1 else first_of_many(stream, nrun)
        self.rng1 = self.stream.state
        self.kept: dict[int, NMFfit] = {}
        self.called: dict[int, Any] = {}
        self.tally = Tally(0 if nrun == 1 or keep_all else plan.target.shape[1])
        self.error: Exception | None = None
        self.cpu, self.began, self.ended = 0.0, 0.0, 0.0

    def tasks(self) -> Iterator[tuple["_Runs", int, Stream]]:
        self.began = time.perf_counter()
        for number in range(1, self.nrun + 1):
            if self.error is None:
                stream: Any = self.stream
                yield self, number, stream if self.nrun == 1 else stream.take_stream()

    def add(self, number: int, run: NMFfit) -> None:
        self.cpu, self.ended = self.cpu + run.runtime.cpu, time.perf_counter()
        self.kept[number] = run
        if self.tally.items:
            self.tally.add(sample_groups(run.fit))
            best = min(self.kept, key=lambda kept: (self.kept[kept].residuals, kept))
            self.kept = {best: self.kept[best]}
        if self.callback:
            self.called[number] = _called(self.callback, run.copy(), number)

    def result(self) -> Fit | Exception:
        if self.error is not None:
            return self.error
        runs = [self.kept[number] for number in sorted(self.kept)]
        if self.nrun == 1:
            return runs[0]
        timing = Timing(self.cpu, self.ended - self.began)
        result: NMFfitX1 | NMFfitXn
        if self.keep_all:
            result = NMFfitXn(runs, timing)
        else:
            result = NMFfitX1(
                **runs[0].run_fields(),
                nrun=self.nrun,
                rng1=self.rng1,
                runtime_all=timing,
                tally=self.tally,
            )
        result.callback = [self.called[number] for number in sorted(self.called)]
        return result


def _called(callback: Callable[..., Any], run: NMFfit, number: int) -> Any:
    """Return the callback's result, or its error: a slip there must not lose the runs."""
    try:
        parameters = inspect.signature(callback).parameters.values()
        required = sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)
        return callback(run, number) if required > 1 else callback(run)
    except Exception as error:
        return error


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
    plans: Sequence[Plan],
    stream: Stream,
    nrun: int,
    options: Options,
    callback: Any,
    tolerant: bool = False,
) -> list[Fit | Exception]:
    """Do `nrun` runs of each plan, every plan starting from the same state of `stream`.

    If `tolerant`, a plan that fails has its error in place of a result.
    """
    streams = [*(stream.copy() for _ in plans[1:]), stream]
    groups = [
        _Runs(plan, own, nrun, options.keep_all, callback)
        for plan, own in zip(plans, streams, strict=True)
    ]
    total = nrun * len(plans)
    team = Team(options.threads, total, plans[0].target.blocks)
    if options.verbose:
        _announce(plans, nrun, team.size)
    steps, unit = (plans[0].max_iter, "iteration") if total == 1 else (total, "run")
    with team, _progress_bar(steps, unit, options.verbose) as bar:

        def progress(iterations: int) -> None:
            if not team.shares_runs:
                bar.update(iterations - bar.n if total == 1 else 0)

        def work(task: tuple[_Runs, int, Stream]) -> tuple[_Runs, int, NMFfit | Exception]:
            group, number, own = task
            try:
                return (
                    group,
                    number,
                    fit_once(group.plan, own, options.track_interval, team, progress),
                )
            except Exception as error:
                if total > 1:
                    error.add_note(f"In run {number} at rank {group.plan.rank}.")
                if not tolerant:
                    raise
                return group, number, error

        tasks = (task for group in groups for task in group.tasks())
        for group, number, outcome in team.map_runs(work, tasks, lambda: bar.update(0)):
            if isinstance(outcome, Exception):
                group.error = group.error or outcome
            else:
                group.add(number, outcome)
            bar.update(total > 1)
    return [group.result() for group in groups]


def _announce(plans: Sequence[Plan], nrun: int, threads: int) -> None:
    for name in dict.fromkeys(plan.strategy.name for plan in plans):
        tqdm.write(f"NMF algorithm: {name!r}", sys.stderr)
    tqdm.write(f"NMF seeding method: {plans[0].start.name}", sys.stderr)
    tqdm.write(f"Runs: {nrun}; threads: {threads}", sys.stderr)

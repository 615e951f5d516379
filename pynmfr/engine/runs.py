"""The runs of one plan, reduced to a result that the order of their arrival cannot change."""

import inspect
import time
from collections.abc import Callable, Iterator
from typing import Any

from pynmfr.engine.loop import Outcome
from pynmfr.engine.plan import Plan
from pynmfr.errors import warn
from pynmfr.models.fit_accessors import Fit
from pynmfr.models.fits import NMFfit, NMFfitX1, NMFfitXn, Timing, sample_groups
from pynmfr.models.tally import Tally
from pynmfr.rbase.generators import LEcuyer, Stream, first_of_many


class Runs:
    """Hands out a stream for each run, and keeps of each outcome what the result needs."""

    def __init__(
        self, plan: Plan, stream: Stream, nrun: int, keep_all: bool, callback: Any
    ) -> None:
        self.plan, self.nrun, self.keep_all, self.callback = plan, nrun, keep_all, callback
        self.stream = stream if nrun == 1 else first_of_many(stream, nrun)
        self.rng1 = self.stream.state
        self.kept: dict[int, NMFfit] = {}
        self.called: dict[int, Any] = {}
        self.errors: dict[int, Exception] = {}
        self.tally = Tally(0 if nrun == 1 or keep_all else plan.start.template.shape[1])
        self.cpu, self.began, self.ended = 0.0, 0.0, 0.0

    def streams(self) -> Iterator[tuple[int, Stream]]:
        """Number the runs from 1. A lone run draws otherwise than a first one, and is run 0."""
        self.began = time.perf_counter()
        if self.nrun == 1:
            yield 0, self.stream
        elif isinstance(self.stream, LEcuyer):
            for number in range(1, self.nrun + 1):
                if not self.errors:
                    yield number, self.stream.take_stream()

    def add(self, number: int, outcome: Outcome) -> None:
        plan = self.plan
        for message in outcome.warnings:
            warn(message)
        # The call's generator follows draws that were made elsewhere, unless it has moved since.
        if self.nrun == 1 and (self.stream.state == outcome.rng).all():
            self.stream.restore(outcome.rng_after)
        self.kept[number] = run = NMFfit(
            model=plan.start.labelled(outcome.model),
            method=plan.strategy.name,
            seed=plan.start.name,
            rng=outcome.rng,
            distance=plan.strategy.objective,
            track=outcome.track,
            converged=outcome.converged,
            parameters=plan.arguments | outcome.resolved,
            runtime=outcome.runtime,
        )
        self.cpu, self.ended = self.cpu + run.runtime.cpu, time.perf_counter()
        if self.tally.items:
            self.tally.add(sample_groups(run.fit))
            best = min(self.kept, key=lambda kept: (self.kept[kept].residuals, kept))
            self.kept = {best: self.kept[best]}
        if self.callback:
            self.called[number] = _called(self.callback, run.copy(), number or 1)

    def fail(self, number: int, error: Exception) -> None:
        self.errors[number] = error

    def result(self) -> Fit | Exception:
        if self.errors:
            return self.errors[min(self.errors)]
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

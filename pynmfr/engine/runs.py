"""The runs of one plan, reduced to a result that the order of their arrival cannot change."""

import inspect
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from pynmfr.engine.cautions import warn_of_dead_components, warn_of_unconverged_runs
from pynmfr.engine.loop import Outcome
from pynmfr.engine.plan import Plan
from pynmfr.errors import warn
from pynmfr.rbase.generators import LEcuyer, Stream, first_of_many
from pynmfr.results.accessors import Fit
from pynmfr.results.consensus_counts import ConsensusCounts
from pynmfr.results.fits import NMFfit, NMFfitX1, NMFfitXn, Timing, sample_groups


class Runs:
    """Hands out a stream for each run, and keeps of each outcome what the result needs."""

    def __init__(
        self, plan: Plan, stream: Stream, nrun: int, keep_all: bool, callback: Any
    ) -> None:
        self.plan, self.nrun, self.keep_all, self.callback = plan, nrun, keep_all, callback
        self.stream = stream if nrun == 1 else first_of_many(stream, nrun)
        self.rng1 = self.stream.state
        self.kept: dict[int, NMFfit] = {}
        self.objectives: dict[int, float] = {}
        self.unconverged = 0
        self.starts: set[int | None] = set()
        self.called: dict[int, Any] = {}
        self.errors: dict[int, Exception] = {}
        self.tally = ConsensusCounts(0 if nrun == 1 or keep_all else plan.start.template.shape[1])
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
            loss=plan.strategy.loss.name if plan.strategy.loss else None,
            track=outcome.track,
            converged=outcome.converged,
            parameters=plan.arguments | outcome.resolved,
            runtime=outcome.runtime,
        )
        self.objectives[number] = run.residuals
        self.unconverged += not run.converged
        self.starts.add(outcome.start)
        self.cpu, self.ended = self.cpu + run.runtime.cpu, time.perf_counter()
        if self.tally.items:
            self.tally.add(sample_groups(run.fit))
            self._drop_beaten()
        if self.callback:
            self.called[number] = _called(self.callback, run.copy(), number or 1)

    def _ties(self, objective: float, lowest: float) -> bool:
        return objective <= lowest + self.plan.tie_share * abs(lowest) + self.plan.tie_margin

    def _drop_beaten(self) -> None:
        """Keep the runs that may yet win: near the lowest, and lower than all before them."""
        lowest, earlier = min(self.objectives[number] for number in self.kept), math.inf
        for number in sorted(self.kept):
            objective = self.objectives[number]
            if objective >= earlier or not self._ties(objective, lowest):
                del self.kept[number]
            earlier = min(earlier, objective)

    def fail(self, number: int, error: Exception) -> None:
        self.errors[number] = error

    def result(self) -> Fit | Exception:
        if self.errors:
            return self.errors[min(self.errors)]
        lowest = min(self.objectives.values())
        tied = sorted(n for n, value in self.objectives.items() if self._ties(value, lowest))
        best = self.kept[tied[0]]
        warn_of_dead_components(best, self.plan)
        warn_of_unconverged_runs(self.plan, self.unconverged, self.nrun)
        if self.nrun == 1:
            return best
        if len(self.starts) == 1 and None not in self.starts and self.plan.rank > 1:
            warn(
                f"All {self.nrun} runs had the same start ({self.plan.start.name}), so their "
                "consensus says nothing about stability. Use a random start, or one run."
            )
        timing = Timing(self.cpu, self.ended - self.began)
        result: NMFfitX1 | NMFfitXn
        if self.keep_all:
            result = NMFfitXn([self.kept[number] for number in sorted(self.kept)], timing)
        else:
            result = NMFfitX1(
                **best.run_fields(),
                nrun=self.nrun,
                rng1=self.rng1,
                runtime_all=timing,
                consensus_counts=self.tally,
            )
        result.tied = [number - 1 for number in tied]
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

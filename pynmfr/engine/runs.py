"""The runs of one plan, reduced to a result that the order of their arrival cannot change."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pynmfr.common.arguments import count_required
from pynmfr.engine.cautions import warn_of_dead_components, warn_of_unconverged_runs
from pynmfr.engine.loop import Outcome
from pynmfr.engine.plan import Plan
from pynmfr.engine.request import Request
from pynmfr.errors import warn
from pynmfr.rbase.generators import LEcuyer, Stream, first_of_many
from pynmfr.results.accessors import Fit
from pynmfr.results.consensus_counts import ConsensusCounts
from pynmfr.results.fits import NMFfit, NMFfitX1, NMFfitXn, Timing, sample_groups
from pynmfr.solvers.methods.ls_nmf import LS_NMF, warn_of_better_run, weighted_loss
from pynmfr.solvers.stopping import Settled
from pynmfr.target.target import Target


def _rounding_of_objective(target: Target, plan: Plan, run: NMFfit) -> tuple[float, float]:
    """Return `share` and `margin`: rounding moves an objective f by up to ``share |f| + margin``.

    No more than this may count as a tie, since R tells apart runs that differ by 1e-13.
    """
    # With momentum, rounding also decides how near to its optimum a run ends.
    settles, loss = isinstance(plan.stopping.rule, Settled), plan.strategy.loss
    share = 1e-7 if target.dtype is np.float32 else 1e-10 if settles else 1e-14
    # The loss of a sparse target is the difference of two sums of the size of V.
    noise = 2e-14 if not target.stores_zeros or target.missing else 2e-15
    return share, noise * loss.given(run.parameters).size(target) if loss else 0.0


class Runs:
    """Hands out a stream for each run, and keeps of each outcome what the result needs."""

    def __init__(self, request: Request, plan: Plan, stream: Stream) -> None:
        self.request, self.plan, self.nrun = request, plan, request.nrun
        has_streams = self.nrun == 1 or request.seeding.of_runs or request.options.one_stream
        self.takes_streams = not has_streams
        self.stream = first_of_many(stream, self.nrun) if self.takes_streams else stream
        self.rng1 = self.stream.state
        self.rounding, self.weighed = (0.0, 0.0), plan.weighed(request.target)
        self.kept: dict[int, NMFfit] = {}
        self.objectives: dict[int, float] = {}
        self.weighted_losses: dict[int, float] = {}  # of ls-nmf, which reports something else
        self.unconverged = 0
        self.start_checksums: set[int | None] = set()
        self.callback_results: dict[int, Any] = {}
        self.errors: dict[int, Exception] = {}
        keeps_best_only = self.nrun > 1 and not request.options.keep_all
        self.counts = ConsensusCounts(request.target.shape[1]) if keeps_best_only else None
        self.cpu, self.began, self.ended = 0.0, 0.0, 0.0

    def streams(self) -> Iterator[tuple[int, Stream]]:
        """Number the runs from 1. A lone run draws otherwise than a first one, and is run 0."""
        self.began = time.perf_counter()
        if self.nrun == 1:
            yield 0, self.stream
            return
        for number in range(1, self.nrun + 1):
            if not self.errors:
                yield number, self._stream_of(number)

    def _stream_of(self, number: int) -> Stream:
        if self.takes_streams and isinstance(self.stream, LEcuyer):
            return self.stream.take_stream()
        given = self.request.seeding.of_runs
        return given[number - 1].copy() if given else self.stream

    def add(self, number: int, outcome: Outcome) -> None:
        plan = self.plan
        for message in outcome.warnings:
            warn(message)
        # A run from a worker or a checkpoint has not moved the call's generator, so do that here.
        if self.nrun == 1 and (self.stream.state == outcome.rng).all():
            self.stream.restore(outcome.rng_after)
        selection = dict(self.request.target.table.selection)
        self.kept[number] = run = NMFfit(
            model=plan.start.labelled(outcome.model),
            method=plan.strategy.name,
            seed=plan.start.name,
            rng=outcome.rng,
            distance=plan.strategy.distance(plan.arguments),
            loss=plan.strategy.loss.name if plan.strategy.loss else None,
            track=outcome.track,
            converged=outcome.converged,
            parameters=plan.arguments | outcome.resolved | selection,
            runtime=outcome.runtime,
        )
        self.objectives[number] = run.residuals
        self.rounding = _rounding_of_objective(self.weighed, plan, run)
        if plan.strategy.solver == LS_NMF and self.nrun > 1 and not plan.resample:
            self.weighted_losses[number] = weighted_loss(
                run.fit, self.weighed, plan.arguments["weight"]
            )
        self.unconverged += not run.converged
        self.start_checksums.add(outcome.start)
        self.cpu, self.ended = self.cpu + run.runtime.cpu, time.perf_counter()
        if self.counts is not None:
            self.counts.add(sample_groups(run.fit))
            self._drop_beaten()
        if callback := self.request.callback:
            self.callback_results[number] = _called(callback, run.copy(), number or 1)

    def _ties(self, objective: float, lowest: float) -> bool:
        share, margin = self.rounding
        return objective <= lowest + share * abs(lowest) + margin

    def _drop_beaten(self) -> None:
        """Keep the runs that may yet win: near the lowest, and lower than all before them."""
        lowest, earlier = min(self.objectives[number] for number in self.kept), math.inf
        for number in sorted(self.kept):
            objective = self.objectives[number]
            if objective >= earlier or not self._ties(objective, lowest):
                del self.kept[number]
            earlier = min(earlier, objective)

    def result(self) -> Fit | Exception:
        if self.errors:
            return self.errors[min(self.errors)]
        lowest = min(self.objectives.values())
        tied = sorted(n for n, value in self.objectives.items() if self._ties(value, lowest))
        best = self.kept[tied[0]]
        warn_of_dead_components(best, self.plan, self.request.target)
        warn_of_unconverged_runs(self.plan, self.unconverged, self.nrun)
        warn_of_better_run(self.weighted_losses, tied[0], self.weighed.known)
        if errors := [e for e in self.callback_results.values() if isinstance(e, Exception)]:
            warn(f"The callback failed on {len(errors)} of {self.nrun} runs: {errors[0]!r}.")
        if self.nrun == 1:
            return best
        # One free component has a single optimum, so there equal starts hide nothing.
        checksums, to_find = self.start_checksums, best.fit.free("W").sum()
        if len(checksums) == 1 and None not in checksums and to_find > 1:
            warn(
                f"All {self.nrun} runs had the same start ({self.plan.start.name}), so their "
                "consensus says nothing about stability. Use a random start, or one run."
            )
        timing = Timing(self.cpu, self.ended - self.began)
        result: NMFfitX1 | NMFfitXn
        if self.counts is None:
            result = NMFfitXn([self.kept[number] for number in sorted(self.kept)], timing)
        else:
            result = NMFfitX1(
                **best.run_fields(),
                nrun=self.nrun,
                rng1=self.rng1,
                runtime_all=timing,
                consensus_counts=self.counts,
            )
        result.tied = [number - 1 for number in tied]
        result.callback = [value for _, value in sorted(self.callback_results.items())]
        return result


def _called(callback: Callable[..., Any], run: NMFfit, number: int) -> Any:
    """Return the callback's result, or its error: a mistake there must not lose the runs."""
    try:
        return callback(run, number) if count_required(callback) > 1 else callback(run)
    except Exception as error:
        return error

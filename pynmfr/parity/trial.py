"""Making a call here, and setting its fits against R's answers."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from pynmfr.analysis.survey import NMFRank
from pynmfr.api.fitting import nmfEstimateRank, request_of
from pynmfr.common.types import Floats
from pynmfr.engine.loop import fit_once
from pynmfr.engine.plan import Plan, Stopping
from pynmfr.engine.request import Request
from pynmfr.engine.threads import ThreadPool
from pynmfr.errors import holding_warnings
from pynmfr.parity.answers import Answer, Answers, answer_of
from pynmfr.parity.report import Report, combined
from pynmfr.parity.values import known_cause
from pynmfr.rbase.generators import LEcuyer, stream_from
from pynmfr.rbase.names import unique_names
from pynmfr.rbase.random import current_stream
from pynmfr.results.accessors import Fit, minfit
from pynmfr.results.collections import NMFList
from pynmfr.results.fits import NMFfit, NMFfitX
from pynmfr.solvers.run import Run
from pynmfr.solvers.stopping import EPSILON, SolversOwn, Stationary, StopRule

# A stationarity threshold below this share of the objective is lost in the objective's rounding.
_ROUNDING = 1e-12
# The relative change of the objective between our stop and R's that still counts as rounding. It is
# larger for snmf, which stops by its optimality (KKT) conditions while its objective still falls.
_DRIFT = {Stationary: 1e-9, SolversOwn: 1e-4}
# Differences in an objective f are relative to max(f, this times the size of V): the rounding error
# of a nearly exact fit comes from sums over V, and does not shrink with f.
_NEARLY_EXACT = 1e-5


class _Part(NamedTuple):
    """One fit of a call."""

    method: str | None  # its label, if the call has several
    rank: int  # 0 outside a survey
    fit: Fit


def _fits_by_name(result: Any) -> dict[str, _Part]:
    """List the fits in any result, under names such as "lee, rank 3", as answers.R does."""
    results = result.fits if isinstance(result, NMFList) else result
    results = results if isinstance(results, dict) else {None: result}
    by_rank = [one.fit if isinstance(one, NMFRank) else {0: one} for one in results.values()]
    algorithms = unique_names([minfit(next(iter(fits.values()))).method for fits in by_rank])
    named = {}
    for method, algorithm, fits in zip(results, algorithms, by_rank, strict=True):
        for rank, fit in fits.items():
            words = [algorithm] if method else []
            words += [f"rank {rank}"] if rank and len(results[method].ranks) > 1 else []
            named[", ".join(words)] = _Part(method, rank, fit)
    return named


@dataclass(frozen=True)
class _Ignored(StopRule):
    """Let a rule watch, since snmf's draws random numbers, but carry on when it would stop."""

    rule: StopRule

    def watch(self, run: Run) -> Iterator[int]:
        yield from self.rule.watch(run)
        yield 2**62


def _position(fit: Fit, rng: list[int] | None) -> int | None:
    """Find which of several runs starts from this state of the generator."""
    if rng and isinstance(fit, NMFfitX) and isinstance(first := stream_from(fit.rng1), LEcuyer):
        streams = [first.take_stream().state[1:].tolist() for _ in range(fit.nrun)]
        return streams.index(rng[1:]) if rng[1:] in streams else None
    return None


def _drift(plan: Plan, objective: float) -> float | None:
    """Return how far the objective may move between two stops, or None if there can be one only."""
    rule = plan.stopping.rule
    if isinstance(rule, Stationary) and rule.stationary_th > max(EPSILON, _ROUNDING * objective):
        return None
    return _DRIFT.get(type(rule))


def _difference(ours: Floats, theirs: Floats | None, least: float = 0.0) -> float:
    if theirs is None or ours.shape != theirs.shape or not np.isfinite(theirs).all():
        return math.inf
    gap, largest = float(np.abs(ours - theirs).max()), max(float(np.abs(theirs).max()), least)
    return gap / largest if largest else gap


def _own_version() -> str:
    try:
        return version("pynmfr")
    except PackageNotFoundError:
        return "(not installed)"


class Trial:
    """A call of `nmf` or `nmfEstimateRank`, made and timed."""

    def __init__(self, function: Callable[..., Any], /, *positional: Any, **named: Any) -> None:
        began = time.perf_counter()
        self.result = function(*positional, **named)
        self.parts = _fits_by_name(self.result)
        self.seconds = time.perf_counter() - began
        self.rng_after = current_stream().state.tolist()
        self.function, self.positional, self.named = function, positional, named

    @cached_property
    def _request(self) -> Request:
        positional, named = self.positional, self.named
        if self.function is nmfEstimateRank:
            given = signature(nmfEstimateRank).bind(*positional, **named).arguments
            named = given.get("arguments", {}) | {"model": given.get("model")}
            if isinstance(named.get("stop"), bool):  # it is about failed ranks, and no rule
                del named["stop"]
            positional = given["x"], np.atleast_1d(given["range"]), given.get("method")
        with holding_warnings():  # the call has given them already
            return request_of(*positional, **named)

    def _plan(self, part: _Part) -> Plan:
        plans = self._request.plans
        return plans[part.method or next(iter(plans))[0], part.rank]

    def _least_objective(self, part: _Part) -> float:
        loss = self._plan(part).strategy.loss
        return _NEARLY_EXACT * loss.size(self._request.target) if loss else 0.0

    def _repeat(self, plan: Plan, best: NMFfit, rng: Any) -> NMFfit:
        """Do the run that starts from `rng`. In all else it is described as `best` is."""
        target = self._request.target
        with ThreadPool(1, 1, target.blocks(plan.rank), target.streamed) as threads:
            outcome = fit_once(target, plan, stream_from(rng), threads)
        return replace(best, model=plan.start.labelled(outcome.model), track=outcome.track)

    def _counterpart(self, part: _Part, theirs: Answer) -> tuple[NMFfit, list[str]]:
        """Return our best run, or else R's if only rounding made the choice, and say which."""
        fit, best = part.fit, minfit(part.fit)
        position = _position(fit, theirs.rng)
        is_other_run = position not in (None, _position(fit, best.rng.tolist()))
        if not is_other_run and best.niter == theirs.iterations:
            return best, []
        plan, rng = self._plan(part), theirs.rng if is_other_run else best.rng
        size = max(abs(best.residuals), self._least_objective(part))
        drift, notes = _drift(plan, size), []
        is_tied = is_other_run and isinstance(fit, NMFfitX) and position in fit.tied
        if drift is None and not is_tied:
            return best, []
        run = self._repeat(plan, best, rng) if is_other_run else best
        if drift is not None and run.niter != theirs.iterations:
            notes.append(
                f"Compared at R's iteration count, {theirs.iterations}, since rounding decides "
                f"the stop. Left to itself, the run stops at {run.niter} here."
            )
            stopping = Stopping(_Ignored(plan.stopping.rule), theirs.iterations, True)
            run = self._repeat(replace(plan, stopping=stopping), best, rng)
        if drift is not None and abs(run.residuals - best.residuals) > drift * size:
            return best, []  # R's is another fit, and not the same one by another path
        if is_other_run and position is not None:
            notes.append(
                f"Compared with the same run as R's best, number {position + 1}. It ties with "
                "the best one here, and rounding decides which of them wins."
            )
        return run, notes

    def _compare_fit(self, part: _Part | None, theirs: Answer | None, blank: Report) -> Report:
        if part is None or theirs is None:
            note = f"There is no such fit {'in R' if part else 'here'}."
            return replace(blank, differences={"fit": math.inf}, notes=(note,))
        labels_in_r = theirs.values.get("labels", np.empty(0))
        run, notes = self._counterpart(part, theirs)
        values = answer_of(part.fit, run).values
        labels = values.pop("labels")
        gaps = {key: _difference(cells, theirs.values.get(key)) for key, cells in values.items()}
        if run.method == "pe-nmf":
            del gaps["deviance"]
            notes.append(
                "The deviance is left out: for pe-nmf, R reports only the penalty on H. It also "
                "stops and chooses the best run by that."
            )
        elif gaps["deviance"] > blank.tolerance:
            least = self._least_objective(part)
            gaps["deviance"] = _difference(values["deviance"], theirs.values.get("deviance"), least)
        same = int((labels == labels_in_r).sum()) if labels.shape == labels_in_r.shape else 0
        iterations = {"R": theirs.iterations, "pynmfr": run.niter}
        report = replace(
            blank, iterations=iterations, differences=gaps, same_labels=same, samples=len(labels)
        )
        has_ties = isinstance(part.fit, NMFfitX) and len(part.fit.tied) > 1
        if has_ties and theirs.rng is None and not report.ok:
            notes.append("Runs tie, and this record does not say which R chose. Record it again.")
        if not report.ok and (cause := known_cause([run])):
            notes.append(cause)
        return replace(report, notes=tuple(notes))

    def compare(self, theirs: Answers, tolerance: float, recorded: bool) -> Report:
        """Measure how far the fits are from R's."""
        versions = theirs.versions | {"pynmfr": _own_version()}
        seconds = {"R": theirs.seconds, "pynmfr": self.seconds}
        blank = Report(versions, {"R": 0, "pynmfr": 0}, seconds, {}, 0, 0, tolerance, recorded)
        parts = {
            name: self._compare_fit(self.parts.get(name), theirs.fits.get(name), blank)
            for name in theirs.fits | self.parts
        }
        report = parts[""] if list(parts) == [""] else combined(parts)
        if theirs.rng_after and theirs.rng_after[1:] != self.rng_after[1:]:
            note = "The generator ends in another state than R's, so later draws differ."
            return replace(report, notes=(*report.notes, note))
        return report

"""The one iteration loop."""

import math
import time
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pynmfr.engine.plan import Plan
from pynmfr.engine.threads import ThreadPool
from pynmfr.errors import NMFValueError, holding_warnings
from pynmfr.kernels.factor import NEGLIGIBLE
from pynmfr.models.accessors import fit
from pynmfr.models.rounding import ROUNDING, SMALL_VALUES
from pynmfr.models.standard import NMFstd
from pynmfr.rbase.generators import Stream
from pynmfr.rbase.random import drawing_from
from pynmfr.results.fits import Timing
from pynmfr.solvers.run import Run
from pynmfr.solvers.stopping import Connectivity, Iterations, Stationary
from pynmfr.solvers.strategy import NAMES_IN_R
from pynmfr.target.streaming import require_same_cells
from pynmfr.target.target import Target

# Compiled code cannot be interrupted, so it gets about this many multiplications at a time.
_WORK_BETWEEN_PAUSES = 10**8
# The relative rounding error: summing in another order moves a sum by up to this times sum(|x|).
_NOISE = 1e-14


class Task(NamedTuple):
    """One run to do."""

    plan: int  # its position among the plans of the call
    number: int
    stream: Stream


class Outcome(NamedTuple):
    """What a run found, without what the plan already says. The fields' names go to disk."""

    model: NMFstd  # without labels
    track: dict[int, float]
    converged: bool
    resolved: dict[str, Any]
    runtime: Timing
    rng: NDArray[np.int32]
    rng_after: NDArray[np.int32]
    warnings: list[str]
    start: int | None = None  # a checksum, which tells whether runs began alike


def _iterate(run: Run, plan: Plan, report: Callable[[int], None]) -> tuple[dict[int, float], bool]:
    """Return the objective by iteration, and whether the stopping rule found it converged."""
    (rule, max_iter, _), interval = plan.stopping, plan.track_interval
    stride = max(_WORK_BETWEEN_PAUSES // (run.target.work * plan.rank + 10_000), 1)
    track = {0: run.objective()} if interval else {}
    i, converged = 0, not isinstance(rule, Iterations)
    for wanted in rule.watch(run):
        while i < min(wanted, max_iter):
            pause = min(wanted, max_iter, i + stride)
            if interval:
                pause = min(pause, (i // interval + 1) * interval)
            run.advance(i, pause)
            i = pause
            if interval and i % interval == 0:
                track[i] = run.objective()
            report(i)
        if wanted > max_iter:
            converged = False
            break
    track[i] = run.objective() if run.finish() or i not in track else track[i]
    return track, converged and not run.given_up


def _rounding_decides_stop(run: Run, plan: Plan, track: dict[int, float], converged: bool) -> bool:
    """Tell whether rounding decided when one of R's rules stopped. This may advance the run."""
    rule, last = plan.stopping.rule, max(track)
    if isinstance(rule, Connectivity) and last > rule.check_interval * rule.stopconv:
        H = run.H.items[run.H.free]
        peaks = H.max(axis=0, initial=0)
        # A sample's cluster is decided by rounding if two of its coefficients tie for the largest.
        tied = ((1 - 10 * _NOISE) * peaks <= H).sum(axis=0) > 1
        return bool(tied[peaks > NEGLIGIBLE * peaks.max()].any())
    noise = _NOISE * (abs(track[last]) + run.loss_size)
    if not isinstance(rule, Stationary) or last < rule.check_niter or rule.stationary_th > noise:
        return False
    if not converged:  # R may have stopped, if the objective has all but ceased to fall
        run.advance(last, last + 1)
    return converged or abs(run.objective() - track[last]) <= noise


def _verify(model: NMFstd, start: NMFstd, objective: float, name: str) -> None:
    """Refuse a result that is not finite, or whose fixed terms have changed."""
    if not (math.isfinite(objective) and np.isfinite(model.w).all() and np.isfinite(model.h).all()):
        raise NMFValueError(
            f"{name} failed: its result is not finite. Either the scale of the start or of an "
            "argument is extreme, or zeros in the start leave a positive cell with no fit."
        )
    in_w, in_h = start.bterms.positions, start.cterms.positions
    if (model.w[:, in_w] != start.w[:, in_w]).any() or (model.h[in_h] != start.h[in_h]).any():
        raise NMFValueError(f"{name} changed a fixed term, so it cannot fit this model.")


def fit_once(
    target: Target,
    plan: Plan,
    stream: Stream,
    threads: ThreadPool,
    progress: Callable[[int], None] = lambda _: None,
) -> Outcome:
    """Do one run, drawing from `stream`, and tell `progress` the iterations done."""

    def report(iterations: int) -> None:
        threads.check_cancelled()
        progress(iterations)

    strategy, rng = plan.strategy, stream.state
    cpu, clock = threads.cpu_time(), time.perf_counter()
    with drawing_from(stream), holding_warnings() as warnings:
        if plan.resample:
            target, plan = plan.resample(plan)
        target = plan.weighed(target)
        start = plan.start.draw(target, strategy.mixed)
        if start.misc.get(ROUNDING) == "stop":  # of the fit that this one carries on from
            del start.misc[ROUNDING]
        run = strategy.begin(target, start, plan.arguments, threads)
        track, converged = _iterate(run, plan, report)
        model = fit(strategy.onReturn(run.model())) if strategy.onReturn else run.model()
        if strategy.solver and _rounding_decides_stop(run, plan, track, converged):
            model.misc.setdefault(ROUNDING, "stop")
        if strategy.name not in NAMES_IN_R:  # there is no fit of R's to differ from
            model.misc.pop(SMALL_VALUES, None)
    if target.streamed:
        require_same_cells(target.storage, target.sums, threads)
    _verify(model, start, track[max(track)], strategy.name)
    runtime = Timing(threads.cpu_time() - cpu, time.perf_counter() - clock)
    resolved = run.resolved
    run.close()
    checksum = zlib.crc32(start.h.tobytes(), zlib.crc32(start.w.tobytes()))
    return Outcome(
        model, track, converged, resolved, runtime, rng, stream.state, warnings, checksum
    )

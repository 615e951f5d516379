"""The start of a run of counts: a search for the components that a plain descent would miss.

A descent often ends with two components for one large process, and none for a rare one. No small
step mends that. So the search hands the component that is easiest to spare over to the others,
makes a new one from the sample that is fitted worst, and keeps the exchange if the objective falls.
Ueda, Nakano, Ghahramani and Hinton (2000), Neural Computation 12(9), 2109-2128, do so for mixtures.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from pynmfr.common.types import Floats, Integers
from pynmfr.kernels.factor import TINY
from pynmfr.models.standard import NMFstd
from pynmfr.ranks.samples import scaled
from pynmfr.ranks.sparseness import SPARSE_METHODS, strength_for
from pynmfr.solvers.losses import Loss
from pynmfr.solvers.registry import as_strategy
from pynmfr.solvers.run import Run
from pynmfr.solvers.strategy import NMFStrategy
from pynmfr.target.cells import nonzero_cells
from pynmfr.target.target import Target

# These say how long to search. Measured on Liu's simulations: with 25 steps, or 3 failures, a run
# finds up to one signature fewer.
_STEPS_OF_HALS, _STEPS, _MOST_FAILURES = 20, 50, 4
_LIFT = 0.02  # the share that a new loading gets, since multiplicative steps are slow to leave zero


def _with_equal_totals(target: Target) -> Target:
    """Scale each sample that is not empty to the mean total."""
    means, table = target.means(1), target.table
    factors = target.mean / np.where(means > 0, means, target.mean)
    cells = scaled(table.cells if target.sparse else table.numbers(), factors)
    return Target(replace(table, cells=cells), dtype=target.dtype, **target.reading)


def _least_squares_start(of_counts: Run) -> NMFstd:
    """Take a few steps of hals, which are long enough to part components that start alike.

    The samples get equal totals for that, or a few large ones would take all the components.
    """
    target = of_counts.target
    even = target.derived("equal totals", lambda: _with_equal_totals(target))
    run = as_strategy("hals").begin(even, of_counts.start, {}, of_counts.threads)
    run.go_to(_STEPS_OF_HALS)
    start = run.model()
    run.close()
    w, h = start.free("W"), start.free("H")
    start.w[:, w] += _LIFT * start.w.mean()
    start.h[h] = (start.h[h] + _LIFT * start.h.mean(axis=0)) * target.means(1) / target.mean
    return start


def _replacement(model: NMFstd, k: int, loss: Loss) -> tuple[float, int, Floats]:
    """Return about what it costs to spare component k, then k, and the mixture that replaces it.

    To second order that is ``sum((w[:, k] - mixture)**2 * h[k]**2 / variance(w @ h))``. The
    variance is taken to vary over the features as it does in a typical sample that has k.
    """
    from scipy.optimize import nnls  # slow to import

    w, h = model.w, model.h
    means = w.mean(axis=0) @ h + TINY
    weights = h[k] ** 2 / loss.variance(means) + TINY
    typical = w @ np.average(h, axis=1, weights=weights)
    variances = loss.variance(typical + _LIFT * typical.mean()) / loss.variance(typical.mean())
    even = w / np.sqrt(variances)[:, None]
    others = model.free("H") & (np.arange(len(h)) != k)
    shares, distance = nnls(even * others, even[:, k])
    return distance**2 * weights.sum(), k, shares


def _worst_samples(run: Run) -> Integers:
    """Order the samples by the loss of their cells that exceed the fit, the largest first."""
    target, factors = run.target, run.as_product()
    losses = np.zeros(target.shape[1])
    for cells in nonzero_cells(target.table):
        estimates = cells.estimates(*factors)
        above = cells.values > estimates
        errors = run.loss.errors(cells.values[above], estimates[above], target.mean)
        losses += np.bincount(cells.columns[above], errors, len(losses))
    return np.argsort(-losses, kind="stable")


def _exchanges(run: Run, tried: set[int]) -> Iterator[NMFstd]:
    """Yield starts in which a component has made way for what a sample has beyond its fit."""
    model, target = run.model(), run.target
    free = np.flatnonzero(model.free("W") & model.free("H")).tolist()
    easiest = sorted(_replacement(model, k, run.loss) for k in free)[:_MOST_FAILURES]
    samples = (j for j in _worst_samples(run) if j not in tried)
    for (_, k, shares), j in zip(easiest, samples, strict=False):
        tried.add(j)
        start = model.with_factors(model.w.copy(), model.h + np.outer(shares, model.h[k]))
        fitted = model.w @ model.h[:, j]
        excess = np.fmax(target.table.block(columns=slice(j, j + 1))[:, 0] - fitted, _LIFT * fitted)
        start.w[:, k] = excess / (excess.sum() + TINY)
        start.h[k] = _LIFT * target.means(1) * len(fitted)
        start.h[k, j] = excess.sum()
        yield start


def _searched_start(run: Run, method: NMFStrategy, afterwards: ExitStack) -> NMFstd:
    """Make exchanges until several fail in a row, but fewer than there are components."""

    def descent(start: NMFstd, strength: float) -> Run:
        trial = method.begin(
            run.target, start, run.arguments | {"sparseness": strength}, run.threads
        )
        afterwards.callback(trial.close)
        trial.go_to(_STEPS)
        return trial

    start = descent(_least_squares_start(run), 0).model()
    strength = strength_for(start, run.target)  # it stays the same, so that objectives compare
    best, tried = descent(start, strength), set[int]()
    for _ in range(run.H.free.sum() - 1):
        # A gain below one unit of log-likelihood is no evidence, and may be rounding.
        goal, trials = best.objective() - 1, (descent(x, strength) for x in _exchanges(best, tried))
        if (better := next((trial for trial in trials if trial.objective() < goal), None)) is None:
            break
        best = better
    return best.model()


def _searching(method: NMFStrategy) -> NMFStrategy:
    """Return the method with the search before its steps, where it has the threads of its run."""
    solver: Any = method.solver

    @wraps(solver.update)
    def update(run: Run, **arguments: Any) -> Any:
        with ExitStack() as afterwards:
            run.load(*_searched_start(run, method, afterwards).as_product())
        return solver.update(run, **arguments)

    return NMFStrategy(method.name, replace(solver, update=update))


SEARCHING_METHODS = {name: _searching(method) for name, method in SPARSE_METHODS.items()}

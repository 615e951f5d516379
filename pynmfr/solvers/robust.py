"""What `robust=True` adds to a run and to a projection.

A component that has once fitted a spike explains it, and hides it for good. So the weight of a far
cell is tightened in three stages, as in graduated non-convexity, each from the last one's result:

1. The largest cells are all clipped, which finds the pattern of the bulk.
2. A cell weighs less the farther it is from its fitted value. So the fit climbs to large cells that
   agree with each other, but not to a lone one.
3. The method itself runs, and an outlier weighs nothing.

The first two use KL, which neither the largest cells nor the smallest dominate. Clipping hides a
component that is strong in a few samples; `rare_components` brings it back after the second.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from pynmfr.common.arguments import flag
from pynmfr.common.types import Flags, Floats
from pynmfr.errors import NMFValueError
from pynmfr.kernels.factor import TINY
from pynmfr.models.standard import NMFstd
from pynmfr.solvers.imputation import LEAST_FREEDOM, Guesses, Prior
from pynmfr.solvers.losses import KL
from pynmfr.solvers.momentum import with_momentum
from pynmfr.solvers.outliers import LEAST_NOISE, Screen, SoftScreen
from pynmfr.solvers.rare_components import with_rare_component
from pynmfr.solvers.run import Run
from pynmfr.target.cells import Cells, cells_where, with_cells
from pynmfr.target.target import Target
from pynmfr.target.weights import looked_up, of_samples, weighted
from pynmfr.terminal import Progress

# The first stage clips at this quantile of the non-zero cells, so up to a tenth may be spikes.
# With weights, the cells are measured in units of their uncertainty.
_BULK = 0.9
# Of each preparing stage. Measured on 86 simulated matrices with spikes or rare components: with
# 100 in the second stage, as many are recovered.
_ITERATIONS = 50
# The noise is learnt from so many cells. A variance from n has a relative error of sqrt(2 / n).
_SAMPLE_CELLS = 10_000
# Of one sample, in each stage of a projection. Measured on 260 fits of simulated and real counts:
# 50 take 1.5 times as long, and bring H from 3% to 1.5% off the fit's own.
_MOST_SOLVES = 16

Projector = Callable[[Target], Floats]  # returns the best H for some samples, with W held


def _sample(target: Target) -> Cells:
    """Choose some non-zero cells by their places alone, so that every storage has the same."""

    def which(cells: Cells) -> Flags:
        # Multiples of the golden ratio spread evenly, whatever the length of the rows.
        turns = (cells.rows * target.shape[1] + cells.columns) * ((5**0.5 - 1) / 2)
        is_drawn = turns - np.floor(turns) < _SAMPLE_CELLS / target.nonzeros
        return np.asarray(is_drawn & (cells.values > 0))

    return cells_where(target.table, which)


def _outliers(run: Run, screen: Screen) -> Cells:
    w, h = run.as_product()
    return cells_where(run.target.table, lambda cells: screen.marks(cells, w, h))


def _learn_noise(run: Run, screen: Screen, sample: Cells) -> None:
    screen.learn(sample, *run.as_product(), run.freedom)
    run.resolved["variance"] = screen.noise.tolist()


def _attach(run: Run, screen: Screen, sample: Cells | None) -> None:
    """Learn the noise from any `sample`, now and at each review. Keep spikes out of the prior."""
    if sample is not None:
        run.hooks.review = partial(_learn_noise, run, screen, sample)
        run.hooks.review()
    if run.target.missing:  # a spike says nothing about the missing cells of its row and column
        table, (w, h) = run.target.table, run.as_product()
        changed = cells_where(table, lambda cells: screen.cleaned(cells, w, h) < cells.values)
        table = with_cells(table, changed._replace(values=screen.cleaned(changed, w, h)))
        cleaned = Target(table, signed=True, **run.target.reading)
        cleaned = weighted(cleaned, run.target.weight, run.target.item_weights is not None)
        run.prior = Prior(Guesses(cleaned, run.parameters), run.target)


def _stage(run: Run, start: NMFstd, screen: SoftScreen, sample: Cells | None) -> Run:
    """Return a finished run under KL that prepares the start of `run`."""
    stage = Run(run.target, start, run.threads)
    _attach(stage, screen, sample)
    stage.steps = with_momentum(stage, KL.screened(screen))
    stage.go_to(_ITERATIONS)
    return stage


def _prepared(run: Run, sample: Cells, bulk: float) -> Run:
    """Go through the first two stages, and repeat the second while a rare component fits better."""
    soft = partial(SoftScreen, weights=run.target.weight)
    clipped, screen = _stage(run, run.start, soft(clip=bulk), None), soft()
    best = _stage(run, clipped.model(), screen, sample)
    loss = partial(KL.screened(screen).total, run.target, threads=run.threads)
    for _ in range(run.W.rank):
        if (start := with_rare_component(best.model(), _outliers(best, screen))) is None:
            break
        trial = _stage(run, start, soft(), sample)
        if not loss(*trial.as_product()) < loss(*best.as_product()):
            break
        best = trial
    return best


def _start_from(run: Run, stage: Run) -> None:
    """Take its factors. The penalties act on both, so share the scale evenly between them."""
    sizes = [X.items.mean(axis=1) for X in (stage.W, stage.H)]
    movable = run.W.free & run.H.free & (sizes[0] * sizes[1] > 0)
    ratios = np.sqrt(np.divide(sizes[0], sizes[1], np.ones(run.W.rank), where=movable))[:, None]
    run.W.items[:], run.H.items[:] = stage.W.items / ratios, stage.H.items * ratios


def _report(run: Run, screen: Screen) -> None:
    from scipy.sparse import csr_array  # slow to import

    target, (rows, columns, _) = run.target, _outliers(run, screen)
    marks = csr_array((np.ones(len(rows), bool), (rows, columns)), target.shape)
    is_large = target.sparse or target.streamed
    run.misc["outliers"] = marks if is_large else target.table.relabel(marks.toarray())


def screen_for(run: Run, robust: bool) -> Screen | None:
    """If the run is to be `robust`, prepare its start, and have it find and report the outliers."""
    if not flag(robust, "robust"):
        return None
    if run.freedom < LEAST_FREEDOM:
        raise NMFValueError(
            f"At rank {run.W.rank} the model can fit nearly any of the known cells, so robust=True "
            "cannot tell which are outliers. Lower the rank, or fit more cells."
        )
    screen, target = Screen((0, 0, 0), run.target.weight), run.target
    run.hooks.after_last = partial(_report, run, screen)
    run.resolved.update(variance=screen.noise.tolist(), bulk=0.0)
    if target.nonzeros:
        sample = target.derived("sample", lambda: _sample(target))
        sizes = sample.values * np.sqrt(looked_up(target.weight, sample.rows, sample.columns))
        run.resolved["bulk"] = bulk = float(np.quantile(sizes, _BULK))
        if "outliers" not in run.start.misc:  # else it is a robust fit, which is carried on
            _start_from(run, _prepared(run, sample, bulk))
        _attach(run, screen, sample)
    return screen


def _in_stages(
    V: Any, target: Target, basis: Floats, clip: float, stages: list[tuple[Projector, Screen]]
) -> tuple[Floats, Cells]:
    """Return H for the sparse V, which is read like `target`, and its positive cells.

    Each sample is solved again until its own cells stand still, so none depends on another.
    """
    H, columns = np.zeros((basis.shape[1], V.shape[1])), np.arange(V.shape[1])
    every_cell = Cells(V.indices.astype(np.int64), columns.repeat(np.diff(V.indptr)), V.data)
    V = V.copy()
    roots = np.sqrt(looked_up(stages[0][1].weights, *every_cell[:2]))
    V.data = np.minimum(
        V.data, clip / (roots + TINY)
    )  # from here on, what the cells are taken to be
    for project, screen in stages:
        samples, places, Z = columns, np.flatnonzero(V.data > 0), screen.weights
        for _ in range(_MOST_SOLVES):
            part = V[:, samples]
            if isinstance(screen, SoftScreen):
                part.data = part.data.clip(0)
            chosen = Target(part, signed=True, na_rm=True, absent=target.absent)
            H[:, samples] = project(
                weighted(chosen, of_samples(Z, samples), target.item_weights is not None)
            )
            cells, before = every_cell.chosen(places), V.data[places]
            cleaned = screen.cleaned(cells, basis, H)
            moved = np.abs(cleaned - before) > LEAST_NOISE * before
            if not moved.any():
                break
            is_moving = np.bincount(cells.columns[moved], minlength=V.shape[1]) > 0
            going_on = is_moving[cells.columns]
            samples, places = np.flatnonzero(is_moving), places[going_on]
            V.data[places] = cleaned[going_on]
    return H, every_cell.chosen(every_cell.values > 0)


def project_robustly(
    target: Target,
    basis: Floats,
    parameters: Mapping[str, Any],
    by_kl: Projector,
    by_own_loss: Projector,
) -> Floats:
    """Return H by the stages of a robust fit with these `parameters`, and the noise it learnt.

    A sample whose true cells are large may not climb back from the clipping. So one that ends with
    outliers is also solved without the first two stages, and keeps that result if its deviance is
    lower by more than 1, which is one cell's share.
    """
    from scipy.sparse import csc_array  # slow to import

    V = csc_array(target.table.cells if target.sparse else target.table.numbers(), dtype=float)
    noise, Z = parameters["variance"], target.weight
    screen = Screen(noise, Z)
    with Progress(2) as progress:
        stages = [(by_kl, SoftScreen(noise, Z)), (by_own_loss, screen)]
        H, cells = _in_stages(V, target, basis, parameters["bulk"], stages)
        progress.update()
        doubted = np.unique(cells.columns[screen.marks(cells, basis, H)])
        if len(doubted):
            screen = Screen(noise, of_samples(Z, doubted))
            other, cells = _in_stages(V[:, doubted], target, basis, np.inf, [(by_own_loss, screen)])
            first, second = (screen.misfits(cells, basis, h) for h in (H[:, doubted], other))
            H[:, doubted] = np.where(second < first - 1, other, H[:, doubted])
        progress.update()
    return H

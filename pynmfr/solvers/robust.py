"""What `robust=True` adds to a run: a start that no outlier has bent, and a screen.

A component that has once bent to a spike explains it, and hides it for good. So the start is
prepared in two phases. At first the largest cells are all cut down, which finds the pattern of the
bulk. Then far cells pull the less the farther they are, so the fit climbs to large cells that agree
with each other, but not to a lone one. Both use KL, which neither the largest cells nor the
smallest dominate. Only then does the method itself begin, and leave the outliers out altogether.

Cutting also hides a component that is strong in a few samples. So the phases are gone through
without it too, and the start is the one that fits better once the outliers are set aside.
In a large matrix both can miss such a component. Its cells are then a block among the outliers,
which is tried in place of another component.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from pynmfr.common.arguments import flag
from pynmfr.common.types import Flags, Floats, Integers
from pynmfr.errors import NMFValueError
from pynmfr.models.standard import NMFstd
from pynmfr.solvers.imputation import Guesses, Prior
from pynmfr.solvers.losses import KL
from pynmfr.solvers.momentum import with_momentum
from pynmfr.solvers.outliers import Screen, SoftScreen
from pynmfr.solvers.rare_components import with_rare_component
from pynmfr.solvers.run import Run
from pynmfr.solvers.stopping import components, relative_moves
from pynmfr.target.cells import Cells, cells_where, with_cells
from pynmfr.target.target import Target
from pynmfr.terminal import Progress

_BULK = 0.9  # the quantile of the non-zero cells that they are cut down to
_CUT_ITERATIONS = 50  # of the first phase
_LOOKS, _BETWEEN_LOOKS = 6, 25  # the second learns the noise so often, so many iterations apart
# With so many non-zero cells the phases take seconds. So the second then ends early, once no
# component moves by this share of its length between two looks.
_LARGE, _STILL = 10**6, 0.03
_LEAST_FREEDOM = 0.2  # with less `Run.freedom`, a model can fit nearly any spike
_SAMPLE_CELLS = 10_000  # from which the noise is learnt
# Each later phase of a robust projection solves for a sample again, at most so many times, while
# any of its cells still changes by this share. So its result does not depend on the other samples.
_ROBUST_ROUNDS, _ROBUST_TOLERANCE = 15, 1e-3

Projector = Callable[[Target], Floats]  # returns the best H for some samples, with W held


def _sample(target: Target) -> Cells:
    """Choose some non-zero cells by their places alone, so that every storage has the same."""

    def which(cells: Cells) -> Flags:
        # Multiples of the golden ratio spread evenly, whatever the length of the rows.
        turns = (cells.rows * target.shape[1] + cells.columns) * ((5**0.5 - 1) / 2)
        is_drawn = turns - np.floor(turns) < _SAMPLE_CELLS / target.nonzeros
        return np.asarray(is_drawn & (cells.values > 0))

    return cells_where(target.table, which)


def _pilot(run: Run, start: NMFstd, sample: Cells, top: float | None) -> tuple[Run, Screen]:
    """Go through both phases, with the cells cut down to `top` in the first. None skips that."""
    pilot, screen = Run(run.target, start, run.threads), SoftScreen(top=top or np.inf)
    pilot.steps = with_momentum(pilot, KL.screened(screen))
    pilot.go_to(_CUT_ITERATIONS if top else 0)
    screen.top[0] = np.inf
    may_end_early = run.target.nonzeros > _LARGE
    for _ in range(_LOOKS):
        screen.learn(sample, *pilot.as_product(), pilot.freedom)
        before = components(pilot.model()) if may_end_early else None
        pilot.go_to(pilot.done + _BETWEEN_LOOKS)
        if before and relative_moves(before, components(pilot.model())).max() < _STILL:
            break
    return pilot, screen


def _outliers(run: Run, screen: Screen) -> Cells:
    w, h = run.as_product()
    return cells_where(run.target.table, lambda cells: screen.marks(cells, w, h))


def _best_pilot(run: Run, sample: Cells, bulk: float) -> Run:
    (cut, screen), (uncut, _) = (_pilot(run, run.start, sample, top) for top in (bulk, np.inf))
    loss = KL.screened(screen)

    @cache
    def score(pilot: Run) -> float:
        return loss.total(run.target, *pilot.as_product(), run.threads)

    best = min(cut, uncut, key=score)
    for _ in range(run.W.rank):
        if (start := with_rare_component(best.model(), _outliers(best, screen))) is None:
            break
        trial = _pilot(run, start, sample, None)[0]
        if not score(trial) < score(best):
            break
        best = trial
    return best


def _prepare_start(run: Run, sample: Cells, bulk: float) -> None:
    pilot = _best_pilot(run, sample, bulk)
    # The penalties act on both factors, so share the scale evenly between them.
    sizes = [X.items.mean(axis=1) for X in (pilot.W, pilot.H)]
    movable = run.W.free & run.H.free & (sizes[0] * sizes[1] > 0)
    ratios = np.sqrt(np.divide(sizes[0], sizes[1], np.ones(run.W.rank), where=movable))[:, None]
    run.W.items[:], run.H.items[:] = pilot.W.items / ratios, pilot.H.items * ratios


def _review(run: Run, screen: Screen, sample: Cells) -> None:
    screen.learn(sample, *run.as_product(), run.freedom)
    run.resolved["variance"] = screen.noise.tolist()


def _guess_without_outliers(run: Run, screen: Screen) -> None:
    """A spike says nothing about the missing cells of its row and its column."""
    cells = _outliers(run, screen)
    cells = cells._replace(values=cells.estimates(*run.as_product()))
    cleaned = Target(with_cells(run.target.table, cells), **run.target.reading)
    run.prior = Prior(Guesses(cleaned, run.parameters), run.target)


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
    if run.freedom < _LEAST_FREEDOM:
        raise NMFValueError(
            f"At rank {run.W.rank} the model can fit nearly any of the known cells, so robust=True "
            "cannot tell which are outliers. Lower the rank, or fit more cells."
        )
    screen, target = Screen((0, 0, 0)), run.target
    run.hooks.after_last = partial(_report, run, screen)
    run.resolved.update(variance=screen.noise.tolist(), bulk=0.0)
    if target.nonzeros:
        sample = target.derived("sample", lambda: _sample(target))
        run.resolved["bulk"] = bulk = float(np.quantile(sample.values, _BULK))
        if "outliers" not in run.start.misc:  # else it is a robust fit, which is carried on
            _prepare_start(run, sample, bulk)
        run.hooks.review = partial(_review, run, screen, sample)
        run.hooks.review()
        if target.missing:
            _guess_without_outliers(run, screen)
    return screen


def project_robustly(
    target: Target,
    basis: Floats,
    parameters: Mapping[str, Any],
    by_kl: Projector,
    by_own_loss: Projector,
) -> Floats:
    """Return H by the phases of a robust fit with these `parameters`, and the noise it learnt."""
    from scipy.sparse import csc_array  # slow to import

    V = csc_array(target.table.cells if target.sparse else target.table.numbers(), dtype=float)
    H, every_sample = np.zeros((basis.shape[1], V.shape[1])), np.arange(V.shape[1])
    columns = every_sample.repeat(np.diff(V.indptr))
    every_cell = Cells(V.indices.astype(np.int64), columns, V.data)
    values = np.minimum(V.data, parameters["bulk"])  # as the cells are taken to be

    def solve(projector: Projector, samples: Integers) -> None:
        matrix = csc_array((values, V.indices, V.indptr), V.shape)[:, samples]
        H[:, samples] = projector(Target(matrix, na_rm=True, absent=target.absent))

    noise = parameters["variance"]
    with Progress(2) as progress:
        for projector, phase in (by_kl, SoftScreen(noise)), (by_own_loss, Screen(noise)):
            solve(projector, every_sample)
            unsettled = np.flatnonzero(V.data > 0)  # the cells of samples that may still change
            for _ in range(_ROBUST_ROUNDS):
                cells, before = every_cell.chosen(unsettled), values[unsettled]
                cleaned = phase.cleaned(cells, basis, H)
                moved = np.abs(cleaned - before) > _ROBUST_TOLERANCE * before
                has_moved = np.bincount(cells.columns[moved], minlength=V.shape[1]) > 0
                if not has_moved.any():
                    break
                going_on = has_moved[cells.columns]
                unsettled = unsettled[going_on]
                values[unsettled] = cleaned[going_on]
                solve(projector, np.flatnonzero(has_moved))
            progress.update()
    return H

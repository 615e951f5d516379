"""Negative-binomial counts, which vary more than Poisson's, by steps with momentum.

Gouvert, Oberlin and Févotte (2020), IEEE Signal Processing Letters 27, 815-819.
"""

from functools import partial

import numpy as np

from pynmfr.kernels.jit import Value
from pynmfr.kernels.program import Steps
from pynmfr.kernels.sweep import bind
from pynmfr.kernels.threads import Threads
from pynmfr.models.standard import NMFstd
from pynmfr.solvers.imputation import LEAST_FREEDOM
from pynmfr.solvers.losses import NEGATIVE_BINOMIAL
from pynmfr.solvers.losses.loss import sum_over_cells
from pynmfr.solvers.losses.negative_binomial import LEAST_SIZE, MOST_SIZE, NegativeBinomial
from pynmfr.solvers.momentum import with_momentum
from pynmfr.solvers.penalties import elastic_net
from pynmfr.solvers.robust import screen_for
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import EVERYTHING, SINGLE, WEIGHTS, Solver
from pynmfr.target.cells import cells_where
from pynmfr.target.target import Target

# With a size of so many times the largest count, the variance is Poisson's to six digits.
_AS_POISSON = 1e6
_LOOKS = 20, 40, 80, 160, 320, 640  # the iterations after which the pilot estimates the size
_NEAR_ENOUGH = 0.02  # the pilot ends once the variance of a large count changes by less
# What a pilot keeps at least: cells, non-zero cells, and items of the long side for each component.
_ENOUGH_CELLS, _ENOUGH_NONZEROS, _ENOUGH_ITEMS = 10**6, 3 * 10**5, 30


def _excess(size: Value, freedom: Value, cells: Value, fitted: Value) -> Value:
    residual, weight = cells - fitted, size / (fitted + size)
    return (residual * residual / freedom - fitted) * weight * weight


def _squares(size: Value, cells: Value, fitted: Value) -> Value:
    weighted = fitted * size / (fitted + size)
    return weighted * weighted


def _size_of_residuals(run: Run, loss: NegativeBinomial) -> float:
    """Regress the variance beyond Poisson's on the square of the mean, with its own weights."""
    target, size, freedom = run.target, float(loss.parameter[0]), max(run.freedom, LEAST_FREEDOM)
    most = _AS_POISSON * max(target.largest, 1)
    for _ in range(2):
        excess, squares = (
            sum_over_cells(function, target, run.W.items.T, run.H.items, run.threads)
            for function in (loss.operand(bind(_excess, size, freedom)), bind(_squares, size))
        )
        size = max(squares / excess, LEAST_SIZE) if excess * most > squares else most
    return size


def _thinned(run: Run) -> tuple[Target, NMFstd]:
    """Return the target and the start. Of a large one, keep some of the rows, or of the columns.

    One number needs only so many cells. They are drawn, since every other sample may be a control.
    If few cells are known, an iteration is cheap as it is.
    """
    target, (n, p), rank = run.target, run.target.shape, run.W.rank
    step = min(
        n * p // _ENOUGH_CELLS,
        target.nonzeros // _ENOUGH_NONZEROS,
        max(n, p) // (_ENOUGH_ITEMS * rank),
    )
    if step < 2 or target.known_cells is not None or target.absent == "missing":
        return target, run.start
    from scipy.sparse import csr_array  # slow to import

    is_kept = [np.ones(n, bool), np.ones(p, bool)]
    is_kept[p > n] = np.random.default_rng(0).random(max(n, p)) < 1 / step
    new_rows, new_columns = (np.cumsum(flags) - 1 for flags in is_kept)
    features, samples = map(np.flatnonzero, is_kept)
    start = run.start.subset(features, samples, np.arange(rank))
    rows, columns, values = cells_where(
        target.table, lambda cells: is_kept[0][cells.rows] & is_kept[1][cells.columns]
    )
    V = csr_array((values, (new_rows[rows], new_columns[columns])), start.shape[:2])
    return Target(V if target.sparse else V.toarray(), na_rm=target.na_rm), start


def _size_from_pilot(
    target: Target, start: NMFstd, threads: Threads, robust: bool, seed: int
) -> float:
    """Fit the model from a start of its own, and let the size follow the residuals.

    It begins as Poisson's. Under a small size, a component that is still to be found passes for
    noise, and pulls too little to be found soon.
    """
    start, draw = start.copy(), np.random.default_rng(seed).random
    for factor, free in (start.w.T, start.free("W")), (start.h, start.free("H")):
        factor[free] = draw(factor[free].shape)
    start.misc = {}
    pilot = Run(target, start, threads)
    loss = NegativeBinomial(MOST_SIZE).screened(screen_for(pilot, robust))
    pilot.steps, large = with_momentum(pilot, loss), target.largest
    for look in _LOOKS:
        pilot.go_to(look)
        before, loss.parameter[0] = loss.parameter[0], _size_of_residuals(pilot, loss)
        change = (1 + large / before) / (1 + large / loss.parameter[0]) - 1
        if abs(change) < _NEAR_ENOUGH and look > _LOOKS[0]:
            break
    return float(loss.parameter[0])


def _estimate_size(run: Run, robust: bool) -> float:
    """A pilot that is stuck in a poor fit takes its misfit for noise, so try two.

    A robust start is the better of two already.
    """
    pilot = partial(_size_from_pilot, *_thinned(run), run.threads, robust)
    return max(map(pilot, range(1 if robust else 2)))


def update(run: Run, size: float | None = None, robust: bool = False) -> Steps:
    """A count's variance is ``mean + mean**2 / size``. With `robust`, outliers are set aside.

    Unless it is given, the size is estimated once for all the runs of a rank, so that their
    deviances can be compared.
    """
    NEGATIVE_BINOMIAL.check(run.target)
    if size is None:
        fixed = (X.items[~X.free].tobytes() for X in (run.W, run.H))
        key = "size", run.W.rank, robust, *fixed
        size = run.resolved["size"] = run.target.derived(key, lambda: _estimate_size(run, robust))
    loss = NEGATIVE_BINOMIAL.with_parameters({"size": size})
    return with_momentum(run, loss.screened(screen_for(run, robust)))


# The variance of a random start is beyond the range of single precision.
NEGBIN = Solver(NEGATIVE_BINOMIAL, update, elastic_net, EVERYTHING - {SINGLE} | {WEIGHTS})

"""Negative-binomial counts, which vary more than Poisson's, by steps with momentum.

Gouvert, Oberlin and Févotte (2020), IEEE Signal Processing Letters 27, 815-819.
"""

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
from pynmfr.solvers.requested import requested_penalties
from pynmfr.solvers.robust import screen_for
from pynmfr.solvers.run import Run, stretch
from pynmfr.solvers.solver import EVERYTHING, SINGLE, WEIGHTS, Solver
from pynmfr.target.cells import cells_where
from pynmfr.target.target import Target

# A pilot takes what it has yet to fit for noise. Measured on 80 simulated catalogues of mutations
# with Poisson noise, the least size was 57 after 160 iterations, and 870 after 320.
_PILOT_ITERATIONS = 320
# What the pilot keeps of a large target. Measured on 8,000 x 500 counts with a size of 5, so many
# give it to within 1%.
_ENOUGH_NONZEROS = 3 * 10**5


def _excess(size: Value, freedom: Value, cells: Value, fitted: Value) -> Value:
    residual, weight = cells - fitted, size / (fitted + size)
    return (residual * residual / freedom - fitted) * weight * weight


def _squares(size: Value, cells: Value, fitted: Value) -> Value:
    weighted = fitted * size / (fitted + size)
    return weighted * weighted


def _update_size(run: Run, loss: NegativeBinomial) -> None:
    """Regress the variance beyond Poisson's on the square of the mean, whose slope is 1 / size.

    The weights are those of the size so far, so this is one step of reweighted least squares.
    """
    size, freedom = float(loss.parameter[0]), max(run.freedom, LEAST_FREEDOM)
    excess, squares = (
        sum_over_cells(function, run.target, run.W.items.T, run.H.items, run.threads)
        for function in (loss.operand(bind(_excess, size, freedom)), bind(_squares, size))
    )
    is_overdispersed = excess * MOST_SIZE > squares
    loss.parameter[0] = max(squares / excess, LEAST_SIZE) if is_overdispersed else MOST_SIZE


def _sample(run: Run) -> tuple[Target, NMFstd]:
    """Return the target and the start. Of a large one, draw some items of the longer side.

    One number needs only so many cells, but the pilot needs far more items than components: it
    keeps at least the geometric mean of the rank and their number. If few cells are known, an
    iteration is cheap as it is.
    """
    target, (n, p), rank = run.target, run.target.shape, run.W.rank
    share = max(_ENOUGH_NONZEROS / max(target.nonzeros, 1), np.sqrt(rank / max(n, p)))
    if share >= 1 or target.known_cells is not None or target.absent == "missing":
        return target, run.start
    from scipy.sparse import csr_array  # slow to import

    is_kept = [np.ones(n, bool), np.ones(p, bool)]
    is_kept[p > n] = np.random.default_rng(0).random(max(n, p)) < share
    features, samples = map(np.flatnonzero, is_kept)
    rows, columns, values = cells_where(
        target.table, lambda cells: is_kept[0][cells.rows] & is_kept[1][cells.columns]
    )
    V = csr_array((values, (rows, columns)), (n, p))[features][:, samples]
    start = run.start.subset(features, samples, np.arange(rank))
    return Target(V if target.sparse else V.toarray(), na_rm=target.na_rm), start


def _size_from_pilot(target: Target, start: NMFstd, threads: Threads, robust: bool) -> float:
    """Fit the model from a start of its own, and let the size follow the residuals.

    It begins as Poisson's, and is estimated anew whenever the iterations have doubled. Under a
    small size, a component that is still to be found passes for noise, and is found only slowly.
    """
    start, draw = start.copy(), np.random.default_rng(0).random
    for factor, free in (start.w.T, start.free("W")), (start.h, start.free("H")):
        factor[free] = draw(factor[free].shape)
    start.misc = {}
    pilot = Run(target, start, threads)
    loss = NegativeBinomial(MOST_SIZE).screened(screen_for(pilot, robust))
    pilot.steps = with_momentum(pilot, loss)
    while pilot.done < _PILOT_ITERATIONS:
        pilot.go_to(2 * pilot.done or stretch(0))
        _update_size(pilot, loss)
    return float(loss.parameter[0])


def update(run: Run, size: float | None = None, robust: bool = False) -> Steps:
    """A count's variance is ``mean + mean**2 / size``. With `robust`, outliers are set aside.

    Unless it is given, the size is estimated once for all the runs of a rank, so that their
    deviances can be compared.
    """
    NEGATIVE_BINOMIAL.check(run.target)
    if size is None:
        fixed = (X.items[~X.free].tobytes() for X in (run.W, run.H))
        key = "size", run.W.rank, robust, *fixed
        size = run.resolved["size"] = run.target.derived(
            key, lambda: _size_from_pilot(*_sample(run), run.threads, robust)
        )
    loss = NEGATIVE_BINOMIAL.with_parameters({"size": size})
    return with_momentum(run, loss.screened(screen_for(run, robust)))


# The variance of a random start is beyond the range of single precision.
NEGBIN = Solver(NEGATIVE_BINOMIAL, update, requested_penalties, EVERYTHING - {SINGLE} | {WEIGHTS})

"""A penalty on the volume that the components span, and how its strength is found.

Many bases may fit alike: any whose cone holds the samples. The penalty chooses the tightest. It is
the log-determinant of Leplat, Ang and Gillis (2019), on columns that are scaled to a sum of 1
inside the penalty, so that it leaves the scale of W and H to others.

Samples spread evenly over a volume have a density of 1 / volume. So the likelihood of W, with the
coefficients integrated out, has the term ``samples * log(volume)`` beside ``loss / variance``, and
the strength is ``samples * variance``. That holds if the samples spread far beyond their noise.
Otherwise it presses a weak or rare component into the others, so lower strengths are tried too.
"""

from typing import Any

import numpy as np

from pynmfr.common.arguments import number
from pynmfr.common.types import Floats
from pynmfr.kernels.factor import TINY, Factor
from pynmfr.kernels.sweep import apply
from pynmfr.kernels.terms import Terms
from pynmfr.models.draws import draw_factors, rmatrix
from pynmfr.models.standard import NMFstd
from pynmfr.rbase.generators import stream_from
from pynmfr.rbase.random import drawing_from
from pynmfr.solvers.penalties import Penalty, Scaling
from pynmfr.solvers.run import Run
from pynmfr.solvers.stopping import Settled
from pynmfr.target.cells import cells_where
from pynmfr.target.weights import looked_up

# Added to the Gram matrix, as a share of a flat column's squared length. Without it the penalty
# would fall without end as two columns meet.
_RIDGE = 0.1
_LEAST_SUM = 1e-100  # a column below this has died, and the penalty's terms would overflow
# Exact data would get no strength at all, so the noise counts as at least this share of a cell.
# The bias that follows is of the order of its square.
_LEAST_NOISE = 0.01
_TRIED = [2.0**-k for k in range(7)]  # shares of the full strength
# A fit is about as good if its loss is as if each sample had moved by this many deviations of the
# noise. To lose a component, even one no stronger than the noise, is a move of at least 1.
_MEAN_MOVE = 0.5
_AS_ZERO = 1e-3  # of a sample: multiplicative steps near zero, but never reach it
_PILOT_ITERATIONS = 500  # at most
_ENOUGH_CELLS = 10**6  # to measure the noise on


class Volume(Penalty):
    """``strength * log(det(I + U.T @ U / ridge)) / 2``, where U is W with columns that sum to 1."""

    scaling = Scaling.FREE

    def __init__(self, strength: float | None) -> None:
        self.is_given, self.strength = strength is not None, strength or 0.0

    def value(self, X: Floats) -> float:
        return self.strength * float(np.linalg.slogdet(_gram(X)[0]).logabsdet) / 2

    def bound(self, X: Floats) -> Terms:
        """The log-determinant is concave in the Gram matrix, so its tangent lies above it.

        The linear term is the slope that comes of dividing by the sums.
        """
        gram, sums = _gram(X)
        inverse = np.linalg.inv(gram)
        linear = (inverse.diagonal() - 1) / sums
        quadratic = inverse * (X.shape[1] / _RIDGE) / np.outer(sums, sums)
        return Terms(self.strength * linear[:, None], None, self.strength * quadratic)

    def prepare(self, run: Run, X: Factor) -> None:
        """All the runs of a rank share one strength, so that their objectives can be compared."""
        if not self.is_given:
            fixed = (Z.items[~Z.free].tobytes() for Z in (run.W, run.H))
            key = "volume", run.strategy.name, repr(run.arguments), X.rank, *fixed
            with drawing_from(stream_from(1, "seed")):  # it is the same whichever run asks first
                self.strength = run.target.derived(key, lambda: _strength(run))
            run.resolved["volume"] = self.strength


def volume_penalty(volume: Any) -> Penalty:
    """Read the argument `volume`: a strength, or True to have it found."""
    if isinstance(volume, bool | np.bool_):
        return Volume(None) if volume else Penalty()
    return Volume(strength) if (strength := number(volume, "volume")) else Penalty()


def _gram(X: Floats) -> tuple[Floats, Floats]:
    """Return the matrix whose determinant is the squared volume, and the sums of the components."""
    sums = np.maximum(X.sum(axis=1), _LEAST_SUM)
    unit = X / sums[:, None]
    return np.eye(len(X)) + unit @ unit.T * (X.shape[1] / _RIDGE), sums


def _strength(run: Run) -> float:
    """Of the strengths whose fits are about as good, take the best by Akaike's criterion.

    A tighter cone costs some loss, and puts more samples on its faces, each of which saves a
    coefficient. The two balance where the faces run through the middle of those samples' noise.
    """
    best, best_loss, best_used = 0.0, np.inf, 0
    # Two, since one that is stuck would take its misfit for noise.
    pilots = [_pilot(run, _redrawn(run.start), 0) for _ in range(2)]
    plain = _Baseline(min(pilots, key=Run.objective))
    full, start = run.target.shape[1] * plain.variance, plain.run.model()
    for share in _TRIED:  # from the highest, since a weak penalty is slow to tighten a cone
        pilot = _pilot(run, start, share * full)
        if plain.loss_of(pilot) < plain.loss_of(plain.run):  # it was stuck after all
            plain = _Baseline(_pilot(run, pilot.model(), 0))
            start = plain.run.model()
        if not plain.is_about_as_good(pilot):
            continue
        loss, amounts = plain.loss_of(pilot), pilot.W.items.sum(axis=1)[:, None] * pilot.H.items
        used = (amounts > _AS_ZERO * amounts.sum(axis=0)).sum()
        if best_loss - loss <= plain.variance * max(used - best_used, 1):
            break
        best, best_loss, best_used, start = share * full, loss, used, pilot.model()
    return best


def _redrawn(start: NMFstd) -> NMFstd:
    model = start.copy()
    model.misc = {}
    draw_factors(model, rmatrix, rmatrix)
    return model


def _pilot(run: Run, start: NMFstd, strength: float) -> Run:
    """Fit roughly what the run is to fit, but under this strength."""
    arguments = run.arguments | run.resolved | {"volume": strength}
    pilot = run.strategy.begin(run.target, start, arguments, run.threads)
    for iteration in Settled().watch(pilot):
        pilot.go_to(iteration)
        if iteration >= _PILOT_ITERATIONS:
            break
    pilot.finish()
    return pilot


class _Baseline:
    """A fit without the penalty, and its noise, which is measured on a block of V.

    Attributes
    ----------
    V, weights : ndarray
        The block, which is as square as may be. Missing cells and outliers have no weight.
    variance : float
        That of the noise, in units of the loss.
    """

    def __init__(self, run: Run) -> None:
        self.run, target = run, run.target
        most = max(_ENOUGH_CELLS // min(target.shape), int(_ENOUGH_CELLS**0.5))
        rows, columns = (np.random.default_rng(0).permutation(x) < most for x in target.shape)
        cells = cells_where(target.table, lambda cells: rows[cells.rows] & columns[cells.columns])
        places = np.cumsum(rows)[cells.rows] - 1, np.cumsum(columns)[cells.columns] - 1
        self.rows, self.columns, shape = rows, columns, (rows.sum(), columns.sum())
        self.V, self.weights = np.zeros(shape), np.ones(shape)
        self.V[places] = np.nan_to_num(cells.values)
        if target.known_cells is not None:
            self.weights *= target.known_cells[rows][:, columns].toarray()
        elif target.missing:
            self.weights -= target.missing_cells[rows][:, columns].toarray()
        i, j = self.weights.nonzero()
        self.weights[i, j] = looked_up(target.weight, rows.nonzero()[0][i], columns.nonzero()[0][j])
        if screen := run.loss.screen:
            self.weights[places] *= ~screen.marks(cells, *run.as_product())
        self.variance = self._largest_variance()

    def _fitted(self, run: Run) -> Floats:
        return np.asarray(run.W.items.T[self.rows] @ run.H.items[:, self.columns])

    def _largest_variance(self) -> float:
        """Return the variance of the residuals in the direction where it is largest.

        Real noise is not independent: a material's spectrum varies as a whole. What varies within
        the components' span is fitted and so unseen, and is taken to be as large as the largest
        outside it. Independent noise of variance 1 has a norm of ``sqrt(n) + sqrt(p)``.
        """
        V, fitted = self.V, self._fitted(self.run)
        variances = self.run.loss.variance(fitted)
        scales = np.sqrt(self.weights / (variances + TINY) * (variances > 0))
        largest = np.linalg.norm((V - fitted) * scales, 2) / np.sqrt(V.shape).sum()
        least = _LEAST_NOISE * np.sqrt(np.mean((fitted * scales) ** 2))
        return float(max(largest, least) ** 2 * V.size / max(np.count_nonzero(self.weights), 1))

    def loss_of(self, run: Run) -> float:
        return self.run.loss.total(run.target, *run.as_product(), run.threads)

    def _losses_of_samples(self, run: Run) -> Floats:
        known, losses = self.weights > 0, np.zeros(self.V.shape)
        losses[known] = apply(
            self.run.loss.of_cells, self.V[known], self._fitted(run)[known] + TINY
        )
        return np.asarray((self.weights * losses).sum(axis=0))

    def is_about_as_good(self, run: Run) -> bool:
        """Tell whether a fit is worse by little, both in all and in each sample.

        A rare component is held by few samples, so only theirs shows its loss. The largest of p
        normal deviates is about ``sqrt(2 * log(p))``, and a sample may move as far as that.
        """
        whole = (self.loss_of(run) - self.loss_of(self.run)) / run.target.shape[1]
        own = self._losses_of_samples(run) - self._losses_of_samples(self.run)
        limits = self.variance * np.array([_MEAN_MOVE**2 / 2, np.log(len(own))])
        return bool(whole <= limits[0] and own.max() <= limits[1])

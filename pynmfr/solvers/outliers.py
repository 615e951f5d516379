"""Outliers: cells that lie far beyond the noise of a fit.

The noise is learnt from the residuals, as a variance of ``a + b * fitted + c * fitted**2``. That
covers normal noise, counts and relative errors, whatever the loss. With `weight=`, it is divided by
each cell's weight. A step downweights a cell to the share s by taking it to be
``fitted + s * (cell - fitted)``, so that needs no storage. A zero is never an outlier, which keeps
the work on sparse data sparse.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pynmfr.common.types import Flags, Floats
from pynmfr.kernels.jit import Array, Value, fma, log, maximum, minimum, sqrt, where
from pynmfr.kernels.sweep import CellLoss, Operand, WeightedCells, apply, bind
from pynmfr.target.cells import Cells
from pynmfr.target.weights import looked_up

# An outlier lies so many standard deviations off, as one cell in 5e8 does under normal noise.
_CUTOFF = 6.0
# `SoftScreen` downweights beyond so many: the three-sigma rule. Measured on simulated counts: 2.5
# recovers as many, and makes a projection a tenth slower.
_FULL_WEIGHT = 3.0
# When the noise is learnt, a residual is clipped at so many. It is the usual limit in reweighting:
# Rousseeuw and Leroy (1987), Robust Regression and Outlier Detection.
_LARGEST_RESIDUAL = 2.5
# The least standard deviation, as a share of the cell. Rounding to three digits errs by at most
# 0.005, which is within the cutoff: so it makes no outliers of exact data.
LEAST_NOISE = 1e-3
# An outlier keeps this weight, which is as good as none. Else a row that has no other cell would
# fall to exactly zero, from where no step could raise it.
_EPSILON = float(np.finfo(float).eps)


def _variance(noise: Any, fitted: Any) -> Any:
    return noise[0] + fitted * (noise[1] + fitted * noise[2])


def _variance_of(noise: Array, cells: Value, fitted: Value) -> Value:
    variance: Value = _variance(noise, fitted)
    return variance / cells.weights if isinstance(cells, WeightedCells) else variance


def _is_outlier(noise: Array, cells: Value, fitted: Value) -> Value:
    excess = cells - fitted
    return (excess * excess > _variance_of(noise, cells, fitted) * _CUTOFF**2) & (cells > 0)


def _marked(noise: Array, cells: Value, fitted: Value) -> Value:
    return where(_is_outlier(noise, cells, fitted), 1.0, 0.0)


def _misfit(noise: Array, cells: Value, fitted: Value) -> Value:
    variance, excess = _variance_of(noise, cells, fitted), cells - fitted
    return minimum(excess * excess / variance, _CUTOFF**2) + log(variance)


def _ignoring(noise: Array, operand: Any, cells: Value, fitted: Value) -> Any:
    cells = where(_is_outlier(noise, cells, fitted), fma(cells, _EPSILON, fitted), cells)
    return operand(cells, fitted) if operand else cells


def _downweighting(noise: Array, clip: Value, operand: Any, cells: Value, fitted: Value) -> Any:
    # The stages that use this are under KL, which takes no reading below zero.
    clip = clip / sqrt(cells.weights) if isinstance(cells, WeightedCells) else clip
    variance, cells = _variance_of(noise, cells, fitted), maximum(minimum(cells, clip), 0.0)
    excess = cells - fitted
    weight = variance * _FULL_WEIGHT**2 / (excess * excess)
    cells = where((weight < 1) & (cells > 0), fma(excess, weight, fitted), cells)
    return operand(cells, fitted) if operand else cells


def _overlap(noise: Array, cells: Value, fitted: Value) -> Value:
    whole = (cells * cells + fitted * fitted) / (fitted * 2)
    return where(_is_outlier(noise, cells, fitted), whole, cells)


def _limiting(noise: Array, cell_loss: CellLoss, cells: Value, fitted: Value) -> Value:
    deviation, is_outlier = (
        sqrt(_variance_of(noise, cells, fitted)),
        _is_outlier(noise, cells, fitted),
    )
    base = maximum(fitted, deviation)  # beside a fitted zero, any cell would cost without bound
    nearest = fma(deviation, where(cells > fitted, _CUTOFF, -_CUTOFF), base)
    return cell_loss(where(is_outlier, nearest, cells), where(is_outlier, base, fitted))


class Screen:
    """Gives outliers no weight. Kernels read the array `noise`, so it can change during a run."""

    def __init__(self, noise: Any = (np.inf, 0, 0), weights: Any = None) -> None:
        self.noise, self.weights = np.array(noise, float), weights  # the target's

    @classmethod
    def recorded(cls, parameters: Mapping[str, Any]) -> "Screen | None":
        """Return the screen with which a fit ended, if it had one."""
        is_ours = parameters.get("robust") and "variance" in parameters
        return cls(parameters["variance"]) if is_ours else None

    def operand(self, operand: Operand) -> CellLoss:
        """Return the operand of a step that the outliers have no part in."""
        return bind(_ignoring, self.noise, operand)

    def overlap(self) -> CellLoss:
        """Return the x with which ``(v**2 + fitted**2) / 2 - x * fitted`` is 0 at an outlier.

        Elsewhere x is v, and that is the cell's half square.
        """
        return bind(_overlap, self.noise)

    def limiting(self, cell_loss: CellLoss) -> CellLoss:
        """Return the loss in which an outlier counts as if it lay at the cutoff.

        If it were free, the best run would be one that gave up on the most cells.
        """
        return bind(_limiting, self.noise, cell_loss)

    def _at(self, function: CellLoss, cells: Cells, w: Floats, h: Floats) -> Floats:
        return apply(
            function,
            cells.values,
            cells.estimates(w, h),
            looked_up(self.weights, cells.rows, cells.columns),
        )

    def cleaned(self, cells: Cells, w: Floats, h: Floats) -> Floats:
        """Return the values that a step takes the cells to have."""
        return self._at(self.operand(None), cells, w, h)

    def marks(self, cells: Cells, w: Floats, h: Floats) -> Flags:
        """Mark the outliers among some cells."""
        return self._at(bind(_marked, self.noise), cells, w, h) > 0

    def misfits(self, cells: Cells, w: Floats, h: Floats) -> Floats:
        """Return each sample's deviance under normal noise, with its outliers at the cutoff."""
        by_cell = self._at(bind(_misfit, self.noise), cells, w, h)
        return np.asarray(np.bincount(cells.columns, by_cell, h.shape[1]), float)

    def learn(self, cells: Cells, w: Floats, h: Floats, freedom: float) -> None:
        """Fit the variance to the squared residuals of some cells, by reweighted least squares.

        With a mean leverage of ``1 - freedom``, a residual's variance is ``noise * freedom`` if its
        cell is fitted, and ``noise / freedom`` if it is set aside. The second is the one to judge
        by, so the result is divided by ``freedom**2``.
        """
        from scipy.optimize import nnls  # slow to import

        unit, fitted = float(np.median(cells.values)), cells.estimates(w, h)
        if not np.isfinite(fitted).all():
            return  # the run has failed, and its end will say so
        weights = looked_up(
            self.weights, cells.rows, cells.columns
        )  # the variance is learnt for the least of them
        squares = np.square((cells.values - fitted) / unit) * (weights / weights.min())
        level = fitted / unit
        # Begin with ``first * (level + 1)**2``. Outliers do not move a median, and that of a
        # squared standard normal is 0.455.
        first = np.median(squares / (level + 1) ** 2) / 0.455
        least, powers = LEAST_NOISE**2 * np.array([1, 0, 1]), np.array([level**0, level, level**2])
        noise = first * np.array([1, 2, 1]) + least
        for _ in range(4):
            variance = _variance(noise, level)
            clipped = np.minimum(squares, _LARGEST_RESIDUAL**2 * variance)
            table = np.vstack([powers, clipped]) / variance
            sizes = table.max(axis=1).clip(np.finfo(float).tiny)
            table /= sizes[:, None]
            # ``root.T @ root == table @ table.T``, so this 4 x 4 problem has the same solution. It
            # is too small for BLAS to start threads.
            values, vectors = np.linalg.eigh(np.einsum("ac,bc->ab", table, table))
            root = np.sqrt(values.clip(0))[:, None] * vectors.T
            noise = nnls(root[:, :3], root[:, 3])[0] * sizes[3] / sizes[:3] + least
        self.noise[:] = noise * [unit**2, unit, 1] * weights.min() / freedom**2


class SoftScreen(Screen):
    """Clips the cells at `clip`, and weighs them by ``min(1, 3**2 * variance / residual**2)``."""

    def __init__(
        self, noise: Any = (np.inf, 0, 0), weights: Any = None, clip: float = np.inf
    ) -> None:
        super().__init__(noise, weights)
        self.clip = clip

    def operand(self, operand: Operand) -> CellLoss:
        return bind(_downweighting, self.noise, self.clip, operand)

"""The beta-divergence: the loss of noise whose variance is ``mean**(2 - beta)``.

Févotte and Idier (2011), Neural Computation 23(9), 2421-2456.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pynmfr.common.arguments import number
from pynmfr.data.labels import label_at
from pynmfr.errors import NMFValueError
from pynmfr.kernels.jit import Value, exp, exp_in_range, log, log_in_range, sqrt, where
from pynmfr.kernels.sweep import bind
from pynmfr.solvers.losses.divergence import KL
from pynmfr.solvers.losses.loss import Loss
from pynmfr.solvers.losses.squares import EUCLIDEAN
from pynmfr.target.cells import nonzero_cells
from pynmfr.target.target import Target

# The formula divides by the distance of beta from 0 and from 1. Nearer than this, it loses more to
# rounding than the limit differs from it.
_AT_THE_LIMIT = 1e-7
# Under a low beta, overshooting a few cells vastly can pay, since it lowers the estimates of zeros.
# This cost for each unit of an estimate ends that at about 1e100, far above any cell that is
# allowed and far below overflow.
_LEAST_COST = 1e-100


def _power(x: Value, exponent: Value) -> Value:
    return exp(log(x) * exponent)


def _power_by_root(x: Value, exponent: Value) -> Value:
    """For an exponent of 0.5 or 1.5, the usual ones, a root is far quicker than a power."""
    return sqrt(x) * where(exponent > 1, x, 1.0)


def _of_cells(power: Any, beta: Value, cells: Value, fitted: Value) -> Value:
    ratio, is_fitted = where(cells > 0, cells / fitted, 0.0), fitted > 1e-150
    curve = where(cells > 0, power(ratio, beta), 0.0) - 1 - (ratio - 1) * beta
    # Above 1, a cell that is fitted as zero has a finite loss, which goes by its own power.
    unfitted = where(beta > 1, 1.0, np.nan)
    loss = power(where(is_fitted, fitted, cells), beta) * where(is_fitted, curve, unfitted)
    return where(is_fitted | (cells > 0), loss * (1 / (beta * (beta - 1))), 0.0)


def _slopes(beta: Value, cells: Value, fitted: Value) -> tuple[Value, Value]:
    cost = exp_in_range(log_in_range(fitted) * (beta - 1))
    return cells / fitted * cost, cost + _LEAST_COST


def _slopes_by_root(is_above_one: bool, cells: Value, fitted: Value) -> tuple[Value, Value]:
    root = sqrt(fitted)
    inverse = 1 / root
    return (
        (cells * inverse, root) if is_above_one else (cells * inverse * inverse * inverse, inverse)
    )


def _elasticity(beta: Value, cells: Value, fitted: Value) -> Value:
    return beta - 1


def _itakura_saito(cells: Value, fitted: Value) -> Value:
    """A zero can only be padding, or stand for a missing cell."""
    ratio = where(cells > 0, cells / fitted, 1.0)
    return ratio - log_in_range(ratio) - 1


def _slopes_at_zero(cells: Value, fitted: Value) -> tuple[Value, Value]:
    inverse = 1 / fitted
    return cells * inverse * inverse, inverse


class BetaDivergence(Loss):
    """``(v**beta + (beta - 1) * fitted**beta - beta * v * fitted**(beta - 1)) / (beta**2 - beta)``.

    Its limits are the Itakura-Saito divergence at 0, and KL at 1. At 2 it is least squares.
    """

    name = metric = "beta divergence"

    def __init__(self, beta: float = 0.0) -> None:
        self.degree, self.elasticity = beta, bind(_elasticity, beta)
        self.of_cells = bind(_of_cells, _power, beta) if beta else _itakura_saito
        self.slopes = bind(_slopes, beta) if beta else _slopes_at_zero
        if beta in (0.5, 1.5):
            self.of_cells = bind(_of_cells, _power_by_root, beta)
            self.slopes = bind(_slopes_by_root, beta > 1)

    def with_parameters(self, arguments: Mapping[str, Any]) -> Loss:
        beta = float(number(arguments.get("beta"), "beta", 0, 2))
        if abs(beta - 1) < _AT_THE_LIMIT:
            return KL
        return EUCLIDEAN if beta == 2 else BetaDivergence(beta if beta > _AT_THE_LIMIT else 0.0)

    def check(self, target: Target) -> None:
        zeros = target.known - target.nonzeros
        if zeros and not self.degree:
            filled = np.zeros(target.shape[0])
            for rows, _, values in nonzero_cells(target.table):
                filled += np.bincount(rows[values > 0], minlength=len(filled))
            row = label_at(target.features, int(np.argmax(filled < target.known_counts(0))))
            raise NMFValueError(
                f"With beta=0 a zero has an infinite loss, and {target.table.name} has {zeros:,} "
                f"zeros, the first in row {row}. Raise beta, add a small constant, or mark them "
                "as missing."
            )


BETA_DIVERGENCE = BetaDivergence()

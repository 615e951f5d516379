"""The loss of counts whose variance is ``mean + mean**2 / size``."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pynmfr.common.arguments import is_number
from pynmfr.common.types import Floats
from pynmfr.errors import NMFValueError
from pynmfr.kernels.jit import Array, Value, log1p_in_range, where
from pynmfr.kernels.sweep import bind
from pynmfr.solvers.losses.loss import Loss
from pynmfr.target.cells import first_fraction
from pynmfr.target.target import Target

# Beyond these no data can tell a size from 0, or from infinity, which is that of Poisson counts.
LEAST_SIZE, MOST_SIZE = 1e-6, 1e15


def _of_cells(size: Array, cells: Value, fitted: Value) -> Value:
    """The two logarithms are arranged so that neither a huge size nor a huge count cancels."""
    s, excess = size[0], cells - fitted
    of_mean = log1p_in_range(where(cells > 0, excess * s / (fitted * (cells + s)), 0.0))
    loss: Value = cells * of_mean - log1p_in_range(excess / (fitted + s)) * s
    return loss


def _slopes(size: Array, cells: Value, fitted: Value) -> tuple[Value, Value]:
    precision = size[0] / (fitted * (fitted + size[0]))
    return cells * precision, fitted * precision


def _elasticity(size: Array, cells: Value, fitted: Value) -> Value:
    power: Value = -fitted / (fitted + size[0])
    return power


class NegativeBinomial(Loss):
    """``v * log(v / fitted) - (v + size) * log((v + size) / (fitted + size))``: half the deviance.

    The kernels read the size from the array `parameter`, so it can change during a run.
    """

    name = metric = "negative binomial"

    def __init__(self, size: float = np.nan) -> None:
        self.parameter = np.array([size], float)
        self.of_cells, self.slopes, self.elasticity = (
            bind(function, self.parameter) for function in (_of_cells, _slopes, _elasticity)
        )

    def with_parameters(self, arguments: Mapping[str, Any]) -> "NegativeBinomial":
        size: Any = arguments.get("size")
        if not (is_number(size) and size >= LEAST_SIZE):
            raise NMFValueError(
                f"size must be a positive number, at least {LEAST_SIZE:g}, not {size!r}. The "
                "variance of a count is its mean plus the square of that over the size."
            )
        return NegativeBinomial(min(size, MOST_SIZE))

    def variance(self, mean: Floats) -> Floats:
        return mean + mean * mean / float(self.parameter[0])

    def check(self, target: Target) -> None:
        target.derived("counts", lambda: _require_counts(target))


def _require_counts(target: Target) -> None:
    if fraction := first_fraction(target.table):
        row, column, value = fraction
        raise NMFValueError(
            f"The negative binomial is for counts, but {target.table.name} has {value!r} at "
            f"{target.table.cell(row, column)}. Pass the raw counts, or round them; other data "
            'suit "beta" with beta between 1 and 2.'
        )


NEGATIVE_BINOMIAL = NegativeBinomial()

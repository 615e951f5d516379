"""The generalised Kullback-Leibler divergence, which is the loss of Poisson counts."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.kernels.factor import NEGLIGIBLE, Factor
from pynmfr.kernels.jit import Call, Value, fma, log_in_range, where
from pynmfr.kernels.newton import Problem, Sample, minimise
from pynmfr.kernels.program import Steps
from pynmfr.kernels.sparse import Rows
from pynmfr.kernels.sums import totals
from pynmfr.kernels.sweep import Operand, over_fitted
from pynmfr.solvers.losses.loss import Loss
from pynmfr.solvers.run import Run
from pynmfr.target.target import Target

_CANCELLED = 1e-3  # a difference below this share of its terms has lost too many digits


class Divergence(Loss):
    """``v * log(v / fitted) - v + fitted``, of which a cell that is zero has only the last term."""

    name, metric = "KL", "KL"

    @staticmethod
    def of_cells(cells: Value, fitted: Value) -> Value:
        return fma(cells, log_in_range(where(cells > 0, cells / fitted, 1.0)), fitted - cells)

    @staticmethod
    def of_zeros(X: Factor, weighted: Factor) -> Floats:
        return totals(weighted).now()

    @property
    def pull(self) -> Operand:
        return over_fitted

    def step(self, run: Run, X: Factor, Y: Factor, ahead: bool) -> Steps:
        known = run.over_known(X, Y, None)
        parts = {"added": known} if known.steps else {"totals": totals(Y)}
        parts["missing"] = run.over_missing(X, Y, None)
        sums, rule = self.quotient(run, X, Y, **parts)
        return sums, run.step(X, Y, rule, self.operand(over_fitted), ahead)

    def solver_of_samples(self, run: Run, cells: Rows, *objective: Any) -> Callable[..., Call]:
        basis, cost, *more = objective
        linear = _known_totals(run.target, basis[:, : cost.shape[1]]) + cost
        return partial(minimise, Sample, Problem(cells, basis, linear, *more))


KL = Divergence()


def _known_totals(target: Target, basis: Floats) -> Floats:
    """Add up the rows at each sample's known cells, of a basis whose columns peak at 1."""
    known = target.weighted_sums(1, basis)
    if target.missing and target.known_storage is None:
        rows, columns = target.item_weights or (np.ones(len(basis)), np.ones(len(known)))
        missing, weighted = target.missing_cells.T.tocsr(), basis * rows[:, None]
        for i in np.flatnonzero(
            (known < _CANCELLED * np.outer(columns, weighted.sum(axis=0))).any(axis=1)
        ):
            absent = missing.indices[missing.indptr[i] : missing.indptr[i + 1]]
            known[i] = columns[i] * np.delete(weighted, absent, axis=0).sum(axis=0)
    # A component with only a floor at the known cells would need an absurd coefficient.
    # Charged for its peak, it gets none.
    unit = target.weight_range[0]
    return np.where(known > NEGLIGIBLE * unit, known, unit)

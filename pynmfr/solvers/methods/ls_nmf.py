"""Least-squares NMF with a weight for each cell.

Wang, Kossenkov and Ochs (2006), BMC Bioinformatics 7, 175.
"""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.types import Floats
from pynmfr.data.labels import Names, in_order, share_labels
from pynmfr.data.table import as_table, open_table
from pynmfr.errors import NMFValueError, warn
from pynmfr.kernels.multiplicative import multiplicative
from pynmfr.kernels.program import Steps
from pynmfr.kernels.sweep import long_first, product_for, step, times_fitted
from pynmfr.kernels.threads import Threads
from pynmfr.models.factory import is_matrix
from pynmfr.models.standard import NMFstd
from pynmfr.solvers.imputation import prior_of
from pynmfr.solvers.losses import EUCLIDEAN
from pynmfr.solvers.losses.squares import floored
from pynmfr.solvers.methods.lee import DELTA, LEE, is_swamped, prepare_floor
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import FIXED, MISSING, SINGLE, Solver
from pynmfr.target.target import Target
from pynmfr.target.weights import weighted


def weight_matrix(weight: Any, shape: tuple[int, int]) -> Floats:
    """Return the weights as a matrix that broadcasts to the target's `shape`."""
    n, p = shape
    if not is_matrix(weight):
        weight = np.reshape(
            np.asarray(weight), (n, p) if np.size(weight) == n * p else (-1, 1), "F"
        )
    Z = as_table(weight, "weight").checked()
    if Z.shape not in ((1, 1), (n, 1), (1, p), (n, p)):
        raise NMFValueError(
            f"weight must be a number, one for each of {n} features, or a {n} x {p} matrix; it has "
            f"{Z.size} values. For one weight a sample, pass a 1 x {p} matrix."
        )
    return Z


def _weighted(target: Target, weight: Any) -> tuple[Target, Target]:
    """Return ``Z * V`` and the weights Z, which all the runs of a call share."""

    def build() -> tuple[Target, Target]:
        Z = weight_matrix(weight, target.shape)
        if target.missing:
            Z = np.where(target.missing_cells.toarray(), 0, Z)
        return (
            Target(Z * target.matrix, "weight times x", dtype=target.dtype),
            Target(np.broadcast_to(Z, target.shape), "weight", dtype=target.dtype),
        )

    return target.derived(id(weight), build)


def update(run: Run, weight: Any, eps: float = DELTA) -> Steps:
    """The steps lower ``sum(Z * (V - WH)**2)``."""
    target = run.target
    eps, (ZV, Z) = prepare_floor(run, eps), _weighted(target, weight)
    if Z.mean and is_swamped(run, eps, Z.mean):  # by tiny weights, as by tiny data
        eps, run.loss_unit = eps * Z.mean, run.loss_unit * Z.mean**2
    if run.prior:
        run.prior = prior_of(weighted(target, weight_matrix(weight, target.shape)), run.parameters)
    steps: list[Steps] = []
    for X, Y in (run.H, run.W), (run.W, run.H):
        below = product_for(Z.storage, X, Y, times_fitted)
        drawing, prior = run.attraction(X, Y, EUCLIDEAN)
        rule = multiplicative(X, floored(X, Y, eps)._replace(added=below.out, prior=prior))
        steps += [below, drawing, step(ZV.storage, X, Y, rule, None, ahead=True)]
    return steps


def reported(model: NMFstd, target: Target, threads: Threads, weight: Any) -> float:
    """R reports ``sum((Z * (V - WH))**2) / 2``, in which the weights are squared."""
    (ZV, Z), (A, B) = _weighted(target, weight), long_first(*target.factors(*model.as_product()))
    return float(ZV.storage.loss(A, B, EUCLIDEAN.of_cells, threads, Z.storage))


def weighted_loss(model: NMFstd, target: Target, weight: Any) -> float:
    """Return ``sum(Z * (V - WH)**2) / 2``, which the steps lower."""
    return EUCLIDEAN.total(
        weighted(target, weight_matrix(weight, target.shape)), *model.as_product()
    )


def warn_of_better_run(losses: dict[int, float], chosen: int, cells: int) -> None:
    """Tell if R's choice is worse than another run, by more than one cell's share of the loss."""
    if losses and losses[chosen] > (1 + 1 / cells) * (least := min(losses.values())):
        warn(
            "As in R, ls-nmf chooses its best run with the weights squared. By the loss that it "
            f"lowers, that run has {losses[chosen]:.6g}, and another has {least:.6g}. The method "
            '"hals" takes the same weight, and chooses by that loss.'
        )


LS_NMF = Solver(EUCLIDEAN, update, supports=frozenset({FIXED, MISSING, SINGLE}), reported=reported)


def paired_weight(
    solver: Solver | None, weight: Any, *wanted: tuple[Names, ...], as_in_r: bool = False
) -> Any:
    """Put the `weight` of "ls-nmf" or of "lee" in the order of the features and the samples.

    Each of `wanted` starts with their labels, as one of the call's paired arguments has them.
    The weight of any other solver is the user's own affair, and stays as it is.
    """
    features, samples = ([labels[axis] for labels in wanted] for axis in (0, 1))
    if solver == LEE:
        vector = weight.squeeze() if isinstance(weight, pd.DataFrame) else weight
        return in_order(vector, "weight", "samples", *samples, as_in_r=as_in_r)
    if solver != LS_NMF:
        return weight
    if isinstance(weight, pd.Series):
        names_features, names_samples = (
            any(share_labels(weight.index, names) for names in side) for side in (features, samples)
        )
        if names_features or not names_samples:
            return in_order(weight, "weight", "features", *features, as_in_r=as_in_r)
        weight = weight.to_frame().T
    if not is_matrix(weight):
        return weight
    table = given = open_table(weight, "weight")
    for axis, items, names in (0, "features", features), (1, "samples", samples):
        if table.shape[axis] > 1:  # a single row or column stands for all
            table = table.in_order(axis, items, *names, as_in_r=as_in_r)
    return weight if table is given else table.relabel(table.numbers())

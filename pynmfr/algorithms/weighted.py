"""Least-squares NMF with a weight for each cell.

Wang, Kossenkov and Ochs (2006), BMC Bioinformatics 7, 175.
"""

from typing import Any

import numpy as np
import pandas as pd

from pynmfr.algorithms.lee import DELTA, Lee, Multiplicative
from pynmfr.algorithms.solver import FIXED, MISSING, Run, Solver
from pynmfr.errors import NMFValueError
from pynmfr.kernels.compile import kernel
from pynmfr.kernels.dense import WeightedTiles
from pynmfr.kernels.factor import Factor, Floats
from pynmfr.kernels.multiplicative import weighted_step
from pynmfr.kernels.sweep import SQUARES, loss
from pynmfr.models.factory import is_matrix
from pynmfr.models.labels import Names, in_order, share_labels
from pynmfr.models.table import as_table, open_table
from pynmfr.models.target import Target


@kernel
def _iterations(_: Any, W: Factor, H: Factor, tiles: WeightedTiles, count: int, eps: float) -> None:
    for _i in range(count):
        weighted_step(tiles.ZV, tiles.Z, H, W, eps)
        weighted_step(tiles.ZV, tiles.Z, W, H, eps)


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


def _weigh(target: Target, weight: Any) -> tuple[Target, Target]:
    """Return ``Z * V`` and Z."""
    Z = weight_matrix(weight, target.shape)
    if target.missing:
        Z = np.where(target.holes.toarray(), 0, Z)
    return (
        Target(Z * target.matrix, "weight times x", dtype=target.dtype),
        Target(np.broadcast_to(Z, target.shape), "weight", dtype=target.dtype),
    )


class Weighted(Multiplicative):
    """The updates lower ``sum(Z * (V - WH)**2)``. R reports that sum with Z squared, halved."""

    distance = "ls-nmf"
    stop = "stationary"
    supports = frozenset({FIXED, MISSING})

    def __init__(self, run: Run, weight: Any, eps: float = DELTA) -> None:
        super().__init__(run, eps)
        ZV, Z = self.target.derived(id(weight), lambda: _weigh(self.target, weight))
        self.tiles = WeightedTiles(ZV.storage(), Z.storage())
        # Tiny weights would let the floor swamp the fit, as tiny data do.
        self.weight_unit = Z.mean if Z.mean and self.is_swamped(Z.mean) else 1.0
        self.eps *= self.weight_unit

    @property
    def loss_unit(self) -> float:
        return super().loss_unit * self.weight_unit**2

    def advance(self, done: int, upto: int) -> None:
        self.call(_iterations, self.tiles, upto - done, self.eps)

    def objective(self) -> float:
        A, B = (self.H, self.W) if self.target.wide else (self.W, self.H)
        return float(loss(self.tiles, A, B, SQUARES)) / 2


def paired_weight(solver: type[Solver] | None, weight: Any, *wanted: tuple[Names, ...]) -> Any:
    """Put the `weight` of "ls-nmf" or of "lee" in the order of the features and the samples.

    Each of `wanted` starts with their labels, as one of the call's paired arguments has them.
    The weight of any other solver is the user's own affair, and stays as it is.
    """
    features, samples = ([labels[axis] for labels in wanted] for axis in (0, 1))
    if solver is Lee:
        vector = weight.squeeze() if isinstance(weight, pd.DataFrame) else weight
        return in_order(vector, "weight", "samples", *samples)
    if solver is not Weighted:
        return weight
    if isinstance(weight, pd.Series):
        names_features, names_samples = (
            any(share_labels(weight.index, names) for names in side) for side in (features, samples)
        )
        if names_features or not names_samples:
            return in_order(weight, "weight", "features", *features)
        weight = weight.to_frame().T
    if not is_matrix(weight):
        return weight
    table = given = open_table(weight, "weight")
    for axis, items, names in (0, "features", features), (1, "samples", samples):
        if table.shape[axis] > 1:  # a single row or column stands for all
            table = table.in_order(axis, items, *names)
    return weight if table is given else table.relabel(table.numbers())

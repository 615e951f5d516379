"""Least-squares NMF with a weight for each cell.

Wang, Kossenkov and Ochs (2006), BMC Bioinformatics 7, 175.
"""

from typing import Any

import numpy as np

from pynmfr.algorithms.lee import DELTA, Multiplicative
from pynmfr.algorithms.solver import FIXED, MISSING, Run
from pynmfr.errors import NMFValueError
from pynmfr.kernels.compile import kernel
from pynmfr.kernels.dense import WeightedTiles
from pynmfr.kernels.factor import Factor
from pynmfr.kernels.multiplicative import weighted_step
from pynmfr.kernels.sweep import SQUARES, loss
from pynmfr.models.factory import is_matrix
from pynmfr.models.table import as_table
from pynmfr.models.target import Target


@kernel
def _iterations(_: Any, W: Factor, H: Factor, tiles: WeightedTiles, count: int, eps: float) -> None:
    for _i in range(count):
        weighted_step(tiles.ZV, tiles.Z, H, W, eps)
        weighted_step(tiles.ZV, tiles.Z, W, H, eps)


def _weigh(target: Target, weight: Any) -> tuple[Target, Target]:
    """Return ``Z * V`` and Z."""
    n, p = target.shape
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
    if target.missing:
        Z = np.where(target.holes.toarray(), 0, Z)
    return (
        Target(Z * target.matrix, "weight times x", dtype=target.dtype),
        Target(np.broadcast_to(Z, (n, p)), "weight", dtype=target.dtype),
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

"""Simultaneous NMF of several groups of samples, which share W and weigh alike in it.

Badea (2008), Pacific Symposium on Biocomputing 13, 267-278.
"""

from typing import Any

import numpy as np

from pynmfr.algorithms.lee import DELTA, Multiplicative, basis_step
from pynmfr.algorithms.solver import FIXED, SPARSE, Run
from pynmfr.arguments import flag, is_number, number
from pynmfr.errors import NMFValueError
from pynmfr.kernels.compile import kernel
from pynmfr.kernels.factor import (
    Factor,
    Flags,
    Floats,
    divide_components,
    gram,
    inner_products,
    scratch,
)
from pynmfr.kernels.multiplicative import euclidean_step
from pynmfr.models.labels import as_factor


@kernel
def _iterations(
    V: Any,
    W: Factor,
    H: Factor,
    weighted: Factor,
    weights: Floats,
    scaled: Flags,
    count: int,
    eps: float,
) -> None:
    for _ in range(count):
        basis_step(V, W, H, weighted, weights, eps, True)
        euclidean_step(V, H, W, gram(W), eps, False)
        norms = np.sqrt(inner_products(W, W.values))
        divide_components(W, norms, scaled)
        divide_components(H, np.where(norms > 0, 1 / norms, 1.0), scaled)


class Simultaneous(Multiplicative):
    """The first fixed coefficient term gives the groups.

    Each later group weighs `beta0` times as much as the first; None or NaN means no
    weights. With `scale`, the free columns of W have unit length.
    """

    supports = frozenset({FIXED, SPARSE})

    def __init__(
        self, run: Run, beta0: float | None = 1, scale: bool = True, eps: float = DELTA
    ) -> None:
        super().__init__(run, eps)
        if not len(run.start.cterms):
            raise NMFValueError('siNMF needs groups of samples, from a formula such as "V ~ g".')
        self.scaled = self.W.free & self.H.free & flag(scale, "scale")
        self.weighted = scratch(self.H)
        unweighted = beta0 is None or (is_number(beta0) and np.isnan(beta0))
        self.weights = np.zeros(0) if unweighted else self._balance(number(beta0, "beta0"))

    def _balance(self, beta0: float) -> Floats:
        groups = (
            as_factor(self.start.cterms.variables.iloc[:, 0], "groups")
            .remove_unused_categories()
            .codes
        )
        matrix = self.target.matrix
        by_sample = self.target.derived("squares by sample", lambda: (matrix * matrix).sum(axis=0))
        sizes = np.bincount(groups, by_sample)
        if not sizes.all():
            raise NMFValueError("siNMF cannot weigh a group whose samples are all zero.")
        weights: Floats = np.where(groups == 0, 1, beta0 * sizes[0] / sizes[groups])
        return weights

    def advance(self, done: int, upto: int) -> None:
        self.call(_iterations, self.weighted, self.weights, self.scaled, upto - done, self.eps)

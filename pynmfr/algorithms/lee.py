"""Multiplicative updates for least squares.

Lee and Seung (2001), Advances in Neural Information Processing Systems 13, 556-562.
"""

from typing import Any

import numpy as np

from pynmfr.algorithms.solver import Run, Solver
from pynmfr.arguments import flag, number
from pynmfr.errors import NMFValueError
from pynmfr.kernels.compile import kernel, spliced
from pynmfr.kernels.factor import Factor, Floats, divide_components, gram, scratch, totals
from pynmfr.kernels.multiplicative import euclidean_step
from pynmfr.models.table import as_table

DELTA = 1e-9


class Multiplicative(Solver):
    """What the least-squares updates share: a floor `eps`, and care where it would hurt."""

    distance = "euclidean"

    def __init__(self, run: Run, eps: float = DELTA) -> None:
        super().__init__(run)
        self.eps = number(eps, "eps")
        if run.literal:
            return
        # On an empty row the floor divides itself, and the loadings swing up to near 1.
        self.W = self.W._replace(empty=np.flatnonzero(self.target.sums[0] == 0))
        # An empty sample settles near 0.005 for the same reason. R fits it so, and that
        # stands wherever it is negligible beside the coefficients of the other samples.
        if self.target.sums[1].mean() < 10:
            self.H = self.H._replace(empty=np.flatnonzero(self.target.sums[1] == 0))
        if self.is_swamped():
            self.measure_in(self.target.mean)

    def is_swamped(self, weight: float = 1) -> bool:
        """Tell whether a typical numerator is so near R's floor that the fit would decay."""
        typical = min(self.target.shape) * (self.target.mean / self.scale) ** 2 / len(self.W.values)
        return self.eps == DELTA and weight * typical < 10 * DELTA


def sample_weights(weight: Any, samples: int) -> Floats:
    """Return one weight for each sample, or none at all for None."""
    if weight is None:
        return np.zeros(0)
    weights = as_table(np.reshape(np.asarray(weight), (1, -1)), "weight").checked()[0]
    if len(weights) not in (1, samples):
        raise NMFValueError(
            f"weight needs one value, or one for each of {samples} samples; it has {len(weights)}."
        )
    return np.resize(weights, samples)


@kernel
def _weigh(H: Floats, weights: Floats, out: Floats) -> None:
    for k in range(len(H)):
        for j in range(len(weights)):
            out[k, j] = H[k, j] * weights[j]


@spliced
def basis_step(
    V: Any, W: Factor, H: Factor, weighted: Factor, weights: Floats, eps: float, ahead: bool
) -> None:
    """Update W, with each sample weighted if there are `weights`; `weighted` is scratch."""
    _weigh(H.values, weights, weighted.values)
    other = weighted if len(weights) else H
    euclidean_step(V, W, other, gram(H, other.values), eps, ahead)


@kernel
def _iterations(
    V: Any,
    W: Factor,
    H: Factor,
    weighted: Factor,
    weights: Floats,
    count: int,
    eps: float,
    column_sum: float,
) -> None:
    for _ in range(count):
        euclidean_step(V, H, W, gram(W), eps, len(weights) == 0)
        basis_step(V, W, H, weighted, weights, eps, True)
        if column_sum:
            sums = totals(W) / column_sum
            divide_components(W, sums, W.free)
            if not H.long:
                divide_components(H, sums, W.free, True)


class Lee(Multiplicative):
    """With `rescale`, the columns of W sum to 1, and H makes up for it an iteration later.

    `weight` gives each sample a weight in the update of W.
    """

    def __init__(
        self, run: Run, rescale: bool = True, eps: float = DELTA, weight: Any = None
    ) -> None:
        super().__init__(run, eps)
        self.rescaled_to = self.column_sum if flag(rescale, "rescale") else 0.0
        self.weights = sample_weights(weight, self.H.length)
        if weight is not None and self.target.missing:
            raise NMFValueError("lee cannot weigh samples that have missing cells; ls-nmf can.")
        self.weighted = self.H if weight is None else scratch(self.H)

    def advance(self, done: int, upto: int) -> None:
        self.call(_iterations, self.weighted, self.weights, upto - done, self.eps, self.rescaled_to)

"""Multiplicative updates for least squares.

Lee and Seung (2001), Advances in Neural Information Processing Systems 13, 556-562.
"""

from typing import Any

import numpy as np

from pynmfr.common.arguments import flag, number
from pynmfr.common.types import Floats
from pynmfr.data.table import as_table
from pynmfr.errors import NMFValueError
from pynmfr.kernels import factor
from pynmfr.kernels.program import Steps
from pynmfr.kernels.sums import totals
from pynmfr.solvers.losses import EUCLIDEAN
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import EVERYTHING, Solver
from pynmfr.solvers.units import measure_in

DELTA = 1e-9  # R's floor in its least-squares steps, and so the default `eps`


def is_swamped(run: Run, eps: float, weight: float = 1) -> bool:
    """Tell whether a typical numerator is so near R's floor that the fit would decay."""
    typical = min(run.target.shape) * (run.target.mean / run.unit) ** 2 / run.W.rank
    return eps == DELTA and weight * typical < 10 * DELTA


def prepare_floor(run: Run, eps: float) -> float:
    """Check the floor of R's least-squares steps, and take care where it would hurt."""
    eps, (row_sums, column_sums) = number(eps, "eps"), run.target.sums
    if not run.literal:
        # On an empty row the floor divides itself, and the loadings swing up to near 1.
        run.W.empty = np.flatnonzero(row_sums == 0)
        # An empty sample settles near 0.005 for the same reason. R fits it so, and that
        # stands wherever it is negligible beside the coefficients of the other samples.
        if column_sums.mean() < 10:
            run.H.empty = np.flatnonzero(column_sums == 0)
        if is_swamped(run, eps):
            measure_in(run, run.target.mean, EUCLIDEAN)
    return eps


def sample_weights(weight: Any, samples: int) -> Floats | None:
    """Return one weight for each sample, if any are given."""
    if weight is None:
        return None
    weights = as_table(np.reshape(np.asarray(weight), (1, -1)), "weight").checked()[0]
    if len(weights) not in (1, samples):
        raise NMFValueError(
            f"weight needs one value, or one for each of {samples} samples; it has {len(weights)}."
        )
    return np.resize(weights, samples)


def basis_step(run: Run, weights: Floats | None, eps: float, ahead: bool) -> Steps:
    """Update W, with each sample weighted if there are `weights`."""
    W, H = run.W, run.H
    if weights is None:
        return EUCLIDEAN.step(run, W, H, ahead, eps)
    weigh, weighted = factor.weighted(H, weights)
    return weigh, EUCLIDEAN.step(run, W, H, ahead, eps, weighted)


def update(run: Run, rescale: bool = True, eps: float = DELTA, weight: Any = None) -> Steps:
    """With `rescale`, the columns of W sum to 1, and H makes up for it an iteration later.

    `weight` gives each sample a weight in the update of W.
    """
    W, H, eps = run.W, run.H, prepare_floor(run, eps)
    weights = sample_weights(weight, H.length)
    if weight is not None and run.target.missing:
        raise NMFValueError("lee cannot weigh samples that have missing cells; ls-nmf can.")
    steps = [EUCLIDEAN.step(run, H, W, weight is None, eps), basis_step(run, weights, eps, True)]
    if flag(rescale, "rescale"):
        sums = totals(W)
        steps += [sums, factor.rescale(W, sums.out, W.free, factor.divide, run.scale.column_sum)]
        if W.long:  # the product for the next step was formed before W was rescaled
            steps.append(
                factor.rescale(H, sums.out, W.free, factor.divide, run.scale.column_sum, True)
            )
    return steps


LEE = Solver(EUCLIDEAN, update, supports=EVERYTHING)

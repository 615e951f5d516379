"""The prior that a sample has only some of the components, for the runs of counts.

Take a share of component j out of component k, and give every sample that has k that much more of
j: the product is the same. Plain fits drift that way, since wider components take up more noise, so
a flat component loses the features that it has in common with peaked ones. After the move j is
present wherever k is, and this prior charges for that.

Each amount h costs ``strength * log(1 + h / sqrt(total))``, where the root of its sample's total is
about the least amount that can be told from zero. That is the penalty of Candès, Wakin and Boyd
(2008), Journal of Fourier Analysis and Applications 14, 877-905, which barely shrinks a large
amount. Where all samples have all components it would draw those inwards, so its strength is in
proportion to the share of the amounts that are in fact below that root.
"""

from dataclasses import replace

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.kernels.factor import STRIP, Factor, strip
from pynmfr.kernels.jit import Array, Block, block_kernel, loop
from pynmfr.kernels.program import Steps
from pynmfr.kernels.terms import Terms
from pynmfr.models.standard import NMFstd
from pynmfr.solvers.losses import Loss
from pynmfr.solvers.methods.negbin import NEGBIN
from pynmfr.solvers.methods.poisson import POISSON
from pynmfr.solvers.penalties import Penalties, Penalty, Scaling
from pynmfr.solvers.run import Run
from pynmfr.solvers.strategy import NMFStrategy
from pynmfr.target.target import Target

# The strength if nearly all amounts are absent. A density that falls as h**-1 favours no scale, and
# a steeper one favours zero. On Liu's simulations, strengths of 1 and 2 find about as many.
_FULL_STRENGTH = 2.0


@block_kernel
def _slopes(block: Block, H: Array, sums: Array, least: Array, strength: Array, out: Array) -> None:
    for at in loop(block.first, block.last, STRIP):
        for k in loop(H.shape[0]):
            out[k, at] = strength[0] * sums[k] / (strip(H, k, at) * sums[k] + strip(least, 0, at))


def _least_amounts(target: Target) -> Floats:
    return np.sqrt(target.means(1) * target.shape[0]).clip(1)


def _amounts(model: NMFstd, target: Target) -> Floats:
    """Return each free coefficient as a multiple of the least amount that its sample can show."""
    counts = model.w.sum(axis=0)[:, None] * model.h
    return np.asarray(counts[model.free("H")] / _least_amounts(target))


def strength_for(model: NMFstd, target: Target) -> float:
    """Return the strength that suits a fit: none if no sample lacks any of its components."""
    lacking = _amounts(model, target)[:, target.sums[1] > 0] < 1
    return _FULL_STRENGTH * np.count_nonzero(lacking) / max(lacking.size, 1)


class Sparseness(Penalty):
    """The penalty on H. Without a given strength, it learns one from its run."""

    scaling = Scaling.HELD

    def __init__(self, strength: float | None) -> None:
        self.is_given, self.strength = strength is not None, np.array([strength or 0.0])

    def value(self, X: Floats) -> float:
        return 0.0

    def joint_value(self, model: NMFstd, target: Target, loss: Loss) -> float:
        return float(self.strength[0] * np.log1p(_amounts(model, target)).sum())

    def prepare(self, run: Run, X: Factor) -> None:
        self.sums = np.where(run.W.free, run.scale.column_sum, run.W.values.sum(axis=1))
        self.least = X.padded(_least_amounts(run.target))[None].clip(1)
        self.review(run)

    def review(self, run: Run) -> None:
        if not self.is_given:
            self.strength[0] = run.resolved["sparseness"] = strength_for(run.model(), run.target)

    def terms(self, X: Factor) -> tuple[Steps, Terms]:
        """The logarithm is concave, so its tangent lies above it."""
        out = X.buffer("sparseness")
        return X.each_block(_slopes(X.values, self.sums, self.least, self.strength, out)), Terms(
            out
        )


def _penalties(sparseness: float | None = None) -> Penalties:
    return Penalty(), Sparseness(sparseness)


# By name, the methods for counts under this prior.
SPARSE_METHODS = {
    name: NMFStrategy(name, replace(solver, penalties=_penalties))
    for name, solver in {"poisson": POISSON, "negbin": NEGBIN}.items()
}

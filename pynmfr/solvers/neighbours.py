"""The penalty that gives neighbouring samples like coefficients.

For the graph A, with its Laplacian L, and the fitted matrix F = W H, it is

    smoothness / 2 * sum over pairs {j, k} of A[j, k] * sum over i of d[i] * (F[i, j] - F[i, k])**2

or ``smoothness / 2 * trace(M H L H.T)`` with ``M = W.T diag(d) W``. Here d is the precision that
the loss gives each feature, so the smoothness has no unit.

Cai, He, Han and Huang (2011), IEEE Transactions on Pattern Analysis and Machine Intelligence 33(8),
1548-1560, have the identity for M. A fit can lower that penalty at no cost in the loss, by
spreading the components and mixing their coefficients, so it drifts from the truth. This one
depends on W H alone.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.errors import NMFTypeError
from pynmfr.kernels.factor import (
    NEGLIGIBLE,
    STRIP,
    Factor,
    combinations,
    group_from,
    strip,
    weighted,
)
from pynmfr.kernels.jit import (
    Array,
    Block,
    Value,
    block_kernel,
    loop,
    minimum,
    scratch,
    sqrt,
    when,
    where,
)
from pynmfr.kernels.program import InPython, Steps
from pynmfr.kernels.sparse import Rows
from pynmfr.kernels.sums import gram
from pynmfr.kernels.sweep import Pass
from pynmfr.kernels.terms import Terms
from pynmfr.models.standard import NMFstd
from pynmfr.solvers.penalties import Penalty, Scaling
from pynmfr.solvers.run import Run
from pynmfr.target.target import Target

if TYPE_CHECKING:
    from pynmfr.solvers.losses import Loss

# A random start is all roughness. A strong penalty would flatten it before any component has
# formed, and the fit would stall there. So the strength grows over this many iterations, times the
# root of the `curvature`, by which it slows the steps. On simulated counts 3 stalled at times, and
# 30 only took longer.
_ONSET = 10


class Laplacian:
    """That of a graph: each sample's total weight on the diagonal, less the graph."""

    def __init__(self, graph: Any) -> None:
        from scipy.sparse import csr_array  # slow to import

        self.graph = csr_array(graph)
        self.degrees = np.asarray(self.graph.sum(axis=1), float)

    @cached_property
    def matrix(self) -> Any:
        from scipy.sparse import csr_array, diags_array  # slow to import

        return csr_array(diags_array(self.degrees) - self.graph)

    @cached_property
    def rows(self) -> Rows:
        return Rows.of(self.matrix)

    @cached_property
    def top(self) -> float:
        """A bound on its eigenvalues: Gershgorin's, with each column scaled by its degree."""
        linked = self.degrees > 0
        of_neighbours = (self.graph @ self.degrees)[linked] / self.degrees[linked]
        return float((self.degrees[linked] + of_neighbours).max(initial=0))

    def roughness(self, X: Floats) -> Floats:
        """Return ``X L X.T``."""
        return np.asarray((X * self.degrees) @ X.T - X @ (self.graph @ X.T))


def precisions(target: Target, loss: "Loss") -> Floats:
    """Return d: each feature's mean weight, over the variance that the loss gives its mean."""
    totals = target.weighted_sums(0, np.ones(target.shape[1]))
    variances = loss.variance(target.means(0))
    return np.asarray(totals / target.shape[1] / np.where(variances > 0, variances, np.inf))


@block_kernel
def _scale(
    block: Block, matrix: Array, chosen: Array, full: Value, onset: Value, out: Array
) -> None:
    """Multiply the chosen part of a matrix by what grows to `full` by the iteration `onset`."""
    share = minimum(block.iteration.as_double() / onset, 1.0)
    factor = full * share * share
    for k in loop(out.shape[0]):
        for m in loop(out.shape[0]):
            out[k, m] = where(chosen[k] & chosen[m], matrix[k, m] * factor, 0.0)


@block_kernel
def _linear_in_h(
    block: Block, H: Array, slopes: Array, share: Value, quadratic: Array, out: Array
) -> None:
    """Form ``quadratic @ (slopes * share - H)``."""
    rank = H.shape[0]
    difference = scratch(rank, STRIP)
    for i in loop(block.first, block.last, STRIP):
        for k in loop(rank):
            difference[k, 0] = strip(slopes, k, i) * share - strip(H, k, i)
        for first in loop(0, rank, 4):
            group = group_from(first, rank)
            for k, total in zip(group, combinations(difference, 0, quadratic, group), strict=True):
                out[k, i] = total


@block_kernel
def _terms_in_w(block: Block, W: Array, R: Array, d: Array, linear: Array, diagonal: Array) -> None:
    """Bound ``d * w @ R @ w / 2`` by the diagonal of the absolute sums of R's rows, rescaled."""
    rank = W.shape[0]
    sums = scratch(rank)
    for k in loop(rank):
        sums[k] = 0.0
        for m in loop(rank):
            with when(R[m, m] > 0):  # so that the bound does not depend on a component's scale
                sums[k] = sums[k] + abs(R[k, m]) * sqrt(abs(R[k, k]) / R[m, m])
    for i in loop(block.first, block.last, STRIP):
        scale = d.vector(i, lanes=STRIP)
        for first in loop(0, rank, 4):
            group = group_from(first, rank)
            for k, slope in zip(group, combinations(W, i, R, group), strict=True):
                diagonal[k, i] = scale * sums[k]
                linear[k, i] = scale * (slope - strip(W, k, i) * sums[k])


class _Momentum:
    """Moves the point of a projection's bound beyond H, as Nesterov's method does.

    A fit's steps have momentum of their own. Without any, the rounds grow with the smoothness, and
    not with its root.
    """

    def __init__(self, H: Factor) -> None:
        self.H, self.point, self.previous, self.age = H, H.stand_in("beyond"), H.values.copy(), 0

    def __call__(self, *_: object) -> None:
        move = self.H.values - self.previous
        has_overshot = np.vdot(self.point.values - self.H.values, move) > 0
        self.age = 0 if has_overshot else self.age + 1
        self.point.values[:] = self.H.values + move * self.age / (self.age + 3)
        self.previous[:] = self.H.values


class Neighbours(Penalty):
    """The penalty as H sees it. Fixed terms of H are not smoothed."""

    scaling = Scaling.FREE

    def __init__(self, graph: Any, smoothness: float | None) -> None:
        self.laplacian, self._smoothness = Laplacian(graph), smoothness

    @property
    def smoothness(self) -> float:
        if self._smoothness is None:
            raise NMFTypeError("Only a fit finds the smoothness. Give smoothness= with graph=.")
        return self._smoothness if self.laplacian.graph.nnz else 0.0

    @property
    def curvature(self) -> float:
        """That of its bound in H, as a multiple of the loss's."""
        return self.smoothness * self.laplacian.top

    def value(self, X: Floats) -> float:
        return 0.0

    def joint_value(self, model: NMFstd, target: Target, loss: "Loss") -> float:
        W, H = model.w[:, model.free("H")], model.h[model.free("H")]
        M = W.T * precisions(target, loss) @ W
        return self.smoothness * float(np.vdot(M, self.laplacian.roughness(H))) / 2

    def prepare(self, run: Run, X: Factor) -> None:
        self.run, self.precisions = run, precisions(run.target, run.loss)
        self.chosen = run.H.free & run.start.free("H")
        self.is_projection = not run.penalty_on(run.W)
        self.onset = 1.0 if self.is_projection else 1 + _ONSET * self.curvature**0.5
        if self.smoothness:
            run.H.empty = run.H.empty[:0]  # their neighbours say what those samples are

    def review(self, run: Run) -> None:
        """Keep samples of zeros above zero, from where no multiplicative step could raise them."""
        if self.smoothness:
            places = np.ix_(self.chosen, run.target.sums[1] == 0)
            floors = NEGLIGIBLE * run.H.items[self.chosen].mean(axis=1, keepdims=True)
            run.H.items[places] = np.maximum(run.H.items[places], floors)

    def slopes_at(self, H: Factor) -> Steps:
        """Return the steps that put H L in the buffer "slopes"."""
        return self.laplacian.rows.sweep(H, H, Pass(None, for_long=(H.buffer("slopes"),)))

    def terms(self, X: Factor) -> tuple[Steps, Terms]:
        """Bound L by `top` times the identity, so that the samples are independent in a step."""
        if not self.smoothness:
            return None, Terms()
        run, top, point = self.run, self.laplacian.top, X
        steps: Steps = None  # where the step of W comes first, it has left H L as it still is
        if self.is_projection:
            momentum = _Momentum(X)
            point, steps = momentum.point, (InPython(momentum), self.slopes_at(momentum.point))
        elif X is run.longer_first()[0]:
            steps = self.slopes_at(X)
        weighing, scaled = weighted(run.W, self.precisions)
        M, quadratic = gram(run.W, scaled.values), np.zeros((X.rank, X.rank))
        scaling = _scale(M.out, self.chosen, self.curvature, self.onset, quadratic)
        linear = X.buffer("linear of neighbours")
        filling = _linear_in_h(point.values, X.buffer("slopes"), 1 / top, quadratic, linear)
        return (steps, weighing, M, scaling, X.each_block(filling)), Terms(linear, None, quadratic)


class NeighboursInBasis(Penalty):
    """The same penalty as W sees it. Its value is counted with H."""

    scaling = Scaling.FREE

    def __init__(self, of_h: Neighbours) -> None:
        self.of_h = of_h

    def value(self, X: Floats) -> float:
        return 0.0

    def prepare(self, run: Run, X: Factor) -> None:
        self.of_h.prepare(run, run.H)

    def terms(self, X: Factor) -> tuple[Steps, Terms]:
        of_h = self.of_h
        if not of_h.smoothness:
            return None, Terms()
        H, R = of_h.run.H, np.zeros((X.rank, X.rank))
        roughness = gram(H, H.buffer("slopes"))
        scaling = _scale(roughness.out, of_h.chosen, of_h.smoothness, of_h.onset, R)
        linear, diagonal = X.buffer("linear of neighbours"), X.buffer("diagonal of neighbours")
        filling = _terms_in_w(X.values, R, X.padded(of_h.precisions), linear, diagonal)
        steps = of_h.slopes_at(H), roughness, scaling, X.each_block(filling)
        return steps, Terms(linear, diagonal)

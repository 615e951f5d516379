"""Sparse NMF by alternating non-negative least squares.

Kim and Park (2007), Bioinformatics 23(12), 1495-1502.

One factor is *sparse*: `beta` penalises the squared sum of each of its items. The other is
kept *small* by a ridge, `eta`. snmf/r makes H sparse, and snmf/l makes W sparse.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from pynmfr.algorithms.solver import SPARSE, STREAMED, Run, Solver, distance
from pynmfr.arguments import number
from pynmfr.errors import NMFValueError, warn
from pynmfr.kernels.compile import kernel
from pynmfr.kernels.factor import (
    Factor,
    Floats,
    divide_components,
    gram,
    inner_products,
    strongest,
    totals,
)
from pynmfr.kernels.nnls import Exact
from pynmfr.kernels.sweep import PLAIN, product_for, step
from pynmfr.models.standard import NMFstd
from pynmfr.rbase.random import runif

_BETA = 0.01
_CHECK_INTERVAL = 5
_MOST_RESTARTS = 10


@kernel
def _iteration(V: Any, W: Factor, H: Factor, sparse_w: bool, beta: float, eta: float) -> bool:
    """Return False, half done, if a component of the sparse factor has died."""
    sparse, small = (W, H) if sparse_w else (H, W)
    penalised = gram(small)
    for k in range(len(penalised)):
        for m in range(len(penalised)):
            penalised[k, m] += beta
    step(V, sparse, small, Exact(PLAIN, penalised), True)
    for total in totals(sparse):
        if total == 0:
            return False
    penalised = gram(sparse)
    for k in range(len(penalised)):
        penalised[k, k] += eta * eta
    step(V, small, sparse, Exact(PLAIN, penalised), True)
    return True


class SparseRight(Solver):
    """A negative `eta` stands for max(V).

    The run stops when, at ``bi_conv[1]`` checks in a row, at most ``bi_conv[0]`` items of
    the small factor and none of the sparse one changed cluster, and the conditions for a
    minimum are violated `eps_conv` times as much as at first.
    """

    distance = "snmf/r"
    stop = None
    max_iter = 20_000
    supports = frozenset({SPARSE, STREAMED})
    sparse_w: ClassVar[bool] = False

    def __init__(
        self,
        run: Run,
        eta: float = -1,
        beta: float = _BETA,
        bi_conv: Any = (0, 10),
        eps_conv: float = 1e-4,
    ) -> None:
        super().__init__(run)
        self.eta = self.target.maximum if number(eta, "eta", -math.inf) < 0 else float(eta)
        self.resolved = {"eta": self.eta}
        self.beta, self.eps_conv = number(beta, "beta"), number(eps_conv, "eps_conv")
        if not self.beta:
            raise NMFValueError("beta must be above 0.")
        if np.shape(bi_conv) != (2,):
            raise NMFValueError(f"bi_conv must be two numbers, not {bi_conv!r}.")
        self.may_move, self.steady_checks = (number(value, "bi_conv") for value in bi_conv)
        self.sparse, self.small = (self.W, self.H) if self.sparse_w else (self.H, self.W)
        self.restarts = 0
        if not run.literal:
            self._normalise()

    @classmethod
    def coef_penalty(cls, rank: int, arguments: dict[str, Any]) -> tuple[Floats | float, float]:
        if cls.sparse_w:
            if arguments.get("eta", -1) < 0:  # R's saved fits do not hold the value used
                raise NMFValueError('The fit lacks its eta: set fit.parameters["eta"] to max(V).')
            return arguments["eta"] ** 2 * np.eye(rank), 0.0
        return arguments.get("beta", _BETA), 0.0

    def _normalise(self) -> None:
        X = self.small
        divide_components(X, np.sqrt(inner_products(X, X.values)), X.free)

    def advance(self, done: int, upto: int) -> None:
        for _ in range(done, upto):
            if self.call(_iteration, self.sparse_w, self.beta, self.eta):
                continue
            self.restarts += 1
            if self.restarts < _MOST_RESTARTS:
                rank, length = len(self.small.values), self.small.length
                self.small.values[:, :length] = runif(rank * length).reshape(rank, length)
                self._normalise()
            self.W.ready[0] = self.H.ready[0] = False

    def model(self) -> NMFstd:
        model = super().model()
        if self.restarts:
            model.misc["restarts"] = self.restarts
        return model

    def _violation(self) -> float:
        """Return the mean size of the unmet Karush-Kuhn-Tucker conditions."""
        total, count = 0.0, 0
        ridge = self.eta**2 * np.eye(len(self.W.values))
        for X, Y, penalty in (self.sparse, self.small, self.beta), (self.small, self.sparse, ridge):
            slope = (gram(Y) + penalty) @ X.values - product_for(self.V, X, Y, PLAIN)
            unmet = np.minimum(X.values, slope)
            total, count = total + np.abs(unmet).sum(), count + int(np.count_nonzero(unmet))
        return total / max(count, 1)

    def watch(self) -> Iterator[int]:
        restarts, steady, first, before = 0, 0, math.nan, None
        for i in itertools.count(1):
            yield i
            if self.restarts == _MOST_RESTARTS:
                warn(
                    f"A component died {_MOST_RESTARTS} times, and the fit was given up. "
                    f"beta, {self.beta:g}, or the rank is too large for these data."
                )
                self.given_up = True
                return
            if self.restarts > restarts:
                restarts, steady, before = self.restarts, 0, None
            elif before is None or i % _CHECK_INTERVAL == 0:
                now = [strongest(X.values, X.length, X.free) for X in (self.small, self.sparse)]
                if before is None:
                    first = self._violation()
                else:
                    moved = [np.count_nonzero(a != b) for a, b in zip(now, before, strict=True)]
                    steady = steady + 1 if moved[0] <= self.may_move and not moved[1] else 0
                before = now
                if steady >= self.steady_checks and self._violation() <= self.eps_conv * first:
                    return

    def objective(self) -> float:
        """R reports the ridge with `eta`, although the update penalises with its square."""
        ridge = self.eta * inner_products(self.small, self.small.values).sum()
        sparsity = self.beta * gram(self.sparse).sum()
        half_rss = distance(self.target, self.W, self.H, "euclidean", self.run.mapper)
        return half_rss + float(ridge + sparsity) / 2


class SparseLeft(SparseRight):
    """snmf/r on the transposed problem."""

    distance = "snmf/l"
    sparse_w = True

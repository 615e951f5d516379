"""Least squares by accelerated fast HALS, with L1 and L2 penalties."""

from typing import Any

import numpy as np

from pynmfr.algorithms.afhals import sweeps_for
from pynmfr.algorithms.solver import MAX_ITER_TO_SETTLE, Run, Solver, distance
from pynmfr.algorithms.stopping import Settled
from pynmfr.arguments import is_number, number
from pynmfr.errors import NMFValueError
from pynmfr.kernels.compile import kernel, spliced
from pynmfr.kernels.coordinate import Coordinate
from pynmfr.kernels.factor import Factor, Floats, gram, inner_products, totals
from pynmfr.kernels.masked import hidden
from pynmfr.kernels.sweep import PLAIN, WEIGHTED, product_for, step
from pynmfr.rbase.random import runif

Pair = tuple[float, float]
# A penalty can kill a component for good, so each gets only so many new lives.
_LIVES = 3
# The products cost far less here than the usual count assumes, and later sweeps gain little.
_MOST_SWEEPS = 8


def _pair(value: Any, name: str) -> Pair:
    values = (value, value) if is_number(value) else value
    if np.shape(values) != (2,):
        raise NMFValueError(f"{name} must be a number or a pair for (W, H), not {value!r}.")
    return number(values[0], name), number(values[1], name)


@spliced
def _step(V: Any, X: Factor, Y: Factor, l1: float, l2: float, sweeps: int) -> None:
    # Missing cells stand at their fitted values, so that all items share one Gram matrix.
    penalised = gram(Y)
    for k in range(len(penalised)):
        penalised[k, k] += l2
    step(V, X, Y, Coordinate(PLAIN, penalised, hidden(V, X, Y, WEIGHTED), l1, sweeps), True)


@kernel
def _iteration(V: Any, W: Factor, H: Factor, l1: Pair, l2: Pair, sweeps: tuple[int, int]) -> None:
    # With the longer factor first, both steps share one pass over V.
    (X, x), (Y, y) = ((W, 0), (H, 1)) if W.length >= H.length else ((H, 1), (W, 0))
    _step(V, X, Y, l1[x], l2[x], sweeps[x])
    _step(V, Y, X, l1[y], l2[y], sweeps[y])


@kernel
def _extrapolate(values: Floats, previous: Floats, momentum: float) -> None:
    for k in range(len(values)):
        for i in range(values.shape[1]):
            now = values[k, i]
            values[k, i], previous[k, i] = max(now + momentum * (now - previous[k, i]), 0.0), now


class Hals(Solver):
    """Lowers ``RSS / 2 + l1 * sum(X) + l2 * sum(X**2) / 2``, with X each factor in turn."""

    distance = "hals"
    stop, max_iter = Settled(), MAX_ITER_TO_SETTLE

    def __init__(self, run: Run, l1: Any = 0, l2: Any = 0) -> None:
        super().__init__(run)
        self.l1, self.l2 = _pair(l1, "l1"), _pair(l2, "l2")
        (n, p, rank), cells = run.start.shape, self.target.nonzeros
        self.sweeps = tuple(
            min(sweeps_for(1 + (cells + other * rank) / (own * rank + own)), _MOST_SWEEPS)
            for own, other in ((n, p), (p, n))
        )
        self.lives = np.where(self.W.free & self.H.free, _LIVES, 0)
        self.normalises = not any((*self.l1, *self.l2))  # else the penalties set the scale
        self.previous = [X.values.copy() for X in (self.W, self.H)]
        self.streak, self.lowest = 0, np.inf  # iterations since the momentum was last dropped

    @classmethod
    def coef_penalty(cls, rank: int, arguments: dict[str, Any]) -> tuple[Floats, float]:
        l1, l2 = (_pair(arguments.get(name, 0), name)[1] for name in ("l1", "l2"))
        return l2 * np.eye(rank), l1

    def _match_scale(self) -> None:
        """Bring a start that is far off to the scale of V, or the first step zeroes most of it."""
        W, H = self.W, self.H
        overlap = inner_products(H, product_for(self.V, H, W, PLAIN)).sum()
        size = np.vdot(gram(W), gram(H))
        if overlap > 0 and size > 0 and not 0.5 < overlap / size < 2:
            for X, Y in (W, H), (H, W):
                X.values[X.free] *= (overlap / size) ** np.where(Y.free, 0.5, 1)[X.free, None]

    def _revive(self) -> None:
        """Draw a dead component anew in one factor. The other is zero, so the fit is unchanged."""
        first, second = (self.W, self.H) if self.W.length >= self.H.length else (self.H, self.W)
        sizes = totals(second)
        for k in np.flatnonzero((sizes * totals(first) == 0) & (self.lives > 0)):
            self.lives[k] -= 1
            typical = sizes.max() / second.length or np.sqrt(self.target.mean)
            second.values[k, : second.length] = typical * runif(second.length) ** 4
            first.values[k] = 0
            self.streak = 0

    def advance(self, done: int, upto: int) -> None:
        if done == 0:
            self._match_scale()
        factors = self.W, self.H
        for _ in range(done, upto):
            self._revive()
            momentum = self.streak / (self.streak + 3)
            for X, previous in zip(factors, self.previous, strict=True):
                _extrapolate(X.values, previous, momentum)
                X.ready[0] = False
            self.call(_iteration, self.l1, self.l2, self.sweeps)
            if (value := self._estimate()) <= self.lowest or not self.streak:
                self.streak, self.lowest = self.streak + 1, value
            else:  # it overshot
                self.streak = 0
                for X, previous in zip(factors, self.previous, strict=True):
                    X.values[:] = previous

    def _penalty(self) -> float:
        return sum(
            l1 * totals(X).sum() + l2 * inner_products(X, X.values).sum() / 2
            for X, l1, l2 in zip((self.W, self.H), self.l1, self.l2, strict=True)
            if l1 or l2
        )

    def objective(self) -> float:
        return distance(self.target, self.W, self.H, "euclidean", self.run.mapper) + self._penalty()

    def _estimate(self) -> float:
        """Return the objective from the product that the last step used, with no pass over V."""
        W, H = self.W, self.H
        last = H if W.length >= H.length else W
        if self.target.missing or last.long:
            return Hals.objective(self)
        overlap = inner_products(last, last.product).sum()
        rss = self.target.sum_of_squares - 2 * overlap + np.vdot(gram(W), gram(H))
        return float(rss) / 2 + self._penalty()

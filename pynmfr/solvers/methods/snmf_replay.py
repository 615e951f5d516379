"""R's own iterations of snmf, to the last bit and with every draw.

R breaks ties at random, in its solver and in its stopping rule. Those draws decide the factor of a
restart, sometimes the last iteration, and where the generator stands afterwards. They cannot be
counted without taking R's path, which is slower than ours. So a `Replay` stays at the start until
one of those things is asked of it, and only then catches up with the fit.
"""

import math
from typing import Any

import numpy as np

from pynmfr.common.types import Floats, Integers
from pynmfr.rbase.combinatorial import solve_as_r
from pynmfr.rbase.extended import row_sums
from pynmfr.rbase.generators import Stream
from pynmfr.rbase.matrices import max_col, product

CHECK_INTERVAL = 5  # as in R


class Replay:
    """One run as R does it, up to a restart. Its factors have a row for each item.

    Parameters
    ----------
    V : matrix
        With a row for each item of the small factor.
    small : ndarray
        What it starts or restarts from, after so many iterations are `done`.
    eta, beta, may_move
        As for snmf; the last is the first of `bi_conv`.

    Attributes
    ----------
    done : int
        The iterations so far.
    stable_checks : int
        At how many checks in a row the clusters have stood still.
    first_violation : float
        The `violation` at the first check.
    """

    def __init__(
        self,
        V: Any,
        small: Floats,
        done: int,
        stream: Stream,
        eta: float,
        beta: float,
        may_move: float,
    ) -> None:
        self.V, self.stream, self.eta, self.beta, self.may_move = V, stream, eta, beta, may_move
        squares = row_sums(np.square(small).T).sum(axis=0)[:, 0]
        self.small = small / np.sqrt(np.where(squares > 0, squares, 1))
        self.done, self.stable_checks, self._is_stuck = done, 0, False
        self._clusters: list[Integers] = []

    def reach(self, iteration: int) -> bool:
        """Catch up with an iteration, and tell whether R gets that far without a restart.

        Where a component dies, the draws up to that point are made, and no more.
        """
        while self.done < iteration and not self._is_stuck:
            self._is_stuck = not self._iterate()
        return not self._is_stuck

    def _iterate(self) -> bool:
        self.done += 1
        gram = product(self.small.T, self.small) + math.sqrt(self.beta) * math.sqrt(self.beta)
        self.sparse = solve_as_r(self.stream, gram, product(self.V.T, self.small))
        gram = product(self.sparse.T, self.sparse)
        if not (gram.diagonal().all() and np.isfinite(gram).all()):
            return False
        gram += self.eta * self.eta * np.eye(len(gram))
        self.small = solve_as_r(self.stream, gram, product(self.V, self.sparse))
        if not np.isfinite(self.small).all():  # the matrix is singular, which is an error in R
            return False
        if not self._clusters or self.done % CHECK_INTERVAL == 0:
            self._check()
        return True

    def _check(self) -> None:
        before = self._clusters
        # R fails on an item that is all zero. Here it stays in the first cluster.
        self._clusters = [
            max_col(self.stream, X) * X.any(axis=1) for X in (self.small, self.sparse)
        ]
        if not before:
            self.first_violation = self.violation()
        moved = [np.count_nonzero(a != b) for a, b in zip(self._clusters, before, strict=False)]
        is_stable = moved and moved[0] <= self.may_move and not moved[1]
        self.stable_checks = self.stable_checks + 1 if is_stable else 0

    def violation(self) -> float:
        """Return the mean size of the unmet conditions, among which R counts mere rounding."""
        small, sparse = self.small, self.sparse
        overlaps = np.full((small.shape[1],) * 2, self.beta)
        total, count = 0.0, 0
        for X, Y, V, penalty in (
            (sparse, small, self.V.T, product(sparse, overlaps)),
            (small, sparse, self.V, self.eta * self.eta * small),
        ):
            unmet = np.minimum(X, product(X, product(Y.T, Y)) - product(V, Y) + penalty)
            total, count = total + np.abs(unmet).sum(), count + int(np.count_nonzero(unmet))
        return total / max(count, 1)

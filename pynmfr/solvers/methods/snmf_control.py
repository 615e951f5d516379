"""When snmf restarts and when it stops: by itself where R surely agrees, and else as a replay says.

The factors always come from our own iterations, so a replay never changes their bits.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pynmfr.common.types import Floats, Integers
from pynmfr.errors import warn
from pynmfr.kernels.factor import Factor, divide_by_root, rescale
from pynmfr.kernels.jit import Array, Variable, kernel, loop, maximum, minimum, where
from pynmfr.kernels.program import Program
from pynmfr.kernels.sums import gram, inner_products
from pynmfr.kernels.sweep import product_for
from pynmfr.models.rounding import ROUNDING
from pynmfr.rbase.matrices import TIE
from pynmfr.rbase.random import current_stream
from pynmfr.solvers.methods.snmf_replay import CHECK_INTERVAL, Replay
from pynmfr.solvers.penalties import matrix_of
from pynmfr.solvers.run import Run

_MOST_RESTARTS = 10  # as in R
# With more cells than this, an iteration takes R about a second, and ties among so many items keep
# a fit that has long converged from stopping. Such a fit stops by our own rule.
_MOST_CELLS_OF_R = 10**7
_TIED = -1  # in place of a cluster
# R's mean violation leaves out the terms that rounding happens to make zero: up to a third of them
# at the first check, and a few in a hundred later. These shares leave room to spare.
_ZEROS_AT_FIRST, _ZEROS_LATER = 0.5, 0.1
_NOISE = 1e-12  # what rounding may add to a slope, as a share of the products with V
_SAME_FIT = 1e-4  # how near a replay must be to our factor, which may be in single precision


@kernel
def _find_clusters(values: Array, clusters: Array) -> None:
    """Label each item with its strongest component, unless R might take another for as strong."""
    for i in loop(clusters.shape[0]):
        label, first, second = Variable(0), Variable(0.0), Variable(0.0)
        for k in loop(values.shape[0]):
            label.set(where(values[k, i] > first, k, label))
            second.set(maximum(second, minimum(first, values[k, i])))
            first.set(maximum(first, values[k, i]))
        clusters[i] = where(first - second < 1.01 * TIE * first, _TIED, label)


def _clusters(X: Factor) -> Integers:
    _find_clusters(X.values, clusters := np.empty(X.length, np.int64)).run()
    return clusters


def _moves(before: Integers, now: Integers) -> tuple[int, int]:
    """Count the items that changed cluster: at least and at most, however ties are broken."""
    tied = np.minimum(before, now) == _TIED
    most = int(np.count_nonzero((before != now) | tied))
    return most - int(np.count_nonzero(tied)), most


class _Violation(NamedTuple):
    """The mean size of the unmet Karush-Kuhn-Tucker conditions, over all that could be unmet."""

    mean: float
    noise: float  # how much of it may be rounding
    terms: int

    def is_within(self, least: float, most: float) -> bool | None:
        """Tell whether R finds it under a limit that lies between two values; None if unsure."""
        if self.mean - self.noise > most:
            return False
        counted = 1 - _ZEROS_LATER - 3 / self.terms  # among few terms, chance has more room
        return True if self.mean + self.noise <= counted * least else None


class Control:
    """Restarts a run whose sparse factor has lost a component, and stops it.

    It stops when, at so many `checks` in a row, at most `may_move` items of the small factor and
    none of the sparse one changed cluster, and the conditions for a minimum are violated
    `eps_conv` times as much as at first.
    """

    def __init__(
        self,
        run: Run,
        sparse: Factor,
        small: Factor,
        may_move: float,
        checks: float,
        eps_conv: float,
    ) -> None:
        self.run, self.sparse, self.small = run, sparse, small
        self.may_move, self.checks, self.eps_conv = may_move, checks, eps_conv
        self.stream, self.restarts, target = current_stream(), 0, run.target
        self.is_small = math.prod(target.shape) <= _MOST_CELLS_OF_R
        # A large target in any other form is none that R takes, and must not be copied.
        is_plain = not (target.sparse or target.streamed) and target.dtype is np.float64
        self.can_replay = self.is_small or is_plain
        self._begin(small.items.T.copy(), 0)

    def _begin(self, start: Floats, done: int) -> None:
        """Go on from this small factor, with a row for each item, after so many iterations."""
        self.origin, self.small.items[:] = (start, done), start.T
        self._replay: Replay | None = None
        squares = inner_products(self.small, self.small.values)
        Program([squares, rescale(self.small, squares.out, self.small.free, divide_by_root)]).run()

    def _replayed(self, iteration: int) -> Replay | None:
        """Return R's run, if it gets as far as `iteration`."""
        run = self.run
        if not self.can_replay:
            return None
        if self._replay is None:
            V = run.target.matrix if self.small is run.W else run.target.matrix.T
            settings = run.resolved["eta"], run.penalty_on(self.sparse).l2, self.may_move
            self._replay = Replay(V, *self.origin, self.stream, *settings)
        return self._replay if self._replay.reach(iteration) else None

    def restart(self, i: int) -> int:
        """Draw the small factor anew, once the generator stands where R's does."""
        self._replayed(i)
        self.run.misc["restarts"] = self.restarts = self.restarts + 1
        if self.restarts < _MOST_RESTARTS:
            shape = self.small.items.shape
            self._begin(self.stream.uniform(math.prod(shape)).reshape(shape).T, i)
        Program(self.run.forget_products()).run()
        return i

    def _violation(self) -> _Violation:
        run, total, size, terms = self.run, 0.0, 0.0, 0
        for X, Y in (run.H, run.W), (run.W, run.H):
            system = gram(Y).now(run.threads) + matrix_of(run.terms(X)[1], X)
            wanted = product_for(run.V, X, Y, None).now(run.threads)
            unmet = np.minimum(X.values, system @ X.values - wanted)
            total, size = total + np.abs(unmet).sum(), size + wanted.sum()
            # Counting all that rounding could leave keeps this the same on every processor.
            terms += int(np.count_nonzero((unmet != 0) | (X.values > 0)))
        terms = max(terms, 1)
        return _Violation(total / terms, _NOISE * size / terms, terms)

    def _stops(self, i: int, surely_stable: bool, first: _Violation) -> bool:
        """Decide at a check at which the clusters may have stood still for long enough."""
        now, share = self._violation(), self.eps_conv
        highest = (first.mean + first.noise) / (1 - _ZEROS_AT_FIRST)
        is_near = now.is_within(share * (first.mean - first.noise), share * highest)
        in_doubt = is_near is None
        # One iteration gives R's own limit, which mostly settles the doubt.
        if in_doubt and self.is_small and (replay := self._replayed(self.origin[1] + 1)):
            limit = share * replay.first_violation
            is_near = now.is_within(limit, limit)
            in_doubt = now.is_within(limit * (1 - _ZEROS_LATER), limit / (1 - _ZEROS_LATER)) is None
        if in_doubt:
            self._note_rounding()
        if is_near is False or (is_near and surely_stable):
            return is_near
        if self.is_small and (replay := self._replayed(i)):
            ours = self.small.items.T
            if np.abs(replay.small - ours).max() <= _SAME_FIT * ours.max():
                is_near = replay.violation() <= share * replay.first_violation
                return is_near and replay.stable_checks >= self.checks
        self._note_rounding()
        return now.mean <= share * first.mean

    def _note_rounding(self) -> None:
        self.run.misc[ROUNDING] = self.run.start.misc.get(ROUNDING, "stop")

    def watch(self) -> Iterator[int]:
        """Be the run's stopping rule."""
        before: list[Integers] = []
        for i in itertools.count(1):
            yield i
            if self.restarts == _MOST_RESTARTS:
                return self._give_up()
            if self.stream.is_global:
                self._replayed(i)
            since_start = i - self.origin[1]
            if since_start == 1:
                before, first = [_clusters(self.small), _clusters(self.sparse)], self._violation()
                stable = [0, 0]  # the checks in a row without a change, at most and at least
            elif since_start and i % CHECK_INTERVAL == 0:
                now = [_clusters(self.small), _clusters(self.sparse)]
                moves, before = zip(stable, *map(_moves, before, now), strict=True), now
                stable = [n + 1 if a <= self.may_move and not b else 0 for n, a, b in moves]
            else:
                continue
            if stable[0] >= self.checks and self._stops(i, stable[1] >= self.checks, first):
                return

    def _give_up(self) -> None:
        warn(
            f"A component died {_MOST_RESTARTS} times, and the fit was given up. beta, "
            f"{self.run.penalty_on(self.sparse).l2:g}, or the rank is too large for these data."
        )
        self.run.given_up = True

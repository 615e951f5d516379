"""Each sample's best coefficients under any loss, by the steps of `newton`.

A cell that is zero now has a slope that depends on its fitted value, so all known cells are read.
"""

from typing import Any, NamedTuple

from pynmfr.kernels.factor import NEGLIGIBLE, TINY
from pynmfr.kernels.incomplete import Own
from pynmfr.kernels.jit import (
    Array,
    Value,
    Variable,
    fma,
    lane_sum,
    loop,
    maximum,
    minimum,
    scratch,
    spread,
    where,
)
from pynmfr.kernels.newton import Sample
from pynmfr.kernels.sparse import Rows

# Where the loss of a cell is concave, its curvature is at first taken as this share of a convex
# one's. That is safe, but closes in slowly. So each whole step halves the `caution`, which moves
# the curvature toward the true one, and a step that is cut short restores it.
_LEAST_CURVATURE = 0.1
_ROUNDING = 1e-11  # of the loss, as a share of the sample's `worth`
_PROHIBITIVE = 1e100


class Problem(NamedTuple):
    """Lower ``linear @ x + x @ quadratic @ x / 2`` plus the loss of ``basis @ x``."""

    V: Rows
    basis: Any  # a row for each feature, padded with zeros to whole vectors
    linear: Any  # for each free component, or a row of them for each item. They come first.
    quadratic: Any  # or None
    own: Own | None = None
    known: Rows | None = None  # the weights of the known cells
    missing: Rows | None = None  # or ones at the missing ones, or neither
    of_cells: Any = None  # these three are those of the `Loss`
    slopes: Any = None
    elasticity: Any = None


class AnyLoss(Sample):
    """In a kernel: one sample, on its own scale, with all its known cells."""

    def __init__(self, problem: Problem, rank: Value) -> None:
        super().__init__(problem, rank)
        columns = problem.V.columns
        self.features, self.by_feature = scratch(columns + 1, dtype=int), scratch(columns)
        self.charges, self.caution = scratch(rank + 4), Variable(1.0)
        self.cell_weights = scratch(self.cells.shape[0])
        for j in loop(columns):
            self.by_feature[j] = 0

    def _list_cells(self, i: Value) -> None:
        """Spread the sample over all features, with -1 where missing, and collect the known."""
        known, missing, by_feature = self.problem.known, self.problem.missing, self.by_feature
        marked = [(self.problem.V, 1.0)] + ([(missing, -1.0)] if missing else [])
        for rows, sign in marked:
            for cell in loop(rows.pointers[i], rows.pointers[i + 1]):
                j = rows.indices[cell]
                by_feature[j] = fma(rows.values[cell], sign, by_feature[j])
        self.count.set(0)
        span = (known.pointers[i], known.pointers[i + 1]) if known else (self.problem.V.columns,)
        for place in loop(*span):
            j = known.indices[place] if known else place
            self.features[self.count], self.cells[self.count] = j, by_feature[j]
            if known:
                self.cell_weights[self.count] = known.values[place]
            self.count += known.values[place] > 0 if known else by_feature[j] >= 0
        for rows, _ in marked:
            for cell in loop(rows.pointers[i], rows.pointers[i + 1]):
                by_feature[rows.indices[cell]] = 0

    def load(self, i: Value, X: Array) -> None:
        self._list_cells(i)
        self.caution.set(1.0)
        self.gather(self.features)
        total, reach = Variable(spread(0)), Variable(spread(TINY))
        for c in self.along():
            self.weights[c] = where(self.reach.vector(c) > 0, 1.0, 0.0)
            total += self.cells.vector(c)
            reach += self.reach.vector(c)
        self.add_up(self.weights, self.charges)
        for k in loop(self.rank):
            self.x[k] = X[k, i]
        linear = (
            self.problem.linear[i] if len(self.problem.linear.shape) > 1 else self.problem.linear
        )
        for k in loop(self.free):
            # A component that has only a floor at the known cells would need an absurd coefficient.
            seen = self.charges[k] > NEGLIGIBLE
            self.x[k] = where(seen, lane_sum(total) / lane_sum(reach), 0.0)
            self.charges[k] = where(seen, linear[k] + TINY, _PROHIBITIVE)

    def _counted(self, c: Value, x: Value) -> Value:
        """Multiply something of each cell by its weight, which is 0 where no component reaches."""
        weighted = x * self.cell_weights.vector(c) if self.problem.known else x
        return where(self.reach.vector(c) > 0, weighted, 0.0)

    def _at(self, c: Value) -> tuple[Value, Value]:
        return self.cells.vector(c), self.fitted.vector(c)

    def find_slopes(self) -> None:
        # The rows for the step are free until it is taken.
        above, below = self.moves, self.changes
        for c in self.along():
            cells, fitted = self._at(c)
            up, down = (self._counted(c, x) for x in self.problem.slopes(cells, fitted))
            curvature = fma(self.problem.elasticity(cells, fitted), down - up, up)
            above[c], below[c] = up, down
            convex = maximum(curvature, up * _LEAST_CURVATURE)
            self.weights[c] = convex - (convex - curvature) * (1 - self.caution)
        self.add_up(above, self.pull)
        self.add_up(below, self.linear)
        self.worth.set(TINY)
        for k in loop(self.free):
            self.linear[k] = self.linear[k] + self.charges[k]
            self.worth += self.linear[k] * self.x[k]

    def take_step(self) -> Value:
        share = super().take_step()
        self.caution.set(where(share < 1, 1.0, self.caution / 2))
        return share

    def is_too_far(self, share: Value, slope: Value, bend: Value) -> Value:
        of_cells, by_cell = self.problem.of_cells, Variable(spread(0))
        for c in self.along():
            cells, fitted = self._at(c)
            moved = maximum(fma(self.moves.vector(c), share, fitted), TINY)
            by_cell += self._counted(c, of_cells(cells, moved) - of_cells(cells, fitted))
        rise = Variable(lane_sum(by_cell) + bend * share * share / 2)
        for k in loop(self.free):
            cost = (
                self.charges[k]
                + self.penalty(k, self.x)
                - (self.own_pull[k] if self.problem.own else 0.0)
            )
            rise += cost * self.step[k] * share
        # A model that is not convex may point uphill.
        too_far: Value = ~(rise <= minimum(slope, 0.0) * share / 100 + self.worth * _ROUNDING)
        return too_far

"""Each sample's best coefficients under the Kullback-Leibler divergence, by Newton's method.

After some multiplicative steps, each step minimises a quadratic model over the non-negative
coefficients, as in Kim, Carbonetto, Stephens and Anitescu (2020), Journal of Computational and
Graphical Statistics 29(2), 261-273. A sample reads only its own cells, and stops by itself.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pynmfr.kernels.blocks import padded
from pynmfr.kernels.factor import TINY, group_from
from pynmfr.kernels.incomplete import Gram, Own
from pynmfr.kernels.jit import (
    LANES,
    Array,
    Block,
    Value,
    Variable,
    block_kernel,
    fma,
    lane_sum,
    lane_sums,
    loop,
    minimum,
    repeat_while,
    scratch,
    spread,
    sqrt,
    transposed,
    when,
    where,
)
from pynmfr.kernels.pivoting import Quadratic
from pynmfr.kernels.sparse import Rows

# On each component's slope as a share of its cost, or else on its share of the sample's total.
_TOLERANCE = 1e-12
# The model's diagonal is raised by this share of the distance from the conditions for a minimum.
# So a singular model has a solution, and the last steps are still Newton's own.
_DAMPING, _LEAST_DAMPING = 1e-4, 1e-14
# The most that one step may take from a fitted value: Newton's steps can only double it again.
_MOST_FALL = 0.9
_LEAST_SHARE = 1e-60  # of a step, which can be vast where the model is not convex


class Problem(NamedTuple):
    """Lower ``linear[i] @ x + x @ quadratic @ x / 2 - v @ log(basis @ x)`` for each item i of V."""

    V: Rows
    basis: Any  # a row for each feature, padded with zeros to whole vectors
    linear: Any  # positive, with a column for each free component. These come before the fixed.
    quadratic: Any  # or None
    own: Own | None = None


class Sample:
    """In a kernel: one sample, scaled to a total of 1, and the rows of the basis at its cells."""

    def __init__(self, problem: Any, rank: Value) -> None:
        self.problem, self.rank, self.free = problem, rank, problem.linear.shape[-1]
        # With an odd number of cache lines, the rows fall in different sets of the cache.
        by_cell = scratch(padded(rank, 8) + 6, padded(problem.V.columns + 1, 8) | 8)
        self.cells, self.fitted, self.weights = (by_cell[row] for row in range(3))
        self.reach, self.moves, self.changes = (by_cell[row] for row in range(3, 6))
        self.basis, by_component = by_cell.starting_at(6), scratch(5, rank + 4)
        self.x, self.pull, self.linear, self.cost, self.step = (by_component[k] for k in range(5))
        self.chosen, self.model = scratch(rank, dtype=int), Quadratic(self.free)
        self.count, self.total = Variable(0), Variable(1.0)
        self.worth = Variable(1.0)  # about ``x @ cost``, which the scaling makes 1 under KL
        self.gram = problem.own and problem.own.grams and Gram(problem.own.grams, rank)
        self.weight, self.own_pull, self.diagonal = Variable(0.0), scratch(rank), scratch(rank)

    def along(self) -> Iterator[Value]:
        """Go through the vectors of cells."""
        return loop(0, self.count, LANES)

    def gather(self, features: Array) -> None:
        """Fetch the basis at the cells. One that no component reaches says nothing about x."""
        for c in self.along():
            rows = [self.problem.basis[features[cell]] for cell in group_from(c, self.count, LANES)]
            reach = Variable(spread(0))
            for k in loop(0, self.rank, LANES):
                for u, row in enumerate(transposed([row.vector(k) for row in rows])):
                    self.basis[k + u, c] = row
                    reach += row
            self.reach[c] = reach
        for c in loop(self.count, padded(self.count, LANES)):
            self.reach[c] = 0
        for c in self.along():
            self.cells[c] = where(self.reach.vector(c) > 0, self.cells.vector(c), 0.0)

    def load(self, i: Value, X: Array) -> None:
        V, total = self.problem.V, Variable(spread(0))
        self.count.set(V.pointers[i + 1] - V.pointers[i])
        for c in loop(self.count):
            cell = V.pointers[i] + c
            self.cells[c] = V.values[cell] * V.weights[cell] if V.weights else V.values[cell]
        self.gather(V.indices.starting_at(V.pointers[i]))
        for c in self.along():
            total += self.cells.vector(c)
        self.total.set(where(lane_sum(total) > 0, lane_sum(total), 1.0))
        for c in self.along():
            self.cells[c] = self.cells.vector(c) / self.total
        for k in loop(self.rank):
            self.x[k] = X[k, i] / self.total
        for k in loop(self.free):
            self.x[k], self.linear[k] = 1.0, self.problem.linear[i, k]

    def load_own(self, i: Value) -> None:
        if own := self.problem.own:
            for k in loop(self.free):
                self.own_pull[k], self.diagonal[k] = own.pull[k, i], own.diagonal[k, i]
            if self.gram:
                self.gram.form(i)
                self.weight.set(own.weights[i])

    def bend(self, k: Value, m: Value) -> Any:
        """Return an entry of the matrix of all the quadratic terms, on the sample's scale."""
        parts = [self.problem.quadratic[k, m]] if self.problem.quadratic else []
        parts += [where(k == m, self.diagonal[k], 0.0)] if self.problem.own else []
        parts += [self.gram[k, m] * self.weight] if self.gram else []
        return sum(parts) * self.total

    def combine(self, x: Array, count: Value, out: Array) -> None:
        """Form ``basis @ x`` over the first components, four at a time."""
        for c in self.along():
            out[c] = spread(0)
        for k in loop(0, count, 4):
            rows = group_from(k, count)
            weights = [where(k + u < count, x[row], 0.0) for u, row in enumerate(rows)]
            for c in self.along():
                total = out.vector(c)
                for row, weight in zip(rows, weights, strict=True):
                    total = fma(self.basis.vector(row, c), weight, total)
                out[c] = total

    def penalty(self, k: Value, x: Array) -> Value:
        """Multiply x by the row k of that matrix."""
        total = Variable(0.0)
        for m in loop(self.free) if self.problem.quadratic or self.problem.own else ():
            total += self.bend(k, m) * x[m]
        return total.get()

    def add_up(self, weights: Array, out: Array) -> None:
        """Form ``weights @ basis`` for the free components, four at a time."""
        for k in loop(0, self.free, 4):
            rows, sums = group_from(k, self.free), [Variable(spread(0)) for _ in range(4)]
            for c in self.along():
                for row, total in zip(rows, sums, strict=True):
                    total.set(fma(self.basis.vector(row, c), weights.vector(c), total))
            out[k] = lane_sums(sums)

    def find_slopes(self) -> None:
        """Set `pull`, and `weights` to each cell's curvature times its fitted value."""
        for c in self.along():
            self.weights[c] = self.cells.vector(c) / self.fitted.vector(c)
        self.add_up(self.weights, self.pull)
        if self.problem.own:  # at the minimum the cost equals the pull, of which this is a part
            self.worth.set(1.0)
            for k in loop(self.free):
                self.worth += self.own_pull[k] * self.x[k]

    def unmet(self) -> Value:
        """Find the slopes, ``cost - pull``, and return how far they are from those of a minimum."""
        self.combine(self.x, self.rank, self.fitted)
        for c in self.along():
            self.fitted[c] = self.fitted.vector(c) + TINY
        self.find_slopes()
        excess = Variable(0.0)
        for k in loop(self.free):
            if self.problem.own:
                self.pull[k] = self.pull[k] + self.own_pull[k]
            self.cost[k] = cost = self.linear[k] + self.penalty(k, self.x)
            excess += abs(minimum(1 - self.pull[k] / cost, self.x[k] * cost / self.worth))
        mean: Value = excess / self.free
        return mean

    def multiply(self) -> None:
        """Take a multiplicative step, in the form that descends under a quadratic penalty too."""
        for k in loop(self.free):
            ratio, penalty = self.pull[k] / self.linear[k], self.cost[k] / self.linear[k] - 1
            self.x[k] = self.x[k] * ratio / (0.5 + sqrt(0.25 + penalty * ratio))

    def find_curvature(self, size: Value) -> None:
        """Fill in the model's matrix, two rows by four columns at a time."""
        matrix, chosen = self.model.matrix, self.chosen
        for c in self.along():
            self.weights[c] = self.weights.vector(c) / self.fitted.vector(c)
        for k in loop(0, size, 2):
            for m in loop(0, k + 1, 4):
                pair, four = group_from(k, size, 2), [chosen[j] for j in group_from(m, size)]
                rows = [(chosen[j], [Variable(spread(0)) for _ in four]) for j in pair]
                for c in self.along():
                    for row, sums in rows:
                        weighted = self.basis.vector(row, c) * self.weights.vector(c)
                        for column, total in zip(four, sums, strict=True):
                            total.set(fma(self.basis.vector(column, c), weighted, total))
                for j, (_, sums) in zip(pair, rows, strict=True):
                    matrix[j, m] = lane_sums(sums)
        for k in loop(size):
            for m in loop(k + 1):
                entry = matrix[k, m]
                if self.problem.quadratic or self.problem.own:
                    entry = entry + self.bend(chosen[k], chosen[m])
                matrix[k, m] = matrix[m, k] = entry

    def find_step(self, damping: Value) -> None:
        """Minimise the model over the components that are positive or about to rise."""
        model, size = self.model, Variable(0)
        for k in loop(self.free):
            self.chosen[size], self.step[k] = k, 0.0
            size += (self.x[k] > 0) | (self.pull[k] > self.cost[k])
        self.find_curvature(size.get())
        for j in loop(size):
            k = self.chosen[j]
            model.slopes[j], model.room[j] = self.cost[k] - self.pull[k], self.x[k]
            model.least_slope[j] = self.cost[k] * (_TOLERANCE / 8)
            model.least_pivot[j] = added = damping * (
                abs(model.matrix[j, j]) + self.cost[k] / self.worth * self.cost[k]
            )
            model.matrix[j, j] = model.matrix[j, j] + added
        model.solve(size.get())
        for j in loop(size):
            self.step[self.chosen[j]] = model.step[j]

    def is_too_far(self, share: Value, slope: Value, bend: Value) -> Value:
        """Tell whether this share of the step may fail to descend."""
        # u - log(1 + u) <= u**2 / 2 / min(1 + u, 1), in which nothing cancels near the minimum.
        rise = Variable(spread(0))
        for c in self.along():
            change = self.changes.vector(c)
            rise += self.cells.vector(c) * change * change / minimum(change * share + 1, 1.0)
        too_far: Value = share * (lane_sum(rise) + bend) > -1.9 * slope
        return too_far

    def take_step(self) -> Value:
        """Go as far along the step as surely descends, and return that share of it."""
        self.combine(self.step, self.free, self.moves)
        lowest, slope, bend = Variable(spread(-_MOST_FALL)), Variable(0.0), Variable(0.0)
        for c in self.along():
            change = self.moves.vector(c) / self.fitted.vector(c)
            self.changes[c] = change = where(self.cells.vector(c) > 0, change, 0.0)
            lowest.set(minimum(lowest, change))
        for k in loop(self.free):
            slope += (self.cost[k] - self.pull[k]) * self.step[k]
            bend += self.penalty(k, self.step) * self.step[k]
        share, too_far = Variable(1.0), Variable(True)
        for lane in range(LANES):
            share.set(minimum(share, -_MOST_FALL / lowest[lane]))
        with repeat_while(lambda: too_far & (share > _LEAST_SHARE)):
            too_far.set(self.is_too_far(share, slope, bend))
            share.set(where(too_far, share / 2, share))
        for k in loop(self.free):
            self.x[k] = self.x[k] + self.step[k] * share
        return share


@block_kernel
def minimise(
    block: Block, kind: type[Sample], problem: Any, X: Array, most_steps: Value, settled: Array
) -> None:
    """Set the free components of X for each item of V, and mark the items that settled."""
    sample = kind(problem, X.shape[0])
    steps, unmet = Variable(0), Variable(1.0)
    for i in loop(block.first, block.last):
        sample.load(i, X)
        sample.load_own(i)
        steps.set(0)
        unmet.set(1.0)
        # The first multiplicative steps cost about as much as two of Newton's.
        multiplications = Variable(4 + sample.free // 2)
        with repeat_while(lambda: (unmet > _TOLERANCE) & (steps < most_steps)):
            unmet.set(sample.unmet())
            multiplications -= 1
            with when((unmet > _TOLERANCE) & (multiplications >= 0)):
                sample.multiply()
            with when((unmet > _TOLERANCE) & (multiplications < 0)):
                sample.find_step(minimum(unmet, 1.0) * _DAMPING + _LEAST_DAMPING)
                # A step cut short leaves some coefficient far from its scale, which this restores.
                multiplications.set(sample.take_step() < 1)
                steps.set(steps + 1)
        settled[i] = unmet <= _TOLERANCE
        for k in loop(sample.free):
            X[k, i] = sample.x[k] * sample.total

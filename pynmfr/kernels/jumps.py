"""Draws of each sample's coefficients, most of them zero, from their posterior distribution.

The counts are negative binomial. A component is absent, or else its amount has a broad prior. The
chain jumps between sets of components as in Green (1995), Biometrika 82(4), 711-732.

Components resemble each other, so one can hardly move unless the others make room. Each move
therefore follows the line along which the other present components make up for it best, under the
quadratic model of `newton`. That model only proposes: the true likelihood accepts or rejects.
"""

import math
from typing import Any, NamedTuple

from pynmfr.kernels.jit import (
    LANES,
    Array,
    Block,
    Value,
    Variable,
    block_kernel,
    exp_in_range,
    fma,
    lane_sum,
    log_in_range,
    loop,
    maximum,
    minimum,
    scratch,
    spread,
    sqrt,
    when,
    where,
)
from pynmfr.kernels.newton_any_loss import AnyLoss, Problem

DRAWS_A_TURN = 4  # the uniform numbers for one component in one sweep
# The expected counts in a sample that belong to no component, spread evenly over the features. So
# no fitted count is zero, and one count at an odd feature cannot force a component in. Measured on
# Jiang's simulations: 0.1 and 1 score the same.
STRAY = 0.1
# The weight of the broader part of the prior. Measured on Jiang's simulated substitutions: without
# that part, their score is 2.801 for 2.809.
_HEAVY_TAIL = 0.2
_RIDGE = 1e-7  # keeps the pivots of components that repeat each other from being mere rounding
# The scale s of a logistic density that peaks as high as the standard normal: 1 / 4s = 1 / √(2π).
_WIDTH = math.sqrt(2 * math.pi) / 4
_FAR = 1e30
# Logarithms take most of the time, so one serves a product: of as many counts as cannot overflow.
_CELLS_A_LOG = 16 * LANES


class Chains(NamedTuple):
    """A chain for each sample. Matrices are components by samples."""

    X: Any  # where each is now
    centre: Any  # recent means, at which the quadratic model is formed
    odds: Any  # the prior odds that a component is present
    typical: Any  # and the prior median of its amount if so
    size: Any  # for each sample, the size of its negative binomial
    first_draw: Any  # and where it begins to read
    uniform: Any  # these random numbers


def _density(amount: Value, typical: Value) -> Value:
    """Return the prior of an amount: a mixture of log-logistic densities of shapes 2 and 1.

    In units u of the median, those are ``2u / (1 + u²)²`` and ``1 / (1 + u)²``.
    """
    u = amount / typical
    narrow, broad = fma(u, u, 1.0), u + 1
    mixed: Value = 2 * (1 - _HEAVY_TAIL) * u / (narrow * narrow) + _HEAVY_TAIL / (broad * broad)
    return mixed / typical


def _logistic(z: Value) -> Value:
    share: Value = 1 / (1 + exp_in_range(-minimum(maximum(z, -600.0), 600.0)))
    return share


class _Proposal:
    """A logistic distribution of a component's amount, cut off at `lowest` and `highest`."""

    def __init__(self, centre: Value, width: Value, lowest: Value, highest: Value) -> None:
        # Further out, the range would hold too little of it to compute with.
        self.centre = minimum(maximum(centre, lowest - 2 * width), highest + 2 * width)
        self.width, self.below = width, _logistic((lowest - self.centre) / width)
        self.mass = _logistic((highest - self.centre) / width) - self.below

    def quantile(self, share: Value) -> Value:
        below = fma(share, self.mass, self.below)
        return fma(log_in_range(below / (1 - below)), self.width, self.centre)

    def density(self, amount: Value) -> Value:
        tail = _logistic(-abs(amount - self.centre) / self.width)
        density: Value = tail * (1 - tail) / (self.width * self.mass)
        return density


class _Chain(AnyLoss):
    """In a kernel: one sample's chain. The present components are the model's free ones."""

    def __init__(self, problem: Problem, chains: Chains) -> None:
        super().__init__(problem, chains.X.shape[0])
        self.chains, self.stray = chains, STRAY / problem.V.columns.as_double()
        self.typical, self.size, self.likelihood = scratch(self.rank), Variable(1.0), Variable(1.0)
        self.present = Variable(0)  # how many; they are listed in `chosen`
        self.has_row = scratch(self.rank, dtype=bool)

    def _set_fitted(self) -> None:
        """Set it from x, and list the present components."""
        self._list_present()
        for c in self.along():
            self.fitted[c] = spread(0) + self.stray
        for place in loop(self.present):
            k = self.chosen[place]
            for c in self.along():
                self.fitted[c] = fma(self.basis.vector(k, c), self.x[k], self.fitted.vector(c))

    def start(self, i: Value) -> None:
        """Load sample i, set `weights` to its cells' precisions, and take up its chain."""
        chains, model = self.chains, self.model
        self._list_cells(i)
        self.gather(self.features)
        self.size.set(chains.size[i])
        for k in loop(self.rank):
            self.x[k], self.typical[k] = chains.centre[k, i], chains.typical[k, i]
        self._set_fitted()
        for c in self.along():
            share = self.size / (self.fitted.vector(c) + self.size)
            self.weights[c] = where(self.reach.vector(c) > 0, share / self.fitted.vector(c), 0.0)
        model.begin(self.rank)
        for k in loop(self.rank):
            self.x[k], self.has_row[k] = chains.X[k, i], False
            with when(self.x[k] > 0):
                self._release(k)
        self._set_fitted()
        for c in self.along():
            self.moves[c] = spread(0)
        self.likelihood.set(self._likelihood_after(0.0))

    def _release(self, k: Value) -> None:
        """Free component k in the model. Few ever are, so its row of curvatures is formed now."""
        model = self.model
        with when(~self.has_row[k]):
            for c in self.along():
                self.changes[c] = self.basis.vector(k, c) * self.weights.vector(c)
            self.add_up(self.changes, model.matrix[k])
            own = model.matrix[k, k]
            model.least_pivot[k] = added = own * _RIDGE + 1 / (self.typical[k] * self.typical[k])
            model.matrix[k, k], self.has_row[k] = own + added, True
        model.aim(k)
        model.release(k)

    def _list_present(self) -> None:
        self.present.set(0)
        for k in loop(self.rank):
            self.chosen[self.present] = k
            self.present += self.x[k] > 0

    def _moved(self, c: Value, length: Any) -> Value:
        return maximum(fma(self.moves.vector(c), length, self.fitted.vector(c)), self.stray)

    def _likelihood_after(self, length: Any) -> Value:
        """Return the log-likelihood, but for a constant, so far along the line."""
        total = Variable(spread(0))
        for first in loop(0, self.count, _CELLS_A_LOG):
            product = Variable(spread(1))
            for c in loop(first, minimum(first + _CELLS_A_LOG, self.count.get()), LANES):
                fitted = self._moved(c, length)
                both = fitted + self.size
                total += self.cells.vector(c) * log_in_range(fitted / both)
                product.set(product * where(self.reach.vector(c) > 0, both, 1.0))
            total += log_in_range(product.get()) * -self.size
        return lane_sum(total)

    def _aim(self, k: Value) -> _Proposal:
        """Set `step` and `moves` to the line of component k, and propose amounts on it.

        The proposal is the same from every point of that line.
        """
        line, x, typical = self.model.line, self.x, self.typical[k]
        self.model.find_line(k)
        scale = 1 / line[k]
        lowest, highest = Variable(0.0), Variable(_FAR)
        for c in self.along():
            self.moves[c] = self.basis.vector(k, c)
        for place in loop(self.present):
            j = self.chosen[place]
            self.step[j] = rate = where(j == k, 0.0, line[j] * scale)
            vanishes_at = x[k] - x[j] / rate
            lowest.set(where(rate > 0, maximum(lowest, vanishes_at), lowest))
            highest.set(where(rate < 0, minimum(highest, vanishes_at), highest))
            for c in self.along():
                self.moves[c] = fma(self.basis.vector(j, c), rate, self.moves.vector(c))
        slope, curvature = Variable(spread(0)), Variable(spread(0))
        for c in self.along():
            weighted = self.moves.vector(c) * self.weights.vector(c)
            slope += weighted * (self.cells.vector(c) - self.fitted.vector(c))
            curvature += weighted * self.moves.vector(c)
        # The prior counts here as a normal distribution whose mean and deviation are its median.
        of_data, of_prior = lane_sum(curvature), 1 / (typical * typical)
        centre = (fma(of_data, x[k], lane_sum(slope)) + of_prior * typical) / (of_data + of_prior)
        return _Proposal(centre, _WIDTH / sqrt(of_data + of_prior), lowest.get(), highest.get())

    def _consider(self, k: Value, amount: Value, ratio: Value, chance: Value) -> None:
        """Move to this amount by Metropolis and Hastings' rule. `ratio` holds k's own terms."""
        x, length, odds = self.x, amount - self.x[k], Variable(ratio)
        for place in loop(self.present):
            j = self.chosen[place]
            moved = fma(self.step[j], length, x[j])
            change = _density(moved, self.typical[j]) / _density(x[j], self.typical[j])
            odds.set(where(moved > 0, odds * change, 0.0))
        with when((odds > 0) & (amount >= 0)):
            likelihood = self._likelihood_after(length)
            with when(likelihood - self.likelihood > log_in_range(chance / odds)):
                self.likelihood.set(likelihood)
                jumps = (amount > 0) != (x[k] > 0)
                for c in self.along():
                    self.fitted[c] = self._moved(c, length)
                for place in loop(self.present):
                    j = self.chosen[place]
                    x[j] = fma(self.step[j], length, x[j])
                x[k] = amount
                with when(jumps):
                    with when(amount > 0):
                        self._release(k)
                    with when(amount == 0):
                        self.model.hold(k)
                    self._list_present()

    def turn(self, k: Value, odds: Value, uniform: Array) -> None:
        """Draw a new amount for a present component, and then try to take it out or bring it in."""
        # An absent component is tried in this share of the sweeps, which saves time on unlikely
        # ones. The ratio of acceptance is divided by it, so the posterior stays the same.
        tries = minimum(sqrt(odds), 1.0)
        with when((self.x[k] > 0) | (uniform[0] < tries)):
            proposal = self._aim(k)

            def weight(amount: Value) -> Value:
                ratio: Value = _density(amount, self.typical[k]) / proposal.density(amount)
                return ratio

            drawn = proposal.quantile(uniform[1])
            with when((self.x[k] > 0) & (drawn > 0)):
                self._consider(k, drawn, weight(drawn) / weight(self.x[k]), uniform[2])
            leaves = self.x[k] > 0
            ratio = weight(where(leaves, self.x[k], drawn)) * odds / tries
            self._consider(
                k, where(leaves, 0.0, drawn), where(leaves, 1 / ratio, ratio), uniform[3]
            )


@block_kernel
def advance(block: Block, problem: Problem, chains: Chains, draws: Array) -> None:
    """Move the chains on, and fill `draws`: sweeps by components by samples."""
    chain, rank = _Chain(problem, chains), chains.X.shape[0]
    for i in loop(block.first, block.last):
        chain.start(i)
        for sweep in loop(draws.shape[0]):
            for k in loop(rank):
                place = chains.first_draw[i] + (sweep * rank + k) * DRAWS_A_TURN
                chain.turn(k, chains.odds[k, i], chains.uniform.starting_at(place))
            for k in loop(rank):
                draws[sweep, k, i] = chain.x[k]
        for k in loop(rank):
            chains.X[k, i] = chain.x[k]

"""What keeps the estimates of missing cells sane.

The loss does not see those cells, so nothing in it stops a component from growing there without
end. Two things do: a limit for every method, and under hals a weak prior.
"""

from functools import partial

import numpy as np

from pynmfr.common.types import Flags, Floats
from pynmfr.kernels.factor import TINY, Factor
from pynmfr.kernels.jit import Array, Value, Variable, kernel, loop
from pynmfr.kernels.program import Steps
from pynmfr.kernels.sums import totals
from pynmfr.solvers.losses import Loss
from pynmfr.solvers.losses.squares import centred_gram
from pynmfr.solvers.run import Run
from pynmfr.target.cells import nonzero_cells
from pynmfr.target.target import Target

# As multiples of the largest known cell: the most that an estimate may be; above what a run is
# restrained, which leaves it room to settle; and the most that one component may then add.
_MOST, _WILD, _MOST_OF_ONE = 2.0, 1.9, 1.5
_TIGHTENING = 0.85  # what is kept of a limit each time that it is lowered
_EXACT = 1e-6  # a share of the size of the loss. Data without noise determine their missing cells.
_LEAST_FREEDOM = 0.25  # with less `Run.freedom`, the residuals say little about the noise
_CELLS_AT_ONCE = 2**20


def _culprits(w: Floats, h: Floats, bound: float) -> Flags:
    """Mark the components that make up some of the cells of ``w @ h`` above the bound, if any are.

    No cell exceeds the product of the lengths of its row and its column, so few need forming.
    """
    sizes = [np.linalg.norm(X, axis=0) + np.sqrt(TINY) for X in (w, h.T)]
    balance = np.sqrt(sizes[1] / sizes[0])
    heights, widths = np.linalg.norm(w * balance, axis=1), np.linalg.norm(h.T / balance, axis=1)
    rows, columns = np.argsort(-heights), np.argsort(-widths)
    while len(rows) and len(columns := columns[heights[rows[0]] * widths[columns] > bound]):
        part, rows = np.split(rows, [_CELLS_AT_ONCE // len(columns) + 1])
        cells = w[part] @ h[:, columns]
        if (above := cells.max(axis=1) > bound).any():
            shares = w[part[above]] * h.T[columns[cells[above].argmax(axis=1)]]
            return np.asarray((2 * shares >= shares.max(axis=1, keepdims=True)).any(axis=0))
    return np.zeros(len(h), bool)


class _Limit:
    """Holds a run's estimates to twice the largest known cell, unless it fits exactly.

    Until an estimate nears that, it changes nothing. Then the components that make up the estimate
    get a limit on what they add to any one cell, and that is lowered for as long as needed.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.last = run, (0, np.inf)

    def _culprits(self, multiple: float) -> Flags:
        return _culprits(*self.run.model().as_product(), multiple * self.run.largest)

    def _tighten(self, culprits: Flags) -> None:
        run = self.run
        peaks = run.W.values.max(axis=1) * run.H.values.max(axis=1)
        lowered = np.minimum(
            _TIGHTENING * np.minimum(peaks, run.limits), _MOST_OF_ONE * run.largest
        )
        run.limits[culprits] = lowered[culprits]

    def review(self, iterations: int) -> None:
        if not (culprits := self._culprits(_WILD)).any():
            return
        (earlier, before), loss = self.last, self.run.objective()
        self.last = iterations, loss
        # A loss that falls faster than the iterations grow may be on its way to an exact fit.
        still_falls = not earlier or loss * iterations < before * earlier
        if not self._has_no_noise(0.0 if still_falls else loss):
            self._tighten(culprits)

    def _has_no_noise(self, loss: float) -> bool:
        """A model with as many parameters as there are known cells fits noise exactly too."""
        return loss <= _EXACT * self.run.loss_size and self.run.freedom > _LEAST_FREEDOM

    def enforce(self) -> None:
        """Cut down what a run that has ended still has too much, in its more peaked factor."""
        run = self.run
        if not run.done or self._has_no_noise(run.objective()):
            return
        run.hooks.resolved["largest_known"] = run.largest
        while (culprits := self._culprits(_MOST) & (run.W.free | run.H.free)).any():
            self._tighten(culprits)
            for k in np.flatnonzero(culprits).tolist():
                X, Y = sorted((run.W, run.H), key=partial(_peakedness, k), reverse=True)
                np.minimum(X.values[k], run.limits[k] / Y.values[k].max(), out=X.values[k])


def _peakedness(k: int, X: Factor) -> float:
    return float(X.free[k] * X.items[k].max() / (X.items[k].mean() + TINY))


def limit_estimates(run: Run) -> None:
    """Keep the estimates of a run with missing cells within twice the largest known cell."""
    limit = _Limit(run)
    run.hooks.reviews.append(limit.review)
    run.hooks.after_last.insert(0, limit.enforce)


def limit_projection(w: Floats, h: Floats, target: Target, largest: float) -> None:
    """Do as much for new samples with missing cells, given the `largest` cell that the fit knew.

    A sample whose own largest cell is larger goes by that.
    """
    known, peaks = np.full(target.shape[1], largest), w.max(axis=0)[:, None] + TINY
    for _, columns, values in nonzero_cells(target.table):
        above = values > largest
        np.maximum.at(known, columns[above], values[above])
    incomplete = target.known_counts(1) < target.shape[0]
    suspects = np.flatnonzero(incomplete & ((peaks * h).sum(axis=0) > _MOST * known))
    for samples in np.array_split(suspects, len(suspects) * len(w) // _CELLS_AT_ONCE + 1):
        share = _MOST_OF_ONE
        while len(samples := samples[(w @ h[:, samples]).max(axis=0) > _MOST * known[samples]]):
            h[:, samples] = np.minimum(h[:, samples], share * known[samples] / peaks)
            share *= _TIGHTENING


@kernel
def _prior_terms(
    strength: Array,
    gram: Array,
    sums: tuple[Array, Array],
    lengths: tuple[Value, Value],
    out: tuple[Array, Array],
) -> None:
    (own, other), (matrix, linear) = sums, out
    for k in loop(gram.shape[0]):
        pull = Variable(0.0)
        for m in loop(gram.shape[0]):
            matrix[k, m] = entry = (gram[k, m] - other[k] * other[m] / lengths[1]) * strength[0]
            pull += entry * own[m] / lengths[0]
        linear[k] = -pull


class WeakPrior:
    """Draws each item of a least-squares fit toward the mean item, as far as the noise warrants.

    It adds ``strength / 2`` times the squares of what is left of WH once the means of its rows and
    columns are taken out: the g-prior of Zellner (1986), in Bayesian Inference and Decision
    Techniques, 233-243. The strength is the ratio of the noise to that variation, times the
    parameters for each cell, times the share of cells that are missing. So it vanishes with the
    noise, and it matters only to an item that has hardly more known cells than the rank.
    """

    def __init__(self, run: Run, loss: Loss) -> None:
        self.run, self.loss, self.strength = run, loss, np.zeros(1)
        self._set(noise_share=0.1)
        run.hooks.reviews.append(self._review)

    def _set(self, noise_share: float) -> None:
        (n, p), missing = self.run.target.shape, self.run.target.missing
        self.strength[0] = noise_share * self.run.W.rank * (1 / n + 1 / p) * missing / (n * p)
        self.run.hooks.resolved["prior_strength"] = float(self.strength[0])

    def _review(self, iterations: int) -> None:
        run, (n, p) = self.run, self.run.target.shape
        known, W, H = run.target.known, run.W.items, run.H.items
        squares = 2 * self.loss.total(run.target, W.T, H, run.threads)
        noise = squares / known / max(run.freedom, _LEAST_FREEDOM)
        variation = float(np.vdot(centred_gram(W), centred_gram(H))) / (n * p)
        self._set(noise / (noise + variation + TINY))

    def terms(self, X: Factor, Y: Factor, gram_of_y: Floats) -> tuple[Steps, Floats, Floats]:
        """Return the steps to what it adds to X's Gram matrix and linear term, and those two."""
        sums, out = (totals(X), totals(Y)), (np.zeros((X.rank, X.rank)), np.zeros(X.rank))
        lengths = float(X.length), float(Y.length)
        call = _prior_terms(self.strength, gram_of_y, (sums[0].out, sums[1].out), lengths, out)
        return (sums, call), *out

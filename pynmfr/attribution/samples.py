"""The counts of a cohort beside the catalogue, and the arithmetic that goes sample by sample."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.kernels import newton, newton_any_loss
from pynmfr.kernels.blocks import padded
from pynmfr.kernels.jit import LANES, Call
from pynmfr.kernels.jumps import Chains, advance
from pynmfr.kernels.program import Program, Stage
from pynmfr.kernels.sparse import Rows
from pynmfr.kernels.threads import MOST_BLOCKS, Threads

_CELLS_AT_ONCE = 2**21
# A sample's work grows with the square of the rank, and Ctrl-C is seen only between two spans.
_PAIRS_AT_ONCE = 2**24
_MOST_STEPS = 500


class Samples:
    """Counts to attribute. Amounts and probabilities are components by samples.

    Parameters
    ----------
    V : csr_array
        Samples by features. No sample is empty.
    W : ndarray
        Features by components, which sum to 1. No row is all zero.
    threads : Threads
    """

    def __init__(self, V: Any, W: Floats, threads: Threads) -> None:
        self.V, self.totals, self.threads = V, V.sum(axis=1), threads
        self.count, self.rank = V.shape[0], W.shape[1]
        self._set_basis(W)

    def _set_basis(self, W: Floats) -> None:
        self.W, self._basis = W, np.zeros((len(W), padded(self.rank, LANES)))
        self._basis[:, : self.rank] = W

    def with_basis(self, W: Floats) -> "Samples":
        other = copy(self)
        other._set_basis(W)
        return other

    def _part(self, span: slice) -> Any:
        return self.V if span.stop - span.start >= self.count else self.V[span]

    def spans(self, sweeps: int = 1) -> list[slice]:
        """Cut the samples into parts that take little time, and little memory with their draws."""
        cells = max(len(self.W), self.rank * sweeps)
        step = min(_CELLS_AT_ONCE // cells, _PAIRS_AT_ONCE // self.rank**2) + 1
        return [slice(first, first + step) for first in range(0, self.count, step)]

    def beside_fit(self, H: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """Yield each span with its counts and their fit, samples by features."""
        for span in self.spans():
            used = H[:, span].any(axis=1)
            # Not by BLAS, whose rounding depends on its threads.
            fitted = np.einsum("ki,kc->ic", H[used, span], self.W.T[used])
            yield span, self._part(span).toarray(), fitted

    def summed(self, H: Floats, span: slice, values: Floats) -> Floats:
        """Add up values like those counts, weighted by each amount. Return them like W."""
        used, sums = H[:, span].any(axis=1), np.zeros(self.W.shape)
        sums[:, used] = np.einsum("ki,ic->kc", H[used, span], values).T
        return sums

    def _run(self, call: Call, count: int) -> None:
        cuts = np.linspace(0, count, min(count, MOST_BLOCKS) + 1).astype(np.int64)
        Program(Stage([call], cuts), self.threads).run()

    def likeliest(self, costs: Floats) -> Floats:
        """Return the amounts of highest Poisson likelihood, at these costs for a unit of each."""
        H = np.zeros(costs.shape)
        for span in self.spans():
            V = self._part(span)
            problem = newton.Problem(Rows.of(V), self._basis, costs[:, span].T.copy(), None)
            X, settled = np.zeros((self.rank, V.shape[0])), np.zeros(V.shape[0], bool)
            self._run(newton.minimise(newton.Sample, problem, X, _MOST_STEPS, settled), V.shape[0])
            H[:, span] = X
        return H

    def draws(self, span: slice, chains: Chains, sweeps: int) -> Floats:
        """Move the chains of some samples on. Return components by samples by sweeps."""
        V = self._part(span)
        problem = newton_any_loss.Problem(Rows.of(V), self._basis, np.zeros(self.rank), None)
        draws = np.empty((self.rank, V.shape[0], sweeps))
        self._run(advance(problem, chains, draws), V.shape[0])
        return draws

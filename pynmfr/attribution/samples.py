"""The counts of a cohort beside the catalogue, and the arithmetic that goes sample by sample."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np

from pynmfr.common.types import Flags, Floats
from pynmfr.kernels import newton, newton_any_loss
from pynmfr.kernels.blocks import padded
from pynmfr.kernels.jit import LANES, Call
from pynmfr.kernels.jumps import Chains, advance
from pynmfr.kernels.program import Program, Stage
from pynmfr.kernels.sparse import Rows
from pynmfr.kernels.threads import MOST_BLOCKS, Threads

_CELLS_AT_ONCE = 2**21
# A sample's best fit takes a product for each feature and pair of components, and Ctrl-C is seen
# only between two spans.
_PRODUCTS_AT_ONCE = 2**30
_ROOM_A_CELL = 32  # the numbers that are worked out from each fitted count at once
_MOST_STEPS = 500
_PROHIBITIVE = 1e30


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
        self._rows: dict[tuple[int, int], Rows] = {}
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

    def _rows_of(self, span: slice) -> Rows:
        """Return the counts as the kernels read them, kept since every round needs them."""
        if (key := (span.start, span.stop)) not in self._rows:
            self._rows[key] = Rows.of(self._part(span))
        return self._rows[key]

    def _cut(self, step: int) -> list[slice]:
        return [slice(i, min(i + step, self.count)) for i in range(0, self.count, step)]

    def spans(self, sweeps: int = 1) -> list[slice]:
        """Cut the samples into parts that take little time, and little memory with their draws."""
        cells = max(len(self.W), self.rank * sweeps)
        step = min(_CELLS_AT_ONCE // cells, _PRODUCTS_AT_ONCE // (self.W.size * self.rank))
        return self._cut(step + 1)

    def beside_fit(self, H: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """Yield each span with its counts and their fit, samples by features."""
        for span in self._cut(_CELLS_AT_ONCE // _ROOM_A_CELL // len(self.W) + 1):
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
        blocks = min(count, MOST_BLOCKS)
        cuts = np.arange(blocks + 1) * count // blocks
        Program(Stage([call], cuts), self.threads).run()

    def likeliest(self, chosen: Flags) -> Floats:
        """Return the amounts of highest Poisson likelihood, of only the chosen components."""
        H, costs = np.zeros(chosen.shape), np.where(chosen, 1, _PROHIBITIVE)
        for span in self.spans():
            count = span.stop - span.start
            problem = newton.Problem(
                self._rows_of(span), self._basis, costs[:, span].T.copy(), None
            )
            X, settled = np.zeros((self.rank, count)), np.zeros(count, bool)
            self._run(newton.minimise(newton.Sample, problem, X, _MOST_STEPS, settled), count)
            H[:, span] = X
        return H

    def draws(self, span: slice, chains: Chains, sweeps: int) -> Floats:
        """Move the chains of some samples on. Return sweeps by components by samples."""
        rows, count = self._rows_of(span), span.stop - span.start
        problem = newton_any_loss.Problem(rows, self._basis, np.zeros(self.rank), None)
        draws = np.empty((sweeps, self.rank, count))
        self._run(advance(problem, chains, draws), count)
        return draws

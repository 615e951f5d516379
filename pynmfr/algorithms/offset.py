"""Least-squares NMF with a baseline for each feature.

Badea (2008), Pacific Symposium on Biocomputing 13, 267-278.

The offset travels as one more column of W, whose row of H is all ones. The two ordinary
steps treat it as fixed, and a third step updates it.
"""

from typing import Any, cast

import numpy as np

from pynmfr.algorithms.lee import Multiplicative
from pynmfr.kernels.compile import kernel
from pynmfr.kernels.factor import TINY, Factor, Floats, gram, totals
from pynmfr.kernels.masked import hidden
from pynmfr.kernels.multiplicative import euclidean_step
from pynmfr.kernels.sweep import WEIGHTED
from pynmfr.models.variants import NMFOffset


@kernel
def _offset_step(
    W: Factor, coef_totals: Floats, unseen: Floats, row_sums: Floats, eps: float
) -> None:
    floor = eps * W.unit[-1]
    for i in range(W.length):
        fitted = 0.0
        for k in range(len(coef_totals)):
            fitted += W.values[k, i] * coef_totals[k]
        if len(unseen):
            fitted = max(fitted - unseen[-1, i], 0.0)
        W.values[-1, i] *= max(row_sums[i], floor) / (fitted + floor + TINY)


@kernel
def _iterations(V: Any, W: Factor, H: Factor, row_sums: Floats, count: int, eps: float) -> None:
    for _ in range(count):
        euclidean_step(V, H, W, gram(W), eps, True)
        euclidean_step(V, W, H, gram(H), eps, True)
        _offset_step(W, totals(H), hidden(V, W, H, WEIGHTED), row_sums, eps)


class Offset(Multiplicative):
    """A model without an offset starts from the means of the rows."""

    model_class = NMFOffset

    def initial_factors(self) -> tuple[Floats, Floats]:
        start = cast(NMFOffset, self.start)
        if start.baseline is None and start.shape[:2] == self.target.shape:
            seen = self.target.shape[1] - (
                self.target.holes.sum(axis=1) if self.target.missing else 0
            )
            return start.as_product(offset=self.target.sums[0] / np.maximum(seen, 1))
        return start.as_product()

    def advance(self, done: int, upto: int) -> None:
        self.call(_iterations, self.target.sums[0], upto - done, self.eps)

    def model(self) -> NMFOffset:
        model = cast(NMFOffset, super().model())
        model.baseline = self.W.values[-1, : self.W.length].copy()
        return model

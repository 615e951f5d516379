"""Least-squares NMF with a baseline for each feature.

Badea (2008), Pacific Symposium on Biocomputing 13, 267-278.

The offset travels as one more column of W, whose row of H is all ones. The two ordinary
steps treat it as fixed, and a third step updates it.
"""

from typing import Any, cast

from pynmfr.kernels.factor import STRIP, TINY, combinations, strip
from pynmfr.kernels.jit import Array, Block, Value, block_kernel, loop, maximum
from pynmfr.kernels.program import Steps
from pynmfr.kernels.sums import totals
from pynmfr.kernels.sweep import times_fitted
from pynmfr.models.variants import NMFOffset
from pynmfr.solvers.losses import EUCLIDEAN
from pynmfr.solvers.methods.lee import DELTA, prepare_floor
from pynmfr.solvers.run import Run
from pynmfr.solvers.solver import EVERYTHING, Solver


@block_kernel
def _offset_step(
    block: Block, W: Array, coef_totals: Array, patterns: Any, row_sums: Array, floor: Value
) -> None:
    last, (known, missing) = W.shape[0] - 1, patterns
    for i in loop(block.first, block.last, STRIP):
        fitted = strip(known, last, i) if known else combinations(W, i, coef_totals, [0])[0]
        if missing:
            fitted = maximum(fitted - strip(missing, last, i), 0.0)
        ratio = maximum(row_sums.vector(i, lanes=STRIP), floor) / (fitted + floor + TINY)
        W[last, i] = strip(W, last, i) * ratio


def update(run: Run, eps: float = DELTA) -> Steps:
    """A model without an offset starts from the means of the rows."""
    start, target = cast(NMFOffset, run.start), run.target
    run.load(*start.as_product(offset=target.means(0) if start.baseline is None else None))
    W, H, eps = run.W, run.H, prepare_floor(run, eps)
    row_sums = W.buffer("row sums", W.values.shape[1])
    row_sums[: W.length] = target.sums[0]
    sums, patterns = totals(H), [f(W, H, times_fitted) for f in (run.over_known, run.over_missing)]
    products = tuple(pattern.out for pattern in patterns)
    last_step = _offset_step(W.values, sums.out[None], products, row_sums, eps * W.unit[-1])
    steps = [EUCLIDEAN.step(run, X, Y, True, eps) for X, Y in ((H, W), (W, H))]
    return steps, sums, patterns, W.each_block(last_step)


OFFSET = Solver(EUCLIDEAN, update, supports=EVERYTHING)

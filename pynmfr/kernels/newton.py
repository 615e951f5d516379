"""Coordinate descent on the Kullback-Leibler divergence, over each item's non-zero cells.

Hien and Gillis (2021), Journal of Scientific Computing 87, 93.

Newton's step on the slope never overshoots upward, because the slope is concave. Downward
it would, so there the step is Newton's on x times the slope, which is convex. Every step
therefore lowers the divergence, and none reaches a negative value.
"""

from pynmfr.kernels.factor import TINY
from pynmfr.kernels.jit import (
    Array,
    Block,
    Value,
    Variable,
    block_kernel,
    fma,
    lane_sum,
    loop,
    maximum,
    minimum,
    scratch,
    spread,
    when,
    where,
)
from pynmfr.kernels.sparse import Rows


@block_kernel
def descend(
    block: Block,
    V: Rows,
    X: Array,
    free: Array,
    other: Array,
    linear: Array,
    quadratic: Array,
    rounds: Value,
) -> None:
    """Update the items of X, the rows of V. Each has a `linear` slope and a `quadratic` form."""
    rank = X.shape[0]
    work, fitted = scratch(rank, V.columns + 4), scratch(V.columns + 4)
    for i in loop(block.first, minimum(block.last, V.stop)):
        first, count = V.pointers[i], V.pointers[i + 1] - V.pointers[i]
        for c in loop(count):
            total = Variable(TINY)
            for k in loop(rank):
                work[k, c] = value = other[V.indices[first + c], k]
                total.set(fma(value, X[k, i], total))
            fitted[c] = total
        for turn in loop(rounds * rank):
            k = turn % rank
            with when(free[k]):
                pull, curvature = Variable(spread(0, 4)), Variable(spread(0, 4))
                for c in loop(0, count, 4):
                    share = work.vector(k, c, lanes=4) / maximum(fitted.vector(c, lanes=4), TINY)
                    weighted = share * V.values.vector(first + c, lanes=4)
                    pull += weighted
                    curvature.set(fma(weighted, share, curvature))
                x, slope = X[k, i], Variable(linear[k, i] - lane_sum(pull))
                for m in loop(rank):
                    slope += quadratic[k, m] * X[m, i]
                bend = lane_sum(curvature) + quadratic[k, k]
                lower = x * (x * bend / (slope + x * bend + TINY))
                X[k, i] = new = where(slope < 0, x - slope / (bend + TINY), lower)
                for c in loop(0, count, 4):
                    fitted[c] = fma(work.vector(k, c, lanes=4), new - x, fitted.vector(c, lanes=4))

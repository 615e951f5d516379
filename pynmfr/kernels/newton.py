"""Coordinate descent on the Kullback-Leibler divergence, over each item's non-zero cells.

Hien and Gillis (2021), Journal of Scientific Computing 87, 93.

Newton's step on the slope never overshoots upward, because the slope is concave. Downward
it would, so there the step is Newton's on x times the slope, which is convex. Every step
therefore lowers the divergence, and none reaches a negative value.
"""

import numpy as np

from pynmfr.kernels.blocks import Cutting, cuts
from pynmfr.kernels.compile import inner, kernel, portable
from pynmfr.kernels.crew import MOST_BLOCKS, each_block
from pynmfr.kernels.factor import TINY, Factor, Flags, Floats, aligned, aligned_zeros
from pynmfr.kernels.multiplicative import Divergence
from pynmfr.kernels.simd import (
    LANES,
    fma,
    lane_sum,
    maximum,
    store,
    transpose,
    vector,
    vector_of,
)
from pynmfr.kernels.sparse import Rows, by_item

# The rows of the workspace; the other factor's components follow from _OTHER on.
_CELLS, _FITTED, _OTHER = range(3)


@inner
def _lay_out(V: Rows, item: int, x: Floats, other: Floats, square: Floats, work: Floats) -> int:
    """Copy an item's cells, and the other factor there, into whole vectors; return how far."""
    first, count = V.pointers[item], V.pointers[item + 1] - V.pointers[item]
    length = -(-count // LANES) * LANES
    for c in range(0, length, LANES):
        for lane in range(LANES):
            cell = np.uint64(first + min(c + lane, count - 1))
            work[_CELLS, np.uint64(c + lane)] = V.values[cell] if c + lane < count else 0.0
            for k in range(0, other.shape[1], LANES):
                store(square, (lane, k), vector(other, (V.indices[cell], k)))
        transpose(square, 0, 0, LANES, other.shape[1], work[_OTHER:], c)
    for c in range(0, length, LANES):
        fitted = vector_of(TINY)
        for k in range(len(x)):
            fitted = fma(vector(work, (_OTHER + k, c)), x[k], fitted)
        store(work, (_FITTED, c), fitted)
    return int(length)


@portable
def _descend(
    V: Rows,
    X: Floats,
    free: Flags,
    other: Floats,
    rule: Divergence,
    sweeps: int,
    block: int,
    first: int,
    last: int,
) -> None:
    rank, longest = len(X), 0
    items = range(first, min(last, len(V.pointers) - 1))
    for item in items:
        longest = max(longest, V.pointers[item + 1] - V.pointers[item])
    work = aligned(_OTHER + other.shape[1], (longest // LANES + 1 | 1) * LANES)
    x, square = np.zeros(rank), aligned(LANES, other.shape[1])
    for i in items:
        for k in range(rank):
            x[k] = X[k, i]
        length = _lay_out(V, i, x, other, square, work)
        moved, change = 0, 0.0  # the last step, which the next pass adds to the fitted values
        for turn in range(sweeps * rank):
            k = turn % rank
            if not free[k]:
                continue
            pull = curvature = vector_of(0.0)
            for c in range(0, length, LANES):
                fitted = fma(vector(work, (_OTHER + moved, c)), change, vector(work, (_FITTED, c)))
                store(work, (_FITTED, c), fitted)
                share = vector(work, (_OTHER + k, c)) / maximum(fitted, TINY)
                weighted = share * vector(work, (_CELLS, c))
                pull, curvature = pull + weighted, fma(weighted, share, curvature)
            seen = (
                max(rule.totals[k] - rule.hidden[k, i], 0.0) if len(rule.hidden) else rule.totals[k]
            )
            slope, bend = seen - lane_sum(pull), lane_sum(curvature)
            if slope < 0:
                new = x[k] - slope / (bend + TINY)
            else:
                new = x[k] * (x[k] * bend / (slope + x[k] * bend + TINY))
            moved, change, x[k] = k, new - x[k], new
        for k in range(rank):
            X[k, i] = x[k]


@kernel
def descend(V: Rows, X: Factor, Y: Factor, rule: Divergence, sweeps: int) -> None:
    """Update X, whose items are the rows of V, with `sweeps` steps for each component."""
    rank, other = len(X.values), aligned_zeros(Y.length, -(-len(Y.values) // LANES) * LANES)
    by_item(Y.values, 0, Y.length, other)
    edges = cuts(X.length, rank, Cutting(len(V.values), V.pointers, MOST_BLOCKS))
    each_block(X.board, edges, _descend, (V, X.values, X.free, other, rule, sweeps))

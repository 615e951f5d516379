"""Sparse storage: the non-zero cells of each long-side item, read four at a time.

The vectors run along the components here, so a sweep works on transposed copies of the
factors, whose items are padded to whole vectors.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pynmfr.kernels.compile import inline, inner, kernel
from pynmfr.kernels.factor import TINY, Floats, Integers, aligned, aligned_zeros, clear
from pynmfr.kernels.simd import (
    LANES,
    STRIP,
    WIDEST_STRIP,
    fma,
    lane_sum,
    store,
    strip,
    transpose,
    vector,
    vector_of,
)
from pynmfr.kernels.sweep import PLAIN, RATIO, Pass, apply, block_loss, sweep_block
from pynmfr.kernels.terms import loss_term, zero_term

_GROUP, _PANEL = 4, WIDEST_STRIP
_CELLS_AT_ONCE = 1024  # of a loss


class Rows(NamedTuple):
    """Consecutive long-side items, each padded to a multiple of four cells with zeros."""

    pointers: Integers  # where each item's cells start, and the end
    indices: NDArray[np.uint32]  # each cell's position on the short side
    values: Floats
    start: int  # the first long-side item, a multiple of WIDEST_STRIP


def pack(matrix: Any) -> Rows:
    """Copy a valid CSR or CSC matrix without duplicates, with its rows as the items."""
    by_row, length = matrix.format == "csr", matrix.shape[0]
    counts = np.diff(matrix.indptr) if by_row else _counts(matrix.indices, length)
    pointers = np.append(0, np.cumsum(-(-counts.astype(np.int64) // _GROUP) * _GROUP))
    rows = Rows(pointers, np.zeros(pointers[-1], np.uint32), np.zeros(pointers[-1]), 0)
    _fill(matrix.indptr, matrix.indices, matrix.data, by_row, rows)
    return rows


@kernel
def _counts(indices: Any, length: int) -> Integers:
    counts = np.zeros(length, np.int64)  # np.bincount would first copy the indices to 64 bits
    for index in indices:
        counts[index] += 1
    return counts


@kernel
def _fill(indptr: Any, indices: Any, data: Any, by_row: bool, rows: Rows) -> None:
    places = rows.pointers.copy()
    for outer in range(len(indptr) - 1):
        for cell in range(indptr[outer], indptr[outer + 1]):
            item = outer if by_row else indices[cell]
            rows.indices[places[item]] = indices[cell] if by_row else outer
            rows.values[places[item]] = data[cell]
            places[item] += 1


@inner
def by_item(X: Floats, first: int, count: int, out: Floats) -> None:
    transpose(X, 0, first, len(X), count, out, 0)


@inner
def _by_component(items: Floats, count: int, out: Floats) -> None:
    transpose(items, 0, 0, count, len(out), out, 0)


@inline
def _four(array: Any, cell: int) -> tuple[Any, Any, Any, Any]:
    at = np.uint64(cell)  # unsigned, which spares the test for a negative index
    return array[at], array[at + np.uint64(1)], array[at + np.uint64(2)], array[at + np.uint64(3)]


@inline
def _fitted(V: Rows, A: Floats, i: int, B: Floats, cell: int) -> tuple[Any, Any, Any, Any]:
    j0, j1, j2, j3 = _four(V.indices, cell)
    e0 = e1 = e2 = e3 = vector_of(0.0)
    for k in range(0, A.shape[1], LANES):
        a = vector(A, (i, k))
        e0, e1 = fma(a, vector(B, (j0, k)), e0), fma(a, vector(B, (j1, k)), e1)
        e2, e3 = fma(a, vector(B, (j2, k)), e2), fma(a, vector(B, (j3, k)), e3)
    return lane_sum(e0), lane_sum(e1), lane_sum(e2), lane_sum(e3)


@inline
def _operands(V: Rows, A: Floats, i: int, B: Floats, cell: int, kind: int) -> Any:
    v0, v1, v2, v3 = _four(V.values, cell)
    if kind == PLAIN:
        return v0, v1, v2, v3
    e0, e1, e2, e3 = _fitted(V, A, i, B, cell)
    if kind == RATIO:
        return v0 / (e0 + TINY), v1 / (e1 + TINY), v2 / (e2 + TINY), v3 / (e3 + TINY)
    return v0 * e0, v1 * e1, v2 * e2, v3 * e3


@inner
def _gather(V: Rows, A: Floats, B: Floats, kind: int, first: int, count: int, out: Floats) -> None:
    """Add the product for the panel A, whose first item is the storage's item `first`."""
    for i in range(count):
        for cell in range(V.pointers[first + i], V.pointers[first + i + 1], _GROUP):
            q0, q1, q2, q3 = _operands(V, A, i, B, cell, kind)
            j0, j1, j2, j3 = _four(V.indices, cell)
            for k in range(0, A.shape[1], LANES):
                left = fma(vector(B, (j0, k)), q0, vector(B, (j1, k)) * q1)
                right = fma(vector(B, (j2, k)), q2, vector(B, (j3, k)) * q3)
                store(out, (i, k), vector(out, (i, k)) + (left + right))


@inner
def _scatter(V: Rows, A: Floats, B: Floats, kind: int, first: int, count: int, out: Floats) -> None:
    """Add the panel's share to the product for B."""
    for i in range(count):
        for cell in range(V.pointers[first + i], V.pointers[first + i + 1], _GROUP):
            q0, q1, q2, q3 = _operands(V, A, i, B, cell, kind)
            j0, j1, j2, j3 = _four(V.indices, cell)
            for k in range(0, A.shape[1], LANES):
                a = vector(A, (i, k))
                store(out, (j0, k), fma(a, q0, vector(out, (j0, k))))
                store(out, (j1, k), fma(a, q1, vector(out, (j1, k))))
                store(out, (j2, k), fma(a, q2, vector(out, (j2, k))))
                store(out, (j3, k), fma(a, q3, vector(out, (j3, k))))


@sweep_block.register(Rows)
@kernel
def _sweep(V: Rows, job: Pass, shares: Floats, block: int, first: int, last: int) -> None:
    (A, free, B, rule, update, ahead), last = job, min(last, V.start + len(V.pointers) - 1)
    rank, width, short = len(A), -(-len(A) // LANES) * LANES, B.shape[1]
    panel, gathered = aligned_zeros(_PANEL, width), aligned(_PANEL, width)
    other, scattered = aligned_zeros(short, width), aligned_zeros(short * ahead, width)
    product = aligned(rank, _PANEL)
    by_item(B, 0, short, other)
    for at in range(first, last, _PANEL):
        count = min(_PANEL, last - at)
        if update:
            if rule.kind != PLAIN:
                by_item(A, at, count, panel)
            clear(gathered)
            _gather(V, panel, other, rule.kind, at - V.start, count, gathered)
            _by_component(gathered, _PANEL, product)
            apply(rule, A, free, product, at, at + _PANEL, at)
        if ahead:
            by_item(A, at, count, panel)
            _scatter(V, panel, other, rule.kind, at - V.start, count, scattered)
    if ahead:
        _by_component(scattered, short, shares[block])


@inner
def _excess(pairs: Floats, kind: int) -> float:
    """Add up what cells, in row 0, with fitted values, in row 1, cost beyond a zero's cost."""
    total = 0.0
    for at in range(0, pairs.shape[1], STRIP):
        v, fitted = strip(pairs, (0, at)), strip(pairs, (1, at))
        total += lane_sum(loss_term(v, fitted, kind) - zero_term(fitted, kind))
    return total


@block_loss.register(Rows)
@kernel
def _loss(V: Rows, A: Floats, B: Floats, kind: int, first: int, last: int) -> float:
    """Return the loss less that of a matrix of zeros, which the caller adds once."""
    width = -(-len(A) // LANES) * LANES
    item, other = aligned_zeros(1, width), aligned_zeros(B.shape[1], width)
    pairs, held, total = aligned_zeros(2, _CELLS_AT_ONCE), 0, 0.0
    by_item(B, 0, B.shape[1], other)
    for i in range(first - V.start, min(last - V.start, len(V.pointers) - 1)):
        by_item(A, V.start + i, 1, item)
        for cell in range(V.pointers[i], V.pointers[i + 1], _GROUP):
            fitted, values = _fitted(V, item, 0, other, cell), _four(V.values, cell)
            for c in range(_GROUP):
                pairs[0, held + c], pairs[1, held + c] = values[c], fitted[c]
            held += _GROUP
            if held == _CELLS_AT_ONCE:
                total, held = total + _excess(pairs, kind), 0
    for at in range(held, _CELLS_AT_ONCE):
        pairs[0, at] = pairs[1, at] = 0.0
    return total + _excess(pairs, kind)

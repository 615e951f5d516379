"""Dense storage: V cut into tiles one strip tall, read four columns at a time.

The fitted values and the ratios of those four columns live in registers and are never
written to memory. The rank is an inner loop, so one compiled kernel serves every rank.
"""

from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels.compile import inline, inner, kernel
from pynmfr.kernels.factor import TINY, Flags, Floats, aligned_zeros
from pynmfr.kernels.simd import (
    LANES,
    STRIP,
    dot,
    fma,
    lane_sum,
    prefetch,
    store,
    strip,
    strip_of,
    vector,
    vector_of,
)
from pynmfr.kernels.sweep import PANEL, PLAIN, RATIO, SQUARES, WEIGHTED, apply, loss, sweep
from pynmfr.kernels.terms import loss_term

_COLUMNS = 4
# The partial sums of a band of columns stay within this many vectors, to fit the cache.
_PARTIAL_SUMS = 1024
# How many columns ahead memory is asked for: the hardware's own guess comes too late.
_LEAD = 32


class Tiles(NamedTuple):
    """Consecutive long-side items of V, padded with zeros."""

    cells: Floats  # tiles by short-side items by STRIP
    start: int  # the first long-side item, a multiple of PANEL


def blank_tiles(long: int, short: int) -> Floats:
    """Return zeros with room for a `long` by `short` matrix."""
    tiles, columns = -(-long // STRIP), -(-short // _COLUMNS) * _COLUMNS
    return aligned_zeros(tiles, columns * STRIP).reshape(tiles, columns, STRIP)


def pack(block: Any, cells: Floats, row: int, column: int) -> None:
    """Write `block`, of any numeric type and layout, at (`row`, `column`) of the tiles.

    `row` is a multiple of STRIP.
    """
    whole, rest = divmod(len(block), STRIP)
    into = cells[row // STRIP :, column : column + block.shape[1]].transpose(0, 2, 1)
    into[:whole] = block[: whole * STRIP].reshape(whole, STRIP, block.shape[1])
    if rest:
        into[whole, :rest] = block[whole * STRIP :]


def for_this_host(V: Tiles) -> Tiles:
    """Return tiles that a processor with vectors of another width has packed, packed anew."""
    if V.cells.shape[2] == STRIP:
        return V
    matrix = V.cells.transpose(0, 2, 1).reshape(-1, V.cells.shape[1])
    pack(matrix, cells := blank_tiles(*matrix.shape), 0, 0)
    return Tiles(cells, V.start)


@inline
def _fitted(A: Floats, i: int, B: Floats, j: int, least: float) -> tuple[Any, Any, Any, Any]:
    e0 = e1 = e2 = e3 = strip_of(least)
    for k in range(A.shape[0]):
        a, (b0, b1, b2, b3) = strip(A, (k, i)), _four(B, k, j)
        e0, e1, e2, e3 = fma(a, b0, e0), fma(a, b1, e1), fma(a, b2, e2), fma(a, b3, e3)
    return e0, e1, e2, e3


@inline
def _four(B: Floats, k: int, j: int) -> tuple[float, float, float, float]:
    # Unsigned indices spare the test for a negative one.
    return (
        B[k, np.uint64(j)],
        B[k, np.uint64(j + 1)],
        B[k, np.uint64(j + 2)],
        B[k, np.uint64(j + 3)],
    )


@inline
def _cells(V: Tiles, i: int, j: int) -> tuple[Any, Any, Any, Any]:
    tile = np.uint64(i - V.start) // np.uint64(STRIP)
    v0, v1 = strip(V.cells, (tile, j, 0)), strip(V.cells, (tile, j + 1, 0))
    return v0, v1, strip(V.cells, (tile, j + 2, 0)), strip(V.cells, (tile, j + 3, 0))


@inline
def _announce(V: Tiles, i: int, j: int) -> None:
    tile = np.uint64(i - V.start) // np.uint64(STRIP)
    for c in range(_COLUMNS):
        prefetch(V.cells, (tile, j + c, 0))


@inline
def _operands(V: Tiles, A: Floats, i: int, B: Floats, j: int, kind: int) -> Any:
    if kind == PLAIN:
        return _cells(V, i, j)
    e0, e1, e2, e3 = _fitted(A, i, B, j, TINY)
    v0, v1, v2, v3 = _cells(V, i, j)
    if kind == RATIO:
        return v0 / e0, v1 / e1, v2 / e2, v3 / e3
    return v0 * e0, v1 * e1, v2 * e2, v3 * e3


@inner
def _gather(V: Tiles, A: Floats, B: Floats, kind: int, first: int, last: int, out: Floats) -> None:
    """Write the product for A's items from `first` to `last`."""
    for i in range(first, last, STRIP):
        for k in range(A.shape[0]):
            store(out, (k, i - first), strip_of(0.0))
        for j in range(0, V.cells.shape[1], _COLUMNS):
            _announce(V, i, j + _LEAD)
            q0, q1, q2, q3 = _operands(V, A, i, B, j, kind)
            for k in range(A.shape[0]):
                b0, b1, b2, b3 = _four(B, k, j)
                total = fma(q1, b1, fma(q0, b0, strip(out, (k, i - first))))
                store(out, (k, i - first), fma(q3, b3, fma(q2, b2, total)))


@inner
def _scatter(
    V: Tiles, A: Floats, B: Floats, kind: int, first: int, last: int, sums: Floats, out: Floats
) -> None:
    """Add the share of A's items from `first` to `last` to the product for B.

    `sums` is zero on entry and on return. It holds a vector for each entry of a band of
    the product, so that lanes are added up once a panel, not once a tile.
    """
    rank, band = A.shape[0], sums.shape[0] * _COLUMNS
    for left in range(0, V.cells.shape[1], band):
        groups = min(band, V.cells.shape[1] - left) // _COLUMNS
        for i in range(first, last, STRIP):
            for g in range(groups):
                _announce(V, i + STRIP, left + g * _COLUMNS)
                q0, q1, q2, q3 = _operands(V, A, i, B, left + g * _COLUMNS, kind)
                for k in range(rank):
                    a, at = strip(A, (k, i)), k * _COLUMNS * LANES
                    _add_dot(sums, (g, at), a, q0)
                    _add_dot(sums, (g, at + LANES), a, q1)
                    _add_dot(sums, (g, at + 2 * LANES), a, q2)
                    _add_dot(sums, (g, at + 3 * LANES), a, q3)
        for g in range(groups):
            for k in range(rank):
                for c in range(_COLUMNS):
                    index = (g, (k * _COLUMNS + c) * LANES)
                    out[k, np.uint64(left + g * _COLUMNS + c)] += lane_sum(vector(sums, index))
                    store(sums, index, vector_of(0.0))


@inline
def _add_dot(sums: Floats, index: tuple[int, int], a: Any, b: Any) -> None:
    store(sums, index, dot(a, b, vector(sums, index)))


@sweep.register(Tiles)
@kernel
def _sweep(
    V: Tiles, A: Floats, free: Flags, B: Floats, rule: Any, update: bool, ahead: bool, out: Floats
) -> None:
    rank, end = A.shape[0], V.start + V.cells.shape[0] * STRIP
    groups = min(V.cells.shape[1], _PARTIAL_SUMS // rank + _COLUMNS) // _COLUMNS
    product = aligned_zeros(rank, PANEL + STRIP)
    sums = aligned_zeros(groups, rank * _COLUMNS * LANES)
    if ahead:
        out.fill(0.0)
    for first in range(V.start, end, PANEL):
        last = min(first + PANEL, end)
        if update:
            _gather(V, A, B, rule.kind, first, last, product)
            apply(rule, A, free, product, first, last, first)
        if ahead:
            _scatter(V, A, B, rule.kind, first, last, sums, out)


@loss.register(Tiles)
@kernel
def _loss(V: Tiles, A: Floats, B: Floats, kind: int) -> float:
    total = 0.0
    for i in range(V.start, V.start + V.cells.shape[0] * STRIP, STRIP):
        tile = strip_of(0.0)
        for j in range(0, V.cells.shape[1], _COLUMNS):
            fitted, cells = _fitted(A, i, B, j, 0.0), _cells(V, i, j)
            for c in range(_COLUMNS):
                tile += loss_term(cells[c], fitted[c], kind)
        total += lane_sum(tile)
    return total


@kernel
def weighted_squares(ZV: Tiles, Z: Tiles, A: Floats, B: Floats) -> float:
    """Return the sum of the squares of ``Z * (V - fitted)``, given ``Z * V`` and Z."""
    total = 0.0
    for i in range(Z.start, Z.start + Z.cells.shape[0] * STRIP, STRIP):
        tile = strip_of(0.0)
        for j in range(0, Z.cells.shape[1], _COLUMNS):
            fitted, cells = _operands(Z, A, i, B, j, WEIGHTED), _cells(ZV, i, j)
            for c in range(_COLUMNS):
                tile += loss_term(cells[c], fitted[c], SQUARES)
        total += lane_sum(tile)
    return total

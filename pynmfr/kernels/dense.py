"""Dense storage: V cut into tiles one strip tall, read four columns at a time.

The fitted values and the ratios of those four columns live in registers and are never
written to memory. The rank is an inner loop, so one compiled kernel serves every rank.

The products are formed in the precision of the tiles. The factors, the rules and the losses
stay in double precision.
"""

from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels.compile import inline, inner, kernel, spliced
from pynmfr.kernels.factor import TINY, Floats, aligned, aligned_zeros, clear
from pynmfr.kernels.simd import (
    LANES,
    STRIP,
    add_lane_sums,
    columns_from,
    combinations,
    dot,
    fma,
    if_less,
    lane_sum,
    like,
    maximum,
    prefetch,
    store,
    strip,
    strip_of,
    vector,
)
from pynmfr.kernels.sweep import (
    PANEL,
    PLAIN,
    RATIO,
    SQUARES,
    Pass,
    apply,
    block_loss,
    sweep_block,
)
from pynmfr.kernels.terms import loss_term

COLUMNS = 4
# The partial sums of a band of columns stay within this many vectors, to fit the cache.
_PARTIAL_SUMS = 1024
# A panel has about this many cells at most, so that they are still near for its second use.
_PANEL_CELLS = 2**16
# How many columns ahead memory is asked for: the hardware's own guess comes too late.
_LEAD = 32
_CELLS_NEARBY = 2**19  # so few stay in the caches, where asking only costs time
# In single precision: what stands in for `TINY`, and what has no product with its like.
_TINY_SINGLE, _NEGLIGIBLE = 1e-26, 1e-19


class Tiles(NamedTuple):
    """Consecutive long-side items of V, padded with zeros."""

    cells: Any  # tiles by short-side items by STRIP, doubles or singles
    start: int  # the first long-side item, a multiple of STRIP


@inline
def _cells(V: Tiles, i: int, j: int) -> tuple[Any, Any, Any, Any]:
    tile = np.uint64(i - V.start) // np.uint64(STRIP)
    v0, v1 = strip(V.cells, (tile, j, 0)), strip(V.cells, (tile, j + 1, 0))
    return v0, v1, strip(V.cells, (tile, j + 2, 0)), strip(V.cells, (tile, j + 3, 0))


@inline
def _announce(V: Tiles, i: int, j: int) -> None:
    tile = np.uint64(i - V.start) // np.uint64(STRIP)
    if V.cells.size > _CELLS_NEARBY:
        for c in range(COLUMNS):
            prefetch(V.cells, (tile, j + c, 0))


@inline
def _operands(V: Tiles, i: int, j: int, a: Any, B: Any, kind: int) -> Any:
    """Return what `kind` multiplies, for the strip `a` of A, whose first item is `i`."""
    if kind == PLAIN:
        return _cells(V, i, j)
    tiny = TINY if a.itemsize == 8 else _TINY_SINGLE
    e0, e1, e2, e3 = combinations(a, 0, B, columns_from(j), tiny)
    v0, v1, v2, v3 = _cells(V, i, j)
    if kind == RATIO:
        return v0 / e0, v1 / e1, v2 / e2, v3 / e3
    return v0 * e0, v1 * e1, v2 * e2, v3 * e3


@inline
def _gather(V: Tiles, i: int, a: Any, B: Any, kind: int, out: Any) -> None:
    """Write the product for the strip `a` of A, whose first item is `i`."""
    for k in range(len(B)):
        store(out, (k, 0), strip_of(0.0))
    for j in range(0, V.cells.shape[1], COLUMNS):
        _announce(V, i, j + _LEAD)
        q0, q1, q2, q3 = _operands(V, i, j, a, B, kind)
        j0, j1, j2, j3 = columns_from(j)
        for k in range(len(B)):
            total = fma(q1, B[k, j1], fma(q0, B[k, j0], strip(out, (k, 0))))
            store(out, (k, 0), fma(q3, B[k, j3], fma(q2, B[k, j2], total)))


@inline
def _scatter(V: Tiles, first: int, panel: Any, B: Any, kind: int, sums: Any, out: Floats) -> None:
    """Add the share of the strips in `panel`, from item `first` on, to the product for B.

    `sums` is zero on entry and on return. It holds a vector for each entry of a band of
    the product, so that lanes are added up once a panel, not once a tile.
    """
    rank, band = len(B), len(sums) * COLUMNS
    lanes = LANES * 8 // sums.itemsize
    for left in range(0, V.cells.shape[1], band):
        groups = min(band, V.cells.shape[1] - left) // COLUMNS
        for tile in range(len(panel)):
            i, strips = first + tile * STRIP, panel[tile]
            for g in range(groups):
                _announce(V, i + STRIP, left + g * COLUMNS)
                q0, q1, q2, q3 = _operands(V, i, left + g * COLUMNS, strips, B, kind)
                for k in range(rank):
                    a, at = strip(strips, (k, 0)), k * COLUMNS * lanes
                    _add_dot(sums, (g, at), a, q0)
                    _add_dot(sums, (g, at + lanes), a, q1)
                    _add_dot(sums, (g, at + 2 * lanes), a, q2)
                    _add_dot(sums, (g, at + 3 * lanes), a, q3)
        for g in range(groups):
            for k in range(rank):
                at = k * COLUMNS * lanes
                s0, s1 = _taken(sums, (g, at)), _taken(sums, (g, at + lanes))
                s2, s3 = _taken(sums, (g, at + 2 * lanes)), _taken(sums, (g, at + 3 * lanes))
                add_lane_sums(out, (k, left + g * COLUMNS), (s0, s1, s2, s3))


@inline
def _add_dot(sums: Any, index: tuple[int, int], a: Any, b: Any) -> None:
    store(sums, index, dot(a, b, vector(sums, index)))


@inline
def _taken(sums: Any, index: tuple[int, int]) -> Any:
    value = vector(sums, index)
    store(sums, index, like(value, 0.0))
    return value


@inline
def _copy_strips(X: Any, i: int, out: Any, at: int) -> None:
    """Copy a strip of each component, in the precision of `out` and without subnormals."""
    for k in range(len(X)):
        x = strip(X, (k, i))
        if out.itemsize < X.itemsize:
            x = if_less(maximum(x, 0.0 - x), _NEGLIGIBLE, 0.0, x)
        store(out, (k, at), x)


class Room(NamedTuple):
    """The workspace of a block, in the precision of the tiles."""

    B: Any
    panel: Any  # strips of A
    gathered: Any  # the product for one of them
    product: Floats  # the same in doubles
    sums: Any


@inner
def sweep_panels(V: Tiles, job: Pass, room: Room, first: int, last: int, out: Floats) -> None:
    for top in range(first, last, len(room.panel) * STRIP):
        count = min(len(room.panel), (last - top) // STRIP)
        for tile in range(count):
            i, a = top + tile * STRIP, room.panel[tile]
            if job.update:
                if job.rule.kind != PLAIN:
                    _copy_strips(job.A, i, a, 0)
                _gather(V, i, a, room.B, job.rule.kind, room.gathered)
                if a.itemsize < 8:
                    _copy_strips(room.gathered, 0, room.product, 0)
                apply(job.rule, job.A, job.free, room.product, i, i + STRIP, i)
            if job.ahead:
                _copy_strips(job.A, i, a, 0)
        if job.ahead:
            _scatter(V, top, room.panel[:count], room.B, job.rule.kind, room.sums, out)


@spliced
def room_for(job: Pass, cells: Any, out: Floats) -> Room:
    """Set up a block's workspace for tiles like `cells`, and clear its product."""
    short, rank, dtype = cells.shape[1], len(job.A), cells.dtype
    B = aligned(rank, job.B.shape[1], dtype)  # a copy in one go beats fetching it from another core
    for j in range(0, short, STRIP):
        _copy_strips(job.B, j, B, j)
    height = min(max(_PANEL_CELLS // short, 16 * rank, 64), PANEL, len(cells) * STRIP) // STRIP
    groups = min(short, _PARTIAL_SUMS // rank + COLUMNS) // COLUMNS if job.ahead else 0
    sums = aligned_zeros(groups, rank * COLUMNS * LANES * 8 // B.itemsize, dtype)
    panel = aligned(height * rank, STRIP, dtype).reshape(height, rank, STRIP)
    product = aligned(rank, STRIP)
    gathered = aligned(rank, STRIP, dtype) if B.itemsize < 8 else product.view(dtype)
    if job.ahead:
        clear(out)
    return Room(B, panel, gathered, product, sums)


@sweep_block.register(Tiles)
@kernel
def _sweep(V: Tiles, job: Pass, shares: Floats, block: int, first: int, last: int) -> None:
    room, end = room_for(job, V.cells, shares[block]), V.start + len(V.cells) * STRIP
    sweep_panels(V, job, room, first, min(last, end), shares[block])


@block_loss.register(Tiles)
@kernel
def _loss(V: Tiles, A: Floats, B: Floats, kind: int, first: int, last: int) -> float:
    total = 0.0
    for i in range(first, min(last, V.start + len(V.cells) * STRIP), STRIP):
        tile = strip_of(0.0)
        for j in range(0, V.cells.shape[1], COLUMNS):
            fitted, cells = combinations(A, i, B, columns_from(j), 0.0), _cells(V, i, j)
            for c in range(COLUMNS):
                tile += loss_term(cells[c], fitted[c], kind)
        total += lane_sum(tile)
    return total


class WeightedTiles(NamedTuple):
    """V with a weight for each cell. Its loss is the sum of the squares of ``Z * (V - fitted)``."""

    ZV: Tiles
    Z: Tiles


@block_loss.register(WeightedTiles)
@kernel
def _weighted_loss(
    V: WeightedTiles, A: Floats, B: Floats, kind: int, first: int, last: int
) -> float:
    total = 0.0
    for i in range(first, min(last, len(V.Z.cells) * STRIP), STRIP):
        tile = strip_of(0.0)
        for j in range(0, V.Z.cells.shape[1], COLUMNS):
            fitted = combinations(A, i, B, columns_from(j), 0.0)
            cells, weights = _cells(V.ZV, i, j), _cells(V.Z, i, j)
            for c in range(COLUMNS):
                tile += loss_term(cells[c], weights[c] * fitted[c], SQUARES)
        total += lane_sum(tile)
    return total

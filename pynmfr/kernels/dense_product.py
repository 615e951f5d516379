"""The product of a panel of dense tiles with a factor: where nearly all of a fit's time goes.

A product for the long factor holds some tiles still and walks along the columns. One for the short
factor holds some columns still and walks down the tiles. Apart from that the two are the same sum,
so it is written once, over *lines* that are held and *steps* that are walked.

Products are formed in the precision of the tiles. Factors, rules and losses stay in doubles.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pynmfr.kernels.blocks import PADDING, padded
from pynmfr.kernels.factor import TINY, rounded, tiny
from pynmfr.kernels.jit import (
    LANES,
    REGISTERS,
    Array,
    Block,
    Constant,
    Value,
    Variable,
    block_kernel,
    finish,
    fma,
    lane_sum,
    lane_sums,
    loop,
    minimum,
    scratch,
    spread,
    when,
    where,
)
from pynmfr.kernels.sweep import Operand, over_fitted

COLUMNS = 4  # the columns are padded to a multiple of this
# Up to this rank, a line's factor and its sums all stay in registers: for one term, and for two.
_MOST_UNROLLED = {1: REGISTERS // 2 - 1, 2: REGISTERS // 3 - 1}
# Beyond it, the sums of four lines and of so many components do. Six would fit in 32 registers only
# if LLVM did not read all the operands of a step ahead of their use.
_GROUP = {16: 3, 32: 5}[REGISTERS]
_LARGEST_RATIO = 1e70  # of two loadings, so that no product overflows
_STEPS_AT_ONCE = 128  # whose operands stay in the nearest cache


class _Walk(NamedTuple):
    """One direction of a product: ``out[k, line]`` sums ``operand * walked(k, step)``."""

    lines: Value
    steps: Value
    lines_at_once: int  # that the padding allows
    held: Callable[[Any, Any], Value]  # of (k, line): the factor that the product is for
    walked: Callable[[Any, Any], Value]  # of (k, step): the other factor
    cell: Callable[[Any, Any], Value]  # of (line, step)
    terms: int  # of the operand
    # Takes (term, k, line, step, sums): the sums of consecutive lines, from this step on.
    add: Callable[[int, Any, Any, Any, Sequence[Value]], None]
    upcoming: Array  # the cells that are needed next, to be fetched meanwhile

    def filled(self, number: float) -> Value:
        return spread(number, self.upcoming.lanes, self.upcoming.element)

    def store(self, operands: Array, step: Any, terms: Any) -> None:
        for term, value in enumerate(terms if self.terms > 1 else [terms]):
            operands[term, step, 0] = value

    def tiny(self) -> Value:
        return self.filled(tiny(self.upcoming.dtype))


def _unrolled(walk: _Walk, operand: Any, rank: int, first_is_one: bool = False) -> None:
    """Take a line at a time. Operands are formed a line ahead, so no sum waits for a division.

    If the walked factor's first component is all ones, it needs no multiplications.
    """
    lanes, fetched = walk.upcoming.lanes, Variable(0)
    operands = scratch(walk.terms, walk.steps, lanes, dtype=walk.upcoming.dtype)

    def go(ahead: Any, line: Any) -> None:
        held = [] if ahead is None else [walk.held(k, ahead) for k in range(rank)]
        terms = range(0 if line is None else walk.terms)
        sums = [[Variable(walk.filled(0)) for _ in range(rank)] for _ in terms]
        start = walk.tiny() + held[0] if held and first_is_one else walk.tiny()
        for step in loop(walk.steps):
            ready, fitted = [operands.vector(term, step, 0) for term in terms], [start]
            if sums and first_is_one:
                sums[0][0] += ready[0]
            for k in range(1 if first_is_one else 0, rank):
                other = walk.walked(k, step)
                for term in terms:
                    sums[term][k].set(fma(ready[term], other, sums[term][k]))
                if held and k == 2 and rank > 5:  # two short chains of sums end sooner than one
                    fitted.append(held[k] * other)
                elif held:
                    fitted.append(fma(held[k], other, fitted.pop(0)))
            if held:
                whole = sum(fitted[1:], fitted[0])
                walk.store(operands, step, operand(walk.cell(ahead, step), whole))
                walk.upcoming.prefetch(0, fetched)
                fetched.set(fetched + lanes)
        for term, k in itertools.product(terms, range(rank)):
            walk.add(term, k, line, None, [sums[term][k]])

    go(0, None)
    for line in loop(walk.lines - 1):
        go(line + 1, line)
    go(None, walk.lines - 1)


def _relative_to_first(X: Array, count: Value, rank: int) -> tuple[Array, Value]:
    """Divide each item's loadings by its first, and tell whether all were large enough for that."""
    relative, usable = scratch(rank, padded(count) | PADDING), Variable(spread(0))
    for i in loop(0, count, LANES):
        first, *others = (X.vector(k, i) for k in range(rank))
        large_enough = first * _LARGEST_RATIO > sum(others) + TINY  # else 1 / first may overflow
        inverse = where(large_enough, 1 / first, 0.0)
        for k, loadings in enumerate(others, 1):
            # Components that are equal stay equal to the last bit, as they do in R.
            relative[k, i] = where(loadings == first, 1.0, loadings * inverse)
        usable += large_enough
    return relative, lane_sum(usable) == count  # the padding is zero, and does not count


def _in_groups(walk: _Walk, operand: Any, rank: Value, last_groups: Sequence[int]) -> None:
    """Take several lines and a group of components at a time, as matrix multiplication does."""
    lines, lanes = range(walk.lines_at_once), walk.upcoming.lanes
    at_once = _STEPS_AT_ONCE // walk.terms
    shape = walk.terms, at_once * len(lines), lanes
    operands = operand and scratch(*shape, dtype=walk.upcoming.dtype)
    in_full_groups, fetched = rank - sum(last_groups), Variable(0)
    groups = (in_full_groups // _GROUP + len(last_groups)) * walk.terms
    # Fetching keeps pace with one pass over the cells. With one group, the processor does it alone.
    pace = where(groups > 1, (groups + len(lines) * lanes - 1) // groups, 0)

    def form_operands(line: Value, first: Value, last: Value) -> None:
        for step in loop(first, last, 2):
            fitted = {(u, s): Variable(walk.tiny()) for u in lines for s in (0, 1)}
            for k in loop(rank):
                held = [walk.held(k, line + u) for u in lines]
                walked = [walk.walked(k, step + s) for s in (0, 1)]
                for (u, s), total in fitted.items():
                    total.set(fma(held[u], walked[s], total))
            for (u, s), total in fitted.items():
                place = (step - first + s) * len(lines) + u
                walk.store(operands, place, operand(walk.cell(line + u, step + s), total))

    def add_group(term: int, line: Value, first: Value, last: Value, k: Value, size: int) -> None:
        sums = [[Variable(walk.filled(0)) for _ in lines] for _ in range(size)]
        for step in loop(first, last):
            walked = [walk.walked(k + c, step) for c in range(size)]
            for u in lines:
                place = (step - first) * len(lines) + u
                ready = operands.vector(term, place, 0) if operand else walk.cell(line + u, step)
                for c in range(size):
                    sums[c][u].set(fma(ready, walked[c], sums[c][u]))
            walk.upcoming.prefetch(0, fetched)
            fetched.set(fetched + pace)
        for c in range(size):
            walk.add(term, k + c, line, first, sums[c])

    for line in loop(0, walk.lines, len(lines)):
        for first in loop(0, walk.steps, at_once):
            last = minimum(first + at_once, walk.steps)
            if operand:
                form_operands(line, first, last)
            for term in range(walk.terms):
                for k in loop(0, in_full_groups, _GROUP):
                    add_group(term, line, first, last, k, _GROUP)
                for number, size in enumerate(last_groups):
                    start = in_full_groups + sum(last_groups[:number])
                    add_group(term, line, first, last, start, size)


def grouping(rank: int, operand: Operand, terms: int) -> Any:
    """Return the rank to unroll, or else the sizes of the groups that follow the full ones."""
    if operand and rank <= _MOST_UNROLLED[terms]:
        return Constant(rank)
    rest = rank % _GROUP
    if rest == 1 and rank > 1:  # one component alone has too few sums to keep the processor busy
        return Constant(_GROUP - 1), Constant(2)
    return (Constant(rest),) if rest else ()


def _in_precision(X: Array, first: Any, count: Value, dtype: Any) -> Array:
    """Return so many items of a factor, from `first` on, in the precision of the tiles."""
    if X.dtype == dtype:
        return X.starting_at(0, first)
    singles = scratch(X.shape[0], padded(count) | PADDING, dtype=dtype)
    for k in loop(X.shape[0]):
        for i in loop(0, count, PADDING):
            singles[k, i] = rounded(X.vector(k, first + i, lanes=PADDING), dtype)
    return singles


@block_kernel
def product(
    block: Block,
    V: Any,
    A: Array,
    B: Array,
    operand: Operand,
    outs: tuple[Array, ...],
    for_long: bool,
    groups: Any,
) -> None:
    """Write a panel's products for A to `outs`, or add those for B to its block's shares there."""
    lanes, dtype, rank = V.cells.lanes, V.cells.dtype, A.shape[0]
    count = minimum(block.last, V.stop) - block.first
    tiles = (count + lanes - 1) // lanes
    panel: Array = V.cells.starting_at((block.first - V.start) // lanes)
    long, short = _in_precision(A, block.first, count, dtype), _in_precision(B, 0, V.columns, dtype)

    def by_tile(X: Array) -> Callable[[Any, Any], Value]:
        return lambda k, tile: X.vector(k, tile * lanes)

    def by_column(X: Array) -> Callable[[Any, Any], Value]:
        return lambda k, j: spread(X[k, j], lanes, X.element)

    def cell(tile: Any, j: Any) -> Value:
        return panel.vector(tile, j * lanes)

    def add_to_tiles(term: int, k: Any, tile: Any, step: Any, sums: Sequence[Value]) -> None:
        out = outs[term]
        for u, total in enumerate(sums):
            i = block.first + (tile + u) * lanes
            if step is not None:  # else these are the sums over all steps
                total = total + where(step > 0, out.vector(k, i, lanes=lanes), 0.0)
            out[k, i] = total

    def add_to_columns(term: int, k: Any, j: Any, step: Any, sums: Sequence[Value]) -> None:
        share = outs[term][block.number]
        share[k, j] = share.vector(k, j, lanes=len(sums)) + lane_sums(sums)

    if for_long:
        at_once = min(COLUMNS, PADDING // lanes)
        parts: tuple[Any, Any, Any, int] = by_tile(long), by_column(short), cell, len(outs)
        walk = _Walk(tiles, V.columns, at_once, *parts, add_to_tiles, panel.starting_at(at_once))
    else:
        parts = by_column(short), by_tile(long), lambda j, tile: cell(tile, j), len(outs)
        walk = _Walk(V.columns, tiles, COLUMNS, *parts, add_to_columns, panel.starting_at(tiles))
    if not isinstance(groups, Constant):
        _in_groups(walk, operand, rank, groups)
        return
    if operand is over_fitted and dtype == np.float64 and groups > 2:
        # Scaling an item of the walked factor leaves ``cell / fitted * loadings`` as it is.
        other, length, read = (short, V.columns, by_column) if for_long else (long, count, by_tile)
        relative, usable = _relative_to_first(other, length, groups)
        with when(usable):
            _unrolled(walk._replace(walked=read(relative)), operand, groups, first_is_one=True)
            finish(0)
    _unrolled(walk, operand, groups)

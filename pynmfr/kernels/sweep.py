"""One pass over V: the contract between how V is stored and how a factor is updated.

V is seen with its long side first. `A` is the factor along that side and `B` the other, so that V
is close to ``A.T @ B``. Given B, the items of A are independent. A *sweep* can therefore update one
panel of A and then, while that part of V is still in the cache, add the panel's share to the
product that B needs next. An iteration reads V once.

A *storage* forms products. An *operand* says what is multiplied: a function of a vector of cells
and of their fitted values, or None for the cells themselves. It must be zero where a cell is. On
dense tiles it need not, and may return two *terms*, for two products from one pass. A
*rule* is a block kernel that updates a factor from its products, and writes nothing else. None of
the three knows the others, and a method does not know whether W or H is the long factor.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, cast

import numpy as np

from pynmfr.common.types import Floats, Integers
from pynmfr.kernels.blocks import padded
from pynmfr.kernels.factor import STRIP, Factor, clear_unused, strip, strip_of
from pynmfr.kernels.jit import Array, Block, Call, Value, Variable, block_kernel, kernel, loop
from pynmfr.kernels.program import Steps, set_flag, unless
from pynmfr.kernels.sums import Sums
from pynmfr.kernels.threads import Threads

Operand: TypeAlias = Callable[[Value, Value], Any] | None
CellLoss: TypeAlias = Callable[[Value, Value], Value]


class WeightedCells(Value):
    """A vector of cells that also tells their weights, to an operand that judges outliers."""

    def __init__(self, cells: Value, weights: Value) -> None:
        super().__init__(cells.type, cells.name)
        self.weights = weights


def over_fitted(cells: Value, fitted: Value) -> Value:
    return cells / fitted


def times_fitted(cells: Value, fitted: Value) -> Value:
    return cells * fitted


class _Bound(NamedTuple):
    function: Any
    arguments: tuple[Any, ...]

    def __call__(self, cells: Value, fitted: Value, /) -> Any:
        return self.function(*self.arguments, cells, fitted)


def bind(function: Callable[..., Any], *arguments: Any) -> Callable[[Value, Value], Any]:
    """Fix a function's first arguments, so that numbers among them need no code of their own."""
    return cast(CellLoss, _Bound(function, arguments))


@kernel
def _apply(function: CellLoss, cells: Array, fitted: Array, weights: Array, out: Array) -> None:
    for i in loop(0, out.shape[0], STRIP):
        v, f, z = (x.vector(i, lanes=STRIP) for x in (cells, fitted, weights))
        out[i] = function(WeightedCells(v, z), f)


def apply(function: CellLoss, cells: Floats, fitted: Floats, weights: Any = 1.0) -> Floats:
    """Evaluate a kernel's function on a vector of cells, and of their fitted values."""
    work, count = np.ones((4, padded(len(cells)))), len(cells)
    work[0, :count], work[1, :count], work[2, :count] = cells, fitted, weights
    _apply(function, *work).run()
    return work[3, :count]


class Pass(NamedTuple):
    """What to do with each panel, in this order. The operand has a product for each term."""

    operand: Operand
    for_long: tuple[Floats, ...] = ()
    rule: Call | None = None
    for_short: tuple[Floats, ...] = ()


class Statistics(NamedTuple):
    """What one look at every cell of a storage tells."""

    lowest: float  # at most 0
    highest: float  # at least 0
    squares: float  # their sum, which is NaN if any cell is
    nonzeros: int
    size: int  # the cells that a pass reads
    long_sums: Floats  # of each item
    short_sums: Floats

    @classmethod
    def joined(cls, parts: Sequence["Statistics"]) -> "Statistics":
        """Combine those of consecutive slabs."""
        if len(parts) == 1:
            return parts[0]
        lowest, highest, squares, nonzeros, size, along, across = zip(*parts, strict=True)
        counts = sum(squares), sum(nonzeros), sum(size)
        return cls(
            min(lowest), max(highest), *counts, np.concatenate(along), np.sum(across, axis=0)
        )


class Storage(Protocol):
    """V, wherever it is."""

    def cuts(self, rank: int) -> Integers:
        """Return the long-side items at which the blocks start, and the end of the last."""

    def sweep(self, A: Factor, B: Factor, job: Pass) -> Steps:
        """Return the steps of one pass."""

    def loss(self, A: Factor, B: Factor, cell_loss: CellLoss, threads: Threads) -> float:
        """Add up the cells' losses. A sparse storage leaves out what a matrix of zeros costs."""


def long_first(W: Factor, H: Factor) -> tuple[Factor, Factor]:
    """Put the factors in the order in which a storage takes them."""
    return (W, H) if W.long else (H, W)


def step(
    V: Storage, X: Factor, Y: Factor, rule: Call, operand: Operand, ahead: bool, terms: int = 1
) -> Steps:
    """Update X by `rule`, given Y. The rule finds the product of each term in ``X.product``.

    `ahead` is a promise that the next step updates Y from the same operand, with both factors as
    this step leaves them.
    """
    A, B = long_first(X, Y)
    for_short = B.products(terms)
    if X.long:
        update = V.sweep(A, B, Pass(operand, A.products(terms), rule, for_short if ahead else ()))
    else:
        products = V.sweep(A, B, Pass(operand, for_short=for_short))
        update = unless(B.ready, products), X.each_block(rule)
    return update, set_flag(B.ready, int(X.long and ahead)), clear_unused(X)


def product_for(V: Storage, X: Factor, Y: Factor, operand: Operand, name: Any = "other") -> Sums:
    """Form a product with Y, laid out like X, in the buffer of X that has this name."""
    out = X.buffer(name)
    if X.long:
        return Sums(V.sweep(X, Y, Pass(operand, for_long=(out,))), out)
    return Sums(V.sweep(Y, X, Pass(operand, for_short=(out,))), out)


@block_kernel
def add_shares(block: Block, shares: Array, out: Array) -> None:
    """Add up the blocks' shares of a product, and leave zeros in their place for the next pass."""
    for k in loop(out.shape[0]):
        for i in loop(block.first, block.last, STRIP):
            total = Variable(strip_of(0))
            for number in loop(shares.shape[0]):
                total += strip(shares[number], k, i)
                shares[number, k, i] = strip_of(0)
            out[k, i] = total

"""One pass over V: the contract between how V is stored and how a factor is updated.

V is seen with its long side first. `A` is the factor along that side and `B` the other, so that V
is close to ``A.T @ B``. Given B, the items of A are independent. A *sweep* can therefore update one
panel of A and then, while that part of V is still in the cache, add the panel's share to the
product that B needs next. An iteration reads V once.

A *storage* forms products. An *operand* says what is multiplied: a function of a vector of cells
and of their fitted values, or None for the cells themselves. It must be zero where a cell is. A
*rule* is a block kernel that updates a factor from its products, and writes nothing else. None of
the three knows the others, and a method does not know whether W or H is the long factor.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from pynmfr.common.types import Floats, Integers
from pynmfr.kernels.factor import STRIP, Factor, clear_unused, strip, strip_of
from pynmfr.kernels.jit import Array, Block, Call, Value, Variable, block_kernel, loop
from pynmfr.kernels.program import Steps, set_flag, unless
from pynmfr.kernels.sums import Sums
from pynmfr.kernels.threads import Threads

# A parameter goes in a named tuple with a ``__call__``, so that each value needs no new code.
Operand: TypeAlias = Callable[[Value, Value], Value] | None
CellLoss: TypeAlias = Callable[[Value, Value], Value]


def over_fitted(cells: Value, fitted: Value) -> Value:
    return cells / fitted


def times_fitted(cells: Value, fitted: Value) -> Value:
    return cells * fitted


class Pass(NamedTuple):
    """What to do with each panel, in this order. Each product is an operand and where it goes."""

    for_long: Sequence[tuple[Operand, Floats]] = ()
    rule: Call | None = None
    for_short: Sequence[tuple[Operand, Floats]] = ()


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


def step(
    V: Storage, X: Factor, Y: Factor, rule: Call, operands: Sequence[Operand], ahead: bool
) -> Steps:
    """Update X by `rule`, given Y. The rule finds a product for each operand in ``X.product``.

    `ahead` is a promise that the next step updates Y from the same operands, with both factors as
    this step leaves them.
    """
    A, B = (X, Y) if X.long else (Y, X)

    def products(factor: Factor) -> list[tuple[Operand, Floats]]:
        return [(operand, factor.product(number)) for number, operand in enumerate(operands)]

    if X.long:
        update = V.sweep(A, B, Pass(products(A), rule, products(B) if ahead else ()))
    else:
        update = unless(B.ready, V.sweep(A, B, Pass(for_short=products(B)))), X.each_block(rule)
    return update, set_flag(B.ready, int(X.long and ahead)), clear_unused(X)


def product_for(V: Storage, X: Factor, Y: Factor, operand: Operand, name: str = "other") -> Sums:
    """Form a product with Y, laid out like X, in the buffer of X that has this name."""
    product = [(operand, X.buffer(name))]
    steps = V.sweep(X, Y, Pass(product)) if X.long else V.sweep(Y, X, Pass(for_short=product))
    return Sums(steps, X.buffer(name))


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

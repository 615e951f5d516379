"""A matrix that is one column times one row. Its products need no pass over its cells."""

from typing import NamedTuple

import numpy as np

from pynmfr.common.types import Floats
from pynmfr.kernels.factor import STRIP, Factor, combinations, weighted
from pynmfr.kernels.jit import Array, Block, block_kernel, loop
from pynmfr.kernels.sums import Sums, gram, inner_products
from pynmfr.kernels.sweep import Operand, times_fitted


@block_kernel
def _outer(block: Block, of_components: Array, of_items: Array, out: Array) -> None:
    for k in loop(out.shape[0]):
        for i in loop(block.first, block.last, STRIP):
            out[k, i] = of_items.vector(i, lanes=STRIP) * of_components[k]


@block_kernel
def _times_matrix(block: Block, X: Array, matrix: Array, of_items: Array, out: Array) -> None:
    for i in loop(block.first, block.last, STRIP):
        for k in loop(X.shape[0]):
            out[k, i] = of_items.vector(i, lanes=STRIP) * combinations(X, i, matrix, [k])[0]


class RankOne(NamedTuple):
    """Has ``own[i] * other[j]`` for the item i of a factor X, and j of the other factor Y."""

    own: Floats
    other: Floats

    @classmethod
    def along(cls, axis: int, rows: Floats, columns: Floats) -> "RankOne":
        """Return ``outer(rows, columns)`` for the factor along its rows (axis 0) or columns."""
        return cls(columns, rows) if axis else cls(rows, columns)

    def gram(self, Y: Factor) -> Sums:
        """Form the Gram matrix of Y, with each item weighted by its number in `other`."""
        weighing, scaled = weighted(Y, self.other)
        products = gram(Y, scaled.values)
        return Sums((weighing, products), products.out)

    def product(self, X: Factor, Y: Factor, operand: Operand, name: str) -> Sums:
        """Do as `product_for` does with a storage, for the operand None or `times_fitted`."""
        own, out = X.padded(self.own), X.buffer(name)
        if operand is times_fitted:
            sums = self.gram(Y)
            return Sums((sums, X.each_block(_times_matrix(X.values, sums.out, own, out))), out)
        assert operand is None
        sums = inner_products(Y, np.broadcast_to(Y.padded(self.other), Y.values.shape))
        return Sums((sums, X.each_block(_outer(sums.out, own, out))), out)

"""V, checked and packed once, behind the few operations that algorithms need."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from pynmfr.errors import NMFValueError
from pynmfr.kernels import dense
from pynmfr.kernels.blocks import Blocks, Mapper, cuts
from pynmfr.kernels.factor import Factor, Floats, padded
from pynmfr.kernels.simd import STRIP
from pynmfr.kernels.sweep import PLAIN, SQUARES, loss, product_for
from pynmfr.models.table import Table, as_table, unusable

T = TypeVar("T")
# Beyond these, the squares of the products of a random start leave the range of a double.
SMALLEST_SCALE, LARGEST_SCALE = 1e-70, 1e70
# Input is converted this many cells at a time, so that no second copy of it is made.
_CELLS_AT_ONCE = 2**18


class Target:
    """The matrix to approximate. It never changes, so all runs and ranks share it.

    Parameters
    ----------
    x : matrix
        Features by samples.
    name : str
        The argument's name, for messages.
    signed : bool
        Whether negative cells are allowed.
    """

    def __init__(self, x: Any, name: str = "x", *, signed: bool = False) -> None:
        self.table = as_table(x, name)
        self.shape = n, p = self.table.shape
        self.features, self.samples = self.table.rows, self.table.columns
        if n == 0 or p == 0:
            raise NMFValueError(f"{name} is empty: it has {n} rows and {p} columns.")
        self.wide = p > n
        self.work = n * p  # the cells that a pass reads
        tiles = dense.blank_tiles(max(n, p), min(n, p))
        for top, left, block in _pieces(self.table):
            if self.wide:
                dense.pack(block.T, tiles, left, top)
            else:
                dense.pack(block, tiles, top, left)
        self.parts = [
            dense.Tiles(tiles[first // STRIP : -(-last // STRIP)], first)
            for first, last in pairwise(cuts(max(n, p), self.work))
        ]
        self.lowest, highest = float(tiles.min()), float(tiles.max())
        self.largest = max(highest, -self.lowest)  # in absolute value
        self.maximum = highest if highest > 0 else self.largest
        self._derived: dict[Any, Any] = {}
        self.check(signed)

    def check(self, signed: bool) -> None:
        """Name the first cell that cannot be fitted, if there is one."""
        if not np.isfinite(self.largest) or (self.lowest < 0 and not signed):
            for top, left, block in _pieces(self.table):
                for i, j in np.argwhere(unusable(block, signed))[:1]:
                    self.table.refuse(top + i, left + j, block[i, j])
        if self.largest and not SMALLEST_SCALE <= self.largest <= LARGEST_SCALE:
            raise NMFValueError(
                f"The scale of {self.table.name} is out of range: its largest value is "
                f"{self.largest:g}, and must lie between {SMALLEST_SCALE:g} and "
                f"{LARGEST_SCALE:g}. Divide it by a constant."
            )

    @property
    def blocks(self) -> int:
        """How many threads one pass can keep busy."""
        return len(self.parts)

    def storage(self, mapper: Mapper = map) -> Any:
        """Return what the kernels take for V; `mapper` runs the blocks of a large one."""
        return Blocks(self.parts, mapper) if self.blocks > 1 else self.parts[0]

    def factors(self, W: Floats, H: Floats) -> tuple[Factor, Factor]:
        """Copy W and H into the kernels' layout.

        Every factor that reaches a kernel is made here, so this is the one check of
        shapes that stands between a user and an unchecked read.
        """
        require_shapes(self.table.name, self.shape, W, H)
        return _factor(W.T, not self.wide), _factor(H, self.wide)

    def loss(self, W: Factor, H: Factor, kind: int, mapper: Mapper = map) -> float:
        """Return the sum of squares, or the divergence, between V and the product."""
        A, B = (H, W) if self.wide else (W, H)
        total = loss(self.storage(mapper), A.values, B.values, kind)
        return np.inf if np.isnan(total) and _finite(W, H) else float(total)

    def derived(self, key: Any, build: Callable[[], T]) -> T:
        """Build something costly from V once, for all the runs that ask for it by `key`."""
        if key not in self._derived:
            self._derived[key] = build()
        return self._derived[key]  # type: ignore[no-any-return]

    @cached_property
    def sum_of_squares(self) -> float:
        n, p = self.shape
        return self.loss(*self.factors(np.zeros((n, 1)), np.zeros((1, p))), SQUARES)

    @cached_property
    def sums(self) -> tuple[Floats, Floats]:
        """The sums of the rows, and of the columns."""
        (n, p), V = self.shape, self.storage()
        W, H = self.factors(np.ones((n, 1)), np.ones((1, p)))
        return product_for(V, W, H, PLAIN)[0, :n], product_for(V, H, W, PLAIN)[0, :p]

    @cached_property
    def matrix(self) -> Any:
        """V as a plain read-only array, for code that cannot use the packed form."""
        values = self.table.numbers().view()
        values.flags.writeable = False
        return values

    @property
    def mean(self) -> float:
        return float(self.sums[0].sum()) / self.shape[0] / self.shape[1]


def as_target(x: Any, name: str, model: Any) -> Target:
    """Accept a matrix against which `model` is to be measured."""
    return x if isinstance(x, Target) else Target(x, name, signed=True)


def require_shapes(name: str, shape: tuple[int, ...], W: Floats, H: Floats) -> None:
    """Refuse factors that cannot approximate a matrix of this `shape`."""
    if W.shape[1] != H.shape[0] or (W.shape[0], H.shape[1]) != shape or not len(H):
        sizes = [" x ".join(map(str, size)) for size in (shape, W.shape, H.shape)]
        raise NMFValueError(
            f"The shapes do not match: {name} is {sizes[0]}, W is {sizes[1]} and H is {sizes[2]}. "
            "They must be n x p, n x r and r x p, with r at least 1."
        )


def _finite(*factors: Factor) -> bool:
    return all(np.isfinite(factor.values).all() for factor in factors)


def _factor(items: Floats, long: bool) -> Factor:
    rank, length = items.shape
    values = padded(items)
    return Factor(
        values=values,
        length=length,
        long=long,
        free=np.ones(rank, bool),
        unit=np.ones(rank),
        empty=np.zeros(0, np.int64),
        product=np.zeros((0, 0) if long else values.shape),
        ready=np.zeros(1, bool),
    )


def _pieces(table: Table) -> Iterator[tuple[int, int, Any]]:
    """Yield the table in blocks that start on whole strips, each with its top and left."""
    n, p = table.shape
    by_rows = isinstance(table.cells, np.ndarray) and table.cells.flags.c_contiguous
    along = min(p if by_rows else n, _CELLS_AT_ONCE // STRIP)
    across = _CELLS_AT_ONCE // along // STRIP * STRIP
    height, width = (across, along) if by_rows else (along, across)
    for left in range(0, p, width):
        for top in range(0, n, height):
            yield top, left, table.block(slice(top, top + height), slice(left, left + width))

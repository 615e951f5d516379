"""Where a factor, and V with it, is cut into blocks for threads to share.

The cuts depend on the matrix and the rank alone, and the blocks' sums are added in their order,
so the number of threads never changes a result.
"""

from typing import Any, TypeVar, cast

import numpy as np

from pynmfr.common.types import Integers
from pynmfr.kernels.threads import MOST_BLOCKS

T = TypeVar("T")
# Items are padded with zeros to a multiple of this, so that the widest vectors need no remainder.
PADDING = 32
# A block must outweigh its set-up, and the whole product that it writes for the other factor.
# These are its least multiply-adds and items; the first cut is worth making for an eighth of them.
_LEAST_WORK, _LEAST_ITEMS = 1_000_000, 512


def padded(count: T, multiple: int = PADDING) -> T:
    """Round up to a multiple: a number, an array, or a value in a kernel."""
    return cast(T, (cast(Any, count) + multiple - 1) // multiple * multiple)


def cuts(
    length: int,
    rank: int,
    cells: int = 0,
    most: int = MOST_BLOCKS,
    pointers: Integers | None = None,
) -> Integers:
    """Return the items at which blocks of about equal work start, and the end of the last.

    `cells` are those that a pass reads, and `pointers` say where each item's cells begin, unless
    all items have as many.
    """
    work = (cells + length * rank) * (rank + 4)
    eighths = min(8 * work // _LEAST_WORK, 8 * length // _LEAST_ITEMS)
    wanted = max(min(max(eighths // 8, min(eighths, 2)), most, MOST_BLOCKS), 1)
    count = 1 << wanted.bit_length() - 1  # a power of two divides evenly among the cores
    if pointers is None:
        starts = [length * block // count for block in range(count)]
    else:
        starts = np.searchsorted(pointers, pointers[-1] * np.arange(count) // count).tolist()
    return np.array([*((i + PADDING // 2) // PADDING * PADDING for i in starts), padded(length)])

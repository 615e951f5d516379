"""Where a factor, and V with it, is cut into blocks for threads to share.

The cuts depend on the matrix and the rank alone, and the blocks' sums are added in their order,
so the number of threads never changes a result.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pynmfr.kernels.compile import kernel
from pynmfr.kernels.crew import MOST_BLOCKS
from pynmfr.kernels.simd import WIDEST_STRIP

# A block must outweigh its set-up, and the whole product that it writes for the other factor.
# These are its least multiply-adds and items; the first cut is worth making for an eighth of them.
_LEAST_WORK, _LEAST_ITEMS = 1_000_000, 512


class Cutting(NamedTuple):
    """What V has to say about the cuts along one of its sides."""

    cells: int  # that a pass reads
    pointers: NDArray[np.int64]  # where each item's cells begin; empty if all have as many
    most: int  # blocks


UNCUT = Cutting(0, np.zeros(0, np.int64), 1)


@kernel
def cuts(length: int, rank: int, cutting: Cutting) -> NDArray[np.int64]:
    """Return the items at which blocks of about equal work start, and the end of the last."""
    cells, pointers, most = cutting
    work = cells * (rank + 4) + length * rank * (rank + 4)
    eighths = min(8 * work // _LEAST_WORK, 8 * length // _LEAST_ITEMS)
    count = 1  # a power of two divides evenly among the cores
    while 2 * count <= min(max(eighths // 8, min(eighths, 2)), most, MOST_BLOCKS):
        count *= 2
    edges = np.zeros(count + 1, np.int64)
    item = 0
    for block in range(1, count):
        if not len(pointers):
            item = length * block // count
        while item < len(pointers) and pointers[item] < pointers[-1] * block // count:
            item += 1
        edges[block] = (item + WIDEST_STRIP // 2) // WIDEST_STRIP * WIDEST_STRIP
    edges[count] = -(-length // WIDEST_STRIP) * WIDEST_STRIP
    return edges

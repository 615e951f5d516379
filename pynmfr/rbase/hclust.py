"""Agglomerative clustering that breaks ties as R's ``hclust`` does.

Ties are the norm in a consensus matrix, and they decide the tree. A cluster goes by its
smallest member, and of equally close pairs the lowest is merged first.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from pynmfr.arguments import match_name, whole_number
from pynmfr.errors import NMFValueError
from pynmfr.kernels.compile import inline, kernel
from pynmfr.kernels.factor import Floats, Integers, by_first_appearance
from pynmfr.memory import row_blocks

LINKAGES = ("average", "complete", "single", "mcquitty", "median", "centroid", "ward.D", "ward.D2")
_AVERAGE, _COMPLETE, _SINGLE, _MCQUITTY, _MEDIAN, _CENTROID = range(6)


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """A tree over `n` items.

    Attributes
    ----------
    children : ndarray
        The left and right child of each merge. Items are 0 to ``n - 1``, and merge `k`
        makes node ``n + k``.
    height : ndarray
        The distance at each merge.
    labels : Index or None
        The items' names.

    Examples
    --------
    >>> tree = consensushc([[1, 0, 1], [0, 1, 0], [1, 0, 1]])
    >>> tree.order.tolist(), tree.cut(2).tolist()
    ([1, 0, 2], [1, 2, 1])
    """

    children: Integers
    height: Floats
    labels: Any = None

    def __post_init__(self) -> None:
        children, height = np.array(self.children, np.int64), np.array(self.height, float)
        n = height.size + 1
        # A kernel walks the tree unchecked: each node must be used once, after it is made.
        if (
            (children.shape, height.shape) != ((n - 1, 2), (n - 1,))
            or not np.array_equal(np.sort(children, axis=None), np.arange(2 * n - 2))
            or (children >= n + np.arange(n - 1)[:, None]).any()
        ):
            raise NMFValueError("children and height do not describe a tree.")
        for name, array in ("children", children), ("height", height):
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    def __len__(self) -> int:
        return len(self.height) + 1

    def _sums(self, of_items: Any) -> Floats:
        """Add up a value of the items under each node."""
        sums = [*of_items]
        for left, right in self.children.tolist():
            sums.append(sums[left] + sums[right])
        return np.array(sums, float)

    @property
    def merge(self) -> Integers:
        """The merges in R's coding: items count down from -1, and nodes up from 1."""
        return np.where(
            self.children < len(self), -1 - self.children, self.children - len(self) + 1
        )

    @property
    def linkage(self) -> Floats:
        """The tree as SciPy's linkage matrix, which keeps the order of the leaves."""
        sizes = self._sums([1] * len(self))[len(self) :]
        return np.column_stack([self.children, self.height, sizes])

    @property
    def order(self) -> Integers:
        """The positions of the items, as the leaves read from left to right."""
        n, children = len(self), self.children.tolist()
        leaves, waiting = [], [2 * n - 2]
        while waiting:
            node = waiting.pop()
            if node < n:
                leaves.append(node)
            else:
                waiting += reversed(children[node - n])
        return np.array(leaves)

    def cophenetic(self) -> Floats:
        """Return the height at which each pair of items is joined, as condensed distances."""
        return _joining_heights(self.children, self.height, self.order)

    def cut(self, k: int) -> Integers:
        """Undo the last ``k - 1`` merges, and number the clusters from 1 as they appear."""
        n = len(self)
        top, children = list(range(2 * n - 1)), self.children.tolist()
        for step in reversed(range(n - whole_number(k, "k", 1, n))):
            left, right = children[step]
            top[left] = top[right] = top[n + step]
        return by_first_appearance(np.array(top[:n], np.int64), len(top))

    def reordered(self, weights: Floats) -> Self:
        """Put the lighter child first, a node weighing the sum of its items."""
        left, right = self._sums(weights.tolist())[self.children.T]
        return replace(
            self, children=np.where((right < left)[:, None], self.children[:, ::-1], self.children)
        )


class Forest(NamedTuple):
    """The clusters to be merged. Each remembers its nearest later one; -1 if it has yet to look."""

    size: Floats
    nearest: Integers
    gap: Floats  # the distance to the nearest

    @classmethod
    def of_sizes(cls, sizes: Any) -> "Forest":
        return cls(np.array(sizes, float), np.full(len(sizes), -1), np.full(len(sizes), np.inf))


@inline
def _merged(method: int, ik: float, jk: float, ij: float, i: float, j: float, k: float) -> float:
    """Lance and Williams's distance from k to the union of i and j, given the sizes.

    The order of the operations is R's, because rounding decides later ties.
    """
    if method == _AVERAGE:
        return (i * ik + j * jk) / (i + j)
    if method == _COMPLETE:
        return max(ik, jk)
    if method == _SINGLE:
        return min(ik, jk)
    if method == _MCQUITTY:
        return (ik + jk) / 2
    if method == _MEDIAN:
        return (ik + jk - ij / 2) / 2
    if method == _CENTROID:
        return (i * ik + j * jk - i * j * ij / (i + j)) / (i + j)
    return ((i + k) * ik + (j + k) * jk - k * ij) / (i + j + k)


@inline
def _pair(i: int, j: int, n: int) -> int:
    low, high = min(i, j), max(i, j)
    return n * low - (low * (low + 1) >> 1) + high - low - 1


@kernel
def _agglomerate(
    d: Floats, size: Floats, nearest: Integers, gap: Floats, method: int
) -> tuple[Integers, Floats]:
    """Thanks to the remembered neighbours, a merge usually costs O(n)."""
    n = len(size)
    children, height = np.zeros((n - 1, 2), np.int64), np.zeros(n - 1)
    node = np.arange(n)
    alive = np.arange(n)  # in increasing order; the loops take no branch to skip the others
    i = j = -1
    for step in range(n - 1):
        for place in range(n - step):
            k = alive[place]
            if k == i or nearest[k] == i or nearest[k] == j:
                row, closest, least = _pair(k, k + 1, n) - k - 1, nearest[k], math.inf
                for later in alive[place + 1 : n - step]:
                    if d[row + later] < least:
                        closest, least = later, d[row + later]
                nearest[k], gap[k] = closest, least
        i, least = alive[0], math.inf
        for k in alive[: n - step]:
            if gap[k] < least:
                i, least = k, gap[k]
        j = nearest[i]
        children[step, 0], children[step, 1] = min(node[i], node[j]), max(node[i], node[j])
        height[step], of_i, of_j, kept = least, size[i], size[j], 0
        for k in alive[: n - step]:
            alive[kept] = k
            kept += k != j
            if k != i and k != j:
                ik, jk = _pair(i, k, n), _pair(j, k, n)
                d[ik] = merged = _merged(method, d[ik], d[jk], least, of_i, of_j, size[k])
                if k < i and merged < gap[k]:
                    nearest[k], gap[k] = i, merged
        size[i], node[i] = of_i + of_j, n + step
    return children, height


@kernel
def _joining_heights(children: Integers, height: Floats, order: Integers) -> Floats:
    """Each node covers a stretch of the ordered leaves, and joins its two halves."""
    n = len(order)
    start, size = np.zeros(2 * n - 1, np.int64), np.ones(2 * n - 1, np.int64)
    for place in range(n):
        start[order[place]] = place
    heights = np.zeros(n * (n - 1) // 2)
    for step in range(n - 1):
        left, right = children[step, 0], children[step, 1]
        start[n + step], size[n + step] = start[left], size[left] + size[right]
        for i in order[start[left] : start[right]]:
            for j in order[start[right] : start[right] + size[right]]:
                heights[_pair(i, j, n)] = height[step]
    return heights


def row_means(values: Floats) -> Floats:
    """R's row means are in extended precision, which decides between equal weights."""
    means = np.empty(len(values))
    for block in row_blocks(*values.shape):
        rows = values[block]
        missing = np.isnan(rows)
        # Unlike sum, cumsum adds from left to right, as R does.
        sums = np.where(missing, 0, rows).cumsum(axis=1, dtype=np.longdouble)[:, -1]
        means[block] = sums / np.maximum(rows.shape[1] - missing.sum(axis=1), 1)
    return means


def condensed(square: Floats) -> Floats:
    """Return the upper triangle, row by row."""
    return np.concatenate([row[i + 1 :] for i, row in enumerate(square)])


def linkage_name(method: str) -> str:
    """Resolve R's name for a linkage, or a prefix of one."""
    return match_name("ward.D" if method == "ward" else method, LINKAGES, "linkage")


def agglomerate(distances: Floats, linkage: str, forest: Forest) -> Dendrogram:
    """Merge the clusters of a forest into one, overwriting it and their condensed `distances`."""
    if squared := linkage == "ward.D2":
        np.square(distances, out=distances)
    children, height = _agglomerate(distances, *forest, LINKAGES.index(linkage))
    return Dendrogram(children, np.sqrt(height) if squared else height)


def hclust(distances: Floats, method: str = "complete", overwrite: bool = False) -> Dendrogram:
    """Cluster items from their condensed distances, the upper triangle row by row."""
    name, n = linkage_name(method), round((1 + math.sqrt(1 + 8 * len(distances))) / 2)
    work = distances if overwrite else np.array(distances, float)
    bounded = work.min(initial=0) > -1e150 and work.max(initial=0) < 1e150
    if n * (n - 1) // 2 != len(distances) or not bounded:
        raise NMFValueError("Clustering needs a finite distance for each pair of items.")
    return agglomerate(work, name, Forest.of_sizes(np.ones(n)))

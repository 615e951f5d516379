"""Agglomerative clustering that breaks ties as R's ``hclust`` does.

Ties are the norm in a consensus matrix, and they decide the tree. A cluster is numbered by its
smallest member, and of equally close pairs the lowest is merged first.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from pynmfr.common.arguments import match_name, whole_number
from pynmfr.common.types import Floats, Integers
from pynmfr.errors import NMFValueError
from pynmfr.kernels.clusters import by_first_appearance
from pynmfr.kernels.jit import Array, Value, Variable, kernel, loop, maximum, minimum, scratch, when

LINKAGES = ("average", "complete", "single", "mcquitty", "median", "centroid", "ward.D", "ward.D2")


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """A tree over `n` items, with the merges that R's ``hclust`` makes.

    `cut` gives its clusters, `order` its leaves, and `linkage` the same tree for SciPy.

    Attributes
    ----------
    children : ndarray
        The left and right child of each merge. Items are 0 to ``n - 1``, and merge `k`
        makes node ``n + k``.
    height : ndarray
        The distance at each merge.
    labels : Index or None
        The items' names.

    See Also
    --------
    consensushc : The tree of a consensus matrix.
    aheatmap : Cluster the rows and columns of a matrix, and draw the trees.
    scipy.cluster.hierarchy.dendrogram : Draw `linkage` by itself.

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

    def __repr__(self) -> str:
        if len(self) == 1:
            return "'dendrogram' of one leaf, at height 0"
        members = f"{len(self)} members total"
        return f"'dendrogram' with 2 branches and {members}, at height {self.height[-1]:.7g}"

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
        heights = np.zeros(len(self) * (len(self) - 1) // 2)
        _joining_heights(self.children, self.height, self.order, heights).run()
        return heights

    def cut(self, k: int) -> Integers:
        """Undo the last ``k - 1`` merges, and number the clusters from 1 as they appear."""
        n = len(self)
        top, children = list(range(2 * n - 1)), self.children.tolist()
        for step in reversed(range(n - whole_number(k, "k", 1, n))):
            left, right = children[step]
            top[left] = top[right] = top[n + step]
        return by_first_appearance(np.array(top[:n], np.int64))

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


def _merged(linkage: str, ik: Value, jk: Value, ij: Value, i: Value, j: Value, k: Value) -> Value:
    """Lance and Williams's distance from k to the union of i and j, given the sizes.

    The order of the operations is R's, because rounding decides later ties.
    """
    match linkage:
        case "average":
            return (i * ik + j * jk) / (i + j)
        case "complete":
            return maximum(ik, jk)
        case "single":
            return minimum(ik, jk)
        case "mcquitty":
            return (ik + jk) / 2
        case "median":
            return (ik + jk - ij / 2) / 2
        case "centroid":
            return (i * ik + j * jk - i * j * ij / (i + j)) / (i + j)
    return ((i + k) * ik + (j + k) * jk - k * ij) / (i + j + k)


def _pair(i: Value, j: Value, n: Value) -> Value:
    """Find a pair among the condensed distances."""
    low, high = minimum(i, j), maximum(i, j)
    return n * low - (low * (low + 1) >> 1) + high - low - 1


def _first_lowest(
    values: Array, candidates: Array, start: Any, stop: Value, otherwise: Any
) -> tuple[Value, Value]:
    """Return the first of some candidates that has the lowest of `values`, and that value."""
    best, least = Variable(otherwise), Variable(math.inf)
    for place in loop(start, stop):
        with when(values[candidates[place]] < least):
            best.set(candidates[place])
            least.set(values[best])
    return best.get(), least.get()


@kernel
def _agglomerate(d: Array, forest: Any, linkage: str, children: Array, height: Array) -> None:
    """Thanks to the remembered neighbours, a merge usually costs O(n)."""
    (size, nearest, gap), n = forest, forest.size.shape[0]
    node, alive = scratch(n, dtype=np.int64), scratch(n, dtype=np.int64)  # `alive` stays in order
    for k in loop(n):
        node[k] = alive[k] = k
    i, j = Variable(-1), Variable(-1)
    for step in loop(n - 1):
        count = n - step
        for place in loop(count):
            k = alive[place]
            with when((k == i) | (nearest[k] == i) | (nearest[k] == j)):
                row = d.starting_at(_pair(k, k + 1, n) - k - 1)
                nearest[k], gap[k] = _first_lowest(row, alive, place + 1, count, nearest[k])
        closest, least = _first_lowest(gap, alive, 0, count, alive[0])
        i.set(closest)
        j.set(nearest[i])
        children[step, 0], children[step, 1] = minimum(node[i], node[j]), maximum(node[i], node[j])
        height[step], of_i, of_j, kept = least, size[i], size[j], Variable(0)
        for place in loop(count):
            alive[kept] = k = alive[place]
            kept += k != j
            with when((k != i) & (k != j)):
                ik, jk = _pair(i, k, n), _pair(j, k, n)
                d[ik] = merged = _merged(linkage, d[ik], d[jk], least, of_i, of_j, size[k])
                with when((k < i) & (merged < gap[k])):
                    nearest[k], gap[k] = i, merged
        size[i], node[i] = of_i + of_j, n + step


@kernel
def _joining_heights(children: Array, height: Array, order: Array, out: Array) -> None:
    """Each node covers a stretch of the ordered leaves, and joins its two halves."""
    n = order.shape[0]
    start, size = scratch(2 * n, dtype=np.int64), scratch(2 * n, dtype=np.int64)
    for place in loop(n):
        start[order[place]], size[place] = place, 1
    for step in loop(n - 1):
        left, right = children[step, 0], children[step, 1]
        start[n + step], size[n + step] = start[left], size[left] + size[right]
        for i in loop(start[left], start[right]):
            for j in loop(start[right], start[right] + size[right]):
                out[_pair(order[i], order[j], n)] = height[step]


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
    children, height = np.zeros((len(forest.size) - 1, 2), np.int64), np.zeros(len(forest.size) - 1)
    _agglomerate(distances, forest, linkage, children, height).run()
    return Dendrogram(children, np.sqrt(height) if squared else height)


def hclust(distances: Floats, method: str = "complete", overwrite: bool = False) -> Dendrogram:
    """Cluster items from their condensed distances, the upper triangle row by row."""
    name, n = linkage_name(method), round((1 + math.sqrt(1 + 8 * len(distances))) / 2)
    work = distances if overwrite else np.array(distances, float)
    bounded = work.min(initial=0) > -1e150 and work.max(initial=0) < 1e150
    if n * (n - 1) // 2 != len(distances) or not bounded:
        raise NMFValueError("Clustering needs a finite distance for each pair of items.")
    return agglomerate(work, name, Forest.of_sizes(np.ones(n)))

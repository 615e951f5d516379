"""R's average linkage of items that have duplicates, from the distances of the distinct ones.

R first merges duplicates, at height 0: a group at a time, in the order of their first members.
That should change no distance, but ``(n d + d) / (n + 1)`` is not always ``d`` once rounded, and
those last bits decide later ties. So does the nearest neighbour that R remembers for each cluster.
Both are followed here through those first merges, and the usual algorithm carries on from there.
"""

import numpy as np

from pynmfr.common.types import Flags, Floats, Integers
from pynmfr.rbase.hclust import Dendrogram, Forest, agglomerate


def _members(groups: Integers) -> list[Integers]:
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def _rounded_means(distances: Floats, size: int) -> Floats:
    """Return a group's distances as it grows from one member to `size`, in a row for each size."""
    path = np.tile(distances, (size, 1))
    for count in range(1, size):
        path[count] = (count * path[count - 1] + distances) / (count + 1)
    return path


def _ends_nearest(
    path: Floats, members: Integers, was_nearest: bool, rival: int, rival_distance: float
) -> bool:
    """Tell whether a group, once merged, is the neighbour that an earlier cluster remembers.

    `path` is the distance between the two as the group grows, and `rival` is the closest item
    outside the group. The group displaces the rival only by being strictly closer. It then stays
    for as long as it, or its next member to be merged, is closer, or as close and earlier.
    """

    def beats_rival(distance: Floats, item: Integers) -> Flags:
        return np.where(distance == rival_distance, item < rival, distance < rival_distance)

    displaces = path < rival_distance
    displaces[0] = was_nearest
    stays = beats_rival(path, members[:1])
    stays[:-1] |= beats_rival(path[:1], members[1:])
    stays[0] = True
    return bool((displaces[::-1] & np.logical_and.accumulate(stays[::-1])).any())


def _merge_duplicates(distances: Floats, members: list[Integers]) -> Forest:
    """Bring `distances`, in place, and the neighbours to where R has them after height 0."""
    n = len(members)
    forest = Forest.of_sizes([len(group) for group in members])
    nearest, gap = forest.nearest, forest.gap
    starts = np.append(0, np.cumsum(np.arange(n)[::-1]))
    to_later = np.split(distances, starts[1:-1])
    for b, group in enumerate(members):
        if len(group) > 1:
            from_earlier = starts[:b] + np.arange(b)[::-1]
            pairs = np.append(from_earlier, np.arange(starts[b], starts[b + 1]))
            values, which = np.unique(distances[pairs], return_inverse=True)
            paths = _rounded_means(values, len(group))
            distances[pairs] = paths[-1, which]
            comes_closer = paths.min(axis=0)[which[:b]] < gap[:b]
            for a in np.flatnonzero((nearest[:b] == b) | comes_closer):
                path, others = paths[:, which[a]], to_later[a].copy()
                others[b - a - 1] = np.inf
                c, least = a + 1 + others.argmin(), others.min()
                wins = _ends_nearest(path, group, nearest[a] == b, members[c][0], least)
                nearest[a], gap[a] = (b, path[-1]) if wins else (c, least)
        if b < n - 1:
            nearest[b], gap[b] = b + 1 + to_later[b].argmin(), to_later[b].min()
    return forest


def average_linkage(distances: Floats, groups: Integers) -> Dendrogram:
    """Return the tree of the groups of duplicates, overwriting their condensed `distances`.

    `groups` has each item's group, numbered from 0 as they appear. No distance may be 0.
    """
    return agglomerate(distances, "average", _merge_duplicates(distances, _members(groups)))


def with_duplicates(tree: Dendrogram, groups: Integers) -> Dendrogram:
    """Turn the tree of the groups into the tree of all their items."""
    n = len(groups)
    merges: list[tuple[int, int]] = []
    tops = []
    for group in _members(groups):
        top, *others = group.tolist()
        for item in others:
            merges.append((top, item))
            top = n + len(merges) - 1
        tops.append(top)
    nodes = np.append(tops, np.arange(n + len(merges), 2 * n - 1))
    children = np.vstack([np.reshape(merges, (-1, 2)), nodes[tree.children]])
    return Dendrogram(np.sort(children), np.append(np.zeros(len(merges)), tree.height))
